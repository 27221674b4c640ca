//! The limits of fields, as the ministry's schemas set them.

use super::countries;
use crate::json::Expected;

#[derive(Clone, Copy)]
pub(crate) struct Spec {
    pub(crate) kind: Kind,
    pub(crate) need: Need,
    pub(crate) max_items: usize,
    /// An element that holds `1` before the value, or before a list's first.
    pub(crate) marker: Option<&'static str>,
    /// An element that holds `1` if there is no value.
    pub(crate) otherwise: Option<&'static str>,
    /// JSON has this record's fields among its parent's.
    pub(crate) is_flat: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Optional,
    Required,
    /// The schema demands it, but Sluza works it out unless the invoice is verbatim.
    WorkedOut,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Text {
        min_chars: usize,
        max_chars: usize,
        format: Format,
    },
    Number(NumberLimits),
    Date {
        earliest: (i16, i8),
    },
    /// `1`, or no element.
    Marker,
    /// `1` or `2`.
    YesNo,
    Code,
    Record,
    /// The records of `totals.by_rate`, whose elements are named after their rates.
    Sums,
}

#[derive(Clone, Copy)]
pub(crate) struct NumberLimits {
    pub(crate) digits: u32,
    pub(crate) decimals: u32,
    /// It is padded to this many decimals, unless the invoice is verbatim.
    pub(crate) usual_decimals: u32,
    pub(crate) min: Option<u32>,
    pub(crate) max: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    /// Runs of white space count as one space.
    Line,
    /// White space counts as it is.
    Paragraphs,
    Nip,
    /// XML has the prefix and the rest in two elements.
    EuVat,
    Account,
    Time {
        earliest: &'static str,
    },
    /// One of these words.
    Listed(&'static str, Expected),
    Pattern(Pattern),
}

#[derive(Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub(crate) enum Pattern {
    InternalId,
    KsefNumber,
    Email,
    Swift,
    Krs,
    Regon,
    PaymentLink,
    PaymentId,
}

impl Pattern {
    pub(crate) fn definition(self) -> (&'static str, Expected) {
        match self {
            Self::InternalId => (r"[1-9]([0-9][1-9]|[1-9][0-9])[0-9]{7}-[0-9]{5}", Expected::InternalId),
            Self::KsefNumber => (
                concat!(
                    r"([1-9]([0-9][1-9]|[1-9][0-9])[0-9]{7}|M[0-9]{9}|[A-Z]{3}[0-9]{7})-",
                    r"(20[2-9][0-9]|2[1-9][0-9]{2}|[3-9][0-9]{3})(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])",
                    r"-[0-9A-F]{6}-?[0-9A-F]{6}-[0-9A-F]{2}"
                ),
                Expected::KsefNumber,
            ),
            Self::Email => (".+@.+", Expected::Email),
            Self::Swift => ("[A-Z]{6}[A-Z0-9]{2}([A-Z0-9]{3})?", Expected::Swift),
            Self::Krs => ("[0-9]{10}", Expected::Krs),
            Self::Regon => ("[0-9]{9}|[0-9]{14}", Expected::Regon),
            Self::PaymentLink => (
                concat!(
                    r"https?://([a-zA-Z0-9][a-zA-Z0-9-]*\.)+[a-zA-Z]{2,}(:[0-9]{1,5})?(/[^ ?#]*)?",
                    r"\?([^# ]*&)?IPKSeF=[0-9]{3}[a-zA-Z0-9]{10}(&[^# ]*)?(#.*)?"
                ),
                Expected::PaymentLink,
            ),
            Self::PaymentId => ("[0-9]{3}[a-zA-Z0-9]{10}", Expected::PaymentId),
        }
    }
}

impl Spec {
    const fn new(kind: Kind) -> Self {
        Self { kind, need: Need::Optional, max_items: 1, marker: None, otherwise: None, is_flat: false }
    }

    pub(super) const fn required(self) -> Self {
        Self { need: Need::Required, ..self }
    }

    pub(super) const fn worked_out(self) -> Self {
        Self { need: Need::WorkedOut, ..self }
    }

    pub(super) const fn up_to(self, max_items: usize) -> Self {
        Self { max_items, ..self }
    }

    pub(super) const fn after(self, marker: &'static str) -> Self {
        Self { marker: Some(marker), ..self }
    }

    pub(super) const fn otherwise(self, marker: &'static str) -> Self {
        Self { otherwise: Some(marker), ..self }
    }
}

pub(super) const fn without_raw_prefix(name: &str) -> &str {
    if matches!(name.as_bytes(), [b'r', b'#', ..]) { name.split_at(2).1 } else { name }
}

const fn formatted(format: Format, max_chars: usize) -> Spec {
    Spec::new(Kind::Text { min_chars: 1, max_chars, format })
}

pub(super) const fn text(max_chars: usize) -> Spec {
    formatted(Format::Line, max_chars)
}

pub(super) const fn pattern(pattern: Pattern) -> Spec {
    let max_chars = if matches!(pattern, Pattern::Email) { 255 } else { 512 };
    formatted(Format::Pattern(pattern), max_chars)
}

pub(super) const fn time(earliest: &'static str) -> Spec {
    formatted(Format::Time { earliest }, 64)
}

const fn number(digits: u32, decimals: u32, usual_decimals: u32, min: Option<u32>, max: Option<u32>) -> Spec {
    Spec::new(Kind::Number(NumberLimits { digits, decimals, usual_decimals, min, max }))
}

pub(crate) const EARLIEST_CREATION: &str = "2025-09-01T00:00:00Z";
pub(crate) const MAX_LINES: usize = 10_000;

pub(super) const TEXT: Spec = text(256);
pub(super) const LONG_TEXT: Spec = text(512);
pub(super) const CELL: Spec = Spec::new(Kind::Text { min_chars: 0, max_chars: 256, format: Format::Line });
pub(super) const PARAGRAPHS: Spec = formatted(Format::Paragraphs, 3_500);
pub(super) const NIP: Spec = formatted(Format::Nip, 10);
pub(super) const EU_VAT: Spec = formatted(Format::EuVat, 14);
pub(super) const ACCOUNT: Spec = Spec::new(Kind::Text { min_chars: 10, max_chars: 34, format: Format::Account });
pub(super) const COUNTRY: Spec = formatted(Format::Listed(countries::COUNTRIES, Expected::Country), 2);
pub(super) const CURRENCY: Spec = formatted(Format::Listed(countries::CURRENCIES, Expected::Currency), 3);
pub(super) const EU_PREFIX: Spec = formatted(Format::Listed(EU_PREFIXES, Expected::EuPrefix), 2);
pub(super) const POLISH_PREFIX: Spec = formatted(Format::Listed("PL", Expected::PolishPrefix), 2);
pub(crate) use countries::EU_PREFIXES;

pub(super) const AMOUNT: Spec = number(16, 2, 2, None, None);
/// A sum of amounts, which no element holds.
pub(super) const TOTAL: Spec = number(19, 2, 2, None, None);
pub(super) const PRICE: Spec = number(14, 8, 2, None, None);
pub(super) const QUANTITY: Spec = number(16, 6, 0, None, None);
pub(super) const EXCHANGE_RATE: Spec = number(16, 6, 0, None, None);
pub(super) const PERCENT: Spec = number(3, 6, 0, Some(0), Some(100));
pub(super) const ORDINAL: Spec = number(14, 0, 0, Some(1), None);
pub(super) const INTEGER: Spec = number(18, 0, 0, None, None);

pub(super) const DATE: Spec = Spec::new(Kind::Date { earliest: (2006, 1) });
pub(super) const PAYMENT_DATE: Spec = Spec::new(Kind::Date { earliest: (2016, 7) });
pub(super) const CONTRACT_DATE: Spec = Spec::new(Kind::Date { earliest: (1990, 1) });

pub(super) const MARKER: Spec = Spec::new(Kind::Marker);
pub(super) const YES_NO: Spec = Spec::new(Kind::YesNo);
pub(super) const CODE: Spec = Spec::new(Kind::Code);
pub(super) const RECORD: Spec = Spec::new(Kind::Record);
pub(super) const FLAT: Spec = Spec { is_flat: true, ..RECORD };
pub(super) const SUMS: Spec = Spec::new(Kind::Sums).up_to(16);
