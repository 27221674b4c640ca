//! A batch: invoices in a tar.gz or a ZIP, cut into parts that are each encrypted alone.
//!
//! The same invoices and key always give the same bytes, so a part can be rebuilt and uploaded
//! again by another process. A large package is kept in a temporary file, and only one part at a time in memory.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::SpooledTempFile;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{Digest, SessionKey};

/// KSeF takes parts of up to 100 MB. Smaller ones upload in parallel and are cheaper to repeat.
const PART_BYTES: usize = 8_000_000;
const MAX_PARTS: usize = 50;
const MAX_BYTES_IN_MEMORY: usize = 250_000;
/// Room for the cipher's padding.
const PADDING_BYTES: usize = 16;
/// Invoices resemble each other so much that a higher level costs more time than it saves.
const COMPRESSION_LEVEL: u32 = 2;

/// The names are KSeF's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
pub enum PackageFormat {
    TarGz,
    Zip,
}

enum Archive {
    TarGz(Box<tar::Builder<GzEncoder<SpooledTempFile>>>),
    Zip(Box<ZipWriter<SpooledTempFile>>),
}

pub struct PackageBuilder {
    archive: Archive,
    count: usize,
}

pub struct Package {
    format: PackageFormat,
    size: usize,
    digest: Digest,
    file: Mutex<SpooledTempFile>,
    key: SessionKey,
    /// The size and the hash of each encrypted part.
    parts: Vec<(usize, Digest)>,
}

impl PackageBuilder {
    pub fn new(format: PackageFormat) -> Self {
        let file = SpooledTempFile::new(MAX_BYTES_IN_MEMORY);
        let archive = match format {
            PackageFormat::TarGz => {
                Archive::TarGz(tar::Builder::new(GzEncoder::new(file, Compression::new(COMPRESSION_LEVEL))).into())
            }
            PackageFormat::Zip => Archive::Zip(ZipWriter::new(file).into()),
        };
        Self { archive, count: 0 }
    }

    pub fn add(&mut self, invoice: &[u8]) -> io::Result<()> {
        self.count += 1;
        let name = format!("{:05}.xml", self.count);
        match &mut self.archive {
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
                zip.start_file(name, options)?;
                zip.write_all(invoice)
            }
        }
    }

    pub fn seal(self, key: SessionKey) -> io::Result<Package> {
        let (format, mut file) = match self.archive {
            Archive::TarGz(tar) => (PackageFormat::TarGz, tar.into_inner()?.finish()?),
            Archive::Zip(zip) => (PackageFormat::Zip, zip.finish()?),
        };
        let size = file.seek(SeekFrom::End(0))? as usize;
        let mut whole = Context::new(&SHA256);
        let mut parts = Vec::new();
        for index in 0..size.div_ceil(part_bytes(size)) {
            let plain = read_part(&mut file, size, index)?;
            whole.update(&plain);
            let encrypted = key.encrypt(plain);
            parts.push((encrypted.len(), Digest::of(&encrypted)));
        }
        let digest = Digest(whole.finish().as_ref().try_into().expect("SHA-256 has 32 bytes"));
        Ok(Package { format, size, digest, file: Mutex::new(file), key, parts })
    }
}

fn part_bytes(size: usize) -> usize {
    PART_BYTES.max(size.div_ceil(MAX_PARTS))
}

fn read_part(file: &mut SpooledTempFile, size: usize, index: usize) -> io::Result<Vec<u8>> {
    let start = index * part_bytes(size);
    let length = part_bytes(size).min(size - start);
    let mut part = Vec::with_capacity(length + PADDING_BYTES);
    part.resize(length, 0);
    file.seek(SeekFrom::Start(start as u64))?;
    file.read_exact(&mut part).map(|()| part)
}

impl Package {
    /// The hash of the archive before it was cut and encrypted.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The size of the part with this ordinal, counted from 1, if there is one.
    pub fn part_size(&self, ordinal: usize) -> Option<usize> {
        self.parts.get(ordinal.checked_sub(1)?).map(|(size, _)| *size)
    }

    /// The encrypted part with an ordinal that [`Self::part_size`] knows.
    pub fn part(&self, ordinal: usize) -> io::Result<Bytes> {
        let plain = read_part(&mut self.file.lock().unwrap_or_else(PoisonError::into_inner), self.size, ordinal - 1)?;
        Ok(self.key.encrypt(plain).into())
    }

    pub(crate) fn declaration(&self) -> Value {
        let describe = |((size, digest), ordinal): (&(usize, Digest), usize)| -> Value {
            json!({ "ordinalNumber": ordinal, "fileSize": size, "fileHash": digest })
        };
        json!({
            "fileSize": self.size,
            "fileHash": self.digest,
            "compressionType": <&str>::from(self.format),
            "fileParts": self.parts.iter().zip(1..).map(describe).collect::<Vec<_>>(),
        })
    }
}
