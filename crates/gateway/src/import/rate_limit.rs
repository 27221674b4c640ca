//! `rate-limit-by-key`, as one of the two eConnect counters or as a route's own limit.

use super::markup::Element;
use super::meaning::Meaning;
use super::scope::{Outcome, Reading, allow_only};
use crate::settings::{LimitBy, LimitHeaders, LimitSettings, OneOrMore, Statuses};

const ATTRIBUTES: [&str; 10] = [
    "calls",
    "renewal-period",
    "counter-key",
    "increment-condition",
    "increment-count",
    "total-calls-header-name",
    "remaining-calls-header-name",
    "retry-after-header-name",
    "remaining-calls-variable-name",
    "retry-after-variable-name",
];

#[derive(Clone, PartialEq)]
pub(super) struct Limit {
    /// Set if it counts as one of the eConnect counters does.
    pub(super) like: Option<LimitBy>,
    pub(super) settings: LimitSettings,
}

fn unless_default(name: Option<String>, default: &str) -> Option<String> {
    name.filter(|name| !name.eq_ignore_ascii_case(default))
}

impl Limit {
    /// Whether a header that the policy sets to `value` shows this limit.
    pub(super) fn shows(&self, header: &str, value: &Meaning) -> bool {
        let is_limit = header.contains("limit") && *value == Meaning::Text(self.settings.calls.to_string());
        let is_none_left = header == "x-ratelimit-remaining" && *value == Meaning::Text("0".into());
        is_limit || is_none_left || matches!(value, Meaning::Remaining | Meaning::RetryAfter)
    }

    pub(super) fn show_as(&mut self, header: String, value: &Meaning) {
        let names = &mut self.settings.limit_headers;
        match value {
            Meaning::RetryAfter => names.retry_after = unless_default(Some(header), "retry-after"),
            Meaning::Remaining => names.remaining = unless_default(Some(header), "x-ratelimit-remaining"),
            _ if header == "x-ratelimit-remaining" => {}
            _ => names.limit = unless_default(Some(header), "x-ratelimit-limit"),
        }
    }
}

fn not_counted(condition: &Meaning) -> Outcome<Vec<Statuses>> {
    let mut statuses: Vec<u16> = Vec::new();
    for status in 200..600 {
        let counts = condition.holds(&|own| *own == Meaning::Status, &status.to_string());
        statuses.extend((!counts.ok_or("its increment-condition depends on more than the status")?).then_some(status));
    }
    let runs = statuses.chunk_by(|one, next| one + 1 == *next);
    Ok(runs
        .map(|run| match run {
            [first, .., last] => Statuses::Range(format!("{first}-{last}")),
            _ => Statuses::One(run[0]),
        })
        .collect())
}

impl Reading<'_> {
    pub(super) fn rate_limit(&mut self, policy: &Element) -> Outcome {
        allow_only(policy, &ATTRIBUTES)?;
        if self.number::<u32>(policy, "increment-count")?.is_some_and(|count| count != 1) {
            return Err("the gateway counts each call once".into());
        }
        let condition = policy.attribute("increment-condition").map(|typed| self.meaning(typed)).transpose()?;
        let not_counted = condition.as_ref().map(not_counted).transpose()?.unwrap_or_default();
        let key = self.meaning(policy.attribute("counter-key").ok_or("it has no counter-key")?)?;
        let is_for_customers = not_counted == [401, 403].map(Statuses::One);
        let (mut counter, mut by) = (String::new(), Vec::new());
        for part in key.parts() {
            by.push(match part {
                Meaning::Text(text) => {
                    counter += text;
                    continue;
                }
                _ if part.is_customer() && is_for_customers => "customer".into(),
                Meaning::Header(name) if name != "x-forwarded-for" => format!("header:{name}"),
                Meaning::Header(_) | Meaning::Address => "address".into(),
                Meaning::Claim { name, header, .. } => {
                    self.scope.read_tokens.insert(header.clone());
                    format!("claim:{name}")
                }
                Meaning::Customer => {
                    return Err("a customer in the path is counted only without its 401s and 403s".into());
                }
                _ => return Err("its counter-key is not made of claims, headers and the client's address".into()),
            });
        }
        let like = match Vec::from_iter(by.iter().map(String::as_str))[..] {
            ["customer"] => Some(LimitBy::Customer),
            ["claim:iss", "claim:sub"] if not_counted.is_empty() => Some(LimitBy::Identity),
            ref parts if parts.contains(&"customer") => return Err("a customer cannot be only a part of a key".into()),
            _ => None,
        };
        if by.iter().any(|part| part == "address") {
            let note = "behind a proxy, list it in trusted_proxies, or all callers share its counter";
            self.notes.push((policy.line, note.into()));
        }
        let header = |attribute: &str, default: &str| {
            Ok::<_, String>(unless_default(self.attribute(policy, attribute)?, default))
        };
        let settings = LimitSettings {
            calls: self.number(policy, "calls")?.ok_or("it has no calls")?,
            period: self.seconds(policy, "renewal-period")?.ok_or("it has no renewal-period")?,
            by: OneOrMore::More(by),
            // APIM has one counter for each value of the key, whichever policy names it.
            counter: Some(format!("apim {counter}").trim_end().into()),
            not_counted,
            limit_headers: LimitHeaders {
                limit: header("total-calls-header-name", "x-ratelimit-limit")?,
                remaining: header("remaining-calls-header-name", "x-ratelimit-remaining")?,
                retry_after: header("retry-after-header-name", "retry-after")?,
            },
        };
        for (attribute, meaning) in
            [("remaining-calls-variable-name", Meaning::Remaining), ("retry-after-variable-name", Meaning::RetryAfter)]
        {
            let name = self.attribute(policy, attribute)?;
            self.variables.extend(name.map(|name| (name, Some(meaning))));
        }
        self.scope.limits.push(Limit { like, settings });
        Ok(())
    }
}
