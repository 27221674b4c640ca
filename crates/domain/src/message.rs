//! Sluza's explanations as data: a variant and its arguments.
//!
//! `sluza_app::messages` words each one when it is shown, in the reader's language and with a remedy
//! that the reader can use. Messages are stored as JSON, so a released variant or field keeps its name.
//! A field called `text` holds KSeF's or Stripe's own words, and one called `cause` those of the system or a library.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sluza_invoice::Finding;
use sluza_ksef::{CertificateError, ForbiddenReason, KsefNumber};

use crate::{ContextId, InvoiceId, State};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// Text that is shown as it is, such as what version 0.1.0 stored.
    Text(String),
    File(Finding),
    Call(CallMessage),
    Credential(CredentialMessage),
    Filing(FilingMessage),
    Request(RequestMessage),
    Sync(SyncMessage),
    Stripe(StripeMessage),
    Diagnosis(DiagnosisMessage),
    Tenant(TenantMessage),
    Collective(CollectiveMessage),
}

impl Default for Message {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl Message {
    pub fn to_stored(&self) -> String {
        serde_json::to_string(self).expect("a message is plain data")
    }

    /// Version 0.1.0 stored English sentences instead of JSON.
    pub fn from_stored(stored: &str) -> Self {
        serde_json::from_str(stored).unwrap_or_else(|_| Self::Text(stored.to_owned()))
    }
}

macro_rules! messages {
    ($(#[$doc:meta])* $variant:ident($name:ident) { $($body:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter, strum::IntoStaticStr)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($body)* }

        impl From<$name> for Message {
            fn from(message: $name) -> Self {
                Self::$variant(message)
            }
        }

        impl From<$name> for Box<Message> {
            fn from(message: $name) -> Self {
                Box::new(message.into())
            }
        }
    };
}

messages! {
    /// Why a call to KSeF gave no result.
    Call(CallMessage) {
        NotSent { cause: String },
        NoUsableReply { cause: String },
        ForeignReply { status: u16 },
        Throttled,
        Unauthorized,
        Forbidden { reason: ForbiddenReason, text: String },
        Refused { text: String },
        AddressChanged,
        SecurityBlock { incident_id: Option<String> },
        Gone { text: String },
        TimedOut,
        Stopping,
        StoreFailed { cause: String },
        LoginUnfinished { last: Box<Message> },
        LoginNotConfirmed,
        ChallengeMayHaveExpired,
        NoPublicKey,
        BatchTooLarge,
        BatchDissolved,
        NoTemporaryFile { cause: String },
        BatchOfAnotherCredential,
        BatchNotRebuilt,
        BatchPartUnknown,
        UploadLinkExpired,
        UpoOfAnotherInvoice,
        UpoSessionUnknown,
    }
}

messages! {
    /// Why a token, a certificate or another secret cannot be used.
    Credential(CredentialMessage) {
        NotConfigured,
        UnknownContext { context: ContextId },
        CannotLogIn { context: ContextId, why: Box<Message> },
        /// `name` is left out unless it looks like a variable's name, since it may be the secret itself.
        VariableNotSet { setting: String, name: Option<String> },
        FileUnreadable { file: String, cause: String },
        Empty { setting: String },
        TwoSources { setting: String },
        Certificate { files: Option<String>, error: CertificateError },
        TokenTooLong,
        LoginRefused { last: Box<Message> },
        LoginDenied { status: u16, text: String },
        MayNotFile { last: Box<Message> },
        NoOfflineCertificate,
        NoEncryptionKey,
        InvalidEncryptionKey,
        WrongEncryptionKey { key_id: String },
        SecretDamaged,
    }
}

messages! {
    /// What has become of an invoice or of one attempt to file it.
    Filing(FilingMessage) {
        StoredBytesChanged,
        LoginFailed { why: Box<Message> },
        Forbidden { reason: ForbiddenReason, text: String },
        RateLimited { times: u32 },
        Refused { last: Box<Message> },
        TimeBudgetUsed { last: Box<Message> },
        AttemptsExhausted { attempts: u32, last: Box<Message> },
        Status { status: u16, text: String },
        AbsentFromSession { status: u16, text: String },
        Rejected { status: u16, text: String },
        UnknownStatus { status: u16, text: String },
        NoResult,
        ResultUnproven { counted: usize, listed: usize },
        SentAgainUnproven,
        SenderStopped,
        SubmittedAgain,
        OriginalBlocked,
        SessionNotAccessible { last: Option<Box<Message>> },
        FoundByMetadata,
        SameBytesInKsef,
        OtherBytesInKsef { ksef_number: KsefNumber },
        DuplicateNotNamed,
        DuplicateNotShown { ksef_number: KsefNumber },
        DuplicateNotReadable { ksef_number: KsefNumber, last: Box<Message> },
    }
}

messages! {
    /// Why a caller's request is refused, or a note on how it was carried out.
    Request(RequestMessage) {
        NeedsMonth,
        MonthNotBegun,
        ExportLacksChanged { count: usize },
        NoContextForIssuer { issuer: String },
        NoContextOfKeyForIssuer { issuer: String },
        SeveralContextsForIssuer { issuer: String, contexts: Vec<ContextId> },
        ContextOfAnotherIssuer { issuer: String, context: ContextId },
        CannotIssueOffline { context: ContextId, why: Box<Message> },
        NotIssuedOffline,
        NumberTaken,
        NumberTakenBy { id: InvoiceId, state: State, ksef_number: Option<KsefNumber>, advice: ConflictAdvice },
        IdempotencyKeyReused { id: InvoiceId, number: String },
        IdempotencyKeyHasOtherBytes,
        ReplacedNotFound,
        ReplacedNotOffline,
        ReplacedStillInForce,
        ReplacementStoredAlready,
        ReplacementUnchanged,
        ReplacementIsAnotherInvoice,
        ReadOnlyKey,
        OperatorOnly,
        NoSuchInvoice,
        NoInvoiceWithName { name: String },
        SeveralInvoicesWithName { name: String, ids: Vec<InvoiceId> },
        NoSuchContext { name: String },
        NotInArchive,
        UnknownCursor,
        NotRetryable { state: State },
        NotDismissable { state: State },
        NoSuchRefusal,
        NotOneOf { field: String, choices: String },
        NotATime { field: String },
        UnusedStoreHasWork { folder: String, unfiled: usize },
        UnusedStore { folder: String },
        UnusedStoreUnreadable { folder: String, cause: String },
        FormOutdated,
        CannotCancelAccepted,
        CannotCancelOffline,
        CancellationDeferred,
        CannotCancelMoved,
        NotStorable { cause: String },
        NotConverted,
        CheckedWithoutLookups,
        NoExchangeRate { currency: String, day: Date, cause: Option<String> },
        AwaitsInvoice { id: InvoiceId, number: String, state: State },
        NoQrCodes,
        NoCertificateCode,
        NoUpoYet { state: State },
        UpoUnavailable { last: Box<Message> },
        NotADay { field: String },
        NotAMonth,
        NotARole,
        NotAnAmount { typed: String },
        ExportIsFiltered,
        ZipNeedsMonth,
        ZipNeedsContext,
        InvalidKeyName { max_chars: usize },
        KeyNameTaken { name: String },
        NoSuchKey { name: String },
        OutageEndsBeforeStart,
        OutageStillOpen { id: String, starts_at: Timestamp },
        NoSuchOutage { id: String },
        SyncStartsInFuture,
        NoStripeAccount,
        SeveralStripeAccounts,
        NoStripeApiKey,
    }
}

/// What to do about an invoice whose number is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum ConflictAdvice {
    SendAsTechnicalCorrection,
    SendAgain,
    SameInvoiceExportedTwice,
    RetryOrCancel,
    #[default]
    RenumberOrCorrect,
}

messages! {
    /// Why the archive is not being updated.
    Sync(SyncMessage) {
        ExportsFailing { last: Box<Message> },
        ExportFailed { status: u16 },
        ExportsStuck { reference: String },
        PartDamaged,
        PackageUnreadable { cause: String },
        NoTemporaryFile { cause: String },
        CursorStuck { at: Timestamp },
        MarkStalled { at: Timestamp },
        DataMissing { invoices: usize },
        MayNotRead { last: Box<Message> },
    }
}

messages! {
    /// Why an object from Stripe has not become an invoice.
    Stripe(StripeMessage) {
        NotADocument { cause: String },
        NoId,
        NotAnEvent,
        BadSignature,
        BadTime { time: i64 },
        TestMode,
        OtherIssuer,
        Consumer,
        NotFinalized,
        Incomplete,
        BuyerWithoutName,
        BuyerNip { typed: String },
        BuyerVatNumber { typed: String },
        BuyerCountryUnknown,
        ThreeDecimals { currency: String },
        NegativeTotal,
        AmountOutOfRange,
        NoDescription,
        TaxWithoutRate,
        SeveralTaxes,
        NotPolishVat { percent: String, country: Option<String> },
        TaxNotProportional { percent: String },
        TaxUndecided { reason: Option<String>, setting: String, tax_rate: Option<String>, choices: String },
        NoExemptionBasis,
        TotalsDiffer,
        TooManyLookups,
        OnLine { line: usize, problem: Box<Message> },
        OnShipping { problem: Box<Message> },
        InvalidResult { problem: Box<Message> },
        NumberTaken { id: InvoiceId },
        NoOriginal,
        OriginalNotHere { source_id: String },
        OriginalSkipped { source_id: String },
        OriginalUnfiled { source_id: String, state: State },
        NeedsApiKey,
        Unreachable { cause: String },
        UnreadableReply,
        Answered { status: String },
        Refused { status: u16, text: String },
        NeedsOss { percent: String, country: String },
        NegativeProration,
        Unpaid,
        BeforeKsef { issued_on: Date, since: Date },
        ZeroTotal,
        OnlyCredits,
        OriginalVoided { source_id: String },
        CreditWithoutInvoice { source_id: String, amount: String },
        NeverFiled,
        NothingLeft,
        NotVoided,
        CorrectedWithOthers { number: String },
        PaymentUnknown { why: Box<Message> },
    }
}

messages! {
    /// What a check of a context's set-up has found.
    Diagnosis(DiagnosisMessage) {
        TokenLogin,
        Token { valid_until: Date },
        Certificate { subject: String, valid_until: Date },
        MayBeOfflineType { certificate: Box<Message> },
        NotOfflineType { certificate: Box<Message> },
        Unreachable { last: Box<Message> },
        Connected { egress_ip: Option<String> },
        ClockAgrees,
        ClockDiffers { seconds: i64 },
        LogsIn,
        HasAllPermissions,
        LacksPermissions { write: bool, read: bool, introspection: bool },
        PermissionsUnknown { last: Box<Message> },
    }
}

messages! {
    /// Why a context, a key, a webhook or a certificate cannot be managed as it was asked.
    Tenant(TenantMessage) {
        AdminOnly,
        MayNotManageWebhooks,
        NotAnIdentifier { typed: String },
        InSettingsFile { context: ContextId },
        ExistsAlready { context: ContextId },
        ChangedMeanwhile,
        BeingErased,
        Removed { context: ContextId },
        InvalidName { max_chars: usize },
        InvalidSeller,
        InvalidLogo,
        NeedsCredential,
        AmbiguousCredential,
        InvalidToken,
        NotPemOrBase64 { field: String },
        NoOwnCredential { context: String },
        CredentialInUse { count: usize },
        AutoOfflineNeedsCertificate,
        StripeNeedsSeller,
        InvalidStripeSettings { cause: String },
        NotConfirmed { context: ContextId },
        NotRemoved,
        HasUnfinishedInvoices { count: usize },
        Erased,
        AdminKeyWithContexts,
        KeyExpiresInPast,
        KeyOutlivesMaker,
        NoContexts,
        NoSuchWebhook,
        InvalidWebhookUrl,
        PrivateWebhookUrl,
        UnknownEvent { event: String, known: String },
        TooManyWebhooks { max: usize },
        TooManyToReplay { max: usize },
        CertificateNeedsSignature,
        CertificateLimitReached,
        CertificateNotIssued { last: Box<Message> },
        CertificateOverdue,
        CertificateUnusable { serial: String, why: Box<Message> },
        CertificateInUse { context: ContextId },
        CertificateNeedsFolder,
        CertificatePending { name: String },
        CredentialReplacedMeanwhile,
        KeyIsNotInAFile,
    }
}

messages! {
    /// Why a collective identifier was not made or found.
    Collective(CollectiveMessage) {
        WrongCount { given: usize, most: usize },
        NotAKsefNumber { typed: String },
        OtherSeller { number: KsefNumber },
        Repeated { number: KsefNumber },
        InTooMany { number: KsefNumber, most: usize },
        WhichContext,
        NotOffered,
        ListTooLong,
        NoSuchIdentifier,
        OutcomeUnknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_survives_storing_and_old_text_is_kept() {
        let last = CallMessage::Refused { text: "21405 \"Błąd\"".into() }.into();
        let message: Message = FilingMessage::Refused { last }.into();
        assert_eq!(Message::from_stored(&message.to_stored()), message);
        for old in ["KSeF rejected it with status 450: {\"a\"}", "", "\"quoted\"", "12"] {
            assert_eq!(Message::from_stored(old), Message::Text(old.into()));
        }
    }
}
