//! One route: which requests it takes, what it demands of them, and how it changes them.

use http::header::{AUTHORIZATION, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use sluza_http::SettingsError;
use sluza_http::path::{Path, Pattern};

use crate::Settings;
use crate::claims::{self, Requirement};
use crate::cors::Cors;
use crate::denial::Denial;
use crate::limits::{Limit, ShownAs};
use crate::proxy::{Backends, Upstream};
use crate::settings::{LimitBy, RouteSettings, header_name};
use crate::tokens::Identity;

pub(crate) struct Route {
    pub(crate) pattern: Pattern,
    spelling: Pattern,
    pub(crate) methods: Vec<Method>,
    /// `None` only for the paths that no route covers, when there is no `upstream` for them.
    pub(crate) upstream: Option<Upstream>,
    strips_prefix: bool,
    /// `None` for a route that needs no token.
    pub(crate) token_header: Option<HeaderName>,
    /// Their places in the settings. `None` is all.
    authorities: Option<Vec<usize>>,
    requirements: Vec<Requirement>,
    pub(crate) refusal: (Option<StatusCode>, Option<String>),
    /// The eConnect counter, and its headers.
    pub(crate) limit_by: Option<LimitBy>,
    pub(crate) shown_as: ShownAs,
    pub(crate) limits: Vec<Limit>,
    pub(crate) claim_headers: Vec<(HeaderName, String)>,
    request_edits: Edits,
    pub(crate) response_edits: Edits,
    pub(crate) cors: Option<Cors>,
}

/// Headers to set, or with no value to remove.
pub(crate) struct Edits(Vec<(HeaderName, Option<HeaderValue>)>);

/// The gateway itself decides where a message ends.
fn editable(key: &str, name: &str) -> Result<HeaderName, SettingsError> {
    let own = header_name(key, name)?;
    let frames = [CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].contains(&own);
    if frames { Err(SettingsError::of(key, format!("{name} cannot be set"))) } else { Ok(own) }
}

impl Edits {
    fn new<'a>(
        key: &str,
        set: impl IntoIterator<Item = (&'a String, &'a String)>,
        removed: &[String],
    ) -> Result<Self, SettingsError> {
        let removed = removed.iter().map(|name| Ok((editable(key, name)?, None)));
        let set = set.into_iter().map(|(name, value)| {
            let value = value
                .parse()
                .map_err(|_| SettingsError::of(key, format!("the value of {name} has a control character")))?;
            Ok((editable(key, name)?, Some(value)))
        });
        removed.chain(set).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn apply(&self, headers: &mut HeaderMap) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => headers.insert(name, value.clone()),
                None => headers.remove(name),
            };
        }
    }
}

impl Route {
    pub(crate) fn new(own: &RouteSettings, all: &Settings, backends: &Backends) -> Result<Self, SettingsError> {
        let fail = |cause: &str| SettingsError(cause.into());
        let method =
            |name: &String| name.to_uppercase().parse().map_err(|_| fail(&format!("{name:?} is not a method")));
        let authority = |name: &String| {
            let place = all.authorities.iter().position(|authority| authority.name() == name);
            place.ok_or_else(|| fail(&format!("no authority is called {name}")))
        };
        let status = |code: u16| StatusCode::from_u16(code).ok().filter(|_| (400..600).contains(&code));
        let status = |code: u16| status(code).ok_or_else(|| fail("refusal_status must be from 400 to 599"));
        let (names, counter) =
            (own.limit_headers.within(&all.limit_headers), format!("{}{}", own.methods.join(","), own.path));
        let limits = own.limits.iter().flatten().map(|limit| Limit::new(limit, &counter, &names));
        let limits: Vec<Limit> = limits.collect::<Result<_, _>>()?;
        if limits.iter().enumerate().any(|(place, limit)| limits[..place].iter().any(|other| other.name == limit.name))
        {
            return Err(fail("two of its limits have the same period and `by`; give each a `counter`"));
        }
        let reads_claims =
            !own.required_claims.is_empty() || !own.claim_headers.is_empty() || own.authorities.is_some();
        if own.public && (own.limit_by.is_some() || reads_claims || limits.iter().any(Limit::needs_token)) {
            return Err(fail("a public route has no token, so it takes no limit_by, and nothing about claims"));
        }
        if own.authorities.as_ref().is_some_and(Vec::is_empty) {
            return Err(fail("`authorities` is empty, so no token could pass"));
        }
        let mut claim_headers = all.claim_headers.clone();
        claim_headers.extend(own.claim_headers.clone());
        let claim_header = |(name, claim): (String, String)| Ok((editable("claim_headers", &name)?, claim));
        let claim_headers: Vec<_> =
            claim_headers.into_iter().map(claim_header).collect::<Result<_, SettingsError>>()?;
        if claim_headers.iter().any(|(name, _)| limits.iter().any(|limit| limit.reads_header(name))) {
            return Err(fail("a limit would read the caller's own value of a claim's header; write `claim:NAME`"));
        }
        let token_header = header_name("token_header", own.token_header.as_ref().unwrap_or(&all.token_header))?;
        let shown_as = ShownAs::new(&names)?;
        let shown = limits.iter().flat_map(|limit| limit.shown_as.names()).chain(shown_as.names());
        let cors = own.cors.as_ref().or(all.cors.as_ref()).map(|cors| Cors::new(cors, shown)).transpose()?;
        Ok(Self {
            pattern: Pattern::parse(&own.path).map_err(SettingsError)?,
            spelling: Pattern::as_spelled(&own.path),
            methods: own.methods.iter().map(method).collect::<Result<_, _>>()?,
            upstream: own
                .upstream
                .as_ref()
                .or(all.upstream.as_ref())
                .map(|url| Upstream::new(url, backends))
                .transpose()?,
            strips_prefix: own.strip_prefix,
            token_header: (!own.public).then_some(token_header),
            authorities: own.authorities.as_ref().map(|names| names.iter().map(authority).collect()).transpose()?,
            requirements: Requirement::all(&own.required_claims)?,
            refusal: (own.refusal_status.map(status).transpose()?, own.refusal_message.clone()),
            limit_by: own.limit_by.or((!own.public && own.limits.is_none()).then_some(LimitBy::Auto)),
            claim_headers,
            request_edits: Edits::new("set_request_headers", &own.set_request_headers, &own.remove_request_headers)?,
            response_edits: Edits::new(
                "set_response_headers",
                &own.set_response_headers,
                &own.remove_response_headers,
            )?,
            shown_as,
            limits,
            cors,
        })
    }

    pub(crate) fn covers(&self, method: &Method, path: &Path<'_>) -> bool {
        let takes = |method: &Method| self.methods.contains(method);
        (self.methods.is_empty() || takes(method) || (method == Method::HEAD && takes(&Method::GET)))
            && self.pattern.begins(&path.segments)
    }

    /// Only the exact spelling is public; a backend might route another one elsewhere.
    pub(crate) fn takes_spelling(&self, path: &Path<'_>) -> bool {
        self.token_header.is_some() || self.spelling.begins(path.resolved.split('/').skip(1))
    }

    /// The claims that it reads.
    pub(crate) fn claims(&self) -> impl Iterator<Item = &String> {
        let required = self.requirements.iter().map(|requirement| &requirement.claim);
        required
            .chain(self.claim_headers.iter().map(|(_, claim)| claim))
            .chain(self.limits.iter().flat_map(Limit::claims))
    }

    pub(crate) fn check(&self, identity: &Identity) -> Result<(), Denial> {
        if self.authorities.as_ref().is_some_and(|own| !own.iter().any(|place| identity.authorities.contains(place))) {
            return Err(Denial::BadToken("it is not for this API"));
        }
        if self.requirements.iter().all(|own| own.is_met(&identity.claims)) { Ok(()) } else { Err(Denial::LACKS_CLAIM) }
    }

    pub(crate) fn forwarded_path<'a>(&self, path: &'a Path<'_>) -> Result<&'a str, Denial> {
        match self.strips_prefix {
            true => path.after(self.pattern.specificity().0).map_err(|_| Denial::BadPath),
            false => Ok(&path.resolved),
        }
    }

    /// A claim's control characters and its letters beyond ASCII are percent-encoded.
    pub(crate) fn edit_request(&self, identity: Option<&Identity>, headers: &mut HeaderMap) {
        self.request_edits.apply(headers);
        for (name, claim) in &self.claim_headers {
            let value = identity.map(|identity| &identity.claims[claim]).filter(|value| !value.is_null());
            let encoded = value.map(|value| utf8_percent_encode(&claims::joined(value), CONTROLS).to_string());
            match encoded.and_then(|text| HeaderValue::try_from(text).ok()) {
                Some(value) => headers.insert(name, value),
                None => headers.remove(name),
            };
        }
    }
}

/// `Authorization` must have the scheme Bearer, and another header may have it.
pub(crate) fn token_in<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<&'a [u8], Denial> {
    let mut values = headers.get_all(name).iter();
    let value = values.next().ok_or(Denial::NoToken)?.as_bytes();
    if values.next().is_some() {
        return Err(Denial::BadToken("there is more than one"));
    }
    match value.split_at_checked("Bearer ".len()) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => Ok(token.trim_ascii()),
        _ if name == AUTHORIZATION || value.is_empty() => Err(Denial::NoToken),
        _ => Ok(value),
    }
}
