//! Internal to Sluza. Reads Stripe's invoices and credit notes, and converts them to FA(3).
//!
//! Conversion is pure. It asks for missing facts with a [`Need`], and blocks what its rules do not cover.

mod api;
mod buyer;
mod convert;
mod credit_notes;
mod currency;
mod document;
mod hold;
mod lines;
mod objects;
mod refunds;
mod reversal;
mod settings;
mod signature;
mod tax;
mod write_back;

pub use api::Api;
pub use convert::{Conversion, Facts, Original, Scope};
pub use currency::display_amount;
pub use hold::{Hold, Need};
pub use objects::{Document, Kind, StripeEvent, TaxRate};
pub use refunds::{PaidInvoice, RefundedCharge};
pub use reversal::Reversal;
pub use settings::{AccountSettings, Settings};
pub use signature::is_signed;
pub use write_back::WriteBack;
