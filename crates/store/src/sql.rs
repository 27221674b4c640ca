//! The narrow door to SQL: three types of value, numbered parameters, and typed columns.

use std::ops::Deref;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_invoice::{Form, Hash};
use sluza_limiter::Moment;

use crate::StoreError;
use crate::error::Result;
use crate::locks::{Access, Lock};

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
    /// Runs definitions that are written for SQLite.
    fn define(&self, sql: &str) -> Result<()>;
}

pub(crate) trait Columns {
    /// `None` for a type that Sluza never stores.
    fn get(&self, index: usize) -> Option<Value<'_>>;
}

/// A connection, inside a transaction.
pub(crate) struct Db<'a>(pub(crate) &'a dyn Connection);

/// A result row, whose columns are taken from left to right.
pub(crate) struct Row<'a> {
    columns: &'a dyn Columns,
    next: usize,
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

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl Fn(&mut Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.query(sql, params, &mut |columns| read(&mut Row { columns, next: 0 }).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub(crate) fn first<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl Fn(&mut Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.into_iter().next())
    }

    /// The only column of the first row. A query that may find no row reads into an `Option`.
    pub(crate) fn scalar<T: Column>(&self, sql: &str, params: Params<'_>) -> Result<T> {
        self.first(sql, params, |row| row.take())?
            .or_else(|| T::read(Value::Null))
            .ok_or_else(|| StoreError::Database("a row that must exist is missing".into()))
    }
}

impl Row<'_> {
    pub(crate) fn take<T: Column>(&mut self) -> Result<T> {
        let value = self.columns.get(self.next);
        self.next += 1;
        let unreadable = || format!("column {} does not hold a {}", self.next, std::any::type_name::<T>());
        value.and_then(T::read).ok_or_else(|| StoreError::Database(unreadable()))
    }
}

/// Says how a type is written to a column and read back.
macro_rules! stored_as {
    ($variant:ident, $type:ty, |$own:ident| $write:expr, |$stored:ident| $read:expr) => {
        impl $crate::sql::Param for $type {
            fn value(&self) -> $crate::sql::Value<'_> {
                let $own = self;
                $crate::sql::Value::$variant($write)
            }
        }

        impl $crate::sql::Column for $type {
            fn read(value: $crate::sql::Value<'_>) -> Option<Self> {
                let $crate::sql::Value::$variant($stored) = value else { return None };
                $read
            }
        }
    };
}

/// Stores an enum by its name.
macro_rules! stored_by_name {
    ($($type:ty),+) => {
        $($crate::sql::stored_as!(Text, $type, |own| <&str>::from(*own), |name| name.parse().ok());)+
    };
}
pub(crate) use stored_as;
pub(crate) use stored_by_name;

stored_as!(Integer, i64, |own| *own, |stored| Some(stored));
stored_as!(Integer, u32, |own| (*own).into(), |stored| stored.try_into().ok());
stored_as!(Integer, u16, |own| (*own).into(), |stored| stored.try_into().ok());
stored_as!(Integer, usize, |own| (*own).try_into().unwrap_or(i64::MAX), |stored| stored.try_into().ok());
stored_as!(Integer, bool, |own| (*own).into(), |stored| Some(stored != 0));
stored_as!(Integer, Moment, |own| own.0, |micros| Some(Moment(micros)));
stored_as!(Integer, Duration, |own| (Moment(0) + *own).0, |micros| Some(Moment(micros).since(Moment(0))));
stored_as!(Integer, Timestamp, |own| own.as_microsecond(), |micros| Timestamp::from_microsecond(micros).ok());
stored_as!(
    Integer,
    Date,
    |own| i64::from(own.year()) * 10_000 + i64::from(own.month()) * 100 + i64::from(own.day()),
    |digits| Date::new((digits / 10_000) as i16, (digits / 100 % 100) as i8, (digits % 100) as i8).ok()
);
stored_as!(Text, String, |own| own, |stored| Some(stored.to_owned()));
stored_as!(Blob, Vec<u8>, |own| own, |stored| Some(stored.to_vec()));
stored_as!(Blob, [u8; 48], |own| own, |stored| stored.try_into().ok());
stored_as!(Blob, Hash, |own| &own.0, |stored| stored.try_into().ok().map(Hash));
stored_by_name!(Form);

impl Param for &str {
    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

impl<T: Param> Param for Option<T> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, Param::value)
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: Value<'_>) -> Option<Self> {
        if matches!(value, Value::Null) { Some(None) } else { T::read(value).map(Some) }
    }
}
