//! When an invoice can be cancelled: only if neither KSeF nor a buyer has it or may have it.

use super::offline::OpenIn;
use crate::{InvoiceRecord, Reason, ReasonCode, RequestMessage, State};

/// KSeF has not taken an invoice that is blocked for one of these.
const TURNED_DOWN: [ReasonCode; 3] = [ReasonCode::Refused, ReasonCode::UnknownStatus, ReasonCode::AttemptsExhausted];

#[derive(Debug, PartialEq, Eq)]
pub enum Cancellation {
    /// Cancel it, after dissolving its batch if it is in one.
    Now,
    /// It will not be filed anyway.
    NotNeeded,
    /// KSeF may have it. Store the wish, and decide again when its attempt has ended.
    Deferred(Reason),
    Refused(Reason),
}

pub fn decide(invoice: &InvoiceRecord, open: Option<OpenIn>) -> Cancellation {
    let too_late = |message: RequestMessage| Reason::new(ReasonCode::TooLate, message);
    // Its buyer may have its QR codes. Cancelling it after KSeF has turned it down says that it is handled elsewhere.
    let is_offline_original = invoice.is_offline && invoice.replaces.is_none();
    let is_turned_down = invoice.reason_code().is_some_and(|code| TURNED_DOWN.contains(&code));
    match invoice.state {
        State::Accepted => Cancellation::Refused(too_late(RequestMessage::CannotCancelAccepted)),
        State::Rejected if is_offline_original => Cancellation::Now,
        State::Rejected | State::Cancelled => Cancellation::NotNeeded,
        _ if is_offline_original && (open.is_some() || !is_turned_down) => {
            Cancellation::Refused(too_late(RequestMessage::CannotCancelOffline))
        }
        _ if open.is_some_and(|open| !open.can_be_dissolved()) => {
            Cancellation::Deferred(too_late(RequestMessage::CancellationDeferred))
        }
        _ => Cancellation::Now,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::State::*;
    use crate::invoice::record;
    use crate::{Message, Phase, SessionKind};

    #[test]
    fn only_what_nobody_else_may_have_is_cancelled() {
        let online = Some(OpenIn { kind: SessionKind::Online, phase: Phase::Open });
        let batch = |phase: Phase| Some(OpenIn { kind: SessionKind::Batch, phase });
        for (state, code, is_offline, open, expected) in [
            (Waiting, None, false, None, "Now"),
            (Queued, None, false, None, "Now"),
            (Skipped, Some(ReasonCode::Consumer), false, None, "Now"),
            (Blocked, Some(ReasonCode::LoginFailed), false, None, "Now"),
            (Submitting, None, false, batch(Phase::Packing), "Now"),
            (Submitting, None, false, batch(Phase::Open), "Now"),
            (Submitting, None, false, batch(Phase::Closing), "Deferred"),
            (Submitting, None, false, online, "Deferred"),
            (Blocked, Some(ReasonCode::NoResult), false, online, "Deferred"),
            (Accepted, None, false, None, "Request(CannotCancelAccepted)"),
            (Rejected, Some(ReasonCode::InvalidInvoice), false, None, "NotNeeded"),
            (Cancelled, None, false, None, "NotNeeded"),
            (Queued, None, true, None, "Request(CannotCancelOffline)"),
            (Submitting, None, true, batch(Phase::Packing), "Request(CannotCancelOffline)"),
            (Submitting, None, true, online, "Request(CannotCancelOffline)"),
            (Blocked, Some(ReasonCode::LoginFailed), true, None, "Request(CannotCancelOffline)"),
            (Blocked, Some(ReasonCode::AttemptsExhausted), true, None, "Now"),
            (Rejected, Some(ReasonCode::InvalidInvoice), true, None, "Now"),
        ] {
            let reason = code.map(|code| Reason::new(code, Message::default()));
            let decided = match decide(&InvoiceRecord { reason, is_offline, ..record("a", state) }, open) {
                Cancellation::Deferred(_) => "Deferred".to_owned(),
                Cancellation::Refused(reason) => format!("{:?}", reason.message),
                other => format!("{other:?}"),
            };
            assert_eq!(decided, expected, "{state} {code:?} {is_offline} {open:?}");
        }
    }
}
