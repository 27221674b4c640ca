//! The list of invoices, with its search, its filters, and what can be done to all that it shows.

use axum::response::Redirect;
use jiff::Timestamp;
use maud::{Markup, html};
use sluza_app::{AppError, CountedPage, InvoiceQuery};
use sluza_domain::search::NumberSearch;
use sluza_domain::{DeadlineFilter, Directory, Filter, InvoiceRecord, RequestMessage, State};
use sluza_invoice::in_warsaw;
use strum::VariantNames;

use super::visit::{Visit, Visitor, with_param};
use super::{layout, lists, refusals};
use crate::api::params;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

/// The value of `deadline` that stands for all that have passed.
pub(super) const MISSED: &str = "missed";

fn query(visit: &Visit) -> Result<InvoiceQuery, AppError> {
    let deadline = |typed: String| match typed.as_str() {
        MISSED => Ok(DeadlineFilter::Missed),
        day => day.parse().map(DeadlineFilter::On).map_err(|_| RequestMessage::NotADay { field: "deadline".into() }),
    };
    let filter = Filter {
        search: visit.param("q").map(|typed| NumberSearch::new(&typed, visit.is_set("partial"))),
        state: params::one_of("state", visit.param("state").as_deref())?,
        reason_code: params::reason_code(visit.param("reason_code").as_deref())?,
        since: params::instant("since", visit.param("since").as_deref())?,
        before: params::instant("before", visit.param("before").as_deref())?,
        only_unresolved: visit.is_set("unresolved"),
        deadline: visit.param("deadline").map(deadline).transpose().map_err(AppError::bad_request)?,
        ..Filter::default()
    };
    let (context, cursor) = (visit.param("context"), visit.param("cursor"));
    Ok(InvoiceQuery { context, filter, cursor, size: lists::ROWS, is_newest_first: true })
}

fn filters(visit: &Visit, directory: &Directory) -> Markup {
    let states = State::VARIANTS.iter().filter_map(|name| Some((*name, layout::state_name(visit, name.parse().ok()?))));
    let deadline = match visit.param("deadline").unwrap_or_default().as_str() {
        MISSED => visit.say("Past the deadline", "Po terminie wysyłki").to_owned(),
        day => format!("{}: {day}", visit.say("Deadline", "Termin wysyłki")),
    };
    let fields = html! {
        label.wide { (visit.say("Search", "Szukaj"))
            input type="search" name="q" value=[visit.param("q")]
                placeholder=(visit.say("Number, KSeF number or source id", "Numer, numer KSeF lub id źródłowe"));
        }
        (lists::context_choice(directory, visit))
        (layout::choice(visit, ("state", visit.say("State", "Stan")), visit.say("All", "Wszystkie"), states))
        (lists::input(visit, "since", "date", visit.say("Since", "Od")))
        (lists::input(visit, "before", "date", visit.say("Before", "Przed")))
        (lists::switch(visit, "unresolved", visit.say("Only unresolved", "Tylko niezałatwione")))
        (lists::reason_filter(visit))
        (lists::linked_filter(visit, "deadline", &deadline))
        (lists::partial_filter(visit))
    };
    lists::filters(visit, fields, html! {})
}

/// Only what was submitted before `now` is dismissed, since the reader has seen nothing later.
fn for_all(visit: &Visit, filter: &Filter, now: Timestamp) -> Markup {
    match filter.state {
        Some(State::Blocked) => {
            let button =
                html! { button #retry-all .primary { (visit.say("Retry all of these", "Ponów wszystkie z listy")) } };
            layout::button_form(visit, &format!("/invoices/retry{}", visit.query_without(&["cursor"])), button)
        }
        Some(State::Rejected) if filter.only_unresolved => {
            let link = format!("/invoices/dismiss{}", visit.query_without(&["cursor", "before"]));
            let before = filter.before.map_or(now, |before| before.min(now)).to_string();
            let button = html! {
                button #dismiss-all title=(visit.say("Offline invoices stay", "Faktury offline zostaną na liście")) {
                    (visit.say("Dismiss all of these", "Oznacz wszystkie jako załatwione"))
                }
            };
            layout::button_form(visit, &with_param(link, "before", &before), button)
        }
        _ => html! {},
    }
}

fn table(visit: &Visit, directory: &Directory, invoices: &[InvoiceRecord], now: Timestamp) -> Markup {
    let columns = [
        visit.say("Number", "Numer"),
        visit.say("State", "Stan"),
        visit.say("KSeF number or reason", "Numer KSeF lub powód"),
        visit.say("Context", "Klient"),
        visit.say("Submitted", "Przekazana"),
    ];
    let deadline = |invoice: &InvoiceRecord| {
        invoice
            .deadline(in_warsaw(now).date())
            .filter(|_| invoice.is_unresolved || State::UNFILED.contains(&invoice.state))
    };
    html! { div.card.flush { table {
        thead { tr { @for name in columns { th scope="col" { (name) } } } }
        tbody { @for invoice in invoices { tr id={ "invoice-" (invoice.id) } {
            th scope="row" {
                a href={ "/invoices/" (invoice.id) } { (invoice.number) } (layout::kind_mark(visit, &invoice.kind))
            }
            td { (layout::state(visit, invoice)) }
            td {
                @if let Some(number) = &invoice.ksef_number { code { (number) } }
                @if let Some(reason) = &invoice.reason { (visit.words(&reason.code)) }
                @if let Some(day) = deadline(invoice) { small { (visit.say("Deadline: ", "Termin wysyłki: ")) (day) } }
            }
            td data-label=(columns[3]) { (layout::context_link(directory, &invoice.context)) }
            td data-label=(columns[4]) { (layout::time(invoice.created_at)) }
        } } }
    } } }
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    let (app, directory) = (&service.app, service.app.directory(&caller));
    let search = async {
        let query = query(&visit)?;
        let page: CountedPage<InvoiceRecord> = app.browse_invoices(&caller, &query).await?;
        Ok((page, refusals::beside_invoices(app, &caller, &visit, &query).await?, query.filter))
    };
    let found = lists::or_mistake(&visit, search.await)?;
    let title = visit.say("Invoices", "Faktury");
    let content = html! {
        h1 { (title) }
        (filters(&visit, &directory))
        @match found {
            Err(mistake) => (mistake),
            Ok((page, refused, filter)) => {
                (refused)
                @if page.count == 0 {
                    p.card.empty { (visit.say("No invoice matches.", "Żadna faktura nie pasuje.")) }
                } @else {
                    @let actions = if caller.is_read_only() { html! {} } else { for_all(&visit, &filter, app.now()) };
                    (lists::count_line(&visit, &page, |count| visit.language.invoices(count), actions))
                    (table(&visit, &directory, &page.items, app.now()))
                    (lists::pager(&visit, &page))
                }
            }
        }
    };
    Ok(layout::page(&visit, title, content))
}

pub(super) async fn retry_all(service: Shared, caller: Identified, visit: Visitor) -> Result<Redirect, Problem> {
    let query = query(&visit)?;
    service.app.retry_blocked(&caller, &query).await?;
    Ok(layout::to_overview(&service.app.directory(&caller), query.context.as_deref()))
}

pub(super) async fn dismiss_all(service: Shared, caller: Identified, visit: Visitor) -> Result<Redirect, Problem> {
    service.app.dismiss_rejected(&caller, &query(&visit)?).await?;
    Ok(Redirect::to(&format!("/invoices{}", visit.query_without(&["before"]))))
}
