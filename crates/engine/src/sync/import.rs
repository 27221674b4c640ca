//! Taking a package in: a part at a time into a temporary file, then a chunk at a time into the store.

use std::fs::File;
use std::io::{self, Write};

use sluza_domain::sync::{Import, InvoiceMetadata, RunningExport};
use sluza_domain::{CallFailure, Recovery, SyncMessage};
use sluza_ksef::exports::{Export, ExportReader, ExportStatus};
use sluza_ksef::{Failure, SessionKey, exports};

use super::SyncStep;
use crate::client::CallError;

const DOWNLOAD_TRIES: u32 = 3;
/// Filing's writes wait for no more than one chunk.
const CHUNK_INVOICES: usize = 500;
const CHUNK_BYTES: usize = 8_000_000;

fn temporary_file_error(error: io::Error) -> CallError {
    CallError::transient(SyncMessage::NoTemporaryFile { cause: error.to_string() })
}

impl SyncStep<'_> {
    /// Leaves the last chunk in `imports`, and says how many invoices need repair. The inner error says why this
    /// package is of no use.
    pub(super) async fn import(
        &mut self,
        export: &RunningExport,
        package: Export,
    ) -> Result<Result<usize, SyncMessage>, CallError> {
        let client = self.client;
        let (process, count) = (&client.process, package.invoice_count);
        if count == 0 {
            return Ok(Ok(0));
        }
        self.import_slot = process.import_slots.acquire().await.ok();
        let Some(file) = self.download(export, package).await? else {
            return Ok(Err(SyncMessage::PartDamaged));
        };
        let mut read = process.compute(move || read_chunk(ExportReader::open(file, count)?)).await;
        let mut damaged = 0;
        loop {
            let (reader, chunk) = match read {
                Ok(read) => read,
                Err(error) => return Ok(Err(SyncMessage::PackageUnreadable { cause: error.to_string() })),
            };
            damaged += chunk.iter().filter(|(new, _)| new.needs_repair).count();
            if reader.is_finished() {
                self.imports = chunk;
                return Ok(Ok(damaged));
            }
            let stored;
            (stored, read) =
                tokio::join!(self.store.add_to_archive(&self.cursor, chunk), process.compute(|| read_chunk(reader)));
            stored?;
        }
    }

    /// The joined parts, or `None` if one keeps failing. Each failure brings fresh links, since they expire.
    async fn download(&self, export: &RunningExport, mut package: Export) -> Result<Option<File>, CallError> {
        let (process, mut file) = (&self.client.process, tempfile::tempfile().map_err(temporary_file_error)?);
        let (mut done, mut failures) = (0, 0);
        while let Some(part) = package.parts.get(done).cloned() {
            let (fetched, key) = (process.ksef.download_part(&part).await, SessionKey(export.secret));
            // The package is good for days, so a network failure is no reason to start another export.
            if let Err(failure @ (Failure::NotSent(_) | Failure::MaybeSent(_))) = &fetched {
                return Err(CallFailure::from(failure.clone()).into());
            }
            let append = move || match fetched.ok().and_then(|bytes| part.open(&key, bytes)) {
                Some(plain) => file.write_all(&plain).map(|()| (file, true)),
                None => Ok((file, false)),
            };
            let is_intact;
            (file, is_intact) = process.compute(append).await.map_err(temporary_file_error)?;
            if is_intact {
                (done, failures) = (done + 1, 0);
                continue;
            }
            failures += 1;
            process.count(self.client.context_id(), Recovery::DownloadedAgain);
            match self.client.call(&exports::status(&export.reference)).await? {
                ExportStatus::Ready(fresh) if failures < DOWNLOAD_TRIES => package = fresh,
                _ => return Ok(None),
            }
        }
        Ok(Some(file))
    }
}

fn read_chunk(mut reader: ExportReader) -> io::Result<(ExportReader, Vec<Import>)> {
    let (mut chunk, mut bytes) = (Vec::new(), 0);
    while chunk.len() < CHUNK_INVOICES
        && bytes < CHUNK_BYTES
        && let Some(exported) = reader.read_next()?
    {
        bytes += exported.xml.len();
        chunk.push(InvoiceMetadata::of_export(exported));
    }
    Ok((reader, chunk))
}
