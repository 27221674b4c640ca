//! The first page: one answer, the alerts, and a row for each context.

use std::collections::BTreeSet;

use maud::{Markup, html};
use sluza_app::messages::purpose_of_group;
use sluza_domain::ContextId;
use sluza_domain::alerts::{ContextStatus, Overview};
use sluza_domain::search::NameSearch;

use super::context_status::{pill, presence_mark, summary, why};
use super::visit::Visitor;
use super::{alerts, layout, paced};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

const ROWS: usize = 50;

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    let app = &service.app;
    let Overview { total, contexts: all } = app.overview(&caller).await?;
    let directory = app.directory(&caller);
    let wanted = visit.param("q").unwrap_or_default();
    let search = NameSearch::new(&wanted);
    let is_wanted = |id: &ContextId| search.matches(id, directory.name(id).unwrap_or_default());
    let mut found: Vec<(&ContextId, &ContextStatus)> = all.iter().filter(|(id, _)| is_wanted(id)).collect();
    let firing = app.firing_alerts(&caller, None).await?;
    let alerted: BTreeSet<&ContextId> =
        firing.iter().flat_map(|alert| &alert.condition.subjects).map(|own| &own.context).collect();
    // Filing comes and goes within seconds, so only what needs attention moves a row up.
    found.sort_by_key(|(id, status)| {
        (status.needing_attention() == 0, !alerted.contains(id), directory.name(id).unwrap_or(id))
    });
    let from: usize = visit.param("from").and_then(|from| from.parse().ok()).unwrap_or(0);
    let mut rows = Vec::new();
    for (id, status) in found.iter().skip(from).take(ROWS) {
        rows.push((id, status, app.busiest_group(&caller, id).await?));
    }
    let callers = app.econnect_quotas(&caller, paced::ROWS).await?;
    let columns = [
        visit.say("Context", "Klient"),
        visit.say("Status", "Stan"),
        visit.say("On the way", "W drodze"),
        visit.say("Accepted", "Przyjęte"),
        visit.say("Busiest hourly budget", "Największe zużycie budżetu"),
    ];
    let title = visit.say("Overview", "Przegląd");
    let content = html! {
        h1.unseen { (title) }
        (summary(&total, &visit, None))
        (alerts::list(&visit, &directory, &firing, None))
        div.heading {
            h2 { (visit.say("Contexts", "Klienci")) }
            @if caller.check_may_manage().is_ok() {
                div.actions {
                    a.button href="/contexts/removed" { (visit.say("Former clients", "Byli klienci")) }
                    a.button.primary href="/contexts/new" { (visit.say("Add a client", "Dodaj klienta")) }
                }
            }
            @if all.len() > 10 {
                form role="search" autocomplete="off" {
                    input type="search" name="q" value=(wanted) aria-label=(columns[0])
                        placeholder=(visit.say("Name or NIP", "Nazwa lub NIP"));
                }
            }
        }
        div.card.flush { table {
            thead {
                tr {
                    @for (index, name) in columns.iter().enumerate() {
                        th.number[index == 2 || index == 3] scope="col" { (name) }
                    }
                }
            }
            tbody { @for (id, status, busiest) in rows { tr id={ "context-" (id) } {
                th scope="row" {
                    (layout::context_link(&directory, id)) (presence_mark(status.presence, &visit))
                    @if directory.name(id).is_some() { small { (id) } }
                }
                td { div.status { (pill(status.health(), &visit)) (why(status, &visit, Some(id))) } }
                td.number data-label=(columns[2]) { (visit.language.number(status.under_way())) }
                td.number data-label=(columns[3]) { (visit.language.number(status.filed)) }
                td data-label=(columns[4]) { @if let Some((group, used, budget)) = busiest { div.budget {
                    progress value=(used) max=(budget) aria-label=(columns[4]) {}
                    small { (used) "/" (budget) " · " (purpose_of_group(group, visit.language)) }
                } } @else { span.muted { "–" } } }
            } } }
        } }
        @if found.len() > ROWS {
            div.actions.spaced {
                @if from > 0 {
                    a.button href=(visit.link_with("from", &from.saturating_sub(ROWS).to_string())) {
                        (visit.say("Previous", "Poprzedni"))
                    }
                }
                @if found.len() > from.saturating_add(ROWS) {
                    a.button href=(visit.link_with("from", &(from + ROWS).to_string())) {
                        (visit.say("More contexts", "Następni"))
                    }
                }
                small {
                    (from.saturating_add(1).min(found.len())) "–" (from.saturating_add(ROWS).min(found.len()))
                    (visit.say(" of ", " z ")) (visit.language.number(found.len()))
                }
            }
        }
        (paced::table(&visit, &callers))
    };
    Ok(layout::page(&visit, title, content))
}
