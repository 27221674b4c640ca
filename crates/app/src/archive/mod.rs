//! The use cases on the archive, which is the local copy of the invoices that KSeF holds.

mod export;
mod query;
mod read;
mod sync;

pub use self::query::ArchiveQuery;
pub use self::sync::{SyncRequest, SyncUpdate, SyncWait};
