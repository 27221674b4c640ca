//! The KSeF profile: a call's endpoint gives its group, and its token gives its context.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http::header::ACCEPT_ENCODING;
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use sluza_domain::{ContextId, Directory};
use sluza_engine::{ProxyQuotas, UNKNOWN_CONTEXT};
use sluza_http::HttpError;
use sluza_http::headers::{bearer_token, retry_after_seconds};
use sluza_invoice::{Hash, Nip};
use sluza_ksef::{Endpoint, Failure, Notices, token_inspection};
use sluza_store::{Store, StoreError};
use tokio::sync::oneshot;

use crate::queues::Stop;
use crate::{Forwarded, HeldCall, Proxy, log_if_failed, too_many};

/// A token is remembered this much longer than KSeF says, since the two clocks may differ.
const CLOCK_ALLOWANCE: Duration = Duration::from_secs(3600);

pub(crate) struct Ksef {
    pub(crate) proxy_quotas: ProxyQuotas,
    pub(crate) directory: Directory,
}

impl Ksef {
    /// The context that the path names, if it does, and the rest of it below `/v2`.
    fn split<'a>(&self, path: &'a str) -> Result<(Option<ContextId>, &'a str), HttpError> {
        let (named, rest) = match path.strip_prefix("/contexts/").and_then(|rest| Some(rest.split_at(rest.find('/')?)))
        {
            Some((named, rest)) => (Some(percent_decode_str(named).decode_utf8_lossy()), rest),
            None => (None, path),
        };
        let find = |typed: &str| {
            let known =
                self.directory.find(typed).cloned().or(Nip::from_typed(typed).ok().map(|nip| nip.as_str().into()));
            let is_compound =
                typed.starts_with(|first: char| first.is_ascii_digit()) && token_inspection::is_context(typed);
            known
                .or(is_compound.then(|| typed.to_uppercase().as_str().into()))
                .ok_or_else(|| HttpError::not_found("there is no such context"))
        };
        let rest = rest.strip_prefix("/api").unwrap_or(rest).strip_prefix("/v2").filter(|rest| rest.starts_with('/'));
        let rest = rest.ok_or_else(|| HttpError::not_found("KSeF's API is below /v2, or /contexts/{NIP}/v2"))?;
        Ok((named.as_deref().map(find).transpose()?, rest))
    }

    pub(crate) async fn pace(self: Arc<Self>, proxy: Arc<Proxy>, mut call: HeldCall) -> Result<Forwarded, HttpError> {
        let (named, path) = self.split(&call.path).map(|(named, path)| (named, path.to_owned()))?;
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let endpoint = Endpoint::find(
            &segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect::<Vec<_>>(),
        );
        let (store, token) = (&proxy.store, bearer_token(call.request.headers()).map(SecretString::from));
        let known = match &token {
            _ if endpoint.starts_login() => {
                token_inspection::context_of_login(call.request.body()).as_deref().map(ContextId::from)
            }
            Some(token) => {
                store.context_of_paced_token(digest(token)).await.map_err(HttpError::database_unavailable)?
            }
            None => None,
        };
        let context = known.or(named).unwrap_or_else(|| UNKNOWN_CONTEXT.into());

        // Fetching limits must not be cut short by a caller who hangs up, since others wait for it.
        let (own, own_context) = (self.clone(), context.clone());
        let quotas = tokio::spawn(async move { own.proxy_quotas.quotas(&own_context, endpoint, token.as_ref()).await });
        let quotas = quotas.await.expect("it does not panic").map_err(HttpError::database_unavailable)?;
        let admitted = async {
            let turn = proxy.queues.turn(store, quotas.own_claim(), call.arrived_at + proxy.max_wait).await?;
            turn.permit(store, &quotas.claims()).await
        };
        let admitted = admitted.await;
        proxy.count(&context, &call, &admitted);
        let permit = match admitted {
            Ok(permit) => permit,
            Err(Stop::Later(wait)) => return Ok(refusal(&call, retry_after_seconds(wait), store)),
            Err(Stop::Store(error)) => return Err(HttpError::database_unavailable(error)),
        };

        if endpoint.gives_tokens() {
            call.request.headers_mut().remove(ACCEPT_ENCODING);
        }
        let (answer, answered) = oneshot::channel();
        tokio::spawn(async move {
            let forwarded = proxy.upstream.forward(call.request, &path).await;
            let (failure, notices) = match &forwarded {
                Ok(reply) => ((!reply.status().is_success()).then(|| Failure::from_reply(reply)), Notices::of(reply)),
                Err(error) => (Some(error.clone().into()), Notices::default()),
            };
            log_if_failed(self.proxy_quotas.note(&context, &quotas, failure.as_ref(), &notices).await);
            if let (Ok(reply), true) = (&forwarded, endpoint.gives_tokens() && context.as_str() != UNKNOWN_CONTEXT) {
                log_if_failed(remember_tokens(&proxy.store, &context, reply).await);
            }
            let _ = answer.send(forwarded);
            log_if_failed(
                self.proxy_quotas.settle(&quotas, permit, !matches!(failure, Some(Failure::NotSent(_)))).await,
            );
        });
        Ok(answered.await.expect("forwarding does not panic"))
    }
}

fn digest(token: &SecretString) -> Hash {
    Hash::of(token.expose_secret().as_bytes())
}

async fn remember_tokens(store: &Store, context: &ContextId, reply: &Response<Bytes>) -> Result<(), StoreError> {
    let life = |expiry: jiff::Timestamp| Duration::try_from(expiry.duration_since(store.wall())).unwrap_or_default();
    let tokens = token_inspection::tokens_in(reply.body()).into_iter();
    let tokens = tokens.map(|(token, expiry)| (digest(&token), store.now() + life(expiry) + CLOCK_ALLOWANCE));
    store.add_paced_tokens(context, tokens.collect()).await
}

/// A 429 in whichever of KSeF's two formats the caller has asked for.
fn refusal(call: &HeldCall, seconds: u64, store: &Store) -> Forwarded {
    let detail = format!("Sluza has not sent this call, since it would exceed a limit. Try again in {seconds} s.");
    if call.request.headers().get("x-error-format").is_none_or(|format| format != "problem-details") {
        let status = json!({ "code": 429, "description": "Too Many Requests", "details": [detail] });
        return too_many(seconds, "application/json", &json!({ "status": status }));
    }
    let problem = json!({
        "title": "Too Many Requests", "status": 429, "instance": call.path, "detail": detail, "timestamp": store.wall(),
        "traceId": format!("{:032x}", rand::random::<u128>()),
    });
    too_many(seconds, "application/problem+json", &problem)
}
