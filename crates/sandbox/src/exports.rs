//! Exports: a selection of held invoices, packed and encrypted in parts.

use std::io::{self, Cursor, Write};
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::{ContextKind, Login};
use crate::batch::Compression;
use crate::crypto::{Cipher, Encryption, sha256};
use crate::gate::Call;
use crate::holdings::{DateType, Filter, Selection, Subject};
use crate::replies::{Answer, Problem, json_reply};
use crate::world::World;
use crate::{Contract, Effect, Fault};

const MAX_RUNNING: usize = 10;
const PACKAGE_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
const LINK_LIFE: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    encryption: Encryption,
    filters: Filter,
    compression_type: Option<Compression>,
    only_metadata: Option<bool>,
}

pub(crate) struct Export {
    context: String,
    ready_at: Timestamp,
    /// The package without its parts, or the status that the export ends with.
    result: Result<Value, u16>,
    /// Each part without its link, and its encrypted bytes.
    pub(crate) parts: Vec<(Value, Bytes)>,
}

impl World {
    pub(crate) fn start_export(&mut self, call: &Call<'_>, login: &Login) -> Answer {
        let order: Order = call.json()?;
        if login.kind != ContextKind::Nip && order.filters.subject_type == Subject::Authorized {
            return Err(Problem::BadRequest(21181, "This context cannot be an authorised party.".into()));
        }
        let (cipher, selection) = (self.session_cipher(&order.encryption)?, self.select(login, &order.filters)?);
        let is_running = |export: &&Export| export.context == login.context && export.ready_at > self.now;
        if self.exports.values().filter(is_running).count() >= MAX_RUNNING {
            return Err(Problem::BadRequest(21182, format!("At most {MAX_RUNNING} may run.")));
        }
        let reference = self.new_reference("EH");
        let mut parts = Vec::new();
        let result = match (call.fault(Effect::ExportFailure), cipher, selection) {
            (Some(fault), ..) => Err(fault.code.unwrap_or(550)),
            (_, None, _) => Err(415),
            (_, _, None) => Err(420),
            (None, Some(cipher), Some(selection)) => {
                self.pack_export(call, &order, &selection, &cipher, &mut parts).map_err(|_| 500)
            }
        };
        let ready_at = self.now + call.fault(Effect::StuckExport).map_or(self.config.processing_time, Fault::duration);
        self.exports.insert(reference.clone(), Export { context: login.context.clone(), ready_at, result, parts });
        Ok(json_reply(201, &json!({ "referenceNumber": reference })))
    }

    fn pack_export(
        &self,
        call: &Call<'_>,
        order: &Order,
        Selection { found, mark }: &Selection,
        cipher: &Cipher,
        parts: &mut Vec<(Value, Bytes)>,
    ) -> io::Result<Value> {
        let held = || found.iter().take(self.config.export_size).map(|index| &self.held[*index]);
        let metadata: Vec<Value> = held().map(|held| held.metadata()).collect();
        let documents = held().filter(|_| order.only_metadata != Some(true));
        let damaged_by = |effect: Effect, bytes: Bytes| {
            if call.fault(effect).is_some() { bytes.slice(..bytes.len() / 2) } else { bytes }
        };
        let mut files: Vec<(String, Bytes)> =
            documents.map(|held| (format!("{}.xml", held.ksef_number), held.bytes.clone())).collect();
        if let Some((_, first)) = files.first_mut() {
            *first = damaged_by(Effect::DamagedInvoice, first.clone());
        }
        let index = (
            "_metadata.json".to_owned(),
            damaged_by(Effect::DamagedMetadata, json!({ "invoices": metadata }).to_string().into()),
        );
        let compression = order.compression_type.unwrap_or(Compression::Zip);
        let archive =
            if found.is_empty() { Vec::new() } else { write_files(files.into_iter().chain([index]), compression)? };
        for (plain, ordinal) in archive.chunks(self.config.export_part_bytes).zip(1..) {
            let encrypted = cipher.encrypt(plain);
            let part = json!({
                "ordinalNumber": ordinal, "partName": format!("export-{ordinal:03}.aes"), "method": "GET",
                "partSize": plain.len(), "partHash": sha256(plain),
                "encryptedPartSize": encrypted.len(), "encryptedPartHash": sha256(&encrypted),
            });
            parts.push((part, encrypted.into()));
        }
        let mut package = json!({
            "invoiceCount": metadata.len(), "size": archive.len(), "isTruncated": found.len() > metadata.len(),
            "permanentStorageHwmDate": mark,
        });
        if let Some(last) = metadata.last().filter(|_| found.len() > metadata.len()) {
            let (name, field) = match order.filters.date_range.date_type {
                DateType::Issue => ("lastIssueDate", "issueDate"),
                DateType::Invoicing => ("lastInvoicingDate", "invoicingDate"),
                DateType::PermanentStorage => ("lastPermanentStorageDate", "permanentStorageDate"),
            };
            package[name] = last[field].clone();
        }
        if self.config.contract != Contract::V2_6_1 {
            package["compressionType"] = json!(compression);
        }
        Ok(package)
    }

    pub(crate) fn export_status(&self, call: &Call<'_>, login: &Login) -> Answer {
        let reference = call.route.first;
        let export = self.exports.get(reference).filter(|export| export.context == login.context);
        let export = export.ok_or_else(|| Problem::BadRequest(21175, reference.to_owned()))?;
        let status = |code: u16, description: &str| json!({ "status": { "code": code, "description": description } });
        let body = match &export.result {
            _ if self.now < export.ready_at => status(100, "In progress"),
            _ if self.now > export.ready_at + PACKAGE_LIFE => status(210, "Expired"),
            Err(code) => status(*code, "The export failed"),
            Ok(package) => {
                let expires_at = if call.fault(Effect::ExpiredLinks).is_some() {
                    self.now - LINK_LIFE
                } else {
                    self.now + LINK_LIFE
                };
                let link = |(mut part, _): (Value, Bytes)| {
                    let url = self.link(call, &format!("{reference}/export/{}", part["ordinalNumber"]), expires_at);
                    (part["url"], part["expirationDate"]) = (json!(url), json!(expires_at));
                    part
                };
                let mut body = status(200, "Finished");
                body["completedDate"] = json!(export.ready_at);
                body["packageExpirationDate"] = json!(export.ready_at + PACKAGE_LIFE);
                body["package"] = package.clone();
                body["package"]["parts"] = export.parts.iter().cloned().map(link).collect();
                body
            }
        };
        Ok(json_reply(200, &body))
    }
}

fn write_files(files: impl Iterator<Item = (String, Bytes)>, compression: Compression) -> io::Result<Vec<u8>> {
    match compression {
        Compression::Zip => {
            let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
            for (name, bytes) in files {
                zip.start_file(name, zip::write::SimpleFileOptions::default())?;
                zip.write_all(&bytes)?;
            }
            Ok(zip.finish()?.into_inner())
        }
        Compression::TarGz => {
            let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
            for (name, bytes) in files {
                let mut header = tar::Header::new_ustar();
                header.set_size(bytes.len() as u64);
                header.set_mode(0o644);
                header.set_entry_type(tar::EntryType::Regular);
                tar.append_data(&mut header, name, &*bytes)?;
            }
            tar.into_inner()?.finish()
        }
    }
}
