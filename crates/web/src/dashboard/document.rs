//! An invoice's own content, laid out like a paper invoice.

use maud::{Markup, html};
use sluza_invoice::readable::{Field, Label, Readable};

use super::visit::Visit;

pub(super) fn sheet(visit: &Visit, xml: &[u8], footer: Markup) -> Markup {
    let Some(invoice) = Readable::of(xml) else {
        let words = visit.say("This file is not well-formed XML.", "Ten plik nie jest poprawnym dokumentem XML.");
        return html! { p.card.empty { (words) } };
    };
    let name = |label: &Label| visit.language.pick(&label.english, &label.polish).clone();
    let list = |fields: &[Field]| html! { @for field in fields { dt { (name(&field.label)) } dd { (field.value) } } };
    html! {
        article.card.document {
            dl { (list(&invoice.heading)) }
            div.parties {
                @for (role, fields) in &invoice.parties { section { h2 { (name(role)) } dl { (list(fields)) } } }
            }
            @if !invoice.lines.is_empty() {
                table {
                    thead { tr { @for column in &invoice.columns { th scope="col" { (name(column)) } } } }
                    tbody {
                        @for line in &invoice.lines {
                            tr {
                                @for (cell, column) in line.iter().zip(&invoice.columns) {
                                    td data-label=(name(column)) { (cell) }
                                }
                            }
                        }
                    }
                }
            }
            dl.totals { (list(&invoice.totals)) }
            dl { (list(&invoice.notes)) }
            (footer)
        }
    }
}
