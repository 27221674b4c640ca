//! `sluza demo --serve`: the dashboard, on the traffic of an invented accounting office.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use jiff::Timestamp;
use sluza_app::{AppError, CheckedFile, SubmitRequest};
use sluza_domain::Mode;
use sluza_domain::sync::SyncPlan;
use sluza_invoice::sample::{self, Sample};
use sluza_invoice::{Checked, in_warsaw};
use sluza_sandbox::{Config, Rate, Sandbox};

use super::{open, start_sandbox};
use crate::commands::serve::{Service, listen};
use crate::exit::Exit;
use crate::instance::{Instance, Purpose};
use crate::signals;
use crate::terminal::say;

/// A client's NIP and name, its mode, and so many invoices every so many seconds.
const CLIENTS: [(&str, &str, Mode, u32, u32); 4] = [
    ("5265877635", "Żegluga Przykładowa", Mode::Online, 1, 4),
    ("7010002139", "Młyn Testowy", Mode::Auto, 240, 20),
    ("1132191233", "Kawiarnia Pod Śluzą", Mode::Auto, 1, 45),
    ("6762455586", "Stocznia Rzeczna", Mode::Auto, 12, 300),
];

const FAULTS: [&str; 8] = [
    "lose_reply,on=send,rate=0.12",
    "bad_gateway,on=send,rate=0.04",
    "throttle,on=send,skip=9,times=1,seconds=20",
    "throttle,on=send,rate=0.02,seconds=30",
    "lose_reply,on=close_batch,rate=0.3",
    "slow_processing,rate=0.1,seconds=12",
    "invoice_failure,skip=100,times=1,code=470",
    "invoice_failure,rate=0.004,code=550",
];

pub(super) async fn run(address: &str) -> anyhow::Result<Exit> {
    let stop = signals::stop_requested()?;
    let sandbox = Sandbox::new(Config { processing_time: Duration::from_secs(2), ..Config::default() });
    let (base_url, folder) = (start_sandbox(&sandbox, &FAULTS).await?, tempfile::tempdir()?);
    let instance = open(folder.path(), &base_url, &CLIENTS.map(|(nip, name, ..)| (nip, name)), Purpose::Server).await?;
    let service = Service::new(&instance).await?;
    let listener = listen(address).await?;
    let new = sluza_app::NewKey { name: "demo".into(), contexts: None, rights: sluza_domain::KeyRights::default() };
    let key = instance.app.create_key(&instance.caller, new).await?.key.unwrap_or_default();
    let link = format!("{}/login#key={key}", service.server.url(listener.local_addr()?));
    say("The dashboard of an invented office, filing with a local KSeF that misbehaves. Ctrl-C stops it.");
    writeln!(std::io::stdout(), "{link}")?;
    if std::io::stdout().is_terminal() {
        // Without a browser, the link is there to be copied.
        let _ = ::open::that_detached(&link);
    }
    let stop = async {
        tokio::select! {
            () = stop => {}
            Err(error) = issue_invoices(&instance) => say(format!("error: {error}")),
        }
    };
    // Sooner than the real KSeF allows, so that the archive fills while somebody is looking.
    let plan = SyncPlan {
        since: Some(Timestamp::now()),
        nightly_roles: Vec::new(),
        interval: Duration::from_secs(20),
        ..SyncPlan::default()
    };
    for (nip, ..) in CLIENTS {
        sandbox.set_rate(nip, "invoiceExport", Rate { per_second: 8, per_minute: 16, per_hour: 480 });
        sandbox.set_rate(nip, "invoiceExportStatus", Rate { per_second: 10, per_minute: 60, per_hour: 3600 });
    }
    service.run(&instance, Some(plan), listener, stop).await?;
    Ok(Exit::Done)
}

async fn issue_invoices(Instance { app, caller, .. }: &Instance) -> Result<(), AppError> {
    for second in 0.. {
        let issued_on = in_warsaw(Timestamp::now()).date();
        for (seller, name, mode, count, period) in CLIENTS.into_iter().filter(|(.., period)| second % period == 0) {
            let issue = |index: u32| {
                let number = &format!("FV/{}/{}", second / period * count + index, issued_on.year());
                let xml =
                    Sample { seller, number, issued_on, net: rand::random_range(40..9_000), corrects: None }.to_xml();
                // Every sample is sold to the mill, which cannot buy from itself.
                let other_buyer = "9512003457</NIP><Nazwa>Piekarnia Próbna";
                let xml =
                    xml.replace(&format!("{seller}</NIP><Nazwa>Młyn Testowy"), other_buyer).replace(CLIENTS[0].1, name);
                CheckedFile {
                    name: String::new(),
                    label_if_invalid: None,
                    result: Ok(sluza_app::Input::Checked(Box::new(Checked {
                        invoice: sample::read(xml),
                        repair: None,
                        warnings: Vec::new(),
                    }))),
                }
            };
            let mut submitter = app.submitter(caller, SubmitRequest { mode, ..SubmitRequest::default() }).await?;
            submitter.submit((1..=count).map(issue).collect()).await?;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}
