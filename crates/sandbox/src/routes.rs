//! The operations that the sandbox serves: each one's route, limit group and need of a login.

use http::Method;
use serde::{Deserialize, Serialize};

use crate::Contract;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Operation {
    PublicKeys,
    Challenge,
    TokenLogin,
    XadesLogin,
    LoginStatus,
    LoginStatusRev2,
    Redeem,
    Refresh,
    Logout,
    TokenStatusRev2,
    OwnGrants,
    CertificateLimits,
    EnrolmentData,
    Enrol,
    EnrolmentStatus,
    RetrieveCertificate,
    ListCertificates,
    RevokeCertificate,
    RateLimits,
    SetRateLimits,
    ResetRateLimits,
    ContextLimits,
    SetContextLimits,
    ResetContextLimits,
    OpenOnline,
    Send,
    CloseOnline,
    OpenBatch,
    CloseBatch,
    ListSessions,
    SessionStatus,
    ListInvoices,
    ListFailed,
    InvoiceStatus,
    InvoiceUpo,
    SessionUpo,
    QueryMetadata,
    DownloadInvoice,
    StartExport,
    ExportStatus,
    CreateCollectiveId,
    QueryCollectiveIds,
    CollectiveIdInvoices,
    CollectiveIdsOfInvoice,
    UploadPart,
    DownloadUpo,
    DownloadPart,
}

/// An operation, with the variable segments of its path.
pub(crate) struct Route<'a> {
    pub(crate) operation: Operation,
    pub(crate) first: &'a str,
    pub(crate) second: &'a str,
}

pub(crate) fn route<'a>(method: &Method, path: &'a str) -> Option<Route<'a>> {
    use Operation::*;
    let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
    let (operation, first, second) = match (method.as_str(), segments.as_slice()) {
        ("PUT", ["storage", session, "parts", part]) => (UploadPart, *session, *part),
        ("GET", ["storage", session, "upo", name]) => (DownloadUpo, *session, *name),
        ("GET", ["storage", export, "export", part]) => (DownloadPart, *export, *part),
        (method, ["v2", rest @ ..] | ["api", "v2", rest @ ..]) => match (method, rest) {
            ("GET", ["security", "public-key-certificates"]) => (PublicKeys, "", ""),
            ("POST", ["auth", "challenge"]) => (Challenge, "", ""),
            ("POST", ["auth", "ksef-token"]) => (TokenLogin, "", ""),
            ("POST", ["auth", "xades-signature"]) => (XadesLogin, "", ""),
            ("POST", ["auth", "token", "redeem"]) => (Redeem, "", ""),
            ("POST", ["auth", "token", "refresh"]) => (Refresh, "", ""),
            ("DELETE", ["auth", "sessions", "current"]) => (Logout, "", ""),
            ("GET", ["auth", login]) if *login != "sessions" => (LoginStatus, *login, ""),
            ("GET", ["auth", "rev2", login]) => (LoginStatusRev2, *login, ""),
            ("GET", ["tokens", "rev2", token]) => (TokenStatusRev2, *token, ""),
            ("POST", ["permissions", "query", "personal", "grants"]) => (OwnGrants, "", ""),
            ("GET", ["certificates", "limits"]) => (CertificateLimits, "", ""),
            ("GET", ["certificates", "enrollments", "data"]) => (EnrolmentData, "", ""),
            ("POST", ["certificates", "enrollments"]) => (Enrol, "", ""),
            ("GET", ["certificates", "enrollments", reference]) => (EnrolmentStatus, *reference, ""),
            ("POST", ["certificates", "retrieve"]) => (RetrieveCertificate, "", ""),
            ("POST", ["certificates", "query"]) => (ListCertificates, "", ""),
            ("POST", ["certificates", serial, "revoke"]) => (RevokeCertificate, *serial, ""),
            ("GET", ["rate-limits"]) => (RateLimits, "", ""),
            ("POST", ["testdata", "rate-limits"]) => (SetRateLimits, "", ""),
            ("DELETE", ["testdata", "rate-limits"]) | ("POST", ["testdata", "rate-limits", "production"]) => {
                (ResetRateLimits, "", "")
            }
            ("GET", ["limits", "context"]) => (ContextLimits, "", ""),
            ("POST", ["testdata", "limits", "context", "session"]) => (SetContextLimits, "", ""),
            ("DELETE", ["testdata", "limits", "context", "session"]) => (ResetContextLimits, "", ""),
            ("POST", ["sessions", "online"]) => (OpenOnline, "", ""),
            ("POST", ["sessions", "online", session, "invoices"]) => (Send, *session, ""),
            ("POST", ["sessions", "online", session, "close"]) => (CloseOnline, *session, ""),
            ("POST", ["sessions", "batch"]) => (OpenBatch, "", ""),
            ("POST", ["sessions", "batch", session, "close"]) => (CloseBatch, *session, ""),
            ("GET", ["sessions"]) => (ListSessions, "", ""),
            ("GET", ["sessions", session]) => (SessionStatus, *session, ""),
            ("GET", ["sessions", session, "invoices"]) => (ListInvoices, *session, ""),
            ("GET", ["sessions", session, "invoices", "failed"]) => (ListFailed, *session, ""),
            ("GET", ["sessions", session, "invoices", invoice]) => (InvoiceStatus, *session, *invoice),
            (
                "GET",
                ["sessions", session, "invoices", name, "upo"] | ["sessions", session, "invoices", "ksef", name, "upo"],
            ) => (InvoiceUpo, *session, *name),
            ("GET", ["sessions", session, "upo", page]) => (SessionUpo, *session, *page),
            ("POST", ["invoices", "query", "metadata"]) => (QueryMetadata, "", ""),
            ("GET", ["invoices", "ksef", number]) => (DownloadInvoice, *number, ""),
            ("POST", ["invoices", "exports"]) => (StartExport, "", ""),
            ("GET", ["invoices", "exports", export]) => (ExportStatus, *export, ""),
            ("POST", ["collective-identifiers"]) => (CreateCollectiveId, "", ""),
            ("POST", ["collective-identifiers", "query"]) => (QueryCollectiveIds, "", ""),
            ("POST", ["collective-identifiers", "invoices"]) => (CollectiveIdInvoices, "", ""),
            ("GET", ["collective-identifiers", "ksef", number]) => (CollectiveIdsOfInvoice, *number, ""),
            _ => return None,
        },
        _ => return None,
    };
    Some(Route { operation, first, second })
}

impl Operation {
    /// The limit group under contract 2.9.0. Links have none.
    pub fn group(self) -> Option<&'static str> {
        use Operation::*;
        Some(match self {
            PublicKeys | Challenge | TokenLogin | XadesLogin | LoginStatus | LoginStatusRev2 | Redeem | Refresh => {
                "anonymous"
            }
            Logout | TokenStatusRev2 | OwnGrants | RateLimits | SetRateLimits | ResetRateLimits | ContextLimits
            | SetContextLimits | ResetContextLimits | CertificateLimits | EnrolmentData | Enrol | EnrolmentStatus
            | RetrieveCertificate | ListCertificates | RevokeCertificate => "other",
            OpenOnline => "onlineSession",
            Send => "invoiceSend",
            CloseOnline => "onlineSessionClose",
            OpenBatch => "batchSession",
            CloseBatch => "batchSessionClose",
            ListSessions => "sessionList",
            SessionStatus | InvoiceUpo | SessionUpo => "sessionMisc",
            ListInvoices | ListFailed => "sessionInvoiceList",
            InvoiceStatus => "invoiceStatus",
            QueryMetadata => "invoiceMetadata",
            DownloadInvoice => "invoiceDownload",
            StartExport => "invoiceExport",
            ExportStatus => "invoiceExportStatus",
            CreateCollectiveId | QueryCollectiveIds | CollectiveIdInvoices | CollectiveIdsOfInvoice => {
                "collectiveIdentifier"
            }
            UploadPart | DownloadUpo | DownloadPart => return None,
        })
    }

    pub(crate) fn needs_access_token(self) -> bool {
        self.group().is_some_and(|group| group != "anonymous")
    }

    pub(crate) fn is_in(self, contract: Contract) -> bool {
        match self {
            Self::LoginStatusRev2 | Self::TokenStatusRev2 => contract == Contract::V2_10,
            _ => self.group() != Some("collectiveIdentifier") || contract != Contract::V2_6_1,
        }
    }

    pub(crate) fn reads_a_session(self) -> bool {
        matches!(self.group(), Some("sessionList" | "sessionMisc" | "sessionInvoiceList" | "invoiceStatus"))
    }

    /// The caller needs one of these, unless there is none.
    pub(crate) fn permissions(self) -> &'static [&'static str] {
        match self.group() {
            None | Some("anonymous" | "other") => &[],
            Some("invoiceMetadata" | "invoiceDownload" | "invoiceExport" | "invoiceExportStatus") => &["InvoiceRead"],
            Some("collectiveIdentifier") => &["InvoiceRead", "InvoiceWrite", "CollectiveIdentifierManage"],
            _ if self.reads_a_session() => &["InvoiceWrite", "Introspection"],
            _ => &["InvoiceWrite"],
        }
    }
}
