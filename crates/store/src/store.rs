//! Opening a store, and running transactions on it.

use std::collections::BTreeSet;
use std::fs::{DirBuilder, File};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sluza_domain::{ContextId, State};
use sluza_limiter::Moment;

use crate::db::clock::SteadyClock;
use crate::db::executor::{Executor, Lane};
use crate::db::locks::{Access, Lock};
use crate::db::sql::Db;
use crate::db::{migrations, moving, postgres, sqlite};
use crate::disk::Disk;
use crate::error::Result;
use crate::filing::admission_groups::AdmissionGroups;
use crate::{DatabaseUrl, HostClock, InlineDatabase, Lease, Moved, StoreError};

/// A handle to the database. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    executor: Arc<Executor>,
    pub(crate) clock: Arc<SteadyClock>,
    pub(crate) disk: Arc<Disk>,
    pub(crate) admission_groups: Arc<AdmissionGroups>,
    lane: Lane,
    time_limit: Option<Duration>,
}

/// Both clocks, read once a transaction holds its locks.
#[derive(Clone, Copy)]
pub(crate) struct Now {
    pub(crate) steady: Moment,
    pub(crate) wall: Timestamp,
}

/// A connection to PostgreSQL has a runtime of its own, which cannot run within another.
async fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, result) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().name("store".into()).spawn(move || drop(sender.send(work())))?;
    result.await.unwrap_or_else(|_| Err(StoreError::Database("its thread has stopped".into())))
}

impl Store {
    pub const FILE_NAME: &str = "sluza.db";

    /// Opens or creates the SQLite store in `folder`. An empty `environment` is for work that never touches KSeF.
    pub async fn open(folder: &Path, environment: &str, clock: Arc<dyn HostClock>) -> Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        // SQLite does not wait for its turn when two processes switch a new file to WAL at once.
        let opening = File::create(folder.join("sluza.lock"))?;
        opening.lock()?;
        let executor = Executor::sqlite(&folder.join(Self::FILE_NAME))?;
        drop(opening);
        let store = Self::prepare(executor, SteadyClock::new(clock), environment).await?.on_boot_clock().await?;
        Ok(Self { disk: Arc::new(Disk { folder: Some(folder.into()), ..Disk::default() }), ..store })
    }

    /// Opens the store in a PostgreSQL database, creating its tables if necessary.
    pub async fn connect(url: &DatabaseUrl, environment: &str, clock: Arc<dyn HostClock>) -> Result<Self> {
        let own = url.clone();
        on_own_thread(move || postgres::check_is_not_pooled(&own)).await?;
        let clock = SteadyClock::new(clock);
        let store = Self::prepare(Executor::postgres(url, &clock)?, clock, environment).await?;
        store.check_clock().await.map(|()| store)
    }

    /// Opens one simulated process's view of `database`. An error from `before_commit` fails that write.
    pub async fn open_inline(
        database: InlineDatabase,
        environment: &str,
        clock: Arc<dyn HostClock>,
        before_commit: impl Fn() -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let executor = Executor::Inline { database, before_commit: Box::new(before_commit) };
        Self::prepare(executor, SteadyClock::new(clock), environment).await?.on_boot_clock().await
    }

    /// Copies the SQLite store in `folder`, as it is at one instant, into the empty file `copy`.
    pub fn back_up(folder: &Path, copy: &Path) -> Result<()> {
        sqlite::copy(&folder.join(Self::FILE_NAME), copy)
    }

    /// Moves the SQLite store in `folder` to an empty database. After a crash it can be called again.
    pub async fn move_to_postgres(
        folder: &Path,
        url: &DatabaseUrl,
        clock: Arc<dyn HostClock>,
        new_id: String,
    ) -> Result<Moved> {
        let (file, url) = (folder.join(Self::FILE_NAME), url.clone());
        on_own_thread(move || moving::move_store(&file, url, SteadyClock::new(clock), &new_id)).await
    }

    /// How many invoices the SQLite store in `folder` still has to file. `None` if there is none, or it was moved.
    pub fn count_unfiled_in(folder: &Path) -> Result<Option<usize>> {
        let file = folder.join(Self::FILE_NAME);
        if file.exists() { sqlite::count_invoices(&file, &State::UNFILED) } else { Ok(None) }
    }

    async fn prepare(executor: Executor, clock: Arc<SteadyClock>, environment: &str) -> Result<Self> {
        let store = Self {
            executor: Arc::new(executor),
            clock,
            disk: Arc::default(),
            admission_groups: Arc::default(),
            lane: Lane::Engine,
            time_limit: None,
        };
        let wanted = environment.to_owned();
        let prepared = store.run(Access::Write([Lock::HOUSEKEEPING].into()), false, move |db, _| {
            migrations::migrate(db)?;
            moving::check_is_in_service(db)?;
            db.execute(
                "INSERT INTO installation (only_row, environment, boot_id, boot_origin) VALUES (1, ?1, '', 0)
                 ON CONFLICT DO NOTHING",
                &[&wanted],
            )?;
            db.execute("UPDATE installation SET environment = ?1 WHERE environment = ''", &[&wanted])?;
            let stored: String = db.scalar("SELECT environment FROM installation", &[])?;
            if stored == wanted || wanted.is_empty() {
                Ok(())
            } else {
                Err(StoreError::OtherEnvironment { stored, wanted })
            }
        });
        prepared.await?;
        Ok(store)
    }

    /// The first process after a boot ties steady time to the wall clock; the others adopt its origin.
    async fn on_boot_clock(self) -> Result<Self> {
        let host = self.clock.host.clone();
        let origin = self.write([Lock::HOUSEKEEPING], move |db, now| {
            let origin = Moment(now.wall.as_microsecond()) - host.uptime();
            let sql =
                "UPDATE installation SET boot_id = ?1, boot_origin = ?2, clock_correction = 0 WHERE boot_id <> ?1";
            db.execute(sql, &[&host.boot_id(), &origin])?;
            db.scalar("SELECT boot_origin FROM installation", &[])
        });
        self.clock.set_origin(origin.await?);
        self.check_clock().await.map(|()| self)
    }

    /// Keeps steady time from going back. A process that runs for long calls it every few seconds.
    pub async fn check_clock(&self) -> Result<()> {
        let clock = self.clock.clone();
        self.write([Lock::QUOTAS], move |db, _| clock.keep_from_going_back(db)).await
    }

    /// A handle for callers who cannot wait: after `time_limit` a transaction is given up, though it may yet commit.
    /// Its reads never wait in front of the engine's.
    pub fn with_timeout(&self, time_limit: Duration) -> Self {
        Self { time_limit: Some(time_limit), lane: Lane::Callers, admission_groups: Arc::default(), ..self.clone() }
    }

    /// Steady time, as every process that shares the store sees it.
    pub fn now(&self) -> Moment {
        self.clock.now()
    }

    pub fn wall(&self) -> Timestamp {
        self.clock.host.wall()
    }

    /// Whether the database answers, and still has a format that this version reads.
    pub async fn ping(&self) -> Result<()> {
        self.read(|db, _| migrations::check_format(db)).await
    }

    /// Returns once a newer Sluza has migrated the store, so that this process can stop.
    pub async fn until_migrated(&self) -> StoreError {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Err(error @ StoreError::NewerFormat { .. }) = self.ping().await {
                return error;
            }
        }
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db<'_>, Now) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(Access::Read(self.lane), false, work).await
    }

    /// A read whose cost grows with the stored data.
    pub(crate) async fn scan<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db<'_>, Now) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(Access::Read(Lane::Scans), false, work).await
    }

    pub(crate) async fn write<T: Send + 'static>(
        &self,
        locks: impl IntoIterator<Item = Lock>,
        work: impl FnOnce(&Db<'_>, Now) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let locks: BTreeSet<Lock> = locks.into_iter().collect();
        // Every call to KSeF takes a permit, so that write is spared the extra query.
        let checks_format = locks.iter().any(|lock| *lock != Lock::QUOTAS);
        self.run(Access::Write(locks), checks_format, work).await
    }

    /// A write that happens only while `lease` is the context's latest. `work` is given the context.
    pub(crate) async fn write_under<T: Send + 'static>(
        &self,
        lease: &Lease,
        work: impl FnOnce(&Db<'_>, Now, &ContextId) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (lock, lease) = (Lock::of(lease.context()), lease.clone());
        self.write([lock], move |db, now| {
            lease.renew(db, now)?;
            work(db, now, lease.context())
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        access: Access,
        checks_format: bool,
        work: impl FnOnce(&Db<'_>, Now) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let clock = self.clock.clone();
        let running = self
            .executor
            .run(access, checks_format, move |db| work(db, Now { steady: clock.now(), wall: clock.host.wall() }));
        let result = match self.time_limit {
            Some(time_limit) => tokio::time::timeout(time_limit, running).await.unwrap_or(Err(StoreError::Unanswered)),
            None => running.await,
        };
        if matches!(result, Err(StoreError::DiskFull)) {
            self.disk.note_full();
        }
        result
    }
}
