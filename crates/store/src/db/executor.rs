//! Where transactions run: on threads of their own, or inline for the simulation.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak, mpsc};

use tokio::sync::oneshot;

use crate::db::clock::SteadyClock;
use crate::db::locks::{Access, Lock};
use crate::db::migrations;
use crate::db::postgres::Postgres;
use crate::db::sql::{Connection, Db};
use crate::db::sqlite::Sqlite;
use crate::error::Result;
use crate::{DatabaseUrl, StoreError};

const READERS_IN_A_LANE: usize = 2;
const POSTGRES_WRITERS: usize = 6;
/// The most writes that share one synced commit. PostgreSQL slows down past 64 savepoints.
const MAX_GROUP: usize = 60;

/// Does its work, then says whether to keep it, and how to tell the caller once the commit's outcome is known.
type Work = Box<dyn FnOnce(Result<&Db<'_>>) -> (bool, Report) + Send>;
type Report = Box<dyn FnOnce(Result<()>) + Send>;

/// Each lane has its own queue and connections, so that no crowd of readers holds up filing or a quick request.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Engine,
    Callers,
    /// Reads that grow with the data: lists, searches and reports.
    Scans,
}

pub(crate) struct Job {
    access: Access,
    /// It must not run once a newer Sluza has migrated the store.
    checks_format: bool,
    work: Work,
    /// It is gone once nobody waits for the result.
    caller: Weak<()>,
}

pub(crate) enum Executor {
    /// Readers have their own connections, so they never wait behind a writer.
    Threads {
        readers: [mpsc::Sender<Job>; 3],
        writers: Vec<mpsc::Sender<Job>>,
    },
    Inline {
        database: InlineDatabase,
        before_commit: Box<dyn Fn() -> Result<()> + Send + Sync>,
    },
}

/// A database in memory whose transactions run on the caller's thread, so that their order under a
/// paused clock is the same in every run. Clones stand for processes that share one file.
#[derive(Clone)]
pub struct InlineDatabase(Arc<Mutex<Sqlite>>);

impl InlineDatabase {
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Sqlite::in_memory()?))))
    }
}

impl Executor {
    pub(crate) fn sqlite(file: &Path) -> Result<Self> {
        Self::threads(1, || Sqlite::open(file))
    }

    pub(crate) fn postgres(url: &DatabaseUrl, clock: &Arc<SteadyClock>) -> Result<Self> {
        Self::threads(POSTGRES_WRITERS, || Ok(Postgres::new(url.clone(), clock.clone())))
    }

    fn threads<C: Connection + Send + 'static>(writers: usize, connect: impl Fn() -> Result<C>) -> Result<Self> {
        let pool = |threads: usize, group: usize, is_urgent: bool| {
            let (sender, jobs) = mpsc::channel::<Job>();
            let jobs = Arc::new(Mutex::new(jobs));
            for _ in 0..threads {
                let (connection, jobs) = (connect()?, jobs.clone());
                std::thread::Builder::new().name("store".into()).spawn(move || {
                    if !is_urgent {
                        lower_thread_priority();
                    }
                    while let Some(mut jobs) = take(&jobs, group) {
                        jobs.retain(|job| matches!(job.access, Access::Write(_)) || job.caller.strong_count() > 0);
                        if !jobs.is_empty() {
                            transact(&connection, jobs, || Ok(()));
                        }
                    }
                })?;
            }
            Ok(sender)
        };
        Ok(Self::Threads {
            writers: (0..writers).map(|_| pool(1, MAX_GROUP, true)).collect::<Result<_>>()?,
            readers: [
                pool(READERS_IN_A_LANE, 1, true)?,
                pool(READERS_IN_A_LANE, 1, true)?,
                pool(READERS_IN_A_LANE, 1, false)?,
            ],
        })
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        access: Access,
        checks_format: bool,
        work: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        let work: Work = Box::new(move |db| {
            let result = db.and_then(work);
            (result.is_ok(), Box::new(move |commit| drop(sender.send(result.and_then(|value| commit.map(|()| value))))))
        });
        let waiting = Arc::new(());
        let job = Job { access, checks_format, work, caller: Arc::downgrade(&waiting) };
        match self {
            Self::Threads { readers, writers } => {
                let queue = match &job.access {
                    Access::Read(lane) => &readers[*lane as usize],
                    Access::Write(locks) => &writers[writer_for(locks.first().copied(), writers.len())],
                };
                drop(queue.send(job));
            }
            Self::Inline { database, before_commit } => {
                // Yielding on both sides lets the simulation stop a process just before or after a commit.
                tokio::task::yield_now().await;
                let is_write = matches!(job.access, Access::Write(_));
                let hook = || if is_write { before_commit() } else { Ok(()) };
                transact(&*database.0.lock().unwrap_or_else(PoisonError::into_inner), vec![job], hook);
                tokio::task::yield_now().await;
            }
        }
        receiver.await.unwrap_or_else(|_| Err(StoreError::Database("its thread has stopped".into())))
    }
}

/// Lets filing and quick requests have the processor before this thread. It does nothing outside Linux.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

/// Writes that need the same lock meet in one queue, where they can share a commit. Permits and the
/// archive have a queue each, so that no large batch holds up everybody's calls, and no import holds up filing.
fn writer_for(lock: Option<Lock>, writers: usize) -> usize {
    match lock {
        _ if writers == 1 => 0,
        None | Some(Lock::QUOTAS) => 0,
        Some(Lock::ARCHIVE) => 1,
        Some(lock) => 2 + lock.0.unsigned_abs() as usize % (writers - 2),
    }
}

/// Waits for a job, and takes those that are waiting behind it.
fn take(jobs: &Mutex<mpsc::Receiver<Job>>, most: usize) -> Option<Vec<Job>> {
    let jobs = jobs.lock().unwrap_or_else(PoisonError::into_inner);
    Some(std::iter::once(jobs.recv().ok()?).chain(jobs.try_iter().take(most - 1)).collect())
}

/// Runs the jobs in one transaction. A job that fails is undone alone, and nobody is told of success
/// before the commit.
fn transact(connection: &dyn Connection, jobs: Vec<Job>, before_commit: impl Fn() -> Result<()>) {
    let db = Db(connection);
    let run = |sql: &str| db.execute(sql, &[]).map(drop);
    let access = jobs.iter().map(|job| job.access.clone()).reduce(|all, next| match (all, next) {
        (Access::Write(mut all), Access::Write(next)) => {
            all.extend(next);
            Access::Write(all)
        }
        (all, _) => all,
    });
    let is_grouped = jobs.len() > 1;
    let mut commit = db.begin(&access.unwrap_or(Access::Read(Lane::Engine)));
    if jobs.iter().any(|job| job.checks_format) {
        commit = commit.and_then(|()| migrations::check_format(&db));
    }
    let mut reports = Vec::with_capacity(jobs.len());
    for job in jobs {
        if is_grouped {
            commit = commit.and_then(|()| db.queue("SAVEPOINT job", &[]));
        }
        let (keep, report) = (job.work)(commit.clone().map(|()| &db));
        let mut own = if keep { Ok(()) } else { Err(StoreError::Database("undone".into())) };
        if is_grouped {
            own = own.and_then(|()| run("RELEASE job"));
        }
        // After a full disk SQLite undoes the whole transaction, and this fails for all jobs alike.
        commit = commit.and_then(|()| match &own {
            Err(_) if is_grouped => {
                let _ = db.flush();
                run("ROLLBACK TO job").and_then(|()| run("RELEASE job"))
            }
            own => own.clone(),
        });
        reports.push((report, own));
    }
    commit = commit.and_then(|()| before_commit()).and_then(|()| run("COMMIT"));
    if commit.is_err() {
        db.roll_back();
    }
    reports.into_iter().for_each(|(report, own)| report(own.and(commit.clone())));
}
