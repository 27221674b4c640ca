//! The content of an invoice, as plain Rust types.
//!
//! Each field is declared once, with its JSON name, its element and its limits. Reading and writing XML and JSON, the
//! JSON Schema and the PDF all walk these declarations, so none of them can leave a field out. Fields stand in the
//! order of their elements. Every value is optional here, since a file from a stranger may lack any of them.

#[macro_use]
mod declaration;

mod annotations;
mod attachment;
mod codes;
mod countries;
mod delivery;
mod document;
mod farmer;
mod lines;
mod parties;
mod payment;
mod receipt;
mod references;
pub(crate) mod spec;
mod totals;

pub use self::annotations::*;
pub use self::attachment::*;
pub use self::codes::*;
pub use self::declaration::{Code, Field, FieldInfo, Item, Record, RecordInfo, Shape};
pub(crate) use self::declaration::{Rule, Scalar};
pub use self::delivery::*;
pub use self::document::*;
pub use self::farmer::*;
pub use self::lines::*;
pub use self::parties::*;
pub use self::payment::*;
pub use self::receipt::*;
pub use self::references::*;
pub use self::totals::*;
