//! A batch: invoices in a tar.gz or a ZIP, cut into parts that are each encrypted alone.
//!
//! The same invoices and key always give the same bytes, so a part can be rebuilt and uploaded
//! again by another process.

use std::io::{self, Cursor, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{Digest, SessionKey};

/// KSeF takes parts of up to 100 MB. Smaller ones upload in parallel and are cheaper to repeat.
const PART_BYTES: usize = 8_000_000;
const MAX_PARTS: usize = 50;
/// Invoices resemble each other so much that a higher level costs more time than it saves.
const COMPRESSION_LEVEL: u32 = 2;

/// The names are KSeF's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
pub enum PackageFormat {
    TarGz,
    Zip,
}

enum Archive {
    TarGz(Box<tar::Builder<GzEncoder<Vec<u8>>>>),
    Zip(Box<ZipWriter<Cursor<Vec<u8>>>>),
}

pub struct PackageBuilder {
    archive: Archive,
    count: usize,
}

pub struct Package {
    format: PackageFormat,
    size: usize,
    digest: Digest,
    parts: Vec<Bytes>,
}

impl PackageBuilder {
    pub fn new(format: PackageFormat) -> Self {
        let archive = match format {
            PackageFormat::TarGz => Archive::TarGz(
                tar::Builder::new(GzEncoder::new(Vec::new(), Compression::new(COMPRESSION_LEVEL))).into(),
            ),
            PackageFormat::Zip => Archive::Zip(ZipWriter::new(Cursor::new(Vec::new())).into()),
        };
        Self { archive, count: 0 }
    }

    pub fn add(&mut self, invoice: &[u8]) {
        self.count += 1;
        let name = format!("{:05}.xml", self.count);
        let written = match &mut self.archive {
            Archive::TarGz(tar) => {
                let mut header = tar::Header::new_ustar();
                header.set_entry_type(tar::EntryType::Regular);
                header.set_size(invoice.len() as u64);
                header.set_mode(0o644);
                header.set_uid(0);
                header.set_gid(0);
                tar.append_data(&mut header, name, invoice)
            }
            Archive::Zip(zip) => {
                let options = SimpleFileOptions::default()
                    .compression_level(Some(COMPRESSION_LEVEL.into()))
                    .last_modified_time(zip::DateTime::default());
                zip.start_file(name, options).map_err(io::Error::from).and_then(|_| zip.write_all(invoice))
            }
        };
        written.expect("writing to memory cannot fail");
    }

    pub fn seal(self, key: &SessionKey) -> Package {
        let (format, archive) = match self.archive {
            Archive::TarGz(tar) => (PackageFormat::TarGz, tar.into_inner().and_then(GzEncoder::finish)),
            Archive::Zip(zip) => (PackageFormat::Zip, zip.finish().map(Cursor::into_inner).map_err(io::Error::from)),
        };
        let archive = archive.expect("writing to memory cannot fail");
        let part_bytes = PART_BYTES.max(archive.len().div_ceil(MAX_PARTS));
        Package {
            format,
            size: archive.len(),
            digest: Digest::of(&archive),
            parts: archive.chunks(part_bytes).map(|part| key.encrypt(part.to_vec()).into()).collect(),
        }
    }
}

impl Package {
    /// The hash of the archive before it was cut and encrypted.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The encrypted part with this ordinal, counted from 1.
    pub fn part(&self, ordinal: usize) -> Option<Bytes> {
        self.parts.get(ordinal.checked_sub(1)?).cloned()
    }

    pub(crate) fn declaration(&self) -> Value {
        let describe = |(part, ordinal): (&Bytes, usize)| -> Value {
            json!({ "ordinalNumber": ordinal, "fileSize": part.len(), "fileHash": Digest::of(part) })
        };
        json!({
            "fileSize": self.size,
            "fileHash": self.digest,
            "compressionType": <&str>::from(self.format),
            "fileParts": self.parts.iter().zip(1..).map(describe).collect::<Vec<_>>(),
        })
    }
}
