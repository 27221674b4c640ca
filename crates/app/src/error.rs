//! Why a use case did not happen.

use sluza_domain::{Message, Reason, ReasonCode, RequestMessage};
use sluza_store::StoreError;

use crate::messages::{Audience, Wording};

pub(crate) type Result<T> = std::result::Result<T, AppError>;

/// Its `Display` is worded for the command line.
#[derive(Debug, thiserror::Error)]
pub enum AppError {
    #[error("{}", .0.words(Audience::COMMAND_LINE))]
    Refused(Reason),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] std::io::Error),
}

/// A setting that Sluza cannot start with.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub(crate) String);

impl AppError {
    pub(crate) fn new(code: ReasonCode, message: impl Into<Message>) -> Self {
        Self::Refused(Reason::new(code, message))
    }

    pub(crate) fn not_found(message: impl Into<Message>) -> Self {
        Self::new(ReasonCode::NotFound, message)
    }

    pub fn bad_request(message: impl Into<Message>) -> Self {
        Self::new(ReasonCode::BadRequest, message)
    }

    /// A cursor names a row. One that names none is the caller's mistake, and not a missing page.
    pub(crate) fn about_cursor(self) -> Self {
        match self {
            Self::Refused(Reason { code: ReasonCode::NotFound, .. }) => {
                Self::bad_request(RequestMessage::UnknownCursor)
            }
            other => other,
        }
    }
}

impl From<Reason> for AppError {
    fn from(reason: Reason) -> Self {
        Self::Refused(reason)
    }
}
