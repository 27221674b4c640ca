//! What every request to the dashboard passes: the language, the check of its origin, and safe headers.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cookie::{Cookie, SameSite};
use http::header::{self, HeaderName};
use http::{HeaderMap, HeaderValue, StatusCode, Uri};
use sluza_app::{Audience, Caller, Channel, Language, Wording};
use url::form_urlencoded;

use super::failure;
use crate::service::Shared;

const LANGUAGE_COOKIE: &str = "sluza_language";
/// The script names its page's language when it refreshes it, so that another tab's choice does not change it.
const PAGE_LANGUAGE: &str = "sluza-page-language";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

#[derive(Clone)]
pub(super) struct Visit {
    pub(super) language: Language,
    pub(super) uri: Uri,
    pub(super) environment: String,
    /// Whether the browser came over TLS, to this server or to a proxy in front of it.
    pub(super) is_secure: bool,
    pub(super) login: Option<Login>,
}

#[derive(Clone)]
pub(super) struct Login {
    pub(super) key_name: String,
    /// What each form must send back.
    pub(super) form_token: String,
}

impl From<&Caller> for Login {
    fn from(caller: &Caller) -> Self {
        Self { key_name: caller.name().to_owned(), form_token: caller.form_token().unwrap_or_default() }
    }
}

pub(super) type Visitor = axum::Extension<Visit>;

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(super) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let found = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name);
    found.map(|cookie| cookie.value().to_owned())
}

/// Adds a field to a link that has a `?`.
pub(super) fn with_param(link: String, name: &str, value: &str) -> String {
    let start = link.find('?').map_or(link.len(), |place| place + 1);
    form_urlencoded::Serializer::for_suffix(link, start).append_pair(name, value).finish()
}

impl Visit {
    pub(super) fn say(&self, english: &'static str, polish: &'static str) -> &'static str {
        self.language.pick(english, polish)
    }

    pub(super) fn words(&self, message: &impl Wording) -> String {
        message.words(self.audience())
    }

    pub(super) fn audience(&self) -> Audience {
        Audience { language: self.language, channel: Channel::Dashboard }
    }

    fn pairs(&self) -> form_urlencoded::Parse<'_> {
        form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes())
    }

    /// A field of the query. One that was left empty is not there.
    pub(super) fn param(&self, name: &str) -> Option<String> {
        self.pairs()
            .find(|(own, _)| own == name)
            .map(|(_, value)| value.trim().to_owned())
            .filter(|value| !value.is_empty())
    }

    pub(super) fn is_set(&self, name: &str) -> bool {
        self.param(name).is_some_and(|value| value != "false")
    }

    /// This page's query, with its `?` and without these fields.
    pub(super) fn query_without(&self, names: &[&str]) -> String {
        let kept = self.pairs().filter(|(own, value)| !names.contains(&&**own) && own != "lang" && !value.is_empty());
        format!("?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).finish())
    }

    /// A link to this page with one field of the query changed.
    pub(super) fn link_with(&self, name: &str, value: &str) -> String {
        with_param(self.query_without(&[name]), name, value)
    }

    pub(super) fn set_cookie(&self, name: &'static str, value: &str, seconds: i64) -> (HeaderName, HeaderValue) {
        // The script puts its tab's language back before it leaves a page.
        let cookie = Cookie::build((name, value))
            .path("/")
            .http_only(name != LANGUAGE_COOKIE)
            .same_site(SameSite::Lax)
            .secure(self.is_secure);
        let line = cookie.max_age(cookie::time::Duration::seconds(seconds)).to_string();
        (header::SET_COOKIE, line.try_into().expect("our cookies are ASCII"))
    }
}

/// Browsers say where a request comes from. Other callers carry no cookie that could be abused.
fn is_cross_site(request: &Request) -> bool {
    let headers = request.headers();
    let host = text(headers, "host").or(request.uri().authority().map(|authority| authority.as_str()));
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, own)| Some(own) != host),
        (None, None) => false,
    }
}

pub(super) async fn frame(service: Shared, mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    let mut visit = Visit {
        language: Language::default(),
        uri: request.uri().clone(),
        environment: service.app.environment().to_string(),
        is_secure: service.has_tls || text(headers, "x-forwarded-proto") == Some("https"),
        login: None,
    };
    let of_page: Option<Language> = text(headers, PAGE_LANGUAGE).and_then(|code| code.parse().ok());
    let chosen: Option<Language> = visit.param("lang").and_then(|code| code.parse().ok()).filter(|_| of_page.is_none());
    let remembered = || cookie(headers, LANGUAGE_COOKIE)?.parse().ok();
    let preferred = || Language::preferred(text(headers, "accept-language")?);
    visit.language = of_page.or(chosen).or_else(remembered).or_else(preferred).unwrap_or_default();

    let mut response = if !request.method().is_safe() && is_cross_site(&request) {
        failure::page(&visit, StatusCode::FORBIDDEN, None)
    } else {
        request.extensions_mut().insert(visit.clone());
        failure::for_people(&visit, next.run(request).await)
    };
    let headers = response.headers_mut();
    if let Some((name, value)) = chosen.map(|language| visit.set_cookie(LANGUAGE_COOKIE, language.into(), 365 * 86_400))
    {
        headers.append(name, value);
    }
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response.into_response()
}
