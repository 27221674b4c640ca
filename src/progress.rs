//! Showing a command's progress while it files, and what it is waiting for.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use indicatif::ProgressBar;
use sluza_app::{App, FilingUpdate, Watch};
use sluza_domain::{InvoiceKey, InvoiceRecord, Progress};
use sluza_invoice::in_warsaw;
use tokio::time::sleep;

use crate::cli::WaitArgs;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{Output, english};
use crate::terminal::say;
use crate::{schemas, signals, terminal};

/// Without a terminal, a wait at least this long gets a line of its own.
const MIN_REPORTED_WAIT: Duration = Duration::from_secs(2);

struct ProgressDisplay<'a> {
    app: &'a App,
    bar: ProgressBar,
    waiting_for: Option<String>,
    /// The last cause that got a line of its own.
    last_printed: String,
}

/// Files until the watched invoices are settled. Returns the exit status if it had to stop early.
pub(crate) async fn file_with_progress(
    app: &App,
    mut watch: Watch,
    timeout: Option<Duration>,
) -> io::Result<Option<Exit>> {
    let interrupted = signals::stop_requested()?;
    let interrupt = async {
        tokio::select! {
            () = sleep(timeout.unwrap_or(Duration::MAX)) => "The time is up",
            () = interrupted => "Stopping",
        }
    };
    let bar = terminal::progress_bar(watch.count(Progress::UnderWay));
    let mut display = ProgressDisplay { app, bar, waiting_for: None, last_printed: String::new() };
    let ended = app.file_until_settled(&mut watch, interrupt, |update| display.show(update)).await;
    display.bar.finish_and_clear();
    if watch.count(Progress::UnderWay) == 0 {
        if let count @ 1.. = watch.count(Progress::AwaitingUpo) {
            say(format!(
                "{count} accepted invoices have no UPO yet. The next run fetches them, and so does `sluza upo`."
            ));
        }
        return Ok(None);
    }
    let (exit, why) = match ended {
        Ok(why) => (Exit::Pending, why.unwrap_or_default().to_owned()),
        Err(error) => (Exit::Unusable, format!("error: {error}")),
    };
    let waiting = display.waiting_for.map(|cause| format!(", while waiting for {cause}")).unwrap_or_default();
    say(format!("{why}{waiting}. Nothing that was queued is lost: run the same command again to go on."));
    Ok(Some(exit))
}

/// Files the invoices unless the user does not want to wait, converting those from Stripe, and prints them.
pub(crate) async fn file_and_print(
    Instance { app, caller, settings, .. }: &Instance,
    watch: Watch,
    invoices: &[InvoiceRecord],
    wait: &WaitArgs,
    as_json: bool,
) -> anyhow::Result<Exit> {
    let mut early = None;
    if !wait.no_wait {
        app.set_stripe(settings.stripe()?);
        app.set_checker(schemas::checker(settings)?);
        early = file_with_progress(app, watch, wait.timeout).await?;
        if early.is_none() {
            app.write_due_numbers_back().await?;
        }
    }
    let mut output = Output::new(as_json);
    let listed: BTreeSet<InvoiceKey> = invoices.iter().map(|invoice| invoice.key).collect();
    let mut derived = app.derived_invoices(caller, invoices).await?;
    derived.retain(|invoice| !listed.contains(&invoice.key));
    app.reread(caller, invoices)
        .await?
        .into_iter()
        .chain(derived)
        .try_for_each(|invoice| output.write_invoice(invoice))?;
    Ok(early.unwrap_or(output.finish()?.exit(wait)))
}

impl ProgressDisplay<'_> {
    fn show(&mut self, FilingUpdate { under_way, issued_offline, longest_wait }: FilingUpdate) {
        if issued_offline > 0 {
            say(format!(
                "Issued offline: {issued_offline}. `sluza status` and `sluza qr` give the codes now, \
                 and Ctrl-C is safe."
            ));
        }
        self.bar.set_position(self.bar.length().unwrap_or(0).saturating_sub(under_way as u64));
        self.waiting_for = longest_wait.as_ref().map(|(_, wait)| english(wait));
        let Some((context, wait)) = longest_wait.filter(|(_, wait)| !self.app.time_until(wait.until).is_zero()) else {
            return self.bar.set_message("filing");
        };
        let cause = english(&wait);
        let left = self.app.time_until(wait.until);
        let until = in_warsaw(self.app.now().saturating_add(left).unwrap_or(self.app.now()))
            .strftime("%H:%M:%S %Z")
            .to_string();
        let message = format!("{context}: waiting for {cause} until {until} ({} s)", left.as_secs() + 1);
        if self.bar.is_hidden() && left >= MIN_REPORTED_WAIT && self.last_printed != cause {
            say(&message);
            self.last_printed = cause;
        }
        self.bar.set_message(message);
    }
}
