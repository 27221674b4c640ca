//! Alerts, on a page of their own and on others.

use maud::{Markup, html};
use sluza_app::messages::alerts::{action, summary};
use sluza_domain::Directory;
use sluza_domain::alerts::{Alert, AlertKind};

use super::layout;
use super::visit::{Visit, Visitor};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

const NAMED_CONTEXTS: usize = 5;
const CLEARED_SHOWN: usize = 30;

pub(super) fn list(visit: &Visit, directory: &Directory, alerts: &[Alert]) -> Markup {
    html! { ul.alerts { @for Alert { id, condition, fired_at, cleared_at } in alerts {
        @let tone = if cleared_at.is_some() { "quiet" } else { condition.kind.severity() };
        li.card.alert.(tone) id={ "alert-" (id) } {
            div {
                strong { (summary(condition, visit.language)) }
                @if cleared_at.is_none() { p { (layout::prose(action(condition.kind, visit.language))) } }
                small {
                    @for subject in condition.subjects.iter().take(NAMED_CONTEXTS) {
                        (layout::context_link(directory, &subject.context)) " · "
                    }
                    @if condition.subjects.len() > NAMED_CONTEXTS {
                        "+" (condition.subjects.len() - NAMED_CONTEXTS) " · "
                    }
                    (layout::time(*fired_at))
                    @if let Some(at) = cleared_at { " – " (layout::time(*at)) }
                }
            }
            @if condition.kind == AlertKind::FiledInvoiceVoided {
                        a.button href={ "/invoices/" (condition.cause) } { (visit.say("Show", "Pokaż")) }
                    }
                    @if condition.kind == AlertKind::InvoiceBlocked && cleared_at.is_none() {
                a.button href="/invoices?state=blocked" { (visit.say("Show", "Pokaż")) }
            }
        }
    } } }
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    let directory = service.app.directory(&caller);
    let firing = service.app.firing_alerts(&caller, None).await?;
    let cleared = service.app.cleared_alerts(&caller, CLEARED_SHOWN).await?;
    let title = visit.say("Alerts", "Alerty");
    let content = html! {
        h1 { (title) }
        @if firing.is_empty() { p.card.empty { (visit.say("No alert is firing.", "Brak aktywnych alertów.")) } }
        (list(&visit, &directory, &firing))
        @if !cleared.is_empty() { div.heading { h2 { (visit.say("Cleared", "Zakończone")) } } }
        (list(&visit, &directory, &cleared))
    };
    Ok(layout::page(&visit, title, content))
}
