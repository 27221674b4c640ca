//! The settings in the form that requests use. A reload makes a new policy and swaps it in whole.

use std::collections::HashMap;
use std::sync::Arc;

use http::header::{ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION, ORIGIN};
use http::{HeaderMap, Method};
use sluza_http::path::{Path, Pattern};
use sluza_http::{Conflict, CustomerFinder, SettingsError};
use sluza_limiter::Window;
use tokio_rustls::TlsAcceptor;

use crate::Settings;
use crate::denial::Denial;
use crate::metrics::Metrics;
use crate::proxy::{Backends, Upstream};
use crate::settings::{Accounting, LimitBy, RouteSettings};
use crate::tokens::{Identity, Tokens};

pub(crate) struct Policy {
    pub(crate) settings: Settings,
    pub(crate) tokens: Tokens,
    pub(crate) backends: Backends,
    pub(crate) tls: Option<TlsAcceptor>,
    customers: CustomerFinder,
    customer_calls: HashMap<String, u32>,
    /// The most specific first.
    routes: Vec<Route>,
    pub(crate) default_route: Route,
}

pub(crate) struct Route {
    pattern: Pattern,
    spelling: Pattern,
    methods: Vec<Method>,
    pub(crate) upstream: Upstream,
    /// `None` for a route that needs no token.
    pub(crate) limit_by: Option<LimitBy>,
}

/// The counter that a request is charged to.
pub(crate) struct Charge {
    pub(crate) key: Arc<str>,
    pub(crate) limit: u32,
    /// What is enforced: `limit`, and one more where the count is shown late.
    pub(crate) window: Window,
    /// For a customer's counter, the identity that is calling. Its 401s and 403s are given back.
    pub(crate) on_behalf: Option<Arc<str>>,
}

impl Policy {
    pub(crate) fn new(
        settings: Settings,
        previous: Option<&Policy>,
        metrics: &Arc<Metrics>,
    ) -> Result<Self, SettingsError> {
        settings.check()?;
        let upstream =
            settings.upstream.as_ref().ok_or_else(|| SettingsError::of("upstream", "give the backend's URL"))?;
        let route = |route: &RouteSettings| {
            let fail = |cause: String| SettingsError::of(&format!("the route {}", route.path), cause);
            if route.public && route.limit_by.is_some() {
                return Err(fail("a public route has no identity to count, so it takes no limit_by".into()));
            }
            let method =
                |name: &String| name.to_uppercase().parse().map_err(|_| fail(format!("{name:?} is not a method")));
            Ok(Route {
                pattern: Pattern::parse(&route.path).map_err(fail)?,
                spelling: Pattern::as_spelled(&route.path),
                methods: route.methods.iter().map(method).collect::<Result<_, _>>()?,
                upstream: Upstream::new(route.upstream.as_ref().unwrap_or(upstream))?,
                limit_by: (!route.public).then(|| route.limit_by.unwrap_or(LimitBy::Auto)),
            })
        };
        let mut routes: Vec<Route> = settings.routes.iter().map(route).collect::<Result<_, _>>()?;
        routes.sort_by_key(|route| std::cmp::Reverse((route.pattern.specificity(), !route.methods.is_empty())));
        let everything =
            RouteSettings { path: "/".into(), methods: Vec::new(), upstream: None, limit_by: None, public: false };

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
        Ok(Self {
            default_route: route(&everything)?,
            routes,
            customer_calls: settings.customer_calls.iter().map(customer_limit).collect::<Result<_, _>>()?,
            tokens: Tokens::new(&settings, previous.map(|previous| &previous.tokens), metrics)?,
            backends: Backends::new(&settings, previous.map(|previous| &previous.backends))?,
            tls: sluza_http::tls::acceptor(
                &settings.folder,
                settings.tls_certificate.as_deref(),
                settings.tls_private_key.as_deref(),
            )?,
            customers,
            settings,
        })
    }

    pub(crate) fn route(&self, method: &Method, path: &Path<'_>) -> &Route {
        let fits = |route: &&Route| {
            let takes = |method: &Method| route.methods.contains(method);
            // Only the exact spelling is public; a backend might route another one elsewhere.
            let is_plain = || route.spelling.begins(path.resolved.split('/').skip(1));
            (route.methods.is_empty() || takes(method) || (method == Method::HEAD && takes(&Method::GET)))
                && route.pattern.begins(&path.segments)
                && (route.limit_by.is_some() || is_plain())
        };
        self.routes.iter().find(fits).unwrap_or(&self.default_route)
    }

    pub(crate) fn is_allowed_preflight(&self, method: &Method, headers: &HeaderMap) -> bool {
        self.settings.allow_preflight
            && method == Method::OPTIONS
            && headers.contains_key(ORIGIN)
            && headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD)
    }

    pub(crate) async fn identify(&self, headers: &HeaderMap) -> Result<Arc<Identity>, Denial> {
        let mut values = headers.get_all(AUTHORIZATION).iter();
        let (scheme, token) = values
            .next()
            .and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()))
            .ok_or(Denial::NoToken)?;
        if values.next().is_some() {
            return Err(Denial::BadToken("there is more than one"));
        }
        if !scheme.eq_ignore_ascii_case(b"Bearer ") {
            return Err(Denial::NoToken);
        }
        self.tokens.identify(token.trim_ascii(), &self.customers).await
    }

    pub(crate) fn charge(
        &self,
        limit_by: LimitBy,
        identity: &Identity,
        headers: &HeaderMap,
        path: &Path<'_>,
    ) -> Result<Charge, Denial> {
        let (settings, values) = (&self.settings, &self.settings.named_values);
        let customer = match limit_by {
            LimitBy::Identity => None,
            _ => self.customers.find(headers, path).map_err(|Conflict| Denial::ConflictingCustomers)?,
        };
        match customer {
            None if limit_by == LimitBy::Customer => Err(Denial::NoCustomer),
            None => {
                let window = Window { limit: values.identity_calls, period: values.identity_period.0 };
                Ok(Charge { key: identity.key.clone(), limit: window.limit, window, on_behalf: None })
            }
            Some(id) if settings.customer_claim.is_some() && !identity.customers.contains(&id) => {
                Err(Denial::NotTheTokensCustomer)
            }
            Some(id) => {
                let limit = self.customer_calls.get(&id).copied().unwrap_or(values.customer_calls);
                let late = u32::from(settings.accounting == Accounting::Apim && limit > 0);
                let window = Window { limit: limit.saturating_add(late), period: values.customer_period.0 };
                Ok(Charge {
                    key: ["customer:", &id].concat().into(),
                    limit,
                    window,
                    on_behalf: Some(identity.key.clone()),
                })
            }
        }
    }
}
