//! Outages that an operator enters by hand. They move every context's deadlines.

use jiff::Timestamp;
use sluza_domain::RequestMessage;
use sluza_domain::invoice::deadlines::OutageRecord;
use sluza_invoice::OutageKind;

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};

impl App {
    pub async fn outages(&self, caller: &Caller) -> Result<Vec<OutageRecord>> {
        caller.check_is_operator()?;
        Ok(self.store.outages().await?)
    }

    /// Returns the entry, and how many deadlines it has moved.
    pub async fn enter_outage(
        &self,
        caller: &Caller,
        kind: OutageKind,
        starts_at: Timestamp,
        ends_at: Option<Timestamp>,
    ) -> Result<(OutageRecord, usize)> {
        caller.check_may_administer()?;
        let known = self.store.outages().await?;
        let outage = OutageRecord::entered(kind, starts_at, ends_at, &known).map_err(AppError::bad_request)?;
        self.store.enter_outage(outage.clone()).await?;
        Ok((outage, self.store.review_deadlines().await?))
    }

    /// Returns how many deadlines that has moved.
    pub async fn remove_outage(&self, caller: &Caller, id: &str) -> Result<usize> {
        caller.check_may_administer()?;
        if !self.store.remove_outage(id.trim()).await? {
            return Err(AppError::not_found(RequestMessage::NoSuchOutage { id: id.into() }));
        }
        Ok(self.store.review_deadlines().await?)
    }
}
