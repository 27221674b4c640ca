//! From the new state of an invoice to a correction's rows and differences.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use super::advances::as_ordered;
use super::state::State;
use super::sums::Sum;
use super::{Sums, Work};
use crate::json::JsonProblem;
use crate::model::spec::MAX_LINES;
use crate::model::{BuyerBefore, CorrectedInvoice, Document, Line, SellerBefore, Totals};
use crate::money;

/// The line with nothing sold.
fn zeroed(line: &Line) -> Line {
    let zero = |value: Option<Decimal>| value.map(|_| money::round(Decimal::ZERO));
    Line {
        quantity: line.quantity.map(|_| Decimal::ZERO),
        discount: None,
        net_value: zero(line.net_value),
        gross_value: zero(line.gross_value),
        vat: zero(line.vat),
        excise: None,
        before_correction: false,
        ..line.clone()
    }
}

/// Each line as it was, and then as it is. Unchanged lines are left out only if FA(3) has no room for them.
fn rows(before: Vec<Line>, after: Vec<Line>) -> Vec<Line> {
    let has_room = before.len() + after.len() <= MAX_LINES;
    let mut pairs: BTreeMap<Option<Decimal>, [Vec<Line>; 2]> = BTreeMap::new();
    for (side, lines) in [before, after].into_iter().enumerate() {
        for line in lines {
            pairs.entry(line.number).or_default()[side].push(Line { before_correction: false, ..line });
        }
    }
    let shown = pairs.into_values().filter(|[before, after]| has_room || before != after);
    let marked = |line: Line| Line { before_correction: true, ..line };
    shown.flat_map(|[before, after]| before.into_iter().map(marked).chain(after)).collect()
}

impl Work<'_> {
    /// Neither a correction nor a settlement can change who sold to whom, or in which currency.
    pub(super) fn check_same_sale(&mut self, original: &Document) {
        let own = &self.document;
        let seller = |document: &Document| document.seller.as_ref()?.nip.clone();
        let buyer = |document: &Document| document.buyer.as_ref()?.identity.nip.clone();
        for (path, given, known) in [
            ("seller.nip", seller(own), seller(original)),
            ("buyer.nip", own.buyer.as_ref().map(|_| buyer(own).unwrap_or_default()), buyer(original)),
            ("currency", own.currency.clone(), original.currency.clone()),
        ] {
            if let Some(original) = known.filter(|known| given.as_ref().is_some_and(|given| given != known)) {
                self.findings.add(path, JsonProblem::ChangesOriginal { original });
            }
        }
    }

    /// Names the originals in full, and takes from them what the correction leaves out. The result is the state of
    /// the only original, if Sluza has it.
    pub(super) fn take_from_original(&mut self) -> Option<State> {
        let kind = self.document.invoice_type();
        for (index, filed) in &self.facts.originals {
            let found = filed.document.invoice_type();
            if found.is_correction() || found.correction() != kind {
                let needed = (!found.is_correction()).then(|| found.correction().code().word.into());
                let problem = JsonProblem::WrongOriginal { found: found.code().word.into(), needed };
                self.findings.add(format_args!("corrects[{index}]"), problem);
            }
            self.check_same_sale(&filed.document);
            self.document.corrects[*index] = CorrectedInvoice {
                issue_date: filed.document.issue_date,
                number: filed.document.number.clone(),
                ksef_number: Some(filed.ksef_number.clone()),
                ..CorrectedInvoice::default()
            };
        }
        let state = State::of(self.facts.originals.values().next()?);
        self.take_parties(&state.heading);
        let (own, known) = (&mut self.document, &state.heading);
        own.currency = known.currency.clone();
        let (annotations, old) = (&mut own.annotations, &known.annotations);
        let if_set = |flag: Option<bool>| flag.filter(|is_set| *is_set);
        annotations.cash_accounting = annotations.cash_accounting.or(old.cash_accounting);
        annotations.self_billing = annotations.self_billing.or(old.self_billing);
        annotations.reverse_charge = annotations.reverse_charge.or(if_set(old.reverse_charge));
        annotations.split_payment = annotations.split_payment.or(if_set(old.split_payment));
        annotations.triangular = annotations.triangular.or(old.triangular);
        annotations.margin_scheme = annotations.margin_scheme.or(old.margin_scheme);
        annotations.exemption = annotations.exemption.take().or_else(|| old.exemption.clone());
        annotations.new_vehicles = annotations.new_vehicles.take().or_else(|| old.new_vehicles.clone());
        if own.corrects.len() > 1 {
            return None;
        }
        if own.sale_date.is_none() && own.period.is_none() {
            own.sale_date = known.sale_date;
            own.period = known.period.clone();
        }
        if own.advances.is_empty() && kind.is_about_settlement() {
            own.advances = known.advances.clone();
        }
        Some(state)
    }

    /// A party whose name or address is given otherwise than before is being corrected.
    fn take_parties(&mut self, known: &Document) {
        let same = |one: Option<&String>, other: Option<&String>| {
            one.map(|text| crate::xml::collapsed(text)) == other.map(|text| crate::xml::collapsed(text))
        };
        if let Some(old) = known.seller.clone() {
            self.fill_seller_from(&old);
            let is_changed =
                |new: &crate::model::Seller| !same(new.name.as_ref(), old.name.as_ref()) || new.address != old.address;
            if self.document.seller.as_ref().is_some_and(is_changed) {
                let before =
                    SellerBefore { eu_prefix: old.eu_prefix, nip: old.nip, name: old.name, address: old.address };
                self.document.seller_before.get_or_insert(before);
            }
        }
        let own = &mut self.document;
        if own.third_parties.is_empty() {
            own.third_parties = known.third_parties.clone();
        }
        let Some(old) = known.buyer.clone() else { return };
        let new = own.buyer.get_or_insert_with(|| old.clone());
        new.identity.name = new.identity.name.take().or_else(|| old.identity.name.clone());
        new.address = new.address.take().or_else(|| old.address.clone());
        new.local_government_unit = new.local_government_unit.or(old.local_government_unit);
        new.vat_group_member = new.vat_group_member.or(old.vat_group_member);
        let is_changed = new.identity.id() != old.identity.id()
            || !same(new.identity.name.as_ref(), old.identity.name.as_ref())
            || new.address != old.address;
        if is_changed && own.buyers_before.is_empty() {
            let buyer_key = Some(new.buyer_key.get_or_insert_with(|| "1".into()).clone());
            own.buyers_before.push(BuyerBefore { identity: old.identity, address: old.address, buyer_key });
        }
    }

    /// The differences. `None` if they cannot be known, which a finding then says.
    pub(super) fn sums_of_correction(&mut self, state: Option<&State>, given: &Totals) -> Option<Sums> {
        let document = &mut self.document;
        let is_advance = document.invoice_type().is_about_advance();
        let changes_advance = is_advance && document.advance_amount.or(given.gross).is_some();
        let given_before = std::mem::take(&mut document.lines_before);
        if document.lines.is_empty() && given_before.is_empty() && !document.to_zero && !changes_advance {
            return Some(self.differences_without_lines(given));
        }
        // The caller's own lines win, since it may know of corrections that Sluza does not.
        let state = state.filter(|_| given_before.is_empty());
        let before = match state {
            Some(State { unclear: Some(number), .. }) => Err(JsonProblem::StateUnknown { number: number.clone() }),
            Some(state) => Ok(state.lines.clone()),
            None if given_before.is_empty() => Err(JsonProblem::OriginalNeeded),
            None => Ok(given_before),
        };
        let before = before.map_err(|problem| self.findings.add("lines_before", problem)).ok()?;
        let after = self.lines_after(&before);
        let mut differences = if is_advance {
            self.differences_of_advance(state, before, after, given)?
        } else {
            self.differences_of_lines(state, before, after)
        };
        differences.0.retain(|_, sum| !(sum.net.is_zero() && sum.vat.is_zero()));
        if self.document.to_zero && differences.0.is_empty() {
            self.findings.add("to_zero", JsonProblem::NothingToCorrect);
        }
        Some(differences)
    }

    fn lines_after(&mut self, before: &[Line]) -> Vec<Line> {
        let mut after = std::mem::take(&mut self.document.lines);
        if self.document.to_zero {
            return before.iter().map(zeroed).collect();
        }
        if after.is_empty() {
            return before.to_vec();
        }
        // A line keeps the exchange rate that it had.
        let rates: BTreeMap<Option<Decimal>, Option<Decimal>> =
            before.iter().map(|line| (line.number, line.exchange_rate)).collect();
        for line in after.iter_mut().filter(|_| self.document.exchange_rate.is_none()) {
            line.exchange_rate = line.exchange_rate.or(rates.get(&line.number).copied().flatten());
        }
        after
    }

    /// A correction of data alone, or a discount that gives only its differences by rate.
    fn differences_without_lines(&mut self, given: &Totals) -> Sums {
        let own = &self.document;
        let changes_data = own.seller_before.is_some() || !own.buyers_before.is_empty() || own.reason.is_some();
        if given.by_rate.is_empty() && !changes_data && own.right_number.is_none() {
            self.findings.add("lines", JsonProblem::NothingToCorrect);
        }
        let mut sums = Sums::of_totals(given);
        for (index, one) in given.by_rate.iter().enumerate() {
            let Some((rate, Some(percent))) = one.vat_rate.map(|rate| (rate, rate.percent())) else { continue };
            let net = sums.get(rate).net;
            let exact = money::round(money::vat_of(net, percent, false));
            let tolerance = money::GROSZ * Decimal::from(self.document.corrects.len());
            let vat = self.compare(format_args!("totals.by_rate[{index}].vat"), one.vat, exact, tolerance);
            sums.0.insert(rate.current(), Sum { net, vat, vat_pln: Decimal::ZERO });
        }
        sums
    }

    fn differences_of_lines(&mut self, state: Option<&State>, before: Vec<Line>, after: Vec<Line>) -> Sums {
        let (old, new) = (Sums::of_lines(&before), Sums::of_lines(&after));
        let is_settlement = self.document.invoice_type().is_about_settlement();
        let mut differences = new.clone().minus(&old);
        match state {
            Some(state) if self.document.to_zero => differences = Sums::default().minus(&state.sums),
            // What was filed may have been rounded otherwise, and a rate that changes must end at its new sum.
            Some(state) if !is_settlement => {
                let from_filed = new.minus(&state.sums);
                for (rate, sum) in differences.0.iter_mut().filter(|(_, sum)| **sum != Sum::default()) {
                    *sum = from_filed.get(*rate);
                }
            }
            _ => {}
        }
        if is_settlement {
            self.document.gross_before = self.document.gross_before.or(state.map(|state| money::round(state.gross)));
        }
        self.document.lines = rows(before, after);
        differences
    }

    fn differences_of_advance(
        &mut self,
        state: Option<&State>,
        before: Vec<Line>,
        after: Vec<Line>,
        given: &Totals,
    ) -> Option<Sums> {
        let [before, after] = [before, after].map(|lines| lines.into_iter().map(as_ordered).collect::<Vec<Line>>());
        let Some(paid_before) = self.document.gross_before.or(state.map(|state| state.gross)) else {
            self.findings.add("gross_before", JsonProblem::OriginalNeeded);
            return None;
        };
        let paid = match self.document.advance_amount {
            _ if self.document.to_zero => Decimal::ZERO,
            Some(paid) => paid,
            None => paid_before + given.gross.unwrap_or_default(),
        };
        let order = Sums::of_lines(&after).total().gross();
        self.check_is_within_order("advance_amount", paid, order);
        let old = state.map_or_else(|| Sums::of_payment(paid_before, &before), |state| state.sums.clone());
        let differences = Sums::of_payment(paid, &after).minus(&old);
        self.document.gross_before = Some(money::round(paid_before));
        self.set_order(rows(before, after), order);
        Some(differences)
    }
}
