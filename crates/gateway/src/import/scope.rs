//! One policy file, turned into the settings of a route.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sluza_http::TypedDuration;

use super::markup::Element;
use super::meaning::{self, Meaning, Variables};
use super::rate_limit::Limit;
use crate::settings::{AuthoritySettings, CorsSettings, RouteSettings};

/// What the policies of one or more files ask for.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Scope {
    pub(super) route: RouteSettings,
    /// `None` if no token is needed. It is empty if one is, and its check could not be carried over.
    pub(super) authorities: Option<Vec<AuthoritySettings>>,
    pub(super) limits: Vec<Limit>,
    /// The customer's limit applies if there is a customer, and only otherwise the identity's.
    pub(super) is_either_limit: bool,
    pub(super) clock_skew: Option<TypedDuration>,
    pub(super) upstream_timeout: Option<TypedDuration>,
    /// The headers whose tokens' claims are used. Each must be validated.
    pub(super) read_tokens: BTreeSet<String>,
    /// A request without a token, or without a customer, is refused.
    pub(super) needs_token: bool,
    pub(super) needs_customer: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Inbound,
    Backend,
    Outbound,
    OnError,
}

/// Why a policy cannot be carried over.
pub(super) type Outcome<T = ()> = Result<T, String>;

#[derive(Clone)]
pub(super) struct Reading<'a> {
    pub(super) named_values: &'a BTreeMap<String, String>,
    pub(super) scope: Scope,
    pub(super) variables: Variables,
    /// With their lines.
    pub(super) problems: Vec<(usize, String)>,
    pub(super) notes: Vec<(usize, String)>,
}

/// An attribute that is not known might be a check.
pub(super) fn allow_only(element: &Element, known: &[&str]) -> Outcome {
    let unknown = element.attributes.iter().find(|(name, _)| name != "id" && !known.contains(&name.as_str()));
    unknown.map_or(Ok(()), |(name, _)| Err(format!("its attribute {name} has no counterpart")))
}

pub(super) fn unknown_child<T>(child: &Element) -> Outcome<T> {
    Err(format!("its <{}> in line {} has no counterpart", child.name, child.line))
}

impl Reading<'_> {
    pub(super) fn meaning(&self, typed: &str) -> Outcome<Meaning> {
        let mut pieces = typed.split("{{");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once("}}").ok_or("a Named Value lacks its }}")?;
            let value = self.named_values.get(name.trim());
            text +=
                value.ok_or_else(|| format!("the Named Value {name} is not given; add --named-value {name}=VALUE"))?;
            text += rest;
        }
        if text.contains("${") {
            return Err("it has a placeholder of a template; import the file as it is deployed".into());
        }
        // A Named Value may be a secret, so the text is quoted as it was typed.
        let start = || Vec::from_iter(typed.split_whitespace()).join(" ").chars().take(120).collect::<String>();
        meaning::of(&text, &self.variables).ok_or_else(|| format!("this expression has no counterpart: {}", start()))
    }

    pub(super) fn constant(&self, typed: &str) -> Outcome<String> {
        match self.meaning(typed)? {
            Meaning::Text(text) => Ok(text),
            _ => Err("a value that must be constant here depends on the request".into()),
        }
    }

    pub(super) fn attribute(&self, element: &Element, name: &str) -> Outcome<Option<String>> {
        element.attribute(name).map(|typed| self.constant(typed)).transpose()
    }

    pub(super) fn needed(&self, element: &Element, name: &str) -> Outcome<String> {
        self.attribute(element, name)?.ok_or_else(|| format!("it has no {name}"))
    }

    pub(super) fn number<T: std::str::FromStr>(&self, element: &Element, name: &str) -> Outcome<Option<T>> {
        let parse = |text: String| text.parse().map_err(|_| format!("its {name} is not a whole number in range"));
        self.attribute(element, name)?.map(parse).transpose()
    }

    pub(super) fn seconds(&self, element: &Element, name: &str) -> Outcome<Option<TypedDuration>> {
        Ok(self.number::<u32>(element, name)?.map(|seconds| TypedDuration(Duration::from_secs(seconds.into()))))
    }

    pub(super) fn is(&self, element: &Element, name: &str, value: &str) -> Outcome<bool> {
        Ok(self.attribute(element, name)?.is_some_and(|own| own.eq_ignore_ascii_case(value)))
    }

    /// The texts of its children, which must all be called `name`.
    pub(super) fn texts(&self, list: &Element, name: &str) -> Outcome<Vec<String>> {
        list.children
            .iter()
            .map(|item| match item.children.first() {
                None if item.name == name => self.constant(&item.text),
                child => unknown_child(child.unwrap_or(item)),
            })
            .collect()
    }

    pub(super) fn read_file(&mut self, root: &Element) {
        match root.name.as_str() {
            "fragment" => self.read_policies(root, Section::Inbound),
            "policies" => {
                for section in &root.children {
                    match section.name.as_str() {
                        "inbound" => self.read_policies(section, Section::Inbound),
                        "backend" if section.children.is_empty() => {
                            self.problems.push((section.line, "APIM forwards nothing from an empty <backend>".into()))
                        }
                        "backend" => self.read_policies(section, Section::Backend),
                        "outbound" => self.read_policies(section, Section::Outbound),
                        "on-error" => self.read_policies(section, Section::OnError),
                        other => self.problems.push((section.line, format!("<{other}> is not a section of a policy"))),
                    }
                }
            }
            other => self.problems.push((root.line, format!("a policy starts with <policies>, and not <{other}>"))),
        }
    }

    pub(super) fn read_policies(&mut self, parent: &Element, section: Section) {
        if !parent.text.is_empty() {
            self.problems.push((parent.line, format!("<{}> has text outside its policies", parent.name)));
        }
        for policy in &parent.children {
            let Err(why) = self.read_policy(policy, section) else { continue };
            self.problems.push((policy.line, format!("<{}>: {why}", policy.name)));
            for inner in policy.all() {
                let name = inner.attribute("name").unwrap_or_default();
                match inner.name.as_str() {
                    "set-variable" => drop(self.variables.insert(name.into(), None)),
                    "set-header" => drop(self.variables.insert(format!("header:{}", name.to_lowercase()), None)),
                    // The route must not become public.
                    "validate-jwt" | "validate-azure-ad-token" => self.scope.authorities = Some(Vec::new()),
                    _ => {}
                }
            }
        }
    }

    fn read_policy(&mut self, policy: &Element, section: Section) -> Outcome {
        match (policy.name.as_str(), section) {
            ("base" | "set-variable" | "rate-limit-by-key" | "set-backend-service" | "forward-request", _)
                if let Some(child) = policy.children.first() =>
            {
                return unknown_child(child);
            }
            ("base", _) => allow_only(policy, &[])?,
            ("set-variable", _) => {
                allow_only(policy, &["name", "value"])?;
                let value = self.meaning(policy.attribute("value").unwrap_or_default());
                let name = self.needed(policy, "name")?;
                self.variables.insert(name, Some(value?));
            }
            ("set-header", Section::Inbound | Section::Outbound | Section::OnError) => {
                self.set_header(policy, section)?
            }
            ("validate-jwt", Section::Inbound) => self.validate_jwt(policy)?,
            ("rate-limit-by-key", Section::Inbound) => self.rate_limit(policy)?,
            ("choose", Section::Inbound) => self.choose(policy)?,
            ("cors", Section::Inbound) => self.cors(policy)?,
            ("set-backend-service", Section::Inbound | Section::Backend) => {
                allow_only(policy, &["base-url"])?;
                let url = self.needed(policy, "base-url")?.parse().map_err(|_| "its base-url is not a URL")?;
                self.scope.route.upstream = Some(url);
            }
            ("forward-request", Section::Backend) => {
                allow_only(policy, &["timeout", "buffer-request-body", "buffer-response"])?;
                self.scope.upstream_timeout = self.seconds(policy, "timeout")?;
            }
            _ => return Err("the gateway has no such policy in this section".into()),
        }
        Ok(())
    }

    fn set_header(&mut self, policy: &Element, section: Section) -> Outcome {
        allow_only(policy, &["name", "exists-action"])?;
        let (name, action) = (self.needed(policy, "name")?.to_lowercase(), self.attribute(policy, "exists-action")?);
        let value = match (action.as_deref().unwrap_or("override"), &policy.children[..]) {
            ("delete", _) => None,
            ("override", [only]) if only.name == "value" && only.children.is_empty() => Some(self.meaning(&only.text)?),
            ("override", _) => Some(Meaning::Text(self.texts(policy, "value")?.join(","))),
            (other, _) => return Err(format!("exists-action=\"{other}\" has no counterpart")),
        };
        let Scope { route, limits, read_tokens, .. } = &mut self.scope;
        if section == Section::Inbound {
            route.set_request_headers.remove(&name);
            route.claim_headers.remove(&name);
            self.variables.insert(format!("header:{name}"), value.clone());
        }
        match (section, value, limits.last_mut()) {
            (Section::Inbound, None, _) => route.remove_request_headers.push(name),
            (Section::Inbound, Some(Meaning::Text(text)), _) => drop(route.set_request_headers.insert(name, text)),
            (Section::Inbound, Some(Meaning::Claim { name: claim, header, is_altered: false }), _) => {
                route.claim_headers.insert(name, claim);
                read_tokens.insert(header);
            }
            (Section::Outbound | Section::OnError, Some(value), Some(limit)) if limit.shows(&name, &value) => {
                limit.show_as(name, &value)
            }
            (Section::Outbound, None, _) => {
                route.set_response_headers.remove(&name);
                route.remove_response_headers.push(name);
            }
            (Section::Outbound, Some(Meaning::Text(text)), _) => drop(route.set_response_headers.insert(name, text)),
            (Section::OnError, ..) => return Err("the gateway's own answers cannot be changed".into()),
            _ => {
                return Err(
                    "a header can be set only to a constant, or in a request to one whole claim with no default".into(),
                );
            }
        }
        Ok(())
    }

    fn cors(&mut self, policy: &Element) -> Outcome {
        allow_only(policy, &["allow-credentials", "terminate-unmatched-request"])?;
        if self.is(policy, "terminate-unmatched-request", "true")? {
            return Err("the gateway forwards a call from another origin, and only withholds its permission".into());
        }
        let mut cors = CorsSettings {
            methods: Some(vec!["GET".into(), "POST".into()]),
            headers: Some(Vec::new()),
            credentials: self.is(policy, "allow-credentials", "true")?,
            max_age: Some(TypedDuration(Duration::ZERO)),
            ..CorsSettings::default()
        };
        for list in &policy.children {
            match list.name.as_str() {
                "allowed-origins" => cors.origins = self.texts(list, "origin")?,
                "allowed-methods" => {
                    cors.methods = Some(self.texts(list, "method")?);
                    cors.max_age = self.seconds(list, "preflight-result-max-age")?.or(cors.max_age);
                }
                "allowed-headers" => cors.headers = Some(self.texts(list, "header")?),
                "expose-headers" => cors.expose_headers = self.texts(list, "header")?,
                _ => return unknown_child(list),
            }
        }
        self.scope.route.cors = Some(cors);
        Ok(())
    }
}
