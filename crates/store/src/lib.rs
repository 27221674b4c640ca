//! Internal to Sluza. Reads and writes its durable state, on SQLite or PostgreSQL.
//!
//! Each public method is one transaction. The store has no rules of its own. It records what `sluza_domain`
//! decides, and refuses a write whose lease has ended or whose expected state has changed.

mod archive;
mod collective_ids;
mod db;
mod disk;
mod error;
mod filing;
mod outbox;
mod pruning;
mod store;
mod telemetry;
mod tenants;
mod upgrading;

pub use db::clock::{HostClock, SystemClock};
pub use db::executor::{InlineDatabase, lower_thread_priority};
pub use db::moving::Moved;
pub use db::postgres::DatabaseUrl;
pub use disk::disk_space;
pub use error::StoreError;
pub use filing::drafts::{DraftResult, Settlement};
pub use filing::json_drafts::{JsonDraft, JsonDraftResult};
pub use filing::leases::{ContextWork, Lease};
pub use filing::nodes::OtherNodes;
pub use filing::queue::BatchClaim;
pub use filing::sources::{DraftSource, NewDraft, SourceUpdate};
pub use filing::stripe_problems::NewRefund;
pub use outbox::changes::Change;
pub use outbox::deliveries::{Delivery, Feed, NewDelivery};
pub use store::Store;
pub use tenants::audit::AuditFilter;
pub use tenants::contexts::ContextWrite;
pub use tenants::keys::KeyAddition;
pub use tenants::limits::CachedLimits;
pub use tenants::paced::{PacedCaller, PacedQuota};
