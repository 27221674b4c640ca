//! Downloading a UPO. The buttons ask for the invoice's own, since its session's names other buyers' invoices.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use maud::{Markup, html};
use sluza_app::{NamedFile, UpoFile};
use sluza_domain::InvoiceRecord;

use super::layout;
use super::visit::{Visit, Visitor};
use crate::api::invoices::{UPO_TIMEOUT, upo_reply, xml_download};
use crate::api::params::{Id, Params};
use crate::api::pdf::{PdfOptions, pdf_reply};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

pub(super) fn buttons(visit: &Visit, invoice: &InvoiceRecord) -> Markup {
    html! {
        @if invoice.ksef_number.is_some() {
            a #upo .button href={ "/invoices/" (invoice.id) "/upo?own=true" } {
                (visit.say("Download the UPO", "Pobierz UPO"))
            }
            a.button href={ "/invoices/" (invoice.id) "/upo.pdf?own=true" } {
                (visit.say("UPO as PDF", "UPO jako PDF"))
            }
        }
    }
}

fn reply(visit: &Visit, id: &str, upo: UpoFile, with_file: fn(NamedFile) -> Response) -> Response {
    let Some(cause) = upo.why_not_own.as_deref().filter(|_| visit.is_set("own")) else {
        return upo_reply(upo, with_file);
    };
    let title = visit.say("This invoice's own UPO is not available now", "UPO tej faktury jest teraz niedostępne");
    let content = html! {
        div.card.client {
            h1 { (title) }
            p { (layout::sentence(&visit.words(cause))) }
            p { (visit.say(
                "Sluza has the UPO of the whole batch or session. It proves this invoice too, but also names other \
                 invoices, so do not give it to a buyer.",
                "Sluza ma UPO całej paczki lub sesji. Potwierdza ono także tę fakturę, ale wymienia też inne, \
                 więc nie przekazuj go nabywcy.",
            )) }
            div.actions {
                a.button.primary href=(visit.query_without(&[])) { (visit.say("Try again", "Spróbuj ponownie")) }
                a #whole .button href=(visit.query_without(&["own"])) {
                    (visit.say("Download the whole batch's UPO", "Pobierz UPO całej paczki"))
                }
                a.button href={ "/invoices/" (id) } { (visit.say("Back", "Wróć")) }
            }
        }
    };
    (StatusCode::SERVICE_UNAVAILABLE, layout::still_page(visit, title, content)).into_response()
}

pub(super) async fn xml(service: Shared, caller: Identified, visit: Visitor, Id(id): Id) -> Result<Response, Problem> {
    Ok(reply(&visit, &id, service.app.upo(&caller, &id, UPO_TIMEOUT).await?, xml_download))
}

pub(super) async fn pdf(
    service: Shared,
    caller: Identified,
    visit: Visitor,
    Id(id): Id,
    Params(options): Params<PdfOptions>,
) -> Result<Response, Problem> {
    let _slot = service.pdf_slots.acquire(caller.name()).await;
    Ok(reply(&visit, &id, service.app.upo_pdf(&caller, &id, UPO_TIMEOUT, options.languages()?).await?, pdf_reply))
}
