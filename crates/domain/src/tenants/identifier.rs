//! Reading a context's identifier as people type it.

use sluza_invoice::Nip;
use sluza_ksef::ContextIdentifier;

const MAX_VAT_NUMBER_BYTES: usize = 20;

/// Any of the three kinds, which differ in shape.
pub fn parse(typed: &str) -> Option<ContextIdentifier> {
    let nip = Nip::from_typed(typed).ok().map(|nip| ContextIdentifier::Nip(nip.to_string()));
    nip.or_else(|| internal_id(typed)).or_else(|| nip_vat_ue(typed))
}

pub fn internal_id(typed: &str) -> Option<ContextIdentifier> {
    let is_unit = |unit: &str| unit.len() == 5 && unit.bytes().all(|byte| byte.is_ascii_digit());
    compound(typed, is_unit).map(ContextIdentifier::InternalId)
}

pub fn nip_vat_ue(typed: &str) -> Option<ContextIdentifier> {
    let is_vat_number = |number: &str| {
        (4..=MAX_VAT_NUMBER_BYTES).contains(&number.len())
            && number.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+*".contains(&byte))
            && number.bytes().take(2).all(|byte| byte.is_ascii_uppercase())
    };
    compound(typed, is_vat_number).map(ContextIdentifier::NipVatUe)
}

/// A NIP as people type it, a hyphen, and a second part.
fn compound(typed: &str, fits: impl Fn(&str) -> bool) -> Option<String> {
    let (nip, rest) = typed.rsplit_once('-')?;
    let rest = rest.split_whitespace().collect::<String>().to_uppercase();
    Some(format!("{}-{rest}", Nip::from_typed(nip).ok()?)).filter(|_| fits(&rest))
}
