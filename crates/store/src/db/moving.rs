//! Moving a SQLite store to PostgreSQL, so that at no time can both file the same queue.
//!
//! The copy is made and checked in one transaction, and is marked as arriving. Then the source is marked as left, and
//! only then is the copy's mark taken off. No store opens while it has a mark, and a repeat goes on from any step.

use std::path::Path;
use std::sync::Arc;

use sluza_invoice::Hash;

use super::clock::SteadyClock;
use super::locks::{Access, Lock};
use super::migrations;
use super::postgres::{self, DatabaseUrl, Postgres};
use super::sql::{Columns, Connection, Db, Param, Value};
use super::sqlite::Sqlite;
use crate::StoreError;
use crate::error::Result;

const ARRIVING: &str = "arriving";
const LEFT: &str = "left";
const ROWS_READ_AT_ONCE: usize = 200;
/// A database with a row in one of these has been used. Merely starting Sluza on it fills only others.
const WITH_USERS_DATA: [&str; 9] = [
    "invoices",
    "archive",
    "api_keys",
    "stored_contexts",
    "webhooks",
    "refusals",
    "refunds",
    "collective_ids",
    "audit",
];
const RESET_SEQUENCES: &str = "DO $$ DECLARE own record; BEGIN
    FOR own IN SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = current_schema() AND is_identity = 'YES' AND table_name IN (TABLES) LOOP
        EXECUTE format('SELECT setval(pg_get_serial_sequence(%L, %L), greatest(max(%I), 0) + 1, false) FROM %I',
            own.table_name, own.column_name, own.column_name, own.table_name);
    END LOOP; END $$";

#[derive(Debug, PartialEq, Eq)]
pub enum Moved {
    /// The rows of each table.
    Copied(Vec<(String, usize)>),
    /// An earlier run had made and checked the copy.
    Finished,
}

/// The same for the same rows, in any order.
#[derive(Default, PartialEq, Eq)]
struct Checksum {
    rows: usize,
    sum: u128,
}

impl Checksum {
    fn add(&mut self, values: &[Value<'_>]) {
        let mut bytes = Vec::new();
        let mut add =
            |kind: u8, content: &[u8]| bytes.extend([&[kind], &content.len().to_le_bytes()[..], content].concat());
        for value in values {
            match value {
                Value::Null => add(0, &[]),
                Value::Integer(integer) => add(1, &integer.to_le_bytes()),
                Value::Text(text) => add(2, postgres::storable(text).as_bytes()),
                Value::Blob(blob) => add(3, blob),
            }
        }
        let digest = Hash::of(&bytes).0;
        self.rows += 1;
        self.sum = self.sum.wrapping_add(u128::from_le_bytes(std::array::from_fn(|index| digest[index])));
    }
}

impl Param for Value<'_> {
    fn value(&self) -> Value<'_> {
        *self
    }
}

fn values(row: &dyn Columns) -> Result<Vec<Value<'_>>> {
    let indexes = (0..).take_while(|index| row.name(*index).is_some());
    let values: Option<Vec<Value<'_>>> = indexes.map(|index| row.get(index)).collect();
    values.ok_or(StoreError::CannotMove("the store holds a value that Sluza cannot have written"))
}

/// The id of the store's move, and its mark.
fn mark(db: &Db<'_>) -> Result<(Option<String>, Option<String>)> {
    let read = db.first("SELECT move_id, move_state FROM installation", &[], |row| {
        Ok((row.get("move_id")?, row.get("move_state")?))
    });
    read.map(Option::unwrap_or_default)
}

pub(crate) fn check_is_in_service(db: &Db<'_>) -> Result<()> {
    match mark(db)?.1.as_deref() {
        None => Ok(()),
        Some(LEFT) => Err(StoreError::MovedAway),
        Some(_) => Err(StoreError::MoveUnfinished),
    }
}

/// A process that starts on the database meanwhile waits for the same lock.
fn in_transaction<T>(connection: &dyn Connection, work: impl FnOnce(&Db<'_>) -> Result<T>) -> Result<T> {
    connection.begin(&Access::Write([Lock::HOUSEKEEPING].into()))?;
    let committed = work(&Db(connection)).and_then(|value| connection.execute("COMMIT", &[]).map(|_| value));
    committed.inspect_err(|_| connection.roll_back())
}

fn check_is_unused(target: &Db<'_>) -> Result<()> {
    for table in WITH_USERS_DATA {
        if target.scalar(&format!("SELECT EXISTS (SELECT 1 FROM {table})"), &[])? {
            return Err(StoreError::CannotMove("the database has data already; name an empty one"));
        }
    }
    let others = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'sluza' AND pid <> pg_backend_pid()";
    match target.scalar(others, &[])? {
        true => Err(StoreError::CannotMove("another Sluza is connected to the database; stop it first")),
        false => Ok(()),
    }
}

fn copy_table(source: &Db<'_>, target: &Db<'_>, table: &str) -> Result<usize> {
    let names: Vec<String> = source.column("SELECT name FROM pragma_table_info(?1) ORDER BY cid", &[&table])?;
    let places: Vec<String> = (1..=names.len()).map(|place| format!("?{place}")).collect();
    let select = format!("SELECT {} FROM {table}", names.join(", "));
    let insert = format!("INSERT INTO {table} ({}) VALUES ({})", names.join(", "), places.join(", "));
    let (mut written, mut read) = (Checksum::default(), Checksum::default());
    target.define("", &format!("TRUNCATE {table}"))?;
    source.query(&select, &[], &mut |row| {
        let values = values(row)?;
        written.add(&values);
        target.queue(&insert, &Vec::from_iter(values.iter().map(|value| value as &dyn Param)))
    })?;
    target.define("", &format!("DECLARE copy_of_{table} NO SCROLL CURSOR FOR {select}"))?;
    loop {
        let before = read.rows;
        let fetch = format!("FETCH {ROWS_READ_AT_ONCE} FROM copy_of_{table}");
        target.query(&fetch, &[], &mut |row| values(row).map(|values| read.add(&values)))?;
        if read.rows == before {
            break;
        }
    }
    target.define("", &format!("CLOSE copy_of_{table}; ANALYZE {table}"))?;
    if read == written {
        Ok(read.rows)
    } else {
        Err(StoreError::CannotMove("the copy differs from the store, and was undone"))
    }
}

fn copy(source: &Db<'_>, target: &Db<'_>) -> Result<Vec<(String, usize)>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name";
    let tables: Vec<String> = source.column(sql, &[])?;
    let counted = tables.iter().map(|table| Ok((table.clone(), copy_table(source, target, table)?)));
    let counts = counted.collect::<Result<_>>()?;
    target.define("", &RESET_SEQUENCES.replace("TABLES", &format!("'{}'", tables.join("', '"))))?;
    // The database's clock takes over. If it is behind `last_steady`, the first node corrects for that.
    target.execute("UPDATE installation SET move_state = ?1, clock_correction = 0", &[&ARRIVING])?;
    Ok(counts)
}

/// An id names the source, and then one copy of it. Only the last copy may go into service.
fn source_of(id: &Option<String>) -> Option<&str> {
    id.as_deref()?.split(' ').next()
}

/// `new_id` is random, and has no space.
pub(crate) fn move_store(file: &Path, url: DatabaseUrl, clock: Arc<SteadyClock>, new_id: &str) -> Result<Moved> {
    let in_use = StoreError::CannotMove("another process is using the SQLite store; stop it first");
    let source = Sqlite::open_alone(file)?.ok_or(in_use)?;
    postgres::check_is_not_pooled(&url)?;
    let target = Postgres::new(url, clock);
    // The source gets its new format only once the target has answered, since version 0.1.0 cannot open it then.
    let moved = in_transaction(&target, |target| {
        target.define("", "SET LOCAL idle_in_transaction_session_timeout = 0")?;
        migrations::migrate(target)?;
        let (target_id, target_state) = mark(target)?;
        let is_unmarked = target_id.is_none();
        if is_unmarked {
            check_is_unused(target)?;
        }
        let (id, state) = in_transaction(&source, |db| {
            migrations::migrate(db)?;
            let id = format!("{} {new_id}", source_of(&mark(db)?.0).unwrap_or(new_id));
            db.execute("UPDATE installation SET move_id = ?1 WHERE move_state IS NULL", &[&id])?;
            mark(db)
        })?;
        match (state.is_some(), target_id == id) {
            (true, true) => Ok(Moved::Finished),
            (true, false) => Err(StoreError::CannotMove("the SQLite store has been moved to another database already")),
            // The source may have been used since an earlier copy, so that one is replaced.
            (false, _) if is_unmarked || (source_of(&target_id) == source_of(&id) && target_state.is_some()) => {
                copy(&Db(&source), target).map(Moved::Copied)
            }
            (false, _) => Err(StoreError::CannotMove("the database has data already; name an empty one")),
        }
    })?;
    in_transaction(&source, |db| db.execute("UPDATE installation SET move_state = ?1", &[&LEFT]))?;
    in_transaction(&target, |db| db.execute("UPDATE installation SET move_state = NULL", &[]))?;
    Ok(moved)
}
