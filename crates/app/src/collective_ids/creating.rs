//! Making a collective identifier. The request is written before it is sent, and is never sent again unasked.

use std::time::Duration;

use serde::Deserialize;
use sluza_domain::collective_id::{self, CollectiveId, MAX_IDS_OF_AN_INVOICE};
use sluza_domain::tenants::Action;
use sluza_domain::{CallMessage, CollectiveMessage, ContextId, KsefNumber, ReasonCode};
use sluza_ksef::{Operation, collective_ids};
use tokio::time::timeout;
use utoipa::ToSchema;

use super::ksef::{CALL_TIMEOUT, call_failed, find_match, is_not_offered};
use crate::error::{AppError, Result};
use crate::reports::CollectiveIdReport;
use crate::{App, Caller};

/// How long after the request is written its call may still be under way.
const SENDING_TERM: Duration = CALL_TIMEOUT.saturating_mul(2);

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CollectiveIdRequest {
    /// The payer: an identifier or a name. It can be left out if only one context has these invoices.
    pub context: Option<String>,
    /// Of one seller. The same numbers, in any order, always give the same identifier.
    #[schema(min_items = 2, max_items = 500)]
    pub ksef_numbers: Vec<String>,
    /// Send again a request whose outcome is unknown, if KSeF still shows no identifier for it.
    #[serde(default)]
    pub again: bool,
}

pub struct RequestedCollectiveId {
    pub report: CollectiveIdReport,
    /// Whether this call has sent it.
    pub is_new: bool,
}

fn invalid(message: CollectiveMessage) -> AppError {
    AppError::new(ReasonCode::InvalidCollectiveId, message)
}

impl App {
    pub async fn create_collective_id(
        &self,
        caller: &Caller,
        asked: &CollectiveIdRequest,
    ) -> Result<RequestedCollectiveId> {
        caller.check_may_write()?;
        let numbers = collective_id::checked(&asked.ksef_numbers).map_err(invalid)?;
        let context = self.context_of_purchase(caller, asked.context.as_deref(), numbers.first()).await?;
        let done = |request: CollectiveId, is_new: bool| {
            Ok(RequestedCollectiveId { report: CollectiveIdReport::new(request, caller.channel()), is_new })
        };
        let mut earlier = self.store.collective_id_for(&context, &numbers).await?;
        if let Some(request) = &mut earlier {
            if !request.may_send_again(asked.again, self.store.now()) {
                return done(self.reconciled_if_possible(request.clone()).await?, false);
            }
            // It is sent again only once KSeF has said that it has no match.
            *request = self.reconciled(request.clone()).await?;
            if request.identifier.is_some() {
                return done(request.clone(), false);
            }
        }
        self.check_identifiers_left(&context, &numbers).await?;
        let login = self.collective_login(&context)?;
        let turn = timeout(CALL_TIMEOUT, login.wait_for_turn(Operation::CreateCollectiveId)).await;
        turn.map_err(|_| call_failed(CallMessage::TimedOut))??;

        let (is_first, entry) = (earlier.is_none(), caller.did(Action::CollectiveIdRequested).in_context(&context));
        let new = (self.engine.new_id(), &context, &numbers[..]);
        let (request, may_send) = self.store.begin_collective_id(new, earlier, SENDING_TERM, entry).await?;
        if !may_send {
            return done(request, false);
        }
        match timeout(CALL_TIMEOUT, login.call(&collective_ids::create(&numbers))).await {
            Ok(Ok(identifier)) => done(self.store.settle_collective_id(&request, Some(identifier)).await?, true),
            Ok(Err(failure)) if !failure.may_have_arrived() || is_not_offered(&failure) => {
                match is_first {
                    true => self.store.forget_collective_id(&request).await?,
                    false => drop(self.store.settle_collective_id(&request, None).await?),
                }
                Err(failure.into())
            }
            // KSeF may still be working on it, so its term stays.
            Err(_) => done(self.reconciled_if_possible(request).await?, true),
            Ok(Err(_)) => {
                done(self.reconciled_if_possible(self.store.settle_collective_id(&request, None).await?).await?, true)
            }
        }
    }

    async fn check_identifiers_left(&self, context: &ContextId, numbers: &[KsefNumber]) -> Result<()> {
        let seller = numbers.first().map(|number| collective_id::seller_of(number)).unwrap_or_default();
        let used = self.store.collected_invoices(context, seller).await?;
        let full = collective_id::first_in_too_many(numbers, &used);
        full.map_or(Ok(()), |number| Err(invalid(CollectiveMessage::InTooMany { number, most: MAX_IDS_OF_AN_INVOICE })))
    }

    /// Adopts KSeF's identifier for the same invoices, if the outcome is unknown and KSeF has one.
    async fn reconciled(&self, request: CollectiveId) -> Result<CollectiveId> {
        if request.identifier.is_some() {
            return Ok(request);
        }
        match find_match(&self.collective_login(&request.context)?, &request.ksef_numbers).await? {
            Some(identifier) => Ok(self.store.settle_collective_id(&request, Some(identifier)).await?),
            None => Ok(request),
        }
    }

    /// The outcome stays unknown if KSeF cannot be asked.
    pub(super) async fn reconciled_if_possible(&self, request: CollectiveId) -> Result<CollectiveId> {
        match self.reconciled(request.clone()).await {
            Err(AppError::Refused(_)) => Ok(request),
            other => other,
        }
    }
}
