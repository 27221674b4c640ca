//! SQLite: one file, shared by the processes of one host.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::Path;
use std::time::Duration;

use rusqlite::OpenFlags;
use rusqlite::types::ValueRef;
use sluza_domain::State;

use crate::StoreError;
use crate::db::locks::{Access, Lock};
use crate::db::moving;
use crate::db::sql::{Columns, Connection, Db, Params, Value};
use crate::db::values::names;
use crate::error::Result;

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Sqlite {
    connection: rusqlite::Connection,
    changed: RefCell<Vec<usize>>,
    is_synced: Cell<bool>,
}

impl Sqlite {
    pub(crate) fn open(file: &Path) -> Result<Self> {
        let connection = rusqlite::Connection::open(file)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // `fullfsync` makes a sync reach the platter on macOS too.
        connection.execute_batch(
            "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA cache_size = -8000; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 64000000;",
        )?;
        Ok(Self::on(connection))
    }

    /// Keeps every other process out until it is dropped. `None` if one has the file open.
    pub(crate) fn open_alone(file: &Path) -> Result<Option<Self>> {
        let connection = rusqlite::Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(Duration::from_secs(1))?;
        let lock = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
            BEGIN EXCLUSIVE; COMMIT;";
        match connection.execute_batch(lock) {
            Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy) => Ok(None),
            locked => Ok(locked.map(|()| Some(Self::on(connection)))?),
        }
    }

    pub(crate) fn in_memory() -> Result<Self> {
        Ok(Self::on(rusqlite::Connection::open_in_memory()?))
    }

    fn on(connection: rusqlite::Connection) -> Self {
        connection.set_prepared_statement_cache_capacity(128);
        // Otherwise SQLite plans a statement again whenever a value that an index could use is bound.
        let _ = connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true);
        Self { connection, changed: RefCell::default(), is_synced: Cell::new(true) }
    }
}

/// Copies one consistent state of `file` into the empty file `copy`, and checks the copy. Writers go on meanwhile.
pub(crate) fn copy(file: &Path, copy: &Path) -> Result<()> {
    let source = rusqlite::Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    source.busy_timeout(BUSY_TIMEOUT)?;
    source.execute("VACUUM INTO ?1", [copy.to_string_lossy()])?;
    let verdict: String = rusqlite::Connection::open(copy)?.query_row("PRAGMA quick_check", [], |row| row.get(0))?;
    if verdict == "ok" { Ok(()) } else { Err(StoreError::Database(format!("the copy is damaged: {verdict}"))) }
}

/// The number of invoices in `file` that are in one of these states. It neither migrates nor changes the store.
/// `None` if the store has been moved.
pub(crate) fn count_invoices(file: &Path, states: &[State]) -> Result<Option<usize>> {
    let connection = rusqlite::Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let sql = format!("SELECT count(*) FROM invoices WHERE state <> 'accepted' AND state IN ({})", names(states));
    let connection = Sqlite::on(connection);
    // Format 1 has no place to note a move.
    match moving::check_is_in_service(&Db(&connection)) {
        Err(StoreError::MovedAway) => Ok(None),
        _ => Db(&connection).scalar(&sql, &[]).map(Some),
    }
}

impl Connection for Sqlite {
    fn begin(&self, access: &Access) -> Result<()> {
        self.changed.take();
        if let Access::Write(locks) = access {
            // Permits outlive a crash of the process either way. A cut in power may forget the last few, which
            // risks a 429 and no invoice; in return no call waits for the disk.
            let is_synced = locks.iter().any(|lock| *lock != Lock::QUOTAS);
            if self.is_synced.get() != is_synced {
                self.connection.pragma_update(None, "synchronous", if is_synced { "FULL" } else { "NORMAL" })?;
                self.is_synced.set(is_synced);
            }
        }
        self.execute(if matches!(access, Access::Read(_)) { "BEGIN" } else { "BEGIN IMMEDIATE" }, &[]).map(drop)
    }

    /// A writer has the whole database already.
    fn lock(&self, _: Lock) -> Result<()> {
        Ok(())
    }

    fn roll_back(&self) {
        if !self.connection.is_autocommit() {
            // If this fails, so does the next `begin`, which tries it again.
            let _ = self.execute("ROLLBACK", &[]);
        }
    }

    fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(bind(params))?)
    }

    fn queue(&self, sql: &str, params: Params<'_>) -> Result<()> {
        self.execute(sql, params).map(|changed| self.changed.borrow_mut().push(changed))
    }

    fn flush(&self) -> Result<Vec<usize>> {
        Ok(self.changed.take())
    }

    fn insert(&self, sql: &str, params: Params<'_>) -> Result<i64> {
        self.execute(sql, params).map(|_| self.connection.last_insert_rowid())
    }

    fn query(&self, sql: &str, params: Params<'_>, each: &mut dyn FnMut(&dyn Columns) -> Result<()>) -> Result<()> {
        let names = &OnceCell::new();
        self.connection.prepare_cached(sql)?.query(bind(params))?.and_then(|row| each(&Row { row, names })).collect()
    }

    fn define(&self, sql: &str, _: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }
}

struct Row<'a> {
    row: &'a rusqlite::Row<'a>,
    /// SQLite is asked once for all rows of a result, and only if a column is read by its name.
    names: &'a OnceCell<Vec<String>>,
}

impl Columns for Row<'_> {
    fn name(&self, index: usize) -> Option<&str> {
        let names = self.names.get_or_init(|| self.row.as_ref().column_names().map(String::from).collect());
        names.get(index).map(String::as_str)
    }

    fn get(&self, index: usize) -> Option<Value<'_>> {
        match self.row.get_ref(index).ok()? {
            ValueRef::Null => Some(Value::Null),
            ValueRef::Integer(integer) => Some(Value::Integer(integer)),
            ValueRef::Text(text) => str::from_utf8(text).ok().map(Value::Text),
            ValueRef::Blob(blob) => Some(Value::Blob(blob)),
            ValueRef::Real(_) => None,
        }
    }
}

fn bind<'a>(params: Params<'a>) -> impl rusqlite::Params + 'a {
    rusqlite::params_from_iter(params.iter().map(|param| match param.value() {
        Value::Null => ValueRef::Null,
        Value::Integer(integer) => ValueRef::Integer(integer),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Blob(blob) => ValueRef::Blob(blob),
    }))
}
