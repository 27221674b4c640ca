//! Technical corrections. A rejected offline invoice and all that replace it form a chain. The buyer sees
//! them as one invoice, so at most one of them is ever in force, that is, filed or still to be filed.

use sluza_invoice::Invoice;

use super::admission::Related;
use crate::{InvoiceId, InvoiceRecord, ReasonCode, RequestMessage, State, Submission};

fn in_force<'a>(original: &InvoiceId, related: &'a Related) -> Option<&'a InvoiceRecord> {
    let is_in_chain = |other: &&InvoiceRecord| other.id == *original || other.replaces.as_ref() == Some(original);
    related.chains.iter().filter(is_in_chain).find(|other| !other.state.frees_number())
}

/// The invoice whose QR codes the buyer has, if the submission may replace the invoice `named`.
pub(super) fn original<'a>(
    named: &InvoiceId,
    Submission { options, invoice, .. }: &Submission,
    related: &'a Related,
) -> Result<&'a InvoiceRecord, RequestMessage> {
    let with_id = |id: &InvoiceId| related.chains.iter().find(|other| other.id == *id);
    let original = with_id(named)
        .filter(|named| options.may_change(named) && named.seller == invoice.seller.as_str())
        .and_then(|named| named.replaces.as_ref().map_or(Some(named), with_id))
        .ok_or(RequestMessage::ReplacedNotFound)?;
    let same_bytes = related.current_holder().filter(|holder| holder.hash == invoice.hash);
    // The number may change only if KSeF found it taken.
    let may_renumber = original.reason_code() == Some(ReasonCode::NumberConflict);
    let is_the_same_invoice = (&original.kind, original.issued_on) == (&invoice.kind, invoice.issued_on)
        && (original.number == invoice.number || may_renumber);
    match same_bytes {
        Some(stored) if stored.replaces.as_ref() == Some(&original.id) => Ok(original),
        _ if !original.is_offline => Err(RequestMessage::ReplacedNotOffline),
        _ if in_force(&original.id, related).is_some() => Err(RequestMessage::ReplacedStillInForce),
        Some(_) => Err(RequestMessage::ReplacementStoredAlready),
        None if original.hash == invoice.hash => Err(RequestMessage::ReplacementUnchanged),
        None if !is_the_same_invoice => Err(RequestMessage::ReplacementIsAnotherInvoice),
        None => Ok(original),
    }
}

/// The offline invoice that keeps an ordinary invoice from taking a number that is otherwise free.
pub(super) fn offline_holder<'a>(
    invoice: &Invoice,
    related: &'a Related,
    may_change: impl Fn(&InvoiceRecord) -> bool,
) -> Option<&'a InvoiceRecord> {
    let offline = || related.same_number.iter().filter(|other| other.is_offline);
    if let Some(same) = offline().find(|other| other.hash == invoice.hash) {
        // In a new row, these bytes would be filed as an ordinary invoice.
        let unchangeable = Some(same).filter(|same| !may_change(same));
        return in_force(same.replaces.as_ref().unwrap_or(&same.id), related).or(unchangeable);
    }
    offline()
        .filter(|other| other.state == State::Rejected && other.replaces.is_none())
        .find(|original| in_force(&original.id, related).is_none())
}
