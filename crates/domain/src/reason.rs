//! Why something is rejected, blocked, skipped, waiting or refused.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use sluza_invoice::{Finding, FindingCode};
use strum::IntoEnumIterator;

use crate::Message;

/// The `reason_code` that programs see. A released name never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ReasonCode {
    // Filing.
    LoginFailed,
    Forbidden,
    Refused,
    RateLimited,
    TimeBudget,
    AttemptsExhausted,
    UnknownStatus,
    NoResult,
    DuplicateUnverified,
    SessionNotAccessible,
    ResultUnproven,
    OriginalBlocked,
    NumberConflict,
    NoPermission,
    AttachmentNotAllowed,
    InvalidInvoice,
    StoredBytesChanged,

    // A caller's request.
    NoContext,
    NoOfflineCertificate,
    NotReplaceable,
    IdempotencyKeyReused,
    NotStorable,
    BadRequest,
    NotFound,
    ReadOnly,
    OperatorOnly,
    NotBlocked,
    NotRejected,
    TooLate,
    NotAccepted,
    NotConverted,
    NoQrCode,
    UpoUnavailable,
    BadSignature,

    // Managing contexts, keys, webhooks and certificates.
    AdminOnly,
    InSettingsFile,
    Conflict,
    NotErasable,
    InvalidCredential,
    NoEncryptionKey,
    NoCertificate,

    // Collective identifiers.
    InvalidCollectiveId,
    KsefCallFailed,

    // Sync.
    ExportFailing,
    ExportStuck,
    CursorStuck,
    MarkStalled,
    RoleNotAllowed,
    DataMissing,

    // Objects from Stripe.
    TestMode,
    Consumer,
    OtherIssuer,
    NotFinalized,
    Incomplete,
    InvalidBuyer,
    InvalidAmount,
    NoDescription,
    NegativeTotal,
    UnsupportedCurrency,
    UnsupportedTax,
    TaxUndecided,
    TotalsDiffer,
    NoExemptionBasis,
    NoOriginal,
    NoOriginalNumber,
    OriginalSkipped,
    NoExchangeRate,
    NoApiKey,
    StripeUnavailable,
    StripeRefused,
    Unpaid,
    BeforeKsef,
    ZeroTotal,
    OnlyCredits,
    OriginalVoided,
    NothingLeft,
    NotVoided,

    /// What the checks found in a file. Its name is the finding's.
    File(FindingCode),
}

impl ReasonCode {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter().filter(|code| !matches!(code, Self::File(_))).chain(FindingCode::iter().map(Self::File))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::File(code) => code.into(),
            code => code.into(),
        }
    }
}

impl FromStr for ReasonCode {
    type Err = strum::ParseError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::all().find(|code| code.name() == name).ok_or(strum::ParseError::VariantNotFound)
    }
}

impl fmt::Display for ReasonCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for ReasonCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub code: ReasonCode,
    /// It can quote an invoice, so it is never logged.
    pub message: Box<Message>,
}

impl Reason {
    pub fn new(code: ReasonCode, message: impl Into<Message>) -> Self {
        Self { code, message: Box::new(message.into()) }
    }
}

impl From<Finding> for Reason {
    fn from(finding: Finding) -> Self {
        Self::new(ReasonCode::File(finding.code), Message::File(finding))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_is_read_back_from_its_name() {
        for code in ReasonCode::all() {
            assert_eq!(code.name().parse(), Ok(code));
        }
        assert_eq!("malformed_xml".parse(), Ok(ReasonCode::File(FindingCode::MalformedXml)));
    }
}
