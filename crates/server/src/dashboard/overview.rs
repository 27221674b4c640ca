//! The first page: one answer, the alerts, and a row for each context.

use maud::{Markup, html};
use sluza_engine::{Forecast, Limits};
use sluza_ksef::Group;
use sluza_store::StoreError;

use super::context_status::ContextStatus;
use super::visit::Visitor;
use super::{alerts, layout, paced};
use crate::access::Caller;
use crate::problem::Problem;
use crate::service::{Service, Shared};

const ROWS: usize = 50;

pub(super) async fn page(service: Shared, key: Caller, visit: Visitor) -> Result<Markup, Problem> {
    let (all, directory) = (ContextStatus::all(&service, &key).await?, service.directory.load_full());
    let wanted = visit.param("q").unwrap_or_default();
    let is_wanted = |id: &str| {
        id.contains(&wanted)
            || directory.name(id).is_some_and(|name| name.to_lowercase().contains(&wanted.to_lowercase()))
    };
    let mut found: Vec<(&String, &ContextStatus)> = all.iter().filter(|(id, _)| is_wanted(id)).collect();
    // Filing comes and goes within seconds, so only trouble moves a row up.
    found.sort_by_key(|(id, context_status)| {
        (context_status.needing_attention() == 0, directory.name(id).unwrap_or(id))
    });
    let from: usize = visit.param("from").and_then(|from| from.parse().ok()).unwrap_or(0);
    let mut rows = Vec::new();
    for (id, context_status) in found.iter().skip(from).take(ROWS) {
        rows.push((id, context_status, busiest_budget(&service, id).await?));
    }
    let shown = if key.contexts.is_none() { paced::ROWS } else { 0 };
    let callers = crate::LimitReport::paced_for_econnect(service.store(), shown).await?;
    let firing = alerts::firing(&service, |context| key.sees(context)).await?;
    let columns = [
        visit.say("Context", "Kontekst"),
        visit.say("Status", "Stan"),
        visit.say("On the way", "W drodze"),
        visit.say("Accepted", "Przyjęte"),
        visit.say("Busiest hourly budget", "Największe zużycie budżetu"),
    ];
    let title = visit.say("Overview", "Przegląd");
    let content = html! {
        h1.unseen { (title) }
        (ContextStatus::together(all.values()).summary(&visit, ""))
        (alerts::list(&visit, &directory, &firing))
        div.heading {
            h2 { (visit.say("Contexts", "Konteksty")) }
            @if all.len() > 10 {
                form role="search" {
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
            tbody { @for (id, context_status, busiest) in rows { tr id={ "context-" (id) } {
                th scope="row" {
                    (layout::context_link(&directory, id)) @if directory.name(id).is_some() { small { (id) } }
                }
                td { div.status { (context_status.verdict().pill(&visit)) (context_status.why(&visit)) } }
                td.number data-label=(columns[2]) { (visit.language.number(context_status.under_way())) }
                td.number data-label=(columns[3]) { (visit.language.number(context_status.filed)) }
                td data-label=(columns[4]) { @if let Some((group, used, budget)) = busiest { div.budget {
                    progress value=(used) max=(budget) aria-label=(group.name()) {}
                    small { (used) "/" (budget) " " (group.name()) }
                } } @else { span.muted { "–" } } }
            } } }
        } }
        @if found.len() > from.saturating_add(ROWS) {
            p {
                a.button href=(visit.link_with("from", &(from + ROWS).to_string())) {
                    (visit.say("More contexts", "Więcej kontekstów"))
                }
            }
        }
        (paced::table(&visit, &callers))
    };
    Ok(layout::page(&visit, title, content))
}

/// The group that has used the largest share of its hour, with its use and budget.
async fn busiest_budget(service: &Service, context: &str) -> Result<Option<(Group, u32, u32)>, StoreError> {
    let (limits, traffic) =
        (Limits::cached(service.store(), context).await?, service.store().traffic(context, 60).await?);
    let uses = traffic.iter().filter_map(|(name, minutes)| {
        let group = name.parse().ok().filter(|group| Forecast::applies_to(*group))?;
        let budget = limits.hourly_budget(service.engine.pacing(), group)?;
        Some((group, Forecast::of(minutes, budget).used, budget))
    });
    Ok(uses.max_by_key(|(_, used, budget)| u64::from(*used) * 1_000 / u64::from(*budget).max(1)))
}
