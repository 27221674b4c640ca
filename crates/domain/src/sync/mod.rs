//! Sync: keeping the archive, which is the local copy of the invoices that KSeF holds.

mod archive;
mod cursor;
pub mod exports;
mod policy;
pub mod repair;

pub use self::archive::{ArchiveFilter, Archived, Import, InvoiceMetadata, Party, Role};
pub use self::cursor::{Cursor, DueCursor, RunningExport, SyncPlan};
pub use self::policy::{Coverage, CursorPolicy};
