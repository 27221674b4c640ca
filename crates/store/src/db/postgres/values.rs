//! Sluza's three types of value, to and from PostgreSQL's.

use std::error::Error;

use bytes::BytesMut;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::db::sql::{Columns, Params, Value};

type Failure = Box<dyn Error + Send + Sync>;

/// A parameter that can wait for its statement to be sent.
#[derive(Debug)]
pub(super) enum Bound {
    Null,
    Integer(i64),
    Text(String),
    Blob(Vec<u8>),
}

/// PostgreSQL refuses U+0000, which a file's name or one of KSeF's messages could hold.
pub(crate) fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

pub(super) fn bind(params: Params<'_>) -> Vec<Bound> {
    let bind = |value: Value<'_>| match value {
        Value::Null => Bound::Null,
        Value::Integer(integer) => Bound::Integer(integer),
        Value::Text(text) => Bound::Text(storable(text)),
        Value::Blob(blob) => Bound::Blob(blob.to_vec()),
    };
    params.iter().map(|param| bind(param.value())).collect()
}

impl ToSql for Bound {
    fn to_sql(&self, wanted: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(integer) if *wanted == Type::INT4 => i32::try_from(*integer)?.to_sql(wanted, out),
            Self::Integer(integer) => integer.to_sql_checked(wanted, out),
            Self::Text(text) => text.to_sql_checked(wanted, out),
            Self::Blob(blob) => blob.to_sql_checked(wanted, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(given: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
        Ok(match *given {
            Type::INT8 => Self::Integer(i64::from_sql(given, raw)?),
            Type::INT4 => Self::Integer(i32::from_sql(given, raw)?.into()),
            Type::BOOL => Self::Integer(bool::from_sql(given, raw)?.into()),
            Type::BYTEA => Self::Blob(raw),
            _ => Self::Text(str::from_utf8(raw)?),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(given: &Type) -> bool {
        [Type::INT8, Type::INT4, Type::BOOL, Type::BYTEA, Type::TEXT].contains(given)
    }
}

impl Columns for Row {
    fn name(&self, index: usize) -> Option<&str> {
        self.columns().get(index).map(tokio_postgres::Column::name)
    }

    fn get(&self, index: usize) -> Option<Value<'_>> {
        self.try_get(index).ok()
    }
}
