//! A session's listing of invoices, matched to attempts by hash.

use std::collections::BTreeMap;

use sluza_ksef::sessions::SessionInvoice;
use sluza_ksef::{Digest, InvoiceStatus, SessionRef};

use super::outcomes;
use crate::{AttemptUpdate, OpenAttempt, Timing};

#[derive(Default)]
pub struct SessionListing {
    /// The row that counts for each hash.
    by_hash: BTreeMap<Digest, SessionInvoice>,
    pub(super) row_count: usize,
}

impl From<Vec<SessionInvoice>> for SessionListing {
    fn from(rows: Vec<SessionInvoice>) -> Self {
        // A hash is listed twice if a request was delivered twice. A failure counts only if nothing else is there.
        let rank =
            |status: InvoiceStatus| (status == InvoiceStatus::ACCEPTED, status.is_pending(), !status.is_retryable());
        let mut listing = Self { by_hash: BTreeMap::new(), row_count: rows.len() };
        for row in rows {
            if listing.by_hash.get(&row.hash).is_none_or(|other| rank(row.status) > rank(other.status)) {
                listing.by_hash.insert(row.hash, row);
            }
        }
        listing
    }
}

impl SessionListing {
    pub(super) fn get(&self, attempt: &OpenAttempt) -> Option<&SessionInvoice> {
        self.by_hash.get(&Digest(attempt.hash.0))
    }

    /// The updates for the attempts that are listed, and the attempts that are not.
    pub fn updates(
        &self,
        attempts: Vec<OpenAttempt>,
        session: &SessionRef,
        timing: Timing,
    ) -> (Vec<AttemptUpdate>, Vec<OpenAttempt>) {
        let mut updates = Vec::new();
        let mut absent = Vec::new();
        for attempt in attempts {
            match self.get(&attempt) {
                Some(row) => updates.push(outcomes::after_status(attempt, row, session, timing)),
                None => absent.push(attempt),
            }
        }
        (updates, absent)
    }
}
