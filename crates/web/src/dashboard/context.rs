//! One context: whether everything is filed, and how much of each quota is used.

use jiff::Timestamp;
use maud::{Markup, html};
use sluza_app::Quotas;
use sluza_app::reports::LimitReport;
use sluza_domain::alerts::Forecast;
use sluza_domain::{ContextId, MinuteTraffic};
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
    let id = ContextId::from(id.as_str());
    let directory = app.directory(&caller);
    let status =
        app.context_statuses(&caller).await?.remove(&id).ok_or_else(|| Problem::not_found("no such context"))?;
    let Quotas { groups, traffic, .. } = app.quotas(&caller, &id, MINUTES).await?;
    let egress_ip = groups.first().and_then(|group| group.egress_ip.as_ref());
    let fetched_at = groups.first().and_then(|group| group.fetched_at);
    let (used, idle): (Vec<_>, Vec<_>) = groups.iter().partition(|report| {
        let is_in_use = traffic.contains_key(&report.group) && report.group.parse().is_ok_and(Forecast::applies_to);
        is_in_use || report.paused_until.is_some()
    });
    let firing = app.firing_alerts(&caller, Some(&id)).await?;
    let card = |report: &LimitReport| group(&visit, report, traffic.get(&report.group), app.now());
    let title = directory.name(&id).unwrap_or(&id);
    let content = html! {
        div.heading {
            h1 { (title) @if title != id.as_str() { " " small { (id) } } }
            div.actions {
                a.button href={ "/invoices?context=" (id) } { (visit.say("Invoices", "Faktury")) }
                @if caller.check_may_manage().is_ok() && directory.is_stored(&id) {
                    a.button href={ "/contexts/" (id) "/edit" } { (visit.say("Change", "Zmień dane")) }
                    a.button href={ "/contexts/" (id) "/leave" } { (visit.say("End the service", "Zakończ obsługę")) }
                }
            }
        }
        (context_status::summary(&status, &visit, &format!("&context={id}")))
        (alerts::list(&visit, &directory, &firing))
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

fn group(visit: &Visit, report: &LimitReport, minutes: Option<&Vec<MinuteTraffic>>, now: Timestamp) -> Markup {
    let group: Option<Group> = report.group.parse().ok();
    let history = minutes.zip(report.hour).filter(|_| group.is_some_and(Forecast::applies_to));
    html! { section.card.group id={ "group-" (report.group) } {
        div.heading {
            h3 { (group.map_or(report.group.as_str(), |group| purpose(visit, group))) } code { (report.group) }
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
            (forecast(visit, Forecast::of(minutes, hour.budget)))
        }
    } }
}

fn forecast(visit: &Visit, Forecast { pace, runs_out_in, .. }: Forecast) -> Markup {
    let (tone, (english, polish)) = match runs_out_in.map(|left| left.as_secs() / 60) {
        None => (
            "good",
            (format!("At {pace} calls an hour, the budget lasts."), format!("Przy tempie {pace}/h budżet wystarczy.")),
        ),
        Some(0) => ("critical", ("The hour's budget is used up.".into(), "Godzinowy budżet jest wyczerpany.".into())),
        Some(left) => (
            "warning",
            (
                format!("At {pace} calls an hour, the budget runs out in {left} min."),
                format!("Przy tempie {pace}/h budżet wyczerpie się za {left} min."),
            ),
        ),
    };
    html! { p.note.forecast.(tone) { (visit.language.pick(english, polish)) } }
}

fn purpose(visit: &Visit, group: Group) -> &'static str {
    match group {
        Group::OnlineSession => visit.say("Opening online sessions", "Otwieranie sesji interaktywnych"),
        Group::OnlineSessionClose => visit.say("Closing online sessions", "Zamykanie sesji interaktywnych"),
        Group::BatchSession => visit.say("Opening batches", "Otwieranie sesji wsadowych"),
        Group::BatchSessionClose => visit.say("Closing batches", "Zamykanie sesji wsadowych"),
        Group::InvoiceSend => visit.say("Sending online", "Wysyłka interaktywna"),
        Group::InvoiceStatus => visit.say("Invoice statuses", "Statusy faktur"),
        Group::SessionList => visit.say("Listing sessions", "Lista sesji"),
        Group::SessionInvoiceList => visit.say("Listing a session's invoices", "Lista faktur w sesji"),
        Group::SessionMisc => visit.say("Session statuses and UPOs", "Statusy sesji i UPO"),
        Group::InvoiceMetadata => visit.say("Metadata queries", "Zapytania o metadane"),
        Group::InvoiceExport => visit.say("Starting exports", "Zlecanie eksportów"),
        Group::InvoiceExportStatus => visit.say("Export statuses", "Statusy eksportów"),
        Group::InvoiceDownload => visit.say("Single downloads", "Pobieranie pojedynczych faktur"),
        Group::CollectiveIdentifier => visit.say("Collective identifiers", "Identyfikatory zbiorcze"),
        Group::Other => visit.say("Other calls", "Pozostałe wywołania"),
        Group::Anonymous => visit.say("Logins, of all contexts", "Logowania wszystkich klientów"),
        Group::Global => visit.say("All calls, of all contexts", "Wywołania wszystkich klientów"),
    }
}
