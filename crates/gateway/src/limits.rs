//! A route's own limits, and the counters that a request is charged to.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA256};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, StatusCode};
use sluza_http::{SettingsError, headers};
use sluza_limiter::Window;

use crate::claims;
use crate::denial::Denial;
use crate::route::token_in;
use crate::settings::{LimitHeaders, LimitSettings, Statuses, header_name};
use crate::tokens::Identity;

/// The names under which a reply shows a limit.
pub(crate) struct ShownAs {
    pub(crate) limit: HeaderName,
    pub(crate) remaining: HeaderName,
    /// Beside the standard one.
    pub(crate) retry_after: Option<HeaderName>,
}

/// The counter that a request is charged to.
pub(crate) struct Charge<'a> {
    pub(crate) key: Arc<str>,
    /// For the metrics: customer, identity or route.
    pub(crate) kind: &'static str,
    pub(crate) limit: u32,
    /// What is enforced: `limit`, and one more where the count is shown late.
    pub(crate) window: Window,
    /// After these statuses the call is given back.
    pub(crate) not_counted: &'a [RangeInclusive<u16>],
    pub(crate) shown_as: &'a ShownAs,
}

#[derive(PartialEq)]
enum KeyPart {
    Identity,
    Address,
    Claim(String),
    Header(HeaderName),
}

pub(crate) struct Limit {
    /// The start of its counters' keys.
    pub(crate) name: String,
    parts: Vec<KeyPart>,
    window: Window,
    not_counted: Vec<RangeInclusive<u16>>,
    pub(crate) shown_as: ShownAs,
}

impl ShownAs {
    pub(crate) fn new(names: &LimitHeaders) -> Result<Self, SettingsError> {
        let name = |own: &Option<String>| own.as_ref().map(|own| header_name("limit_headers", own)).transpose();
        Ok(Self {
            limit: name(&names.limit)?.unwrap_or(headers::LIMIT),
            remaining: name(&names.remaining)?.unwrap_or(headers::REMAINING),
            retry_after: name(&names.retry_after)?,
        })
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &HeaderName> {
        [&self.limit, &self.remaining].into_iter().chain(&self.retry_after)
    }
}

impl Charge<'_> {
    pub(crate) fn is_given_back_after(&self, status: StatusCode) -> bool {
        self.not_counted.iter().any(|statuses| statuses.contains(&status.as_u16()))
    }
}

impl Limit {
    /// `route` names the counter unless the settings do.
    pub(crate) fn new(settings: &LimitSettings, route: &str, outer: &LimitHeaders) -> Result<Self, SettingsError> {
        let fail = |cause: String| SettingsError::of("limits", cause);
        let part = |typed: &String| match typed.split_once(':').unwrap_or((typed, "")) {
            ("identity", "") => Ok(KeyPart::Identity),
            ("address", "") => Ok(KeyPart::Address),
            ("claim", name) if !name.is_empty() => Ok(KeyPart::Claim(name.into())),
            ("header", name) => header_name("limits", name).map(KeyPart::Header),
            _ => Err(fail(format!("{typed:?} is not identity, address, claim:NAME or header:NAME"))),
        };
        let range = |statuses: &Statuses| match statuses {
            Statuses::One(only) => Ok(*only..=*only),
            Statuses::Range(text) => {
                let ends =
                    text.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
                ends.ok_or_else(|| fail(format!("{text:?} is not a range of statuses such as \"500-599\"")))
            }
        };
        let (by, period) = (settings.by.as_slice(), settings.period.0);
        if period.is_zero() {
            return Err(fail("a period must be more than 0 seconds".into()));
        }
        Ok(Self {
            name: format!("limit:{}:{}:{period:?}:", settings.counter.as_deref().unwrap_or(route), by.join(",")),
            parts: by.iter().map(part).collect::<Result<_, _>>()?,
            window: Window { limit: settings.calls, period },
            not_counted: settings.not_counted.iter().map(range).collect::<Result<_, _>>()?,
            shown_as: ShownAs::new(&settings.limit_headers.within(outer))?,
        })
    }

    pub(crate) fn claims(&self) -> impl Iterator<Item = &String> {
        self.parts.iter().filter_map(|part| if let KeyPart::Claim(name) = part { Some(name) } else { None })
    }

    pub(crate) fn reads_header(&self, name: &HeaderName) -> bool {
        self.parts.contains(&KeyPart::Header(name.clone()))
    }

    pub(crate) fn needs_token(&self) -> bool {
        self.parts.contains(&KeyPart::Identity) || self.claims().next().is_some()
    }

    /// Callers who lack the claim or the header share one counter. The key has a digest of the values, since a header
    /// may be a secret, and keys are logged.
    pub(crate) fn charge(
        &self,
        identity: Option<&Identity>,
        headers: &HeaderMap,
        client: IpAddr,
    ) -> Result<Charge<'_>, Denial> {
        let mut digest = Context::new(&SHA256);
        let mut add =
            |value: &[u8]| [&(value.len() as u64).to_le_bytes(), value].into_iter().for_each(|own| digest.update(own));
        for part in &self.parts {
            match (part, client) {
                (KeyPart::Identity, _) => add(identity.ok_or(Denial::NoToken)?.key()?.as_bytes()),
                (KeyPart::Claim(name), _) => {
                    add(claims::joined(&identity.ok_or(Denial::NoToken)?.claims[name]).as_bytes())
                }
                (KeyPart::Address, IpAddr::V4(address)) => add(&address.octets()),
                // One subscriber has a whole /64.
                (KeyPart::Address, IpAddr::V6(address)) => add(&address.octets()[..8]),
                (KeyPart::Header(name), _) if headers.get_all(name).iter().nth(1).is_some() => {
                    return Err(Denial::RepeatedHeader);
                }
                // One token can be spelt in many ways.
                (KeyPart::Header(name), _)
                    if name == AUTHORIZATION
                        && let Ok(token) = token_in(headers, name) =>
                {
                    add(token)
                }
                (KeyPart::Header(name), _) => add(headers.get(name).map_or(b"", |value| value.as_bytes())),
            }
        }
        let key = [self.name.as_str(), &BASE64_URL_SAFE_NO_PAD.encode(&digest.finish().as_ref()[..15])].concat().into();
        let Self { window, not_counted, shown_as, .. } = self;
        Ok(Charge { key, kind: "route", limit: window.limit, window: *window, not_counted, shown_as })
    }
}
