//! Who may call Sluza, and how much each context may call KSeF.

mod keys;
pub(crate) mod limits;
mod logins;
pub(crate) mod paced;
mod pdf_links;
mod quotas;
mod token_expiries;
