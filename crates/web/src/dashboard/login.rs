//! Logging in with an API key, and sending anyone who has not to the login page.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, StatusCode};
use maud::html;
use sluza_app::{Caller, LOGIN_LIFE};
use sluza_domain::RequestMessage;
use sluza_invoice::Hash;

use super::form::Form;
use super::visit::{Visit, Visitor, cookie, with_param};
use super::{failure, layout};
use crate::problem::Problem;
use crate::service::{Service, Shared, claim_connection};

const COOKIE: &str = "sluza_login";
pub(super) const TOKEN_FIELD: &str = "form_token";

/// A program sends a key, and asks for no page.
pub(crate) fn is_from_browser(headers: &HeaderMap) -> bool {
    let wants_page =
        headers.get(ACCEPT).and_then(|accept| accept.to_str().ok()).is_some_and(|accept| accept.contains("text/html"));
    !headers.contains_key(AUTHORIZATION) && (wants_page || cookie(headers, COOKIE).is_some())
}

/// Where a login leads. After a download the browser would go on showing the login page, so its page is used.
fn page_to_return_to(visit: &Visit) -> String {
    let (path, query) = (visit.uri.path(), visit.uri.query().map(|query| format!("?{query}")).unwrap_or_default());
    match path.rsplit_once(['/', '.']) {
        Some((page, "xml" | "upo")) => page.to_owned(),
        Some(("/archive", "csv" | "zip")) => format!("/archive{query}"),
        _ => path
            .strip_suffix("/export.zip")
            .map_or_else(|| format!("{path}{query}"), |client| format!("{client}/leave")),
    }
}

fn to_login(visit: &Visit, may_return: bool) -> Response {
    let next = Some(page_to_return_to(visit)).filter(|next| may_return && next != "/");
    Redirect::to(&next.map_or("/login".into(), |next| with_param("/login?".into(), "next", &next))).into_response()
}

pub(super) async fn caller(service: &Service, headers: &HeaderMap) -> Result<Option<Caller>, Problem> {
    Ok(service.app.caller_with_login(&cookie(headers, COOKIE).unwrap_or_default()).await?)
}

/// Reads the form that is posted, and checks that it comes from a page of the caller's.
async fn read_form(request: &mut Request, caller: &Caller) -> Result<Option<Form>, Problem> {
    let body = std::mem::take(request.body_mut());
    let media_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    // Only an admin uploads files.
    let form = match media_type.and_then(|own| multer::parse_boundary(own).ok()).filter(|_| caller.is_admin()) {
        Some(boundary) => Form::read_with_files(body, boundary).await?,
        None => Form::read(body).await?,
    };
    // Comparing digests reveals nothing through timing.
    let [sent, expected] = [form.text(TOKEN_FIELD), caller.form_token()].map(|token| Some(Hash::of(token?.as_bytes())));
    Ok((sent.is_some() && sent == expected).then_some(form))
}

pub(super) async fn guard(
    service: Shared,
    visit: Visitor,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let Some(caller) = caller(&service, request.headers()).await? else {
        return Ok(to_login(&visit, request.method().is_safe()));
    };
    let visit = Visit { login: Some((&caller).into()), ..visit.0 };
    if service.call_limit.admit(caller.name()).await.retry_after.is_some() {
        return Ok(failure::page(&visit, StatusCode::TOO_MANY_REQUESTS, None));
    }
    claim_connection(&request, &caller);
    if !request.method().is_safe() {
        match read_form(&mut request, &caller).await {
            Ok(Some(form)) => drop(request.extensions_mut().insert(Arc::new(form))),
            Ok(None) => {
                return Ok(failure::page(
                    &visit,
                    StatusCode::FORBIDDEN,
                    Some(visit.words(&RequestMessage::FormOutdated)),
                ));
            }
            Err(problem) => return Ok(failure::for_people(&visit, problem.into_response())),
        }
    }
    request.extensions_mut().insert(Arc::new(caller));
    request.extensions_mut().insert(visit.clone());
    Ok(failure::for_people(&visit, next.run(request).await))
}

fn form(visit: &Visit, was_refused: bool) -> maud::Markup {
    let title = visit.say("Log in", "Zaloguj się");
    let content = html! {
        form.card.login method="post" {
            h1 { (title) }
            label for="key" { (visit.say("API key", "Klucz API")) }
            input #key name="key" type="password" required autofocus
                autocomplete="current-password" aria-describedby="hint";
            @if was_refused {
                p.error role="alert" {
                    (visit.say("This key is unknown or revoked.", "Ten klucz jest nieznany lub unieważniony."))
                }
            }
            button.primary { (title) }
            p #hint .muted {
                (layout::prose(visit.say(
                    "`sluza key create NAME` makes a key.",
                    "Klucz tworzy polecenie `sluza key create NAZWA`.",
                )))
            }
        }
    };
    layout::page(visit, title, content)
}

pub(super) async fn page(visit: Visitor) -> maud::Markup {
    form(&visit, false)
}

pub(super) async fn log_in(service: Shared, visit: Visitor, body: Body) -> Result<Response, Problem> {
    let key = Form::read(body).await?.text("key").unwrap_or_default();
    let Some(caller) = service.app.caller_with_key(&key).await? else {
        return Ok((StatusCode::UNAUTHORIZED, form(&visit, true)).into_response());
    };
    if service.call_limit.admit(caller.name()).await.retry_after.is_some() {
        return Ok(failure::page(&visit, StatusCode::TOO_MANY_REQUESTS, None));
    }
    let token = service.app.log_in(&caller).await?;
    // Only a path on this server: browsers read `//` and `/\` as the start of another host.
    let is_ours = |next: &String| {
        next.starts_with('/')
            && !next.starts_with("//")
            && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    let next = visit.param("next").filter(is_ours).unwrap_or_else(|| "/".into());
    Ok(([visit.set_cookie(COOKIE, &token, LOGIN_LIFE.as_secs() as i64)], Redirect::to(&next)).into_response())
}

pub(super) async fn log_out(service: Shared, visit: Visitor, headers: HeaderMap) -> Result<Response, Problem> {
    service.app.log_out(&cookie(&headers, COOKIE).unwrap_or_default()).await?;
    Ok(([visit.set_cookie(COOKIE, "", 0)], Redirect::to("/login")).into_response())
}
