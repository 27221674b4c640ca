//! The page for a request that could not be carried out.

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use maud::html;
use sluza_domain::Reason;

use super::visit::{Visit, Visitor};
use super::{layout, login};
use crate::problem::Problem;
use crate::service::Shared;

pub(super) fn page(visit: &Visit, status: StatusCode, explanation: Option<String>) -> Response {
    let title = match status {
        StatusCode::NOT_FOUND => visit.say("There is no such page", "Nie ma takiej strony"),
        StatusCode::FORBIDDEN => visit.say("This request is not allowed", "To żądanie jest niedozwolone"),
        StatusCode::CONFLICT => visit.say("This cannot be done now", "Nie można tego teraz zrobić"),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
            visit.say("This is not available now; try again in a moment", "Chwilowo niedostępne; spróbuj za moment")
        }
        StatusCode::INTERNAL_SERVER_ERROR => visit.say("Sluza could not do this", "Sluza nie mogła tego wykonać"),
        _ => visit.say("Something in this request is wrong", "W tym żądaniu jest błąd"),
    };
    let content = html! {
        div.card.login {
            h1 { (title) }
            @if let Some(explanation) = explanation { p { (layout::sentence(&explanation)) } }
            a href="/" { (visit.say("To the overview", "Do przeglądu")) }
        }
    };
    (status, layout::still_page(visit, title, content)).into_response()
}

/// Turns a problem, which is meant for programs, into a page. Other responses stay as they are.
pub(super) fn for_people(visit: &Visit, response: Response) -> Response {
    if response.headers().get(CONTENT_TYPE).is_none_or(|media_type| media_type != "application/problem+json") {
        return response;
    }
    page(visit, response.status(), response.extensions().get::<Box<Reason>>().map(|reason| visit.words(&**reason)))
}

pub(super) async fn no_such_page(service: Shared, visit: Visitor, headers: HeaderMap) -> Result<Response, Problem> {
    let caller = login::caller(&service, &headers).await?;
    let visit = Visit { login: caller.as_ref().map(Into::into), ..visit.0 };
    Ok(page(&visit, StatusCode::NOT_FOUND, None))
}
