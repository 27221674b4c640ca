//! Files that the inbox refused. Each needs attention until it is replaced or dismissed.

use jiff::Timestamp;
use sluza_invoice::{FileLabel, Invoice};

use crate::{ContextId, InvoiceId, Reason, ReasonCode};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewRefusal {
    pub id: String,
    /// `None` if the file names no known issuer. Only operators see it then.
    pub context: Option<ContextId>,
    pub file: String,
    pub label: FileLabel,
    pub reason: Reason,
    /// The invoice that holds its number, if that is the reason.
    pub holder: Option<InvoiceId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub details: NewRefusal,
    pub refused_at: Timestamp,
    pub replaced_by: Option<InvoiceId>,
    pub dismissal: Option<Dismissal>,
}

/// A person's word that a rejected invoice or a refused file needs nothing more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dismissal {
    pub by: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct RefusalFilter {
    /// `None` stands for all contexts, and for files that have none.
    pub contexts: Option<Vec<ContextId>>,
    pub id: Option<String>,
    /// A part of the file's name or of its number.
    pub text: Option<String>,
    pub reason_code: Option<ReasonCode>,
    pub before: Option<Timestamp>,
    pub only_unresolved: bool,
}

impl Refusal {
    pub fn is_unresolved(&self) -> bool {
        self.replaced_by.is_none() && self.dismissal.is_none()
    }

    /// Whether a newly stored invoice takes its place.
    ///
    /// `has_its_file_name` must be false for a name that other invoices have had, since some programs write every
    /// invoice under one name.
    pub fn is_replaced_by(&self, invoice: &Invoice, has_its_file_name: bool) -> bool {
        let NewRefusal { label, holder, .. } = &self.details;
        let has_its_number = label.number.as_ref() == Some(&invoice.number);
        let is_same_invoice = has_its_number
            && label.issuer.as_ref() == Some(&invoice.issuer)
            && label.kind.as_ref() == Some(&invoice.kind);
        let may_have_another_number = label.number.is_none() || holder.is_some();
        is_same_invoice || (has_its_file_name && (has_its_number || may_have_another_number))
    }
}

#[cfg(test)]
mod tests {
    use sluza_invoice::sample::{self, Sample};

    use super::*;
    use crate::Message;

    fn invoice(seller: &str, number: &str) -> Invoice {
        let issued_on = jiff::civil::date(2026, 2, 2);
        sample::read(Sample { seller, number, issued_on, net: 1, corrects: None }.to_xml())
    }

    #[test]
    fn a_refusal_is_replaced_by_its_number_or_by_a_file_that_can_be_its_fixed_copy() {
        const OURS: &str = "5265877635";
        const OTHER: &str = "7010002139";
        let label = |seller: &str| FileLabel::from(&invoice(seller, "1"));
        for (label, is_taken, number, has_its_file_name, expected) in [
            (label(OURS), false, "1", false, true),
            (label(OURS), false, "2", true, false),
            (label(OTHER), false, "1", false, false),
            (label(OTHER), false, "1", true, true),
            (label(OURS), true, "2", true, true),
            (label(OURS), true, "2", false, false),
            (FileLabel::default(), false, "2", true, true),
            (FileLabel::default(), false, "2", false, false),
        ] {
            let details = NewRefusal {
                id: "id".into(),
                context: None,
                file: "a.xml".into(),
                label,
                reason: Reason::new(ReasonCode::NoContext, Message::default()),
                holder: is_taken.then(|| "holder".into()),
            };
            let refusal = Refusal { details, refused_at: Timestamp::UNIX_EPOCH, replaced_by: None, dismissal: None };
            assert_eq!(refusal.is_replaced_by(&invoice(OURS, number), has_its_file_name), expected, "{refusal:?}");
        }
    }
}
