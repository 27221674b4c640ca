//! Which invoices a listing shows, and in which order.

use jiff::Timestamp;
use jiff::civil::Date;

use crate::search::NumberSearch;
use crate::{ContextId, InvoiceKey, InvoiceRecord, ReasonCode, State};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// `None` stands for all contexts.
    pub contexts: Option<Vec<ContextId>>,
    pub state: Option<State>,
    /// Only invoices submitted at or after this time.
    pub since: Option<Timestamp>,
    /// Only invoices submitted before this time.
    pub before: Option<Timestamp>,
    pub number: Option<String>,
    pub ksef_number: Option<String>,
    pub source_id: Option<String>,
    /// An id, a source id, or the whole or a part of an invoice number or a KSeF number.
    pub search: Option<NumberSearch>,
    pub reason_code: Option<ReasonCode>,
    /// Only invoices that are still to be filed, and rejected ones that are neither replaced nor dismissed.
    pub only_unresolved: bool,
    /// Only invoices that are unfiled after their day of issue, and have such a deadline.
    pub deadline: Option<DeadlineFilter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeadlineFilter {
    On(Date),
    Missed,
}

#[derive(Clone, Copy, Debug)]
pub struct Page {
    /// The last invoice of the previous page.
    pub after: Option<Position>,
    pub is_newest_first: bool,
    pub size: usize,
}

/// An invoice's place in the order of submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub Timestamp, pub InvoiceKey);

impl Page {
    pub const ALL: Self = Self::first(usize::MAX);

    /// The oldest invoices.
    pub const fn first(size: usize) -> Self {
        Self { after: None, is_newest_first: false, size }
    }
}

impl InvoiceRecord {
    pub fn position(&self) -> Position {
        Position(self.created_at, self.key)
    }
}
