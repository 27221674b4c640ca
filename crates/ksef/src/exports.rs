//! Exports: starting one, reading its status, and opening its package.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};

use bytes::Bytes;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use zip::ZipArchive;

use crate::metadata::{Metadata, Rows, Span};
use crate::sessions::Link;
use crate::status::StatusInfo;
use crate::{Call, Digest, KsefNumber, Operation, SessionKey, WrappedKey};

/// A KSeF number has 35 or 36 characters.
const MAX_NAME_BYTES: usize = 100;
const INDEX: &str = "_metadata.json";
/// Far above the largest invoice that KSeF takes, and above the index of a full package.
const MAX_FILE_BYTES: u64 = 64 << 20;

pub enum ExportStatus {
    Running,
    Ready(Export),
    /// The span starts after KSeF's high-water mark.
    NothingNew,
    /// It failed or has expired, with this status. Another may pass.
    Failed(u16),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Export {
    pub invoice_count: usize,
    pub parts: Vec<ExportPart>,
    pub is_truncated: bool,
    pub last_permanent_storage_date: Option<Timestamp>,
    pub permanent_storage_hwm_date: Option<Timestamp>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExportPart {
    ordinal_number: usize,
    pub(crate) url: Link,
    pub(crate) encrypted_part_size: u64,
    encrypted_part_hash: Digest,
    part_hash: Digest,
}

/// One invoice of a package. It has no `Debug`, so that its content cannot reach a log.
pub struct Exported {
    pub ksef_number: KsefNumber,
    pub xml: Vec<u8>,
    pub metadata: Option<Metadata>,
}

/// A package's invoices, read one at a time from the file that its parts were joined in.
pub struct ExportReader {
    zip: ZipArchive<BufReader<File>>,
    /// Each invoice's number and place in the ZIP.
    files: std::vec::IntoIter<(String, usize)>,
    metadata: HashMap<String, Metadata>,
}

/// Returns the export's reference.
pub fn start(span: Span, key: &WrappedKey) -> Call<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wire {
        reference_number: String,
    }
    Call::post(Operation::StartExport, &["invoices", "exports"])
        .json(&json!({ "encryption": key, "filters": span.filter() }))
        .reading_json(|wire: Wire| Some(wire.reference_number))
}

/// Each reply has fresh links.
pub fn status(reference: &str) -> Call<ExportStatus> {
    #[derive(Deserialize)]
    struct Wire {
        status: StatusInfo<u16>,
        package: Option<Export>,
    }
    Call::get(Operation::ExportStatus, &["invoices", "exports", reference]).reading_json(|wire: Wire| {
        Some(match (wire.status.code, wire.package) {
            (200, Some(mut export)) => {
                export.parts.sort_by_key(|part| part.ordinal_number);
                ExportStatus::Ready(export)
            }
            (..200, _) => ExportStatus::Running,
            (420, _) => ExportStatus::NothingNew,
            (code, _) => ExportStatus::Failed(code),
        })
    })
}

impl ExportPart {
    /// The part's own bytes, if both of its hashes match.
    pub fn open(&self, key: &SessionKey, encrypted: Bytes) -> Option<Vec<u8>> {
        let encrypted = Some(encrypted).filter(|bytes| Digest::of(bytes) == self.encrypted_part_hash)?;
        key.decrypt(encrypted.into()).filter(|plain| Digest::of(plain) == self.part_hash)
    }
}

fn read_bounded(file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4_096);
    let size = file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64;
    if size > MAX_FILE_BYTES { Err(io::Error::other("a file in it is too large")) } else { Ok(bytes) }
}

impl ExportReader {
    /// A package with fewer invoices than KSeF announced is an error, since the rest would be skipped permanently.
    pub fn open(file: File, invoice_count: usize) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Index {
            invoices: Rows,
        }
        let mut zip = ZipArchive::new(BufReader::new(file))?;
        let (mut files, mut index) = (Vec::new(), None);
        for place in 0..zip.len() {
            let path = String::from_utf8_lossy(zip.by_index_raw(place)?.name_raw()).into_owned();
            match path.rsplit('/').next().unwrap_or_default() {
                INDEX => index = serde_json::from_slice::<Index>(&read_bounded(zip.by_index(place)?)?).ok(),
                name => files.extend(
                    name.strip_suffix(".xml")
                        .filter(|number| number.len() <= MAX_NAME_BYTES)
                        .map(|number| (number.to_owned(), place)),
                ),
            }
        }
        if files.len() < invoice_count {
            return Err(io::Error::other(format!("it holds {} of its {invoice_count} invoices", files.len())));
        }
        let rows = index.into_iter().flat_map(|index| index.invoices.readable());
        Ok(Self { zip, files: files.into_iter(), metadata: rows.map(|row| (row.ksef_number.0.clone(), row)).collect() })
    }

    pub fn is_finished(&self) -> bool {
        self.files.len() == 0
    }

    pub fn read_next(&mut self) -> io::Result<Option<Exported>> {
        let Some((number, place)) = self.files.next() else { return Ok(None) };
        let xml = read_bounded(self.zip.by_index(place)?)?;
        Ok(Some(Exported { metadata: self.metadata.remove(&number), ksef_number: KsefNumber(number), xml }))
    }
}
