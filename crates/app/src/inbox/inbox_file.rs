//! One file in `working`: an invoice or a ZIP. Its result file has a line for each invoice, and is
//! also how a later process knows that it has been submitted.

use std::path::PathBuf;
use std::{fs, io};

use serde_json::Value;
use sluza_domain::{InvoiceKey, InvoiceRecord, Progress};
use sluza_store::Store;

use super::folders::{DONE, FAILED, Folders, PDFS, UPOS, result_of, write_atomically};
use super::{Inbox, off_thread};
use crate::app::App;
use crate::caller::Caller;
use crate::error::Result;
use crate::invoices::Watch;
use crate::messages::Channel;
use crate::reports::Report;
use crate::upo_files::UpoFiles;

/// A report leaves these out once they no longer hold.
const PASSING_FIELDS: [&str; 5] = ["jpk_marker", "next_step", "waiting_for", "waiting_until", "cancel_requested"];

pub(super) struct InboxFile {
    pub(super) file: PathBuf,
    /// Each line, with its invoice unless the file was refused.
    pub(super) lines: Vec<(Option<InvoiceKey>, Value)>,
}

impl InboxFile {
    /// Reads back what [`InboxFile::save`] wrote. `None` if the file has not been queued in this store.
    pub(super) async fn load(store: &Store, file: PathBuf) -> Result<Option<Self>> {
        let text = match tokio::fs::read_to_string(result_of(&file)).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let mut lines = Vec::new();
        for line in text.lines() {
            let Ok(line @ Value::Object(_)) = serde_json::from_str(line) else { return Ok(None) };
            let invoice = match line["id"].as_str() {
                Some(id) => store.invoice(id).await?,
                None => None,
            };
            if invoice.is_none() && line["id"].is_string() {
                return Ok(None);
            }
            lines.push((invoice.map(|invoice| invoice.key), line));
        }
        Ok((!lines.is_empty()).then_some(Self { file, lines }))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = InvoiceKey> {
        self.lines.iter().filter_map(|(key, _)| *key)
    }

    fn result(&self) -> String {
        self.lines.iter().map(|(_, line)| format!("{line}\n")).collect()
    }

    pub(super) async fn save(&self) -> Result<()> {
        let (file, result) = (result_of(&self.file), self.result());
        Ok(off_thread(move || write_atomically(&file, result.as_bytes())).await?)
    }

    /// Brings the result up to date, and says whether the file has left `working`. A blocked invoice
    /// stays, since it may yet be filed: `failed` must mean that it is safe to issue it again.
    pub(super) async fn review(
        &mut self,
        app: &App,
        Inbox { folders, pdf, .. }: &Inbox,
        upos: &mut UpoFiles,
        watch: &mut Watch,
    ) -> Result<bool> {
        let store = &app.store;
        let invoices = store.invoices(self.keys().collect()).await?;
        invoices.iter().for_each(|invoice| watch.add(invoice));
        let is_over = invoices.iter().all(|invoice| invoice.progress() == Progress::Finished);
        let before = self.result();
        for ((_, line), invoice) in self.lines.iter_mut().filter(|(key, _)| key.is_some()).zip(invoices) {
            if is_over && invoice.has_upo {
                line["upo_file"] = write_upo(store, folders, upos, &invoice).await?.into();
            }
            if let Some((languages, number)) = pdf.zip(invoice.ksef_number.as_ref()).filter(|_| is_over) {
                let name = format!("{PDFS}/{}", crate::file_names::file_name(number, "pdf"));
                let (file, content) =
                    (folders.0.join(&name), app.invoice_pdf(&Caller::inbox(), &invoice.id, languages).await?.content);
                off_thread(move || {
                    fs::create_dir_all(file.with_file_name("")).and_then(|()| write_atomically(&file, &content))
                })
                .await?;
                line["pdf_file"] = name.into();
            }
            if let Ok(Value::Object(fields)) = serde_json::to_value(Report::new(invoice, Channel::Inbox)) {
                for name in PASSING_FIELDS {
                    line.as_object_mut().and_then(|line| line.remove(name));
                }
                fields.into_iter().filter(|(name, _)| name != "file").for_each(|(name, value)| line[&name] = value);
            }
        }
        let result = self.result();
        if !is_over {
            return if result == before { Ok(false) } else { self.save().await.map(|()| false) };
        }
        let folder = if self.lines.iter().all(|(_, line)| line["state"] == "accepted") { DONE } else { FAILED };
        let (file, folders) = (self.file.clone(), folders.clone());
        let moved = off_thread(move || {
            // The result goes first, so that a program that sees the file also finds its result.
            if file.exists() {
                let place = folders.free_place(folder, &file);
                write_atomically(&result_of(&place), result.as_bytes())?;
                fs::rename(&file, place)?;
            }
            let _ = fs::remove_file(result_of(&file));
            Ok(())
        });
        Ok(moved.await.map(|()| true)?)
    }
}

/// Returns its place, relative to the inbox.
async fn write_upo(
    store: &Store,
    folders: &Folders,
    upos: &mut UpoFiles,
    invoice: &InvoiceRecord,
) -> Result<Option<String>> {
    let mut new = Vec::new();
    let name = upos.name_for(store, invoice, &mut new).await?;
    for (name, xml) in new {
        let file = folders.0.join(UPOS).join(name);
        off_thread(move || if file.exists() { Ok(()) } else { write_atomically(&file, &xml) }).await?;
    }
    Ok(name.map(|name| format!("{UPOS}/{name}")))
}
