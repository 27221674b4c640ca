//! What a retry does. It gives new budgets of attempts and time, and never sends what KSeF may have.

use crate::{InvoiceChange, InvoiceRecord, Progress, Reason, ReasonCode, RequestMessage};

/// `None` if the invoice is not stopped, so that a retry changes nothing.
pub fn change(invoice: &InvoiceRecord, has_open_attempt: bool) -> Option<InvoiceChange> {
    match invoice.progress() {
        Progress::Stopped if invoice.is_draft => Some(InvoiceChange::ResumeDraft),
        Progress::Stopped if has_open_attempt => Some(InvoiceChange::ResumeFollowing),
        Progress::Stopped => Some(InvoiceChange::ResumeSending),
        _ => None,
    }
}

/// Why a retry cannot file the invoice, if it cannot.
pub fn refusal(invoice: &InvoiceRecord) -> Option<Reason> {
    let state = invoice.state;
    state.frees_number().then(|| Reason::new(ReasonCode::NotBlocked, RequestMessage::NotRetryable { state }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::State;
    use crate::invoice::record;

    #[test]
    fn an_open_attempt_is_followed_and_not_sent_again() {
        for (state, is_draft, has_open_attempt, expected) in [
            (State::Blocked, false, false, Some(State::Queued)),
            (State::Blocked, false, true, Some(State::Submitting)),
            (State::Blocked, true, false, Some(State::Waiting)),
            (State::Skipped, true, false, Some(State::Waiting)),
            (State::Submitting, false, true, None),
            (State::Accepted, false, true, None),
            (State::Rejected, false, false, None),
        ] {
            let change = change(&InvoiceRecord { is_draft, ..record("a", state) }, has_open_attempt);
            assert_eq!(change.map(|change| change.transition().to), expected, "{state}");
        }
    }
}
