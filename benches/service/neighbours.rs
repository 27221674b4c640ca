//! What one tenant's load costs the others: a quiet tenant's time to its KSeF number, and the server's memory.

use std::io::{Cursor, Write};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluza_store::{DatabaseUrl, Store, SystemClock};
use tokio::time::sleep;

use crate::client::{Client, RUNTIME, summary};
use crate::postgres_server::Postgres;
use crate::process_cost::peak_megabytes;
use crate::sandbox_process::{ledger, sandbox_process};
use crate::scale::Filled;
use crate::{nip, office, printed, sample, serve, sluza};

const STORED: usize = 300_000;
/// The quiet tenant's invoices go round these contexts, so that none waits for its own quota.
const QUIET_CONTEXTS: std::ops::Range<usize> = 20..30;
const NOISY_CONTEXT: usize = 10;

fn zip_of_10_000(prefix: usize) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for serial in 0..10_000 {
        zip.start_file(format!("{serial}.xml"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(sample(&nip(NOISY_CONTEXT), &format!("{prefix}/{serial}")).as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Files one invoice after another until `load` ends.
async fn times_beside(quiet: &Client, name: &str, load: impl Future<Output = ()>) {
    let mut times = Vec::new();

    let is_over = std::cell::Cell::new(false);
    let filing = async {
        for serial in QUIET_CONTEXTS.cycle().take_while(|_| !is_over.get()) {
            let xml = sample(&nip(serial), &format!("{name}/{}", times.len()));
            let (time, reply) = quiet.post("/v1/invoices?wait=60", "application/xml", xml.into()).await;
            assert!(reply.contains("\"accepted\""), "{reply}");
            times.push(time);
            quiet.get("/readyz").await;
        }
    };
    tokio::join!(filing, async {
        load.await;
        is_over.set(true);
    });
    println!("  {name:<28}{}", summary(times));
}

pub(crate) fn latency() {
    let postgres = Postgres::start("", &[]);
    let zips: Vec<Vec<u8>> = (0..6).map(zip_of_10_000).collect();
    for database in [None, Some(postgres.new_database())] {
        println!(
            "\nA quiet tenant's invoice, on {} with {STORED} stored",
            if database.is_some() { "PostgreSQL" } else { "SQLite" }
        );
        let (_sandbox, ksef) = sandbox_process(&[]);
        let folder = office(
            &ksef,
            &database.iter().map(|url| format!("database_url = '{url}'")).collect::<String>(),
            QUIET_CONTEXTS.end,
        );
        RUNTIME.block_on(async {
            let clock = Arc::new(SystemClock::default());
            let store = match &database {
                Some(url) => Store::connect(&DatabaseUrl::parse(url, folder.path()).unwrap(), "test", clock).await,
                None => Store::open(&folder.path().join("data"), "test", clock).await,
            };
            let store = store.unwrap();
            Filled::fill(store.clone(), STORED).await;
            while store.index_numbers().await.unwrap() {}
            store.count_changes().await.unwrap();
        });
        let keys = ["quiet", "noisy"].map(|name| printed(sluza(folder.path(), &["key", "create", name])));
        let (_server, url) = serve(folder.path());
        RUNTIME.block_on(async {
            let (quiet, noisy) = (Client::log_in(&url, &keys[0]).await, Client::log_in(&url, &keys[1]).await);
            times_beside(&quiet, "while logging in", sleep(Duration::from_secs(8))).await;
            times_beside(&quiet, "alone", sleep(Duration::from_secs(8))).await;
            let search = async || loop {
                noisy.get("/invoices?q=no+such+number").await;
            };
            let searches = tokio::time::timeout(Duration::from_secs(10), join_all((0..48).map(|_| search())));
            times_beside(&quiet, "beside 48 searchers", async { drop(searches.await) }).await;
            let bulk = async {
                join_all(zips.iter().map(|zip| noisy.post("/v1/invoices", "application/zip", zip.clone()))).await;
                let submitting = format!("/v1/invoices?limit=1&state=submitting&context={}", nip(NOISY_CONTEXT));
                while noisy.get(&submitting).await.1.contains("submitting") {
                    sleep(Duration::from_millis(500)).await;
                }
            };
            times_beside(&quiet, "beside six ZIPs of 10,000", bulk).await;
        });
        assert_eq!(ledger(&ksef)["duplicates"], 0);
    }
}

/// The invoices are random text, which compresses to three quarters.
pub(crate) fn memory() {
    const INVOICES: usize = 1_800;
    println!("\nFiling {INVOICES} invoices of 0.9 MB");
    let mut rng = StdRng::seed_from_u64(1);
    let filler: String = (0..900_000).map(|_| char::from(rng.sample(rand::distr::Alphanumeric))).collect();
    for contexts in [30, 300] {
        let (_sandbox, ksef) = sandbox_process(&[]);
        let folder = office(&ksef, "", contexts);
        std::fs::create_dir(folder.path().join("in")).unwrap();
        for serial in 0..INVOICES {
            let xml =
                sample(&nip(serial % contexts), &serial.to_string()).replace("</Fa>", &format!("<!--{filler}--></Fa>"));
            std::fs::write(folder.path().join(format!("in/{serial}.xml")), xml).unwrap();
        }
        printed(sluza(folder.path(), &["send", "--no-wait", "in"]));
        let (server, _) = serve(folder.path());
        while printed(sluza(folder.path(), &["status", "--json"])).matches("\"upo_stored\":true").count() < INVOICES {
            std::thread::sleep(Duration::from_secs(2));
        }
        assert_eq!(ledger(&ksef)["filed"], INVOICES);
        println!("  {contexts:>4} contexts: {:.0} MB at the peak", peak_megabytes(&server.0));
    }
}
