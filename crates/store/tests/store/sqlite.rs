//! What is particular to SQLite.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sluza_store::Store;

use crate::database::{Database, Host, Place};

#[tokio::test]
async fn passes_the_limiters_suite() {
    let folder = tempfile::tempdir().unwrap();
    let place = || Place::Folder(tempfile::tempdir_in(&folder).unwrap().keep());
    sluza_limiter::suite::run(async |clock| Database { place: place(), clock }.open().await).await;
}

#[tokio::test]
async fn steady_time_ignores_the_wall_clock_until_the_next_boot() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::at(Place::Folder(folder.path().into()));
    let (before, hour) = (database.open().await.now(), Duration::from_secs(3600));
    for (boot_id, expected) in [("first", before), ("second", before + hour)] {
        let host = Host { uptime: database.clock.clone(), boot_id, wall_at_boot: Timestamp::UNIX_EPOCH + hour };
        assert_eq!(Store::open(folder.path(), "test", Arc::new(host)).await.unwrap().now(), expected);
    }
}
