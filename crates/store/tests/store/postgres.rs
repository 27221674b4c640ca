//! What is particular to PostgreSQL.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sluza_store::{DatabaseUrl, HostClock, Store, SystemClock};

use crate::database::{Database, Place};
use crate::postgres_server::Postgres;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn passes_the_limiters_suite() {
    let server = Postgres::start("fsync = off", &[]);
    sluza_limiter::suite::run(async |clock| Database { place: Place::Url(server.new_database()), clock }.open().await)
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_agree_on_steady_time_whatever_their_own_clocks() {
    struct Ahead(SystemClock, Duration);
    impl HostClock for Ahead {
        fn wall(&self) -> Timestamp {
            self.0.wall() + self.1
        }
        fn uptime(&self) -> Duration {
            self.0.uptime() + self.1
        }
        fn boot_id(&self) -> &str {
            "own"
        }
    }
    let server = Postgres::start("fsync = off", &[]);
    let url = DatabaseUrl::parse(&server.new_database(), Path::new("")).unwrap();
    let node = async |hours| {
        Store::connect(&url, "test", Arc::new(Ahead(SystemClock::default(), Duration::from_hours(hours))))
            .await
            .unwrap()
    };
    let (one, other) = (node(0).await, node(5).await);
    assert!(one.now().0.abs_diff(other.now().0) < 60_000_000);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_is_verified() {
    let [own, strangers] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let (certificate, key) = (own.cert.pem(), own.signing_key.serialize_pem());
    let server = Postgres::start("fsync = off\nssl = on", &[("server.crt", &certificate), ("server.key", &key)]);
    let (url, roots) = (server.new_database(), tempfile::NamedTempFile::new().unwrap());
    let database = Database::at(Place::Url(format!("{url}?sslrootcert={}", roots.path().display())));

    std::fs::write(&roots, strangers.cert.pem()).unwrap();
    let refusal = database.open_for("test").await.err().unwrap().to_string();
    assert!(refusal.contains("invalid peer certificate"), "{refusal}");
    std::fs::write(&roots, certificate).unwrap();
    database.open().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_restart_needs_no_new_store() {
    let server = Postgres::start("fsync = off", &[]);
    let store = Database::at(Place::Url(server.new_database())).open().await;
    server.crash();
    assert!(store.ping().await.is_err());
    server.resume();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(store.ping().await, Ok(()));
}
