//! An empty database of either kind, under a clock that the test moves.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sluza_domain::{Admission, InvoiceRecord, Submission, SubmitOptions};
use sluza_invoice::sample::{self, Sample};
use sluza_limiter::{Clock, ManualClock, Moment};
use sluza_store::{DatabaseUrl, HostClock, Store, StoreError};

pub(crate) const CONTEXT: &str = "5265877635";
pub(crate) const OTHER_CONTEXT: &str = "7010002139";

pub(crate) struct Host {
    pub(crate) uptime: ManualClock,
    pub(crate) boot_id: &'static str,
    pub(crate) wall_at_boot: Timestamp,
}

impl HostClock for Host {
    fn wall(&self) -> Timestamp {
        self.wall_at_boot + self.uptime()
    }

    fn uptime(&self) -> Duration {
        self.uptime.now().since(Moment(0))
    }

    fn boot_id(&self) -> &str {
        self.boot_id
    }

    fn is_shared(&self) -> bool {
        true
    }
}

pub(crate) enum Place {
    Folder(PathBuf),
    Url(String),
}

pub(crate) struct Database {
    pub(crate) place: Place,
    pub(crate) clock: ManualClock,
}

impl Database {
    pub(crate) fn at(place: Place) -> Self {
        Self { place, clock: ManualClock::default() }
    }

    /// One more process's view of it.
    pub(crate) async fn open(&self) -> Store {
        self.open_for("test").await.unwrap()
    }

    /// As another program would.
    pub(crate) async fn execute(&self, sql: &str) {
        match &self.place {
            Place::Folder(folder) => {
                rusqlite::Connection::open(folder.join(Store::FILE_NAME)).unwrap().execute_batch(sql).unwrap()
            }
            Place::Url(url) => connect(url).await.batch_execute(sql).await.unwrap(),
        }
    }

    pub(crate) async fn count(&self, sql: &str) -> i64 {
        match &self.place {
            Place::Folder(folder) => rusqlite::Connection::open(folder.join(Store::FILE_NAME))
                .unwrap()
                .query_row(sql, [], |row| row.get(0))
                .unwrap(),
            Place::Url(url) => connect(url).await.query_one(sql, &[]).await.unwrap().get(0),
        }
    }

    pub(crate) fn host(&self) -> Arc<Host> {
        Arc::new(Host { uptime: self.clock.clone(), boot_id: "first", wall_at_boot: Timestamp::UNIX_EPOCH })
    }

    pub(crate) async fn open_for(&self, environment: &str) -> Result<Store, StoreError> {
        let host = self.host();
        match &self.place {
            Place::Folder(folder) => Store::open(folder, environment, host).await,
            Place::Url(url) => {
                Store::connect(&DatabaseUrl::parse(url, Path::new("")).unwrap(), environment, host).await
            }
        }
    }
}

pub(crate) fn submission(context: &str, id: &str, number: &str) -> Submission {
    let sample = Sample { seller: context, number, issued_on: jiff::civil::date(2026, 2, 2), net: 1, corrects: None };
    let options = SubmitOptions { context: context.into(), ..SubmitOptions::default() };
    Submission {
        id: id.into(),
        options,
        invoice: sample::read(sample.to_xml()),
        qr_invoice: "link".into(),
        qr_certificate: None,
    }
}

pub(crate) async fn queue(store: &Store, context: &str, number: &str) -> InvoiceRecord {
    match store.enqueue(vec![submission(context, number, number)]).await.unwrap().remove(0) {
        Admission::Queued(invoice) => *invoice,
        other => panic!("{other:?}"),
    }
}

pub(crate) async fn connect(url: &str) -> tokio_postgres::Client {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}
