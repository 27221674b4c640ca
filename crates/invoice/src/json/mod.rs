//! Between the model and JSON.

mod problem;
mod reader;
mod schema;
mod structure;
mod values;
mod writer;

pub(crate) use self::problem::Findings;
pub use self::problem::{Expected, JsonProblem};
pub(crate) use self::reader::read;
pub use self::reader::{is_json, seems_to_be_invoice};
pub use self::schema::{json_schema, schema_definitions};
pub(crate) use self::structure::check_structure;
pub(crate) use self::writer::{write_compact, write_pretty};
