//! A server with 10,000 contexts, beside one with 10. Each context has logged in, filed an invoice and been synced.
//!
//! KSeF's limit for one address makes the preparation take about 40 minutes. Both databases are prepared together.

use std::time::{Duration, Instant};

use crate::client::{Client, RUNTIME, summary};
use crate::postgres_server::Postgres;
use crate::process_cost::{cpu_seconds, peak_megabytes};
use crate::sandbox_process::{ledger, sandbox_process};
use crate::{nip, office, printed, sample, serve, sluza};

const WATCHED: Duration = Duration::from_secs(30);

fn measure(store: &str, count: usize) -> String {
    let (_sandbox, ksef) = sandbox_process(&[]);
    let folder = office(&ksef, store, count);
    let file = folder.path().join("sluza.toml");
    let sync = format!(
        "since = '{}'\ninterval = '6h'\nnightly_roles = []",
        sluza_invoice::in_warsaw(jiff::Timestamp::now()).date().yesterday().unwrap()
    );
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace("scheduled = false", &sync)).unwrap();
    std::fs::create_dir(folder.path().join("in")).unwrap();
    (0..count).for_each(|serial| {
        std::fs::write(folder.path().join(format!("in/{serial}.xml")), sample(&nip(serial), "1")).unwrap()
    });
    printed(sluza(folder.path(), &["send", "--no-wait", "in"]));
    let key = printed(sluza(folder.path(), &["key", "create", "bench"]));
    let (began, (server, url)) = (Instant::now(), serve(folder.path()));
    let client = RUNTIME.block_on(Client::log_in(&url, &key));
    let get = |path: &str| RUNTIME.block_on(client.get(path));
    while get("/v1/sync").1.matches("\"synced\"").count() < 2 * count
        || get("/v1/invoices?state=queued").1.contains("queued")
    {
        std::thread::sleep(Duration::from_secs(10));
    }
    std::thread::sleep(Duration::from_secs(10));
    let (minutes, ledger) = (began.elapsed().as_secs() / 60, ledger(&ksef));
    assert_eq!((&ledger["filed"], &ledger["throttled"]), (&count.into(), &0.into()));

    let before = cpu_seconds(&server.0);
    std::thread::sleep(WATCHED);
    let percent = (cpu_seconds(&server.0) - before) / WATCHED.as_secs_f64() * 100.0;
    let context = format!("/contexts/{}", nip(1));
    let page = |path: &str| format!("    {path:<24}{}\n", summary((0..11).map(|_| get(path).0).collect()));
    let pages =
        ["/metrics", "/", &context, "/invoices", "/invoices?q=nothing", "/archive", "/alerts"].map(page).concat();
    let megabytes = peak_megabytes(&server.0);
    format!(
        "{count} contexts: filed and synced in {minutes} min; idle {percent:.2}% of a core; {megabytes:.0} MB at the \
         peak\n{pages}"
    )
}

pub(crate) fn run() {
    let postgres = Postgres::start("", &[]);
    for count in [10, 10_000] {
        let stores =
            [("SQLite", String::new()), ("PostgreSQL", format!("database_url = '{}'", postgres.new_database()))];
        std::thread::scope(|scope| {
            for (name, store) in &stores {
                scope.spawn(move || println!("\n{name}, {}", measure(store, count)));
            }
        });
    }
}
