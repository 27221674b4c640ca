//! An invoice's life in Sluza, from its submission to its final state.

pub mod admission;
pub mod cancellation;
pub mod corrections;
pub mod deadlines;
mod feed;
mod jpk;
pub mod offline;
pub mod payments;
mod qr_codes;
mod query;
mod record;
pub mod references;
pub mod rejection;
mod replacement;
pub mod retry;
pub mod size;
pub mod sources;
mod state;
mod submission;

pub use self::feed::{ChangeKind, ChangeRecord};
pub use self::jpk::JpkMarker;
pub use self::qr_codes::{ImageFormat, QrCode};
pub use self::query::{DeadlineFilter, Filter, Page, Position};
#[cfg(test)]
pub(crate) use self::record::tests::record;
pub use self::record::{InvoiceRecord, Progress};
pub use self::state::{Acceptance, InvoiceChange, MAX_ATTEMPTS, State, Transition};
pub use self::submission::{Admission, Mode, Routing, Submission, SubmitOptions};
