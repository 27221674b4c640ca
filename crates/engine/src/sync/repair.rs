//! Fetching again what a damaged export lacked: metadata by a query, and an invoice's bytes by a download.

use std::time::Duration;

use sluza_domain::Recovery;
use sluza_domain::sync::{Import, InvoiceMetadata, repair};
use sluza_ksef::exports::Exported;
use sluza_ksef::metadata::{self, Metadata};
use sluza_ksef::{Digest, Group};

use super::SyncStep;
use crate::client::CallError;

impl SyncStep<'_> {
    /// Goes on for as long as sync's share of the quota allows, and notes in the cursor what is left.
    pub(super) async fn repair(&mut self) -> Result<(), CallError> {
        if self.imports.iter().any(|(new, _)| new.needs_repair) || self.store.damaged(&self.cursor, None).await?.0 > 0 {
            self.store.add_to_archive(&self.cursor, std::mem::take(&mut self.imports)).await?;
            self.import_slot = None;
            match self.repair_pages().await {
                Err(error) if !error.is_refusal() => return Err(error),
                _ => {}
            }
            let (left, _) = self.store.damaged(&self.cursor, None).await?;
            self.policy().note_damaged(left);
        }
        Ok(())
    }

    async fn repair_pages(&mut self) -> Result<(), CallError> {
        let mark = self.cursor.high_water_mark;
        loop {
            let reached = self.cursor.repair_from;
            let (_, day) = self.store.damaged(&self.cursor, repair::first_day_ahead(reached)).await?;
            let Some(from) = day.map(|day| repair::search_from(reached, day)).filter(|from| *from < mark) else {
                self.cursor.repair_from = None;
                return Ok(());
            };
            if !self.has_spare(Group::InvoiceMetadata).await? {
                return Ok(());
            }
            let span = self.policy().span(from, Some(mark));
            let page = self.client.call(&metadata::oldest(span)).await?;
            let last = page.invoices.last().and_then(|last| last.permanent_storage_date).filter(|_| page.has_more);
            let mut repaired = Vec::new();
            for row in page.invoices {
                repaired.extend(self.repaired(row).await?);
            }
            repaired.iter().for_each(|_| self.client.process.count(&self.cursor.context, Recovery::ArchiveRepaired));
            self.store.repair_archived(&self.cursor.context, repaired).await?;
            self.cursor.repair_from = Some(last.map_or(span.to, |last| last.max(from + Duration::from_micros(1))));
        }
    }

    /// The invoice as it should be stored, if it needs repair and can be repaired now.
    async fn repaired(&self, row: Metadata) -> Result<Option<Import>, CallError> {
        let Some(mut xml) = self.store.damaged_xml(&self.cursor.context, &row.ksef_number).await? else {
            return Ok(None);
        };
        if Digest::of(&xml) != row.invoice_hash {
            if !self.has_spare(Group::InvoiceDownload).await? {
                return Ok(None);
            }
            match self.client.call(&metadata::download(&row.ksef_number)).await {
                Ok(downloaded) if Digest::of(&downloaded) == row.invoice_hash => xml = downloaded,
                // KSeF gives the same bytes again, so the flaw is in what it holds.
                Ok(downloaded) if downloaded == xml => {}
                Err(error) if !error.is_refusal() => return Err(error),
                _ => return Ok(None),
            }
        }
        let exported = Exported { ksef_number: row.ksef_number.clone(), xml, metadata: Some(row) };
        let (described, xml) = self.client.process.compute(|| InvoiceMetadata::of_export(exported)).await;
        Ok(Some((InvoiceMetadata { needs_repair: false, ..described }, xml)))
    }
}
