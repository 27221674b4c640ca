//! Searching the archive, newest first.
//!
//! No one index suits both a rare and a common value. So each term that has an index is first counted,
//! up to a bound. A rare one picks the rows; if all are common, walking by date soon fills a page.

use crate::db::number_index::{self, Table};
use jiff::civil::Date;
use sluza_domain::sync::{ArchiveFilter, Archived};
use sluza_invoice::{Amount, Nip};

use super::{COLUMNS, read};
use crate::Store;
use crate::db::conditions::{Conditions, Order, Part};
use crate::db::sql::{Db, Param};
use crate::error::Result;

const RARE: usize = 5_000;
/// These literals hold for every row. Each unlocks its own partial indexes, and so chooses the plan.
const BY_VALUE: &str = "synced_at > 0";
const BY_DATE: &str = "roles > 0";

/// People search without capitals or Polish letters.
pub(super) fn fold(text: &str) -> String {
    const LETTERS: [(char, char); 9] =
        [('ą', 'a'), ('ć', 'c'), ('ę', 'e'), ('ł', 'l'), ('ń', 'n'), ('ó', 'o'), ('ś', 's'), ('ź', 'z'), ('ż', 'z')];
    let plain = |letter: char| LETTERS.iter().find(|(polish, _)| *polish == letter).map_or(letter, |pair| pair.1);
    let letters = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    letters.chars().filter(|letter| !('\u{300}'..='\u{36f}').contains(letter)).map(plain).collect()
}

/// SQL with a `?` for each of its parameters.
type Term<'a> = (String, Vec<&'a dyn Param>);

fn count(db: &Db<'_>, (sql, params): &Term<'_>) -> Result<usize> {
    let mut conditions = Conditions::default();
    conditions.add(&format!("{BY_VALUE} AND {sql}"), params);
    conditions.count(db, "archive", RARE)
}

fn search(db: &Db<'_>, filter: &ArchiveFilter, after: Option<(Date, i64)>, limit: usize) -> Result<Vec<Archived>> {
    let typed = filter.number.as_deref().unwrap_or_default();
    let (ksef_number, number) = (typed.trim().to_uppercase(), fold(typed));
    let (number_part, role) = (Part::new(&number), filter.role.map(|role| role as i64));
    let name = |typed: &String| Nip::from_typed(typed).map_or_else(|_| fold(typed), |nip| nip.to_string());
    let counterparty = filter.counterparty.as_ref().map(|typed| Part::new(&name(typed)));
    let amounts = [filter.min_amount.unwrap_or(Amount(i64::MIN)), filter.max_amount.unwrap_or(Amount(i64::MAX))];
    let contexts: Vec<&dyn Param> = filter.contexts.iter().flatten().map(|context| context as &dyn Param).collect();
    let in_contexts = format!("context IN (NULL{})", ", ?".repeat(contexts.len()));

    let mut key_ranges: Vec<i64> = Vec::new();
    let (mut conditions, mut indexed) = (Conditions::default(), Vec::<Term<'_>>::new());
    if filter.number.is_some() {
        let mut whole = None;
        for (column, value) in [("ksef_number", &ksef_number), ("number_key", &number)] {
            let scope = if filter.contexts.is_some() { format!(" AND {in_contexts}") } else { String::new() };
            let term = (format!("{column} = ?{scope}"), [&[value as &dyn Param], &contexts[..]].concat());
            if whole.is_none() && count(db, &term)? > 0 {
                whole = Some(term);
            }
        }
        match whole {
            Some(term) => indexed.push(term),
            None => {
                conditions.add(r"number_key LIKE ? ESCAPE '\'", &[&number_part]);
                let ranges = number_index::candidates(db, Table::Archive, &number)?;
                if ranges.is_empty() {
                    return Ok(Vec::new());
                }
                if ranges.iter().map(|keys| keys.end() - keys.start()).sum::<i64>() < RARE as i64 {
                    key_ranges.extend(ranges.into_iter().flat_map(|keys| [*keys.start(), *keys.end()]));
                    let select = vec!["SELECT seq FROM archive WHERE seq BETWEEN ? AND ?"; key_ranges.len() / 2];
                    let bounds = key_ranges.iter().map(|key| key as &dyn Param).collect();
                    indexed.push((format!("seq IN ({})", select.join(" UNION ALL ")), bounds));
                }
            }
        }
    }
    if filter.only_flawed {
        indexed.push(("flaw IS NOT NULL".into(), Vec::new()));
    }
    if filter.min_amount.or(filter.max_amount).is_some() {
        indexed.push(("gross BETWEEN ? AND ?".into(), vec![&amounts[0], &amounts[1]]));
    }
    if let Some(part) = &counterparty {
        indexed.push((r"party IN (SELECT party FROM parties WHERE words LIKE ? ESCAPE '\')".into(), vec![part]));
    }
    indexed.iter().for_each(|(sql, params)| conditions.add(sql, params));
    if filter.contexts.is_some() {
        conditions.add(&in_contexts, &contexts);
        indexed.push((format!("party IN (SELECT party FROM parties WHERE {in_contexts})"), contexts.clone()));
    }
    conditions.add_if("(roles & ?) <> 0", &role);
    conditions.add_if("issued_on >= ?", &filter.since);
    conditions.add_if("issued_on < ?", &filter.before);
    after.iter().for_each(|(day, key)| conditions.add("(issued_on, seq) < (?, ?)", &[day, key]));

    let mut rare = None;
    for term in &indexed {
        if rare.is_none() && count(db, term)? < RARE {
            rare = Some(term);
        }
    }
    match rare {
        Some((sql, params)) => {
            conditions.add(&format!("seq IN (SELECT seq FROM archive WHERE {BY_VALUE} AND {sql})"), params);
        }
        None => conditions.add(BY_DATE, &[]),
    }
    conditions.select(
        db,
        &format!("SELECT {COLUMNS} FROM archive a"),
        Order::Falling(&["issued_on", "seq"]),
        limit,
        read,
    )
}

impl Store {
    /// `after` is the last invoice of the page before.
    pub async fn search_archive(
        &self,
        filter: &ArchiveFilter,
        after: Option<&Archived>,
        limit: usize,
    ) -> Result<Vec<Archived>> {
        let (filter, after) = (filter.clone(), after.map(|last| (last.metadata.issued_on, last.key)));
        self.scan(move |db, _| search(db, &filter, after, limit)).await
    }
}
