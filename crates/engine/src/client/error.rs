//! Why a call gave no result: either work on the context must stop, or the rules decide what follows.

use sluza_domain::{CallFailure, CallMessage, Message};
use sluza_ksef::ErrorCode;
use sluza_limiter::Moment;
use sluza_store::StoreError;

#[derive(Clone, Debug)]
pub(crate) enum CallError {
    Halt(Halt),
    Failed(CallFailure),
}

/// Why work on a context must stop here. What is stored is enough for any process to go on.
#[derive(Clone, Debug)]
pub(crate) enum Halt {
    Store(StoreError),
    Stopping,
    /// The lease is of more use to another context or process. The work can go on at `until`.
    GiveWay {
        until: Moment,
    },
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<Halt> for CallError {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        Self::Halt(error.into())
    }
}

impl From<CallFailure> for CallError {
    fn from(failure: CallFailure) -> Self {
        Self::Failed(failure)
    }
}

impl CallError {
    pub(crate) fn login_denied(why: impl Into<Box<Message>>) -> Self {
        CallFailure::LoginDenied(why.into()).into()
    }

    pub(crate) fn transient(why: impl Into<Box<Message>>) -> Self {
        CallFailure::transient(why).into()
    }

    pub(crate) fn is(&self, codes: &[ErrorCode]) -> bool {
        matches!(self, Self::Failed(failure) if failure.is(codes))
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Failed(failure) if failure.is_refusal())
    }

    pub(crate) fn is_foreign_session(&self) -> bool {
        matches!(self, Self::Failed(failure) if failure.is_foreign_session())
    }

    /// For a caller outside the engine, to whom a halt is one more reason to try later.
    pub(crate) fn into_failure(self) -> CallFailure {
        let message = self.message();
        self.unless_halt().unwrap_or_else(|_| CallFailure::transient(message))
    }

    /// Passes a halt on, and leaves a failure that the caller should handle.
    pub(crate) fn unless_halt(self) -> Result<CallFailure, Halt> {
        match self {
            Self::Halt(halt) => Err(halt),
            Self::Failed(failure) => Ok(failure),
        }
    }

    pub(crate) fn message(&self) -> Box<Message> {
        match self {
            Self::Halt(Halt::Store(error)) => CallMessage::StoreFailed { cause: error.to_string() }.into(),
            Self::Halt(Halt::GiveWay { .. }) => CallMessage::TimedOut.into(),
            Self::Halt(Halt::Stopping) => CallMessage::Stopping.into(),
            Self::Failed(failure) => failure.message(),
        }
    }
}
