//! An invoice's own content, and the links by which a buyer gets its PDF.

use axum::http::HeaderMap;
use axum::response::Redirect;
use maud::{Markup, html};
use sluza_render::{Languages, Sheet};

use super::layout;
use super::visit::{Visit, Visitor};
use crate::api::params::Id;
use crate::api::pdf::Link;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

pub(super) fn languages(visit: &Visit) -> Languages {
    visit.language.pick(Languages::English, Languages::Polish)
}

pub(super) fn sheet(visit: &Visit, sheet: &Sheet) -> Markup {
    let first_row = visit.param("row").and_then(|row| row.parse().ok()).unwrap_or(0);
    let (markup, next) = sheet.to_html(first_row);
    html! {
        @if first_row > 0 || next.is_some() {
            p.note.busy {
                (visit.say("This page has only some of the rows. The PDF has all. ", "Ta strona pokazuje część \
                 wierszy. PDF zawiera wszystkie. "))
                @if first_row > 0 {
                    a href=(visit.link_with("row", "0")) { (visit.say("First rows", "Pierwsze wiersze")) } " "
                }
                @if let Some(next) = next {
                    a href=(visit.link_with("row", &next.to_string())) { (visit.say("Next rows", "Następne wiersze")) }
                }
            }
        }
        (markup)
    }
}

/// `path` is the invoice's.
pub(super) fn pdf_buttons(visit: &Visit, path: &str) -> Markup {
    html! {
        a.button.primary href={ (path) "/pdf" } { "PDF" }
        a.button href={ (path) "/pdf?language=both" } {
            (visit.say("PDF in Polish and English", "PDF po polsku i angielsku"))
        }
    }
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    let invoice = service.app.invoice(&caller, &id).await?;
    let _slot = service.pdf_slots.acquire(caller.name()).await;
    let path = format!("/invoices/{}", invoice.id);
    let content = html! {
        div.heading {
            h1 { (invoice.number) }
            div.actions { a.button href=(path) { (visit.say("Back", "Wróć")) } (pdf_buttons(&visit, &path)) }
        }
        (sheet(&visit, &service.app.invoice_sheet(&caller, &id, languages(&visit)).await?))
    };
    Ok(layout::still_page(&visit, &invoice.number, content))
}

/// The address of the printable page in version 0.1.0.
pub(super) async fn print(service: Shared, caller: Identified, Id(id): Id) -> Result<Redirect, Problem> {
    Ok(Redirect::to(&format!("/invoices/{}/pdf", service.app.invoice(&caller, &id).await?.id)))
}

pub(super) async fn create_link(
    service: Shared,
    caller: Identified,
    visit: Visitor,
    Id(id): Id,
    headers: HeaderMap,
) -> Result<Markup, Problem> {
    let Link { url } = Link::new(&service, &headers, service.app.create_pdf_link(&caller, &id).await?);
    let title = visit.say("A link for the buyer", "Link dla nabywcy");
    let content = html! {
        h1 { (title) }
        section.card {
            p { (visit.say(
                "Anyone who has this link can open the invoice's PDF until you revoke it. Copy it now, since it is \
                 shown only once.",
                "Każdy, kto ma ten link, otworzy PDF faktury, dopóki go nie unieważnisz. Skopiuj go teraz, bo widać \
                 go tylko raz.",
            )) }
            p.note.busy { a #link href=(url) { (url) } }
        }
        p { a.button href={ "/invoices/" (id) } { (visit.say("Back", "Wróć")) } }
    };
    Ok(layout::still_page(&visit, title, content))
}

pub(super) async fn revoke_links(service: Shared, caller: Identified, Id(id): Id) -> Result<Redirect, Problem> {
    service.app.revoke_pdf_links(&caller, &id).await?;
    Ok(Redirect::to(&format!("/invoices/{id}")))
}
