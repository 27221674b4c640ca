//! Labelled values for any part of the model. What has no designed place is shown by these, so nothing is left out.

use std::any::Any;

use sluza_invoice::model::{Address, Field, FieldInfo, Item, Record};
use sluza_invoice::{in_warsaw, money};

use crate::Languages;
use crate::sheet::{Entry, Group};

const PERCENTAGES: [&str; 3] = ["share", "oss_rate", "refund_rate"];
/// Within a line of text these need no label.
const SELF_EXPLAINING: [&str; 10] = [
    "Account.number",
    "CorrectedInvoice.number",
    "AdvanceInvoice.number",
    "DueDate.date",
    "FooterText.text",
    "Register.name",
    "PaymentTime.count",
    "PaymentTime.unit",
    "PaymentTime.from",
    "Identity.name",
];

pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn joined(entries: &[Entry]) -> String {
    entries.iter().map(Entry::inline).collect::<Vec<_>>().join("; ")
}

impl Languages {
    pub(super) fn item(self, info: &FieldInfo, item: Item<'_>) -> String {
        match item {
            Item::Text(text) if info.name.ends_with("_at") => {
                let instant =
                    text.parse().ok().map(|instant| in_warsaw(instant).strftime("%Y-%m-%d %H:%M:%S %Z").to_string());
                instant.unwrap_or_else(|| text.replacen('T', " ", 1))
            }
            Item::Text(text) if info.name == "text" => {
                text.lines().map(one_line).collect::<Vec<_>>().join("\n").trim().to_owned()
            }
            Item::Text(text) => one_line(text),
            Item::Number(number) if PERCENTAGES.contains(&info.name) => self.number(number, 0) + "%",
            Item::Number(number) if matches!(info.name, "number" | "line") => {
                money::with_decimals(number, 0).to_string()
            }
            Item::Number(number) if info.name.ends_with("_rate") || info.name == "exchange_rate_before" => {
                self.number(number, 4)
            }
            Item::Number(number) => self.number(number, info.usual_decimals()),
            Item::Date(day) => day.to_string(),
            Item::Flag(_) => String::new(),
            Item::Code(code) => self.code(code),
            Item::Record(record) => match (record as &dyn Any).downcast_ref::<Address>() {
                Some(address) => self.address(address),
                None => {
                    let separator = if matches!(record.info().name, "PaymentTime" | "Period") { " " } else { "; " };
                    let part = |entry: &Entry| {
                        if separator == " " {
                            entry.inline().replacen(": ", " ", usize::from(!entry.label.is_empty()))
                        } else {
                            entry.inline()
                        }
                    };
                    self.collect(record, &|_| true, true).iter().map(part).collect::<Vec<_>>().join(separator)
                }
            },
        }
    }

    fn address(self, Address { country, line1, line2, gln }: &Address) -> String {
        let gln = gln.as_ref().map(|gln| format!("GLN {gln}"));
        [line1, line2, country, &gln].into_iter().flatten().map(|part| one_line(part)).collect::<Vec<_>>().join(", ")
    }

    fn add_field(self, entries: &mut Vec<Entry>, label: String, info: &FieldInfo, field: &dyn Field) {
        match field.item(0) {
            None | Some(Item::Flag(false)) => {}
            Some(Item::Flag(true)) => entries.push(Entry::new(label, "")),
            Some(Item::Record(_)) => {
                let values = field.items().map(|item| self.item(info, item)).filter(|value| !value.is_empty());
                entries.extend(values.map(|value| Entry::new(&label, value)));
            }
            Some(_) => entries
                .push(Entry::new(label, Vec::from_iter(field.items().map(|item| self.item(info, item))).join(", "))),
        }
    }

    fn collect(self, record: &dyn Record, is_wanted: &dyn Fn(&str) -> bool, is_inline: bool) -> Vec<Entry> {
        let (mut entries, parent) = (Vec::new(), record.info().name);
        // A field with no element is only Sluza's own summary of others.
        for (info, field) in record.entries().filter(|(info, field)| !info.path.is_empty() && field.is_given()) {
            if let (Some(Item::Record(inner)), "identity") = (field.item(0), info.name) {
                entries.extend(self.collect(inner, is_wanted, is_inline));
            } else if is_wanted(info.name) {
                let is_plain =
                    is_inline && SELF_EXPLAINING.iter().any(|name| name.split_once('.') == Some((parent, info.name)));
                self.add_field(
                    &mut entries,
                    if is_plain { String::new() } else { self.field(parent, info.name) },
                    info,
                    field,
                );
            }
        }
        entries
    }

    pub(super) fn only(self, record: &dyn Record, names: &[&str]) -> Vec<Entry> {
        names.iter().flat_map(|name| self.collect(record, &|own| own == *name, false)).collect()
    }

    pub(super) fn all_but(self, record: &dyn Record, names: &[&str]) -> Vec<Entry> {
        self.collect(record, &|own| !names.contains(&own), false)
    }

    /// A party, headed by its role if it has one.
    pub(super) fn party(self, label: String, party: &dyn Record) -> Group {
        let value =
            |names: &[&str]| Vec::from_iter(self.only(party, names).into_iter().map(|entry| entry.value)).join(", ");
        let role = value(&["role", "other_role"]);
        let mut entries = self.only(party, &["address"]);
        entries.iter_mut().for_each(|address| address.label.clear());
        entries.extend(self.all_but(party, &["name", "address", "role", "other_role"]));
        Group {
            title: if role.is_empty() { label } else { format!("{label}: {role}") },
            lead: value(&["name"]),
            entries,
        }
    }

    /// A group for each party in these fields.
    pub(super) fn parties(self, invoice: &dyn Record, names: &[&str]) -> Vec<Group> {
        let mut groups = Vec::new();
        for name in names {
            for (info, field) in invoice.entries().filter(|(info, _)| info.name == *name) {
                let records =
                    field.items().filter_map(|item| if let Item::Record(party) = item { Some(party) } else { None });
                groups.extend(records.map(|party| self.party(self.field(invoice.info().name, info.name), party)));
            }
        }
        groups
    }
}
