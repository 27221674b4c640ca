//! Listing and counting invoices a page at a time, in the order of their submission.

use jiff::civil::Date;
use sluza_domain::search::{NumberSearch, fold};
use sluza_domain::{DeadlineFilter, Filter, InvoiceRecord, Page, Position, State};
use sluza_invoice::in_warsaw;

use super::corrections::UNREPLACED;
use super::invoices::{SELECT_INVOICE, read_invoice};
use super::rejections::UNRESOLVED;
use crate::Store;
use crate::db::conditions::{Conditions, Order, Part};
use crate::db::number_index::{self, Table};
use crate::db::search_keys::INVOICE_NUMBER;
use crate::db::sql::{Db, Param};
use crate::db::values::names;
use crate::error::Result;

/// With fewer matches than this, the index of KSeF numbers picks the rows. With more, any order soon fills a page.
const RARE: usize = 5_000;

/// Which rows a listing reads, and through which index.
enum Route {
    /// No text is searched for.
    Filter,
    Whole {
        typed: String,
        upper: String,
    },
    /// The ranges of keys that the index of numbers points to, in ascending order.
    NumberPart {
        part: Part,
        ranges: Vec<[i64; 2]>,
    },
    KsefPart {
        part: Part,
        is_rare: bool,
    },
}

struct Listing<'a> {
    filter: &'a Filter,
    today: Date,
    route: Route,
}

/// SQL that is true if the listed row meets a condition on `o`.
fn listed_row_is(condition: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM invoices o WHERE o.seq = invoices.seq AND {})",
        condition.replace("o.state", "o.state || ''")
    )
}

impl<'a> Listing<'a> {
    /// A search finds whole numbers if the filter leaves any, then parts of invoice numbers, then of KSeF numbers.
    fn plan(db: &Db<'_>, filter: &'a Filter, today: Date) -> Result<Self> {
        let by = |route: Route| Self { filter, today, route };
        let Some(search @ NumberSearch { text, is_partial }) = &filter.search else { return Ok(by(Route::Filter)) };
        let whole = by(Route::Whole { typed: text.clone(), upper: text.to_uppercase() });
        if !is_partial && whole.count(db, 1)? > 0 {
            return Ok(whole);
        }
        let folded = fold(text);
        let found = number_index::candidates(db, Table::Invoices, &folded)?;
        let ranges = found.iter().map(|keys| [*keys.start(), *keys.end()]).collect();
        let in_numbers = by(Route::NumberPart { part: Part::new(&folded), ranges });
        match search.ksef_part().map(|part| Part::new(&part)) {
            Some(part) if in_numbers.count(db, 1)? == 0 => {
                let mut matching = Conditions::default();
                matching.add("ksef_number IS NOT NULL AND ksef_number LIKE ?", &[&part]);
                let is_rare = matching.count(db, "invoices", RARE)? < RARE;
                Ok(by(Route::KsefPart { part, is_rare }))
            }
            _ => Ok(in_numbers),
        }
    }

    fn common_conditions(&self) -> Conditions<'_> {
        let (filter, mut conditions) = (self.filter, Conditions::default());
        conditions.add_if("created_at >= ?", &filter.since);
        conditions.add_if("created_at < ?", &filter.before);
        conditions.add_if("number = ?", &filter.number);
        conditions.add_if("ksef_number = ?", &filter.ksef_number);
        conditions.add_if("source_id = ?", &filter.source_id);
        conditions.add_if("state = ?", &filter.state);
        conditions.add_if("reason_code = ?", &filter.reason_code);
        let is_unfiled = || format!("state IN ({}) OR {}", names(&State::UNFILED), listed_row_is(UNREPLACED));
        if filter.only_unresolved {
            conditions.add(&format!("({} OR {})", is_unfiled(), listed_row_is(UNRESOLVED)), &[]);
        }
        if let Some(deadline) = &filter.deadline {
            conditions.add(&format!("({}) AND issued_on < ?", is_unfiled()), &[&self.today]);
            match deadline {
                DeadlineFilter::On(day) => conditions.add("deadline = ?", &[day]),
                DeadlineFilter::Missed => conditions.add("deadline < ?", &[&self.today]),
            }
        }
        conditions
    }

    /// One set of conditions for each query that it takes.
    fn queries(&self) -> Vec<Conditions<'_>> {
        let (filter, conditions) = (self.filter, self.common_conditions());
        let has_name = [&filter.number, &filter.ksef_number, &filter.source_id].iter().any(|name| name.is_some());
        let mut picked = conditions.clone();
        // Appending '' keeps the databases from reading all of a context's invoices.
        filter.contexts.iter().for_each(|contexts| picked.add_one_of("context || ''", contexts));
        match &self.route {
            Route::Whole { typed, upper } => {
                let keys = ["id = ?", "source_id = ?", "number = ?", "number = ?", "ksef_number = ?"]
                    .map(|term| format!("SELECT seq FROM invoices WHERE {term}"));
                let params: [&dyn Param; 5] = [typed, typed, typed, upper, upper];
                vec![picked.and(&format!("seq IN ({})", keys.join(" UNION ALL ")), &params)]
            }
            Route::NumberPart { part, ranges } => {
                let all = picked.and(&format!(r"{INVOICE_NUMBER} LIKE ? ESCAPE '\'"), &[part]);
                ranges.iter().map(|[first, last]| all.and("seq BETWEEN ? AND ?", &[first, last])).collect()
            }
            Route::KsefPart { part, is_rare: true } => {
                let term = "seq IN (SELECT seq FROM invoices WHERE ksef_number IS NOT NULL AND ksef_number LIKE ?)";
                vec![picked.and(term, &[part])]
            }
            Route::KsefPart { part, .. } => self.in_order(conditions.and("ksef_number LIKE ?", &[part])),
            Route::Filter if has_name => vec![picked],
            Route::Filter => self.in_order(conditions),
        }
    }

    /// These literals select the listing's own partial indexes, which no other query should use.
    fn in_order<'b>(&'b self, conditions: Conditions<'b>) -> Vec<Conditions<'b>> {
        let Filter { contexts, state, only_unresolved, deadline, reason_code, .. } = self.filter;
        let is_unfiled = *only_unresolved || deadline.is_some() || reason_code.is_some();
        if state.map_or(is_unfiled, |state| state != State::Accepted) {
            return conditions.and("state <> 'accepted'", &[]).for_each_context("context = ?", contexts.as_deref());
        }
        conditions.and("size > 0", &[]).by_index_of_context("context", contexts.as_deref())
    }

    fn count(&self, db: &Db<'_>, limit: usize) -> Result<usize> {
        let add = |count: usize, query: &Conditions<'_>| {
            Ok(if count < limit { (count + query.count(db, "invoices", limit)?).min(limit) } else { count })
        };
        // Recent invoices are the likeliest matches.
        self.queries().iter().rev().try_fold(0, add)
    }

    fn select(&self, db: &Db<'_>, page: Page) -> Result<Vec<InvoiceRecord>> {
        let is_by_key = matches!(self.route, Route::NumberPart { .. });
        let columns: &[&str] = if is_by_key { &["seq"] } else { &["created_at", "seq"] };
        let (sign, order) =
            if page.is_newest_first { ('<', Order::Falling(columns)) } else { ('>', Order::Rising(columns)) };
        let mut queries = self.queries();
        if page.is_newest_first {
            queries.reverse();
        }
        let mut found = Vec::new();
        for mut query in queries {
            match &page.after {
                Some(Position(_, key)) if is_by_key => query.add(&format!("seq + 0 {sign} ?"), &[key]),
                Some(Position(at, key)) => query.add(&format!("(created_at, seq) {sign} (?, ?)"), &[at, key]),
                None => {}
            }
            found.extend(query.select(db, SELECT_INVOICE, order, page.size, read_invoice)?);
            if !is_by_key {
                found.sort_by_key(InvoiceRecord::position);
                if page.is_newest_first {
                    found.reverse();
                }
            }
            found.truncate(page.size);
            if is_by_key && found.len() == page.size {
                break;
            }
        }
        Ok(found)
    }
}

impl Store {
    pub async fn list(&self, filter: &Filter, page: Page) -> Result<Vec<InvoiceRecord>> {
        let filter = filter.clone();
        self.scan(move |db, now| Listing::plan(db, &filter, in_warsaw(now.wall).date())?.select(db, page)).await
    }

    /// The number of matches, counted no further than `limit`.
    pub async fn count(&self, filter: &Filter, limit: usize) -> Result<usize> {
        let filter = filter.clone();
        self.scan(move |db, now| Listing::plan(db, &filter, in_warsaw(now.wall).date())?.count(db, limit)).await
    }
}
