//! The interface to SQL: three types of value, numbered parameters, and columns that are read by name.

use std::cell::Cell;
use std::ops::Deref;

use crate::StoreError;
use crate::db::locks::{Access, Lock};
use crate::error::Result;

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Integer(i64),
    Text(&'a str),
    Blob(&'a [u8]),
}

pub(crate) trait Param {
    fn value(&self) -> Value<'_>;
}

pub(crate) trait Column: Sized {
    fn read(value: Value<'_>) -> Option<Self>;
}

pub(crate) type Params<'a> = &'a [&'a dyn Param];

/// What differs between the databases. Each query is written once, in the SQL that both understand.
pub(crate) trait Connection {
    /// Starts a transaction. One that writes waits until it holds its locks.
    fn begin(&self, access: &Access) -> Result<()>;
    /// Takes one more lock, until the transaction ends.
    fn lock(&self, lock: Lock) -> Result<()>;
    /// Ends whatever is left of a transaction that did not commit.
    fn roll_back(&self);
    /// Returns the number of rows changed.
    fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize>;
    /// Executes the statement before any later one, perhaps in the same round trip, which then reports its failure.
    fn queue(&self, sql: &str, params: Params<'_>) -> Result<()>;
    /// Waits for all queued statements, and returns the rows that each changed since this was last asked.
    fn flush(&self) -> Result<Vec<usize>>;
    /// Inserts one row into a table that has a `seq`, and returns it.
    fn insert(&self, sql: &str, params: Params<'_>) -> Result<i64>;
    fn query(&self, sql: &str, params: Params<'_>, each: &mut dyn FnMut(&dyn Columns) -> Result<()>) -> Result<()>;
    /// Runs the script that is written for this database.
    fn define(&self, sqlite: &str, postgres: &str) -> Result<()>;
}

pub(crate) trait Columns {
    /// `None` for a type that Sluza never stores.
    fn get(&self, index: usize) -> Option<Value<'_>>;

    /// `None` past the last column.
    fn name(&self, index: usize) -> Option<&str>;
}

/// A connection, inside a transaction.
pub(crate) struct Db<'a>(pub(crate) &'a dyn Connection);

/// One row of a result.
pub(crate) struct Row<'a> {
    columns: &'a dyn Columns,
    /// Columns are usually read in their order, so the search for a name starts here.
    next: Cell<usize>,
}

impl<'a> Deref for Db<'a> {
    type Target = dyn Connection + 'a;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl Db<'_> {
    pub(crate) fn insert<Key: Column>(&self, sql: &str, params: Params<'_>) -> Result<Key> {
        Key::read(Value::Integer(self.0.insert(sql, params)?))
            .ok_or_else(|| StoreError::Database("not a row's key".into()))
    }

    /// The rows changed by each of the statements that `queue` queues.
    pub(crate) fn counting(&self, queue: impl FnOnce() -> Result<()>) -> Result<Vec<usize>> {
        self.flush()?;
        queue()?;
        self.flush()
    }

    pub(crate) fn all<T>(&self, sql: &str, params: Params<'_>, read: impl Fn(&Row<'_>) -> Result<T>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.query(sql, params, &mut |columns| read(&Row { columns, next: Cell::new(0) }).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub(crate) fn first<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.into_iter().next())
    }

    /// The only column of each row.
    pub(crate) fn column<T: Column>(&self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        self.all(sql, params, |row| row.at(0))
    }

    /// The only column of the first row. A query that may find no row reads into an `Option`.
    pub(crate) fn scalar<T: Column>(&self, sql: &str, params: Params<'_>) -> Result<T> {
        self.first(sql, params, |row| row.at(0))?
            .or_else(|| T::read(Value::Null))
            .ok_or_else(|| StoreError::Database("a row that must exist is missing".into()))
    }
}

impl Row<'_> {
    pub(crate) fn get<T: Column>(&self, name: &str) -> Result<T> {
        let all = (0..).take_while(|index| self.columns.name(*index).is_some());
        let found = [self.next.get()].into_iter().chain(all).find(|index| self.columns.name(*index) == Some(name));
        let index = found.ok_or_else(|| StoreError::Database(format!("a query has no column {name}")))?;
        self.next.set(index + 1);
        self.at(index)
    }

    fn at<T: Column>(&self, index: usize) -> Result<T> {
        self.columns.get(index).and_then(T::read).ok_or_else(|| {
            let name = self.columns.name(index).unwrap_or_default();
            StoreError::Database(format!("the column {name} does not hold a {}", std::any::type_name::<T>()))
        })
    }
}
