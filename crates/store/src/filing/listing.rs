//! Listing invoices a page at a time, in the order of their submission.

use sluza_domain::{Filter, InvoiceRecord, Page, Position, State};

use crate::Store;
use crate::db::conditions::{Conditions, Order, Part};
use crate::error::Result;
use crate::filing::invoices::{SELECT_INVOICE, read_invoice};

/// One set of conditions for each query that it takes.
fn conditions<'a>(filter: &'a Filter, number_part: &'a Option<Part>) -> Vec<Conditions<'a>> {
    let mut conditions = Conditions::default();
    conditions.add_if("created_at >= ?", &filter.since);
    conditions.add_if("created_at < ?", &filter.before);
    conditions.add_if("number = ?", &filter.number);
    conditions.add_if("ksef_number = ?", &filter.ksef_number);
    conditions.add_if("source_id = ?", &filter.source_id);
    conditions.add_if("state = ?", &filter.state);
    conditions.add_if(r"lower(number) LIKE lower(?) ESCAPE '\'", number_part);
    if [&filter.number, &filter.ksef_number, &filter.source_id].iter().any(|name| name.is_some()) {
        filter.contexts.iter().for_each(|contexts| conditions.add_one_of("context", contexts));
        return vec![conditions];
    }
    // These literals select the listing's own partial indexes, which no other query should use.
    if filter.state.is_some_and(|state| state != State::Accepted) {
        conditions.add("state <> 'accepted'", &[]);
        return conditions.for_each_context("context = ?", filter.contexts.as_deref());
    }
    conditions.add("size > 0", &[]);
    conditions.by_index_of_context("context", filter.contexts.as_deref())
}

impl Store {
    pub async fn list(&self, filter: &Filter, page: Page) -> Result<Vec<InvoiceRecord>> {
        let filter = filter.clone();
        self.read(move |db, _| {
            let (follows, order) = match page.is_newest_first {
                true => ("(created_at, seq) < (?, ?)", Order::Falling(&["created_at", "seq"])),
                false => ("(created_at, seq) > (?, ?)", Order::Rising(&["created_at", "seq"])),
            };
            let number_part = filter.number_part.as_deref().map(Part::new);
            let mut found = Vec::new();
            for mut conditions in conditions(&filter, &number_part) {
                page.after.iter().for_each(|Position(created_at, key)| conditions.add(follows, &[created_at, key]));
                found.extend(conditions.select(db, SELECT_INVOICE, order, page.size, read_invoice)?);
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
