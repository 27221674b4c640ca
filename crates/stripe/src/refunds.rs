//! A charge that was refunded, as `charge.refunded` gives it.

use serde::Deserialize;
use serde_json::Value;

use crate::objects::id_of;

#[derive(Deserialize)]
pub struct RefundedCharge {
    pub id: String,
    pub livemode: bool,
    pub currency: String,
    /// All of its refunds so far.
    pub amount_refunded: i64,
    #[serde(skip)]
    pub paid: PaidInvoice,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub enum PaidInvoice {
    #[default]
    None,
    Named(String),
    /// Since API 2025-03-31.basil a charge names no invoice, so it is looked up by this payment intent.
    OfPaymentIntent(String),
}

impl RefundedCharge {
    pub fn read(object: &Value) -> Option<Self> {
        let paid = match object.get("invoice") {
            Some(invoice) => id_of(invoice).map(|id| PaidInvoice::Named(id.into())),
            None => id_of(&object["payment_intent"]).map(|id| PaidInvoice::OfPaymentIntent(id.into())),
        };
        Some(Self { paid: paid.unwrap_or_default(), ..Self::deserialize(object).ok()? })
    }
}
