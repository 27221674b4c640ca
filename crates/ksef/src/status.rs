//! KSeF's asynchronous statuses. One number means different things for an invoice and a session,
//! so each has a type of its own.

use serde::Deserialize;

/// The status of one submission of an invoice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct InvoiceStatus(pub u16);

impl InvoiceStatus {
    pub const ACCEPTED: Self = Self(200);
    pub const NO_PERMISSION: Self = Self(410);
    pub const ATTACHMENT_NOT_ALLOWED: Self = Self(415);
    pub const DUPLICATE: Self = Self(440);
    /// The statuses that say nothing about the invoice itself: the pending and the retryable ones.
    pub const INCONCLUSIVE: [Self; 6] = [Self(100), Self(150), Self(405), Self(435), Self(500), Self(550)];

    pub fn is_pending(self) -> bool {
        self.0 < 200
    }

    /// The file itself is at fault, or may not be filed by this login. The same bytes would fail again.
    pub fn is_rejection(self) -> bool {
        matches!(self.0, 410 | 415 | 430 | 450)
    }

    /// KSeF, the session or the transfer failed. The same bytes may pass next time.
    pub fn is_retryable(self) -> bool {
        !self.is_pending() && Self::INCONCLUSIVE.contains(&self)
    }
}

/// The status of an online or batch session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct SessionStatus(pub u16);

impl SessionStatus {
    pub const OPEN: Self = Self(100);
    /// Some invoices were accepted, and a UPO lists them.
    pub const PROCESSED: Self = Self(200);
    pub const TOO_MANY_INVOICES: Self = Self(420);

    /// KSeF could not verify, unpack or decrypt a batch's package.
    pub fn is_package_damaged(self) -> bool {
        matches!(self.0, 405 | 430 | 435)
    }

    /// The session takes nothing more, and each of its invoices has its last status.
    pub fn is_final(self) -> bool {
        self.0 >= 200
    }
}

#[derive(Deserialize)]
pub(crate) struct StatusInfo<Code> {
    pub(crate) code: Code,
    description: Option<String>,
    details: Option<Vec<String>>,
    pub(crate) extensions: Option<serde_json::Map<String, serde_json::Value>>,
}

impl<Code> StatusInfo<Code> {
    /// KSeF's own words. They can quote the invoice, so they are for its owner and never for a log.
    pub(crate) fn text(&self) -> String {
        self.description.iter().chain(self.details.iter().flatten()).map(String::as_str).collect::<Vec<_>>().join(": ")
    }
}
