//! Listing invoices a page at a time, in the order in which Sluza was handed them.

use jiff::Timestamp;

use crate::conditions::{Conditions, Order, Part};
use crate::error::Result;
use crate::invoices::SELECT_INVOICE;
use crate::{InvoiceKey, InvoiceRecord, State, Store};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// `None` stands for all contexts.
    pub contexts: Option<Vec<String>>,
    pub state: Option<State>,
    /// Only invoices handed to Sluza at or after this time.
    pub since: Option<Timestamp>,
    /// Only invoices handed to Sluza before this time.
    pub before: Option<Timestamp>,
    pub number: Option<String>,
    pub ksef_number: Option<String>,
    pub source_id: Option<String>,
    /// A part of the number, in either case. No index helps with it.
    pub number_part: Option<Part>,
}

#[derive(Clone, Copy, Debug)]
pub struct Page {
    /// The last invoice of the page before.
    pub after: Option<Position>,
    pub is_newest_first: bool,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(Timestamp, InvoiceKey);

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

impl Filter {
    /// One set of conditions for each query that it takes.
    fn conditions(&self) -> Vec<Conditions<'_>> {
        let mut conditions = Conditions::default();
        conditions.add_if("created_at >= ?", &self.since);
        conditions.add_if("created_at < ?", &self.before);
        conditions.add_if("number = ?", &self.number);
        conditions.add_if("ksef_number = ?", &self.ksef_number);
        conditions.add_if("source_id = ?", &self.source_id);
        conditions.add_if("state = ?", &self.state);
        conditions.add_if(r"lower(number) LIKE lower(?) ESCAPE '\'", &self.number_part);
        if [&self.number, &self.ksef_number, &self.source_id].iter().any(|name| name.is_some()) {
            self.contexts.iter().for_each(|contexts| conditions.add_one_of("context", contexts));
            return vec![conditions];
        }
        // These literals unlock the listing's own indexes, which no other query may be drawn to.
        if self.state.is_some_and(|state| state != State::Accepted) {
            conditions.add("state <> 'accepted'", &[]);
            return conditions.for_each_context("context = ?", self.contexts.as_deref());
        }
        conditions.add("size > 0", &[]);
        conditions.by_index_of_context("context", self.contexts.as_deref())
    }
}

impl Store {
    pub async fn list(&self, filter: &Filter, page: Page) -> Result<Vec<InvoiceRecord>> {
        let filter = filter.clone();
        self.read(move |db, _| {
            let (follows, order) = match page.is_newest_first {
                true => ("(created_at, seq) < (?, ?)", Order::Falling(&["created_at", "seq"])),
                false => ("(created_at, seq) > (?, ?)", Order::Rising(&["created_at", "seq"])),
            };
            let mut found = Vec::new();
            for mut conditions in filter.conditions() {
                page.after.iter().for_each(|Position(created_at, key)| conditions.add(follows, &[created_at, key]));
                found.extend(conditions.select(db, SELECT_INVOICE, order, page.size, InvoiceRecord::read)?);
                found.sort_by_key(InvoiceRecord::position);
                if page.is_newest_first {
                    found.reverse();
                }
                found.truncate(page.size);
            }
            Ok(found)
        })
        .await
    }
}
