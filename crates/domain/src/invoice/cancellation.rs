//! When an invoice can be cancelled: only if neither KSeF nor a buyer has it or may have it.

use crate::{InvoiceChange, InvoiceRecord, Reason, ReasonCode, RequestMessage, State};

/// KSeF has not taken an invoice that is blocked for one of these.
const TURNED_DOWN: [ReasonCode; 3] = [ReasonCode::Refused, ReasonCode::UnknownStatus, ReasonCode::AttemptsExhausted];

/// The change to make, or `None` if the invoice will not be filed anyway.
pub fn decide(invoice: &InvoiceRecord, has_open_attempt: bool) -> Result<Option<InvoiceChange>, Reason> {
    let too_late = |message: RequestMessage| Err(Reason::new(ReasonCode::TooLate, message));
    // Its buyer may have its QR codes. Cancelling it after KSeF has turned it down says that it is handled elsewhere.
    let is_offline_original = invoice.is_offline && invoice.replaces.is_none();
    let is_turned_down = invoice.reason_code().is_some_and(|code| TURNED_DOWN.contains(&code));
    match invoice.state {
        State::Accepted => too_late(RequestMessage::CannotCancelAccepted),
        State::Cancelled => Ok(None),
        State::Rejected => Ok(is_offline_original.then_some(InvoiceChange::Cancel)),
        _ if is_offline_original && (has_open_attempt || !is_turned_down) => {
            too_late(RequestMessage::CannotCancelOffline)
        }
        _ if has_open_attempt => too_late(RequestMessage::CannotCancelInFlight),
        _ => Ok(Some(InvoiceChange::Cancel)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Message;
    use crate::State::*;
    use crate::invoice::record;

    #[test]
    fn only_what_nobody_else_may_have_is_cancelled() {
        for (state, code, is_offline, has_open_attempt, expected) in [
            (Waiting, None, false, false, "cancel"),
            (Queued, None, false, false, "cancel"),
            (Skipped, Some(ReasonCode::Consumer), false, false, "cancel"),
            (Blocked, Some(ReasonCode::LoginFailed), false, false, "cancel"),
            (Blocked, Some(ReasonCode::NoResult), false, true, "Request(CannotCancelInFlight)"),
            (Submitting, None, false, true, "Request(CannotCancelInFlight)"),
            (Accepted, None, false, false, "Request(CannotCancelAccepted)"),
            (Rejected, Some(ReasonCode::InvalidInvoice), false, false, "nothing"),
            (Cancelled, None, false, false, "nothing"),
            (Queued, None, true, false, "Request(CannotCancelOffline)"),
            (Blocked, Some(ReasonCode::LoginFailed), true, false, "Request(CannotCancelOffline)"),
            (Blocked, Some(ReasonCode::AttemptsExhausted), true, false, "cancel"),
            (Rejected, Some(ReasonCode::InvalidInvoice), true, false, "cancel"),
        ] {
            let reason = code.map(|code| Reason::new(code, Message::default()));
            let decided = match decide(&InvoiceRecord { reason, is_offline, ..record("a", state) }, has_open_attempt) {
                Ok(change) => if change.is_some() { "cancel" } else { "nothing" }.to_owned(),
                Err(reason) => format!("{:?}", reason.message),
            };
            assert_eq!(decided, expected, "{state} {code:?} {is_offline}");
        }
    }
}
