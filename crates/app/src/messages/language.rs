//! The two languages. Each text stands beside its translation, so that neither can be left out.

use sluza_invoice::Amount;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
pub enum Language {
    #[default]
    #[strum(serialize = "en")]
    English,
    #[strum(serialize = "pl")]
    Polish,
}

impl Language {
    pub fn pick<T>(self, english: T, polish: T) -> T {
        if self == Self::English { english } else { polish }
    }

    /// The first of ours that an `Accept-Language` header lists.
    pub fn preferred(header: &str) -> Option<Self> {
        header.split(',').find_map(|range| range.trim().get(..2)?.to_ascii_lowercase().parse().ok())
    }

    /// With its digits in groups of three.
    pub fn number(self, number: impl ToString) -> String {
        let digits = number.to_string();
        let groups: Vec<&str> = digits.as_bytes().rchunks(3).rev().flat_map(str::from_utf8).collect();
        groups.join(self.pick(",", "\u{a0}"))
    }

    pub fn amount(self, Amount(hundredths): Amount) -> String {
        let (sign, size) = (if hundredths < 0 { "−" } else { "" }, hundredths.unsigned_abs());
        format!("{sign}{}{}{:02}", self.number(size / 100), self.pick(".", ","), size % 100)
    }

    /// Such as "1 invoice" or "2 faktury".
    pub fn invoices(self, count: usize) -> String {
        self.counted(count, self.pick(["invoice", "invoices", "invoices"], ["faktura", "faktury", "faktur"]))
    }

    pub fn files(self, count: usize) -> String {
        self.counted(count, self.pick(["file", "files", "files"], ["plik", "pliki", "plików"]))
    }

    fn counted(self, count: usize, [one, few, many]: [&str; 3]) -> String {
        let noun = match (count, count % 10, count % 100) {
            (1, ..) => one,
            (_, 2..=4, ..12 | 15..) => few,
            _ => many,
        };
        format!("{} {noun}", self.number(count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polish_counts_in_three_forms() {
        assert_eq!(
            [1, 2, 5, 12, 22, 112, 1001].map(|count| Language::Polish.invoices(count)),
            ["1 faktura", "2 faktury", "5 faktur", "12 faktur", "22 faktury", "112 faktur", "1\u{a0}001 faktur"]
        );
    }
}
