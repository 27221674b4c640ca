//! The use cases on the archive, which is the local copy of the invoices that KSeF holds.

mod csv;
mod export;
mod month;
mod names;
mod package;
mod query;
mod read;
mod sync;
mod verification;
mod workbook;

pub use self::export::Export;
pub(crate) use self::export::damage_note;
pub use self::query::ArchiveQuery;
pub use self::sync::{SyncRequest, SyncUpdate, SyncWait};
pub use self::verification::overall_verdict;
