//! The settings in the form that requests use. A reload makes a new policy and swaps it in whole.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, Method};
use sluza_http::path::Path;
use sluza_http::{Conflict, CustomerFinder, SettingsError, headers};
use sluza_limiter::Window;
use tokio_rustls::TlsAcceptor;

use crate::Settings;
use crate::denial::Denial;
use crate::forwarding::Proxies;
use crate::limits::Charge;
use crate::metrics::Metrics;
use crate::proxy::Backends;
use crate::route::{Route, token_in};
use crate::settings::{Accounting, LimitBy, RouteSettings};
use crate::tokens::{Identity, Tokens};

const REFUSED_BY_THE_BACKEND: &[RangeInclusive<u16>] = &[401..=401, 403..=403];

pub(crate) struct Policy {
    pub(crate) settings: Settings,
    pub(crate) tokens: Tokens,
    pub(crate) backends: Backends,
    pub(crate) proxies: Proxies,
    pub(crate) tls: Option<TlsAcceptor>,
    customers: CustomerFinder,
    customer_calls: HashMap<String, u32>,
    /// The most specific first.
    routes: Vec<Route>,
    pub(crate) default_route: Route,
    /// The headers in which any route passes a claim on, with hyphens for underscores.
    claim_headers: BTreeSet<String>,
}

/// CGI-style backends take both for the same header.
fn with_hyphens(name: &HeaderName) -> String {
    name.as_str().replace('_', "-")
}

impl Policy {
    pub(crate) fn new(
        settings: Settings,
        previous: Option<&Policy>,
        metrics: &Arc<Metrics>,
    ) -> Result<Self, SettingsError> {
        settings.check()?;
        let has_own_upstreams =
            !settings.routes.is_empty() && settings.routes.iter().all(|route| route.upstream.is_some());
        if settings.upstream.is_none() && !has_own_upstreams {
            return Err(SettingsError::of("upstream", "give the backend's URL"));
        }
        let backends = Backends::new(&settings, previous.map(|previous| &previous.backends))?;
        let default_route =
            Route::new(&RouteSettings { path: "/".into(), ..RouteSettings::default() }, &settings, &backends)?;
        let route = |route: &RouteSettings| {
            Route::new(route, &settings, &backends)
                .map_err(|cause| SettingsError::of(&format!("the route {}", route.path), cause))
        };
        let mut routes: Vec<Route> = settings.routes.iter().map(route).collect::<Result<_, _>>()?;
        routes.sort_by_key(|route| std::cmp::Reverse((route.pattern.specificity(), !route.methods.is_empty())));
        if settings.authorities.is_empty()
            && (routes.is_empty() || routes.iter().any(|route| route.token_header.is_some()))
        {
            return Err(SettingsError::of(
                "authorities",
                "add a [[gateway.authorities]] table with the issuer of your tokens",
            ));
        }

        let customers = CustomerFinder::new(
            &settings.customer_header,
            &settings.customer_paths,
            settings.customer_pattern.as_deref(),
        )?;
        let customer_limit = |(id, calls): (&String, &u32)| {
            customers
                .canonical(id)
                .map(|id| (id, *calls))
                .ok_or_else(|| SettingsError::of("customer_calls", format!("{id:?} is not a CustomerId")))
        };
        let all = || routes.iter().chain([&default_route]);
        let claims = all().flat_map(Route::claims).cloned().collect();
        Ok(Self {
            claim_headers: all().flat_map(|route| &route.claim_headers).map(|(name, _)| with_hyphens(name)).collect(),
            default_route,
            routes,
            customer_calls: settings.customer_calls.iter().map(customer_limit).collect::<Result<_, _>>()?,
            tokens: Tokens::new(&settings, claims, previous.map(|previous| &previous.tokens), metrics)?,
            proxies: Proxies::new(&settings)?,
            tls: sluza_http::tls::acceptor(
                &settings.folder,
                settings.tls_certificate.as_deref(),
                settings.tls_private_key.as_deref(),
            )?,
            backends,
            customers,
            settings,
        })
    }

    pub(crate) fn route(&self, method: &Method, path: &Path<'_>) -> &Route {
        // Another spelling must not get past a public route's limits through a wider public route.
        let mut needs_token = false;
        for route in self.routes.iter().filter(|route| route.covers(method, path)) {
            if route.takes_spelling(path) && (route.token_header.is_some() || !needs_token) {
                return route;
            }
            needs_token |= !route.limits.is_empty();
        }
        &self.default_route
    }

    /// On every route, since a backend may trust such a header wherever it comes.
    pub(crate) fn remove_forged_claims(&self, headers: &mut HeaderMap) {
        if !self.claim_headers.is_empty() {
            headers::remove_where(headers, |name| self.claim_headers.contains(&with_hyphens(name)));
        }
    }

    /// `None` on a route that needs no token.
    pub(crate) async fn identify(&self, route: &Route, headers: &HeaderMap) -> Result<Option<Arc<Identity>>, Denial> {
        let Some(name) = &route.token_header else { return Ok(None) };
        let identity = self.tokens.identify(token_in(headers, name)?, &self.customers).await?;
        route.check(&identity).map(|()| Some(identity))
    }

    /// The eConnect counter.
    pub(crate) fn charge<'a>(
        &self,
        (route, limit_by): (&'a Route, LimitBy),
        identity: &Identity,
        headers: &HeaderMap,
        path: &Path<'_>,
    ) -> Result<Charge<'a>, Denial> {
        let (settings, values, own_key, shown_as) =
            (&self.settings, &self.settings.named_values, identity.key()?, &route.shown_as);
        let customer = match limit_by {
            LimitBy::Identity => None,
            _ => self.customers.find(headers, path).map_err(|Conflict| Denial::ConflictingCustomers)?,
        };
        match customer {
            None if limit_by == LimitBy::Customer => Err(Denial::NoCustomer),
            None => {
                let window = Window { limit: values.identity_calls, period: values.identity_period.0 };
                Ok(Charge {
                    key: own_key.clone(),
                    kind: "identity",
                    limit: window.limit,
                    window,
                    not_counted: &[],
                    shown_as,
                })
            }
            Some(id) if settings.customer_claim.is_some() && !identity.customers.contains(&id) => {
                Err(Denial::NotTheTokensCustomer)
            }
            Some(id) => {
                let limit = self.customer_calls.get(&id).copied().unwrap_or(values.customer_calls);
                let late = u32::from(settings.accounting == Accounting::Apim && limit > 0);
                let window = Window { limit: limit.saturating_add(late), period: values.customer_period.0 };
                let key = ["customer:", &id].concat().into();
                Ok(Charge { key, kind: "customer", limit, window, not_counted: REFUSED_BY_THE_BACKEND, shown_as })
            }
        }
    }
}
