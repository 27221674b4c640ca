//! A batch: invoices in a tar.gz, cut into parts that are each encrypted alone.
//!
//! The same invoices and key always give the same bytes, so a part can be rebuilt and uploaded
//! again by another process.

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::{Digest, SessionKey};

/// KSeF takes parts of up to 100 MB. Smaller ones upload in parallel and are cheaper to repeat.
const PART_BYTES: usize = 8_000_000;
const MAX_PARTS: usize = 50;

pub struct PackageBuilder {
    archive: tar::Builder<GzEncoder<Vec<u8>>>,
    count: usize,
}

pub struct Package {
    size: usize,
    digest: Digest,
    parts: Vec<Bytes>,
}

impl Default for PackageBuilder {
    fn default() -> Self {
        // Invoices resemble each other so much that a higher level costs more time than it saves.
        Self { archive: tar::Builder::new(GzEncoder::new(Vec::new(), Compression::new(2))), count: 0 }
    }
}

impl PackageBuilder {
    pub fn add(&mut self, invoice: &[u8]) {
        self.count += 1;
        let mut header = tar::Header::new_ustar();
        header.set_size(invoice.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        let name = format!("{:05}.xml", self.count);
        self.archive.append_data(&mut header, name, invoice).expect("writing to memory cannot fail");
    }

    pub fn seal(self, key: &SessionKey) -> Package {
        let archive = self.archive.into_inner().and_then(GzEncoder::finish).expect("writing to memory cannot fail");
        let part_bytes = PART_BYTES.max(archive.len().div_ceil(MAX_PARTS));
        Package {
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
            "compressionType": "TarGz",
            "fileParts": self.parts.iter().zip(1..).map(describe).collect::<Vec<_>>(),
        })
    }
}
