//! Alerts, on a page of their own and on others.

use maud::{Markup, html};
use sluza_store::{Alert, AlertKind, StoreError};

use super::layout;
use super::visit::{Visit, Visitor};
use crate::Directory;
use crate::access::Caller;
use crate::alerts::{narrowed, words};
use crate::problem::Problem;
use crate::service::{Service, Shared};

const NAMED_CONTEXTS: usize = 5;
const CLEARED_SHOWN: usize = 30;
/// A key for a few contexts has to look further back for its own.
const CLEARED_READ: usize = 500;

pub(super) async fn firing(service: &Service, sees: impl Fn(&str) -> bool) -> Result<Vec<Alert>, StoreError> {
    Ok(service.store().firing_alerts().await?.into_iter().filter_map(|alert| narrowed(alert, &sees)).collect())
}

pub(super) fn list(visit: &Visit, directory: &Directory, alerts: &[Alert]) -> Markup {
    html! { ul.alerts { @for Alert { id, condition, fired_at, cleared_at } in alerts {
        @let tone = if cleared_at.is_some() { "quiet" } else { words::severity(condition.kind) };
        li.card.alert.(tone) id={ "alert-" (id) } {
            div {
                strong { (words::summary(condition, visit.language)) }
                @if cleared_at.is_none() { p { (layout::prose(words::action(condition.kind, visit.language))) } }
                small {
                    @for subject in condition.subjects.iter().take(NAMED_CONTEXTS) {
                        (layout::context_link(directory, &subject.context)) " · "
                    }
                    @if condition.subjects.len() > NAMED_CONTEXTS { "+" (condition.subjects.len() - NAMED_CONTEXTS) " · " }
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

pub(super) async fn page(service: Shared, key: Caller, visit: Visitor) -> Result<Markup, Problem> {
    let (directory, sees) = (service.directory.load_full(), |context: &str| key.sees(context));
    let (firing, cleared) = (firing(&service, sees).await?, service.store().cleared_alerts(CLEARED_READ).await?);
    let cleared: Vec<Alert> =
        cleared.into_iter().filter_map(|alert| narrowed(alert, sees)).take(CLEARED_SHOWN).collect();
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
