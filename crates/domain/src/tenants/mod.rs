//! Taxpayers that are managed while Sluza runs, with their secrets, certificates, webhooks and audit log.

mod addresses;
mod audit;
mod enrolment;
pub mod identifier;
mod stored_context;
mod webhook;

pub use self::addresses::{is_local_name, is_public};
pub use self::audit::{Action, Actor, AuditEntry, AuditRecord};
pub use self::enrolment::{Enrolment, EnrolmentStep, is_due_for_renewal};
pub use self::stored_context::{
    ContextSettings, ContextSync, Lifecycle, SealedSecret, SecretPurpose, StoredContext, check_may_erase,
};
pub use self::webhook::{DeliveryFailure, FeedPlaces, StoredWebhook};

/// Whether the text can name a context or a key.
pub fn is_fit_name(name: &str, max_chars: usize) -> bool {
    (1..=max_chars).contains(&name.chars().count()) && !name.contains(char::is_control)
}
