//! Words and numbers in the reader's language.

mod codes;
mod fields;

use std::collections::HashMap;
use std::sync::LazyLock;

use rust_decimal::Decimal;
use sluza_invoice::model::Code;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, strum::EnumString, strum::VariantNames)]
pub enum Languages {
    #[default]
    #[serde(rename = "pl")]
    #[strum(serialize = "pl")]
    Polish,
    #[serde(rename = "en")]
    #[strum(serialize = "en")]
    English,
    #[serde(rename = "both")]
    #[strum(serialize = "both")]
    Both,
}

type Dictionary = LazyLock<HashMap<(&'static str, &'static str), (&'static str, &'static str)>>;

static FIELDS: Dictionary = LazyLock::new(|| {
    let key = |key: &'static str| key.split_once('.').unwrap_or(("", key));
    fields::LABELS.iter().map(|(name, english, polish)| (key(name), (*english, *polish))).collect()
});
static CODES: Dictionary =
    LazyLock::new(|| codes::WORDS.iter().map(|(word, english, polish)| (("", *word), (*english, *polish))).collect());

fn field_label(record: &'static str, field: &'static str) -> Option<(&'static str, &'static str)> {
    FIELDS.get(&(record, field)).or_else(|| FIELDS.get(&("", field))).copied()
}

impl Languages {
    pub(crate) fn say(self, english: &str, polish: &str) -> String {
        match self {
            Self::English => english.to_owned(),
            Self::Both if english != polish => {
                // The English repeats a prescribed phrase in brackets, which is needless beside the phrase itself.
                let own = english.strip_suffix(&format!(" ({polish})")).unwrap_or(english);
                format!("{polish} / {own}")
            }
            _ => polish.to_owned(),
        }
    }

    pub(crate) fn field(self, record: &'static str, field: &'static str) -> String {
        field_label(record, field).map_or_else(|| field.to_owned(), |(english, polish)| self.say(english, polish))
    }

    /// A code that has no words is a percentage.
    pub(crate) fn code(self, code: &'static Code) -> String {
        CODES
            .get(&("", code.word))
            .map_or_else(|| format!("{}%", code.word), |(english, polish)| self.say(english, polish))
    }

    /// With all its digits, and at least `decimals` after the point.
    pub(crate) fn number(self, number: Decimal, decimals: u32) -> String {
        let (separator, point) = if self == Self::English { (',', '.') } else { ('\u{a0}', ',') };
        let digits = sluza_invoice::money::with_decimals(number, decimals).to_string();
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let mut text = String::with_capacity(digits.len() + 4);
        for (index, digit) in whole.char_indices() {
            let starts_group = index > usize::from(whole.starts_with('-')) && (whole.len() - index) % 3 == 0;
            text.extend(starts_group.then_some(separator).into_iter().chain([digit]));
        }
        text.extend((!fraction.is_empty()).then_some(point));
        text + fraction
    }
}

#[cfg(test)]
mod tests {
    use sluza_invoice::model::{Document, FarmerInvoice, Receipt, Record};

    use super::*;

    /// Another test shows that the model has every element and code of the XSDs.
    fn assert_labelled(record: &mut dyn Record) {
        let name = record.info().name;
        for (info, field) in record.info().fields.iter().zip(record.fields_mut()) {
            let is_shown = !info.path.is_empty() || name == "RateSum" || info.name == "by_rate";
            assert!(!is_shown || field_label(name, info.name).is_some(), "{name}.{}", info.name);
            for code in field.codes().iter().filter(|_| name != "Column") {
                assert!(CODES.contains_key(&("", code.word)) || code.word.parse::<u8>().is_ok(), "{}", code.word);
            }
            field.add_record().into_iter().for_each(assert_labelled);
        }
    }

    #[test]
    fn every_element_and_code_has_a_label() {
        assert_labelled(&mut Document::default());
        assert_labelled(&mut FarmerInvoice::default());
        assert_labelled(&mut Receipt::default());
    }

    #[test]
    fn numbers_keep_every_digit() {
        let number = |languages: Languages, text: &str| languages.number(text.parse().expect("a number"), 2);
        assert_eq!(number(Languages::Polish, "-123456.5"), "-123\u{a0}456,50");
        assert_eq!(number(Languages::English, "1234.12345670"), "1,234.1234567");
    }
}
