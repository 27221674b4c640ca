//! One live connection, driven from its thread. Statements whose results nobody waits for travel
//! with the next one that is waited for, so a batch of 10,000 costs a few round trips.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::maybe_done;
use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_postgres::{Client, Row, SimpleQueryMessage, Statement};

use super::values::{Bound, bind};
use super::{DatabaseUrl, store_error};
use crate::StoreError;
use crate::db::sql::Params;
use crate::error::Result;

const REPLY_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_QUEUED: usize = 500;
const MAX_PREPARED: usize = 500;

/// Every query is written for an index, and statistics lag far behind a queue. A node that freezes
/// within a transaction must not keep its locks: the timeout ends most such sessions, and the query,
/// which runs whenever a wait for a lock has failed, ends those that froze in mid-message.
const SET_UP: &str =
    "SET synchronous_commit = on; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan; SET client_min_messages = error;
    SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '8s';
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = 'sluza'
      AND wait_event_type = 'Client' AND query_start < now() - interval '5s'
      AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted)";

pub(super) struct Link {
    client: Client,
    prepared: RefCell<HashMap<String, Statement>>,
    queued: RefCell<Vec<(Statement, Vec<Bound>)>>,
    changed: RefCell<Vec<usize>>,
    /// Dropping it closes the socket, which ends any transaction.
    runtime: Runtime,
}

fn answer<T>(
    runtime: &Runtime,
    reply: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let reply = runtime.block_on(async { timeout(REPLY_TIMEOUT, reply).await });
    let reply = reply.map_err(|_| StoreError::Unanswered)?;
    reply.map_err(|error| store_error(&error))
}

/// A pooler in transaction mode gives two clients one server process, or one client several. This asks before any
/// setting is made, since a setting would stay behind for the pooler's other clients.
pub(crate) fn check_is_not_pooled(url: &DatabaseUrl) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut config = url.config.clone();
    config.application_name("sluza check");
    let connect = || {
        let (client, connection) = answer(&runtime, config.connect(url.tls.clone()))?;
        runtime.spawn(connection);
        Ok::<Client, StoreError>(client)
    };
    let process = |client: &Client| {
        let reply = answer(&runtime, client.simple_query("SELECT pg_backend_pid()"))?;
        let row =
            reply.into_iter().find_map(|part| if let SimpleQueryMessage::Row(row) = part { Some(row) } else { None });
        Ok::<Option<String>, StoreError>(row.and_then(|row| row.get(0).map(str::to_owned)))
    };
    let (one, other) = (connect()?, connect()?);
    let seen = [process(&one)?, process(&one)?, process(&other)?, process(&other)?, process(&one)?];
    let has_own = seen[0] == seen[1] && seen[0] == seen[4] && seen[2] == seen[3] && seen[0] != seen[2];
    if has_own { Ok(()) } else { Err(StoreError::TransactionPooler) }
}

impl Link {
    pub(super) fn open(url: &DatabaseUrl) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (client, connection) = answer(&runtime, url.config.connect(url.tls.clone()))?;
        runtime.spawn(connection);
        answer(&runtime, client.batch_execute(SET_UP))?;
        Ok(Self {
            client,
            prepared: RefCell::default(),
            queued: RefCell::default(),
            changed: RefCell::default(),
            runtime,
        })
    }

    pub(super) fn queue(&self, sql: &str, params: Params<'_>) -> Result<()> {
        if self.queued.borrow().len() >= MAX_QUEUED {
            self.after_queued(async { Ok(()) })?;
        }
        let statement = self.prepare(sql)?;
        self.queued.borrow_mut().push((statement, bind(params)));
        Ok(())
    }

    pub(super) fn flush(&self) -> Result<Vec<usize>> {
        self.after_queued(async { Ok(()) }).map(|()| self.changed.take())
    }

    pub(super) fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize> {
        let statement = self.prepare(sql)?;
        self.after_queued(self.client.execute_raw(&statement, bind(params))).map(|changed| changed as usize)
    }

    pub(super) fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let statement = self.prepare(sql)?;
        self.after_queued(async { self.client.query_raw(&statement, bind(params)).await?.try_collect().await })
    }

    /// A migration may take as long as it needs.
    pub(super) fn script(&self, sql: &str) -> Result<()> {
        self.flush()?;
        self.runtime.block_on(self.client.batch_execute(sql)).map_err(|error| store_error(&error))
    }

    fn prepare(&self, sql: &str) -> Result<Statement> {
        let mut prepared = self.prepared.borrow_mut();
        if let Some(statement) = prepared.get(sql) {
            return Ok(statement.clone());
        }
        if prepared.len() >= MAX_PREPARED {
            prepared.clear();
        }
        let statement = answer(&self.runtime, self.client.prepare(&sql.replace('?', "$")))?;
        Ok(prepared.entry(sql.to_owned()).or_insert(statement).clone())
    }

    /// Sends all that is queued and then `last`, and returns the first failure among them.
    fn after_queued<T>(&self, last: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>) -> Result<T> {
        let queued = self.queued.take();
        answer(&self.runtime, async {
            // A request leaves when its future is first polled, so that must happen in order.
            let mut sent = Vec::with_capacity(queued.len());
            for (statement, params) in &queued {
                let mut request = Box::pin(maybe_done(self.client.execute_raw(statement, params)));
                request.as_mut().now_or_never();
                sent.push(request);
            }
            let mut last = std::pin::pin!(maybe_done(last));
            last.as_mut().now_or_never();
            for mut request in sent {
                request.as_mut().await;
                let changed = request.as_mut().take_output().expect("it is done")?;
                self.changed.borrow_mut().push(changed as usize);
            }
            last.as_mut().await;
            last.take_output().expect("it is done")
        })
    }
}
