//! The inbox, for programs that can only write files. It polls, so that network shares work.
//!
//! A file moves from the inbox to `working`, and from there to `done` or `failed`.

mod arrivals;
mod folders;
mod inbox_file;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use sluza_invoice::files::{self, InputFile};
use sluza_invoice::{Finding, FindingCode, Invoice};
use sluza_store::{Admission, InvoiceKey, StoreError, SubmitOptions};
use tokio::time::sleep;

use self::arrivals::Arrivals;
use self::folders::{Folders, WORKING};
use self::inbox_file::InboxFile;
use crate::intake::{self, Chunks};
use crate::service::Service;
use crate::upo_files::UpoFiles;
use crate::{Settings, SettingsError};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const DELAY_AFTER_ERROR: Duration = Duration::from_secs(5);
const DELAY_AFTER_FAILED_MOVE: Duration = Duration::from_secs(60);
const FEED_PAGE: usize = 5_000;

pub(crate) struct Inbox {
    folders: Folders,
    quiet_time: Duration,
}

#[derive(Debug, thiserror::Error)]
enum InboxError {
    #[error(transparent)]
    Files(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A share can hang for minutes, which must not stop anything else.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

impl Inbox {
    pub(crate) fn prepare(settings: &Settings) -> Result<Option<Self>, SettingsError> {
        let Some(folder) = &settings.inbox else { return Ok(None) };
        let folders = Folders(settings.folder.join(folder));
        folders
            .create()
            .map_err(|error| SettingsError(format!("cannot use the inbox {}: {error}", folder.display())))?;
        Ok(Some(Self { folders, quiet_time: settings.inbox_quiet_time.0.max(POLL_INTERVAL) }))
    }

    /// After any trouble it starts afresh from what is in the folders, as it would after a crash.
    pub(crate) async fn run(&self, service: &Service) {
        let forever = async {
            loop {
                if let Err(error) = self.work(service).await {
                    tracing::warn!(%error, "the inbox cannot be worked; it is tried again");
                }
                sleep(DELAY_AFTER_ERROR).await;
            }
        };
        service.stopping.run_until_cancelled(forever).await;
    }

    /// Returns at once if another node has the inbox.
    async fn work(&self, service: &Service) -> Result<(), InboxError> {
        let (store, folders) = (service.store(), self.folders.clone());
        let opened = off_thread(move || {
            folders.create()?;
            folders.lock()?.map(|lock| Ok((lock, folders.list(WORKING)?))).transpose()
        });
        let Some((_lock, left_over)) = opened.await? else { return Ok(()) };

        let (mut cursor, mut arrivals) = (store.feed_end().await?, Arrivals::new(self.quiet_time));
        let (mut fresh, mut taken, mut known) = (Vec::new(), Vec::new(), Vec::<InboxFile>::new());
        for file in left_over.into_iter().map(|(name, _)| self.folders.0.join(WORKING).join(name)) {
            match InboxFile::load(store, file.clone()).await? {
                Some(inbox_file) => fresh.push(inbox_file),
                None => taken.push(file),
            }
        }
        let mut stuck: Vec<(Instant, InboxFile)> = Vec::new();
        loop {
            fresh.extend(queue(service, taken).await?);
            let changes = store.changes_after(cursor, FEED_PAGE).await?;
            cursor = changes.last().map_or(cursor, |change| change.cursor);
            let changed: BTreeSet<InvoiceKey> = changes.iter().map(|change| change.invoice).collect();
            fresh.extend(known.extract_if(.., |inbox_file| inbox_file.keys().any(|key| changed.contains(&key))));
            fresh.extend(stuck.extract_if(.., |(due, _)| *due <= Instant::now()).map(|(_, inbox_file)| inbox_file));
            let mut upos = UpoFiles::default();
            for mut inbox_file in fresh.drain(..) {
                match inbox_file.review(store, &self.folders, &mut upos).await {
                    Ok(has_left) => known.extend((!has_left).then_some(inbox_file)),
                    Err(InboxError::Files(error)) => {
                        tracing::warn!(%error, "a file cannot leave the inbox's working folder; it is tried again");
                        stuck.push((Instant::now() + DELAY_AFTER_FAILED_MOVE, inbox_file));
                        // It may count a file as written that is not.
                        upos = UpoFiles::default();
                    }
                    Err(error) => return Err(error),
                }
            }

            if changes.len() < FEED_PAGE {
                sleep(POLL_INTERVAL).await;
            }
            let folders = self.folders.clone();
            (taken, arrivals) = off_thread(move || Ok((arrivals.take(&folders)?, arrivals))).await?;
        }
    }
}

/// Queues the files together, so that they can share a batch.
async fn queue(service: &Service, files: Vec<PathBuf>) -> Result<Vec<InboxFile>, InboxError> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    // Each source's name starts with its file's index, since a ZIP gives many.
    let to_read = files.clone();
    let mut chunks = Chunks::start((**service.checker.load()).clone(), move |sink| {
        to_read.iter().enumerate().try_for_each(|(index, file)| {
            let (name, mut is_empty) = (format!("{index}/{}", file.file_name().unwrap_or_default().display()), true);
            files::read_file(name.clone(), file, &mut |source| {
                is_empty = false;
                sink(source)
            })?;
            let nothing = Err(Finding::new(FindingCode::NotAnInvoice, "the ZIP holds no file"));
            if is_empty { sink(InputFile { name, content: nothing }) } else { ControlFlow::Continue(()) }
        })
    });
    let split = |name: &str| name.split_once('/').map(|(index, name)| (index.parse().unwrap_or(0), name.to_owned()));
    let address = |name: &str, invoice: &Invoice| {
        let context = service.directory.load().context_for(invoice, |_| true)?;
        Ok(SubmitOptions { context, file: split(name).map(|(_, name)| name), ..SubmitOptions::default() })
    };

    let mut inbox_files: BTreeMap<usize, InboxFile> = BTreeMap::new();
    while let Some(chunk) = chunks.next().await {
        for mut taken in intake::queue(&service.engine, chunk, address).await? {
            let (index, key);
            (index, taken.file) = split(&taken.file).unwrap_or_default();
            key = match &taken.result {
                Ok(Admission::Queued(invoice) | Admission::Known(invoice)) => Some(invoice.key),
                _ => None,
            };
            let line = serde_json::to_value(taken.into_report(|_| true)).expect("a report is plain data");
            let inbox_file =
                inbox_files.entry(index).or_insert_with(|| InboxFile { file: files[index].clone(), lines: Vec::new() });
            inbox_file.lines.push((key, line));
        }
    }
    for inbox_file in inbox_files.values() {
        inbox_file.save().await?;
    }
    Ok(inbox_files.into_values().collect())
}
