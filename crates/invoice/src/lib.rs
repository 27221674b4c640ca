//! Internal to Sluza. Reads, checks and builds invoice XML. No network, no clock.

mod amount;
mod calendar;
mod checker;
mod deadline;
pub mod files;
mod finding;
mod foreign;
mod form;
mod hash;
mod invoice;
mod markup;
mod nip;
pub mod qr;
pub mod readable;
mod rules;
pub mod sample;
mod schemas;
mod text;
mod xml;

pub use amount::{Amount, InvalidAmount};
pub use calendar::{business_day_before, in_warsaw, next_warsaw_midnight, parse_warsaw_time, warsaw_midnight};
pub use checker::{Checked, Checker, Repair};
pub use deadline::{Outage, OutageKind, deadline};
pub use finding::{ExpectedValue, FileProblem, Finding, FindingCode, OtherFormat, Repairable};
pub use form::{Form, FormSpec};
pub use hash::Hash;
pub use invoice::{Invoice, MAX_NUMBER_CHARS, differs_only_in_creation_time};
pub use nip::{InvalidNip, Nip};
pub use rules::{HIGHEST_SIZE_LIMIT, MAX_BYTES_WITH_ATTACHMENT, is_discouraged};
pub use schemas::{SchemaFile, Schemas, SchemasError};
