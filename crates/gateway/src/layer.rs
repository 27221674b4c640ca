//! The eConnect policy as a tower layer: validate the JWT, find the counter, reserve, forward, and refund if necessary.

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use arc_swap::ArcSwap;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body_util::{Either, Full};
use sluza_http::headers;
use sluza_http::path::{AmbiguousPath, Path};
use tower::{Layer, Service, ServiceExt};

use crate::access_log::{AccessLog, Entry};
use crate::counters::{Counters, Reservation};
use crate::denial::Denial;
use crate::in_flight::{Flight, InFlight};
use crate::limits::Charge;
use crate::metrics::Metrics;
use crate::policy::Policy;
use crate::proxy::Forward;
use crate::route::Route;
use crate::tokens::Identity;
use crate::{cors, forwarding};

/// The current policy, and all that outlives a reload.
pub(crate) struct Guard {
    pub(crate) policy: ArcSwap<Policy>,
    pub(crate) counters: Counters,
    pub(crate) in_flight: InFlight,
    pub(crate) access_log: AccessLog,
    pub(crate) metrics: Arc<Metrics>,
}

pub(crate) struct PolicyLayer(pub(crate) Arc<Guard>);

#[derive(Clone)]
pub(crate) struct Policed<S> {
    guard: Arc<Guard>,
    inner: S,
}

impl<S> Layer<S> for PolicyLayer {
    type Service = Policed<S>;

    fn layer(&self, inner: S) -> Policed<S> {
        Policed { guard: self.0.clone(), inner }
    }
}

/// A request comes with its client's address.
impl<S, In, Out> Service<(Request<In>, IpAddr)> for Policed<S>
where
    S: Service<Forward<In>, Response = Response<Out>, Error = Denial, Future: Send> + Clone + Send + 'static,
    In: Send + 'static,
    Out: Send + 'static,
{
    type Response = Response<Either<Out, Full<Bytes>>>;
    type Error = std::convert::Infallible;
    type Future = SeenThrough<Result<Self::Response, Self::Error>>;

    /// A request that is refused never needs the inner service, so its readiness is awaited only later.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, (request, client): (Request<In>, IpAddr)) -> Self::Future {
        let Self { guard, inner } = self.clone();
        SeenThrough(Some(Box::pin(async move { Ok(guard.handle(request, client, inner).await) })))
    }
}

/// A call that goes on if its caller hangs up. The backend's answer still decides whether it counts,
/// and it stays in flight until then. Otherwise another caller could spend any customer's quota by
/// leaving before the 403.
pub(crate) struct SeenThrough<T: Send + 'static>(Option<BoxFuture<'static, T>>);

impl<T: Send> Future for SeenThrough<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        // It is taken out while it runs, so that one which panics is not run again.
        let mut call = self.0.take().expect("a finished call is not polled");
        let polled = call.as_mut().poll(context);
        self.0 = polled.is_pending().then_some(call);
        polled
    }
}

impl<T: Send> Drop for SeenThrough<T> {
    fn drop(&mut self) {
        if let Some(call) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(call);
        }
    }
}

/// What the policy made of one request. It is counted and logged when dropped, however the call ends.
struct Passage<'a> {
    guard: &'a Guard,
    policy: &'a Policy,
    route: &'a Route,
    began: Instant,
    method: Method,
    path: &'a str,
    identity: Option<Arc<Identity>>,
    /// Up to the one that has refused it.
    charged: Vec<Charged<'a>>,
    flight: Option<Flight<'a>>,
    denial: Option<Denial>,
    is_preflight: bool,
    status: Option<StatusCode>,
}

struct Charged<'a> {
    charge: Charge<'a>,
    reservation: Option<Reservation>,
    remaining: u32,
}

impl Guard {
    async fn handle<S, In, Out>(
        &self,
        mut request: Request<In>,
        client: IpAddr,
        inner: S,
    ) -> Response<Either<Out, Full<Bytes>>>
    where
        S: Service<Forward<In>, Response = Response<Out>, Error = Denial>,
    {
        let (policy, uri) = (self.policy.load_full(), request.uri().clone());
        let (path, preflight) = (Path::read(uri.path()), cors::preflight_for(request.method(), request.headers()));
        let route_of = |method: &Method| path.as_ref().map_or(&policy.default_route, |path| policy.route(method, path));
        // A preflight that the gateway answers belongs to the route of the call that it asks about.
        let answered =
            preflight.as_ref().map(route_of).filter(|route| route.cors.is_some() && !policy.settings.observe_only);
        let route = answered.unwrap_or_else(|| route_of(request.method()));
        let mut passage = Passage {
            guard: self,
            policy: &policy,
            route,
            began: Instant::now(),
            method: request.method().clone(),
            path: uri.path(),
            identity: None,
            charged: Vec::new(),
            flight: None,
            denial: None,
            is_preflight: answered.is_some(),
            status: None,
        };
        let origin = route.cors.as_ref().and_then(|cors| cors.allowed_origin(request.headers()));
        passage.denial = match &path {
            // A tunnel is never opened, not even while observing.
            _ if request.method() == Method::CONNECT => {
                return Denial::BadPath.into_response(&route.refusal).map(Either::Right);
            }
            _ if forwarding::are_too_large(request.headers()) => Some(Denial::HeadersTooLarge),
            Err(AmbiguousPath) => Some(Denial::BadPath),
            _ if route.upstream.is_none() => Some(Denial::NoRoute),
            _ if passage.is_preflight || (preflight.is_some() && policy.settings.allow_preflight) => None,
            Ok(path) => passage.admit(request.headers(), path, client).await.err(),
        };

        let answer = match (passage.denial.filter(|_| !policy.settings.observe_only), &route.cors, &route.upstream) {
            (Some(denial), ..) => Err(denial),
            (None, Some(cors), _) if passage.is_preflight => {
                Ok(cors.answer_preflight(request.headers()).map(Either::Right))
            }
            (None, _, None) => Err(Denial::NoRoute),
            (None, _, Some(upstream)) => {
                let path = path.as_ref().map_or(Ok(uri.path()), |path| route.forwarded_path(path));
                match path.and_then(|path| upstream.aim(&mut request, path)) {
                    Ok(pool) => {
                        policy.remove_forged_claims(request.headers_mut());
                        route.edit_request(passage.identity.as_deref(), request.headers_mut());
                        let reply = inner.oneshot(Forward { request, pool, policy: policy.clone() }).await;
                        reply.map(|mut reply| {
                            route.response_edits.apply(reply.headers_mut());
                            reply.map(Either::Left)
                        })
                    }
                    Err(denial) => Err(denial),
                }
            }
        };
        let mut response = answer.unwrap_or_else(|denial| denial.into_response(&route.refusal).map(Either::Right));
        passage.settle(response.status()).await;
        passage.show_quotas(response.headers_mut());
        if let Some(cors) = &route.cors {
            cors.allow(origin, response.headers_mut());
        }
        response
    }
}

impl<'a> Passage<'a> {
    async fn admit(&mut self, headers: &HeaderMap, path: &Path<'_>, client: IpAddr) -> Result<(), Denial> {
        let Self { guard, policy, route, .. } = *self;
        self.identity = policy.identify(route, headers).await?;
        if let Some((limit_by, identity)) = route.limit_by.zip(self.identity.as_deref()) {
            let charge = policy.charge((route, limit_by), identity, headers, path)?;
            if !charge.not_counted.is_empty() {
                let pair = (identity.key()?.clone(), charge.key.clone());
                self.flight = guard.in_flight.enter(pair, policy.settings.max_in_flight.get());
                if self.flight.is_none() {
                    self.charged.push(Charged { charge, reservation: None, remaining: 0 });
                    return Err(Denial::TooManyInFlight);
                }
            }
            self.reserve(charge).await?;
        }
        for limit in &route.limits {
            let reserved = match limit.charge(self.identity.as_deref(), headers, client) {
                Ok(charge) => self.reserve(charge).await,
                Err(denial) => Err(denial),
            };
            if reserved.is_err() {
                self.give_back(|_| true).await;
                return reserved;
            }
        }
        Ok(())
    }

    async fn reserve(&mut self, charge: Charge<'a>) -> Result<(), Denial> {
        let reserved = self.guard.counters.reserve(&charge.key, charge.window, &self.policy.settings).await;
        let (denial, remaining) =
            (reserved.as_ref().err().copied(), reserved.as_ref().map_or(0, Reservation::remaining));
        self.charged.push(Charged { charge, reservation: reserved.ok(), remaining });
        denial.map_or(Ok(()), Err)
    }

    async fn give_back(&mut self, applies: impl Fn(&Charge<'_>) -> bool) {
        for Charged { charge, reservation, remaining } in &mut self.charged {
            if let Some(reservation) = reservation.take_if(|_| applies(charge)) {
                let refund = self.guard.counters.refund(&charge.key, charge.window, reservation, &self.policy.settings);
                Box::pin(refund).await;
                // A count that is shown late never included this call.
                *remaining += u32::from(charge.window.limit == charge.limit);
            }
        }
    }

    /// Gives a place back after a status that its limit does not count. Any other ending keeps it.
    async fn settle(&mut self, status: StatusCode) {
        self.status = Some(status);
        self.give_back(|charge| charge.is_given_back_after(status)).await;
    }

    /// Of the limits that share a header, the one with the least left is shown.
    fn show_quotas(&mut self, reply: &mut HeaderMap) {
        let Some(last) = self.charged.last() else { return };
        headers::remove_where(reply, |name| name.as_str().starts_with("x-ratelimit-"));
        let wait = self.denial.filter(|_| !self.policy.settings.observe_only).and_then(Denial::retry_after);
        if let Some((name, seconds)) = last.charge.shown_as.retry_after.as_ref().zip(wait) {
            reply.insert(name, seconds.into());
        }
        self.charged.sort_by_key(|own| std::cmp::Reverse(own.remaining));
        for Charged { charge, remaining, .. } in &self.charged {
            reply.insert(&charge.shown_as.limit, charge.limit.into());
            reply.insert(&charge.shown_as.remaining, (*remaining).into());
        }
    }
}

impl Drop for Passage<'_> {
    fn drop(&mut self) {
        let tightest = self.charged.last();
        let decision = match self.denial {
            Some(denial) => denial.into(),
            None if self.is_preflight => "preflight",
            None if tightest.is_some() || self.identity.is_some() => "admitted",
            None => "public",
        };
        let took = self.began.elapsed();
        self.guard.metrics.count_request(tightest.map_or("none", |own| own.charge.kind), decision, self.status, took);

        let settings = &self.policy.settings;
        if settings.access_log || (settings.observe_only && self.denial.is_some()) {
            self.guard.access_log.write(&Entry {
                time: jiff::Timestamp::now(),
                method: self.method.as_str(),
                path: self.path,
                key: tightest.map(|own| &*own.charge.key),
                decision,
                enforced: !settings.observe_only,
                limit: tightest.map(|own| own.charge.limit),
                remaining: tightest.map(|own| own.remaining),
                status: self.status.map(|status| status.as_u16()),
                millis: took.as_micros() as f64 / 1000.0,
            });
        }
    }
}
