//! What metadata queries do for sync: they save an export, and find invoices behind the high-water mark.

use std::time::Duration;

use sluza_domain::sync::Coverage;
use sluza_domain::{CallFailure, Recovery};
use sluza_ksef::metadata::{self, Span};
use sluza_ksef::{ErrorCode, Group};

use super::SyncStep;
use crate::client::CallError;

impl SyncStep<'_> {
    /// How far the span is known to be empty, if it is.
    pub(super) async fn find_empty(&mut self, span: Span) -> Result<Option<Coverage>, CallError> {
        if !self.has_spare(Group::InvoiceMetadata).await? {
            return Ok(None);
        }
        match self.client.call(&metadata::oldest(span)).await {
            Ok(page) => {
                self.cursor.expects_invoices = !page.is_empty;
                Ok((page.is_empty && page.mark.is_some()).then_some(Coverage::Whole(page.mark)))
            }
            Err(error) if error.is(&[ErrorCode::AFTER_THE_MARK]) => Ok(Some(Coverage::Nothing)),
            // The export will show whether it is refused too.
            Err(error) if error.is_refusal() => Ok(None),
            Err(CallError::Failed(CallFailure::LoginDenied(_))) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Compares one page of metadata with the archive, if a re-scan is running and has a permit. The high-water mark
    /// goes back to the first invoice that is missing. Says whether that has used the step.
    pub(super) async fn rescan(&mut self) -> Result<bool, CallError> {
        let mark = self.cursor.high_water_mark;
        self.cursor.rescan_from =
            self.cursor.rescan_from.map(|from| from.max(self.cursor.since)).filter(|from| *from < mark);
        let Some(from) = self.cursor.rescan_from else { return Ok(false) };
        if !self.has_spare(Group::InvoiceMetadata).await? {
            return Ok(false);
        }
        let span = self.policy().span(from, Some(mark));
        let page = match self.client.call(&metadata::oldest(span)).await {
            Err(error) if error.is_refusal() => return Ok(false),
            page => page?,
        };
        let last = page.invoices.last().and_then(|last| last.permanent_storage_date).filter(|_| page.has_more);
        self.cursor.rescan_from = Some(last.map_or(span.to, |last| last.max(from + Duration::from_micros(1))));
        self.cursor.schedule = self.client.process.timing().at_once(Duration::ZERO);
        for invoice in &page.invoices {
            let held = self.store.archived(&invoice.ksef_number.0).await?;
            let is_held =
                held.iter().any(|own| own.context == self.cursor.context && own.roles.contains(&self.cursor.role));
            if let Some(stored_at) = invoice.permanent_storage_date.filter(|at| !is_held && *at < mark) {
                tracing::warn!(context = %self.cursor.context, "sync goes back for a missing invoice");
                self.client.process.count(&self.cursor.context, Recovery::MarkTakenBack);
                (self.cursor.high_water_mark, self.cursor.rescan_from) = (stored_at, None);
                break;
            }
        }
        Ok(true)
    }
}
