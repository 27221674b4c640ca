//! The seller that a context gives, and the defaults of the other parties.

use serde::{Deserialize, Serialize};

use super::Work;
use crate::json::JsonProblem;
use crate::model::{Address, Identity, InvoiceType, Seller, ThirdPartyRole};
use crate::{Nip, is_discouraged};

/// A context's seller, as settings give it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SellerDetails {
    pub name: String,
    pub address: SellerAddress,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "the address must be text, or have line1, line2 and country")]
pub enum SellerAddress {
    Line(String),
    Parts { line1: String, line2: Option<String>, country: Option<String> },
}

/// Text on one line, without the characters that KSeF refuses, and cut to what the field takes.
pub fn one_line(typed: &str, max_chars: usize) -> String {
    let allowed = typed.replace(|c: char| c.is_control() || is_discouraged(c), " ");
    let line: String = allowed.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(max_chars).collect();
    line.trim_end().to_owned()
}

impl SellerDetails {
    pub fn with_nip(&self, nip: &Nip) -> Seller {
        let (line1, line2, country) = match &self.address {
            SellerAddress::Line(line) => (line, None, None),
            SellerAddress::Parts { line1, line2, country } => (line1, line2.as_deref(), country.as_deref()),
        };
        let address = Address {
            country: Some(one_line(country.unwrap_or("PL"), 2).to_ascii_uppercase()),
            line1: Some(one_line(line1, 512)),
            line2: line2.map(|line| one_line(line, 512)).filter(|line| !line.is_empty()),
            gln: None,
        };
        let name = Some(one_line(&self.name, 512));
        Seller { nip: Some(nip.to_string()), name, address: Some(address), ..Seller::default() }
    }
}

pub(super) fn stand_in_seller() -> Seller {
    let blank = || Some(String::new());
    let address = Address { country: blank(), line1: blank(), ..Address::default() };
    Seller { nip: blank(), name: blank(), address: Some(address), ..Seller::default() }
}

fn fill_addresses<'a>(addresses: impl IntoIterator<Item = &'a mut Option<Address>>, country: Option<&str>) {
    for address in addresses.into_iter().flatten().filter(|address| address.country.is_none()) {
        address.country = country.map(str::to_owned);
    }
}

fn fill_party<'a>(identity: &mut Identity, addresses: impl IntoIterator<Item = &'a mut Option<Address>>) {
    // KSeF shows an invoice to a Polish buyer only if the number is in the field for a NIP.
    if identity.nip.is_none() {
        identity.nip = identity.eu_vat.take_if(|number| number.starts_with("PL")).map(|number| number[2..].to_owned());
    }
    identity.no_tax_id |= identity.id().is_none();
    let country = match (identity.eu_vat.as_ref().and_then(|number| number.get(..2)), &identity.tax_id) {
        (Some("EL"), _) => Some("GR"),
        (Some("XI"), _) => Some("GB"),
        (Some(prefix), _) => Some(prefix),
        (None, Some(_)) => identity.tax_id_country.as_deref(),
        (None, None) => Some("PL"),
    };
    fill_addresses(addresses, country);
}

impl Work<'_> {
    pub(super) fn fill_parties(&mut self) {
        let document = &mut self.document;
        let has_role = |role: ThirdPartyRole| document.third_parties.iter().any(|party| party.role == Some(role));
        let is_for_unit = has_role(ThirdPartyRole::LocalGovernmentRecipient);
        let is_for_member = has_role(ThirdPartyRole::VatGroupRecipient);
        let kind = document.invoice_type();
        if let Some(buyer) = &mut document.buyer {
            fill_party(&mut buyer.identity, [&mut buyer.address, &mut buyer.mailing_address]);
            buyer.local_government_unit = buyer.local_government_unit.or(is_for_unit.then_some(true));
            buyer.vat_group_member = buyer.vat_group_member.or(is_for_member.then_some(true));
            let may_be_unnamed = buyer.identity.no_tax_id || kind == InvoiceType::Simplified || kind.is_correction();
            if buyer.identity.name.is_none() && !may_be_unnamed {
                self.findings.add("buyer.name", JsonProblem::Missing);
            }
        }
        for party in &mut document.third_parties {
            fill_party(&mut party.identity, [&mut party.address, &mut party.mailing_address]);
        }
        for buyer in &mut document.buyers_before {
            fill_party(&mut buyer.identity, [&mut buyer.address]);
        }
        for transport in document.terms.iter_mut().flat_map(|terms| &mut terms.transports) {
            transport.carrier.iter_mut().for_each(|carrier| fill_party(&mut carrier.identity, [&mut carrier.address]));
        }
        let sellers = document.seller.iter_mut().flat_map(|own| [&mut own.address, &mut own.mailing_address]);
        let authorized =
            document.authorized_party.iter_mut().flat_map(|own| [&mut own.address, &mut own.mailing_address]);
        let before = document.seller_before.iter_mut().map(|own| &mut own.address);
        fill_addresses(sellers.chain(authorized).chain(before), Some("PL"));
    }

    /// Gives the seller what it lacks from `known`, unless that is another taxpayer.
    pub(super) fn fill_seller_from(&mut self, known: &Seller) {
        let seller = self.document.seller.get_or_insert_with(|| known.clone());
        if seller.nip.is_none() || seller.nip == known.nip {
            seller.nip = known.nip.clone();
            seller.name = seller.name.take().or_else(|| known.name.clone());
            seller.address = seller.address.take().or_else(|| known.address.clone());
        }
    }

    pub(super) fn fill_seller(&mut self) {
        if let Some(known) = &self.facts.seller {
            self.fill_seller_from(known);
        }
        if self.document.seller.is_none() {
            self.findings.add("seller", JsonProblem::NoSeller);
        }
    }
}
