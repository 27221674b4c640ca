//! What a context's filing is waiting for, so that an operator can be told.

use sluza_ksef::Group;
use sluza_limiter::Moment;

use crate::Message;

/// From the least to the most important to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitCause {
    Processing,
    Retry,
    BatchSpacing,
    /// KSeF is still checking the certificate.
    Login,
    Quota(Group),
    Pause(Group),
    Breaker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wait {
    pub cause: WaitCause,
    pub until: Moment,
}

/// What the holder of a context's lease publishes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WaitStatus {
    pub cause: WaitCause,
    pub until: Moment,
    /// How the context's last call failed, if it did.
    pub last_failure: Option<Message>,
}

impl WaitStatus {
    pub fn new(Wait { cause, until }: Wait, last_failure: Option<Message>) -> Self {
        // After a failed poll, the wait is for the next try and not for KSeF.
        let is_retry = cause == WaitCause::Processing && last_failure.is_some();
        Self { cause: if is_retry { WaitCause::Retry } else { cause }, until, last_failure }
    }
}

impl WaitCause {
    /// Whether filing is slower than it normally is.
    pub fn is_delay(self) -> bool {
        !matches!(self, Self::Processing | Self::BatchSpacing)
    }

    /// As it is stored: a word, and after a space the limit group if there is one.
    pub fn code(self) -> String {
        match self {
            Self::Processing => "processing".into(),
            Self::Retry => "retry".into(),
            Self::BatchSpacing => "batch_spacing".into(),
            Self::Quota(group) => format!("quota {}", group.name()),
            Self::Pause(group) => format!("pause {}", group.name()),
            Self::Login => "login".into(),
            Self::Breaker => "breaker".into(),
        }
    }

    pub fn from_code(code: &str) -> Option<Self> {
        let group: Option<Group> = code.split_once(' ').and_then(|(_, name)| name.parse().ok());
        let with_group = group.into_iter().flat_map(|group| [Self::Quota(group), Self::Pause(group)]);
        let mut all = [Self::Processing, Self::Retry, Self::BatchSpacing, Self::Login, Self::Breaker]
            .into_iter()
            .chain(with_group);
        all.find(|cause| cause.code() == code)
    }
}
