//! Moving a SQLite store to PostgreSQL.

use std::path::Path;
use std::time::Duration;

use sluza_store::{DatabaseUrl, Moved, Store, StoreError};

use crate::database::{CONTEXT, Database, Place, queue};
use crate::formats::{FIXTURES, folder_with, open};
use crate::full_store::check;
use crate::postgres_server::Postgres;

/// The connections of a store that was dropped close a moment later.
async fn move_store(folder: &Path, url: &str) -> Result<Moved, StoreError> {
    let (url, database) = (DatabaseUrl::parse(url, Path::new("")).unwrap(), Database::at(Place::Folder(folder.into())));
    database.clock.advance(Duration::from_secs(1));
    let mut moved = Ok(Moved::Finished);
    for _ in 0..30 {
        moved = Store::move_to_postgres(
            folder,
            &url,
            database.host(),
            tempfile::tempdir().unwrap().path().display().to_string(),
        )
        .await;
        if !matches!(moved, Err(StoreError::CannotMove(why)) if why.ends_with("stop it first")) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    moved
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_format_is_moved_whole_and_its_source_never_opens_again() {
    let server = Postgres::start("fsync = off", &[]);
    for fixture in FIXTURES {
        let (folder, url) = (folder_with(fixture, ""), server.new_database());
        assert!(matches!(move_store(folder.path(), &url).await, Ok(Moved::Copied(_))));
        let store = open(Place::Url(url.clone())).await;
        check(&store).await.unwrap();
        let end = store.feed_end().await.unwrap();
        store.cancel(&queue(&store, CONTEXT, "new").await, "anna").await.unwrap();
        assert_eq!(store.feed(None, end, 9).await.unwrap().len(), 1, "new rows come after the old ones");

        let source = Database::at(Place::Folder(folder.path().into()));
        assert_eq!(source.open_for("test").await.err(), Some(StoreError::MovedAway));
        assert_eq!(move_store(folder.path(), &url).await, Ok(Moved::Finished));
        assert!(store.invoice("new").await.unwrap().is_some(), "a repeat changes nothing");
        let refusal = move_store(folder.path(), &server.new_database()).await.unwrap_err();
        assert!(refusal.to_string().contains("another database already"), "{refusal}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn after_a_crash_at_most_one_store_opens_and_a_repeat_finishes() {
    let server = Postgres::start("fsync = off", &[]);
    for is_source_retired in [false, true] {
        let (folder, url) = (folder_with(FIXTURES[1], ""), server.new_database());
        let [source, target] = [Place::Folder(folder.path().into()), Place::Url(url.clone())].map(Database::at);
        move_store(folder.path(), &url).await.unwrap();
        target.execute("UPDATE installation SET move_state = 'arriving'").await;
        if !is_source_retired {
            source.execute("UPDATE installation SET move_state = NULL").await;
            queue(&source.open().await, CONTEXT, "meanwhile").await;
        }
        assert_eq!(target.open_for("test").await.err(), Some(StoreError::MoveUnfinished));
        move_store(folder.path(), &url).await.unwrap();
        assert_eq!(target.open().await.invoice("meanwhile").await.unwrap().is_some(), !is_source_retired);
        assert_eq!(source.open_for("test").await.err(), Some(StoreError::MovedAway));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_copy_that_was_given_up_never_goes_into_service() {
    let (server, folder) = (Postgres::start("fsync = off", &[]), folder_with(FIXTURES[1], ""));
    let first = server.new_database();
    move_store(folder.path(), &first).await.unwrap();
    Database::at(Place::Url(first.clone())).execute("UPDATE installation SET move_state = 'arriving'").await;
    Database::at(Place::Folder(folder.path().into())).execute("UPDATE installation SET move_state = NULL").await;
    move_store(folder.path(), &server.new_database()).await.unwrap();
    assert!(move_store(folder.path(), &first).await.unwrap_err().to_string().contains("another database already"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_source_in_use_and_a_target_with_data_are_refused() {
    let server = Postgres::start("fsync = off", &[]);
    let (folder, used) = (folder_with(FIXTURES[1], ""), server.new_database());
    queue(&open(Place::Url(used.clone())).await, CONTEXT, "theirs").await;
    assert!(move_store(folder.path(), &used).await.unwrap_err().to_string().contains("has data already"));
    let running = open(Place::Folder(folder.path().into())).await;
    let refusal = move_store(folder.path(), &server.new_database()).await.unwrap_err();
    assert!(refusal.to_string().contains("another process is using"), "{refusal}");
    check(&running).await.unwrap();
}
