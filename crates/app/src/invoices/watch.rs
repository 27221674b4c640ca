//! Following some invoices through the feed of changes. Any process may be the one that files them.
//!
//! The API's `wait`, the command line and the inbox all wait for results in this way.

use std::collections::BTreeMap;

use sluza_domain::{InvoiceKey, InvoiceRecord, Progress};
use sluza_store::{Change, Store};

use crate::app::App;
use crate::error::Result;

const FEED_PAGE: usize = 5_000;

pub struct Watch {
    cursor: i64,
    /// An invoice is forgotten once it is finished.
    invoices: BTreeMap<InvoiceKey, Progress>,
    /// Those whose derived corrections are waited for too.
    drafts: Vec<InvoiceKey>,
}

impl App {
    /// Start it before reading or submitting the invoices, so that no change is missed.
    pub async fn watch(&self) -> Result<Watch> {
        Ok(Watch { cursor: self.store.feed_end().await?, invoices: BTreeMap::new(), drafts: Vec::new() })
    }
}

impl Watch {
    /// Only the feed ends a watch, so that every waiter for an invoice is told of its last change.
    pub fn add(&mut self, invoice: &InvoiceRecord) {
        if invoice.progress() != Progress::Finished {
            self.invoices.insert(invoice.key, invoice.progress());
        }
    }

    /// Also waits for the corrections that its conversion gives, if it is a draft from Stripe.
    pub fn add_with_derived(&mut self, invoice: &InvoiceRecord) {
        self.add(invoice);
        self.drafts.extend((invoice.is_draft && invoice.json_hash.is_none()).then_some(invoice.key));
    }

    pub(super) fn drafts(&self) -> Vec<InvoiceKey> {
        self.drafts.clone()
    }

    /// How many of the invoices have come exactly this far.
    pub fn count(&self, progress: Progress) -> usize {
        self.invoices.values().filter(|own| **own == progress).count()
    }

    pub(crate) fn retain(&mut self, is_wanted: impl Fn(InvoiceKey) -> bool) {
        self.invoices.retain(|key, _| is_wanted(*key));
    }

    fn set(&mut self, invoice: InvoiceKey, progress: Progress) {
        if progress == Progress::Finished {
            self.invoices.remove(&invoice)
        } else {
            self.invoices.insert(invoice, progress)
        };
    }

    /// Reads the feed to its end, and returns the changes to the watched invoices.
    pub(crate) async fn catch_up(&mut self, store: &Store) -> Result<Vec<Change>> {
        let mut cursor = self.cursor;
        let mut own = Vec::new();
        loop {
            let page = store.changes_after(cursor, FEED_PAGE).await?;
            cursor = page.last().map_or(cursor, |change| change.cursor);
            own.extend(page.iter().filter(|change| self.invoices.contains_key(&change.invoice)));
            if page.len() < FEED_PAGE {
                break;
            }
        }
        self.cursor = cursor;
        own.iter().for_each(|change: &Change| self.set(change.invoice, change.progress));
        Ok(own)
    }
}
