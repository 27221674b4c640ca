//! One call, described but not yet made: what to send, and how to read a successful reply.

use bytes::Bytes;
use http::{Method, Response};
use serde::de::DeserializeOwned;

use crate::Group;

/// What a call does. Its name appears in logs and in the limiter's keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Operation {
    PublicKeys,
    Challenge,
    Login,
    LoginStatus,
    Redeem,
    Refresh,
    RateLimits,
    ContextLimits,
    TokenStatus,
    OwnGrants,
    CertificateLimits,
    EnrolmentData,
    Enrol,
    EnrolmentStatus,
    RetrieveCertificate,
    ListCertificates,
    RevokeCertificate,
    OpenOnline,
    Send,
    CloseOnline,
    OpenBatch,
    CloseBatch,
    ListSessions,
    SessionStatus,
    InvoiceStatus,
    ListInvoices,
    Upo,
    QueryMetadata,
    DownloadInvoice,
    StartExport,
    ExportStatus,
    CreateCollectiveId,
    ListCollectiveIds,
}

impl Operation {
    pub fn group(self) -> Group {
        match self {
            Self::PublicKeys | Self::Challenge | Self::Login | Self::LoginStatus | Self::Redeem | Self::Refresh => {
                Group::Anonymous
            }
            Self::RateLimits
            | Self::ContextLimits
            | Self::TokenStatus
            | Self::OwnGrants
            | Self::CertificateLimits
            | Self::EnrolmentData
            | Self::Enrol
            | Self::EnrolmentStatus
            | Self::RetrieveCertificate
            | Self::ListCertificates
            | Self::RevokeCertificate => Group::Other,
            Self::OpenOnline => Group::OnlineSession,
            Self::Send => Group::InvoiceSend,
            Self::CloseOnline => Group::OnlineSessionClose,
            Self::OpenBatch => Group::BatchSession,
            Self::CloseBatch => Group::BatchSessionClose,
            Self::SessionStatus | Self::Upo => Group::SessionMisc,
            Self::ListSessions => Group::SessionList,
            Self::InvoiceStatus => Group::InvoiceStatus,
            Self::ListInvoices => Group::SessionInvoiceList,
            Self::QueryMetadata => Group::InvoiceMetadata,
            Self::DownloadInvoice => Group::InvoiceDownload,
            Self::StartExport => Group::InvoiceExport,
            Self::ExportStatus => Group::InvoiceExportStatus,
            Self::CreateCollectiveId | Self::ListCollectiveIds => Group::CollectiveIdentifier,
        }
    }
}

/// Reads a 2xx reply. `None` means that the reply is not KSeF's, such as a firewall's page.
type Reader<T> = Box<dyn Fn(&Response<Bytes>) -> Option<T> + Send + Sync>;

/// A call to the API whose success yields a `T`.
pub struct Call<T> {
    pub(crate) request: Request,
    pub(crate) read: Reader<T>,
    pub(crate) may_be_gone: bool,
}

impl<T> Call<T> {
    pub fn operation(&self) -> Operation {
        self.request.operation
    }

    /// For a call to which a 410 or a `Sunset` header is no news, so that the reply's notices are dropped.
    pub fn may_be_gone(self, may_be_gone: bool) -> Self {
        Self { may_be_gone, ..self }
    }
}

impl Call<()> {
    pub(crate) fn get(operation: Operation, path: &[&str]) -> Request {
        Request {
            operation,
            method: Method::GET,
            path: path.iter().map(|segment| (*segment).to_owned()).collect(),
            query: None,
            headers: Vec::new(),
            body: Bytes::new(),
        }
    }

    pub(crate) fn post(operation: Operation, path: &[&str]) -> Request {
        Request { method: Method::POST, ..Self::get(operation, path) }
    }
}

pub(crate) struct Request {
    pub(crate) operation: Operation,
    pub(crate) method: Method,
    /// Segments below the base URL. Each is escaped alone, so a reference cannot change the route.
    pub(crate) path: Vec<String>,
    pub(crate) query: Option<String>,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: Bytes,
}

impl Request {
    pub(crate) fn query(self, query: &str) -> Self {
        Self { query: Some(query.to_owned()), ..self }
    }

    pub(crate) fn header(mut self, name: &'static str, value: Option<&str>) -> Self {
        self.headers.extend(value.map(|value| (name, value.to_owned())));
        self
    }

    pub(crate) fn body(self, content_type: &str, body: String) -> Self {
        Self { body: body.into(), ..self.header("content-type", Some(content_type)) }
    }

    pub(crate) fn json(self, body: &serde_json::Value) -> Self {
        self.body("application/json", body.to_string())
    }

    pub(crate) fn reading<T>(self, read: impl Fn(&Response<Bytes>) -> Option<T> + Send + Sync + 'static) -> Call<T> {
        Call { request: self, read: Box::new(read), may_be_gone: false }
    }

    pub(crate) fn reading_json<Wire: DeserializeOwned, T>(
        self,
        convert: impl Fn(Wire) -> Option<T> + Send + Sync + 'static,
    ) -> Call<T> {
        self.reading(move |reply| convert(serde_json::from_slice(reply.body()).ok()?))
    }

    /// For calls that answer 204. A 200 with a page comes from a firewall.
    pub(crate) fn reading_nothing(self) -> Call<()> {
        self.reading(|reply| (reply.status() == http::StatusCode::NO_CONTENT).then_some(()))
    }
}
