//! The other invoices that an invoice names.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::Rule::ExactlyOne;
use super::spec::*;

records! {
    /// For an invoice that Sluza has, its `id`, `ksef_number` or `number` is enough. Any other needs `number`,
    /// `issue_date`, and `ksef_number` or `outside_ksef`.
    CorrectedInvoice {
        /// Its id in Sluza.
        id: Option<String> = "", text(64);
        issue_date: Option<Date> = "DataWystFaKorygowanej", DATE.worked_out();
        number: Option<String> = "NrFaKorygowanej", TEXT.worked_out();
        ksef_number: Option<String> = "NrKSeFFaKorygowanej", pattern(Pattern::KsefNumber).after("NrKSeF");
        outside_ksef: bool = "NrKSeFN", MARKER;
    } + [ExactlyOne(&["ksef_number", "outside_ksef"])];

    /// For an invoice that Sluza has, its `id`, `ksef_number` or `number` is enough. Any other needs `gross`, and
    /// either `ksef_number` or `number` with `outside_ksef`.
    AdvanceInvoice {
        /// Its id in Sluza.
        id: Option<String> = "", text(64);
        outside_ksef: bool = "NrKSeFZN", MARKER;
        number: Option<String> = "NrFaZaliczkowej", TEXT;
        ksef_number: Option<String> = "NrKSeFFaZaliczkowej", pattern(Pattern::KsefNumber);
        /// The amount that was paid.
        gross: Option<Decimal> = "", AMOUNT;
    } + [
        ExactlyOne(&["ksef_number", "number"]),
        super::Rule::Needs("number", "outside_ksef"),
        super::Rule::Needs("outside_ksef", "number"),
    ];
}
