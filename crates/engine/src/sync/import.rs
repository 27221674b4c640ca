//! Taking a package in: a part at a time into a temporary file, then a chunk at a time into the store.

use std::fs::File;
use std::io::{self, Write};

use jiff::civil::Date;
use sluza_invoice::{Amount, Checker, FindingCode, Hash};
use sluza_ksef::exports::{self, Export, ExportReader, ExportStatus, Exported};
use sluza_ksef::metadata::{self, Metadata};
use sluza_ksef::{Failure, SessionKey};
use sluza_store::{Import, InvoiceMetadata, Party, RunningExport};

use super::SyncStep;
use crate::Recovery;
use crate::client::CallError;

const DOWNLOAD_TRIES: u32 = 3;
/// Filing's writes wait for no more than one chunk.
const CHUNK_INVOICES: usize = 1_000;
const CHUNK_BYTES: usize = 8_000_000;

fn no_room(error: io::Error) -> CallError {
    Failure::NotSent(format!("the package cannot be kept in a temporary file: {error}")).into()
}

impl SyncStep<'_> {
    /// Leaves the last chunk in `imports`. The inner error says why this package is of no use.
    pub(super) async fn import(
        &mut self,
        export: &RunningExport,
        package: Export,
    ) -> Result<Result<(), String>, CallError> {
        let (process, count) = (&self.client.process, package.invoice_count);
        if count == 0 {
            return Ok(Ok(()));
        }
        let _slot = process.import_slots.acquire().await;
        let Some(file) = self.download(export, package).await? else {
            return Ok(Err("a part did not match its hash, or could not be downloaded".into()));
        };
        let mut read = process.compute(move || read_chunk(ExportReader::open(file, count)?)).await;
        loop {
            let (reader, chunk) = match read {
                Ok(read) => read,
                Err(error) => return Ok(Err(format!("a package cannot be read: {error}"))),
            };
            if reader.is_finished() {
                self.imports = chunk;
                return Ok(Ok(()));
            }
            let stored;
            (stored, read) =
                tokio::join!(self.store.add_to_archive(&self.cursor, chunk), process.compute(|| read_chunk(reader)));
            stored?;
        }
    }

    /// The joined parts, or `None` if one keeps failing. Each failure brings fresh links, since they expire.
    async fn download(&self, export: &RunningExport, mut package: Export) -> Result<Option<File>, CallError> {
        let (process, mut file) = (&self.client.process, tempfile::tempfile().map_err(no_room)?);
        let (mut done, mut failures) = (0, 0);
        while let Some(part) = package.parts.get(done).cloned() {
            let (fetched, key) = (process.ksef.download_part(&part).await, SessionKey(export.secret));
            // The package is good for days, so a line that is down is no reason to pay for another.
            if let Err(failure @ (Failure::NotSent(_) | Failure::MaybeSent(_))) = &fetched {
                return Err(failure.clone().into());
            }
            let append = move || match fetched.ok().and_then(|bytes| part.open(&key, bytes)) {
                Some(plain) => file.write_all(&plain).map(|()| (file, true)),
                None => Ok((file, false)),
            };
            let is_sound;
            (file, is_sound) = process.compute(append).await.map_err(no_room)?;
            if is_sound {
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
        chunk.push(describe(exported));
    }
    Ok((reader, chunk))
}

/// The particulars are KSeF's own, so even an invoice that cannot be read can be found.
fn describe(Exported { ksef_number, xml, metadata }: Exported) -> Import {
    let (hash, metadata) = (Hash::of(&xml), metadata.as_ref());
    let findings = Checker { strict: true, ..Checker::default() }.check(xml.clone(), Date::MAX).err();
    let flaw = match (metadata, findings.and_then(|findings| findings.first().map(|first| first.code))) {
        (Some(metadata), _) if metadata.invoice_hash.0 != hash.0 => Some("hash_mismatch"),
        (_, Some(code)) if !matches!(code, FindingCode::UnsupportedForm | FindingCode::TooLarge) => Some(code.into()),
        (None, _) => Some("no_metadata"),
        _ => None,
    };
    let party = |party: Option<&metadata::Party>| {
        party.map_or_else(Party::default, |party| Party { id: party.id(), name: party.name.clone() })
    };
    let text = |field: fn(&Metadata) -> &Option<String>| metadata.and_then(|row| field(row).clone());
    let amounts = metadata.map(|row| [row.net_amount, row.vat_amount, row.gross_amount]).unwrap_or_default();
    let [net, vat, gross] = amounts.map(|amount| amount.and_then(Amount::rounded));
    let issued_on = metadata.and_then(|row| row.issue_date).filter(|day| day.year() > 0).or(ksef_number.date());
    let particulars = InvoiceMetadata {
        number: text(|row| &row.invoice_number),
        kind: text(|row| &row.invoice_type),
        issued_on: issued_on.unwrap_or_default(),
        accepted_at: metadata.and_then(|row| row.acquisition_date),
        seller: party(metadata.and_then(|row| row.seller.as_ref())),
        buyer: party(metadata.and_then(|row| row.buyer.as_ref())),
        currency: text(|row| &row.currency),
        net,
        vat,
        gross,
        hash,
        flaw: flaw.map(str::to_owned),
        ksef_number: ksef_number.0,
    };
    (particulars, xml)
}
