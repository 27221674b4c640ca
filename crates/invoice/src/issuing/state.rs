//! An invoice as it stands after its corrections.

use std::collections::{BTreeMap, VecDeque};

use rust_decimal::Decimal;

use super::{Filed, Sums};
use crate::model::{Document, Line};
use crate::money;

pub(super) struct State {
    /// The original, with the parties and dates that corrections have changed.
    pub(super) heading: Document,
    /// For an advance, the order's.
    pub(super) lines: Vec<Line>,
    pub(super) sums: Sums,
    pub(super) gross: Decimal,
    /// The number of a document that keeps the lines from being known.
    pub(super) unclear: Option<String>,
}

fn rows(document: &Document) -> Vec<Line> {
    match &document.order {
        Some(order) if document.invoice_type().is_about_advance() => {
            order.lines.iter().cloned().map(Line::from).collect()
        }
        _ => document.lines.clone(),
    }
}

impl State {
    pub(super) fn of(Filed { document, corrections, .. }: &Filed) -> Self {
        let lines = rows(document);
        let has_values = !lines.is_empty() && lines.iter().all(|line| line.value().is_some());
        let mut state = Self {
            heading: Document { lines: Vec::new(), order: None, attachment: Vec::new(), ..document.clone() },
            lines,
            sums: Sums::of_totals(&document.totals),
            gross: document.totals.gross.unwrap_or_default(),
            unclear: document.number.clone().filter(|_| !has_values),
        };
        corrections.iter().for_each(|correction| state.apply(correction));
        state
    }

    fn apply(&mut self, correction: &Document) {
        let sums = Sums::of_totals(&correction.totals);
        let gross = correction.totals.gross.unwrap_or_default();
        let changes_sums = !gross.is_zero() || sums.0.values().any(|sum| !sum.net.is_zero());
        // Nothing says how much of a correction of several invoices is this one's.
        if correction.corrects.len() > 1 {
            self.unclear = self.unclear.take().or(correction.number.clone().filter(|_| changes_sums));
            return;
        }
        self.sums = std::mem::take(&mut self.sums).plus(&sums);
        self.gross += gross;
        let heading = &mut self.heading;
        if correction.seller_before.is_some() {
            heading.seller = correction.seller.clone();
        }
        if !correction.buyers_before.is_empty() {
            heading.buyer = correction.buyer.clone();
            heading.third_parties = correction.third_parties.clone();
        }
        if correction.sale_date.is_some() || correction.period.is_some() {
            heading.sale_date = correction.sale_date;
            heading.period = correction.period.clone();
        }
        heading.annotations.exemption =
            correction.annotations.exemption.clone().or(heading.annotations.exemption.take());
        let (before, after): (Vec<Line>, Vec<Line>) =
            rows(correction).into_iter().partition(|row| row.before_correction);
        let lacks_rows = before.is_empty() && after.is_empty() && !correction.invoice_type().is_about_advance();
        let lacks_values = after.iter().any(|row| row.value().is_none());
        if !self.replace_lines(&before, after) || (changes_sums && (lacks_rows || lacks_values)) {
            self.unclear = self.unclear.take().or(correction.number.clone());
        }
    }

    /// Other programs number their rows as they like, so a row is known by its value and rate, and by its name if
    /// that helps. Rows with no rows before them are differences, and become lines of their own.
    fn replace_lines(&mut self, before: &[Line], after: Vec<Line>) -> bool {
        let key = |line: &Line, by_name: bool| (line.value(), line.sum_rate(), line.name.clone().filter(|_| by_name));
        let mut lines: Vec<Option<Line>> = self.lines.drain(..).map(Some).collect();
        let (mut unmatched, mut freed): (Vec<&Line>, Vec<usize>) = (before.iter().collect(), Vec::new());
        for by_name in [true, false] {
            let mut places: BTreeMap<_, VecDeque<usize>> = BTreeMap::new();
            for (place, line) in lines.iter().enumerate().filter_map(|(place, line)| Some((place, line.as_ref()?))) {
                places.entry(key(line, by_name)).or_default().push_back(place);
            }
            unmatched.retain(|row| {
                let place = places.get_mut(&key(row, by_name)).and_then(VecDeque::pop_front);
                place.inspect(|place| freed.push(*place)).and_then(|place| lines[place].take()).is_none()
            });
        }
        freed.sort_unstable();
        let mut after = after.into_iter();
        freed.into_iter().for_each(|place| lines[place] = after.next());
        let numbered = |(line, number): (Line, u32)| Line { number: Some(number.into()), ..line };
        self.lines = lines.into_iter().flatten().chain(after).zip(1..).map(numbered).collect();
        unmatched.is_empty()
    }

    /// The rate that its lines share, or else the one that its sums imply.
    pub(super) fn exchange_rate(&self) -> Option<Decimal> {
        let total = self.sums.total();
        let implied = || money::share(total.vat_pln, Decimal::ONE, total.vat).round_dp(6).normalize();
        let of_lines = || self.lines.iter().find_map(|line| line.exchange_rate);
        self.heading.exchange_rate.or_else(of_lines).or_else(|| Some(implied()).filter(|rate| *rate > Decimal::ZERO))
    }
}
