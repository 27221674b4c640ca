//! Where KSeF and Stripe differ although nothing is left to file.

use std::time::Duration;

use crate::{ContextId, InvoiceId};

#[derive(Default)]
pub struct StripeProblems {
    /// Filed, then voided in Stripe, and not corrected since.
    pub voided: Vec<(ContextId, InvoiceId)>,
    /// The same for what was issued before KSeF or filed by another program, which Sluza cannot take back.
    pub voided_elsewhere: Vec<(ContextId, InvoiceId)>,
    /// Filed credits for unused time whose credited invoice was voided afterwards.
    pub credits_of_voided: Vec<(ContextId, InvoiceId)>,
    pub refunds: Vec<UncorrectedRefund>,
    /// Stripe's answer, and how many KSeF numbers it has kept from being written back.
    pub refused_write_backs: Vec<(ContextId, String, usize)>,
}

pub struct UncorrectedRefund {
    pub context: ContextId,
    /// Stripe's id of the refunded invoice.
    pub source_id: String,
    /// What no credit note covers, with its currency.
    pub amount: String,
}

impl StripeProblems {
    /// After this, a problem is no longer reported, since it may have been dealt with in another program.
    pub const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
    /// A refund's credit note has an event of its own, which may come this much later.
    pub const CREDIT_NOTE_DELAY: Duration = Duration::from_secs(15);
}

impl UncorrectedRefund {
    pub(super) fn cause(&self) -> String {
        format!("{} {}", self.source_id, self.amount)
    }

    /// The source id and the amount in an alert's cause.
    pub fn in_cause(cause: &str) -> (&str, &str) {
        cause.split_once(' ').unwrap_or((cause, ""))
    }
}
