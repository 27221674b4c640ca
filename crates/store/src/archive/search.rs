//! Searching the archive, by the date of issue.
//!
//! No one index suits both a rare and a common value. So each term that has an index is first counted,
//! up to a bound. A rare one picks the rows; if all are common, walking by date soon fills a page.

use jiff::civil::Date;
use sluza_domain::search::{NameSearch, NumberSearch, fold};
use sluza_domain::sync::{ArchiveFilter, Archived, Role, Sum, Sums};
use sluza_invoice::Amount;

use super::{COLUMNS, all_with_facts, read, roles};
use crate::Store;
use crate::db::conditions::{Conditions, Order, Part};
use crate::db::number_index::{self, Table};
use crate::db::sql::{Db, Param, Row};
use crate::error::Result;

const RARE: usize = 5_000;
/// These literals hold for every row. Each unlocks its own partial indexes, and so chooses the plan.
const BY_VALUE: &str = "synced_at > 0";
const BY_DATE: &str = "roles > 0";

/// SQL with a `?` for each of its parameters.
#[derive(Clone)]
struct Term<'a>(String, Vec<&'a dyn Param>);

/// The conditions of a search, and those of its terms that an index can answer.
#[derive(Clone, Default)]
struct Search<'a> {
    conditions: Conditions<'a>,
    indexed: Vec<Term<'a>>,
}

impl<'a> Search<'a> {
    fn add(&mut self, term: Term<'a>) {
        self.conditions.add(&term.0, &term.1);
        self.indexed.push(term);
    }

    /// With a term that goes before the others.
    fn led_by(&self, sql: &str, params: &[&'a dyn Param]) -> Self {
        let indexed = [Term(sql.into(), params.to_vec())].into_iter().chain(self.indexed.iter().cloned()).collect();
        Self { conditions: self.conditions.and(sql, params), indexed }
    }

    fn planned(&self, db: &Db<'_>) -> Result<Conditions<'a>> {
        for Term(sql, params) in &self.indexed {
            if Conditions::default().and(&format!("{BY_VALUE} AND {sql}"), params).count(db, "archive", RARE)? < RARE {
                return Ok(self
                    .conditions
                    .and(&format!("seq IN (SELECT seq FROM archive WHERE {BY_VALUE} AND {sql})"), params));
            }
        }
        Ok(self.conditions.and(BY_DATE, &[]))
    }
}

/// Gives `read` the conditions that find the filter's invoices. It is not called if there can be none.
fn search<T: Default>(db: &Db<'_>, filter: &ArchiveFilter, read: impl Fn(&Conditions<'_>) -> Result<T>) -> Result<T> {
    let role = filter.role.map(|role| role as i64);
    let name = NameSearch::new(filter.counterparty.as_deref().unwrap_or_default());
    let spellings: Vec<Part> = name.words().iter().flatten().map(|word| Part::new(word)).collect();
    let amounts = [filter.min_amount.unwrap_or(Amount(i64::MIN)), filter.max_amount.unwrap_or(Amount(i64::MAX))];

    let due = [filter.due_since.unwrap_or(Date::MIN), filter.due_before.unwrap_or(Date::MAX)];

    let mut search = Search::default();
    if filter.is_by_due_date() {
        search.add(Term("due_on IS NOT NULL AND due_on >= ? AND due_on < ?".into(), vec![&due[0], &due[1]]));
    }
    if let Some(kinds) = filter.r#type.map(|own| own.kinds().join("', '")) {
        search.conditions.add(&format!("kind IN ('{kinds}')"), &[]);
    }
    if filter.only_flawed {
        search.add(Term("flaw IS NOT NULL".into(), Vec::new()));
    }
    if filter.min_amount.or(filter.max_amount).is_some() {
        search.add(Term("gross BETWEEN ? AND ?".into(), vec![&amounts[0], &amounts[1]]));
    }
    if !spellings.is_empty() {
        let any_of = |word: &Vec<String>| format!("({})", vec![r"words LIKE ? ESCAPE '\'"; word.len()].join(" OR "));
        let words = name.words().iter().map(any_of).collect::<Vec<String>>().join(" AND ");
        let params = spellings.iter().map(|part| part as &dyn Param).collect();
        search.add(Term(format!("party IN (SELECT party FROM parties WHERE {words})"), params));
    }
    if let Some(contexts) = &filter.contexts {
        search.conditions.add_one_of("context", contexts);
        let sql =
            format!("party IN (SELECT party FROM parties WHERE context IN (NULL{}))", ", ?".repeat(contexts.len()));
        search.indexed.push(Term(sql, contexts.iter().map(|context| context as &dyn Param).collect()));
    }
    search.conditions.add_if("(roles & ?) <> 0", &role);
    search.conditions.add_if("issued_on >= ?", &filter.since);
    search.conditions.add_if("issued_on < ?", &filter.before);
    match &filter.number {
        Some(number) => with_number(db, &search, number, read),
        None => read(&search.planned(db)?),
    }
}

/// Whole numbers if the other terms leave any, then parts of invoice numbers, then parts of KSeF numbers.
fn with_number<T: Default>(
    db: &Db<'_>,
    others: &Search<'_>,
    number: &NumberSearch,
    read: impl Fn(&Conditions<'_>) -> Result<T>,
) -> Result<T> {
    let finds_any = |conditions: &Conditions<'_>| conditions.count(db, "archive", 1).map(|count| count > 0);
    let (upper, folded) = (number.text.to_uppercase(), fold(&number.text));
    for (term, value) in
        [("ksef_number = ?", &upper), ("number_key = ?", &folded)].iter().filter(|_| !number.is_partial)
    {
        let whole = others.led_by(term, &[*value]).planned(db)?;
        if finds_any(&whole)? {
            return read(&whole);
        }
    }
    let ksef_part = number.ksef_part().map(|part| Part::new(&part));
    let ranges = number_index::candidates(db, Table::Archive, &folded)?;
    if !ranges.is_empty() {
        let (part, bounds) =
            (Part::new(&folded), Vec::from_iter(ranges.iter().flat_map(|keys| [keys.start(), keys.end()])));
        let mut in_numbers = others.clone();
        in_numbers.conditions.add(r"number_key LIKE ? ESCAPE '\'", &[&part]);
        if ranges.iter().map(|keys| keys.end() - keys.start()).sum::<i64>() < RARE as i64 {
            let select = vec!["SELECT seq FROM archive WHERE seq BETWEEN ? AND ?"; ranges.len()].join(" UNION ALL ");
            let params = bounds.into_iter().map(|key| key as &dyn Param).collect();
            in_numbers.indexed.insert(0, Term(format!("seq IN ({select})"), params));
        }
        let in_numbers = in_numbers.planned(db)?;
        if ksef_part.is_none() || finds_any(&in_numbers)? {
            return read(&in_numbers);
        }
    }
    let Some(part) = &ksef_part else { return Ok(T::default()) };
    let mut in_ksef_numbers = others.clone();
    in_ksef_numbers.conditions.add("ksef_number LIKE ?", &[part]);
    // It reads the whole index of KSeF numbers, so the other terms are tried first.
    in_ksef_numbers.indexed.push(Term("seq IN (SELECT seq FROM archive WHERE ksef_number LIKE ?)".into(), vec![part]));
    read(&in_ksef_numbers.planned(db)?)
}

impl Store {
    /// Newest first. `after` is the last invoice of the page before.
    pub async fn search_archive(
        &self,
        filter: &ArchiveFilter,
        after: Option<&Archived>,
        limit: usize,
    ) -> Result<Vec<Archived>> {
        self.page_of_archive(filter, after, true, limit).await
    }

    pub async fn page_of_archive(
        &self,
        filter: &ArchiveFilter,
        after: Option<&Archived>,
        is_newest_first: bool,
        limit: usize,
    ) -> Result<Vec<Archived>> {
        const KEYS: &[&str] = &["issued_on", "seq"];
        let filter = filter.clone();
        let after: Option<(Date, i64)> = after.map(|last| (last.metadata.issued_on, last.key));
        let (sign, order) = if is_newest_first { ('<', Order::Falling(KEYS)) } else { ('>', Order::Rising(KEYS)) };
        self.scan(move |db, _| {
            search(db, &filter, |conditions| {
                let mut page = conditions.clone();
                after.iter().for_each(|(day, key)| page.add(&format!("(issued_on, seq) {sign} (?, ?)"), &[day, key]));
                all_with_facts(db, page.select(db, &format!("SELECT {COLUMNS} FROM archive a"), order, limit, read)?)
            })
        })
        .await
    }

    /// It reads every match.
    pub async fn sum_archived(&self, filter: &ArchiveFilter) -> Result<Sums> {
        // Each amount is added in two parts, since a stranger's amounts could make one sum overflow.
        const SPLIT: i64 = 1_000_000_000;
        let part = |name: &str, sign: char, end: &str| {
            format!("CAST(coalesce(sum({name} {sign} {SPLIT}), 0) AS BIGINT) AS {name}_{end}")
        };
        let parts =
            ["net", "vat", "gross", "amount_due"].map(|name| part(name, '/', "high") + ", " + &part(name, '%', "low"));
        let select = format!("SELECT roles, currency, count(*) AS count, {} FROM archive", parts.join(", "));
        let read = |row: &Row<'_>| {
            let amount = |name: &str| -> Result<Amount> {
                let (high, low): (i64, i64) = (row.get(&format!("{name}_high"))?, row.get(&format!("{name}_low"))?);
                Ok(Amount(high.saturating_mul(SPLIT).saturating_add(low)))
            };
            let (net, vat_pln, gross, due) = (amount("net")?, amount("vat")?, amount("gross")?, amount("amount_due")?);
            let sum = Sum { count: row.get("count")?, net, vat_pln, gross, due };
            Ok((roles(row.get("roles")?).next().unwrap_or(Role::Third), row.get::<Option<String>>("currency")?, sum))
        };
        let filter = filter.clone();
        self.scan(move |db, _| {
            let mut sums = Sums::default();
            for (role, currency, sum) in
                search(db, &filter, |conditions| conditions.group(db, &select, "roles, currency", read))?
            {
                sums.add(filter.role.unwrap_or(role), currency.as_deref(), sum);
            }
            Ok(sums)
        })
        .await
    }

    /// The number of matches, counted no further than `limit`.
    pub async fn count_archived(&self, filter: &ArchiveFilter, limit: usize) -> Result<usize> {
        let filter = filter.clone();
        self.scan(move |db, _| search(db, &filter, |conditions| conditions.count(db, "archive", limit))).await
    }
}
