//! From the model to FA(3).
//!
//! KSeF tells a repeated invoice by its hash, so the same model must give the same bytes in every release. That
//! includes the line breaks.

use std::any::Any;
use std::fmt::{Display, Write};

use crate::Form;
use crate::model::spec::{Format, Kind};
use crate::model::{Document, FieldInfo, Item, RateSum, Record, Totals};

struct Writer {
    xml: String,
    open: Vec<&'static str>,
}

pub(super) fn write(document: &Document) -> String {
    let spec = Form::Fa3.spec();
    let mut xml = String::with_capacity(2_000 + 250 * document.lines.len());
    let _ = write!(
        xml,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Faktura xmlns=\"{}\">\n<Naglowek><KodFormularza \
         kodSystemowy=\"{}\" wersjaSchemy=\"{}\">{}</KodFormularza><WariantFormularza>3</WariantFormularza>",
        spec.namespace, spec.system_code, spec.schema_version, spec.value
    );
    let mut writer = Writer { xml, open: vec!["Naglowek"] };
    writer.record(document, 0);
    writer.close_to(0);
    writer.xml + "\n</Faktura>\n"
}

/// Whether it stays on the line of the element before it, although it is a child of `Fa`.
fn continues_line(name: &str, xml: &str) -> bool {
    let follows_sum = || xml.rsplit('<').next().is_some_and(|tag| tag.starts_with("/P_13") || tag.starts_with("/P_14"));
    matches!(name, "PrzyczynaKorekty" | "DaneFaKorygowanej")
        || (name.starts_with("P_1") && name != "P_15" && follows_sum())
}

impl Writer {
    fn start_tag(&mut self, name: &str) {
        if self.open.is_empty() || (self.open == ["Fa"] && !continues_line(name, &self.xml)) {
            self.xml.push('\n');
        }
        self.xml.extend(["<", name, ">"]);
    }

    fn close_to(&mut self, depth: usize) {
        for name in self.open.drain(depth..).rev() {
            self.xml.extend([if name == "Fa" { "\n</" } else { "</" }, name, ">"]);
        }
    }

    /// Leaves exactly `outer` open within the element at `depth`.
    fn enter(&mut self, depth: usize, outer: Option<&'static str>) {
        if outer.is_some() && self.open.get(depth) == outer.as_ref() {
            return self.close_to(depth + 1);
        }
        self.close_to(depth);
        if let Some(outer) = outer {
            self.start_tag(outer);
            self.open.push(outer);
        }
    }

    /// Opens the path's outer element, if it has one, and returns its own name.
    fn go_to(&mut self, depth: usize, path: &'static str) -> &'static str {
        let (outer, name) = path.split_once('/').map_or((None, path), |(outer, name)| (Some(outer), name));
        self.enter(depth, outer);
        name
    }

    fn plain(&mut self, name: &str, value: impl Display) {
        self.start_tag(name);
        let _ = write!(self.xml, "{value}</{name}>");
    }

    fn text(&mut self, name: &str, text: &str) {
        self.start_tag(name);
        // A parser would turn a carriage return into a line feed.
        let escaped = quick_xml::escape::partial_escape(text);
        self.xml.push_str(&if escaped.contains('\r') { escaped.replace('\r', "&#13;").into() } else { escaped });
        self.xml.extend(["</", name, ">"]);
    }

    fn marker(&mut self, depth: usize, path: Option<&'static str>) {
        if let Some(path) = path {
            let name = self.go_to(depth, path);
            self.plain(name, 1);
        }
    }

    fn record(&mut self, record: &dyn Record, depth: usize) {
        if let Some(totals) = (record as &dyn Any).downcast_ref::<Totals>() {
            self.sums(&totals.by_rate);
        }
        for (info, field) in record.entries().filter(|(info, _)| !info.path.is_empty()) {
            // The schema demands an answer to each question, and no answer means no.
            let first = field.item(0).or(matches!(info.spec.kind, Kind::YesNo).then_some(Item::Flag(false)));
            self.marker(depth, if first.is_some() { info.spec.marker } else { info.spec.otherwise });
            for item in first.into_iter().chain(field.items().skip(1)) {
                self.item(info, item, depth);
            }
        }
    }

    fn item(&mut self, info: &FieldInfo, item: Item<'_>, depth: usize) {
        if let Item::Record(record) = item
            && info.path == "Fa"
        {
            self.enter(depth, Some("Fa"));
            return self.record(record, depth + 1);
        }
        let name = self.go_to(depth, info.path);
        match (item, info.spec.kind) {
            (Item::Text(number), Kind::Text { format: Format::EuVat, .. }) => {
                let (prefix, rest) = number.split_at_checked(2).unwrap_or(("", number));
                self.text("KodUE", prefix);
                self.text(name, rest);
            }
            (Item::Text(text), _) => self.text(name, text),
            (Item::Number(number), _) => self.plain(name, number),
            (Item::Date(day), _) => self.plain(name, day),
            (Item::Flag(is_set), _) => self.plain(name, if is_set { 1 } else { 2 }),
            (Item::Code(code), _) if name == "*" => self.plain(code.xml, 1),
            (Item::Code(code), _) if name.starts_with('@') => {
                self.xml.pop();
                let _ = write!(self.xml, " {}=\"{}\">", &name[1..], code.xml);
            }
            (Item::Code(code), _) => self.plain(name, code.xml),
            (Item::Record(record), _) => {
                self.start_tag(name);
                self.open.push(name);
                let inner = self.open.len();
                self.record(record, inner);
                self.close_to(inner - 1);
            }
        }
    }

    fn sums(&mut self, sums: &[RateSum]) {
        let mut sums: Vec<&RateSum> = sums.iter().collect();
        sums.sort_by_key(|sum| sum.vat_rate);
        for RateSum { vat_rate, net, vat, vat_pln } in sums {
            let code = vat_rate.unwrap_or_default().code().xml;
            for (start, end, amount) in [("P_13_", "", net), ("P_14_", "", vat), ("P_14_", "W", vat_pln)] {
                amount.iter().for_each(|amount| self.plain(&[start, code, end].concat(), amount));
            }
        }
    }
}
