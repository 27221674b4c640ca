//! Collective identifiers: making one from ticked invoices, their list, and one with its invoices.

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use sluza_app::reports::CollectiveIdReport;
use sluza_app::{AppError, CollectiveIdQuery, CollectiveIdRequest};
use sluza_domain::CollectiveMessage;
use sluza_domain::collective_id::{is_identifier, normalised, seller_of};
use sluza_domain::sync::{Archived, Sums};

use super::form::Posted;
use super::visit::{Visit, Visitor, with_param};
use super::{archive, layout, lists};
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

const FORM: &str = "collect";
const TICKED: &str = "invoice-";

pub(super) fn title(visit: &Visit) -> &'static str {
    visit.say("Collective identifiers", "Identyfikatory zbiorcze")
}

pub(super) fn tick_box(visit: &Visit, invoice: &Archived) -> Markup {
    let label = format!("{} {}", visit.say("Tick", "Zaznacz"), invoice.metadata.number.as_deref().unwrap_or_default());
    html! { input.tick type="checkbox" form=(FORM) name={ (TICKED) (invoice.id()) } aria-label=(label); }
}

/// The tick boxes belong to it.
pub(super) fn form(visit: &Visit) -> Markup {
    let hint = visit.say("Tick two or more invoices of one seller", "Zaznacz kilka faktur jednego sprzedawcy");
    html! { form.actions id=(FORM) method="post" action="/collective-ids" autocomplete="off" {
        (layout::form_token(visit))
        button title=(hint) {
            (visit.say("One identifier for the ticked invoices", "Identyfikator zbiorczy dla zaznaczonych"))
        }
    } }
}

fn path(report: &CollectiveIdReport) -> String {
    let name = report.id.as_deref().or(report.identifier.as_deref()).unwrap_or_default();
    with_param(format!("/collective-ids/{name}?"), "context", &report.context)
}

pub(super) async fn create(service: Shared, caller: Identified, form: Posted) -> Result<Redirect, Problem> {
    let ticked = form.names_after(TICKED).into_iter().filter_map(|id| id.split_once('_'));
    let (mut contexts, ksef_numbers): (Vec<&str>, Vec<String>) =
        ticked.map(|(context, number)| (context, number.into())).unzip();
    contexts.dedup();
    if contexts.len() > 1 {
        return Err(AppError::bad_request(CollectiveMessage::WhichContext).into());
    }
    let request = CollectiveIdRequest { context: contexts.pop().map(Into::into), ksef_numbers, again: false };
    Ok(Redirect::to(&path(&service.app.create_collective_id(&caller, &request).await?.report)))
}

pub(super) async fn send_again(service: Shared, caller: Identified, Id(id): Id) -> Result<Redirect, Problem> {
    caller.check_may_write()?;
    let earlier = service.app.collective_id(&caller, &id, None).await?;
    let back = Redirect::to(&path(&earlier));
    if earlier.identifier.is_none() {
        let (context, ksef_numbers) = (Some(earlier.context), earlier.ksef_numbers.unwrap_or_default());
        service.app.create_collective_id(&caller, &CollectiveIdRequest { context, ksef_numbers, again: true }).await?;
    }
    Ok(back)
}

pub(super) async fn list(service: Shared, caller: Identified, visit: Visitor) -> Result<Response, Problem> {
    let (context, wanted) = (visit.param("context"), visit.param("q").map(|typed| normalised(&typed)));
    if let Some(identifier) = wanted.as_deref().filter(|typed| is_identifier(typed)) {
        return Ok(Redirect::to(&format!("/collective-ids/{identifier}{}", visit.query_without(&["q", "from_ksef"])))
            .into_response());
    }
    let (from_ksef, cursor) = (Some(visit.is_set("from_ksef")), visit.param("cursor"));
    let query = CollectiveIdQuery { context, from_ksef, ksef_number: wanted, cursor, limit: None };
    let found = lists::or_mistake(&visit, service.app.collective_ids(&caller, &query, lists::ROWS).await)?;
    let directory = service.app.directory(&caller);
    let fields = html! {
        (lists::input(&visit, "q", "search", visit.say("Identifier or KSeF number", "Identyfikator lub numer KSeF")))
        (lists::context_choice(&directory, &visit))
        (lists::switch(&visit, "from_ksef", visit.say("All in KSeF, of 99 days", "Wszystkie z KSeF, z 99 dni")))
    };
    let columns = visit
        .language
        .pick(["Identifier", "Context", "Made", "Invoices"], ["Identyfikator", "Klient", "Utworzono", "Faktury"]);
    let content = html! {
        h1 { (title(&visit)) }
        p.lead { (visit.say(
            "One transfer can pay several invoices of one seller. To make its identifier, tick them in the archive.",
            "Jednym przelewem można zapłacić za kilka faktur jednego sprzedawcy. Aby utworzyć identyfikator, zaznacz \
             je w archiwum.",
        )) }
        (lists::filters(&visit, fields, html! {}))
        @match found {
            Err(mistake) => (mistake),
            Ok(page) if page.items.is_empty() => p.card.empty { (visit.say("There is none.", "Nie ma żadnego.")) },
            Ok(page) => {
                div.card.flush { table {
                    thead { tr { @for name in columns { th scope="col" { (name) } } } }
                    tbody { @for report in &page.items { tr {
                        @let name = report.identifier.as_deref().unwrap_or(unknown(&visit));
                        @let context = report.context.as_str().into();
                        th scope="row" { a href=(path(report)) { (name) } }
                        td data-label=(columns[1]) { (layout::context_link(&directory, &context)) }
                        td data-label=(columns[2]) { @if let Some(at) = report.created_at { (layout::time(at)) } }
                        td data-label=(columns[3]) { @if let Some(count) = report.invoice_count { (count) } }
                    } } }
                } }
                @if let Some(cursor) = &page.next_cursor {
                    div.actions {
                        a.button href=(visit.link_with("cursor", cursor)) { (visit.say("Older", "Starsze")) }
                    }
                }
            }
        }
    };
    Ok(layout::still_page(&visit, title(&visit), content).into_response())
}

fn unknown(visit: &Visit) -> &'static str {
    visit.say("The outcome is unknown", "Wynik jest nieznany")
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor, Id(name): Id) -> Result<Markup, Problem> {
    let report = service.app.collective_id(&caller, &name, visit.param("context").as_deref()).await?;
    let (mut invoices, mut unarchived, mut sums) = (Vec::new(), Vec::new(), Sums::default());
    for number in report.ksef_numbers.iter().flatten() {
        match service.app.archived(&caller, &sluza_domain::sync::Archived::id_of(&report.context, number)).await {
            Err(AppError::Refused(_)) => unarchived.push(number),
            found => invoices.push(found?),
        }
    }
    invoices.iter().for_each(|invoice| sums.add_invoice(invoice.main_role(), &invoice.metadata));
    let title = visit.say("Collective identifier", "Identyfikator zbiorczy");
    let again = html! { button #again { (visit.say("Send again", "Wyślij ponownie")) } };
    let content = html! {
        h1 { (title) }
        @match &report.transfer_title {
            Some(text) => section.verdict.good {
                p { (visit.say("Put this in the transfer's title:", "Wpisz w tytule przelewu:")) }
                h2 #transfer-title .copyable { (text) }
                p { (visit.say("Seller's NIP: ", "NIP sprzedawcy: ")) (seller_of(text)) }
            },
            None => section.verdict.warning {
                h2 { (unknown(&visit)) }
                p { (layout::sentence(&visit.words(&CollectiveMessage::OutcomeUnknown))) }
                @if let Some(id) = report.id.as_ref().filter(|_| !caller.is_read_only()) {
                    (layout::button_form(&visit, &format!("/collective-ids/{id}/again"), again))
                }
            },
        }
        @if !invoices.is_empty() { (archive::table(&visit, &service.app.directory(&caller), &invoices, false)) }
        @if unarchived.is_empty() { (archive::sums(&visit, &sums)) } @else {
            p.note.warning {
                (visit.say("Not in the archive yet:", "Jeszcze nie ma w archiwum:"))
                @for number in unarchived { " " code { (number) } }
            }
        }
    };
    Ok(layout::still_page(&visit, title, content))
}
