//! The wording of every message, in English and Polish.
//!
//! Each `match` here is exhaustive, and `say!` takes both languages, so a message without a wording
//! does not compile. KSeF's own words are quoted as they came.

use sluza_domain::{Message, Reason, State};

/// Formats the sentence in the audience's language. Both may name local variables, as in `format!`.
macro_rules! say {
    ($audience:expr, $english:literal, $polish:literal $(, $name:ident = $value:expr)* $(,)?) => {{
        $(let $name = $value;)*
        match $audience.language {
            $crate::messages::Language::English => format!($english),
            $crate::messages::Language::Polish => format!($polish),
        }
    }};
}

pub mod alerts;
pub mod archive;
mod calls;
mod causes;
mod collective_ids;
mod completeness;
mod credentials;
mod diagnosis;
mod files;
mod filing;
mod groups;
mod json;
mod language;
mod reasons;
mod rejections;
mod remedies;
mod requests;
mod stripe;
mod sync;
mod tenants;
#[cfg(test)]
mod tests;
pub mod verification;
mod waits;

pub use self::groups::purpose_of_group;
pub use self::language::Language;

/// The way in that a reader uses. It decides which remedies the reader is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    /// Commands, and the logs that an operator reads.
    CommandLine,
    /// The HTTP API and webhooks.
    Api,
    Dashboard,
    Inbox,
}

#[derive(Clone, Copy, Debug)]
pub struct Audience {
    pub language: Language,
    pub channel: Channel,
}

pub trait Wording {
    fn words(&self, audience: Audience) -> String;
}

impl Channel {
    /// JSON, logs and the command line are always in English.
    pub const fn english(self) -> Audience {
        Audience { language: Language::English, channel: self }
    }
}

impl Audience {
    pub const COMMAND_LINE: Self = Channel::CommandLine.english();
}

impl Wording for Message {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::File(finding) => finding.words(to),
            Self::Call(message) => message.words(to),
            Self::Credential(message) => message.words(to),
            Self::Filing(message) => message.words(to),
            Self::Request(message) => message.words(to),
            Self::Sync(message) => message.words(to),
            Self::Stripe(message) => message.words(to),
            Self::Diagnosis(message) => message.words(to),
            Self::Tenant(message) => message.words(to),
            Self::Collective(message) => message.words(to),
        }
    }
}

impl Wording for Reason {
    fn words(&self, to: Audience) -> String {
        self.message.words(to)
    }
}

/// As the state is named in a sentence about an invoice.
impl Wording for State {
    fn words(&self, to: Audience) -> String {
        let polish = match self {
            Self::Waiting => "oczekująca",
            Self::Queued => "w kolejce",
            Self::Submitting => "w trakcie wysyłki",
            Self::Accepted => "przyjęta",
            Self::Rejected => "odrzucona",
            Self::Blocked => "zablokowana",
            Self::Cancelled => "anulowana",
            Self::Skipped => "pominięta",
        };
        to.language.pick(self.into(), polish).to_owned()
    }
}

fn list(names: &[impl ToString]) -> String {
    names.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
