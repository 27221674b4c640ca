//! What a retry does. It gives new budgets of attempts and time, and does not send what KSeF may have.

use crate::session::{AttemptUpdate, OpenAttempt, Outcome};
use crate::{FilingMessage, InvoiceChange, InvoiceRecord, Progress, Reason, ReasonCode, RequestMessage};

/// `None` if the invoice is not stopped, so that a retry changes nothing.
pub fn change(invoice: &InvoiceRecord, has_open_attempt: bool) -> Option<InvoiceChange> {
    match invoice.progress() {
        Progress::Stopped if invoice.is_draft => Some(InvoiceChange::ResumeDraft),
        Progress::Stopped if has_open_attempt => Some(InvoiceChange::ResumeFollowing),
        Progress::Stopped => Some(InvoiceChange::ResumeSending),
        _ => None,
    }
}

/// Ends the open attempt of an invoice whose final session neither lists an acceptance nor proves that there is
/// none. Only an operator decides that. If KSeF has the invoice after all, status 440 leads to its number.
pub fn give_up_attempt(invoice: &InvoiceRecord, attempt: &OpenAttempt) -> Option<AttemptUpdate> {
    (invoice.reason_code() == Some(ReasonCode::ResultUnproven)).then(|| AttemptUpdate {
        detail: Some(FilingMessage::SentAgainUnproven.into()),
        ..AttemptUpdate::new(attempt.clone(), Outcome::Failed, None)
    })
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
