//! Logging in with an API key, and keeping out whoever has not.

use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::{HeaderMap, StatusCode};
use maud::html;
use sluza_invoice::Hash;
use url::form_urlencoded;

use super::layout;
use super::visit::{Login, Visit, Visitor, cookie};
use crate::access;
use crate::body::read_body;
use crate::problem::Problem;
use crate::service::Shared;

const COOKIE: &str = "sluza_login";
const LOGIN_LIFE: Duration = Duration::from_secs(12 * 3600);
const MAX_FORM_BYTES: usize = 4_096;
pub(super) const TOKEN_FIELD: &str = "form_token";

/// The digest of one field of a form. Digests can be compared in the open.
async fn digest_of_field(body: Body, name: &str) -> Result<Hash, Problem> {
    let form = read_body(body, MAX_FORM_BYTES).await?;
    let value = form_urlencoded::parse(&form).find(|(own, _)| own == name).unwrap_or_default().1;
    Ok(Hash::of(value.trim().as_bytes()))
}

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
    let key = match service.store().login(Hash::of(token.as_bytes())).await? {
        Some(digest) => service.keys.find(service.store(), digest).await?,
        None => None,
    };
    let Some(key) = key else { return Ok(to_login(&visit, request.method().is_safe())) };
    if service.call_limit.admit(&key.name).await.retry_after.is_some() {
        return Ok(layout::failure(&visit, StatusCode::TOO_MANY_REQUESTS));
    }
    let form_token = Hash::of(format!("form {token}").as_bytes()).to_string();
    if !request.method().is_safe() {
        let sent = digest_of_field(std::mem::take(request.body_mut()), TOKEN_FIELD).await?;
        if sent != Hash::of(form_token.as_bytes()) {
            return Ok(layout::failure(&visit, StatusCode::FORBIDDEN));
        }
    }
    request.extensions_mut().insert(key.clone());
    request.extensions_mut().insert(Visit { login: Some(Login { key, form_token }), ..visit.0 });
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
    let Some(key) = service.keys.find(service.store(), digest_of_field(body, "key").await?).await? else {
        return Ok((StatusCode::UNAUTHORIZED, form(&visit, true)).into_response());
    };
    if service.call_limit.admit(&key.name).await.retry_after.is_some() {
        return Ok(layout::failure(&visit, StatusCode::TOO_MANY_REQUESTS));
    }
    let (token, digest) = access::new_key();
    service.store().log_in(digest, key.digest, LOGIN_LIFE).await?;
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
    service.store().log_out(Hash::of(cookie(&headers, COOKIE).unwrap_or_default().as_bytes())).await?;
    Ok(([visit.set_cookie(COOKIE, "", 0)], Redirect::to("/login")).into_response())
}
