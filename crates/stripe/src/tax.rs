//! Deciding a line's VAT rate. What these rules do not cover is blocked, never guessed.

use rust_decimal::Decimal;
use serde::Deserialize;
use sluza_domain::{ReasonCode, StripeMessage};

use crate::AccountSettings;
use crate::buyer::{Buyer, Identity, Place, place_of};
use crate::hold::{Hold, Need, blocked};
use crate::objects::{Tax, TaxRate};

/// FA(3)'s rates that charge nothing, under their names in P_12.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::EnumString, strum::Display)]
#[serde(try_from = "String")]
pub(crate) enum Untaxed {
    #[strum(serialize = "0 KR")]
    ZeroDomestic,
    #[strum(serialize = "0 WDT")]
    ZeroIntraEu,
    #[strum(serialize = "0 EX")]
    ZeroExport,
    #[strum(serialize = "zw")]
    Exempt,
    #[strum(serialize = "np I")]
    Abroad,
    #[strum(serialize = "np II")]
    EuService,
    #[strum(serialize = "oo")]
    DomesticReverseCharge,
}

const CHOICES: &str = r#""0 KR", "0 WDT", "0 EX", "zw", "np I", "np II", "oo""#;

impl TryFrom<String> for Untaxed {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map_err(|_| format!("write one of {CHOICES}"))
    }
}

/// In the order of FA(3)'s totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rate {
    Standard,
    Reduced,
    Lowest,
    /// Another EU country's VAT, in per cent.
    Oss(Decimal),
    Untaxed(Untaxed),
}

impl Rate {
    pub(crate) fn percent(self) -> Decimal {
        match self {
            Self::Standard => 23.into(),
            Self::Reduced => 8.into(),
            Self::Lowest => 5.into(),
            Self::Oss(percent) => percent,
            Self::Untaxed(_) => Decimal::ZERO,
        }
    }
}

pub(crate) struct TaxRules<'a> {
    pub(crate) buyer: &'a Buyer,
    /// The invoice's `customer_tax_exempt`, which stands in for the reason that a manual rate lacks.
    pub(crate) customer_status: Option<&'a str>,
    pub(crate) settings: &'a AccountSettings,
    pub(crate) find_rate: &'a dyn Fn(&str) -> Option<&'a TaxRate>,
}

impl TaxRules<'_> {
    pub(crate) fn stripe_rate(&self, tax: &Tax) -> Result<&TaxRate, Hold> {
        let Some(id) = tax.rate_id() else { return blocked(ReasonCode::UnsupportedTax, StripeMessage::TaxWithoutRate) };
        (self.find_rate)(id).ok_or_else(|| Hold::Needs(Need::TaxRate(id.to_owned())))
    }

    /// Why nothing is charged, if Stripe says.
    pub(crate) fn reason<'a>(&self, taxes: &'a [Tax]) -> Option<&'a str> {
        let given =
            taxes.iter().filter_map(|tax| tax.taxability_reason.as_deref()).find(|reason| *reason != "not_available");
        given.or(match self.customer_status {
            Some("reverse") => Some("reverse_charge"),
            Some("exempt") => Some("customer_exempt"),
            _ => None,
        })
    }

    pub(crate) fn decide(&self, taxes: &[Tax]) -> Result<Rate, Hold> {
        let charged: Vec<&Tax> = taxes.iter().filter(|tax| tax.amount != 0).collect();
        match (&charged[..], taxes, self.reason(taxes)) {
            ([_, _, ..], ..) => blocked(ReasonCode::UnsupportedTax, StripeMessage::SeveralTaxes),
            ([tax], ..) => self.charged(tax),
            // A few grosze can round to no tax at all.
            (_, [tax], None | Some("standard_rated" | "reduced_rated"))
                if !self.stripe_rate(tax)?.percentage.is_zero() =>
            {
                self.charged(tax)
            }
            _ => self.uncharged(taxes).map(Rate::Untaxed),
        }
    }

    fn charged(&self, tax: &Tax) -> Result<Rate, Hold> {
        let TaxRate { percentage, country, tax_type, .. } = self.stripe_rate(tax)?;
        let (percent, country) = (percentage.normalize(), country.as_deref().map(str::to_ascii_uppercase));
        let place = tax_type.as_deref().is_none_or(|kind| kind == "vat").then(|| place_of(country.as_deref()));
        let polish = [Rate::Standard, Rate::Reduced, Rate::Lowest].into_iter().find(|rate| rate.percent() == percent);
        // The One Stop Shop is only for sales to buyers who have no VAT number.
        let fits_oss = matches!(self.buyer.identity, Identity::Consumer | Identity::Other(..))
            && percent > Decimal::ZERO
            && percent < Decimal::ONE_HUNDRED;
        let message = match (place, polish) {
            (Some(Place::Poland | Place::Unknown), Some(rate)) => return Ok(rate),
            (Some(Place::Eu), _) if fits_oss && self.settings.oss => return Ok(Rate::Oss(percent)),
            (Some(Place::Eu), _) if fits_oss => {
                StripeMessage::NeedsOss { percent: percent.to_string(), country: country.unwrap_or_default() }
            }
            _ => StripeMessage::NotPolishVat { percent: percent.to_string(), country },
        };
        blocked(ReasonCode::UnsupportedTax, message)
    }

    fn uncharged(&self, taxes: &[Tax]) -> Result<Untaxed, Hold> {
        let (Self { buyer, settings, .. }, reason) = (self, self.reason(taxes));
        if let Some(chosen) = taxes.iter().find_map(|tax| settings.tax_rates.get(tax.rate_id()?)) {
            return Ok(*chosen);
        }
        let is_untaxed_here =
            matches!(reason, None | Some("reverse_charge" | "not_collecting" | "not_subject_to_tax" | "not_supported"));
        let (key, chosen) = match buyer.place {
            Place::Poland => ("untaxed_domestic", settings.untaxed_domestic),
            Place::Eu => ("untaxed_eu", settings.untaxed_eu),
            Place::Outside => ("untaxed_outside_eu", settings.untaxed_outside_eu),
            Place::Unknown => {
                return blocked(ReasonCode::TaxUndecided, StripeMessage::BuyerCountryUnknown);
            }
        };
        let decided = match (buyer.place, &buyer.identity, reason) {
            (Place::Poland, Identity::Nip(_), Some("reverse_charge")) => Some(Untaxed::DomesticReverseCharge),
            (Place::Poland, _, Some("zero_rated")) => Some(Untaxed::ZeroDomestic),
            (Place::Poland, _, Some("product_exempt")) => Some(Untaxed::Exempt),
            (Place::Poland, _, Some("customer_exempt")) => chosen.or(Some(Untaxed::Exempt)),
            (Place::Poland, _, None) if self.is_plain_zero(taxes)? => Some(Untaxed::ZeroDomestic),
            // A seller of goods says so by setting the keys for buyers abroad.
            _ if chosen.is_some() => chosen,
            (Place::Eu, Identity::EuVat(..), _) if is_untaxed_here => Some(Untaxed::EuService),
            (Place::Outside, Identity::EuVat(..) | Identity::Other(..), _) if is_untaxed_here => Some(Untaxed::Abroad),
            (Place::Outside, Identity::Consumer, Some(_)) if is_untaxed_here => Some(Untaxed::Abroad),
            _ => None,
        };
        let undecided = StripeMessage::TaxUndecided {
            reason: reason.map(str::to_owned),
            setting: key.into(),
            tax_rate: taxes.iter().find_map(Tax::rate_id).map(str::to_owned),
            choices: CHOICES.into(),
        };
        decided.map_or_else(|| blocked(ReasonCode::TaxUndecided, undecided), Ok)
    }

    /// Sellers also make rates of 0% that stand for an exemption, and say so only in their names.
    fn is_plain_zero(&self, taxes: &[Tax]) -> Result<bool, Hold> {
        let [tax] = taxes else { return Ok(false) };
        let name = self.stripe_rate(tax)?.display_name.as_deref().unwrap_or_default().to_lowercase();
        Ok(name
            .split(|letter: char| !letter.is_alphabetic())
            .all(|word| matches!(word, "" | "vat" | "ptu" | "tax" | "pl")))
    }
}
