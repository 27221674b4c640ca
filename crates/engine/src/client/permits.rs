//! Taking a permit, spending it on one call, and accounting for the reply.

use std::time::Duration;

use secrecy::SecretString;
use sluza_domain::{CallFailure, CallMessage, Incident, Measure, Recovery, Wait, WaitCause};
use sluza_ksef::{CALL_TIMEOUT, Call, Failure, ForbiddenReason, Group, Operation, Reply};
use sluza_limiter::{Ageing, Decision, Moment, Refusal, Store as _};
use sluza_store::StoreError;

use super::permit_queue::{leave_room_for_filing, next_background_call};
use crate::client::{ContextClient, Halt};
use crate::meter::Called;
use crate::process::{Process, lock};
use crate::{CallQuotas, Limits};

/// A permit that is not spent within this time is given back: its holder has stalled, and a pause
/// or another worker may have come in the meantime.
const PERMIT_DEADLINE: Duration = Duration::from_secs(5);
/// Limits can be raised, so even a long wait ends in time for their next refresh.
const LONGEST_QUOTA_WAIT: Duration = Duration::from_secs(15 * 60);

/// The longest that a full window of one second holds a call up.
const SHORT_WAIT: Duration = Duration::from_secs(1);

/// A context that has been working for long goes before a new one, but not before one that has waited this long.
const MAX_HEAD_START: Duration = Duration::from_secs(30);

/// The right to make one call, now.
#[must_use]
pub(crate) struct Permit<'a> {
    client: &'a ContextClient,
    quotas: CallQuotas,
    permit: sluza_limiter::Permit,
    deadline: Moment,
    token: Option<SecretString>,
    /// The access token was issued before the call was asked for, so it may lack a new grant.
    has_old_token: bool,
}

impl ContextClient {
    /// Takes a permit if one is free, and otherwise says what to wait for.
    pub(super) async fn try_permit(
        &self,
        operation: Operation,
        limits: &Limits,
        token: Option<SecretString>,
    ) -> Result<Result<Permit<'_>, Wait>, Halt> {
        let process = &self.process;
        if self.stopping.is_cancelled() {
            return Err(Halt::Stopping);
        }
        let mut quotas = CallQuotas::new(&process.pacing, self.context_id(), operation.into(), limits);
        let (queue, earliest) = (&process.permit_queue, process.store.now() - MAX_HEAD_START);
        let decision = if let Some(tenure) = self.tenure() {
            let _turn = queue.turn_for_filing(tenure.began_at.max(earliest)).await;
            self.acquire_in_turn(&quotas).await?
        } else {
            leave_room_for_filing(&mut quotas);
            let began_at = (*lock(&self.sync_began_at)).max(earliest);
            let _turn = queue.turn_in_background(began_at).await;
            let due_at = *lock(&queue.background_due_at);
            if due_at > process.store.now() {
                self.sleep(due_at.since(process.store.now()).min(SHORT_WAIT)).await?;
            }
            let decision = self.acquire_in_turn(&quotas).await?;
            if matches!(decision, Decision::Granted(_)) {
                let now = process.store.now();
                *lock(&queue.background_due_at) = next_background_call(due_at.min(now), now, &quotas.global);
            }
            decision
        };
        if let Decision::Refused(Refusal { paused, .. }) = decision {
            let labels = [quotas.own.group.name(), if paused { "pause" } else { "quota" }];
            process.meter.add(Measure::HeldBackCalls, self.context_id(), &labels);
        }
        Ok(match decision {
            Decision::Granted(permit) => Ok(Permit {
                client: self,
                quotas,
                deadline: permit.stamp - CALL_TIMEOUT,
                permit,
                token,
                has_old_token: false,
            }),
            Decision::Refused(refusal) if refusal.paused => Err(Wait {
                cause: WaitCause::Pause(quotas.own.group),
                until: process.store.now() + refusal.retry_after,
            }),
            Decision::Refused(refusal) => Err(Wait {
                cause: WaitCause::Quota(quotas.own.group),
                until: process.store.now() + refusal.retry_after.min(LONGEST_QUOTA_WAIT),
            }),
        })
    }

    /// Keeps its turn while only the limits that all contexts share stand in the way. Otherwise a
    /// thousand contexts would all wake for each permit that comes free, and some would never get one.
    async fn acquire_in_turn(&self, quotas: &CallQuotas) -> Result<Decision, Halt> {
        let Process { store, pauses, .. } = &*self.process;
        let ageing = Ageing::FromReply { timeout: PERMIT_DEADLINE + CALL_TIMEOUT };
        loop {
            pauses.save(store).await?;
            let decision = store.acquire(&quotas.claims(), ageing).await?;
            match decision {
                Decision::Refused(Refusal { retry_after, paused: false })
                    if retry_after <= SHORT_WAIT
                        && (quotas.own.group == Group::Anonymous
                            || store.usage(quotas.own_claim()).await?.retry_after.is_zero()) =>
                {
                    self.sleep(retry_after).await?;
                }
                decision => return Ok(decision),
            }
        }
    }
}

impl Permit<'_> {
    pub(super) fn with_old_token(self, has_old_token: bool) -> Self {
        Self { has_old_token, ..self }
    }

    /// Makes the call. `None` means that the permit went stale and nothing was sent.
    pub(crate) async fn spend<T>(self, call: &Call<T>) -> Option<Result<T, CallFailure>> {
        let ContextClient { process, .. } = self.client;
        let started = process.store.now();
        // The final check. Nothing is awaited between here and the request's first byte.
        if started > self.deadline || started < process.pauses.end_for(&self.quotas) {
            self.refund().await;
            return None;
        }
        let Reply { result, notices } = process.ksef.call(call, self.token.as_ref()).await;

        let context = self.client.context_id();
        let operation = call.operation();
        let trace_id = notices.trace_id;
        let millis = process.store.now().since(started).as_millis();
        match &result {
            Ok(_) => tracing::debug!(%context, %operation, millis, "called KSeF"),
            // This is how an older contract says that it lacks the newer route.
            Err(Failure::Foreign(404)) if operation == Operation::LoginStatus => {
                tracing::debug!(%context, %operation, millis, "KSeF has no such route");
            }
            Err(failure) => tracing::info!(%context, %operation, millis, trace_id, %failure, "a call to KSeF failed"),
        }
        for warning in notices.warnings {
            tracing::warn!(%context, %operation, warning, "KSeF sent a notice");
            process.meter.add_warning(context, &warning);
        }
        if notices.is_gone {
            tracing::warn!(%context, %operation, "KSeF answered 410, so the route may be withdrawn; upgrade Sluza");
            process.meter.add_gone(context, operation);
        }
        let has_old_token = self.has_old_token;
        self.account_for(operation, result.as_ref().err()).await;
        Some(result.map_err(|failure| match failure {
            failure if has_old_token && depends_on_grants(&failure) => CallFailure::OldToken(failure),
            failure => CallFailure::Reply { failure, trace_id },
        }))
    }

    pub(crate) async fn refund(self) {
        tolerate(self.client.process.store.refund(&self.quotas.claims(), self.permit).await);
    }

    async fn account_for(self, operation: Operation, failure: Option<&Failure>) {
        let ContextClient { process, .. } = self.client;
        let (context, egress_ip) = (self.client.context_id(), self.client.login.egress_ip());
        process.meter.add_call(Called {
            at: process.store.now(),
            context,
            egress_ip,
            group: self.quotas.own.group,
            failure,
        });
        // Reading can fail at KSeF while filing works, and must not hold filing up.
        let is_reading = is_for_sync(operation) || operation == Operation::TokenStatus;
        if !is_reading {
            self.client.waits.note_failure(
                failure
                    .filter(|failure| !matches!(failure, Failure::Throttled { .. }))
                    .map(|failure| CallMessage::from(failure).into()),
            );
            self.client.record_in_breakers(operation, failure);
        }
        match failure {
            Some(Failure::NotSent(_)) => return self.refund().await,
            Some(Failure::Unauthorized) => self.client.login.forget(self.token.as_ref()),
            Some(Failure::AddressChanged) => self.client.login.end(self.token.as_ref()),
            Some(failure) if depends_on_grants(failure) => self.client.login.forget(self.token.as_ref()),
            Some(Failure::SecurityBlock { incident_id: Some(id) }) => {
                tracing::warn!(%context, %operation, incident_id = id, "KSeF's security service blocked a call");
                process.meter.add_incident(context, Incident { id: id.clone(), at: process.store.wall() });
            }
            Some(Failure::Throttled { retry_after }) => {
                process.pauses.begin_for(&self.quotas, *retry_after, process.timing());
                process.count(context, Recovery::Paused);
                self.client.mark_limits_outdated();
                tolerate(process.pauses.save(&process.store).await);
            }
            _ => {}
        }
        tolerate(process.store.settle(&self.quotas.claims(), self.permit).await);
    }
}

/// An access token keeps the permissions that it was issued with, so a new one may pass.
fn depends_on_grants(failure: &Failure) -> bool {
    [ForbiddenReason::MissingPermissions, ForbiddenReason::InsufficientResourceAccess]
        .into_iter()
        .any(|reason| failure.is_forbidden(reason))
}

/// The reply must not be lost because the limiter cannot be updated. A permit that is left alone ages from its timeout,
/// and a pause is saved again before the next permit, so neither can exceed a quota.
fn tolerate(result: Result<(), StoreError>) {
    if let Err(error) = result {
        tracing::warn!(%error, "could not update the limiter");
    }
}

pub(super) fn is_for_sync(operation: Operation) -> bool {
    matches!(
        operation.group(),
        Group::InvoiceExport | Group::InvoiceExportStatus | Group::InvoiceMetadata | Group::InvoiceDownload
    )
}
