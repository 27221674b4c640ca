//! What is particular to PostgreSQL.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sluza_store::{DatabaseUrl, HostClock, Store, StoreError, SystemClock};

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
async fn tls_is_verified_fully_unless_the_url_asks_for_less() {
    let certified = |name: &str| rcgen::generate_simple_self_signed([name.into()]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("stranger"), certified("127.0.0.1").cert.pem()).unwrap();
    for (name, has_its_name) in [("127.0.0.1", true), ("db.example", false)] {
        let own = certified(name);
        let (certificate, key) = (own.cert.pem(), own.signing_key.serialize_pem());
        let server = Postgres::start("fsync = off\nssl = on", &[("server.crt", &certificate), ("server.key", &key)]);
        std::fs::write(folder.path().join("own"), certificate).unwrap();
        let url = server.new_database();
        for (options, opens) in [
            ("sslrootcert=@/own", has_its_name),
            ("sslrootcert=@/stranger", false),
            ("sslmode=require", false),
            ("sslmode=verify-ca&sslrootcert=@/own", has_its_name),
            ("uselibpqcompat=true&sslmode=require", true),
            ("uselibpqcompat=true&sslmode=require&sslrootcert=@/stranger", false),
            ("uselibpqcompat=true&sslmode=verify-ca&sslrootcert=@/own", true),
            ("uselibpqcompat=true&sslmode=verify-ca&sslrootcert=@/stranger", false),
            ("uselibpqcompat=true&sslmode=verify-full&sslrootcert=@/own", has_its_name),
        ] {
            let url = format!("{url}?{}", options.replace('@', folder.path().to_str().unwrap()));
            let refusal = Database::at(Place::Url(url)).open_for("test").await.err().map(|error| error.to_string());
            assert_eq!(refusal.is_none(), opens, "{name} {options}: {refusal:?}");
            assert!(refusal.is_none_or(|refusal| refusal.contains("invalid peer certificate")), "{options}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_client_certificate_logs_in() {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let (mut client, client_key) = (rcgen::CertificateParams::default(), rcgen::KeyPair::generate().unwrap());
    client.distinguished_name.push(rcgen::DnType::CommonName, "sluza");
    let (certificate, key, client) =
        (own.cert.pem(), own.signing_key.serialize_pem(), client.self_signed(&client_key).unwrap().pem());
    let rules = "hostssl postgres all 127.0.0.1/32 cert";
    let files = [("server.crt", &*certificate), ("server.key", &key), ("clients.crt", &client), ("pg_hba.conf", rules)];
    let server = Postgres::start("fsync = off\nssl = on\nssl_ca_file = 'clients.crt'", &files);
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in [("root", &certificate), ("own.crt", &client), ("own.key", &client_key.serialize_pem())] {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    for (options, opens) in [("", false), ("&sslcert=own.crt&sslkey=own.key", true)] {
        let url = format!("postgres://sluza@127.0.0.1:{}/postgres?sslrootcert=root{options}", server.port);
        let url = DatabaseUrl::parse(&url, folder.path()).unwrap();
        assert_eq!(Store::connect(&url, "test", Arc::new(SystemClock::default())).await.is_ok(), opens, "{options}");
    }
}

/// With its port.
fn start_pooler(server: &Postgres, mode: &str) -> (std::process::Child, u16) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={} user=sluza\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = {mode}\n",
        server.port
    );
    let mut command = server.command("pgbouncer");
    std::fs::write(command.get_current_dir().unwrap().join("pooler.ini"), settings).unwrap();
    let mut pooler = command.args(["--quiet", "pooler.ini"]).spawn().unwrap();
    while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
        assert_eq!(pooler.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
    (pooler, port)
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_pooler_in_transaction_mode_is_refused_and_keeps_none_of_our_settings() {
    let server = Postgres::start("fsync = off", &[]);
    for (mode, expected) in [("transaction", Some(StoreError::TransactionPooler)), ("session", None)] {
        let (mut pooler, port) = start_pooler(&server, mode);
        let url = server.new_database().replace(&server.port.to_string(), &port.to_string());
        let changed = "SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name'";
        let database = Database::at(Place::Url(url));
        let refusal = database.open_for("test").await.err();
        let left = if refusal.is_some() { database.count(changed).await } else { 0 };
        pooler.kill().and_then(|()| pooler.wait()).unwrap();
        assert_eq!((refusal, left), (expected, 0));
    }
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
