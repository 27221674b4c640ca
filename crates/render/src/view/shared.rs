//! The parts that FA(3) and FA_RR have in common.

use rust_decimal::Decimal;
use sluza_invoice::model::{Adjustment, Adjustments, Footer, Note, Record};

use super::entries::one_line;
use crate::Languages;
use crate::sheet::{Block, Entry, Group, Sheet};

/// Writes amounts with their currency.
#[derive(Clone, Copy)]
pub(super) struct Money<'a> {
    pub(super) languages: Languages,
    pub(super) currency: &'a str,
}

impl Money<'_> {
    pub(super) fn of(self, amount: Decimal) -> String {
        format!("{}\u{a0}{}", self.languages.number(amount, 2), one_line(self.currency))
    }

    pub(super) fn entry(self, label: String, amount: Option<Decimal>) -> Option<Entry> {
        amount.map(|amount| Entry::new(label, self.of(amount)))
    }

    /// Each amount has the sign with which it changes what is to be paid.
    pub(super) fn adjustments(self, own: &Adjustments) -> Vec<Entry> {
        let label = |name: &'static str| self.languages.field("Adjustments", name);
        let signed = |label: String, amount: Decimal| {
            Entry::new(label, format!("{}{}", if amount > Decimal::ZERO { "+" } else { "" }, self.of(amount)))
        };
        let mut entries = Vec::new();
        for (names, list, total, sign) in [
            (["charges", "charges_total"], &own.charges, own.charges_total, Decimal::ONE),
            (["deductions", "deductions_total"], &own.deductions, own.deductions_total, Decimal::NEGATIVE_ONE),
        ] {
            for Adjustment { amount, reason } in list {
                let reason = one_line(reason.as_deref().unwrap_or_default());
                entries.push(signed(format!("{}: {reason}", label(names[0])), amount.unwrap_or_default() * sign));
            }
            let repeats_only_entry = matches!(&list[..], [only] if only.amount == total);
            entries.extend(total.filter(|_| !repeats_only_entry).map(|total| signed(label(names[1]), total * sign)));
        }
        entries.extend(self.entry(label("to_pay"), own.to_pay));
        entries.extend(self.entry(label("overpaid"), own.overpaid));
        entries
    }

    pub(super) fn due(self, amount: Option<Decimal>, is_remainder: bool, details: Vec<Entry>) -> Block {
        let Some(amount) = amount else {
            return Block::Group(Group {
                title: self.languages.field("", "payment"),
                entries: details,
                ..Group::default()
            });
        };
        let (english, polish) = match amount < Decimal::ZERO {
            true => ("To be refunded", "Do zwrotu"),
            false if is_remainder => ("Left to pay", "Pozostało do zapłaty"),
            false => ("To pay", "Do zapłaty"),
        };
        Block::Due { amount: Entry::new(self.languages.say(english, polish), self.of(amount.abs())), details }
    }
}

impl Sheet {
    pub(super) fn add_group(&mut self, title: String, entries: Vec<Entry>) {
        self.blocks.extend((!entries.is_empty()).then(|| Block::Group(Group { title, entries, ..Group::default() })));
    }
}

impl Languages {
    pub(super) fn group(self, field: &'static str, entries: Vec<Entry>) -> Option<Group> {
        (!entries.is_empty()).then(|| Group { title: self.field("", field), entries, ..Group::default() })
    }

    pub(super) fn key_and_value(key: &Option<String>, value: &Option<String>) -> Entry {
        Entry::new(one_line(key.as_deref().unwrap_or_default()), one_line(value.as_deref().unwrap_or_default()))
    }

    pub(super) fn notes(self, notes: &[Note]) -> Option<Group> {
        let entry = |note: &Note| {
            let line = note.line.map(|line| format!(" ({} {line})", self.field("Note", "line"))).unwrap_or_default();
            let entry = Self::key_and_value(&note.key, &note.value);
            Entry { label: entry.label + &line, ..entry }
        };
        self.group("notes", notes.iter().map(entry).collect())
    }

    /// The footer, and whatever of the invoice has not been `shown`.
    pub(super) fn rest(self, invoice: &dyn Record, shown: &[&[&str]], footer: Option<&Footer>) -> Option<Group> {
        let mut entries = footer.map(|footer| self.only(footer, &["texts"])).unwrap_or_default();
        entries.iter_mut().for_each(|text| text.label.clear());
        entries.extend(footer.iter().flat_map(|footer| self.all_but(*footer, &["texts"])));
        let always = ["type", "number", "totals", "lines", "adjustments", "payment", "notes", "footer"];
        entries.extend(self.all_but(invoice, &[&shown.concat()[..], &always].concat()));
        self.group("footer", entries)
    }
}
