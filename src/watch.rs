//! Working the queue until certain invoices are settled, and saying meanwhile what is waited for.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use indicatif::ProgressBar;
use sluza_engine::Engine;
use sluza_invoice::in_warsaw;
use sluza_store::{ChangeKind, InvoiceKey, State, Store, StoreError, Waiting};
use tokio::time::{Instant, sleep};

use crate::exit::Exit;
use crate::signals;
use crate::terminal::{self, say};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const FEED_PAGE: usize = 5_000;
/// Once every invoice has its number, how long the next UPO is waited for.
const UPO_TIMEOUT: Duration = Duration::from_secs(30);
/// Without a terminal, a wait at least this long gets a line of its own.
const MIN_REPORTED_WAIT: Duration = Duration::from_secs(2);

/// The invoices that a command is waiting for.
pub(crate) struct Watch {
    cursor: i64,
    unsettled: BTreeSet<InvoiceKey>,
    lacking_upo: BTreeSet<InvoiceKey>,
    last_wait: Option<Waiting>,
    /// The last cause that got a line of its own.
    last_said: String,
}

impl Watch {
    /// Start it before queueing, so that no change is missed.
    pub(crate) async fn start(store: &Store) -> Result<Self, StoreError> {
        Ok(Self {
            cursor: store.feed_end().await?,
            unsettled: BTreeSet::new(),
            lacking_upo: BTreeSet::new(),
            last_wait: None,
            last_said: String::new(),
        })
    }

    pub(crate) fn add(&mut self, invoice: InvoiceKey, state: State, awaits_upo: bool) {
        if !state.is_settled() {
            self.unsettled.insert(invoice);
        } else if awaits_upo {
            self.lacking_upo.insert(invoice);
        }
    }

    /// Runs the engine until the invoices are settled. Returns the exit status if it had to stop early.
    pub(crate) async fn work(mut self, engine: &Engine, timeout: Option<Duration>) -> io::Result<Option<Exit>> {
        let interrupted = signals::stop_requested()?;
        let bar = terminal::progress_bar(self.unsettled.len());
        let watch = async {
            let early = tokio::select! {
                followed = self.follow(engine, &bar) => {
                    followed.err().map(|error| (Exit::Unusable, format!("error: {error}")))
                }
                () = sleep(timeout.unwrap_or(Duration::MAX)) => Some((Exit::Pending, "The time is up".to_owned())),
                () = interrupted => Some((Exit::Pending, "Stopping".to_owned())),
            };
            bar.finish_and_clear();
            engine.stop();
            early
        };
        let ((), early) = tokio::join!(engine.run(), watch);

        if self.unsettled.is_empty() && !self.lacking_upo.is_empty() {
            say(format!(
                "{} accepted invoices have no UPO yet. The next run fetches them, and so does `sluza upo`.",
                self.lacking_upo.len()
            ));
        }
        let Some((exit, why)) = early.filter(|_| !self.unsettled.is_empty()) else { return Ok(None) };
        let waiting = self.last_wait.map(|wait| format!(", while waiting for {}", wait.cause)).unwrap_or_default();
        say(format!("{why}{waiting}. Nothing that was queued is lost: run the same command again to go on."));
        Ok(Some(exit))
    }

    async fn follow(&mut self, engine: &Engine, bar: &ProgressBar) -> Result<(), StoreError> {
        let mut last_news = Instant::now();
        while !self.unsettled.is_empty() || (!self.lacking_upo.is_empty() && last_news.elapsed() < UPO_TIMEOUT) {
            sleep(POLL_INTERVAL).await;
            if let Some(error) = engine.persistent_store_error() {
                return Err(error);
            }
            if self.catch_up(engine.store()).await? {
                last_news = Instant::now();
            }
            bar.set_position(bar.length().unwrap_or(0).saturating_sub(self.unsettled.len() as u64));
            self.show_wait(engine.store(), bar).await?;
        }
        Ok(())
    }

    /// Reads the feed to its end, and says whether it had anything about our invoices.
    async fn catch_up(&mut self, store: &Store) -> Result<bool, StoreError> {
        let mut has_news = false;
        loop {
            let changes = store.changes_after(self.cursor, FEED_PAGE).await?;
            let offline = changes.iter().filter(|change| change.kind == ChangeKind::IssuedOffline).count();
            if offline > 0 {
                say(format!(
                    "Issued offline: {offline}. `sluza status` and `sluza qr` give the codes now, and Ctrl-C is safe."
                ));
            }
            for change in &changes {
                self.cursor = change.cursor;
                if self.unsettled.remove(&change.invoice) | self.lacking_upo.remove(&change.invoice) {
                    self.add(change.invoice, change.state, change.awaits_upo);
                    has_news = true;
                }
            }
            if changes.len() < FEED_PAGE {
                return Ok(has_news);
            }
        }
    }

    async fn show_wait(&mut self, store: &Store, bar: &ProgressBar) -> Result<(), StoreError> {
        let longest = store.waits().await?.into_iter().max_by_key(|(_, waiting)| waiting.until);
        self.last_wait = longest.as_ref().map(|(_, waiting)| waiting.clone());
        let Some((context, waiting)) = longest.filter(|(_, waiting)| waiting.until > store.now()) else {
            bar.set_message("filing");
            return Ok(());
        };
        let left = waiting.until.since(store.now());
        let until =
            in_warsaw(store.wall().saturating_add(left).unwrap_or(store.wall())).strftime("%H:%M:%S %Z").to_string();
        let message = format!("{context}: waiting for {} until {until} ({} s)", waiting.cause, left.as_secs() + 1);
        if bar.is_hidden() && left >= MIN_REPORTED_WAIT && self.last_said != waiting.cause {
            say(&message);
            self.last_said = waiting.cause;
        }
        bar.set_message(message);
        Ok(())
    }
}
