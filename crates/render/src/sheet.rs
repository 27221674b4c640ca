//! A document as people read it: labelled values, in groups and tables. It has no `Debug`, since it has content.

use jiff::civil::Date;

#[derive(Default)]
pub struct Sheet {
    pub(crate) languages: crate::Languages,
    /// The kind of document.
    pub(crate) title: String,
    pub(crate) number: String,
    pub(crate) is_receipt: bool,
    pub(crate) issued_on: Option<Date>,
    /// Why it is not an invoice that a buyer can rely on. Each page has these.
    pub(crate) marks: Vec<String>,
    /// Beside the title.
    pub(crate) facts: Vec<Entry>,
    pub(crate) blocks: Vec<Block>,
}

/// A value with its label, a statement with no value, or text with no label.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) label: String,
    pub(crate) value: String,
}

#[derive(Default)]
pub(crate) struct Group {
    pub(crate) title: String,
    /// A party's name.
    pub(crate) lead: String,
    pub(crate) entries: Vec<Entry>,
}

pub(crate) enum Block {
    /// Side by side, two in a row.
    Groups(Vec<Group>),
    Group(Group),
    Table(Table),
    /// Labels and amounts, on the right.
    Sums(Vec<Entry>),
    /// The one amount to pay, with when and where.
    Due {
        amount: Entry,
        details: Vec<Entry>,
    },
    Codes(Vec<QrCode>),
}

#[derive(Default)]
pub(crate) struct Table {
    pub(crate) title: String,
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: Vec<Row>,
    /// It takes only the width that it needs, on the right.
    pub(crate) is_narrow: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Column {
    /// Neighbouring columns may share a heading above their own.
    pub(crate) group: String,
    pub(crate) title: String,
    pub(crate) is_number: bool,
}

#[derive(Default)]
pub(crate) struct Row {
    /// No more than there are columns.
    pub(crate) cells: Vec<String>,
    /// The values that have no column, beneath the cells.
    pub(crate) note: String,
    pub(crate) is_sum: bool,
}

pub(crate) struct QrCode {
    pub(crate) link: String,
    /// What the ministry prescribes beneath it.
    pub(crate) label: String,
    pub(crate) caption: String,
}

impl Entry {
    pub(crate) fn new(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self { label: label.into(), value: value.into() }
    }

    pub(crate) fn inline(&self) -> String {
        let separator = if self.label.is_empty() || self.value.is_empty() { "" } else { ": " };
        [&self.label, separator, &self.value].concat()
    }
}

impl Table {
    /// Each heading above the columns, with the number of columns that it covers.
    pub(crate) fn groups(columns: &[Column]) -> Vec<(&str, usize)> {
        let runs = columns.chunk_by(|one, other| one.group == other.group).map(|run| (&*run[0].group, run.len()));
        runs.filter(|_| columns.iter().any(|column| !column.group.is_empty())).collect()
    }
}
