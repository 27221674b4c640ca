//! A rejected invoice needs attention until another invoice replaces it or a person dismisses it.

use crate::{InvoiceRecord, Reason, ReasonCode, RequestMessage, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum NextStep {
    SendTechnicalCorrection,
    CompareWithKsef,
    GetPermission,
    FixAndSendAgain,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Dismissing {
    Note,
    /// Its buyer has its QR codes. Cancelling it also ends its deadline and frees its number.
    Cancel,
    NotNeeded,
    Refused(Reason),
}

/// `None` unless it is rejected and unresolved.
pub fn next_step(invoice: &InvoiceRecord) -> Option<NextStep> {
    invoice.is_unresolved.then(|| match invoice.reason_code() {
        Some(ReasonCode::NoPermission | ReasonCode::AttachmentNotAllowed) => NextStep::GetPermission,
        _ if invoice.is_offline => NextStep::SendTechnicalCorrection,
        Some(ReasonCode::NumberConflict) => NextStep::CompareWithKsef,
        _ => NextStep::FixAndSendAgain,
    })
}

pub fn dismissing(invoice: &InvoiceRecord) -> Dismissing {
    match invoice.state {
        State::Rejected if invoice.is_unresolved && invoice.is_offline => Dismissing::Cancel,
        State::Rejected if invoice.is_unresolved => Dismissing::Note,
        State::Rejected | State::Cancelled => Dismissing::NotNeeded,
        state => Dismissing::Refused(Reason::new(ReasonCode::NotRejected, RequestMessage::NotDismissable { state })),
    }
}

/// Those of the invoices with a number that are replaced when another invoice takes it. An offline one is replaced
/// only by its technical correction.
pub fn replaced_with_number(same_number: &[InvoiceRecord]) -> impl Iterator<Item = &InvoiceRecord> {
    same_number
        .iter()
        .filter(|other| other.state == State::Rejected && !other.is_offline && other.replaced_by.is_none())
}
