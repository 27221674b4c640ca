//! Listing invoices a page at a time, in the order of their submission.

use crate::db::number_index::{self, Table};
use crate::db::sql::Db;
use sluza_domain::InvoiceKey;
use sluza_domain::{Filter, InvoiceRecord, Page, Position, State};

use crate::Store;
use crate::db::conditions::{Conditions, Order, Part};
use crate::error::Result;
use crate::filing::invoices::{SELECT_INVOICE, read_invoice};

fn plain_conditions(filter: &Filter) -> Conditions<'_> {
    let mut conditions = Conditions::default();
    conditions.add_if("created_at >= ?", &filter.since);
    conditions.add_if("created_at < ?", &filter.before);
    conditions.add_if("number = ?", &filter.number);
    conditions.add_if("ksef_number = ?", &filter.ksef_number);
    conditions.add_if("source_id = ?", &filter.source_id);
    conditions.add_if("state = ?", &filter.state);
    conditions
}

/// Reads only the rows that the index of numbers points to, in the order of their keys.
fn with_number_part(db: &Db<'_>, filter: &Filter, part: &str, page: Page) -> Result<Vec<InvoiceRecord>> {
    let mut ranges = number_index::candidates(db, Table::Invoices, part)?;
    let mut keys = 0..=i64::MAX;
    let mut order = Order::Rising(&["seq"]);
    if page.is_newest_first {
        ranges.reverse();
        order = Order::Falling(&["seq"]);
    }
    if let Some(Position(_, InvoiceKey(after))) = page.after {
        keys = if page.is_newest_first { 0..=after - 1 } else { after + 1..=i64::MAX };
    }
    let pattern = Part::new(part);
    let mut found = Vec::new();
    for range in ranges {
        let (first, last) = (*range.start().max(keys.start()), *range.end().min(keys.end()));
        if first <= last && found.len() < page.size {
            let mut conditions = plain_conditions(filter);
            conditions
                .add(r"seq BETWEEN ? AND ? AND lower(number) LIKE lower(?) ESCAPE '\'", &[&first, &last, &pattern]);
            filter.contexts.iter().for_each(|contexts| conditions.add_one_of("context || ''", contexts));
            found.extend(conditions.select(db, SELECT_INVOICE, order, page.size - found.len(), read_invoice)?);
        }
    }
    Ok(found)
}

/// One set of conditions for each query that it takes.
fn conditions(filter: &Filter) -> Vec<Conditions<'_>> {
    let mut conditions = plain_conditions(filter);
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
        self.scan(move |db, _| {
            if let Some(part) = &filter.number_part {
                return with_number_part(db, &filter, part, page);
            }
            let (follows, order) = match page.is_newest_first {
                true => ("(created_at, seq) < (?, ?)", Order::Falling(&["created_at", "seq"])),
                false => ("(created_at, seq) > (?, ?)", Order::Rising(&["created_at", "seq"])),
            };

            let mut found = Vec::new();
            for mut conditions in conditions(&filter) {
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
