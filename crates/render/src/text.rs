//! A sheet as plain text, for a terminal.

use crate::sheet::{Block, Entry, Group, Sheet};

impl Sheet {
    pub fn to_lines(&self) -> Vec<String> {
        let mut lines = self.marks.clone();
        let mut add = |title: &str, entries: &[Entry]| {
            lines.extend([String::new(), title.to_owned()].into_iter().filter(|_| !title.is_empty()));
            lines.extend(entries.iter().map(|entry| format!("  {}", entry.inline().replace('\n', " "))));
        };
        let with_lead = |group: &Group| {
            [&[Entry::new("", &group.lead)][..usize::from(!group.lead.is_empty())], &group.entries].concat()
        };
        add(&format!("{} {}", self.title, self.number), &self.facts);
        for block in &self.blocks {
            match block {
                Block::Groups(groups) => groups.iter().for_each(|group| add(&group.title, &with_lead(group))),
                Block::Group(group) => add(&group.title, &with_lead(group)),
                Block::Table(table) => {
                    for row in &table.rows {
                        let cells = table.columns.iter().zip(&row.cells).filter(|(_, cell)| !cell.is_empty());
                        let cells = cells
                            .map(|(column, cell)| Entry::new(Entry::new(&column.group, &column.title).inline(), cell));
                        add(
                            &table.title,
                            &Vec::from_iter(cells.chain((!row.note.is_empty()).then(|| Entry::new("", &row.note)))),
                        );
                    }
                }
                Block::Sums(entries) => add("", entries),
                Block::Due { amount, details } => add(&amount.inline(), details),
                Block::Codes(_) => {}
            }
        }
        lines
    }
}
