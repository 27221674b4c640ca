//! What an expression stands for, in the terms that the gateway has: a claim, a header, the customer and so on.

use std::collections::BTreeMap;

use sluza_http::CustomerFinder;

use super::expression::{self, Expression};

/// Variables can repeat each other, so a short file could otherwise describe a huge value.
const MAX_SIZE: usize = 4_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Meaning {
    /// Also a number, a boolean, and null as the empty text.
    Text(String),
    /// Such as `context.Request.Headers`.
    Object(String),
    Header(String),
    /// These two have the name of the header that the token is in.
    Token(String),
    Claims(String),
    Claim {
        name: String,
        header: String,
        /// It is only the claim's first value, or has a default.
        is_altered: bool,
    },
    Address,
    /// A CustomerId from the path, or from the header or else the path.
    Customer,
    Status,
    Remaining,
    RetryAfter,
    Joined(Vec<Meaning>),
    IsPresent(Box<Meaning>),
    Not(Box<Meaning>),
    /// An operator or a method of strings, with its two sides.
    Test(String, Box<[Meaning; 2]>),
}

/// By name. `None` is one whose value is not understood. A header that the policy has set is here as `header:NAME`.
pub(super) type Variables = BTreeMap<String, Option<Meaning>>;

/// `None` if it is not understood.
pub(super) fn of(text: &str, variables: &Variables) -> Option<Meaning> {
    match ["@(", "@{"].iter().any(|start| text.trim_start().starts_with(start)) {
        true => evaluate(&expression::parse(text.trim_start())?, variables),
        false => Some(Meaning::Text(text.into())),
    }
}

fn not(test: Meaning) -> Meaning {
    if let Meaning::Not(inner) = test { *inner } else { Meaning::Not(test.into()) }
}

impl Meaning {
    pub(super) fn is_customer(&self) -> bool {
        matches!(self, Self::Header(name) if name == CustomerFinder::DEFAULT_HEADER) || *self == Self::Customer
    }

    pub(super) fn is_claim(&self, wanted: &str) -> bool {
        matches!(self, Self::Claim { name, .. } if name == wanted)
    }

    pub(super) fn parts(&self) -> &[Self] {
        if let Self::Joined(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// What it asks about, and whether that must be there, if it asks nothing else.
    pub(super) fn presence(&self) -> Option<(&Self, bool)> {
        match self {
            Self::IsPresent(subject) => Some((subject, true)),
            Self::Not(inner) => inner.presence().map(|(subject, is_wanted)| (subject, !is_wanted)),
            Self::Test(operator, sides) if operator == "&&" || operator == "||" => {
                let (one, other) = (sides[0].presence()?, sides[1].presence()?);
                (one == other || (one.1 == other.1 && one.0.is_customer() && other.0.is_customer())).then_some(one)
            }
            _ => None,
        }
    }

    fn altered(self) -> Self {
        if let Self::Claim { name, header, .. } = self { Self::Claim { name, header, is_altered: true } } else { self }
    }

    /// A value that has another in its place when it is missing. Callers who lack a key share a counter here, so a
    /// constant changes nothing.
    pub(super) fn or(self, fallback: &Self) -> Option<Self> {
        match fallback {
            _ if matches!(&self, Self::Text(_)) && self != *fallback => None,
            Self::Text(text) => Some(if text.is_empty() { self } else { self.altered() }),
            _ if self == *fallback => Some(self),
            Self::Address if self == Self::Header("x-forwarded-for".into()) => Some(Self::Address),
            _ => (self.is_customer() && fallback.is_customer()).then_some(Self::Customer),
        }
    }

    /// Whether a condition is true if what `is_known` picks has the value `known`. `None` if it depends on more.
    pub(super) fn holds(&self, is_known: &dyn Fn(&Self) -> bool, known: &str) -> Option<bool> {
        let text = |side: &Self| match side {
            Self::Text(text) => Some(text.clone()),
            _ => is_known(side).then(|| known.to_owned()),
        };
        let (operator, [left, right]) = match self {
            Self::Text(text) => return text.to_lowercase().parse().ok(),
            Self::Not(inner) => return inner.holds(is_known, known).map(|holds| !holds),
            Self::IsPresent(subject) => {
                return (is_known(subject) || matches!(**subject, Self::Token(_))).then_some(true);
            }
            Self::Test(operator, sides) => (operator.as_str(), &**sides),
            _ => return None,
        };
        let order = || Some(text(left)?.parse::<u64>().ok()?.cmp(&text(right)?.parse().ok()?));
        Some(match operator {
            "&&" => left.holds(is_known, known)? & right.holds(is_known, known)?,
            "||" => left.holds(is_known, known)? | right.holds(is_known, known)?,
            "==" => text(left)? == text(right)?,
            "<" => order()?.is_lt(),
            "<=" => order()?.is_le(),
            ">" => order()?.is_gt(),
            ">=" => order()?.is_ge(),
            "StartsWith" => text(left)?.starts_with(&text(right)?),
            "EndsWith" => text(left)?.ends_with(&text(right)?),
            "Contains" => text(left)?.contains(&text(right)?),
            _ => return None,
        })
    }

    /// The texts that a condition compares something with for equality.
    pub(super) fn compared_texts(&self) -> Vec<&str> {
        match self {
            Self::Test(operator, sides) if operator == "==" => sides
                .iter()
                .filter_map(|side| if let Self::Text(text) = side { Some(text.as_str()) } else { None })
                .collect(),
            Self::Test(_, sides) => sides.iter().flat_map(Self::compared_texts).collect(),
            _ => Vec::new(),
        }
    }

    fn size(&self) -> usize {
        1 + match self {
            Self::Text(text) | Self::Object(text) | Self::Header(text) | Self::Claim { name: text, .. } => text.len(),
            Self::Joined(parts) => parts.iter().map(Self::size).sum(),
            Self::IsPresent(inner) | Self::Not(inner) => 20 + inner.size(),
            Self::Test(_, sides) => 20 + sides.iter().map(Self::size).sum::<usize>(),
            _ => 0,
        }
    }
}

fn joined(all: &[Meaning]) -> Meaning {
    let mut parts: Vec<Meaning> = Vec::new();
    for part in all.iter().flat_map(Meaning::parts).filter(|part| **part != Meaning::Text(String::new())) {
        match (parts.last_mut(), part) {
            (Some(Meaning::Text(last)), Meaning::Text(text)) => last.push_str(text),
            _ => parts.push(part.clone()),
        }
    }
    if parts.len() > 1 { Meaning::Joined(parts) } else { parts.pop().unwrap_or(Meaning::Text(String::new())) }
}

fn compare(operator: &str, left: Meaning, right: Meaning) -> Meaning {
    match operator {
        "!=" => not(compare("==", left, right)),
        "==" if right == Meaning::Text(String::new()) => not(Meaning::IsPresent(left.into())),
        _ => Meaning::Test(operator.into(), [left, right].into()),
    }
}

/// One of a dictionary's entries. `None` if `owner` is not a dictionary that is understood.
fn entry(owner: &Meaning, key: &str, variables: &Variables) -> Option<Meaning> {
    let header = key.to_lowercase();
    let is_customer = matches!(header.as_str(), "customerid" | "customeridentifier");
    match owner {
        Meaning::Claims(header) => Some(Meaning::Claim { name: key.into(), header: header.clone(), is_altered: false }),
        Meaning::Object(path) => match path.as_str() {
            "context.Variables" => variables.get(key)?.clone(),
            "context.Request.MatchedParameters" => is_customer.then_some(Meaning::Customer),
            "context.Request.Headers" => {
                variables.get(&format!("header:{header}")).cloned().unwrap_or(Some(Meaning::Header(header)))
            }
            _ => None,
        },
        _ => None,
    }
}

fn member(owner: Meaning, name: &str, arguments: &[Meaning], variables: &Variables) -> Option<Meaning> {
    use Meaning as M;
    let is_token = owner == M::Header("authorization".into());
    let is_strings = matches!(&owner, M::Object(path) if path.eq_ignore_ascii_case("string"));
    let is_exact =
        |rest: &[M]| rest.iter().all(|how| matches!(how, M::Object(path) if path.starts_with("StringComparison.")));
    Some(match (&owner, name, arguments) {
        (M::Object(_) | M::Claims(_), "[]" | "GetValueOrDefault", [M::Text(key), fallback @ ..]) => {
            let found = entry(&owner, key, variables)?;
            let is_set = owner == M::Object("context.Variables".into());
            fallback.first().filter(|_| !is_set).map_or(Some(found.clone()), |fallback| found.or(fallback))?
        }
        (_, "ContainsKey", [M::Text(key)]) => M::IsPresent(entry(&owner, key, variables)?.into()),
        (_, "IsNullOrEmpty" | "IsNullOrWhiteSpace", [subject]) if is_strings => {
            not(M::IsPresent(subject.clone().into()))
        }
        (_, "Empty", []) if is_strings => M::Text(String::new()),
        (_, "Concat", all) if is_strings => joined(all),
        (_, "Equals", [left, right, rest @ ..]) if is_strings && is_exact(rest) => {
            compare("==", left.clone(), right.clone())
        }
        (M::Object(path), "Parse" | "ToInt32", [number @ M::Text(_)]) if path == "int" || path == "Convert" => {
            number.clone()
        }
        (M::Object(path), "IpAddress", []) if path == "context.Request" => M::Address,
        (M::Object(path), "StatusCode", []) if path == "context.Response" => M::Status,
        (M::Object(path), _, []) => M::Object(format!("{path}.{name}")),
        (M::Header(header), "AsJwt", []) => M::Token(header.clone()),
        (M::Token(header), "Claims", []) => M::Claims(header.clone()),
        (M::Token(header), "Issuer" | "Subject", []) => {
            M::Claim { name: name[..3].to_lowercase(), header: header.clone(), is_altered: false }
        }
        (_, "Equals", [right, rest @ ..]) if is_exact(rest) => compare("==", owner, right.clone()),
        (_, "StartsWith" | "EndsWith" | "Contains", [right, rest @ ..]) if is_exact(rest) => {
            compare(name, owner, right.clone())
        }
        // These take the scheme off a token.
        (_, "Replace" | "Split" | "Substring" | "Last" | "LastOrDefault" | "[]", _) if is_token => owner,
        (_, "ToLower" | "ToLowerInvariant", [])
            if owner.parts().iter().all(|own| own.is_customer() || matches!(own, M::Text(_))) =>
        {
            owner
        }
        (M::Header(_) | M::Claim { .. } | M::Customer, "First" | "FirstOrDefault", []) => owner.altered(),
        (M::Header(_) | M::Claim { .. }, "[]", [M::Text(index)]) if index == "0" => owner.altered(),
        (M::Header(header), "Split", [M::Text(comma)]) if header == "x-forwarded-for" && comma == "," => owner,
        (_, "ToString" | "Trim", []) => owner,
        _ => return None,
    })
}

fn evaluate(expression: &Expression, variables: &Variables) -> Option<Meaning> {
    let value = |expression: &Expression| evaluate(expression, variables);
    let meaning = match expression {
        Expression::Text(text) => Meaning::Text(text.clone()),
        Expression::Number(number) => Meaning::Text(number.to_string()),
        Expression::Name(name) => match (name.as_str(), variables.get(&format!("local:{name}"))) {
            (_, Some(local)) => local.clone()?,
            ("null", _) => Meaning::Text(String::new()),
            ("true" | "false", _) => Meaning::Text(name.clone()),
            _ => Meaning::Object(name.clone()),
        },
        Expression::Member(owner, name, arguments) => {
            member(value(owner)?, name, &arguments.iter().map(value).collect::<Option<Vec<_>>>()?, variables)?
        }
        Expression::Not(inner) => not(value(inner)?),
        Expression::Binary(operator, sides) => match (*operator, value(&sides[0])?, value(&sides[1])?) {
            ("??", left, right) => left.or(&right)?,
            ("+", Meaning::Text(left), Meaning::Text(_)) if left.parse::<u64>().is_ok() => return None,
            ("+", left, right) => joined(&[left, right]),
            (_, left, right) => compare(operator, left, right),
        },
        Expression::Choice(parts) => {
            let (condition, then, otherwise) = (value(&parts[0])?, value(&parts[1])?, value(&parts[2])?);
            let (subject, is_wanted) = condition.presence()?;
            let (present, absent) = if is_wanted { (then, otherwise) } else { (otherwise, then) };
            let is_about_token =
                matches!(subject, Meaning::Token(_)) || *subject == Meaning::Header("authorization".into());
            (is_about_token || present.parts().contains(subject)).then_some(present)?.or(&absent)?
        }
        Expression::With(name, parts) => {
            let mut inner = variables.clone();
            inner.insert(format!("local:{name}"), value(&parts[0]));
            evaluate(&parts[1], &inner)?
        }
    };
    (meaning.size() <= MAX_SIZE).then_some(meaning)
}
