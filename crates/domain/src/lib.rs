//! Internal to Sluza. Its types and rules, with no I/O and no clock.
//!
//! Every decision is a function of its arguments, so a test can call it with any state and any time.
//! The store and the engine read the facts, call a function here, and apply what it returns.

pub mod alerts;
mod api_key;
mod call_failure;
pub mod collective_id;
mod directory;
mod ids;
pub mod invoice;
mod message;
pub mod planning;
mod reason;
mod refusal;
pub mod search;
pub mod session;
pub mod sync;
mod telemetry;
pub mod tenants;
mod timing;
mod waiting;

pub use api_key::{ApiKey, KeyRights};
pub use call_failure::CallFailure;
pub use directory::{Directory, LogoSource};
pub use ids::{ContextId, CredentialId, InvoiceId, InvoiceKey, SessionId};
pub use invoice::{
    Acceptance, Admission, ChangeKind, ChangeRecord, DeadlineFilter, Filter, InvoiceChange, InvoiceRecord, Mode, Page,
    Position, Progress, State, Submission, SubmitOptions,
};
pub use message::{
    CallMessage, CollectiveMessage, ConflictAdvice, CredentialMessage, DiagnosisMessage, FilingMessage, Message,
    RequestMessage, StripeMessage, SyncMessage, TenantMessage,
};
pub use reason::{Reason, ReasonCode};
pub use refusal::{Dismissal, NewRefusal, Refusal, RefusalFilter};
pub use session::{AttemptRecord, AttemptUpdate, DuplicateOf, OpenAttempt, Outcome, Phase, Session, SessionKind};
pub use sluza_ksef::{InvoiceRef, KsefNumber, SessionRef};
pub use telemetry::{Counts, Incident, Measure, MinuteTraffic, Notice, Recovery, Series, Total, Traffic, minute_of};
pub use timing::{Schedule, TIME_BUDGET, Timing};
pub use waiting::{InvoiceWait, QueuePlace, Wait, WaitCause, WaitStatus};
