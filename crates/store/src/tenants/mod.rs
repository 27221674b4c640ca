//! Who may call Sluza, and how much each context may call KSeF.

pub(crate) mod audit;
pub(crate) mod contexts;
mod enrolments;
mod erasure;
pub(crate) mod keys;
pub(crate) mod limits;
mod logins;
pub(crate) mod paced;
mod pdf_links;
mod quotas;
mod secrets;
mod token_expiries;
mod webhooks;
