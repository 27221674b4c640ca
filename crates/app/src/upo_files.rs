//! UPOs as files: each one once, however many invoices it proves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sluza_domain::{InvoiceRecord, KsefNumber, SessionRef};
use sluza_store::{Store, StoreError};

#[derive(Default)]
pub(crate) struct UpoFiles {
    sessions: BTreeSet<SessionRef>,
    /// The name of the page that lists each KSeF number.
    pages: BTreeMap<KsefNumber, Arc<str>>,
}

/// A file name that is made of one of KSeF's references.
pub(crate) fn xml_name(reference: &str) -> String {
    reference.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_") + ".xml"
}

impl UpoFiles {
    /// The name of the file that proves the invoice. Files that are met for the first time are added to `new`.
    pub(crate) async fn name_for(
        &mut self,
        store: &Store,
        invoice: &InvoiceRecord,
        new: &mut Vec<(String, Vec<u8>)>,
    ) -> Result<Option<String>, StoreError> {
        let (Some(session), Some(number)) = (&invoice.ksef_session, &invoice.ksef_number) else { return Ok(None) };
        if !self.sessions.contains(session) {
            for (xml, page) in store.session_upo_pages(session).await?.into_iter().zip(1..) {
                let name: Arc<str> = xml_name(&format!("{session}-{page}")).into();
                let entries = sluza_ksef::upo::entries(&xml);
                self.pages.extend(entries.into_iter().flatten().map(|entry| (entry.ksef_number, name.clone())));
                self.sessions.insert(session.clone());
                new.push((name.to_string(), xml));
            }
        }
        if let Some(name) = self.pages.get(number) {
            return Ok(Some(name.to_string()));
        }
        let Some(xml) = store.invoice_upo(invoice.key).await? else { return Ok(None) };
        new.push((xml_name(number), xml));
        Ok(Some(xml_name(number)))
    }
}
