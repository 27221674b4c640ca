//! A [`Sheet`] that is a report of Sluza's own, and not the view of a document.

use crate::Languages;
use crate::sheet::{Block, Column, Entry, Group, Row, Sheet, Table};

fn entries(facts: &[(&str, String)]) -> Vec<Entry> {
    facts.iter().map(|(label, value)| Entry::new(*label, value)).collect()
}

impl Sheet {
    pub fn report(title: &str, subject: &str, facts: &[(&str, String)], circumstances: &crate::Circumstances) -> Self {
        let languages: Languages = circumstances.languages;
        let mut sheet =
            Self { languages, title: title.into(), number: subject.into(), facts: entries(facts), ..Self::default() };
        sheet.mark_environment(circumstances);
        sheet
    }

    pub fn add_section(&mut self, title: &str, lead: &str, facts: &[(&str, String)]) {
        self.blocks.push(Block::Group(Group { title: title.into(), lead: lead.into(), entries: entries(facts) }));
    }

    /// The columns from `first_number` on hold numbers.
    pub fn add_rows(&mut self, headings: &[&str], first_number: usize, rows: impl Iterator<Item = Vec<String>>) {
        let column = |(index, title): (usize, &&str)| Column {
            title: (*title).into(),
            is_number: index >= first_number,
            ..Column::default()
        };
        let rows: Vec<Row> = rows.map(|cells| Row { cells, ..Row::default() }).collect();
        if !rows.is_empty() {
            let columns = headings.iter().enumerate().map(column).collect();
            self.blocks.push(Block::Table(Table { columns, rows, ..Table::default() }));
        }
    }
}
