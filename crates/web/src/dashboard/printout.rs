//! An invoice for its buyer: its content and its QR codes, fit to print.

use maud::{Markup, html};
use sluza_app::AppError;
use sluza_domain::invoice::QrCode;

use super::visit::Visitor;
use super::{document, layout};
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    let invoice = service.app.invoice(&caller, &id).await?;
    QrCode::Invoice.link(&invoice).ok_or_else(|| AppError::from(QrCode::Invoice.absence()))?;
    let xml = service.app.invoice_xml(&caller, &id).await?;
    let check = visit.say("Check this invoice in KSeF", "Sprawdź fakturę w KSeF");
    // QR code II is printed only until the invoice has a KSeF number.
    let second = invoice
        .ksef_number
        .is_none()
        .then(|| (QrCode::Certificate, visit.say("Check its issuer", "Zweryfikuj wystawcę")));
    let codes = html! {
        div.codes { @for (code, caption) in [(QrCode::Invoice, check)].into_iter().chain(second) {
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
