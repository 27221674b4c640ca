//! Values for the table tests of sessions and attempts.

use std::time::Duration;

use sluza_invoice::{Form, Hash};
use sluza_ksef::sessions::{SessionInvoice, SessionReport};
use sluza_ksef::{Digest, ErrorCode, Failure, InvoiceRef, InvoiceStatus, Refusal, SessionStatus};
use sluza_limiter::Moment;

use super::SessionListing;
use crate::{
    AttemptUpdate, CallFailure, DuplicateOf, InvoiceChange, InvoiceKey, OpenAttempt, Outcome, Phase, Session,
    SessionId, SessionKind, State, Timing,
};

pub(super) const TIMING: Timing = Timing { now: Moment(0), jitter: 0.0 };

pub(super) fn session(kind: SessionKind, phase: Phase, minutes_waited: u64) -> Session {
    Session {
        id: SessionId(1),
        kind,
        form: Form::Fa3,
        is_offline: false,
        phase,
        reference: "session".into(),
        opened_by: None,
        secret: [0; 48],
        format: sluza_ksef::PackageFormat::TarGz,
        package_hash: None,
        uploads: None,
        sent: 0,
        opened_at: Moment(0),
        expires_at: None,
        schedule: TIMING.at_once(Duration::from_mins(minutes_waited)),
    }
}

/// Its invoice has the hash `[1; 32]`.
pub(super) fn attempt(outcome: Outcome) -> OpenAttempt {
    OpenAttempt {
        invoice: InvoiceKey(1),
        number: 1,
        session: SessionId(1),
        session_reference: None,
        outcome,
        reference: None,
        original: DuplicateOf::default(),
        schedule: TIMING.at_once(Duration::ZERO),
        invoice_id: "id".into(),
        invoice_number: "1".into(),
        hash: Hash([1; 32]),
        seller: "5265877635".into(),
        is_offline: false,
        corrected_hash: None,
        state: State::Submitting,
        attempts_left: 4,
        throttled: 0,
        invoice_waited: Duration::ZERO,
        ksef_number: None,
        ksef_session: None,
    }
}

pub(super) fn row(hash: u8, status: u16) -> SessionInvoice {
    SessionInvoice {
        reference: InvoiceRef(format!("ref-{status}")),
        hash: Digest([hash; 32]),
        status: InvoiceStatus(status),
        text: "text".into(),
        ksef_number: (status == 200).then(|| "number".into()),
        accepted_at: None,
        is_offline: None,
        upo: None,
        original_number: None,
        original_session: None,
    }
}

/// Each row is a hash's byte and a status.
pub(super) fn listing(rows: &[(u8, u16)]) -> SessionListing {
    rows.iter().map(|(hash, status)| row(*hash, *status)).collect::<Vec<_>>().into()
}

pub(super) fn report(status: u16, invoice_count: usize) -> SessionReport {
    SessionReport { status: SessionStatus(status), text: String::new(), invoice_count, upo_pages: Vec::new() }
}

pub(super) fn refused(code: i64) -> CallFailure {
    Failure::Refused(Refusal { codes: vec![ErrorCode(code)], ..Refusal::default() }).into()
}

pub(super) fn lost_reply() -> CallFailure {
    Failure::MaybeSent("timed out".into()).into()
}

pub(super) fn forbidden() -> CallFailure {
    Failure::Forbidden { reason: sluza_ksef::ForbiddenReason::MissingPermissions, text: "no".into() }.into()
}

pub(super) fn summary(update: &AttemptUpdate) -> String {
    let invoice = match &update.invoice {
        None => "kept".to_owned(),
        Some(InvoiceChange::Requeue { schedule, .. }) => {
            format!("queued in {} s", schedule.due_at.since(TIMING.now).as_secs())
        }
        Some(change) => match change.reason() {
            Some(reason) => format!("{} as {}", change.transition().to, reason.code),
            None => change.transition().to.to_string(),
        },
    };
    format!("{:?}, {invoice}", update.outcome)
}
