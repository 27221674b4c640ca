//! The invoices that one of Stripe's objects gives: its own, and the corrections that Sluza derives from it.
//!
//! A derived correction has a source id made from the object's, such as `in_1:credit` or `in_1:void`. Each source id
//! is stored once, so no correction is derived twice, however often an event comes.

use std::time::Duration;

use jiff::Timestamp;
use sluza_invoice::MAX_NUMBER_CHARS;

use crate::{ReasonCode, State};

/// Stripe's own ids never have it.
pub const SEPARATOR: char = ':';
/// It ends the source id of a reversal.
pub const REVERSAL: &str = ":void";
pub const CREDIT: &str = ":credit";
/// A void that has been known for longer is left to an operator, who may have corrected it in another program.
pub const REVERSED_UNASKED_WITHIN: Duration = Duration::from_secs(2 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The invoice or credit note itself.
    Object,
    /// The lines of an invoice that credit an earlier one, as a correction of that one.
    Credit,
    /// It takes back something that was voided.
    Reversal,
}

impl Part {
    pub fn of(source_id: &str) -> Self {
        match source_id.rfind(SEPARATOR).map(|at| &source_id[at..]) {
            Some(end) if end.starts_with(REVERSAL) => Self::Reversal,
            Some(end) if end.starts_with(CREDIT) => Self::Credit,
            _ => Self::Object,
        }
    }
}

/// The names of a derived correction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Derived {
    pub source_id: String,
    pub number: String,
}

fn with_suffix(number: &str, suffix: &str) -> String {
    number.chars().take(MAX_NUMBER_CHARS - suffix.len()).chain(suffix.chars()).collect()
}

impl Derived {
    pub fn reversal(source_id: &str, number: &str) -> Self {
        Self { source_id: format!("{source_id}{REVERSAL}"), number: with_suffix(number, "-ANUL") }
    }

    /// `index` counts the invoices that the object credits, from zero.
    pub fn credit(source_id: &str, number: &str, index: usize) -> Self {
        let ordinal = if index == 0 { String::new() } else { (index + 1).to_string() };
        let number = with_suffix(number, &format!("-KOR{ordinal}"));
        Self { source_id: format!("{source_id}{CREDIT}{ordinal}"), number }
    }
}

/// Stripe's id within a source id.
pub fn object_id(source_id: &str) -> &str {
    source_id.split_once(SEPARATOR).map_or(source_id, |(object, _)| object)
}

/// The source id of what a correction was derived from.
pub fn parent_id(source_id: &str) -> &str {
    source_id.rsplit_once(SEPARATOR).map_or(source_id, |(parent, _)| parent)
}

/// All about a stored source that can change the conversion of another. It is read again when a result is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceStatus {
    pub state: State,
    pub is_draft: bool,
    pub reason_code: Option<ReasonCode>,
    pub is_void: bool,
    pub paid_at: Option<Timestamp>,
}

impl SourceStatus {
    pub fn is_skipped_as(self, code: ReasonCode) -> bool {
        self.state == State::Skipped && self.reason_code == Some(code)
    }

    /// Of an invoice's reversal: whether it has fixed the invoice's sum at zero, so that nothing may change it again.
    pub fn has_zeroed(self) -> bool {
        (!self.is_draft && !self.state.frees_number()) || self.is_skipped_as(ReasonCode::NothingLeft)
    }

    pub fn was_voided_unfiled(self) -> bool {
        self.is_void && self.state.frees_number()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derived_id_tells_what_it_is_and_where_it_comes_from() {
        let second = Derived::credit("in_1", "A-1", 1);
        let reversal = Derived::reversal(&second.source_id, &second.number);
        assert_eq!((&*reversal.source_id, &*reversal.number), ("in_1:credit2:void", "A-1-KOR2-ANUL"));
        let parts = ["in_1", &second.source_id, &reversal.source_id].map(Part::of);
        assert_eq!(parts, [Part::Object, Part::Credit, Part::Reversal]);
        assert_eq!((object_id(&reversal.source_id), parent_id(&reversal.source_id)), ("in_1", "in_1:credit2"));
    }

    #[test]
    fn a_derived_number_is_never_too_long() {
        let number = Derived::reversal("in_1", &"ż".repeat(MAX_NUMBER_CHARS)).number;
        assert!(number.chars().count() == MAX_NUMBER_CHARS && number.ends_with("ż-ANUL"));
    }
}
