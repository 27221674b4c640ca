//! One invoice: its facts, its timeline, and the retry button.

use axum::response::Redirect;
use maud::{Markup, html};
use sluza_domain::ReasonCode;
use sluza_domain::invoice::QrCode;
use sluza_domain::{Progress, State};
use sluza_invoice::in_warsaw;

use super::visit::Visitor;
use super::{layout, timeline};
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    let history = service.app.history(&caller, &id).await?;
    let invoice = &history.invoice;
    let deadline = invoice.deadline(in_warsaw(service.app.now()).date());
    let path = format!("/invoices/{}", invoice.id);
    let links = service.app.count_pdf_links(&caller, invoice).await?;
    let facts = [
        (visit.say("KSeF number", "Numer KSeF"), invoice.ksef_number.as_ref().map(ToString::to_string)),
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
        ("Id", Some(invoice.id.to_string())),
        ("SHA-256", (!invoice.is_draft).then(|| invoice.hash.to_string())),
    ];
    let content = html! {
        div.heading {
            h1 { (invoice.number) " " (layout::state(&visit, invoice)) }
            div.actions {
                @if !invoice.is_draft {
                    a.button href={ (path) "/document" } { (visit.say("Show", "Pokaż")) }
                    a.button href={ (path) "/xml" } download={ (invoice.id) ".xml" } { "XML" }
                    a.button.primary href={ (path) "/pdf" } { "PDF" }
                }
                @if let Some(number) = &invoice.ksef_number {
                    a.button href={ (path) "/upo" } download={ "UPO-" (number) ".xml" } {
                        (visit.say("Download the UPO", "Pobierz UPO"))
                    }
                    a.button href={ (path) "/upo.pdf" } { (visit.say("UPO as PDF", "UPO jako PDF")) }
                }
            }
        }
        @if let Some(reason) = &invoice.reason {
            section.verdict.(if invoice.state == State::Blocked { "critical" } else { "warning" }) {
                h2 { (visit.words(&reason.code)) }
                p { (layout::prose(&visit.words(reason))) }
                @if invoice.progress() == Progress::Stopped && !caller.is_read_only() {
                    form.actions method="post" action={ (path) "/retry" } {
                        (layout::form_token(&visit))
                        button #retry .primary { (visit.say("Retry", "Ponów")) }
                        @if reason.code != ReasonCode::ResultUnproven {
                            small { (visit.say(
                                "Safe to press: nothing is sent again while KSeF may have it.",
                                "To bezpieczne: nic nie zostanie wysłane ponownie, dopóki KSeF może to mieć.",
                            )) }
                        }
                    }
                }
            }
        }
        @if invoice.is_to_be_cancelled {
            section.verdict.warning {
                h2 { (visit.say("It is to be cancelled", "Ma zostać anulowana")) }
                p { (visit.say(
                    "KSeF may have it. It is cancelled if the attempt that is under way does not file it.",
                    "Może już być w KSeF. Zostanie anulowana, jeśli trwająca próba się nie powiedzie.",
                )) }
            }
        }
        div.columns {
            section.card {
                h2 { (visit.say("Timeline", "Historia")) }
                (timeline::list(&visit, &history))
            }
            section.card { h2 { (visit.say("Details", "Szczegóły")) } dl {
                dt { (visit.say("Context", "Klient")) }
                dd { (layout::context_link(&service.app.directory(&caller), &invoice.context)) }
                @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (value) } }
                    }
                }
                @if !caller.is_read_only() && QrCode::Invoice.link(invoice).is_some() {
                    form.actions.spaced method="post" action={ (path) "/link" } {
                        (layout::form_token(&visit))
                        button #share { (visit.say("Make a link for the buyer", "Utwórz link dla nabywcy")) }
                        @if links > 0 {
                            button formaction={ (path) "/unlink" } {
                                (visit.say("Revoke links", "Unieważnij linki")) " (" (links) ")"
                            }
                        }
                    }
                } }
        }
    };
    Ok(layout::page(&visit, &invoice.number, content))
}

/// Pressing it twice, or after the invoice is filed, changes nothing.
pub(super) async fn retry(service: Shared, caller: Identified, Id(id): Id) -> Result<Redirect, Problem> {
    let invoice = service.app.retry(&caller, &id).await?;
    Ok(Redirect::to(&format!("/invoices/{}", invoice.id)))
}
