//! Checking files on all cores, a chunk at a time.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::thread::JoinHandle;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sluza_invoice::files::{InputFile, Sink};
use sluza_store::lower_thread_priority;
use tokio::sync::mpsc;

use crate::conversion::{CheckedFile, Converter};

const CHUNK_FILES: usize = 2_000;
const CHUNK_BYTES: usize = 16_000_000;

/// Files that are being read and checked in the background. They arrive in order.
pub struct Chunks {
    chunks: mpsc::Receiver<Vec<CheckedFile>>,
    reader: Option<JoinHandle<ControlFlow<()>>>,
}

/// Threads of its own keep a large ZIP from delaying a single invoice, or the filing of what is already stored.
static BULK_THREADS: LazyLock<ThreadPool> = LazyLock::new(|| {
    ThreadPoolBuilder::new().start_handler(|_| lower_thread_priority()).build().expect("threads can be started")
});

/// Runs long work that a caller has asked for, so that filing has the processor first.
pub(crate) async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, result) = tokio::sync::oneshot::channel();
    BULK_THREADS.spawn(move || {
        // Work that nobody waits for any more is not begun.
        if !sender.is_closed() {
            let _ = sender.send(std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)));
        }
    });
    result.await.expect("the work is begun while it is waited for").unwrap_or_else(|panic| resume_unwind(panic))
}

impl Chunks {
    pub fn start(converter: Converter, read: impl FnOnce(Sink<'_>) -> ControlFlow<()> + Send + 'static) -> Self {
        let (sender, chunks) = mpsc::channel(1);
        let reader = std::thread::spawn(move || {
            lower_thread_priority();
            let deliver = |sources: Vec<InputFile>| {
                let checked =
                    BULK_THREADS.install(|| sources.into_par_iter().map(|source| converter.check(source)).collect());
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
