//! Why a call to KSeF gave no result, in the terms that the rules need.

use sluza_ksef::{ErrorCode, Failure, ForbiddenReason, Refusal};

use crate::{CallMessage, Message};

#[derive(Clone, Debug)]
pub enum CallFailure {
    /// KSeF does not accept the context's credential, or it cannot be read. Nothing was sent.
    LoginDenied(Box<Message>),
    /// A batch cannot be delivered as it was packed. A new batch may succeed.
    BatchUnusable(CallMessage),
    /// Sluza could not get as far as a result, and changed nothing in KSeF. A later try may succeed.
    Transient { message: Box<Message>, trace_id: Option<String> },
    /// KSeF answered 403 to an access token that may be older than a grant. A new token may pass.
    OldToken(Failure),
    /// What KSeF or the network answered.
    Reply { failure: Failure, trace_id: Option<String> },
}

impl From<Failure> for CallFailure {
    fn from(failure: Failure) -> Self {
        Self::Reply { failure, trace_id: None }
    }
}

impl CallFailure {
    pub fn transient(message: impl Into<Box<Message>>) -> Self {
        Self::Transient { message: message.into(), trace_id: None }
    }

    pub fn reply(&self) -> Option<&Failure> {
        match self {
            Self::Reply { failure, .. } => Some(failure),
            _ => None,
        }
    }

    pub fn trace_id(&self) -> Option<&String> {
        match self {
            Self::Transient { trace_id, .. } | Self::Reply { trace_id, .. } => trace_id.as_ref(),
            _ => None,
        }
    }

    /// Whether KSeF refused the call with one of these codes.
    pub fn is(&self, codes: &[ErrorCode]) -> bool {
        self.reply().is_some_and(|failure| failure.is(codes))
    }

    /// Whether KSeF itself said no, so that the same call would be refused again for now.
    pub fn is_refusal(&self) -> bool {
        matches!(self.reply(), Some(Failure::Refused(_) | Failure::Forbidden { .. }))
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self.reply(), Some(Failure::Forbidden { .. }))
    }

    /// Whether the session belongs to another subject, as it does after a change of credential.
    pub fn is_foreign_session(&self) -> bool {
        self.reply().is_some_and(|failure| failure.is_forbidden(ForbiddenReason::InsufficientResourceAccess))
    }

    /// Whether KSeF gave no answer to the request itself.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Transient { .. }) || self.reply().is_some_and(Failure::is_transient)
    }

    /// Whether a write that failed this way has an unknown outcome, and must not be repeated.
    pub fn may_have_arrived(&self) -> bool {
        self.reply().is_some_and(Failure::may_have_arrived)
    }

    pub fn message(&self) -> Box<Message> {
        match self {
            Self::LoginDenied(message) | Self::Transient { message, .. } => message.clone(),
            Self::BatchUnusable(message) => message.clone().into(),
            Self::OldToken(failure) | Self::Reply { failure, .. } => CallMessage::from(failure).into(),
        }
    }
}

impl From<&Failure> for CallMessage {
    fn from(failure: &Failure) -> Self {
        match failure.clone() {
            Failure::NotSent(cause) => Self::NotSent { cause },
            Failure::MaybeSent(cause) => Self::NoUsableReply { cause },
            Failure::Foreign(status) => Self::ForeignReply { status },
            Failure::Throttled { .. } => Self::Throttled,
            Failure::Unauthorized => Self::Unauthorized,
            Failure::Forbidden { reason, text } => Self::Forbidden { reason, text },
            Failure::AddressChanged => Self::AddressChanged,
            Failure::SecurityBlock { incident_id } => Self::SecurityBlock { incident_id },
            Failure::Refused(Refusal { description, is_gone: true, .. }) => Self::Gone { text: description },
            Failure::Refused(Refusal { description, details, .. }) if details.is_empty() => {
                Self::Refused { text: description }
            }
            Failure::Refused(Refusal { description, details, .. }) => {
                Self::Refused { text: format!("{description} ({details})") }
            }
        }
    }
}
