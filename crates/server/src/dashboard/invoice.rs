//! One invoice: its facts, its timeline, and the retry button.

use axum::response::Redirect;
use http::StatusCode;
use maud::{Markup, html};
use sluza_invoice::in_warsaw;
use sluza_store::State;

use super::visit::Visitor;
use super::{layout, timeline};
use crate::access::Caller;
use crate::alerts::words;
use crate::api::params::Id;
use crate::codes::QrCode;
use crate::problem::Problem;
use crate::service::Shared;

pub(super) async fn page(service: Shared, key: Caller, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    let (store, invoice) = (service.store(), service.invoice(&key, &id).await?);
    let (mut attempts, mut changes) = (store.attempts(invoice.key).await?, store.changes_of(invoice.key).await?);
    attempts.retain(|attempt| key.sees(&attempt.context));
    changes.retain(|change| key.sees(&change.context));
    let correction = match &invoice.replaced_by {
        Some(id) => store.invoice(id).await?.filter(|correction| key.sees(&correction.context)),
        None => None,
    };
    let deadline = invoice.deadline(in_warsaw(store.wall()).date());
    let path = format!("/invoices/{}", invoice.id);
    let facts = [
        (visit.say("KSeF number", "Numer KSeF"), invoice.ksef_number.clone()),
        (visit.say("Issued on", "Data wystawienia"), Some(invoice.issued_on.to_string())),
        (visit.say("Deadline", "Termin wysyłki"), deadline.map(|day| day.to_string())),
        (
            visit.say("Invoicing mode", "Tryb wystawienia"),
            invoice.filed_offline.map(|is_offline| if is_offline { "offline" } else { "online" }.to_owned()),
        ),
        (visit.say("Seller's NIP", "NIP sprzedawcy"), Some(invoice.seller.clone())),
        (visit.say("Type", "Rodzaj"), Some(invoice.kind.clone())),
        (visit.say("Source id", "Id źródłowe"), invoice.source_id.clone()),
        (visit.say("File", "Plik"), invoice.file.clone()),
        ("Id", Some(invoice.id.clone())),
        ("SHA-256", (!invoice.is_draft()).then(|| invoice.hash.to_string())),
    ];
    let content = html! {
        div.heading {
            h1 { (invoice.number) " " (layout::state(&visit, &invoice)) }
            div.actions {
                @if !invoice.is_draft() { a.button href={ (path) "/xml" } download={ (invoice.id) ".xml" } { "XML" } }
                @if QrCode::Invoice.link(&invoice).is_some() {
                    a.button href={ (path) "/print" } { (visit.say("Printable invoice", "Faktura do druku")) }
                }
                @if let Some(number) = &invoice.ksef_number {
                    a.button.primary href={ (path) "/upo" } download={ "UPO-" (number) ".xml" } {
                        (visit.say("Download the UPO", "Pobierz UPO"))
                    }
                }
            }
        }
        @if let Some(reason) = &invoice.reason {
            section.verdict.(if invoice.state == State::Blocked { "critical" } else { "warning" }) {
                h2 { (words::reason(&reason.code, visit.language)) }
                p lang="en" { (layout::prose(&reason.text)) }
                @if matches!(invoice.state, State::Blocked | State::Skipped) && !key.is_read_only {
                    form.actions method="post" action={ (path) "/retry" } {
                        (layout::form_token(&visit))
                        button #retry .primary { (visit.say("Retry", "Ponów")) }
                        small {
                            (visit.say(
                                "Safe to press: nothing is sent again while KSeF may have it.",
                                "To bezpieczne: nic nie zostanie wysłane ponownie, dopóki KSeF może to mieć.",
                            ))
                        }
                    }
                }
            }
        }
        div.columns {
            section.card {
                h2 { (visit.say("Timeline", "Historia")) }
                (timeline::list(&visit, &invoice, correction.as_ref(), &attempts, &changes))
            }
            section.card { h2 { (visit.say("Details", "Szczegóły")) } dl {
                dt { (visit.say("Context", "Kontekst")) }
                dd { (layout::context_link(&service.directory.load(), &invoice.context)) }
                @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (value) } } }
            } }
        }
    };
    Ok(layout::page(&visit, &invoice.number, content))
}

/// Pressing it twice, or after the invoice has moved on, changes nothing.
pub(super) async fn retry(service: Shared, key: Caller, Id(id): Id) -> Result<Redirect, Problem> {
    let invoice = service.invoice(&key, &id).await?;
    if key.is_read_only {
        return Err(Problem::new(StatusCode::FORBIDDEN, "read_only", "this key may only read"));
    }
    let back = Redirect::to(&format!("/invoices/{}", invoice.id));
    service.store().retry(&[invoice], Some(&key.name)).await?;
    Ok(back)
}
