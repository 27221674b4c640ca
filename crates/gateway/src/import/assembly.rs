//! Putting the scopes of several files together as the `[gateway]` table.

use std::collections::BTreeMap;

use serde::Serialize;
use sluza_http::TypedDuration;

use super::scope::{Outcome, Scope};
use crate::settings::{AuthoritySettings, LimitBy, LimitSettings, RouteSettings};

#[derive(Default, Serialize)]
pub(super) struct Table {
    pub(super) listen: Option<String>,
    accounting: Option<&'static str>,
    clock_skew: Option<TypedDuration>,
    upstream_timeout: Option<TypedDuration>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    named_values: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    authorities: Vec<AuthoritySettings>,
    pub(super) routes: Vec<RouteSettings>,
}

fn agree<T: PartialEq>(what: &str, own: &mut Option<T>, other: Option<T>) -> Outcome {
    match other {
        Some(other) if own.as_ref().is_some_and(|own| *own != other) => {
            Err(format!("it differs from an earlier file in {what}"))
        }
        other => {
            *own = other.or(own.take());
            Ok(())
        }
    }
}

impl Scope {
    fn counts_like(&self, kind: LimitBy) -> bool {
        self.limits.iter().any(|limit| limit.like == Some(kind))
    }

    /// Adds the policies of a file that applies to the same requests. Its backend and its headers come later, and win.
    /// The two eConnect policies are alternatives if they are given for the same scope.
    pub(super) fn add(&mut self, inner: Scope, is_same_scope: bool) -> Outcome {
        let kinds = |scope: &Scope| [LimitBy::Customer, LimitBy::Identity].map(|kind| scope.counts_like(kind));
        let are_the_econnect_pair = is_same_scope
            && matches!([kinds(self), kinds(&inner)], [[true, false], [false, true]] | [[false, true], [true, false]]);
        self.is_either_limit |= inner.is_either_limit || are_the_econnect_pair;
        self.needs_customer = !are_the_econnect_pair && (self.needs_customer || inner.needs_customer);
        self.needs_token |= inner.needs_token;
        self.read_tokens.extend(inner.read_tokens);
        let new_limits = Vec::from_iter(inner.limits.into_iter().filter(|limit| !self.limits.contains(limit)));
        self.limits.extend(new_limits);
        self.upstream_timeout = inner.upstream_timeout.or(self.upstream_timeout);

        let (own, other) = (&mut self.route, inner.route);
        let has_other_backend = are_the_econnect_pair
            && other.upstream.as_ref().zip(own.upstream.as_ref()).is_some_and(|(one, other)| one != other);
        own.upstream = other.upstream.or(own.upstream.take());
        own.cors = own.cors.take().or(other.cors);
        own.set_request_headers.retain(|name, _| !other.remove_request_headers.contains(name));
        own.claim_headers.retain(|name, _| {
            !other.remove_request_headers.contains(name) && !other.set_request_headers.contains_key(name)
        });
        own.set_response_headers.retain(|name, _| !other.remove_response_headers.contains(name));
        own.claim_headers.extend(other.claim_headers);
        own.set_request_headers.extend(other.set_request_headers);
        own.remove_request_headers.extend(other.remove_request_headers);
        own.set_response_headers.extend(other.set_response_headers);
        own.remove_response_headers.extend(other.remove_response_headers);
        if inner.authorities.is_some() {
            let is_first = self.authorities.is_none();
            let is_same = is_first || (self.authorities == inner.authorities && own.token_header == other.token_header);
            self.authorities = if is_same { inner.authorities } else { Some(Vec::new()) };
            (own.token_header, own.refusal_status, own.refusal_message) =
                (other.token_header, other.refusal_status, other.refusal_message);
            is_same
                .then_some(())
                .ok_or("its validate-jwt differs from an earlier file's; give each its path with --route")?;
        }
        (!has_other_backend)
            .then_some(())
            .ok_or("its backend differs from an earlier file's; give each its path with --route")?;
        agree("clock-skew", &mut self.clock_skew, inner.clock_skew)
    }
}

impl Table {
    /// Says whether the named values are, or could be made, this limit's.
    fn takes_named_values(&mut self, kind: &str, limit: &LimitSettings) -> bool {
        let values = [("calls", limit.calls.into()), ("period", limit.period.0.as_secs())];
        values
            .into_iter()
            .all(|(name, value)| *self.named_values.entry(format!("{kind}-{name}")).or_insert(value) == value)
    }

    fn name_of(&mut self, mut authority: AuthoritySettings) -> String {
        let is_same = |known: &&AuthoritySettings| AuthoritySettings { name: None, ..(*known).clone() } == authority;
        if let Some(known) = self.authorities.iter().find(is_same) {
            return known.name().into();
        }
        if self.authorities.iter().any(|known| known.name() == authority.name()) {
            authority.name = Some(format!("authority {}", self.authorities.len() + 1));
        }
        let name = authority.name().to_owned();
        self.authorities.push(authority);
        name
    }

    /// The route is added in any case. Returns what it lacks.
    pub(super) fn add_route(&mut self, path: &str, scope: Scope) -> Vec<String> {
        let (has_token, mut problems) = (scope.authorities.is_some(), Vec::new());
        let mut route = RouteSettings { path: path.into(), strip_prefix: path != "/", ..scope.route };
        let mut check = |is_well: bool, problem: &str| problems.extend((!is_well).then(|| problem.to_owned()));
        let own_header = route.token_header.as_deref().unwrap_or("authorization");
        let reads_only_its_token = scope.read_tokens.iter().all(|header| has_token && header == own_header);
        check(reads_only_its_token && (has_token || !scope.needs_token), "it uses a token that no validate-jwt checks");
        route.public = !has_token && !scope.needs_token && scope.read_tokens.is_empty();

        let has_customers = scope.limits.iter().any(|limit| limit.like == Some(LimitBy::Customer));
        let (mut limits, mut counters) = (Vec::new(), Vec::new());
        for limit in scope.limits {
            match limit.like {
                Some(LimitBy::Customer) => {
                    check(has_token, "a customer's limit needs a validate-jwt");
                    check(self.takes_named_values("customer", &limit.settings), "customers have two different limits");
                    self.accounting = Some("apim");
                }
                Some(_) if scope.is_either_limit => {
                    check(self.takes_named_values("identity", &limit.settings), "identities have two different limits")
                }
                Some(_) if !has_customers && self.takes_named_values("identity", &limit.settings) => {}
                _ => {
                    limits.push(limit.settings);
                    continue;
                }
            }
            counters.extend(limit.like);
            route.limit_headers = route.limit_headers.within(&limit.settings.limit_headers);
        }
        route.limit_by = if scope.is_either_limit { Some(LimitBy::Auto) } else { counters.pop() };
        check(
            !scope.needs_customer || route.limit_by == Some(LimitBy::Customer),
            "a call without a customer is not refused",
        );
        route.limits = Some(limits).filter(|limits| !limits.is_empty() || (!route.public && route.limit_by.is_none()));
        let names = scope.authorities.unwrap_or_default().into_iter().map(|authority| self.name_of(authority));
        route.authorities = Some(names.collect()).filter(|_| !route.public);
        if has_token {
            let skew = scope.clock_skew.unwrap_or(TypedDuration(std::time::Duration::ZERO));
            problems.extend(agree("clock-skew", &mut self.clock_skew, Some(skew)).err());
        }
        problems.extend(agree("the timeout", &mut self.upstream_timeout, scope.upstream_timeout).err());
        self.routes.push(route);
        problems
    }
}
