//! Sync: keeping the archive, which is the local copy of the invoices that KSeF holds.

mod archive;
mod completeness;
mod cursor;
pub mod exports;
mod own_invoice;
mod policy;
pub mod repair;
mod sums;
mod verification;

pub use self::archive::{ArchiveFilter, Archived, ArchivedType, Import, InvoiceMetadata, Party, Role};
pub use self::completeness::{Completeness, CursorProgress, FIRST_DAY, Gap};
pub use self::cursor::{Cursor, DueCursor, RunningExport, SyncPlan};
pub use self::policy::{Coverage, CursorPolicy};
pub use self::sums::{Sum, Sums};
pub use self::verification::{Discrepancy, Findings, Named, OwnInvoice, Verdict, Verification};
