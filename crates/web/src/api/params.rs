//! Reading what callers put in a URL. A mistake gets a problem that names it.

use std::time::Duration;

use axum::extract::{FromRequestParts, Path, Query};
use http::request::Parts;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::de::DeserializeOwned;
use sluza_app::AppError;
use sluza_domain::{ReasonCode, RequestMessage};
use sluza_http::parse_duration;
use sluza_invoice::warsaw_midnight;
use strum::VariantNames;

use crate::problem::Problem;

const MAX_WAIT: Duration = Duration::from_secs(300);
const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1_000;
const MAX_LABEL_CHARS: usize = 255;

pub(crate) struct Params<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(params)| Self(params))
            .map_err(|error| Problem::bad_request(error.body_text()))
    }
}

/// The variable part of a path.
pub(crate) struct Id<T = String>(pub(crate) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(id)| Self(id)).map_err(|error| Problem::bad_request(error.body_text()))
    }
}

pub(crate) fn wait(typed: Option<&str>) -> Result<Duration, Problem> {
    match typed {
        None | Some("false") => Ok(Duration::ZERO),
        Some("" | "true") => Ok(DEFAULT_WAIT),
        Some(typed) => parse_duration(typed)
            .ok()
            .filter(|wait| *wait <= MAX_WAIT)
            .ok_or_else(|| Problem::bad_request("wait must be a duration of up to 5m, such as 10 or 30s")),
    }
}

/// A name alone, with no value, says yes.
pub(crate) fn switch(name: &str, typed: Option<&str>) -> Result<bool, Problem> {
    match typed {
        None | Some("false") => Ok(false),
        Some("" | "true") => Ok(true),
        Some(_) => Err(Problem::bad_request(format!("{name} must be true or false"))),
    }
}

pub(crate) fn page_size(typed: Option<usize>) -> Result<usize, Problem> {
    Some(typed.unwrap_or(DEFAULT_PAGE))
        .filter(|size| (1..=MAX_PAGE).contains(size))
        .ok_or_else(|| Problem::bad_request(format!("limit must be from 1 to {MAX_PAGE}")))
}

fn not_one_of(field: &str, choices: String) -> AppError {
    AppError::bad_request(RequestMessage::NotOneOf { field: field.into(), choices })
}

pub(crate) fn one_of<T: VariantNames + std::str::FromStr>(
    name: &str,
    typed: Option<&str>,
) -> Result<Option<T>, AppError> {
    typed.map(|typed| typed.parse().map_err(|_| not_one_of(name, T::VARIANTS.join(", ")))).transpose()
}

pub(crate) fn reason_code(typed: Option<&str>) -> Result<Option<ReasonCode>, AppError> {
    let wrong = |_| not_one_of("reason_code", "the reason codes, such as login_failed".into());
    typed.map(|typed| typed.parse().map_err(wrong)).transpose()
}

/// An instant, or the start of a day in Warsaw.
pub(crate) fn instant(name: &str, typed: Option<&str>) -> Result<Option<Timestamp>, AppError> {
    let read = |typed: &str| {
        let day = typed.parse::<Date>().ok().filter(|_| typed.len() == 10).map(warsaw_midnight);
        // A plus sign that was not escaped arrives as a space.
        let instant = day.or_else(|| typed.replace(' ', "+").parse().ok());
        instant.ok_or_else(|| AppError::bad_request(RequestMessage::NotATime { field: name.into() }))
    };
    typed.map(read).transpose()
}

/// The caller's own name for something.
pub(crate) fn label(name: &str, typed: Option<String>) -> Result<Option<String>, Problem> {
    let is_fit =
        |text: &String| (1..=MAX_LABEL_CHARS).contains(&text.chars().count()) && !text.contains(char::is_control);
    if typed.as_ref().is_none_or(is_fit) {
        return Ok(typed);
    }
    Err(Problem::bad_request(format!("{name} must have 1 to {MAX_LABEL_CHARS} characters, and no control character")))
}
