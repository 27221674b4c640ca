//! The use cases on the invoices that Sluza files.

mod changes;
mod checking;
mod documents;
mod read;
mod retry_and_cancel;
mod submit;
mod submit_pending;
mod submit_result;
mod submitted_files;
mod waiters;
mod watch;
mod working;

pub use self::checking::Chunks;
pub(crate) use self::checking::in_background;
pub use self::documents::UpoFile;
pub(crate) use self::documents::intact;
pub use self::read::{History, InvoiceQuery};
pub use self::retry_and_cancel::Retried;
pub use self::submit::{SubmitRequest, Submitter};
pub use self::submit_result::SubmitResult;
pub use self::submitted_files::SubmittedFiles;
pub(crate) use self::waiters::Waiters;
pub use self::watch::Watch;
pub use self::working::FilingUpdate;
