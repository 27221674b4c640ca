//! The eConnect policy as a tower layer: validate the JWT, find the counter, reserve, forward, and refund if necessary.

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
use sluza_limiter::Claim;
use tower::{Layer, Service, ServiceExt};

use crate::access_log::{AccessLog, Entry};
use crate::counters::{Counters, Reservation};
use crate::denial::Denial;
use crate::forwarding;
use crate::in_flight::{Flight, InFlight};
use crate::metrics::Metrics;
use crate::policy::{Charge, Policy, Route};
use crate::proxy::Forward;
use crate::settings::LimitBy;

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

impl<S, In, Out> Service<Request<In>> for Policed<S>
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

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let Self { guard, inner } = self.clone();
        SeenThrough(Some(Box::pin(async move { Ok(guard.handle(request, inner).await) })))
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
    began: Instant,
    method: Method,
    path: &'a str,
    charge: Option<Charge>,
    flight: Option<Flight<'a>>,
    reservation: Option<Reservation>,
    remaining: u32,
    denial: Option<Denial>,
    status: Option<StatusCode>,
}

impl Guard {
    async fn handle<S, In, Out>(&self, request: Request<In>, inner: S) -> Response<Either<Out, Full<Bytes>>>
    where
        S: Service<Forward<In>, Response = Response<Out>, Error = Denial>,
    {
        let (policy, uri) = (self.policy.load_full(), request.uri().clone());
        let mut passage = Passage {
            guard: self,
            policy: &policy,
            began: Instant::now(),
            method: request.method().clone(),
            path: uri.path(),
            charge: None,
            flight: None,
            reservation: None,
            remaining: 0,
            denial: None,
            status: None,
        };
        let path = Path::read(uri.path());
        let route: &Route = path.as_ref().map_or(&policy.default_route, |path| policy.route(request.method(), path));
        passage.denial = match (&path, route.limit_by) {
            // A tunnel is never opened, not even while observing.
            _ if request.method() == Method::CONNECT => return Denial::BadPath.into_response().map(Either::Right),
            _ if forwarding::are_too_large(request.headers()) => Some(Denial::HeadersTooLarge),
            (Err(AmbiguousPath), _) => Some(Denial::BadPath),
            (Ok(path), Some(limit_by)) if !policy.is_allowed_preflight(request.method(), request.headers()) => {
                passage.admit(limit_by, request.headers(), path).await.err()
            }
            _ => None,
        };

        let answer = match passage.denial.filter(|_| !policy.settings.observe_only) {
            Some(denial) => Err(denial),
            None => {
                let path = path.as_ref().map_or(uri.path(), |path| &path.resolved);
                match route.upstream.aim(request, path) {
                    Ok(request) => inner.oneshot(Forward { request, policy: policy.clone() }).await,
                    Err(denial) => Err(denial),
                }
            }
        };
        let mut response = match answer {
            Ok(response) => response.map(Either::Left),
            Err(denial) => denial.into_response().map(Either::Right),
        };
        passage.settle(response.status()).await;
        if let Some(charge) = &passage.charge {
            headers::show_quota(response.headers_mut(), charge.limit, passage.remaining);
        }
        response
    }
}

impl Charge {
    fn claim(&self) -> Claim<'_> {
        Claim { key: &self.key, windows: std::slice::from_ref(&self.window) }
    }
}

impl Passage<'_> {
    async fn admit(&mut self, limit_by: LimitBy, headers: &HeaderMap, path: &Path<'_>) -> Result<(), Denial> {
        let Self { guard, policy, .. } = *self;
        let identity = policy.identify(headers).await?;
        let charge = self.charge.insert(policy.charge(limit_by, &identity, headers, path)?);
        if let Some(caller) = &charge.on_behalf {
            let flight =
                guard.in_flight.enter((caller.clone(), charge.key.clone()), policy.settings.max_in_flight.get());
            self.flight = Some(flight.ok_or(Denial::TooManyInFlight)?);
        }
        let reservation = guard.counters.reserve(charge.claim(), &policy.settings).await?;
        self.remaining = reservation.remaining();
        self.reservation = Some(reservation);
        Ok(())
    }

    /// Gives a customer's place back after the backend's 401 or 403. Any other ending keeps it.
    async fn settle(&mut self, status: StatusCode) {
        self.status = Some(status);
        if let (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some(charge @ Charge { on_behalf: Some(_), .. })) =
            (status, &self.charge)
            && let Some(reservation) = self.reservation.take()
        {
            self.guard.counters.refund(charge.claim(), reservation, &self.policy.settings).await;
            // A count that is shown late never included this call.
            self.remaining += u32::from(charge.window.limit == charge.limit);
        }
    }
}

impl Drop for Passage<'_> {
    fn drop(&mut self) {
        let limit_by = self
            .charge
            .as_ref()
            .map_or("none", |charge| if charge.on_behalf.is_some() { "customer" } else { "identity" });
        let decision = self.denial.map_or(if self.charge.is_some() { "admitted" } else { "public" }, <&str>::from);
        let took = self.began.elapsed();
        self.guard.metrics.count_request(limit_by, decision, self.status, took);

        let settings = &self.policy.settings;
        if settings.access_log || (settings.observe_only && self.denial.is_some()) {
            self.guard.access_log.write(&Entry {
                time: jiff::Timestamp::now(),
                method: self.method.as_str(),
                path: self.path,
                key: self.charge.as_ref().map(|charge| &*charge.key),
                decision,
                enforced: !settings.observe_only,
                limit: self.charge.as_ref().map(|charge| charge.limit),
                remaining: self.charge.as_ref().map(|_| self.remaining),
                status: self.status.map(|status| status.as_u16()),
                millis: took.as_micros() as f64 / 1000.0,
            });
        }
    }
}
