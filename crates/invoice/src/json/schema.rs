//! The JSON Schema of an invoice. It describes the usual spelling of each value, although Sluza reads more.

use serde_json::{Map, Value, json};

use crate::model::spec::{Format, Kind, Need};
use crate::model::{Document, Field, FieldInfo, Record, Shape};

/// A schema that stands alone.
pub fn json_schema() -> Value {
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "An invoice for Sluza",
        "$ref": "#/$defs/InvoiceDocument",
        "$defs": schema_definitions("#/$defs/"),
    })
}

/// `InvoiceDocument` and all that it refers to. References start with `prefix`.
pub fn schema_definitions(prefix: &str) -> Map<String, Value> {
    let mut definitions = Definitions { prefix, known: Map::new() };
    definitions.reference(&mut Document::default());
    definitions.known["InvoiceDocument"]["properties"]["$schema"] = json!({ "type": "string" });
    definitions.known
}

struct Definitions<'a> {
    prefix: &'a str,
    known: Map<String, Value>,
}

impl Definitions<'_> {
    fn reference(&mut self, record: &mut dyn Record) -> Value {
        let info = record.info();
        let name = format!("Invoice{}", info.name);
        let mut schema = json!({ "type": "object", "additionalProperties": false, "properties": {}, "required": [] });
        self.add_fields(record, &mut schema);
        if !info.doc.is_empty() {
            schema["description"] = info.doc.trim().into();
        }
        self.known.insert(name.clone(), schema);
        json!({ "$ref": format!("{}{name}", self.prefix) })
    }

    fn add_fields(&mut self, record: &mut dyn Record, schema: &mut Value) {
        for (info, field) in record.info().fields.iter().zip(record.fields_mut()) {
            if info.spec.is_flat {
                field.add_record().into_iter().for_each(|inner| self.add_fields(inner, schema));
                continue;
            }
            let mut property = self.item(info, field);
            if field.shape() == Shape::List {
                property = json!({ "type": "array", "items": property, "maxItems": info.spec.max_items });
            }
            let element = info.path.trim_end_matches("/*").rsplit('/').next().filter(|name| !name.is_empty());
            let source = element.map(|name| format!(" In FA(3): {name}.")).unwrap_or_default();
            property["description"] = format!("{}{source}", info.doc).trim().into();
            schema["properties"][info.name] = property;
            if let Some(required) = schema["required"].as_array_mut().filter(|_| info.spec.need == Need::Required) {
                required.push(info.name.into());
            }
        }
    }

    fn item(&mut self, info: &FieldInfo, field: &mut dyn Field) -> Value {
        match info.spec.kind {
            Kind::Text { format: Format::Listed(words, _), max_chars, .. } if words.len() > 100 => {
                json!({ "type": "string", "pattern": format!("^[A-Z]{{{max_chars}}}$") })
            }
            Kind::Text { format: Format::Pattern(pattern), .. } => {
                json!({ "type": "string", "pattern": format!("^({})$", pattern.definition().0) })
            }
            Kind::Text { format: Format::Line | Format::Paragraphs, max_chars, .. } => {
                json!({ "type": "string", "maxLength": max_chars })
            }
            Kind::Text { .. } => json!({ "type": "string" }),
            Kind::Number(limits) => {
                let fraction =
                    if limits.decimals == 0 { String::new() } else { format!(r"(\.[0-9]{{1,{}}})?", limits.decimals) };
                let pattern = format!("^-?[0-9]{{1,{}}}{fraction}$", limits.digits);
                json!({ "type": ["string", "number"], "pattern": pattern })
            }
            Kind::Date { .. } => json!({ "type": "string", "format": "date" }),
            Kind::Marker | Kind::YesNo => json!({ "type": "boolean" }),
            Kind::Code => {
                json!({ "type": "string", "enum": Vec::from_iter(field.codes().iter().map(|code| code.word)) })
            }
            Kind::Record | Kind::Sums => field.add_record().map(|inner| self.reference(inner)).unwrap_or_default(),
        }
    }
}
