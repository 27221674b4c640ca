//! A month as an Excel workbook, in Polish. Rows go to temporary files as they are written.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};

use jiff::civil::Date;
use rust_xlsxwriter::{ExcelDateTime, Format, FormatAlign, Worksheet, XlsxError};
use sluza_domain::sync::{InvoiceMetadata, Role, Sums};
use sluza_invoice::facts::{RATE_COLUMNS, RateColumn, RatePart};
use sluza_invoice::{Amount, in_warsaw};

use crate::messages::Language;
use crate::messages::archive::{role_name, sum_headings, type_name};

const SHEETS: [&str; 3] = ["Sprzedaż", "Zakupy", "Inne"];
#[rustfmt::skip]
const COLUMNS: [(&str, u8); 23] = [
    ("Data wystawienia", 13), ("Numer faktury", 24), ("Rodzaj", 14), ("Sprzedawca", 32), ("NIP sprzedawcy", 14),
    ("Nabywca", 32), ("NIP nabywcy", 14), ("Waluta", 9), ("Netto", 14), ("VAT w PLN", 14), ("Brutto", 14),
    ("Do zapłaty", 14), ("Termin płatności", 13), ("Data sprzedaży", 13), ("Numer KSeF", 39), ("Oznaczenie w JPK", 13),
    ("Data przyjęcia w KSeF", 13), ("Tryb", 9), ("Rachunek", 32), ("Rachunek faktora", 11), ("Podzielona płatność", 12),
    ("Faktury korygowane", 24), ("Numery KSeF faktur korygowanych", 39),
];
const LAST_COLUMNS: [(&str, u8); 2] = [("Plik PDF", 70), ("Uwagi", 50)];

enum Value<'a> {
    /// It is never read as a formula, a number or a date.
    Text(Option<&'a str>),
    Day(Option<Date>),
    Money(Option<Amount>),
    Count(usize),
}

pub(super) struct Row<'a> {
    pub(super) role: Role,
    pub(super) invoice: &'a InvoiceMetadata,
    pub(super) jpk_marker: Option<&'static str>,
    pub(super) pdf_file: Option<&'a str>,
    pub(super) remark: Option<&'a str>,
}

struct Formats {
    heading: Format,
    text: Format,
    day: Format,
    money: Format,
}

pub(super) struct Workbook {
    book: rust_xlsxwriter::Workbook,
    formats: Formats,
    /// The invoices on each sheet.
    rows: BTreeMap<usize, u32>,
    sums: Sums,
}

/// The index of a role's sheet, and its name, which its folder of PDFs has too.
pub(super) fn sheet_of(role: Role) -> (usize, &'static str) {
    let index = [Role::Seller, Role::Buyer].iter().position(|own| *own == role).unwrap_or(2);
    (index, SHEETS[index])
}

fn rate_heading(column: &RateColumn) -> String {
    let rate = match column.rates[0] {
        "margin" => "marża".to_owned(),
        "oss" => "OSS".to_owned(),
        rate if rate.parse::<u8>().is_ok() => format!("{rate}%"),
        rate => rate.replacen("0 ", "0% ", 1),
    };
    match column.part {
        RatePart::Net => format!("Netto {rate}"),
        RatePart::Vat => format!("VAT {rate}"),
        RatePart::VatPln => format!("VAT {rate} przeliczony na PLN"),
    }
}

fn to_io(error: XlsxError) -> io::Error {
    io::Error::other(error)
}

impl Formats {
    fn write<'a>(
        &self,
        sheet: &mut Worksheet,
        row: u32,
        values: impl IntoIterator<Item = Value<'a>>,
    ) -> Result<(), XlsxError> {
        for (value, column) in values.into_iter().zip(0..) {
            match value {
                Value::Text(None | Some("")) | Value::Day(None) | Value::Money(None) => continue,
                Value::Text(Some(text)) => sheet.write_string_with_format(row, column, text, &self.text),
                Value::Count(count) => sheet.write_number(row, column, count as f64),
                Value::Money(Some(Amount(hundredths))) => {
                    sheet.write_number_with_format(row, column, hundredths as f64 / 100.0, &self.money)
                }
                Value::Day(Some(day)) => {
                    match ExcelDateTime::from_ymd(day.year().unsigned_abs(), day.month() as u8, day.day() as u8) {
                        Ok(day) => sheet.write_datetime_with_format(row, column, day, &self.day),
                        // Excel has no day before 1900.
                        Err(_) => sheet.write_string_with_format(row, column, day.to_string(), &self.text),
                    }
                }
            }?;
        }
        Ok(())
    }
}

impl Workbook {
    pub(super) fn new() -> io::Result<Self> {
        let formats = Formats {
            heading: Format::new()
                .set_bold()
                .set_text_wrap()
                .set_align(FormatAlign::Top)
                .set_background_color(0xE8EEF7),
            text: Format::new().set_num_format("@"),
            day: Format::new().set_num_format("yyyy-mm-dd"),
            money: Format::new().set_num_format("#,##0.00"),
        };
        let mut own =
            Self { book: rust_xlsxwriter::Workbook::new(), formats, rows: BTreeMap::new(), sums: Sums::default() };
        SHEETS.iter().try_for_each(|name| own.add_sheet(name)).map_err(to_io)?;
        Ok(own)
    }

    fn add_sheet(&mut self, name: &str) -> Result<(), XlsxError> {
        let sheet = self.book.add_worksheet_with_constant_memory()?.set_name(name)?.set_freeze_panes(1, 2)?;
        let owned = |(heading, width): (&str, u8)| (heading.to_owned(), width);
        let rates = RATE_COLUMNS.iter().map(|column| (rate_heading(column), 13));
        for ((heading, width), column) in
            COLUMNS.map(owned).into_iter().chain(rates).chain(LAST_COLUMNS.map(owned)).zip(0..)
        {
            sheet.set_column_width(column, width)?.write_string_with_format(
                0,
                column,
                heading,
                &self.formats.heading,
            )?;
        }
        sheet.set_row_height(0, 45).map(drop)
    }

    pub(super) fn add(&mut self, Row { role, invoice: own, jpk_marker, pdf_file, remark }: Row<'_>) -> io::Result<()> {
        let ([numbers, in_ksef], facts) = (own.facts.corrected_numbers(), &own.facts);
        let yes = |is_so: bool| Value::Text(is_so.then_some("tak"));
        let values: [Value<'_>; COLUMNS.len()] = [
            Value::Day(Some(own.issued_on)),
            Value::Text(own.number.as_deref()),
            Value::Text(own.invoice_type().map(|kind| type_name(kind, Language::Polish))),
            Value::Text(own.seller.name.as_deref()),
            Value::Text(own.seller.id.as_deref()),
            Value::Text(own.buyer.name.as_deref()),
            Value::Text(own.buyer.id.as_deref()),
            Value::Text(own.currency.as_deref()),
            Value::Money(own.net),
            Value::Money(own.vat),
            Value::Money(own.gross),
            Value::Money(facts.amount_due),
            Value::Day(facts.due_on),
            Value::Day(facts.sold_on),
            Value::Text(Some(&own.ksef_number)),
            Value::Text(jpk_marker),
            Value::Day(own.accepted_at.map(|at| in_warsaw(at).date())),
            Value::Text(own.is_offline.map(crate::reports::invoicing_mode)),
            Value::Text(facts.account.as_deref()),
            yes(facts.is_factors_account),
            yes(facts.has_split_payment),
            Value::Text(Some(&numbers)),
            Value::Text(Some(&in_ksef)),
        ];
        let rates = RATE_COLUMNS.iter().map(|column| Value::Money(column.amount(facts)));
        let values = values.into_iter().chain(rates).chain([pdf_file, remark].map(Value::Text));
        self.sums.add_invoice(role, own);
        let (index, _) = sheet_of(role);
        let row = *self.rows.entry(index).and_modify(|rows| *rows += 1).or_insert(1);
        self.book.worksheet_from_index(index).and_then(|sheet| self.formats.write(sheet, row, values)).map_err(to_io)
    }

    fn add_summary(&mut self, facts: &[(&str, String)]) -> Result<(), XlsxError> {
        let sheet = self.book.add_worksheet().set_name("Podsumowanie")?.set_column_range_width(0, 6, 18)?;
        for ((label, value), row) in facts.iter().zip(0..) {
            self.formats.write(sheet, row, [Value::Text(Some(label)), Value::Text(Some(value))])?;
        }
        let top = facts.len() as u32 + 1;
        sheet.write_row_with_format(
            top,
            0,
            ["Rola"].into_iter().chain(sum_headings(Language::Polish)),
            &self.formats.heading,
        )?;
        for (((role, currency), sum), row) in self.sums.0.iter().zip(top + 1..) {
            let first = [
                Value::Text(Some(role_name(*role, Language::Polish))),
                Value::Text(Some(currency)),
                Value::Count(sum.count),
            ];
            let amounts = [sum.net, sum.vat_pln, sum.gross, sum.due].map(|amount| Value::Money(Some(amount)));
            self.formats.write(sheet, row, first.into_iter().chain(amounts))?;
        }
        Ok(())
    }

    /// `facts` go on the last sheet, above the sums. Returns a temporary file, from its start.
    pub(super) fn finish(mut self, facts: &[(&str, String)]) -> io::Result<File> {
        let last_column = (COLUMNS.len() + RATE_COLUMNS.len() + LAST_COLUMNS.len() - 1) as u16;
        for (index, rows) in &self.rows {
            self.book
                .worksheet_from_index(*index)
                .and_then(|sheet| sheet.autofilter(0, 0, *rows, last_column))
                .map_err(to_io)?;
        }
        self.add_summary(facts).map_err(to_io)?;
        let mut file = tempfile::tempfile()?;
        self.book.save_to_writer(&mut file).map_err(to_io)?;
        file.rewind().map(|()| file)
    }
}
