//! What an invoice's page says of its life in Stripe.

use axum::response::Redirect;
use maud::{Markup, html};
use sluza_app::{App, Caller};
use sluza_domain::InvoiceRecord;

use super::layout;
use super::visit::Visit;
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

fn void_box(visit: &Visit, caller: &Caller, invoice: &InvoiceRecord) -> Markup {
    let button = html! {
        button.primary #correct-void { (visit.say("File a correction that takes it back", "Wyślij korektę anulującą")) }
        small { (visit.say("A correction cannot be withdrawn either.", "Korekty również nie można wycofać.")) }
    };
    html! {
        section.verdict.critical {
            h2 { (visit.say("It was voided in Stripe", "Została unieważniona w Stripe")) }
            p { (visit.say(
                "KSeF cannot withdraw it. A correction is right only if the sale did not happen, or a revision \
                 replaces it. A debt that is merely unpaid is not corrected.",
                "Nie można jej wycofać z KSeF. Korekta jest właściwa tylko wtedy, gdy sprzedaż nie doszła do skutku \
                 albo zastępuje ją nowa wersja. Samego braku zapłaty się nie koryguje.",
            )) }
            @if !caller.is_read_only() {
                (layout::button_form(visit, &format!("/invoices/{}/correct-void", invoice.id), button))
            }
        }
    }
}

pub(super) async fn notes(
    app: &App,
    caller: &Caller,
    visit: &Visit,
    invoice: &InvoiceRecord,
) -> Result<Markup, Problem> {
    let needs_reversal = app.needs_reversal(caller, invoice).await?;
    let derived = app.derived_invoices(caller, std::slice::from_ref(invoice)).await?;
    Ok(html! {
        @if needs_reversal { (void_box(visit, caller, invoice)) }
        @if !derived.is_empty() {
            p #derived .note {
                (visit.say("Corrections that Sluza made from it:", "Korekty, które Sluza z niej utworzyła:"))
                @for correction in &derived {
                    " " a href={ "/invoices/" (correction.id) } { (correction.number) }
                    " " (layout::state(visit, correction))
                }
            }
        }
    })
}

pub(super) async fn correct_void(service: Shared, caller: Identified, Id(id): Id) -> Result<Redirect, Problem> {
    Ok(Redirect::to(&format!("/invoices/{}", service.app.correct_void(&caller, &id).await?.id)))
}
