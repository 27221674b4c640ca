//! PostgreSQL: one database, shared by a fleet, whose clock is everybody's steady time.

use tokio_postgres::error::SqlState;

mod link;
mod tls;
mod url;
mod values;

use std::cell::RefCell;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sluza_limiter::Moment;

use self::link::Link;
pub(crate) use self::link::check_is_not_pooled;
pub use self::url::DatabaseUrl;
pub(crate) use self::values::storable;
use crate::StoreError;
use crate::db::clock::SteadyClock;
use crate::db::locks::{Access, Lock};
use crate::db::sql::{Columns, Connection, Db, Params};
use crate::error::Result;

/// After a failure to connect, transactions fail at once for this long, so that none pile up.
const RECONNECT_DELAY: Duration = Duration::from_millis(500);
/// The first half of each advisory lock's key is "sluz" in ASCII, which keeps ours apart from other programs'.
const TAKE_LOCK: &str = "SELECT pg_advisory_xact_lock(1936487802, ?1)";

/// Connects when it is first used, and again whenever the connection has failed.
pub(crate) struct Postgres {
    url: DatabaseUrl,
    clock: Arc<SteadyClock>,
    link: RefCell<Option<Link>>,
    last_refusal: RefCell<Option<(Instant, StoreError)>>,
}

/// Leaves out a server error's detail, which can quote a row.
fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

fn store_error(error: &tokio_postgres::Error) -> StoreError {
    match error.code() {
        Some(&SqlState::DISK_FULL) => StoreError::DiskFull,
        // The classes "data exception" and "program limit exceeded".
        Some(state) if ["22", "54"].iter().any(|class| state.code().starts_with(class)) => {
            StoreError::Refused(cause(error))
        }
        _ => StoreError::Database(cause(error)),
    }
}

impl Postgres {
    pub(crate) fn new(url: DatabaseUrl, clock: Arc<SteadyClock>) -> Self {
        Self { url, clock, link: RefCell::default(), last_refusal: RefCell::default() }
    }

    fn with_link<T>(&self, act: impl FnOnce(&Link) -> Result<T>) -> Result<T> {
        let closed = || Err(StoreError::Database("the connection was lost".into()));
        let result = self.link.borrow().as_ref().map_or_else(closed, act);
        if matches!(result, Err(StoreError::Unanswered)) {
            self.link.take();
        }
        result
    }

    fn reconnect(&self) -> Result<()> {
        self.link.take();
        if let Some((_, error)) = self.last_refusal.borrow().as_ref().filter(|(at, _)| at.elapsed() < RECONNECT_DELAY) {
            return Err(error.clone());
        }
        let link = Link::open(&self.url).inspect_err(|error| {
            self.last_refusal.replace(Some((Instant::now(), error.clone())));
        });
        self.link.replace(Some(link?));
        Ok(())
    }

    fn try_begin(&self, access: &Access) -> Result<()> {
        self.flush()?;
        match access {
            Access::Read(_) => self.queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])?,
            Access::Write(locks) => {
                self.queue("BEGIN ISOLATION LEVEL READ COMMITTED", &[])?;
                locks.iter().try_for_each(|lock| self.lock(*lock))?;
            }
        }
        let read =
            || Db(self).scalar::<Moment>("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint", &[]);
        self.clock.follow(read)
    }
}

impl Connection for Postgres {
    /// A connection that died while idle shows it here, where nothing has been done yet.
    fn begin(&self, access: &Access) -> Result<()> {
        self.try_begin(access).or_else(|_| self.reconnect().and_then(|()| self.try_begin(access)))
    }

    fn lock(&self, lock: Lock) -> Result<()> {
        self.queue(TAKE_LOCK, &[&i64::from(lock.0)])
    }

    fn roll_back(&self) {
        let _ = self.flush();
        if self.execute("ROLLBACK", &[]).is_err() {
            self.link.take();
        }
    }

    fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize> {
        self.with_link(|link| link.execute(sql, params))
    }

    fn queue(&self, sql: &str, params: Params<'_>) -> Result<()> {
        self.with_link(|link| link.queue(sql, params))
    }

    fn flush(&self) -> Result<Vec<usize>> {
        self.with_link(Link::flush)
    }

    fn insert(&self, sql: &str, params: Params<'_>) -> Result<i64> {
        Db(self).scalar(&format!("{sql} RETURNING seq"), params)
    }

    fn query(&self, sql: &str, params: Params<'_>, each: &mut dyn FnMut(&dyn Columns) -> Result<()>) -> Result<()> {
        self.with_link(|link| link.query(sql, params))?.iter().try_for_each(|row| each(row))
    }

    fn define(&self, _: &str, sql: &str) -> Result<()> {
        self.with_link(|link| link.script(sql))
    }
}
