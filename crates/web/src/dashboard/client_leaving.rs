//! Exporting, removing and erasing a client.

use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use maud::{Markup, html};
use sluza_app::AppError;
use sluza_app::reports::ContextReport;
use sluza_domain::TenantMessage;

use super::form::Posted;
use super::layout;
use super::visit::{Visit, Visitor};
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

fn steps(visit: &Visit, client: &ContextReport, mistake: Option<String>) -> Markup {
    let title = visit.say("End the service", "Zakończenie obsługi");
    let path = format!("/contexts/{}", client.id);
    let content = html! {
        div.card.client {
            h1 { (title) " " small { (client.name.as_deref().unwrap_or_default()) " " (client.id) } }
            @if let Some(mistake) = mistake { p.error role="alert" { (mistake) } }
            h2 { "1. " (visit.say("Stop", "Zatrzymaj")) }
            @if let Some(unfinished) = client.unfinished {
                p {
                    (visit.say("It is stopped. Without a result yet: ", "Obsługa zatrzymana. Jeszcze bez wyniku: "))
                    (visit.language.invoices(unfinished)) "."
                }
            } @else {
                p { (visit.say(
                    "Its keys and buyers' links stop working, and queued invoices are cancelled. \
                     Offline ones are still filed.",
                    "Klucze klienta i linki dla nabywców przestaną działać, a faktury z kolejki zostaną anulowane. \
                     Wystawione offline trafią do KSeF.",
                )) }
                form method="post" action={ (path) "/remove" } {
                    (layout::form_token(visit))
                    button #remove { (visit.say("Stop filing for this client", "Zatrzymaj obsługę klienta")) }
                }
            }
            h2 { "2. " (visit.say("Export", "Pobierz dane")) }
            p { a.button href={ (path) "/export.zip" } { (visit.say("Everything as a ZIP", "Wszystko jako ZIP")) } }
            h2 { "3. " (visit.say("Erase", "Usuń dane")) }
            form method="post" action={ (path) "/erase" } {
                (layout::form_token(visit))
                label {
                    (visit.say(
                        "This cannot be undone. Type its NIP to confirm.",
                        "Tego nie można cofnąć. Wpisz NIP, aby potwierdzić.",
                    ))
                    input name="confirm" required autocomplete="off";
                }
                button #erase disabled[client.unfinished.is_none()] {
                    (visit.say("Erase for good", "Usuń bezpowrotnie"))
                }
            }
        }
    };
    layout::still_page(visit, title, content)
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    caller.check_may_manage()?;
    Ok(steps(&visit, &service.app.describe_context(&caller, &id, visit.audience()).await?, None))
}

pub(super) async fn remove(service: Shared, caller: Identified, Id(id): Id) -> Result<Redirect, Problem> {
    Ok(Redirect::to(&format!("/contexts/{}/leave", service.app.remove_context(&caller, &id).await?.id)))
}

pub(super) async fn erase(
    service: Shared,
    caller: Identified,
    visit: Visitor,
    Id(id): Id,
    form: Posted,
) -> Result<Response, Problem> {
    caller.check_may_manage()?;
    match service.app.erase_context(&caller, &id, &form.text("confirm").unwrap_or_default()).await {
        Err(AppError::Refused(reason)) => {
            let client = service.app.describe_context(&caller, &id, visit.audience()).await?;
            Ok((StatusCode::CONFLICT, steps(&visit, &client, Some(visit.words(&reason)))).into_response())
        }
        erased => {
            let title = visit.say("The data is erased", "Dane usunięte");
            let content = html! {
                div.card.client { h1 { (title) " " small { (erased?) } } p { (visit.words(&TenantMessage::Erased)) } }
            };
            Ok(layout::still_page(&visit, title, content).into_response())
        }
    }
}

/// The clients that are stopped, and whose data is still there.
pub(super) async fn removed(service: Shared, caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    let mut all = service.app.describe_all_contexts(&caller).await?;
    all.retain(|client| client.status == "removed");
    let title = visit.say("Former clients", "Byli klienci");
    let content = html! {
        div.card.client {
            h1 { (title) }
            @if all.is_empty() { p.muted { (visit.say("There are none.", "Brak.")) } }
            @for client in &all {
                p {
                    a href={ "/contexts/" (client.id) "/leave" } { (client.id) }
                    " " (client.name.as_deref().unwrap_or_default())
                }
            }
        }
    };
    Ok(layout::still_page(&visit, title, content))
}
