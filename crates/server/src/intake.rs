//! Every way in passes here: files are checked a chunk at a time on all cores, and then queued.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::thread::JoinHandle;

use jiff::Timestamp;
use rayon::prelude::*;
use sluza_engine::{Engine, NewInvoice};
use sluza_invoice::files::{InputFile, Sink};
use sluza_invoice::{Checked, Checker, Finding, Hash, Invoice, Repair, in_warsaw};
use sluza_store::{Admission, Reason, StoreError, SubmitOptions};
use tokio::sync::{mpsc, oneshot};

use crate::report::Report;

/// A chunk is one synced commit, during which other processes cannot write.
const CHUNK_FILES: usize = 2_000;
const CHUNK_BYTES: usize = 16_000_000;

/// Files by name, each with its invoice or what is wrong with it.
pub type Chunk = Vec<(String, Result<Checked, Vec<Finding>>)>;

/// Files that are being read and checked in the background. They arrive in order.
pub struct Chunks {
    chunks: mpsc::Receiver<Chunk>,
    reader: Option<JoinHandle<ControlFlow<()>>>,
}

fn check(checker: &Checker, InputFile { name, content }: InputFile) -> (String, Result<Checked, Vec<Finding>>) {
    let today = in_warsaw(Timestamp::now()).date();
    (name, content.map_err(|finding| vec![finding]).and_then(|bytes| checker.check(bytes, today)))
}

/// Checks one file on the same threads as all others, since each thread compiles the schemas for itself.
pub(crate) async fn check_one(checker: &Checker, source: InputFile) -> Chunk {
    let (checker, (sender, checked)) = (checker.clone(), oneshot::channel());
    rayon::spawn(move || drop(sender.send(check(&checker, source))));
    vec![checked.await.expect("checking does not panic")]
}

impl Chunks {
    pub fn start(checker: Checker, read: impl FnOnce(Sink<'_>) -> ControlFlow<()> + Send + 'static) -> Self {
        let (sender, chunks) = mpsc::channel(1);
        let reader = std::thread::spawn(move || {
            let deliver = |sources: Vec<InputFile>| {
                let checked = sources.into_par_iter().map(|source| check(&checker, source)).collect();
                sender.blocking_send(checked).map_or(ControlFlow::Break(()), ControlFlow::Continue)
            };
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            read(&mut |source| {
                bytes += source.content.as_ref().map_or(0, Vec::len);
                chunk.push(source);
                if chunk.len() < CHUNK_FILES && bytes < CHUNK_BYTES {
                    return ControlFlow::Continue(());
                }
                bytes = 0;
                deliver(std::mem::take(&mut chunk))
            })?;
            deliver(chunk)
        });
        Self { chunks, reader: Some(reader) }
    }

    pub async fn next(&mut self) -> Option<Chunk> {
        match self.chunks.recv().await {
            // A reader that died must not pass for the end of the files.
            None => self.reader.take()?.join().map_or_else(|panic| resume_unwind(panic), |_| None),
            chunk => chunk,
        }
    }
}

/// What became of one file.
pub struct SubmitResult {
    pub file: String,
    pub repair: Option<Repair>,
    hash: Option<Hash>,
    pub result: Result<Admission, Box<Report>>,
}

/// Queues the chunk's sound invoices in one commit. `address` is given each one's file name.
pub async fn queue(
    engine: &Engine,
    chunk: Chunk,
    mut address: impl FnMut(&str, &Invoice) -> Result<SubmitOptions, Reason>,
) -> Result<Vec<SubmitResult>, StoreError> {
    let (mut files, mut invoices) = (Vec::new(), Vec::new());
    for (file, checked) in chunk {
        let hash = checked.as_ref().ok().map(|checked| checked.invoice.hash);
        let (repair, refusal) = match checked {
            Err(findings) => (None, Some(Report::invalid(&findings))),
            Ok(Checked { invoice, repair }) => match address(&file, &invoice) {
                Err(reason) => (repair, Some(Report { number: Some(invoice.number), ..Report::refused(reason) })),
                Ok(options) => {
                    invoices.push(NewInvoice { options, invoice });
                    (repair, None)
                }
            },
        };
        files.push((file, repair, hash, refusal.map(Box::new)));
    }
    let mut admissions = if invoices.is_empty() { Vec::new() } else { engine.submit(invoices).await? }.into_iter();
    let taken =
        |(file, repair, hash, refusal): (String, Option<Repair>, Option<Hash>, Option<Box<Report>>)| SubmitResult {
            file,
            repair,
            hash,
            result: refusal.map_or_else(|| Ok(admissions.next().expect("an admission for each invoice")), Err),
        };
    Ok(files.into_iter().map(taken).collect())
}

impl SubmitResult {
    /// The report for a sender who `sees` only some contexts, and must learn nothing of the others.
    pub(crate) fn into_report(self, sees: impl Fn(&str) -> bool) -> Report {
        let report = match self.result {
            Err(refusal) => *refusal,
            Ok(Admission::Refused(reason)) => Report::refused(reason),
            Ok(Admission::Known(other) | Admission::Conflict { holder: other, .. } | Admission::KeyTaken(other))
                if !sees(&other.context) =>
            {
                Report::refused(Reason::new("number_conflict", "this seller, type and number are taken"))
            }
            Ok(Admission::Known(first)) if Some(first.hash) != self.hash => {
                let note = "other bytes came first with this Idempotency-Key, and these were not stored";
                Report { note: Some(note.into()), ..(*first).into() }
            }
            Ok(Admission::Queued(invoice) | Admission::Known(invoice)) => (*invoice).into(),
            Ok(Admission::Conflict { holder, only_creation_time_differs }) => {
                Report::conflict(*holder, only_creation_time_differs)
            }
            Ok(Admission::KeyTaken(other)) => Report::refused(Reason::new(
                "idempotency_key_reused",
                format!(
                    "this Idempotency-Key came first with another number, {}, which is invoice {}",
                    other.number, other.id
                ),
            )),
        };
        let file = Some(self.file).filter(|file| !file.is_empty()).or(report.file.clone());
        Report { file, ..report }.with_repair(self.repair.as_ref())
    }
}
