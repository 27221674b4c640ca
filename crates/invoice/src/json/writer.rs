//! From the model to JSON. Numbers are written as strings, so that no reader turns them into floats.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::model::{Field, Item, Record, Shape};

/// These come first, for people who read the JSON. The rest keep the order of their elements.
const LEADING: [&str; 4] = ["verbatim", "type", "number", "issue_date"];

pub(crate) fn write_pretty(record: &dyn Record) -> String {
    serde_json::to_string_pretty(&Item::Record(record)).expect("the model is plain data") + "\n"
}

pub(crate) fn write_compact(record: &dyn Record) -> Vec<u8> {
    serde_json::to_vec(&Item::Record(record)).expect("the model is plain data")
}

struct List<'a>(&'a dyn Field);

impl Serialize for List<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.items())
    }
}

fn write_fields<M: SerializeMap>(record: &dyn Record, map: &mut M) -> Result<(), M::Error> {
    let mut entries: Vec<_> = record.entries().filter(|(_, field)| field.is_given()).collect();
    entries.sort_by_key(|(info, _)| LEADING.iter().position(|name| *name == info.name).unwrap_or(LEADING.len()));
    entries.into_iter().try_for_each(|(info, field)| match field.item(0) {
        Some(Item::Record(inner)) if info.spec.is_flat => write_fields(inner, map),
        _ if field.shape() == Shape::List => map.serialize_entry(info.name, &List(field)),
        item => map.serialize_entry(info.name, &item),
    })
}

impl Serialize for Item<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => serializer.serialize_str(text),
            Self::Number(number) => serializer.collect_str(number),
            Self::Date(day) => serializer.collect_str(day),
            Self::Flag(is_set) => serializer.serialize_bool(*is_set),
            Self::Code(code) => serializer.serialize_str(code.word),
            Self::Record(record) => {
                let mut map = serializer.serialize_map(None)?;
                write_fields(*record, &mut map)?;
                map.end()
            }
        }
    }
}
