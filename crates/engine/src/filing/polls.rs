//! Polling the online invoices that KSeF is processing. They are never sent again from here.

use std::time::Duration;

use futures_util::future::try_join_all;
use sluza_domain::session::{SessionListing, online, outcomes};
use sluza_domain::{OpenAttempt, Outcome, Session};
use sluza_ksef::sessions::{self, Listing, SessionInvoice};

use crate::client::Halt;
use crate::filing::Filing;

/// With this many due at once, single polls would exceed their quota, so one listing is read instead.
const LISTING_FROM: usize = 30;
const MAX_AT_ONCE: usize = 1_000;
const PARALLEL_POLLS: usize = 8;
/// A download from the link gets this long before the UPO is asked for through the API.
const LINK_HEAD_START: Duration = Duration::from_secs(5);

impl Filing<'_> {
    pub(super) async fn poll(self, session: &Session) -> Result<(), Halt> {
        let mut due = self.store.due_attempts(session.id, Outcome::Pending, MAX_AT_ONCE).await?;
        if due.len() >= LISTING_FROM {
            match self.list(session, Listing::All).await {
                Ok(rows) => {
                    let (updates, absent) = SessionListing::from(rows).updates(due, &session.reference, self.timing());
                    self.record(updates).await?;
                    due = absent;
                }
                Err(error) => drop(error.unless_halt()?),
            }
        }
        try_join_all(due.into_iter().take(PARALLEL_POLLS).map(|attempt| self.poll_one(session, attempt)))
            .await
            .map(drop)
    }

    async fn poll_one(self, session: &Session, attempt: OpenAttempt) -> Result<(), Halt> {
        let call = sessions::invoice_status(&session.reference, &attempt.reference.clone().unwrap_or_default());
        match self.call_about(session, &call).await {
            Ok(row) => self.take_status(session, attempt, row).await,
            Err(error) => {
                self.record(vec![online::after_failed_poll(attempt, &error.unless_halt()?, self.timing())]).await
            }
        }
    }

    async fn take_status(self, session: &Session, attempt: OpenAttempt, row: SessionInvoice) -> Result<(), Halt> {
        let invoice = attempt.invoice;
        let mut update = outcomes::after_status(attempt, &row, &session.reference, self.timing());
        let (Outcome::Accepted, Some(link), Some(number)) = (update.outcome, &row.upo, &row.ksef_number) else {
            return self.record(vec![update]).await;
        };
        update.next = Some(self.timing().after(LINK_HEAD_START, Duration::ZERO));
        self.record(vec![update]).await?;
        if let Ok(upo) = self.client.process.ksef.download_upo(link).await
            && upo.names(number)
        {
            self.store.save_invoice_upo(self.lease.context(), invoice, upo.xml.into()).await?;
        }
        Ok(())
    }
}
