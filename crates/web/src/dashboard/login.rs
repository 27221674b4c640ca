//! Logging in with an API key, and sending anyone who has not to the login page.

use super::form::Form;
use crate::service::claim_connection;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::{HeaderMap, StatusCode};
use maud::html;
use sluza_app::LOGIN_LIFE;
use sluza_invoice::Hash;
use url::form_urlencoded;

use super::layout;
use super::visit::{Login, Visit, Visitor, cookie};
use crate::problem::Problem;
use crate::service::Shared;

const COOKIE: &str = "sluza_login";
pub(super) const TOKEN_FIELD: &str = "form_token";

fn to_login(visit: &Visit, may_return: bool) -> Response {
    let wanted = visit.uri.path_and_query().map(|wanted| wanted.as_str()).filter(|wanted| may_return && *wanted != "/");
    let query = wanted
        .map(|wanted| format!("?next={}", form_urlencoded::byte_serialize(wanted.as_bytes()).collect::<String>()));
    Redirect::to(&format!("/login{}", query.unwrap_or_default())).into_response()
}

pub(super) async fn guard(
    service: Shared,
    visit: Visitor,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let token = cookie(request.headers(), COOKIE).unwrap_or_default();
    let Some(caller) = service.app.caller_with_login(&token).await? else {
        return Ok(to_login(&visit, request.method().is_safe()));
    };
    if service.call_limit.admit(caller.name()).await.retry_after.is_some() {
        return Ok(layout::failure(&visit, StatusCode::TOO_MANY_REQUESTS));
    }
    claim_connection(&request, &caller);
    let form_token = Hash::of(format!("form {token}").as_bytes()).to_string();
    if !request.method().is_safe() {
        let body = std::mem::take(request.body_mut());
        let media_type = request.headers().get(http::header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        // Only an admin uploads files.
        let form = match media_type.and_then(|own| multer::parse_boundary(own).ok()).filter(|_| caller.is_admin()) {
            Some(boundary) => Form::read_with_files(body, boundary).await?,
            None => Form::read(body).await?,
        };
        let sent = form.text(TOKEN_FIELD).unwrap_or_default();
        request.extensions_mut().insert(Arc::new(form));
        // Comparing digests reveals nothing through timing.
        if Hash::of(sent.as_bytes()) != Hash::of(form_token.as_bytes()) {
            return Ok(layout::failure(&visit, StatusCode::FORBIDDEN));
        }
    }
    let key_name = caller.name().to_owned();
    request.extensions_mut().insert(Arc::new(caller));
    request.extensions_mut().insert(Visit { login: Some(Login { key_name, form_token }), ..visit.0 });
    Ok(next.run(request).await)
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
        return Ok(layout::failure(&visit, StatusCode::TOO_MANY_REQUESTS));
    }
    let token = service.app.log_in(&key).await?;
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
