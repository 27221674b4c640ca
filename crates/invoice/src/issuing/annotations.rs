//! The annotations that follow from the lines, and what the law demands with some rates.

use rust_decimal::Decimal;

use super::Work;
use super::state::State;
use crate::json::JsonProblem;
use crate::model::{InvoiceType, Line, VatRate};
use crate::money;

const SPLIT_PAYMENT_ABOVE_PLN: u32 = 15_000;
const SIMPLIFIED_UP_TO: [(&str, u32); 2] = [("PLN", 450), ("EUR", 100)];

impl Work<'_> {
    /// Call it while `lines` are still the caller's.
    pub(super) fn fill_annotations(&mut self, state: Option<&State>) {
        let document = &mut self.document;
        let before = state.map_or(&document.lines_before, |state| &state.lines);
        let has_now = |rate: VatRate| document.lines.iter().any(|line| line.vat_rate == Some(rate));
        let has = |rate: VatRate| has_now(rate) || before.iter().any(|line| line.vat_rate == Some(rate));
        if has(VatRate::ReverseCharge) || has(VatRate::EuService) {
            document.annotations.reverse_charge.get_or_insert(true);
        }
        let is_correction = document.r#type.is_some_and(InvoiceType::is_correction);
        let has_sound_lines = !self.findings.has_any_within("lines");
        match &document.annotations.exemption {
            None if has_now(VatRate::Exempt) => {
                self.findings.add("annotations.exemption", JsonProblem::NoExemptionBasis)
            }
            Some(_) if !has(VatRate::Exempt) && !is_correction && has_sound_lines => {
                self.findings.add("annotations.exemption", JsonProblem::NoExemptLine);
            }
            _ => {}
        }
        for rate in [VatRate::ZeroIntraEu, VatRate::EuService].into_iter().filter(|rate| has_now(*rate)) {
            document.seller.iter_mut().for_each(|seller| seller.eu_prefix = Some("PL".into()));
            if document.buyer.as_ref().is_some_and(|buyer| buyer.identity.eu_vat.is_none()) {
                self.findings.add("buyer.eu_vat", JsonProblem::NoEuVatNumber { vat_rate: rate.code().word.into() });
            }
        }
    }

    pub(super) fn fill_annotations_from_sums(&mut self) {
        let document = &mut self.document;
        let gross = document.totals.gross.unwrap_or_default();
        let limit = SIMPLIFIED_UP_TO.iter().find(|(currency, _)| *currency == document.currency_code());
        if document.invoice_type() == InvoiceType::Simplified && limit.is_some_and(|(_, most)| gross > (*most).into()) {
            self.findings.add("type", JsonProblem::TooLargeForSimplified);
        }
        let order_lines = || document.order.iter().flat_map(|order| &order.lines);
        let is_listed = document.lines.iter().any(|line| line.annex_15) || order_lines().any(|line| line.annex_15);
        let is_for_business = document.buyer.as_ref().is_some_and(|buyer| buyer.identity.id().is_some());
        if is_listed && is_for_business {
            // A correction goes by the sale as it is afterwards.
            let now: Vec<&Line> = document.lines.iter().filter(|line| !line.before_correction).collect();
            let is_whole_sale = document.invoice_type() == InvoiceType::Correction;
            let gross = if is_whole_sale { super::Sums::of_lines(now).total().gross() } else { gross };
            let rate = document.lines.iter().find_map(|line| line.exchange_rate).or(document.advance_exchange_rate);
            if money::product(gross, rate.unwrap_or(Decimal::ONE)) > SPLIT_PAYMENT_ABOVE_PLN.into() {
                document.annotations.split_payment.get_or_insert(true);
            }
        }
    }
}
