//! `choose`: on the token's issuer, or on whether there is a token or a customer.

use super::markup::Element;
use super::meaning::Meaning;
use super::scope::{Outcome, Reading, Scope, Section, unknown_child};
use crate::settings::{AuthoritySettings, LimitBy};

const OTHER_CONDITION: &str =
    "only a choice by the token's issuer, or by whether there is a customer, has a counterpart";

/// The condition of `otherwise` is true.
struct Branch<'a> {
    condition: Meaning,
    element: &'a Element,
}

impl Branch<'_> {
    /// The status with which it answers, if it does nothing else.
    fn refusal(&self) -> Option<u16> {
        let [only] = &self.element.children[..] else { return None };
        let status = only.children.iter().find(|part| part.name == "set-status" && only.name == "return-response")?;
        status.attribute("code")?.parse().ok()
    }

    fn takes(&self, issuer: &str) -> Outcome<bool> {
        self.condition.holds(&|own| own.is_claim("iss"), issuer).ok_or_else(|| OTHER_CONDITION.into())
    }
}

/// The authority with each issuer for which the branch is the first to apply.
fn narrowed(
    authority: AuthoritySettings,
    branch: &Branch<'_>,
    earlier: &[Branch<'_>],
) -> Outcome<Vec<AuthoritySettings>> {
    let compared = branch.condition.compared_texts();
    let url = authority.discovery_url.as_ref().map(|url| url.as_str()).unwrap_or_default();
    // A document states one issuer, and the others in the condition must not come to be trusted with its keys.
    let is_its_own =
        |issuer: &&&str| compared.len() == 1 || url.split("/.well-known/").next() == Some(issuer.trim_end_matches('/'));
    let candidates = match &authority.issuer {
        None if !compared.is_empty() => compared.iter().filter(is_its_own).map(|own| Some(own.to_string())).collect(),
        issuer => vec![issuer.clone()],
    };
    let mut kept = Vec::new();
    for issuer in candidates {
        // By the standard, the issuer of a discovery document is the start of its address.
        let text = issuer.as_deref().or(url.split("/.well-known/").next()).unwrap_or_default();
        let taken_before = earlier.iter().map(|other| other.takes(text)).collect::<Outcome<Vec<bool>>>()?;
        if branch.takes(text)? && !taken_before.contains(&true) {
            kept.push(AuthoritySettings { issuer, ..authority.clone() });
        }
    }
    match kept.is_empty() {
        true => {
            Err(format!("in line {}, the condition and validate-jwt have no issuer in common", branch.element.line))
        }
        false => Ok(kept),
    }
}

impl Reading<'_> {
    /// What the branch's policies make of the scope. Their problems are reported in any case.
    fn after(&mut self, branch: Option<&Branch<'_>>) -> Self {
        let mut inner = Self { problems: Vec::new(), notes: Vec::new(), ..self.clone() };
        branch.into_iter().for_each(|branch| inner.read_policies(branch.element, Section::Inbound));
        self.problems.append(&mut inner.problems);
        self.notes.append(&mut inner.notes);
        inner
    }

    pub(super) fn choose(&mut self, policy: &Element) -> Outcome {
        let mut branches = Vec::new();
        for element in &policy.children {
            let condition = match (element.name.as_str(), element.attribute("condition")) {
                ("when", Some(typed)) => self.meaning(typed)?,
                ("otherwise", None) => Meaning::Text("true".into()),
                _ => return unknown_child(element),
            };
            let branch = Branch { condition, element };
            let is_token = |own: &Meaning| {
                matches!(own, Meaning::Token(_))
                    || own.is_claim("iss")
                    || *own == Meaning::Header("authorization".into())
            };
            // The gateway makes these two refusals itself, if the rest of the policy leads to them.
            match (branch.condition.presence(), branch.refusal()) {
                (Some((subject, false)), Some(401)) if is_token(subject) => self.scope.needs_token = true,
                (Some((subject, false)), Some(400)) if subject.is_customer() => self.scope.needs_customer = true,
                _ => branches.push(branch),
            }
        }
        let is_otherwise = |branch: &Branch<'_>| branch.element.name == "otherwise";
        match &branches[..] {
            [] => Ok(()),
            [only] if is_otherwise(only) => {
                self.read_policies(only.element, Section::Inbound);
                Ok(())
            }
            [first, rest @ ..] => match first.condition.presence() {
                Some((subject, is_wanted)) if subject.is_customer() && rest.iter().all(is_otherwise) => {
                    let (with, without) =
                        if is_wanted { (Some(first), rest.first()) } else { (rest.first(), Some(first)) };
                    self.choose_by_customer(with, without)
                }
                _ => self.choose_by_issuer(policy, &branches),
            },
        }
    }

    fn choose_by_customer(&mut self, with: Option<&Branch<'_>>, without: Option<&Branch<'_>>) -> Outcome {
        if without.is_some_and(|branch| branch.refusal() == Some(400)) {
            self.scope.needs_customer = true;
            with.into_iter().for_each(|branch| self.read_policies(branch.element, Section::Inbound));
            return Ok(());
        }
        let (mut with, mut without) = (self.after(with), self.after(without));
        let added = [&mut with, &mut without].map(|own| own.scope.limits.split_off(self.scope.limits.len()));
        let kinds = added.each_ref().map(|limits| Vec::from_iter(limits.iter().map(|limit| limit.like)));
        let (is_either, added) = (kinds == [[Some(LimitBy::Customer)], [Some(LimitBy::Identity)]], added.concat());
        with.scope.read_tokens.append(&mut without.scope.read_tokens);
        without.scope.read_tokens.clone_from(&with.scope.read_tokens);
        if with.scope != without.scope || !(added.is_empty() || is_either) {
            return Err("with and without a customer, only the eConnect limits and variables may differ".into());
        }
        for (name, value) in with.variables {
            let fallback = without.variables.get(&name).cloned().flatten();
            self.variables.insert(name, value.zip(fallback).and_then(|(value, fallback)| value.or(&fallback)));
        }
        self.scope = Scope { is_either_limit: is_either || with.scope.is_either_limit, ..with.scope };
        self.scope.limits.extend(added);
        Ok(())
    }

    fn choose_by_issuer(&mut self, policy: &Element, branches: &[Branch<'_>]) -> Outcome {
        branches.iter().try_for_each(|branch| branch.takes("").map(drop))?;
        let (mut authorities, mut common) = (Vec::new(), None::<Self>);
        for (place, branch) in branches.iter().enumerate().filter(|(_, own)| !matches!(own.refusal(), Some(401 | 403)))
        {
            let mut inner = self.after(Some(branch));
            let found = inner.scope.authorities.take().filter(|found| !found.is_empty());
            for authority in
                found.ok_or_else(|| format!("the branch in line {} lacks a validate-jwt", branch.element.line))?
            {
                authorities.extend(narrowed(authority, branch, &branches[..place])?);
            }
            let first = common.get_or_insert_with(|| inner.clone());
            inner.scope.route.refusal_message.clone_from(&first.scope.route.refusal_message);
            if first.scope != inner.scope {
                return Err("its branches differ in more than the authority, its audiences and its claims".into());
            }
            first.variables.retain(|name, value| inner.variables.get(name) == Some(value));
        }
        let Self { scope, variables, .. } = common.ok_or(OTHER_CONDITION)?;
        if branches.iter().all(|branch| branch.element.name != "otherwise") {
            self.notes.push((
                policy.line,
                "APIM lets a token of any other issuer pass here, and the gateway refuses it".into(),
            ));
        }
        (self.scope, self.variables) = (Scope { authorities: Some(authorities), ..scope }, variables);
        Ok(())
    }
}
