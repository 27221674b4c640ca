//! Answering preflights, and letting the allowed origins read every reply, the gateway's own too.

use bytes::Bytes;
use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};
use http_body_util::Full;
use sluza_http::SettingsError;
use url::Url;

use crate::settings::CorsSettings;

const DEFAULT_MAX_AGE_SECONDS: u64 = 600;

pub(crate) struct Cors {
    /// `None` allows any.
    origins: Option<Vec<String>>,
    /// `None` allows what is asked for, in these two.
    methods: Option<HeaderValue>,
    headers: Option<HeaderValue>,
    exposed: HeaderValue,
    allows_credentials: bool,
    max_age: u64,
}

/// The method that a preflight asks about, if this is one.
pub(crate) fn preflight_for(method: &Method, headers: &HeaderMap) -> Option<Method> {
    if method != Method::OPTIONS || !headers.contains_key(ORIGIN) {
        return None;
    }
    Method::from_bytes(headers.get(ACCESS_CONTROL_REQUEST_METHOD)?.as_bytes()).ok()
}

impl Cors {
    pub(crate) fn new<'a>(
        settings: &CorsSettings,
        limit_headers: impl Iterator<Item = &'a HeaderName>,
    ) -> Result<Self, SettingsError> {
        let fail = |cause: String| SettingsError::of("cors", cause);
        let is_any = |names: &[String]| names.iter().any(|name| name == "*");
        let origin = |typed: &String| {
            let url =
                Url::parse(typed).ok().filter(|url| url.has_host() && url.path().len() <= 1 && !typed.contains('*'));
            let origin = url.map(|url| url[..url::Position::BeforePath].to_owned());
            origin.ok_or_else(|| fail(format!("{typed:?} is not an origin such as https://app.example.com, or *")))
        };
        let list = |names: &[String]| {
            HeaderValue::try_from(names.join(", ")).map_err(|_| fail(format!("{names:?} are not names")))
        };
        let unless_any =
            |names: &Option<Vec<String>>| names.as_deref().filter(|names| !is_any(names)).map(list).transpose();
        if settings.origins.is_empty() || (settings.credentials && is_any(&settings.origins)) {
            return Err(fail("list the origins; with credentials, * would let any site act as your users".into()));
        }
        let mut exposed = Vec::from_iter(limit_headers.map(|name| name.as_str().to_owned()));
        exposed.extend(
            ["retry-after".into(), "www-authenticate".into()].into_iter().chain(settings.expose_headers.clone()),
        );
        exposed.sort();
        exposed.dedup();
        let methods = settings.methods.as_ref().map(|methods| methods.iter().map(|name| name.to_uppercase()).collect());
        Ok(Self {
            origins: (!is_any(&settings.origins)).then(|| settings.origins.iter().map(origin).collect()).transpose()?,
            methods: unless_any(&methods)?,
            headers: unless_any(&settings.headers)?,
            exposed: list(&exposed)?,
            allows_credentials: settings.credentials,
            max_age: settings.max_age.map_or(DEFAULT_MAX_AGE_SECONDS, |age| age.0.as_secs()),
        })
    }

    /// What the reply names as the allowed origin, if the request's is allowed.
    pub(crate) fn allowed_origin(&self, request: &HeaderMap) -> Option<HeaderValue> {
        let own = request.get(ORIGIN)?;
        match &self.origins {
            None => Some(HeaderValue::from_static("*")),
            Some(origins) => origins.iter().any(|origin| origin == own).then(|| own.clone()),
        }
    }

    /// An origin that is not allowed gets no permission in it, so the browser refuses the call.
    pub(crate) fn answer_preflight(&self, request: &HeaderMap) -> Response<Full<Bytes>> {
        let mut response = Response::new(Full::default());
        *response.status_mut() = StatusCode::NO_CONTENT;
        let headers = response.headers_mut();
        headers.insert(VARY, HeaderValue::from_static("access-control-request-method, access-control-request-headers"));
        if self.allowed_origin(request).is_some() {
            headers.insert(ACCESS_CONTROL_MAX_AGE, self.max_age.into());
            for (name, own, asked) in [
                (ACCESS_CONTROL_ALLOW_METHODS, &self.methods, ACCESS_CONTROL_REQUEST_METHOD),
                (ACCESS_CONTROL_ALLOW_HEADERS, &self.headers, ACCESS_CONTROL_REQUEST_HEADERS),
            ] {
                headers.extend(own.as_ref().or(request.get(asked)).map(|value| (name, value.clone())));
            }
        }
        response
    }

    /// The backend's own permission is replaced, and what it exposes is kept.
    pub(crate) fn allow(&self, origin: Option<HeaderValue>, reply: &mut HeaderMap) {
        reply.remove(ACCESS_CONTROL_ALLOW_ORIGIN);
        reply.remove(ACCESS_CONTROL_ALLOW_CREDENTIALS);
        reply.append(VARY, HeaderValue::from_static("Origin"));
        let Some(origin) = origin else { return };
        reply.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        reply.append(ACCESS_CONTROL_EXPOSE_HEADERS, self.exposed.clone());
        reply.extend(
            self.allows_credentials.then(|| (ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"))),
        );
    }
}
