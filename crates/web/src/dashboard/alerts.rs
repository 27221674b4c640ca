//! Alerts, on a page of their own and on others.

use maud::{Markup, html};
use sluza_app::messages::alerts::{action, summary};
use sluza_domain::alerts::{Alert, AlertCondition, AlertKind, UncorrectedRefund, Unresolved};
use sluza_domain::{ContextId, Directory};

use super::context_status::{in_context, list_link};
use super::invoices::MISSED;
use super::layout;
use super::visit::{Visit, Visitor, with_param};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

const NAMED_CONTEXTS: usize = 5;
const CLEARED_SHOWN: usize = 30;

/// The page that shows what the alert is about.
fn link(AlertCondition { kind, cause, subjects }: &AlertCondition, context: Option<&ContextId>) -> Option<String> {
    let listed = |group: Unresolved| list_link(group, cause.parse().ok(), context);
    let due = |deadline: &str| in_context(with_param("/invoices?".into(), "deadline", deadline), context);
    Some(match kind {
        AlertKind::InvoiceBlocked => listed(Unresolved::Blocked),
        AlertKind::InvoiceRejected => listed(Unresolved::Rejected),
        AlertKind::FileRefused => listed(Unresolved::Refused),
        AlertKind::DeadlineNear => due(cause),
        AlertKind::DeadlineMissed => due(MISSED),
        AlertKind::FiledInvoiceVoided | AlertKind::OtherInvoiceVoided | AlertKind::CreditOfVoidedInvoice => {
            format!("/invoices/{cause}")
        }
        AlertKind::RefundNotCorrected => {
            in_context(with_param("/invoices?".into(), "q", UncorrectedRefund::in_cause(cause).0), context)
        }
        AlertKind::ForeignSale => {
            let first = subjects.first()?;
            let month = sluza_invoice::in_warsaw(first.at?).strftime("%Y-%m").to_string();
            in_context(with_param("/verify?".into(), "month", &month), Some(&first.context))
        }
        _ => return None,
    })
}

/// With `context`, the links are narrowed to it.
pub(super) fn list(visit: &Visit, directory: &Directory, alerts: &[Alert], context: Option<&ContextId>) -> Markup {
    html! { ul.alerts { @for Alert { id, condition, fired_at, cleared_at } in alerts {
        @let tone = if cleared_at.is_some() { "quiet" } else { condition.kind.severity() };
        @let contexts = Vec::from_iter(condition.subjects.iter().map(|own| &own.context).filter(|id| !id.is_empty()));
        li.card.alert.(tone) id={ "alert-" (id) } {
            div {
                strong { (layout::prose(&summary(condition, visit.language))) }
                @if cleared_at.is_none() { p { (layout::prose(action(condition.kind, visit.language))) } }
                small {
                    @for id in contexts.iter().take(NAMED_CONTEXTS) { (layout::context_link(directory, id)) " · " }
                    @if contexts.len() > NAMED_CONTEXTS { "+" (contexts.len() - NAMED_CONTEXTS) " · " }
                    (layout::time(*fired_at))
                    @if let Some(at) = cleared_at { " – " (layout::time(*at)) }
                }
            }
            @if let Some(link) = link(condition, context).filter(|_| cleared_at.is_none()) {
                a.button href=(link) { (visit.say("Show", "Pokaż")) }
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
        (list(&visit, &directory, &firing, None))
        @if !cleared.is_empty() { div.heading { h2 { (visit.say("Cleared", "Zakończone")) } } }
        (list(&visit, &directory, &cleared, None))
    };
    Ok(layout::page(&visit, title, content))
}
