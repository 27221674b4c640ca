//! The schema's demands on a finished invoice, in the words of its JSON.

use std::any::Any;

use super::problem::JsonPath;
use super::{Findings, JsonProblem, values};
use crate::model::spec::{Kind, Need};
use crate::model::{Document, Identity, Item, RateSum, Record, Rule, Shape, SumRate};

pub(crate) fn check_structure(document: &Document, findings: &mut Findings) {
    check_record(document, &JsonPath::Root, findings);
    check_sums(&document.totals.by_rate, findings);
}

fn check_record(record: &dyn Record, path: &JsonPath<'_>, findings: &mut Findings) {
    for (info, field) in record.entries() {
        let place = if info.spec.is_flat { *path } else { JsonPath::Field(path, info.name) };
        if !field.is_given() {
            if info.spec.need != Need::Optional {
                findings.add(place, JsonProblem::Missing);
            }
            continue;
        }
        if field.item(info.spec.max_items).is_some() {
            findings.add(place, JsonProblem::TooManyItems { max: info.spec.max_items });
        }
        for (index, item) in field.items().enumerate() {
            let place = if field.shape() == Shape::List { JsonPath::Index(&place, index) } else { place };
            match (item, info.spec.kind) {
                (Item::Record(inner), _) => {
                    let identity = (inner as &dyn Any).downcast_ref::<Identity>();
                    if identity.is_some_and(|own| own.internal_id.is_some()) && record.info().name != "ThirdParty" {
                        findings.add(JsonPath::Field(&place, "internal_id"), JsonProblem::OnlyThirdParty);
                    }
                    check_record(inner, &place, findings);
                }
                // A number that was worked out can be too large although its parts are not.
                (Item::Number(number), Kind::Number(limits))
                    if !info.path.is_empty() || record.info().name == "RateSum" =>
                {
                    if let Err(problem) = values::check_number(number, limits) {
                        findings.add(place, problem);
                    }
                }
                _ => {}
            }
        }
    }
    check_rules(record, path, findings);
}

fn check_rules(record: &dyn Record, path: &JsonPath<'_>, findings: &mut Findings) {
    if record.info().rules.is_empty() {
        return;
    }
    let given: Vec<&str> = record.entries().filter(|(_, field)| field.is_given()).map(|(info, _)| info.name).collect();
    for rule in record.info().rules {
        match rule {
            Rule::Needs(field, needed) if given.contains(field) && !given.contains(needed) => {
                findings.add(JsonPath::Field(path, needed), JsonProblem::NeededBy { field: (*field).into() });
            }
            Rule::Needs(..) => {}
            Rule::ExactlyOne(names) | Rule::AtMostOne(names) => {
                let mut own = names.iter().filter(|name| given.contains(name));
                let was_unreadable = |name: &&str| findings.has_any_within(&JsonPath::Field(path, name).to_string());
                match (own.next(), own.next()) {
                    (None, _) if matches!(rule, Rule::ExactlyOne(_)) && !names.iter().any(was_unreadable) => {
                        let fields = names.iter().map(|name| (*name).to_owned()).collect();
                        findings.add(path, JsonProblem::MissingOneOf { fields });
                    }
                    (Some(first), Some(second)) => {
                        findings.add(JsonPath::Field(path, second), JsonProblem::Excludes { field: (*first).into() });
                    }
                    _ => {}
                }
            }
        }
    }
}

fn check_sums(sums: &[RateSum], findings: &mut Findings) {
    for (index, sum) in sums.iter().enumerate() {
        let Some(rate) = sum.vat_rate else { continue };
        let mut add =
            |name: &str, problem: JsonProblem| findings.add(format!("totals.by_rate[{index}].{name}"), problem);
        let not_for_rate = || JsonProblem::NotForRate { vat_rate: rate.code().word.into() };
        if sums[..index].iter().any(|other| other.vat_rate.map(SumRate::current) == Some(rate.current())) {
            add("vat_rate", JsonProblem::Repeated);
        }
        match (rate.percent(), sum.vat) {
            (Some(_), None) => add("vat", JsonProblem::Missing),
            (None, Some(_)) if rate != SumRate::Oss => add("vat", not_for_rate()),
            _ => {}
        }
        if rate.percent().is_none() && sum.vat_pln.is_some() {
            add("vat_pln", not_for_rate());
        }
    }
}
