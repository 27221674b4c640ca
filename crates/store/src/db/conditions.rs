//! Queries whose terms depend on a filter.

use sluza_domain::ContextId;

use crate::db::sql::{Db, Param, Row, Value};
use crate::error::Result;

/// Text to look for within other text, as a pattern for `LIKE` in which it stays text.
#[derive(Clone, Debug)]
pub(crate) struct Part(String);

impl Part {
    pub(crate) fn new(text: &str) -> Self {
        Self(format!("%{}%", text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_")))
    }
}

impl Param for Part {
    fn value(&self) -> Value<'_> {
        Value::Text(&self.0)
    }
}

/// The columns that rows are sorted by, all in one direction.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    Rising(&'static [&'static str]),
    Falling(&'static [&'static str]),
}

/// A `WHERE` clause. Leaving a term out, rather than passing it a
/// NULL, lets the database choose an index for those that remain.
#[derive(Clone, Default)]
pub(crate) struct Conditions<'a> {
    terms: Vec<String>,
    params: Vec<&'a dyn Param>,
    /// A column that has one value in all matching rows, and comes first in their order.
    leading: Option<&'static str>,
}

impl<'a> Conditions<'a> {
    /// Adds a term in which each `?` stands for the next of `params`.
    pub(crate) fn add(&mut self, term: &str, params: &[&'a dyn Param]) {
        let mut pieces = term.split('?');
        let start = pieces.next().unwrap_or_default().to_owned();
        let numbered = pieces.zip(self.params.len() + 1..).fold(start, |sql, (rest, n)| format!("{sql}?{n}{rest}"));
        self.terms.push(numbered);
        self.params.extend(params);
    }

    /// A copy with one more term.
    pub(crate) fn and(&self, term: &str, params: &[&'a dyn Param]) -> Self {
        let mut narrowed = self.clone();
        narrowed.add(term, params);
        narrowed
    }

    pub(crate) fn add_if(&mut self, term: &str, param: &'a Option<impl Param>) {
        param.iter().for_each(|param| self.add(term, &[param]));
    }

    pub(crate) fn add_one_of(&mut self, column: &str, values: &'a [ContextId]) {
        let params: Vec<&dyn Param> = values.iter().map(|value| value as &dyn Param).collect();
        self.add(&format!("{column} IN (NULL{})", ", ?".repeat(values.len())), &params);
    }

    pub(crate) fn select<T>(
        &self,
        db: &Db<'_>,
        select: &str,
        order: Order,
        limit: usize,
        read: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (terms, last) = (self.terms.join(" AND "), self.params.len() + 1);
        let params: Vec<&dyn Param> = self.params.iter().copied().chain([&limit as &dyn Param]).collect();
        let (columns, direction) = match order {
            Order::Rising(columns) => (columns, "ASC"),
            Order::Falling(columns) => (columns, "DESC"),
        };
        let keys: Vec<String> = self.leading.iter().chain(columns).map(|key| format!("{key} {direction}")).collect();
        db.all(&format!("{select} WHERE {terms} ORDER BY {} LIMIT ?{last}", keys.join(", ")), &params, read)
    }

    pub(crate) fn group<T>(
        &self,
        db: &Db<'_>,
        select: &str,
        by: &str,
        read: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        db.all(&format!("{select} WHERE {} GROUP BY {by}", self.terms.join(" AND ")), &self.params, read)
    }

    /// The number of matching rows, counted no further than `limit`.
    pub(crate) fn count(&self, db: &Db<'_>, table: &str, limit: usize) -> Result<usize> {
        let terms = self.terms.join(" AND ");
        db.scalar(
            &format!("SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {terms} LIMIT {limit}) found"),
            &self.params,
        )
    }

    /// The same conditions for each of `contexts` in turn, or once if there is no such limit. An index
    /// gives the rows of one context in order, but not those of several.
    pub(crate) fn for_each_context(&self, term: &str, contexts: Option<&'a [ContextId]>) -> Vec<Self> {
        let narrowed = |context: &'a ContextId| self.and(term, &vec![context as &dyn Param; term.matches('?').count()]);
        contexts.map_or_else(|| vec![self.clone()], |contexts| contexts.iter().map(narrowed).collect())
    }

    /// The same, read from the index that begins with the context's `column`. Given `=`, PostgreSQL reads all
    /// contexts in order and skips the others' rows, which for a quiet context is the whole table.
    pub(crate) fn by_index_of_context(&self, column: &'static str, contexts: Option<&'a [ContextId]>) -> Vec<Self> {
        let ordered = Self { leading: contexts.and(Some(column)), ..self.clone() };
        ordered.for_each_context(&format!("{column} IN (?, ?)"), contexts)
    }
}
