//! When a correction or a settlement can be worked out from the invoices that it names.
//!
//! It waits until each of them and all their earlier corrections are accepted or have ended unfiled. So two
//! corrections never start from the same state.

use crate::{InvoiceKey, InvoiceRecord, State};

/// The corrections of one invoice that a conversion has applied. They are read again when its result is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Basis {
    pub seller: String,
    pub number: String,
    pub corrections: Vec<InvoiceKey>,
}

/// The invoice that is being worked out.
#[derive(Clone, Copy)]
pub struct Own<'a> {
    pub number: &'a str,
    /// `None` if it is not stored yet, and so comes after all that are.
    pub key: Option<InvoiceKey>,
}

/// Whether it is filed, or still may be. A buyer has a rejected offline invoice until something replaces it.
pub fn is_in_force(invoice: &InvoiceRecord) -> bool {
    let awaits_replacement = invoice.is_offline && invoice.replaces.is_none() && invoice.replaced_by.is_none();
    match invoice.state {
        State::Rejected => awaits_replacement,
        State::Cancelled | State::Skipped => false,
        _ => true,
    }
}

/// Of an invoice's corrections, those that come before `own`. Drafts go in the order of their submission.
pub fn earlier<'a>(corrections: &'a [InvoiceRecord], own: Own<'a>) -> impl Iterator<Item = &'a InvoiceRecord> {
    let is_later_draft = move |other: &InvoiceRecord| other.is_draft && own.key.is_some_and(|key| other.key > key);
    corrections.iter().filter(move |other| is_in_force(other) && other.number != own.number && !is_later_draft(other))
}

impl Basis {
    pub fn still_holds(&self, corrections: &[InvoiceRecord], own: Own<'_>) -> bool {
        earlier(corrections, own).map(|correction| correction.key).eq(self.corrections.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::invoice::record;

    #[test]
    fn only_corrections_in_force_and_earlier_drafts_come_first() {
        let correction = |key: i64, state: State, is_draft: bool| InvoiceRecord {
            key: InvoiceKey(key),
            number: key.to_string(),
            is_draft,
            ..record("id", state)
        };
        let corrections = [
            correction(1, State::Accepted, false),
            correction(2, State::Rejected, false),
            InvoiceRecord { is_offline: true, ..correction(3, State::Rejected, false) },
            correction(4, State::Waiting, true),
            correction(5, State::Waiting, true),
            correction(6, State::Waiting, true),
            correction(7, State::Queued, false),
        ];
        let keys = |own| Vec::from_iter(earlier(&corrections, own).map(|one| one.key.0));
        assert_eq!(keys(Own { number: "5", key: Some(InvoiceKey(5)) }), [1, 3, 4, 7]);
        assert_eq!(keys(Own { number: "8", key: None }), [1, 3, 4, 5, 6, 7]);
        let basis = Basis { seller: String::new(), number: String::new(), corrections: vec![InvoiceKey(1)] };
        let own = Own { number: "8", key: None };
        assert!(basis.still_holds(&corrections[..2], own) && !basis.still_holds(&corrections, own));
    }
}
