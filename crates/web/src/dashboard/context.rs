//! One context: whether everything is filed, and how much of each quota is used.

use jiff::Timestamp;
use maud::{Markup, html};
use sluza_app::messages::purpose_of_group;
use sluza_app::reports::LimitReport;
use sluza_app::{Language, Quotas};
use sluza_domain::MinuteTraffic;
use sluza_domain::alerts::{Forecast, Outlook};
use sluza_ksef::Group;

use super::charts::CHART_HOURS;
use super::visit::{Visit, Visitor};
use super::{alerts, charts, context_status, layout};
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

const MINUTES: usize = (CHART_HOURS + 1) * 60;

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    let app = &service.app;
    let directory = app.directory(&caller);
    let (id, status) = app.context_status(&caller, &id).await?;
    let outlooks = app.outlooks(&caller, &id).await?;
    let Quotas { groups, traffic, .. } = app.quotas(&caller, &id, MINUTES).await?;
    let egress_ip = groups.first().and_then(|group| group.egress_ip.as_ref());
    let fetched_at = groups.first().and_then(|group| group.fetched_at);
    let (used, idle): (Vec<_>, Vec<_>) = groups.iter().partition(|report| {
        let is_in_use = traffic.contains_key(&report.group) && report.group.parse().is_ok_and(Forecast::applies_to);
        is_in_use || report.paused_until.is_some()
    });
    let firing = app.firing_alerts(&caller, Some(&id)).await?;
    let card = |report: &LimitReport| group(&visit, report, traffic.get(&report.group), &outlooks, app.now());
    let title = directory.name(&id).unwrap_or(&id);
    let content = html! {
        div.heading {
            h1 {
                (title) @if title != id.as_str() { " " small { (id) } }
                (context_status::presence_mark(status.presence, &visit))
            }
            div.actions {
                a.button href={ "/invoices?context=" (id) } { (visit.say("Invoices", "Faktury")) }
                @if caller.check_may_manage().is_ok() && directory.is_stored(&id) {
                    a.button href={ "/contexts/" (id) "/edit" } { (visit.say("Change", "Zmień dane")) }
                    a.button href={ "/contexts/" (id) "/leave" } { (visit.say("End the service", "Zakończ obsługę")) }
                }
            }
        }
        (context_status::summary(&status, &visit, Some(&id)))
        (alerts::list(&visit, &directory, &firing, Some(&id)))
        div.heading {
            h2 { (visit.say("Limits", "Limity")) }
            small {
                @if let Some(at) = fetched_at {
                    (visit.say("As KSeF reported them at ", "Według KSeF z ")) (layout::time(at))
                }
                @else { (visit.say("The built-in limits", "Limity wbudowane")) }
                @if let Some(ip) = egress_ip { " · IP " (ip) }
            }
        }
        div.groups { @for report in used { (card(report)) } }
        details {
            summary { (visit.say("The other groups", "Pozostałe grupy")) }
            div.groups { @for report in idle { (card(report)) } }
        }
    };
    Ok(layout::page(&visit, title, content))
}

fn group(
    visit: &Visit,
    report: &LimitReport,
    minutes: Option<&Vec<MinuteTraffic>>,
    outlooks: &[(Group, Outlook)],
    now: Timestamp,
) -> Markup {
    let group: Option<Group> = report.group.parse().ok();
    let history = minutes.zip(report.hour).filter(|_| group.is_some_and(Forecast::applies_to));
    html! { section.card.group id={ "group-" (report.group) } {
        div.heading {
            h3 { (group.map_or(report.group.as_str(), |group| purpose_of_group(group, visit.language))) }
            @if visit.language == Language::English { code { (report.group) } }
        }
        @if let Some(until) = report.paused_until {
            p.note.critical {
                (visit.say("Paused after a 429, for ", "Przerwa po kodzie 429, jeszcze "))
                (layout::countdown(until.duration_since(now).unsigned_abs()))
            }
        }
        div.gauges {
            (charts::gauge(visit.say("second", "sekunda"), report.second))
            (charts::gauge(visit.say("minute", "minuta"), report.minute))
            (charts::gauge(visit.say("hour", "godzina"), report.hour))
        }
        @if let Some((minutes, hour)) = history {
            (charts::chart(visit, minutes, hour))
            @for (_, outlook) in outlooks.iter().filter(|(own, _)| Some(*own) == group) {
                (forecast(visit, *outlook, hour.used >= hour.budget))
            }
        }
    } }
}

fn forecast(visit: &Visit, outlook: Outlook, is_used_up: bool) -> Markup {
    let (tone, text) = match outlook {
        Outlook::Lasts => {
            ("good", visit.say("At this pace, the budget lasts.", "Przy tym tempie budżet wystarczy.").into())
        }
        Outlook::NobodyWaits if is_used_up => (
            "quiet",
            visit
                .say(
                    "The hour's budget is used up. No invoice waits for it.",
                    "Godzinowy budżet jest wyczerpany. Nie czeka na niego żadna faktura.",
                )
                .into(),
        ),
        Outlook::NobodyWaits => (
            "quiet",
            visit
                .say(
                    "The hour's budget may run out, which would delay no invoice.",
                    "Godzinowy budżet może się wyczerpać, ale nie opóźni to faktur.",
                )
                .into(),
        ),
        Outlook::TooSmall if is_used_up => (
            "critical",
            visit
                .say(
                    "The hour's budget is used up, and invoices wait for it.",
                    "Godzinowy budżet jest wyczerpany i czekają na niego faktury.",
                )
                .into(),
        ),
        Outlook::TooSmall => (
            "critical",
            visit
                .say(
                    "More invoices are queued than the hour's budget has room for.",
                    "W kolejce jest więcej faktur, niż mieści godzinowy budżet.",
                )
                .into(),
        ),
        Outlook::RunsOut { pace, left } => {
            let left = left.as_secs() / 60;
            let english = format!("At {pace} calls an hour, the budget runs out in {left} min.");
            (
                "warning",
                visit.language.pick(english, format!("Przy tempie {pace}/h budżet wyczerpie się za {left} min.")),
            )
        }
    };
    html! { p.note.forecast.(tone) { (text) } }
}
