//! What can be wrong with an invoice in JSON. `sluza_app::messages` has the wording.

use std::fmt::Display;

use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{FileProblem, Finding, FindingCode};

const MAX_FINDINGS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum JsonProblem {
    UnknownField {
        nearest: Option<String>,
    },
    Repeated,
    #[default]
    Missing,
    MissingOneOf {
        fields: Vec<String>,
    },
    NeededBy {
        field: String,
    },
    Excludes {
        field: String,
    },
    Invalid {
        value: String,
        expected: Expected,
    },
    NotAChoice {
        value: String,
        choices: Vec<String>,
    },
    AmbiguousNumber {
        value: String,
    },
    TooManyDecimals {
        value: String,
        max: u32,
    },
    OutOfRange {
        value: String,
        min: String,
        max: String,
    },
    TooLong {
        chars: usize,
        max: usize,
    },
    TooManyItems {
        max: usize,
    },
    ForbiddenCharacter {
        character: u32,
    },
    NipChecksum {
        value: String,
    },
    FutureDate {
        day: Date,
        today: Date,
    },
    Differs {
        given: Decimal,
        worked_out: Decimal,
    },
    /// The field has no meaning in an invoice of this type.
    NotForType {
        invoice_type: String,
    },
    NotForRate {
        vat_rate: String,
    },
    EndsBeforeStart,
    NotVerbatim,
    OnlyForeignCurrency,
    OnlyThirdParty,
    NoSeller,
    NoExemptionBasis,
    NoExemptLine,
    NoEuVatNumber {
        vat_rate: String,
    },
    TooLargeForSimplified,
    AdvancesExceedOrder {
        advances: Decimal,
        order: Decimal,
    },
    InvoiceNotFound,
    OriginalNeeded,
    NeverFiled {
        state: String,
    },
    OtherForm,
    StoredBytesChanged,
    WrongOriginal {
        found: String,
        needed: Option<String>,
    },
    ChangesOriginal {
        original: String,
    },
    StateUnknown {
        number: String,
    },
    NothingToCorrect,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Expected {
    #[default]
    Object,
    List,
    Text,
    Number,
    PositiveNumber,
    Boolean,
    Date,
    Time,
    Nip,
    InternalId,
    EuVat,
    EuPrefix,
    PolishPrefix,
    Country,
    Currency,
    Account,
    KsefNumber,
    Email,
    Swift,
    Krs,
    Regon,
    PaymentLink,
    PaymentId,
}

impl JsonProblem {
    pub(crate) fn code(&self) -> FindingCode {
        use JsonProblem as P;
        match self {
            P::UnknownField { .. } => FindingCode::UnknownField,
            P::Missing | P::MissingOneOf { .. } | P::NeededBy { .. } | P::NoSeller | P::OriginalNeeded => {
                FindingCode::MissingField
            }
            P::NoExemptionBasis | P::NoEuVatNumber { .. } => FindingCode::MissingField,
            P::TooManyItems { .. } => FindingCode::TooLarge,
            P::ForbiddenCharacter { .. } => FindingCode::ForbiddenCharacter,
            P::NipChecksum { .. } => FindingCode::NipChecksum,
            P::FutureDate { .. } => FindingCode::FutureDate,
            P::Differs { .. } | P::AdvancesExceedOrder { .. } => FindingCode::WrongSum,
            P::InvoiceNotFound
            | P::NeverFiled { .. }
            | P::OtherForm
            | P::StoredBytesChanged
            | P::WrongOriginal { .. } => FindingCode::InvalidReference,
            P::StateUnknown { .. } => FindingCode::InvalidReference,
            _ => FindingCode::InvalidValue,
        }
    }

    pub fn at(self, path: impl Display) -> Finding {
        Finding::new(FileProblem::Json { path: crate::finding::quote(path.to_string()), problem: self })
    }
}

/// The findings about one invoice, at most one for each place.
#[derive(Clone, Default)]
pub(crate) struct Findings(Vec<Finding>);

/// Whether `path` is `outer` or something within it.
fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

impl Findings {
    /// A value that could not be read is also missing afterwards, which is not worth saying.
    pub(crate) fn add(&mut self, path: impl Display, problem: JsonProblem) {
        if !self.is_full() {
            let path = path.to_string();
            if !self.0.iter().filter_map(Finding::path).any(|known| is_within(&path, known)) {
                self.0.push(problem.at(path));
            }
        }
    }

    pub(crate) fn has_any_within(&self, outer: &str) -> bool {
        self.is_full() || self.0.iter().filter_map(Finding::path).any(|known| is_within(known, outer))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.0.len() == MAX_FINDINGS
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn into_result(self) -> Result<(), Vec<Finding>> {
        if self.0.is_empty() { Ok(()) } else { Err(self.0) }
    }
}

/// A place in the JSON, such as `lines[2].name`. It is written out only for a finding.
#[derive(Clone, Copy)]
pub(crate) enum JsonPath<'a> {
    Root,
    Field(&'a JsonPath<'a>, &'a str),
    Index(&'a JsonPath<'a>, usize),
}

impl Display for JsonPath<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(Self::Root, name) => f.write_str(name),
            Self::Field(parent, name) => write!(f, "{parent}.{name}"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}
