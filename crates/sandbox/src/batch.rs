//! Batch sessions: declare a package, upload its parts, close, and unpack.

use std::io::{Cursor, Read};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use crate::auth::Login;
use crate::crypto::sha256;
use crate::gate::Call;
use crate::replies::{Answer, Problem, empty, invalid, json_reply};
use crate::world::{Event, World};
use crate::{Effect, Fault};

const MAX_PARTS: usize = 50;
/// 100 MB before encryption.
const MAX_PART_BYTES: usize = 100_000_016;
const TIME_PER_PART: Duration = Duration::from_secs(20 * 60);
/// Past any size that a context may be allowed, so such a file fails as too large.
const MAX_FILE_BYTES: u64 = 10_000_001;
const MAX_UNPACKED_BYTES: usize = 2_000_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Batch {
    pub(crate) batch_file: Package,
    offline_mode: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Package {
    file_size: usize,
    file_hash: String,
    compression_type: Option<Compression>,
    pub(crate) file_parts: Vec<Part>,
}

#[derive(Clone, Copy, serde::Serialize, Deserialize)]
pub(crate) enum Compression {
    Zip,
    TarGz,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Part {
    pub(crate) ordinal_number: usize,
    file_size: usize,
    file_hash: String,
    #[serde(skip)]
    pub(crate) uploaded: Option<Bytes>,
}

impl Batch {
    pub(crate) fn is_tar_gz(&self) -> bool {
        matches!(self.batch_file.compression_type, Some(Compression::TarGz))
    }
}

impl World {
    pub(crate) fn open_batch(&mut self, call: &Call<'_>, login: &Arc<Login>) -> Answer {
        let mut batch: Batch = call.json()?;
        let parts = &mut batch.batch_file.file_parts;
        parts.sort_by_key(|part| part.ordinal_number);
        let count = parts.len();
        if count > MAX_PARTS {
            return Err(Problem::BadRequest(21161, format!("At most {MAX_PARTS} are allowed.")));
        }
        if count == 0 || !parts.iter().map(|part| part.ordinal_number).eq(1..=count) {
            return Err(invalid("fileParts must be numbered from 1, without gaps"));
        }
        if parts.iter().any(|part| !(1..=MAX_PART_BYTES).contains(&part.file_size)) {
            return Err(Problem::BadRequest(21157, "A part may have up to 100 MB.".into()));
        }

        let index = self.open_session(call, login, Some(batch), TIME_PER_PART * count as u32)?;
        let session = &self.sessions[index];
        let upload = |ordinal: usize| {
            let url = self.link(call, &format!("{}/parts/{ordinal}", session.reference), session.valid_until);
            let headers = json!({ "x-ms-blob-type": "BlockBlob" });
            json!({ "ordinalNumber": ordinal, "method": "PUT", "url": url, "headers": headers })
        };
        let uploads: Vec<_> = (1..=count).map(upload).collect();
        Ok(json_reply(201, &json!({ "referenceNumber": session.reference, "partUploadRequests": uploads })))
    }

    pub(crate) fn close_batch(&mut self, call: &Call<'_>, login: &Login) -> Answer {
        let index = self.find_session(call, login, Some(true))?;
        let session = &self.sessions[index];
        if session.status == 440 && session.updated_at == session.valid_until {
            return Err(Problem::BadRequest(21208, "The session was cancelled.".into()));
        }
        self.require_open(index)?;
        for part in session.batch.iter().flat_map(|batch| &batch.batch_file.file_parts) {
            match &part.uploaded {
                None => return Err(Problem::BadRequest(21205, format!("Part {}", part.ordinal_number))),
                Some(bytes) if bytes.len() != part.file_size => {
                    return Err(Problem::BadRequest(21157, format!("Part {}", part.ordinal_number)));
                }
                Some(_) => {}
            }
        }
        self.set_status(index, 150);
        self.schedule(
            call.fault(Effect::SlowProcessing).map_or(self.config.processing_time, Fault::duration),
            Event::ProcessBatch(index),
        );
        Ok(empty(204))
    }

    pub(crate) fn process_batch(&mut self, index: usize) {
        let doom = self.sessions[index].doomed_to;
        let files = match doom.filter(|status| *status != 500).map_or_else(|| self.unpack(index), Err) {
            Ok(files) => files,
            Err(status) => return self.set_status(index, status),
        };
        let is_offline = self.sessions[index].batch.as_ref().is_some_and(|batch| batch.offline_mode == Some(true));
        let processed = if doom.is_some() { files.len() / 2 } else { files.len() };
        for (position, (name, bytes)) in files.into_iter().enumerate() {
            let submission = self.submit(index, sha256(&bytes), bytes.into(), Some(name), is_offline);
            if position < processed {
                self.process(submission);
            }
        }
        match doom {
            None => self.finish_session(index),
            Some(status) => {
                self.cancel_pending(index);
                self.set_status(index, status);
            }
        }
    }

    /// The package's files, or the status that the session fails with.
    fn unpack(&mut self, index: usize) -> Result<Vec<(String, Vec<u8>)>, u16> {
        let max_invoices = self.sizes(index).max_invoices;
        let session = &mut self.sessions[index];
        let (Some(cipher), Some(Batch { batch_file: package, .. })) = (&session.cipher, &mut session.batch) else {
            return Err(415);
        };
        let mut archive = Vec::new();
        for part in &mut package.file_parts {
            let encrypted = part.uploaded.take().filter(|bytes| sha256(bytes) == part.file_hash).ok_or(405_u16)?;
            archive.extend(cipher.decrypt(&encrypted).ok_or(435_u16)?);
        }
        if archive.len() != package.file_size || sha256(&archive) != package.file_hash {
            return Err(405);
        }
        match read_files(&archive, package.compression_type.unwrap_or(Compression::Zip), max_invoices + 1) {
            None => Err(430),
            Some(files) if files.len() > max_invoices => Err(420),
            Some(files) => Ok(files),
        }
    }
}

fn read_files(archive: &[u8], compression: Compression, at_most: usize) -> Option<Vec<(String, Vec<u8>)>> {
    let (mut files, mut total) = (Vec::new(), 0);
    let mut take = |name: String, file: &mut dyn Read| {
        let mut bytes = Vec::new();
        total += file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        if !name.ends_with('/') {
            files.push((name, bytes));
        }
        (total <= MAX_UNPACKED_BYTES).then_some(files.len() < at_most)
    };
    match compression {
        Compression::Zip => {
            let mut zip = zip::ZipArchive::new(Cursor::new(archive)).ok()?;
            for index in 0..zip.len() {
                let mut file = zip.by_index(index).ok()?;
                if !take(String::from_utf8_lossy(file.name_raw()).into_owned(), &mut file)? {
                    break;
                }
            }
        }
        Compression::TarGz => {
            for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries().ok()? {
                // An entry without a type byte is from before the ustar format, and KSeF may not read it.
                let mut entry = entry.ok().filter(|entry| entry.header().as_old().linkflag != [0])?;
                if !take(String::from_utf8_lossy(&entry.path_bytes()).into_owned(), &mut entry)? {
                    break;
                }
            }
        }
    }
    Some(files)
}
