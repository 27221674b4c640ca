//! What adding a context costs as their number grows.

use std::time::Duration;

use crate::client::{Client, RUNTIME};
use crate::postgres_server::Postgres;
use crate::sandbox_process::sandbox_process;
use crate::{office, printed, serve, sluza};

const CONTEXTS: usize = 10_020;
/// The median is taken over this many calls on each side of the 10th and of the 10,000th.
const AROUND: usize = 9;

pub(crate) fn run() {
    let postgres = Postgres::start("", &[]);
    for (name, store) in
        [("SQLite", String::new()), ("PostgreSQL", format!("database_url = '{}'", postgres.new_database()))]
    {
        let (_sandbox, ksef) = sandbox_process(&[]);
        let folder = office(&ksef, &format!("encryption_key_file = 'key'\n{store}"), 0);
        std::fs::write(folder.path().join("key"), printed(sluza(folder.path(), &["encryption-key", "new"]))).unwrap();
        let key = printed(sluza(folder.path(), &["key", "create", "bench", "--admin"]));
        let (_server, url) = serve(folder.path());
        let client = RUNTIME.block_on(Client::log_in(&url, &key));
        let nips =
            (5_265_000_000_u64..).map(|nip| nip.to_string()).filter(|nip| sluza_invoice::Nip::from_typed(nip).is_ok());
        let add = |nip: String| {
            let body = format!(r#"{{"name": "Firma {nip}", "credential": {{"token": "token {nip}"}}}}"#);
            RUNTIME.block_on(client.put(&format!("/v1/contexts/{nip}"), body))
        };
        let times: Vec<Duration> = nips.take(CONTEXTS).map(add).collect();
        let [early, late] = [10, 10_000].map(|place: usize| {
            let mut near = times[place - 1 - AROUND..place + AROUND].to_vec();
            near.sort();
            near[AROUND].as_secs_f64() * 1000.0
        });
        println!("{name}: adding the 10th context takes {early:.2} ms, and the 10,000th {late:.2} ms");
    }
}
