//! Sessions and attempts: the rules that make filing exactly-once.
//!
//! [`machine`] chooses what to do with a session next. The other modules say what each reply means.

use sluza_ksef::PackageFormat;

use crate::CredentialId;

mod attempt;
pub mod batch;
pub mod duplicates;
pub mod foreign;
mod listing;
pub mod machine;
pub mod online;
pub mod outcomes;
pub mod results;
#[cfg(test)]
mod testing;

use sluza_invoice::{Form, Hash};
use sluza_ksef::SessionRef;
use sluza_limiter::Moment;

pub use self::attempt::{AttemptRecord, AttemptUpdate, DuplicateOf, OpenAttempt, Outcome};
pub use self::listing::SessionListing;
use crate::{Schedule, SessionId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SessionKind {
    Online,
    Batch,
}

/// Phases only move forward, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// A batch has its invoices, but no session in KSeF.
    Packing,
    /// It takes sends or parts. A batch can still be abandoned safely.
    Open,
    /// The intent to close is recorded. From here on, KSeF may process a batch.
    Closing,
    /// KSeF is known to take no more invoices in it, and its result is awaited.
    Closed,
    /// Nothing more is asked about the session itself, but some of its attempts are still open.
    Final,
    Done,
}

/// It has no `Debug`, since it holds a key and signed links.
#[derive(Clone)]
pub struct Session {
    pub id: SessionId,
    pub kind: SessionKind,
    pub form: Form,
    /// Only a batch is offline as a whole.
    pub is_offline: bool,
    pub phase: Phase,
    /// Empty while a batch is being packed.
    pub reference: SessionRef,
    /// `None` before KSeF has it, and in a session that version 0.1.0 opened.
    pub opened_by: Option<CredentialId>,
    pub secret: [u8; 48],
    /// Only for a batch.
    pub format: PackageFormat,
    pub package_hash: Option<Hash>,
    /// JSON: where to upload each part.
    pub uploads: Option<String>,
    /// How many online sends were started in it.
    pub sent: u32,
    pub opened_at: Moment,
    pub expires_at: Option<Moment>,
    pub schedule: Schedule,
}
