//! Reading collective identifiers from KSeF.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sluza_domain::{CallFailure, CallMessage, CollectiveMessage, KsefNumber, Message, ReasonCode};
use sluza_engine::Login;
use sluza_ksef::collective_ids::{self, MAX_ASKED_AT_ONCE, Page};
use sluza_ksef::{Call, Failure};
use tokio::time::timeout;

use crate::error::{AppError, Result};

pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(45);
/// A longer list would take much of the hour's quota.
const MAX_PAGES: usize = 25;

pub(super) fn call_failed(message: impl Into<Message>) -> AppError {
    AppError::new(ReasonCode::KsefCallFailed, message)
}

/// An environment that does not have these routes answers with a 404 that is not KSeF's own.
pub(super) fn is_not_offered(failure: &CallFailure) -> bool {
    matches!(failure.reply(), Some(Failure::Foreign(404)))
}

impl From<CallFailure> for AppError {
    fn from(failure: CallFailure) -> Self {
        match failure.is_refusal() {
            _ if is_not_offered(&failure) => Self::new(ReasonCode::Refused, CollectiveMessage::NotOffered),
            true => Self::new(ReasonCode::Refused, *failure.message()),
            false => call_failed(*failure.message()),
        }
    }
}

pub(super) async fn all_pages<T>(login: &Login, call: impl Fn(Option<&str>) -> Call<Page<T>>) -> Result<Vec<T>> {
    let (mut items, mut token) = (Vec::new(), None::<String>);
    for _ in 0..MAX_PAGES {
        let page = timeout(CALL_TIMEOUT, login.call(&call(token.as_deref()))).await;
        let page = page.map_err(|_| call_failed(CallMessage::TimedOut))??;
        items.extend(page.items);
        token = page.continuation_token.filter(|token| !token.is_empty());
        if token.is_none() {
            return Ok(items);
        }
    }
    Err(call_failed(CollectiveMessage::ListTooLong))
}

pub(super) async fn members(login: &Login, identifiers: &[String]) -> Result<BTreeMap<String, BTreeSet<KsefNumber>>> {
    let mut found: BTreeMap<String, BTreeSet<KsefNumber>> = BTreeMap::new();
    for member in all_pages(login, |token| collective_ids::members(identifiers, token)).await? {
        found.entry(member.identifier).or_default().insert(member.ksef_number);
    }
    Ok(found)
}

/// An identifier that this context has made for exactly these invoices, which are in ascending order.
pub(super) async fn find_match(login: &Login, numbers: &[KsefNumber]) -> Result<Option<String>> {
    let Some(first) = numbers.first() else { return Ok(None) };
    let listed = all_pages(login, |token| collective_ids::with_invoice(first, token)).await?;
    let own: Vec<String> =
        listed.into_iter().filter(|one| one.created_in_current_context).map(|one| one.identifier).collect();
    for some in own.chunks(MAX_ASKED_AT_ONCE) {
        let found = members(login, some).await?.into_iter().find(|(_, members)| members.iter().eq(numbers));
        if let Some((identifier, _)) = found {
            return Ok(Some(identifier));
        }
    }
    Ok(None)
}
