//! From XML to the model. A value that cannot be read is left out.

use std::any::Any;

use roxmltree::Node;
use rust_decimal::Decimal;

use crate::model::spec::{Format, Kind};
use crate::model::{Field, FieldInfo, RateSum, Record, Scalar, Shape, SumRate, Totals};
use crate::xml;

/// More than fit in a valid file of KSeF's usual size. It bounds the memory that a stranger's file can take.
const MAX_RECORDS: usize = 130_000;

/// The elements whose values are in the model, by the index of their node.
#[derive(Default)]
pub(crate) struct ReadElements {
    is_read: Vec<bool>,
    records: usize,
}

impl ReadElements {
    pub(super) fn has(&self, element: Node<'_, '_>) -> bool {
        self.is_read.get(element.id().get_usize()) == Some(&true)
    }

    fn add(&mut self, element: Node<'_, '_>) {
        self.is_read[element.id().get_usize()] = true;
    }
}

pub(super) fn read(root: Node<'_, '_>, record: &mut dyn Record) -> ReadElements {
    let mut read = ReadElements { is_read: vec![false; root.document().descendants().len()], records: 0 };
    read.record(root, record);
    read
}

/// An element's children with their names, which makes looking for each field in turn quick.
struct Children<'a, 'i>(Vec<(&'a str, Node<'a, 'i>)>);

impl<'a, 'i> Children<'a, 'i> {
    fn of(parent: Node<'a, 'i>) -> Self {
        let mut children = Vec::with_capacity(16);
        children.extend(parent.children().filter(Node::is_element).map(|child| (child.tag_name().name(), child)));
        Self(children)
    }

    fn named(&self, name: &str) -> impl Iterator<Item = Node<'a, 'i>> {
        self.0.iter().filter(move |child| child.0 == name).map(|child| child.1)
    }
}

impl ReadElements {
    fn record(&mut self, element: Node<'_, '_>, record: &mut dyn Record) {
        self.add(element);
        let children = Children::of(element);
        if let Some(totals) = (record as &mut dyn Any).downcast_mut::<Totals>() {
            let is_sum = |name: &str| name.starts_with("P_13_") || name.starts_with("P_14_");
            let sums = Children(children.0.iter().filter(|child| is_sum(child.0)).copied().collect());
            totals.by_rate = SumRate::ALL.iter().filter_map(|rate| self.sum(&sums, *rate)).collect();
        }
        // Neighbouring fields often share an outer element.
        let mut outer = ("", Children(Vec::new()));
        for (info, field) in record.info().fields.iter().zip(record.fields_mut()) {
            if let Some(attribute) = info.path.strip_prefix('@') {
                let value = element.attribute(attribute).and_then(|text| scalar(info, field, text));
                value.into_iter().for_each(|value| field.add(value));
            } else if let Some((outer_name, name)) = split_path(info.path) {
                if outer.0 != outer_name {
                    let found = children.named(outer_name).next();
                    outer = (outer_name, found.map_or(Children(Vec::new()), Children::of));
                }
                self.field(element, &outer.1, name, info, field);
            } else if !info.path.is_empty() {
                self.field(element, &children, info.path, info, field);
            }
        }
    }

    fn field(
        &mut self,
        parent: Node<'_, '_>,
        siblings: &Children<'_, '_>,
        name: &str,
        info: &FieldInfo,
        field: &mut dyn Field,
    ) {
        let marker = |path: Option<&str>| path?.split('/').try_fold(parent, |outer, name| xml::first(outer, &[name]));
        if let Some(absence) = marker(info.spec.otherwise) {
            return self.add(absence);
        }
        if name == "*" {
            let named = |(index, code): (usize, &crate::model::Code)| Some((index, siblings.named(code.xml).next()?));
            if let Some((index, element)) = field.codes().iter().enumerate().find_map(named) {
                field.add(Scalar::Code(index));
                self.add(element);
            }
        }
        for element in siblings.named(name) {
            self.element(element, info, field);
            if field.shape() != Shape::List {
                break;
            }
        }
        if field.item(0).is_some() {
            marker(info.spec.marker).into_iter().for_each(|element| self.add(element));
        }
    }

    fn element(&mut self, element: Node<'_, '_>, info: &FieldInfo, field: &mut dyn Field) {
        if matches!(info.spec.kind, Kind::Record) {
            self.records += 1;
            if self.records <= MAX_RECORDS {
                self.record(element, field.add_record().expect("the field is declared to hold records"));
            }
            return;
        }
        let mut text = xml::text(element);
        if let Kind::Text { format: Format::EuVat, .. } = info.spec.kind
            && let Some(prefix) = element.prev_sibling_element().filter(|own| own.tag_name().name() == "KodUE")
        {
            text = (xml::token(prefix) + &text).into();
            self.add(prefix);
        }
        if let Some(value) = scalar(info, field, &text) {
            field.add(value);
            self.add(element);
        }
    }

    fn sum(&mut self, children: &Children<'_, '_>, rate: SumRate) -> Option<RateSum> {
        let code = (rate == rate.current()).then(|| rate.code().xml)?;
        let mut amount = |start: &str, end: &str| {
            let is_wanted = |name: &str| name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) == Some(code);
            let (_, element) = children.0.iter().find(|child| is_wanted(child.0))?;
            number(xml::text(*element).trim_ascii()).inspect(|_| self.add(*element))
        };
        let (net, vat, vat_pln) = (amount("P_13_", ""), amount("P_14_", ""), amount("P_14_", "W"));
        net.or(vat).or(vat_pln).map(|_| RateSum { vat_rate: Some(rate), net, vat, vat_pln })
    }
}

/// For paths this short it is quicker than `split_once`, and it runs for every field of every invoice.
fn split_path(path: &str) -> Option<(&str, &str)> {
    path.bytes().position(|byte| byte == b'/').map(|slash| (&path[..slash], &path[slash + 1..]))
}

/// Larger numbers are not valid, and could make a sum overflow.
fn number(text: &str) -> Option<Decimal> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.".contains(&byte));
    Decimal::from_str_exact(text).ok().filter(|number| is_plain && number.abs() < Decimal::from(10_u64.pow(18)))
}

fn scalar(info: &FieldInfo, field: &dyn Field, text: &str) -> Option<Scalar> {
    let trimmed = text.trim_ascii();
    // A code that is a number may be written as 01 or +1.
    let code = || trimmed.parse::<u8>().map_or_else(|_| xml::collapsed(trimmed), |number| number.to_string());
    match info.spec.kind {
        Kind::Text { format: Format::Paragraphs | Format::Account, .. } => Some(Scalar::Text(text.to_owned())),
        Kind::Text { .. } => Some(Scalar::Text(trimmed.to_owned())),
        Kind::Number(_) => number(trimmed).map(Scalar::Number),
        Kind::Date { .. } => trimmed.parse().ok().filter(|_| trimmed.len() == 10).map(Scalar::Date),
        Kind::Marker => (trimmed.parse() == Ok(1_u8)).then_some(Scalar::Flag(true)),
        Kind::YesNo => {
            trimmed.parse().ok().filter(|code: &u8| matches!(code, 1 | 2)).map(|code| Scalar::Flag(code == 1))
        }
        Kind::Code => {
            let code = code();
            field.codes().iter().position(|known| known.xml == code).map(Scalar::Code)
        }
        Kind::Record | Kind::Sums => None,
    }
}
