//! Internal to Sluza. Its use cases, each written once for every way in.
//!
//! A use case is a method of [`App`] that takes a [`Caller`] and authorises inside. Handlers have no
//! access to the store, so they cannot forget to. [`Workers`] run the use cases that nobody calls.

mod alerts;
mod app;
mod archive;
mod audit;
mod backup;
mod caller;
mod certificates;
mod collective_ids;
mod contexts;
mod conversion;
mod copy_on_write;
mod encryption;
mod error;
mod file_names;
mod housekeeping;
mod inbox;
mod invoices;
mod keys;
mod measurements;
pub mod messages;
mod nbp;
mod outages;
mod outbound;
mod paging;
mod pdf;
mod recent_reads;
mod refusals;
pub mod reports;
mod schemas;
mod secrets;
mod selftest;
mod shared_refresh;
pub mod spreadsheet;
mod stripe;
mod unused_store;
mod upo_files;
mod webhooks;
mod workers;

pub use alerts::check_alerts;
pub use app::App;
pub use archive::{ArchiveQuery, Export, SyncRequest, SyncUpdate, SyncWait, overall_verdict};
pub use audit::AuditQuery;
pub use backup::back_up;
pub use caller::Caller;
pub use certificates::{CertificateOwner, CertificateRequest, Issued};
pub use collective_ids::{CollectiveIdQuery, CollectiveIdRequest, RequestedCollectiveId};
pub use contexts::{
    CheckResult, ContextChange, ContextCheck, ContextCredentials, ContextExport, CredentialInput, CredentialReader,
    Intent, Quotas, Removal, Saved, SharedCredentials, encode_file,
};
pub use conversion::{CheckedFile, Converter, Input, PreviewError, Sources, Target};
pub use encryption::{KeySource, Resealed, new_encryption_key};
pub use error::{AppError, SetupError};
pub use file_names::portable_stem;
pub use invoices::{
    Chunks, FilingUpdate, History, InvoiceQuery, Retried, SubmitRequest, SubmitResult, SubmittedFiles, Submitter,
    UpoFile, Watch,
};
pub use keys::{LOGIN_LIFE, NewKey};
pub use measurements::Measurements;
pub use messages::{Audience, Channel, Language, Wording};
pub use nbp::Nbp;
pub use paging::{CountedPage, FeedPage, FeedQuery, ListPage, MAX_COUNT};
pub use pdf::{NamedFile, PdfLink};
pub use refusals::RefusalQuery;
pub use schemas::{SchemaFetchError, fetch_schemas, schema_host};
pub use secrets::{read_secret, read_variable};
pub use selftest::{SelfTest, SelfTestRow, check_selftest_url};
pub use sluza_store::StoreError;
pub use stripe::{Account, Backfill, Preview, Stripe, StripeAddresses, Unconverted};
pub use unused_store::UnusedStore;
pub use webhooks::{NewWebhook, Replay, WebhookSettings, check_webhooks};
pub use workers::{WorkerSettings, Workers};
