//! Who the buyer is, and where, as the invoice recorded it when it was finalised.

use sluza_domain::{ReasonCode, StripeMessage};
use sluza_invoice::Nip;

use crate::hold::{Hold, blocked};
use crate::objects::{Address, Document, TaxId};

const EU: [&str; 27] = [
    "AT", "BE", "BG", "CY", "CZ", "DE", "DK", "EE", "ES", "FI", "FR", "GR", "HR", "HU", "IE", "IT", "LT", "LU", "LV",
    "MT", "NL", "PL", "PT", "RO", "SE", "SI", "SK",
];

pub(crate) enum Identity {
    Nip(Nip),
    /// The prefix and the rest.
    EuVat(String, String),
    /// The id, and the country that gave it.
    Other(String, Option<String>),
    Consumer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Poland,
    Eu,
    Outside,
    Unknown,
}

pub(crate) struct Buyer {
    pub(crate) identity: Identity,
    pub(crate) name: Option<String>,
    pub(crate) country: Option<String>,
    /// The street, then the town.
    pub(crate) address: Vec<String>,
    pub(crate) place: Place,
}

pub(crate) fn place_of(country: Option<&str>) -> Place {
    match country {
        None => Place::Unknown,
        Some("PL") => Place::Poland,
        Some(country) if EU.contains(&country) => Place::Eu,
        Some(_) => Place::Outside,
    }
}

/// The identity, and the country that gave it.
fn identify(id: &TaxId, value: &str) -> Result<(Identity, Option<String>), Hold> {
    let compact: String = value.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_uppercase();
    let (prefix, rest) = compact.split_at(compact.len().min(2));
    match (id.r#type.as_str(), prefix) {
        ("pl_nip", _) | ("eu_vat", "PL") => match Nip::from_typed(value) {
            Ok(nip) => Ok((Identity::Nip(nip), Some("PL".into()))),
            Err(_) => blocked(ReasonCode::InvalidBuyer, StripeMessage::BuyerNip { typed: value.into() }),
        },
        ("eu_vat", _) => {
            let (prefix, country) = match prefix {
                "EL" | "GR" => ("EL", "GR"),
                // Northern Ireland is in the EU's VAT area for goods alone.
                "XI" => ("XI", "GB"),
                _ if EU.contains(&prefix) => (prefix, prefix),
                _ => return blocked(ReasonCode::InvalidBuyer, StripeMessage::BuyerVatNumber { typed: value.into() }),
            };
            Ok((Identity::EuVat(prefix.into(), rest.into()), Some(country.into())))
        }
        (kind, _) => {
            let is_country = |start: &&str| *start != "eu" && start.bytes().all(|byte| byte.is_ascii_alphabetic());
            let country = kind.get(..2).filter(|start| is_country(start) && kind != "unknown");
            let country = country.map(str::to_ascii_uppercase);
            Ok((Identity::Other(value.trim().to_owned(), country.clone()), country))
        }
    }
}

/// FA(3) has a field of its own for the country. Letters that go on, as in a Swiss "CHE", are part of the id.
pub(crate) fn without_prefix<'a>(id: &'a str, country: Option<&str>) -> &'a str {
    let after_prefix =
        id.split_at_checked(2).filter(|(start, _)| country.is_some_and(|own| own.eq_ignore_ascii_case(start)));
    let rest = after_prefix.map(|(_, rest)| rest.trim_start_matches([' ', '-']));
    rest.filter(|rest| rest.starts_with(|first: char| first.is_ascii_digit())).unwrap_or(id)
}

fn address_lines(Address { line1, line2, postal_code, city, state, .. }: &Address) -> Vec<String> {
    let join =
        |parts: &[&Option<String>]| parts.iter().filter_map(|part| part.as_deref()).collect::<Vec<_>>().join(" ");
    let lines = [join(&[line1, line2]), join(&[postal_code, city, state])];
    lines.into_iter().filter(|line| line.contains(char::is_alphanumeric)).collect()
}

impl Buyer {
    pub(crate) fn of(invoice: &Document) -> Result<Self, Hold> {
        let address = invoice.customer_address.as_ref();
        let country = address.and_then(|address| address.country.as_ref()).map(|code| code.trim().to_ascii_uppercase());
        let country = country.filter(|code| !code.is_empty());
        let ids = invoice.customer_tax_ids.iter().flatten();
        let ids =
            ids.filter_map(|id| Some(identify(id, id.value.as_deref().filter(|value| !value.trim().is_empty())?)));
        // Of several, the one from the buyer's own country, and then one that FA(3) has a field for.
        let rank =
            |(identity, from): &(Identity, Option<String>)| (*from != country, matches!(identity, Identity::Other(..)));
        let (identity, from) =
            ids.collect::<Result<Vec<_>, _>>()?.into_iter().min_by_key(rank).unwrap_or((Identity::Consumer, None));
        let place = match identity {
            Identity::Nip(_) | Identity::EuVat(..) => place_of(from.as_deref()),
            _ => place_of(country.as_deref().or(from.as_deref())),
        };
        Ok(Self {
            identity,
            name: invoice.customer_name.clone().filter(|name| name.contains(char::is_alphanumeric)),
            country: country.or(from),
            address: address.map(address_lines).unwrap_or_default(),
            place,
        })
    }
}
