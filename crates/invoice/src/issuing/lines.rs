//! Working out each line's number, discount and value.

use rust_decimal::Decimal;

use super::Work;
use crate::json::JsonProblem;
use crate::model::{Line, OrderProcedure};
use crate::money::{self, GROSZ};

impl Work<'_> {
    pub(super) fn fill_lines(&mut self) {
        let mut name = "lines";
        let mut lines = std::mem::take(&mut self.document.lines);
        if let Some(order) = self.document.order.as_mut().filter(|order| !order.lines.is_empty()) {
            if !lines.is_empty() {
                self.findings.add("order.lines", JsonProblem::Excludes { field: "lines".into() });
            }
            name = "order.lines";
            lines = order.lines.drain(..).map(Line::from).collect();
        }
        self.document.order = None;
        let mut before = std::mem::take(&mut self.document.lines_before);
        self.fill_list(name, &mut lines);
        self.fill_list("lines_before", &mut before);
        before.extend(lines.extract_if(.., |line| line.before_correction));
        self.document.lines = lines;
        self.document.lines_before = before;
    }

    fn fill_list(&mut self, name: &str, lines: &mut [Line]) {
        // Rows from before a correction are counted apart from the others.
        let mut counts = [0_u32; 2];
        for (index, line) in lines.iter_mut().enumerate() {
            let count = &mut counts[usize::from(line.before_correction)];
            *count += 1;
            line.number.get_or_insert((*count).into());
            self.fill_line(&|field| format!("{name}[{index}]{field}"), line);
        }
    }

    fn fill_line(&mut self, path: &dyn Fn(&str) -> String, line: &mut Line) {
        if line.name.is_none() {
            self.findings.add(path(".name"), JsonProblem::Missing);
        }
        let clashes = [
            (".gross_price", "net_price", line.gross_price.is_some() && line.net_price.is_some()),
            (".discount_percent", "discount", line.discount_percent.is_some() && line.discount.is_some()),
            (".oss_rate", "vat_rate", line.oss_rate.is_some() && line.vat_rate.is_some()),
        ];
        for (name, other, _) in clashes.into_iter().filter(|(.., is_clash)| *is_clash) {
            self.findings.add(path(name), JsonProblem::Excludes { field: other.into() });
        }
        let kind = self.document.invoice_type();
        let fits_order = line.procedure.is_none_or(|own| OrderProcedure::with_word(own.code().word).is_some());
        if kind.is_about_advance() && !fits_order {
            self.findings.add(path(".procedure"), JsonProblem::NotForType { invoice_type: kind.code().word.into() });
        }
        let is_sound = self.findings.is_empty() || !self.findings.has_any_within(&path(""));
        match (line.price(), line.value()) {
            (Some(price), _) => self.fill_value(path, line, price, is_sound),
            (None, _) if line.discount_percent.is_some() => {
                self.findings.add(path(".net_price"), JsonProblem::NeededBy { field: "discount_percent".into() });
            }
            (None, None)
                if ![".net_price", ".gross_price", ".net_value", ".gross_value"]
                    .iter()
                    .any(|name| self.findings.has_any_within(&path(name))) =>
            {
                let fields = vec!["net_price".into(), "gross_price".into()];
                self.findings.add(path(".net_price"), JsonProblem::MissingOneOf { fields });
            }
            (None, _) => {}
        }
        if let Some(value) = line.value().filter(|_| is_sound) {
            self.check_other_values(path, line, value);
        }
    }

    fn fill_value(&mut self, path: &dyn Fn(&str) -> String, line: &mut Line, price: Decimal, is_sound: bool) {
        let quantity = *line.quantity.get_or_insert(Decimal::ONE);
        let full = money::product(quantity, price);
        if let Some(percent) = line.discount_percent.take().filter(|percent| !percent.is_zero()) {
            line.discount = Some(money::round(money::share(full, percent, Decimal::ONE_HUNDRED)));
        }
        let mut value = money::round(full - line.discount.unwrap_or_default());
        let is_gross = line.is_priced_gross();
        if line.value().is_some() && is_sound {
            let name = if is_gross { ".gross_value" } else { ".net_value" };
            value = self.compare(path(name), line.value(), value, money::rounding_of_price(quantity, price));
        }
        *if is_gross { &mut line.gross_value } else { &mut line.net_value } = Some(value);
    }

    /// A line may also give its VAT, and its value both with and without it.
    fn check_other_values(&mut self, path: &dyn Fn(&str) -> String, line: &Line, value: Decimal) {
        let is_gross = line.is_priced_gross();
        let (name, other) = if is_gross { (".net_value", line.net_value) } else { (".gross_value", line.gross_value) };
        if line.vat.is_some() || other.is_some() {
            let exact = money::round(money::vat_of(value, line.vat_percent(), is_gross));
            let vat = self.compare(path(".vat"), line.vat, exact, GROSZ);
            self.compare(path(name), other, if is_gross { value - vat } else { value + vat }, GROSZ);
        }
    }

    /// Only a margin scheme, which a correction may have from its original, lets a line go without a rate.
    pub(super) fn check_rates_of_lines(&mut self) {
        let document = &self.document;
        let lists = [("lines", &document.lines), ("lines_before", &document.lines_before)];
        for (name, lines) in lists.into_iter().filter(|_| document.annotations.margin_scheme.is_none()) {
            for (index, _) in
                lines.iter().enumerate().filter(|(_, line)| line.vat_rate.is_none() && line.oss_rate.is_none())
            {
                if !self.findings.has_any_within(&format!("{name}[{index}].oss_rate")) {
                    self.findings.add(format_args!("{name}[{index}].vat_rate"), JsonProblem::Missing);
                }
            }
        }
    }
}
