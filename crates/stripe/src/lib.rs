//! Internal to Sluza. Stripe's invoices and credit notes as FA(3), and Stripe's and NBP's APIs.
//!
//! Conversion is pure. What it lacks it asks for with a [`Need`], and what the rules do not cover it blocks.

mod api;
mod buyer;
mod convert;
mod fa3;
mod hold;
mod lines;
mod nbp;
mod objects;
mod settings;
mod signature;
mod tax;

pub use api::{Api, ApiError};
pub use convert::{Conversion, Facts, Original};
pub use hold::{Hold, Need};
pub use nbp::Nbp;
pub use objects::{Document, Kind, StripeEvent, TaxRate};
pub use settings::{AccountSettings, Seller, Settings};
pub use signature::is_signed;
