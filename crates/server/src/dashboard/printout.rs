//! An invoice for its buyer: its content and its QR codes, fit to print.

use http::StatusCode;
use maud::{Markup, html};

use super::visit::Visitor;
use super::{document, layout};
use crate::access::Caller;
use crate::api::params::Id;
use crate::codes::{NO_CODES, QrCode};
use crate::problem::Problem;
use crate::service::Shared;

pub(super) async fn page(service: Shared, key: Caller, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    let invoice = service.invoice(&key, &id).await?;
    QrCode::Invoice.link(&invoice).ok_or_else(|| Problem::new(StatusCode::CONFLICT, "no_qr_code", NO_CODES))?;
    let xml = service.store().documents(vec![invoice.key]).await?.concat();
    let check = visit.say("Check this invoice in KSeF", "Sprawdź fakturę w KSeF");
    // Code II vouches for an invoice only until KSeF does.
    let vouch = invoice
        .ksef_number
        .is_none()
        .then(|| (QrCode::Certificate, visit.say("Check its issuer", "Zweryfikuj wystawcę")));
    let codes = html! {
        div.codes { @for (code, caption) in [(QrCode::Invoice, check)].into_iter().chain(vouch) {
            @if let Some(link) = code.link(&invoice) { figure {
                // The label changes with the KSeF number, and a new address makes a live page fetch it.
                img src={ "/invoices/" (invoice.id) "/qr/" (code) ".svg?" (code.label(&invoice)) }
                    alt=(code.label(&invoice));
                figcaption { a href=(link) { (caption) } }
            } }
        } }
    };
    let content = html! {
        div.heading {
            h1 { (visit.say("Invoice ", "Faktura ")) (invoice.number) }
            div.actions {
                a.button href={ "/invoices/" (invoice.id) } { (visit.say("Back", "Wróć")) }
                button #print .primary { (visit.say("Print", "Drukuj")) }
            }
        }
        (document::sheet(&visit, &xml, codes))
    };
    Ok(layout::page(&visit, &invoice.number, content))
}
