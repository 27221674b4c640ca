//! When an invoice is issued offline. A stored one can become offline only while KSeF cannot have it.

use sluza_ksef::{Certificate, CertificateError, InvoiceStatus};

use crate::{CredentialMessage, InvoiceRecord, Phase, SessionKind, State, Submission};

/// The attempt that a stored invoice has open.
#[derive(Clone, Copy, Debug)]
pub struct OpenIn {
    pub kind: SessionKind,
    pub phase: Phase,
}

impl OpenIn {
    /// KSeF processes nothing of a batch until the intent to close it is recorded.
    pub fn can_be_dissolved(self) -> bool {
        self.kind == SessionKind::Batch && self.phase < Phase::Closing
    }
}

/// `statuses` are those that KSeF has given the invoice's attempts. A batch that is still being packed
/// does not stand in the way, since it can be dissolved.
pub fn may_become_offline(invoice: &InvoiceRecord, statuses: &[InvoiceStatus], open: Option<OpenIn>) -> bool {
    let is_unsent = match open {
        None => matches!(invoice.state, State::Queued | State::Blocked),
        Some(OpenIn { kind, phase }) => (kind, phase) == (SessionKind::Batch, Phase::Packing),
    };
    is_unsent
        && !invoice.is_offline
        && !invoice.is_to_be_cancelled
        && statuses.iter().all(|status| InvoiceStatus::INCONCLUSIVE.contains(status))
}

/// Only KSeF's Offline type can sign code II so that a buyer can verify it.
pub fn check_certificate_type(certificate: &Certificate) -> Result<(), CredentialMessage> {
    let error = CertificateError::NotOfflineType;
    if certificate.is_for_authentication { Err(CredentialMessage::Certificate { files: None, error }) } else { Ok(()) }
}

impl Submission {
    /// Applies the link of QR code II, or its absence, to the options.
    pub fn set_certificate_link(&mut self, link: Option<String>) {
        // A draft keeps the wish, and is signed once it has its bytes.
        if self.invoice.is_draft() {
            return;
        }
        // If Sluza issues it offline by itself, the caller gets its QR codes and no longer waits for a number.
        self.options.is_awaited &= self.options.is_offline || link.is_none();
        self.options.is_offline = link.is_some() || self.options.replaces.is_some();
        self.qr_certificate = link;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::invoice::record;

    #[test]
    fn only_what_ksef_cannot_have_becomes_offline() {
        let batch = |phase| Some(OpenIn { kind: SessionKind::Batch, phase });
        for (state, statuses, open, expected) in [
            (State::Queued, &[][..], None, true),
            (State::Blocked, &[550, 150], None, true),
            (State::Queued, &[450], None, false),
            (State::Submitting, &[], batch(Phase::Packing), true),
            (State::Submitting, &[], batch(Phase::Open), false),
            (State::Blocked, &[], Some(OpenIn { kind: SessionKind::Online, phase: Phase::Open }), false),
            (State::Cancelled, &[], None, false),
        ] {
            let statuses: Vec<InvoiceStatus> = statuses.iter().copied().map(InvoiceStatus).collect();
            assert_eq!(may_become_offline(&record("a", state), &statuses, open), expected, "{state} {open:?}");
        }
    }
}
