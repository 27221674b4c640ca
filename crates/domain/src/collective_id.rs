//! A request for a collective identifier. KSeF takes no idempotency key for it, so the set of invoices is the key.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sluza_ksef::collective_ids::has_valid_checksum;
use sluza_limiter::Moment;

use crate::{CollectiveMessage, ContextId, KsefNumber};

pub const MAX_INVOICES: usize = 500;
/// Within one context.
pub const MAX_IDS_OF_AN_INVOICE: usize = 132;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CollectiveId {
    /// Sluza's own name for the request.
    pub id: String,
    pub context: ContextId,
    /// In ascending order.
    pub ksef_numbers: Vec<KsefNumber>,
    /// `None` while the outcome is not known.
    pub identifier: Option<String>,
    pub requested_at: Timestamp,
    /// Until then a call may still be under way.
    pub sending_until: Moment,
}

impl CollectiveId {
    /// Only a user's explicit request sends again, and not while the last call may still be under way.
    pub fn may_send_again(&self, is_asked: bool, now: Moment) -> bool {
        is_asked && self.identifier.is_none() && self.sending_until <= now
    }
}

/// Both a KSeF number and a collective identifier start with it.
pub fn seller_of(number: &str) -> &str {
    number.split('-').next().unwrap_or_default()
}

/// As it may be pasted: in lower case, or with spaces around it.
pub fn normalised(typed: &str) -> String {
    typed.trim().to_uppercase()
}

pub fn is_identifier(text: &str) -> bool {
    let is_plain = text.bytes().all(|byte| byte == b'-' || byte.is_ascii_alphanumeric());
    is_plain && has_valid_checksum(text) && text.split('-').nth(1).is_some_and(|part| part.starts_with("IZ"))
}

pub fn ksef_number(typed: &str) -> Result<KsefNumber, CollectiveMessage> {
    let number = KsefNumber(normalised(typed));
    // A number from KSeF 1.0 has one more hyphen, and its check digits cannot be relied on.
    let is_old = number.split('-').map(str::len).eq([10, 8, 6, 6, 2]);
    let is_hexadecimal = number.chars().all(|own| own == '-' || own.is_ascii_hexdigit());
    match (has_valid_checksum(&number) || is_old) && is_hexadecimal && number.date().is_some() {
        true => Ok(number),
        false => Err(CollectiveMessage::NotAKsefNumber { typed: typed.chars().take(60).collect() }),
    }
}

/// The numbers in ascending order, if they meet all of the contract's rules that can be checked without KSeF.
pub fn checked(typed: &[String]) -> Result<Vec<KsefNumber>, CollectiveMessage> {
    if !(2..=MAX_INVOICES).contains(&typed.len()) {
        return Err(CollectiveMessage::WrongCount { given: typed.len(), most: MAX_INVOICES });
    }
    let mut numbers: BTreeSet<KsefNumber> = BTreeSet::new();
    for typed in typed {
        let number = ksef_number(typed)?;
        if numbers.first().is_some_and(|other| seller_of(other) != seller_of(&number)) {
            return Err(CollectiveMessage::OtherSeller { number });
        }
        if !numbers.insert(number.clone()) {
            return Err(CollectiveMessage::Repeated { number });
        }
    }
    Ok(numbers.into_iter().collect())
}

/// `used` has each invoice once for each identifier that it is in.
pub fn first_in_too_many(numbers: &[KsefNumber], used: &[KsefNumber]) -> Option<KsefNumber> {
    let mut counts: BTreeMap<&KsefNumber, usize> = BTreeMap::new();
    used.iter().for_each(|number| *counts.entry(number).or_default() += 1);
    numbers.iter().find(|number| counts.get(number) >= Some(&MAX_IDS_OF_AN_INVOICE)).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_ksef_would_refuse_is_refused_here() {
        let (own, old) = ("5265877635-20250826-0100001AF629-AF", "5265877635-20250101-0100AA-1AF629-00");
        let check =
            |typed: &[&str]| checked(&Vec::from_iter(typed.iter().map(|own| own.to_string()))).map_err(<&str>::from);
        assert_eq!(check(&[&format!(" {} ", own.to_lowercase()), old]), Ok(vec![old.into(), own.into()]));
        assert_eq!(check(&[own]), Err("wrong_count"));
        assert_eq!(check(&[own; 501]), Err("wrong_count"));
        assert_eq!(check(&[own, own]), Err("repeated"));
        assert_eq!(check(&[own, &old.replace("5265877635", "7010002139")]), Err("other_seller"));
        for wrong in [&own.replace("629", "628"), "FV/1/2027", "1111111111-IZ202607-65ED02180000-E7"] {
            assert_eq!(check(&[old, wrong]), Err("not_a_ksef_number"), "{wrong}");
        }
        let numbers = [old.into(), own.into()];
        assert_eq!(first_in_too_many(&numbers, &vec![own.into(); 131]), None);
        assert_eq!(first_in_too_many(&numbers, &vec![own.into(); 132]), Some(own.into()));
        assert!(is_identifier("1111111111-IZ202607-65ED02180000-E7") && !is_identifier(own));
    }
}
