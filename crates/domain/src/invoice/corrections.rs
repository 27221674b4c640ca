//! The order of corrections: one is sent only after the invoice that it corrects.
//!
//! The original is an invoice of the same seller and context that is not a correction itself, so two
//! corrections never wait for each other. A rejected offline original that has no technical correction yet
//! counts as blocked, since its buyer still has it. The store builds its queries from these lists.

use crate::{FilingMessage, InvoiceChange, Reason, ReasonCode, State};

/// A correction stays in the queue while its original is in one of these states.
pub const WAITS_FOR: [State; 3] = [State::Queued, State::Submitting, State::Blocked];

/// A correction is shown as blocked while its original is in one of these states.
pub const BLOCKED_BY: [State; 1] = [State::Blocked];

/// What happens to a queued correction whose original is blocked. It is resumed when the original is.
pub fn block() -> InvoiceChange {
    InvoiceChange::Block(Reason::new(ReasonCode::OriginalBlocked, FilingMessage::OriginalBlocked))
}
