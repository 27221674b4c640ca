//! Internal to Sluza. Reads Stripe's invoices and credit notes, and converts them to FA(3).
//!
//! Conversion is pure. It asks for missing facts with a [`Need`], and blocks what its rules do not cover.

mod api;
mod buyer;
mod convert;
mod document;
mod hold;
mod lines;
mod objects;
mod settings;
mod signature;
mod tax;

pub use api::Api;
pub use convert::{Conversion, Facts, Original};
pub use hold::{Hold, Need};
pub use objects::{Document, Kind, StripeEvent, TaxRate};
pub use settings::{AccountSettings, Settings};
pub use signature::is_signed;
