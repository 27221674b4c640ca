//! Running SQL on either database. Nothing here knows what the tables mean.

pub(crate) mod clock;
pub(crate) mod compression;
pub(crate) mod conditions;
pub(crate) mod executor;
pub(crate) mod locks;
pub(crate) mod migrations;
pub(crate) mod moving;
pub(crate) mod number_index;
pub(crate) mod postgres;
pub(crate) mod search_keys;
pub(crate) mod sql;
pub(crate) mod sqlite;
pub(crate) mod values;
