//! A sheet as HTML, for the dashboard, which has its styles.

use maud::{Markup, PreEscaped, html};
use sluza_invoice::qr::Image;

use crate::sheet::{Block, Entry, Group, Sheet, Table};

/// A browser takes seconds to lay out thousands of rows.
const ROWS_AT_ONCE: usize = 500;

fn entries(entries: &[Entry]) -> Markup {
    html! {
        @for Entry { label, value } in entries {
            p {
                @if value.is_empty() { (label) }
                @else { @if !label.is_empty() { span.label { (label) ": " } } (value) }
            }
        }
    }
}

fn group(group: &Group) -> Markup {
    html! {
        section {
            h3 { (group.title) }
            @if !group.lead.is_empty() { p { strong { (group.lead) } } }
            (entries(&group.entries))
        }
    }
}

fn table(table: &Table, rows: &[crate::sheet::Row]) -> Markup {
    let groups = Table::groups(&table.columns);
    html! {
        section.narrow[table.is_narrow] {
            @if !table.title.is_empty() { h3 { (table.title) } }
            div.scrolls tabindex="0" {
                table {
                    thead {
                        @if !groups.is_empty() {
                            tr { @for (name, span) in groups { th.group[!name.is_empty()] colspan=(span) { (name) } } }
                        }
                        tr {
                            @for column in &table.columns {
                                th.number[column.is_number] scope="col" { (column.title) }
                            }
                        }
                    }
                    tbody {
                        @for row in rows {
                            tr.sum[row.is_sum] {
                                @for (cell, column) in row.cells.iter().zip(&table.columns) {
                                    td.number[column.is_number] { (cell) }
                                }
                            }
                            @if !row.note.is_empty() {
                                tr.remark { td {} td colspan=(table.columns.len() - 1) { (row.note) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

impl Sheet {
    /// Shows some of the tables' rows, starting with the one at `first_row`. Also returns where the next part starts.
    pub fn to_html(&self, first_row: usize) -> (Markup, Option<usize>) {
        let shown = first_row..first_row.saturating_add(ROWS_AT_ONCE);
        let mut passed = 0;
        let mut part_of = |own: &Table| {
            if own.is_narrow {
                return table(own, &own.rows);
            }
            let [start, end] = [shown.start, shown.end].map(|place| place.saturating_sub(passed).min(own.rows.len()));
            passed += own.rows.len();
            html! { @if start < end { (table(own, &own.rows[start..end])) } }
        };
        let markup = html! {
            article.card.sheet {
                @for mark in &self.marks { p.mark { (mark) } }
                div.top {
                    h2 { (self.title) span { (self.number) } }
                    div { (entries(&self.facts)) }
                }
                @for block in &self.blocks {
                    @match block {
                        Block::Groups(groups) => div.pairs { @for own in groups { (group(own)) } },
                        Block::Group(own) => (group(own)),
                        Block::Table(own) => (part_of(own)),
                        Block::Sums(sums) => dl.sums { @for sum in sums { dt { (sum.label) } dd { (sum.value) } } },
                        Block::Due { amount, details } => div.due {
                            div { (entries(details)) }
                            p.amount { (amount.label) strong { (amount.value) } }
                        },
                        Block::Codes(codes) => div.codes {
                            @for code in codes {
                                figure {
                                    @if let Some(image) = Image::new(&code.link, &code.label) {
                                        (PreEscaped(image.to_svg()))
                                    }
                                    figcaption { a href=(code.link) { (code.caption) } }
                                }
                            }
                        },
                    }
                }
            }
        };
        (markup, (passed > shown.end).then_some(shown.end))
    }
}
