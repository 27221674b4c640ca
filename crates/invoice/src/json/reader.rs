//! From JSON to the model. Every value is read from its own text, so no number passes through a float.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::problem::JsonPath;
use super::{Expected, Findings, JsonProblem, values};
use crate::finding::quote;
use crate::model::spec::Kind;
use crate::model::{Document, Field, FieldInfo, Record, Shape};
use crate::{FileProblem, Finding};

/// More than any record has, so that a wrong object is refused without being held whole.
const MAX_KEYS: usize = 1_000;
/// More than any list may have.
const MAX_ITEMS: usize = 50_001;

#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

/// One level of JSON, with the text of what is below it.
enum Level<'a> {
    Object(Vec<(Text<'a>, &'a RawValue)>),
    List(Vec<&'a RawValue>),
}

struct LevelVisitor;

impl<'a> Visitor<'a> for LevelVisitor {
    type Value = Level<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Level<'a>, A::Error> {
        let mut entries: Vec<(Text<'a>, &RawValue)> = Vec::with_capacity(16);
        while let Some(entry) = map.next_entry::<Text<'a>, &RawValue>()? {
            entries.extend((entries.len() < MAX_KEYS).then_some(entry));
        }
        Ok(Level::Object(entries))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Level<'a>, A::Error> {
        let mut items: Vec<&RawValue> = Vec::new();
        while let Some(item) = list.next_element::<&RawValue>()? {
            items.extend((items.len() < MAX_ITEMS).then_some(item));
        }
        Ok(Level::List(items))
    }
}

impl<'a> Deserialize<'a> for Level<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LevelVisitor)
    }
}

fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (text, has_errors)
}

pub fn is_json(bytes: &[u8]) -> bool {
    decode(&bytes[..bytes.len().min(1_000)]).0.trim_start().starts_with(['{', '['])
}

/// Tells an invoice, even one that is wrong or cut short, from other JSON such as Sluza's own results.
pub fn seems_to_be_invoice(bytes: &[u8]) -> bool {
    let text = decode(bytes).0;
    let has_key = |key: &str| text.split(&format!("\"{key}\"")).skip(1).any(|rest| rest.trim_start().starts_with(':'));
    let keys = ["number", "issue_date", "buyer", "lines", "corrects"].into_iter().filter(|key| has_key(key));
    is_json(bytes) && keys.count() >= 3 && !has_key("synced_at")
}

/// The findings are about single values. The error is for text that is not a JSON object at all.
pub(crate) fn read(bytes: &[u8]) -> Result<(Document, Findings), Finding> {
    let (text, has_errors) = decode(bytes);
    if has_errors {
        return Err(Finding::new(FileProblem::JsonNotUtf8).at(&*text, text.find('\u{fffd}').unwrap_or(0)));
    }
    let entries = match serde_json::from_str(&text) {
        Ok(Level::Object(entries)) => entries,
        Ok(Level::List(_)) => return Err(Finding::new(FileProblem::JsonList)),
        Err(error) => {
            let problem = FileProblem::MalformedJson { cause: quote(error.to_string()) };
            return Err(Finding::new(problem).on_line(error.line() as u32));
        }
    };
    let is_known = |key: &str| Document::default().info().fields.iter().any(|info| info.name == key);
    if entries.len() > 1 && !entries.iter().any(|(key, _)| is_known(&key.0)) {
        return Err(Finding::new(FileProblem::OtherFormat(crate::OtherFormat::Json)));
    }
    let is_verbatim = entries.iter().any(|(key, value)| key.0 == "verbatim" && value.get().trim_matches('"') == "true");
    let mut reader = Reader { is_verbatim, findings: Findings::default() };
    let mut document = Document::default();
    reader.record(&entries, &mut document, &JsonPath::Root);
    Ok((document, reader.findings))
}

struct Reader {
    is_verbatim: bool,
    findings: Findings,
}

/// The record's fields as JSON has them.
fn flat_fields(record: &mut dyn Record) -> Vec<(&'static FieldInfo, &mut dyn Field)> {
    let mut fields = Vec::with_capacity(record.info().fields.len());
    for (info, field) in record.info().fields.iter().zip(record.fields_mut()) {
        if info.spec.is_flat {
            fields.extend(field.add_record().into_iter().flat_map(flat_fields));
        } else {
            fields.push((info, field));
        }
    }
    fields
}

fn nearest<'a>(key: &str, known: impl Iterator<Item = &'a FieldInfo>) -> Option<String> {
    let key: String = key.chars().take(64).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    let likeness = |info: &FieldInfo| {
        let name = info.name.replace('_', "");
        let element = info.path.rsplit('/').next().unwrap_or_default().replace('_', "").to_lowercase();
        let is_part = key.len() > 2 && (name.contains(&key) || key.contains(&name));
        let bonus = if key == element || key == name { 2.0 } else { f64::from(u8::from(is_part)) / 4.0 };
        strsim::jaro_winkler(&key, &name) + bonus
    };
    let scored = known.map(|info| (likeness(info), info.name));
    let (likeness, name) = scored.reduce(|best, next| if next.0 > best.0 { next } else { best })?;
    (likeness > 0.7).then(|| name.to_owned())
}

impl Reader {
    fn record(&mut self, entries: &[(Text<'_>, &RawValue)], record: &mut dyn Record, path: &JsonPath<'_>) {
        let mut fields = flat_fields(record);
        let mut seen = 0_u64;
        for (Text(key), value) in entries {
            let place = JsonPath::Field(path, key);
            match fields.iter().position(|(info, _)| info.name == key) {
                // Editors use this key to find the JSON Schema.
                None if key == "$schema" => {}
                None if self.findings.is_full() => return,
                None => {
                    let nearest = nearest(key, fields.iter().map(|(info, _)| *info));
                    self.findings.add(place, JsonProblem::UnknownField { nearest });
                }
                Some(index) if seen & 1 << index != 0 => self.findings.add(place, JsonProblem::Repeated),
                Some(index) => {
                    seen |= 1 << index;
                    let (info, field) = &mut fields[index];
                    self.field(value, info, *field, &place);
                }
            }
        }
    }

    fn refuse(&mut self, value: &RawValue, expected: Expected, path: &JsonPath<'_>) {
        self.findings.add(path, values::invalid(value.get().trim_matches('"'), expected));
    }

    fn field(&mut self, value: &RawValue, info: &FieldInfo, field: &mut dyn Field, path: &JsonPath<'_>) {
        if value.get() == "null" {
            return;
        }
        if field.shape() != Shape::List {
            return self.item(value, info, field, path);
        }
        let Ok(Level::List(items)) = serde_json::from_str(value.get()) else {
            return self.refuse(value, Expected::List, path);
        };
        if items.len() > info.spec.max_items {
            return self.findings.add(path, JsonProblem::TooManyItems { max: info.spec.max_items });
        }
        for (index, item) in items.into_iter().enumerate() {
            self.item(item, info, field, &JsonPath::Index(path, index));
        }
    }

    fn item(&mut self, value: &RawValue, info: &FieldInfo, field: &mut dyn Field, path: &JsonPath<'_>) {
        if !matches!(info.spec.kind, Kind::Record | Kind::Sums) {
            match values::read(value, info.spec.kind, field.codes(), self.is_verbatim) {
                Ok(scalar) => scalar.into_iter().for_each(|scalar| field.add(scalar)),
                Err(problem) => self.findings.add(path, problem),
            }
            return;
        }
        let entries = match serde_json::from_str(value.get()) {
            Ok(Level::Object(entries)) => entries,
            _ => {
                self.refuse(value, Expected::Object, path);
                Vec::new()
            }
        };
        let record = field.add_record().expect("the field is declared to hold records");
        self.record(&entries, record, path);
        // Programs write an absent address as an object full of nulls. A buyer with no data is a consumer, though.
        if record.is_blank() && field.shape() == Shape::Optional && !self.is_verbatim && info.name != "buyer" {
            field.clear();
        }
    }
}
