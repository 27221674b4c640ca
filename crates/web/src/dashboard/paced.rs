//! The customers and identities whose calls to an eConnect API the proxy is pacing.

use maud::{Markup, html};
use sluza_app::reports::LimitReport;

use super::layout;
use super::visit::Visit;

pub(super) const ROWS: usize = 50;

pub(super) fn table(visit: &Visit, callers: &[LimitReport]) -> Markup {
    let columns =
        [visit.say("Customer or identity", "Klient lub tożsamość"), visit.say("Budget used", "Zużycie budżetu")];
    html! {
        @if !callers.is_empty() {
            div.heading { h2 { (visit.say("Paced for eConnect", "Ruch do eConnect")) } }
            div.card.flush {
                table {
                    thead { tr { @for name in columns { th scope="col" { (name) } } } }
                    tbody {
                        @for caller in callers {
                            tr {
                                th scope="row" { (caller.context) }
                                td data-label=(columns[1]) {
                                    div.budget {
                                        @if let Some(window) = caller.minute {
                                            progress value=(window.used) max=(window.budget) aria-label=(columns[1]) {}
                                            small { (window.used) "/" (window.budget) }
                                        }
                                        @if let Some(until) = caller.paused_until {
                                            small { (visit.say("Paused until ", "Przerwa do ")) (layout::time(until)) }
                                        }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
