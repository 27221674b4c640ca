//! An invoice's life in Sluza, from its submission to its final state.

pub mod admission;
pub mod cancellation;
pub mod corrections;
pub mod deadlines;
mod feed;
pub mod offline;
mod qr_codes;
mod query;
mod record;
pub mod references;
mod replacement;
pub mod retry;
pub mod size;
mod state;
mod submission;

pub use self::feed::{ChangeKind, ChangeRecord};
pub use self::qr_codes::{ImageFormat, QrCode};
pub use self::query::{Filter, Page, Position};
#[cfg(test)]
pub(crate) use self::record::tests::record;
pub use self::record::{InvoiceRecord, Progress};
pub use self::state::{Acceptance, InvoiceChange, MAX_ATTEMPTS, State, Transition};
pub use self::submission::{Admission, Mode, Routing, Submission, SubmitOptions};
