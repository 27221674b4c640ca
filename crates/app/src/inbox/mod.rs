//! The inbox, for programs that can only write files. It polls, so that network shares work.
//!
//! A file moves from the inbox to `working`, and from there to `done` or `failed`.

use std::sync::Arc;

use sluza_domain::InvoiceKey;
use sluza_domain::alerts::DiskSpace;
use sluza_invoice::files::InputFile;
use sluza_invoice::{FileLabel, FileProblem, Finding, files};
use sluza_store::{StoreError, disk_space};

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result, SetupError};
use crate::invoices::{Chunks, SubmitRequest};
use crate::upo_files::UpoFiles;
use crate::workers::WorkerSettings;

mod arrivals;
mod folders;
mod inbox_file;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use self::arrivals::Arrivals;
use self::folders::{Folders, WORKING};
use self::inbox_file::InboxFile;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const DELAY_AFTER_ERROR: Duration = Duration::from_secs(5);
const DELAY_AFTER_FAILED_MOVE: Duration = Duration::from_secs(60);

pub(crate) struct Inbox {
    folders: Folders,
    quiet_time: Duration,
    pdf: Option<sluza_render::Languages>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct InboxHealth {
    pub(crate) space: Option<DiskSpace>,
    pub(crate) is_failing: bool,
}

/// A share can hang for minutes, which must not stop anything else.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

impl Inbox {
    pub(crate) fn prepare(settings: &WorkerSettings) -> std::result::Result<Option<Self>, SetupError> {
        let Some(folder) = &settings.inbox else { return Ok(None) };
        let folders = Folders(settings.folder.join(folder));
        folders.create().map_err(|error| SetupError(format!("cannot use the inbox {}: {error}", folder.display())))?;
        Ok(Some(Self { folders, pdf: settings.inbox_pdf, quiet_time: settings.inbox_quiet_time.max(POLL_INTERVAL) }))
    }

    /// Never returns. After an error it starts again from what is in the folders, as it would after a crash.
    pub(crate) async fn run(&self, app: &App) {
        loop {
            let result = self.work(app).await;
            if let Err(error) = &result {
                tracing::warn!(%error, "the inbox cannot be processed, and will be tried again");
            }
            // A full database has an alert of its own.
            let is_failing = result.is_err_and(|error| !matches!(error, AppError::Store(StoreError::DiskFull)));
            self.report_health(app, is_failing).await;
            sleep(DELAY_AFTER_ERROR).await;
        }
    }

    async fn report_health(&self, app: &App, is_failing: bool) {
        let folder = self.folders.0.clone();
        let space = off_thread(move || Ok(disk_space(&folder))).await.ok().flatten();
        app.inbox_health.store(Arc::new(InboxHealth { space, is_failing }));
    }

    /// Returns at once if another node has the inbox.
    async fn work(&self, app: &App) -> Result<()> {
        let store = &app.store;
        let folders = self.folders.clone();
        let opened = off_thread(move || {
            folders.create()?;
            folders.lock()?.map(|lock| Ok((lock, folders.list(WORKING)?))).transpose()
        });
        let Some((_lock, left_over)) = opened.await? else { return Ok(()) };

        let mut watch = app.watch().await?;
        let mut arrivals = Arrivals::new(self.quiet_time);
        let (mut fresh, mut taken, mut known) = (Vec::new(), Vec::new(), Vec::<InboxFile>::new());
        for file in left_over.into_iter().map(|(name, _)| self.folders.0.join(WORKING).join(name)) {
            match InboxFile::load(store, file.clone()).await? {
                Some(inbox_file) => fresh.push(inbox_file),
                None => taken.push(file),
            }
        }
        let mut stuck: Vec<(Instant, InboxFile)> = Vec::new();
        loop {
            fresh.extend(submit(app, taken).await?);
            let changes = watch.catch_up(store).await?;
            let changed: BTreeSet<InvoiceKey> = changes.iter().map(|change| change.invoice).collect();
            fresh.extend(known.extract_if(.., |inbox_file| inbox_file.keys().any(|key| changed.contains(&key))));
            fresh.extend(stuck.extract_if(.., |(due, _)| *due <= Instant::now()).map(|(_, inbox_file)| inbox_file));
            let mut upos = UpoFiles::default();
            for mut inbox_file in fresh.drain(..) {
                match inbox_file.review(app, self, &mut upos, &mut watch).await {
                    Ok(has_left) => known.extend((!has_left).then_some(inbox_file)),
                    Err(AppError::File(error)) => {
                        tracing::warn!(%error, "a file cannot leave the inbox's working folder; it is tried again");
                        stuck.push((Instant::now() + DELAY_AFTER_FAILED_MOVE, inbox_file));
                        // It may remember a UPO file that was not written.
                        upos = UpoFiles::default();
                    }
                    Err(error) => return Err(error),
                }
            }

            self.report_health(app, !stuck.is_empty() || arrivals.has_stuck_file()).await;
            sleep(POLL_INTERVAL).await;
            let folders = self.folders.clone();
            (taken, arrivals) = off_thread(move || Ok((arrivals.take(&folders)?, arrivals))).await?;
        }
    }
}

/// Submits the files together, so that they can share a batch.
async fn submit(app: &App, files: Vec<PathBuf>) -> Result<Vec<InboxFile>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let to_read = files.clone();
    let caller = Caller::inbox();
    let mut submitter = app.submitter(&caller, SubmitRequest::default()).await?;
    let mut chunks = Chunks::start(submitter.converter(), move |sink| read_numbered(&to_read, sink));
    let mut inbox_files: BTreeMap<usize, InboxFile> = BTreeMap::new();
    while let Some(mut chunk) = chunks.next().await {
        let indexes: Vec<usize> = chunk.iter_mut().map(|file| take_index(&mut file.name)).collect();
        let labels: Vec<(String, FileLabel)> = chunk.iter().map(|file| (file.name.clone(), file.label())).collect();
        let results = submitter.submit(chunk).await?;
        app.record_refusals(labels.into_iter().zip(&results)).await?;
        for (index, result) in indexes.into_iter().zip(results) {
            let key = result.invoice().map(|invoice| invoice.key);
            let line = serde_json::to_value(submitter.report(result).await).expect("a report is plain data");
            let new = || InboxFile { file: files[index].clone(), lines: Vec::new() };
            inbox_files.entry(index).or_insert_with(new).lines.push((key, line));
        }
    }
    for inbox_file in inbox_files.values() {
        inbox_file.save().await?;
    }
    Ok(inbox_files.into_values().collect())
}

/// Each name starts with the index of its file in `paths`, since one ZIP gives many names.
fn read_numbered(paths: &[PathBuf], sink: files::Sink<'_>) -> ControlFlow<()> {
    paths.iter().enumerate().try_for_each(|(index, path)| {
        let name = format!("{index}/{}", path.file_name().unwrap_or_default().display());
        let mut is_empty = true;
        files::read_file(name.clone(), path, &mut |file| {
            is_empty = false;
            sink(file)
        })?;
        if is_empty {
            sink(InputFile { name, content: Err(Finding::new(FileProblem::ZipEmpty)) })
        } else {
            ControlFlow::Continue(())
        }
    })
}

/// Removes the index that [`read_numbered`] has put before a name.
fn take_index(name: &mut String) -> usize {
    let prefix: String = name.drain(..=name.find('/').expect("every name has an index")).collect();
    prefix.trim_end_matches('/').parse().expect("an index is a number")
}
