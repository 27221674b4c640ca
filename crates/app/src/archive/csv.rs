//! Archived invoices as rows of CSV. New columns come after all released ones.

use std::io::{self, Write};

use sluza_domain::sync::{Archived, InvoiceMetadata};
use sluza_invoice::facts::{RATE_COLUMNS, RateColumn};
use sluza_invoice::in_warsaw;

use crate::reports::invoicing_mode;
use crate::spreadsheet::{Cell, Spreadsheet};

const COLUMNS: [&str; 16] = [
    "ksef_number",
    "context",
    "roles",
    "number",
    "kind",
    "issued_on",
    "accepted_at",
    "seller_id",
    "seller_name",
    "buyer_id",
    "buyer_name",
    "currency",
    "net",
    "vat_pln",
    "gross",
    "flaw",
];
const FACT_COLUMNS: [&str; 10] = [
    "type",
    "sale_date",
    "due_date",
    "amount_due",
    "account",
    "account_is_factors",
    "split_payment",
    "invoicing_mode",
    "corrects",
    "corrects_ksef_numbers",
];

pub(super) struct ArchiveCsv<W: Write>(Spreadsheet<W>);

impl<W: Write> ArchiveCsv<W> {
    /// `file_columns` stand between the metadata and the facts.
    pub(super) fn start(out: W, file_columns: &[&str]) -> io::Result<Self> {
        let rates: Vec<String> = RATE_COLUMNS.iter().map(RateColumn::name).collect();
        let rates: Vec<&str> = rates.iter().map(String::as_str).collect();
        Spreadsheet::start(out, &[&COLUMNS, file_columns, &FACT_COLUMNS, &rates].concat()).map(Self)
    }

    pub(super) fn write(&mut self, invoice: &Archived, files: &[Option<&str>]) -> io::Result<()> {
        let (own, corrected) = (&invoice.metadata, invoice.metadata.facts.corrected_numbers());
        let files = files.iter().map(|name| Cell::Text(*name));
        let rates = RATE_COLUMNS.iter().map(|column| Cell::Amount(column.amount(&own.facts)));
        self.0.write(cells(invoice).into_iter().chain(files).chain(fact_cells(own, &corrected)).chain(rates))
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn cells(Archived { context, roles, metadata: own, .. }: &Archived) -> [Cell<'_>; COLUMNS.len()] {
    let accepted_at = own.accepted_at.map(|at| in_warsaw(at).strftime("%Y-%m-%d %H:%M:%S").to_string());
    [
        Cell::Text(Some(&own.ksef_number)),
        Cell::Plain(context.to_string()),
        Cell::Plain(roles.iter().map(<&str>::from).collect::<Vec<_>>().join(" ")),
        Cell::Text(own.number.as_deref()),
        Cell::Text(own.kind.as_deref()),
        Cell::Plain(own.issued_on.to_string()),
        Cell::Plain(accepted_at.unwrap_or_default()),
        Cell::Text(own.seller.id.as_deref()),
        Cell::Text(own.seller.name.as_deref()),
        Cell::Text(own.buyer.id.as_deref()),
        Cell::Text(own.buyer.name.as_deref()),
        Cell::Text(own.currency.as_deref()),
        Cell::Amount(own.net),
        Cell::Amount(own.vat),
        Cell::Amount(own.gross),
        Cell::Text(own.flaw.as_deref()),
    ]
}

fn fact_cells<'a>(own: &'a InvoiceMetadata, [numbers, in_ksef]: &'a [String; 2]) -> [Cell<'a>; FACT_COLUMNS.len()] {
    let day = |day: Option<jiff::civil::Date>| Cell::Plain(day.map(|day| day.to_string()).unwrap_or_default());
    [
        Cell::Text(own.invoice_type().map(Into::into)),
        day(own.facts.sold_on),
        day(own.facts.due_on),
        Cell::Amount(own.facts.amount_due),
        Cell::Text(own.facts.account.as_deref()),
        Cell::Plain(own.facts.is_factors_account.to_string()),
        Cell::Plain(own.facts.has_split_payment.to_string()),
        Cell::Text(own.is_offline.map(invoicing_mode)),
        Cell::Text(Some(numbers)),
        Cell::Text(Some(in_ksef)),
    ]
}
