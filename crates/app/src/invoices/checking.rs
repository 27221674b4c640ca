//! Checking files on all cores, a chunk at a time.

use rayon::{ThreadPool, ThreadPoolBuilder};
use sluza_store::lower_thread_priority;
use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::thread::JoinHandle;

use jiff::Timestamp;
use rayon::prelude::*;
use sluza_invoice::files::{InputFile, Sink};
use sluza_invoice::{Checked, Checker, Finding, in_warsaw};
use tokio::sync::{mpsc, oneshot};

const CHUNK_FILES: usize = 2_000;
const CHUNK_BYTES: usize = 16_000_000;

/// Its size is not judged yet, since that depends on its context.
pub struct CheckedFile {
    pub name: String,
    pub result: Result<Checked, Vec<Finding>>,
}

/// Files that are being read and checked in the background. They arrive in order.
pub struct Chunks {
    chunks: mpsc::Receiver<Vec<CheckedFile>>,
    reader: Option<JoinHandle<ControlFlow<()>>>,
}

fn check(checker: &Checker, InputFile { name, content }: InputFile) -> CheckedFile {
    let today = in_warsaw(Timestamp::now()).date();
    let checker = Checker { leaves_size_to_caller: true, ..checker.clone() };
    CheckedFile { name, result: content.map_err(|finding| vec![finding]).and_then(|bytes| checker.check(bytes, today)) }
}

/// Threads of its own keep a large ZIP from delaying a single invoice, or the filing of what is already stored.
static BULK_THREADS: LazyLock<ThreadPool> = LazyLock::new(|| {
    ThreadPoolBuilder::new().start_handler(|_| lower_thread_priority()).build().expect("threads can be started")
});

/// Checks one file on a few lasting threads, since each thread compiles the schemas for itself.
pub(super) async fn check_one(checker: Checker, file: InputFile) -> CheckedFile {
    let (sender, checked) = oneshot::channel();
    rayon::spawn(move || drop(sender.send(check(&checker, file))));
    checked.await.expect("checking does not panic")
}

impl Chunks {
    pub fn start(checker: Checker, read: impl FnOnce(Sink<'_>) -> ControlFlow<()> + Send + 'static) -> Self {
        let (sender, chunks) = mpsc::channel(1);
        let reader = std::thread::spawn(move || {
            lower_thread_priority();
            let deliver = |sources: Vec<InputFile>| {
                let checked =
                    BULK_THREADS.install(|| sources.into_par_iter().map(|source| check(&checker, source)).collect());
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

    pub async fn next(&mut self) -> Option<Vec<CheckedFile>> {
        match self.chunks.recv().await {
            // A reader that panicked must not look like the end of the files.
            None => self.reader.take()?.join().map_or_else(|panic| resume_unwind(panic), |_| None),
            chunk => chunk,
        }
    }
}
