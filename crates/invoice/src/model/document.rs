//! An FA(3) invoice as a whole.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::Rule::{AtMostOne, Needs};
use super::spec::*;
use super::*;

records! {
    /// An FA(3) invoice. `number`, `issue_date`, `buyer` and `lines` are enough, and Sluza works out the rest.
    Document {
        /// Set in JSON that was read from XML. Nothing is then worked out, looked up or corrected.
        verbatim: bool = "", MARKER;
        /// By default, the start of the day of issue.
        created_at: Option<String> = "Naglowek/DataWytworzeniaFa", time(EARLIEST_CREATION).worked_out();
        /// The program that made the invoice.
        system: Option<String> = "Naglowek/SystemInfo", TEXT;
        /// By default, the context's.
        seller: Option<Seller> = "Podmiot1", RECORD.worked_out();
        /// A correction takes it from the original by default.
        buyer: Option<Buyer> = "Podmiot2", RECORD.worked_out();
        third_parties: Vec<ThirdParty> = "Podmiot3", RECORD.up_to(100);
        authorized_party: Option<AuthorizedParty> = "PodmiotUpowazniony", RECORD;
        /// PLN by default.
        currency: Option<String> = "Fa/KodWaluty", CURRENCY.worked_out();
        /// Złoty for one unit of the currency. By default, NBP's rate of the business day before the sale, or before
        /// the day of issue if that is earlier. XML has it on each line.
        exchange_rate: Option<Decimal> = "", EXCHANGE_RATE;
        issue_date: Option<Date> = "Fa/P_1", DATE.required();
        issue_place: Option<String> = "Fa/P_1M", TEXT;
        number: Option<String> = "Fa/P_2", TEXT.required();
        /// The numbers of warehouse documents.
        delivery_notes: Vec<String> = "Fa/WZ", TEXT.up_to(1_000);
        /// The day of the supply, or the day on which an advance was received.
        sale_date: Option<Date> = "Fa/P_6", DATE;
        /// For a continuous supply.
        period: Option<Period> = "Fa/OkresFa", RECORD;
        totals: Totals = "Fa", RECORD;
        /// What was paid in advance, or in an advance's correction the new amount. By default, the whole order.
        advance_amount: Option<Decimal> = "", AMOUNT;
        /// The exchange rate of an advance. It is filled from `exchange_rate`.
        advance_exchange_rate: Option<Decimal> = "Fa/KursWalutyZ", EXCHANGE_RATE;
        annotations: Annotations = "Fa/Adnotacje", RECORD;
        /// `vat` by default.
        r#type: Option<InvoiceType> = "Fa/RodzajFaktury", CODE.worked_out();
        /// Why the invoice is corrected.
        reason: Option<String> = "Fa/PrzyczynaKorekty", TEXT;
        /// When the correction takes effect in the VAT records.
        correction_effect: Option<CorrectionEffect> = "Fa/TypKorekty", CODE;
        corrects: Vec<CorrectedInvoice> = "Fa/DaneFaKorygowanej", RECORD.up_to(50_000);
        /// Corrects all that is left of the original to zero, in place of `lines`.
        to_zero: bool = "", MARKER;
        /// The period that a discount on several invoices is for.
        corrected_period: Option<String> = "Fa/OkresFaKorygowanej", TEXT;
        /// The right number, if the corrected invoice has a wrong one.
        right_number: Option<String> = "Fa/NrFaKorygowany", TEXT;
        seller_before: Option<SellerBefore> = "Fa/Podmiot1K", RECORD;
        buyers_before: Vec<BuyerBefore> = "Fa/Podmiot2K", RECORD.up_to(101);
        /// The advance, or what was left to pay on a settlement, before the correction.
        gross_before: Option<Decimal> = "Fa/P_15ZK", AMOUNT;
        exchange_rate_before: Option<Decimal> = "Fa/KursWalutyZK", EXCHANGE_RATE;
        /// The payments, if an invoice is for several advances.
        advance_payments: Vec<AdvancePayment> = "Fa/ZaliczkaCzesciowa", RECORD.up_to(31);
        /// The sale was also recorded on a cash register.
        for_receipt: bool = "Fa/FP", MARKER;
        related_parties: bool = "Fa/TP", MARKER;
        notes: Vec<Note> = "Fa/DodatkowyOpis", RECORD.up_to(10_000);
        /// Earlier advance invoices. A settlement subtracts them.
        advances: Vec<AdvanceInvoice> = "Fa/FakturaZaliczkowa", RECORD.up_to(100);
        /// It serves a farmer's claim for a refund of excise duty on fuel.
        excise_refund: bool = "Fa/ZwrotAkcyzy", MARKER;
        /// In a correction, all lines as they are now. In an advance, the order's lines.
        lines: Vec<Line> = "Fa/FaWiersz", RECORD.up_to(MAX_LINES);
        /// The lines before the correction, if Sluza does not have the original.
        lines_before: Vec<Line> = "", RECORD.up_to(MAX_LINES);
        adjustments: Option<Adjustments> = "Fa/Rozliczenie", RECORD;
        payment: Option<Payment> = "Fa/Platnosc", RECORD;
        terms: Option<Terms> = "Fa/WarunkiTransakcji", RECORD;
        /// What an advance is for. It is made from `lines`.
        order: Option<Order> = "Fa/Zamowienie", RECORD;
        footer: Option<Footer> = "Stopka", RECORD;
        /// KSeF takes one only from a seller who has registered for that.
        attachment: Vec<AttachmentBlock> = "Zalacznik/BlokDanych", RECORD.up_to(1_000);
    } + [
        AtMostOne(&["sale_date", "period"]),
        Needs("reason", "corrects"),
        Needs("correction_effect", "corrects"),
        Needs("corrected_period", "corrects"),
        Needs("right_number", "corrects"),
        Needs("seller_before", "corrects"),
        Needs("buyers_before", "corrects"),
        Needs("gross_before", "corrects"),
        Needs("exchange_rate_before", "gross_before"),
    ];

    Period {
        from: Option<Date> = "P_6_Od", DATE.required();
        to: Option<Date> = "P_6_Do", DATE.required();
    }

    Note {
        /// The number of the line that it is about.
        line: Option<Decimal> = "NrWiersza", ORDINAL;
        key: Option<String> = "Klucz", TEXT.required();
        value: Option<String> = "Wartosc", TEXT.required();
    }

    Footer {
        texts: Vec<FooterText> = "Informacje", RECORD.up_to(3);
        registers: Vec<Register> = "Rejestry", RECORD.up_to(100);
    }

    FooterText {
        text: Option<String> = "StopkaFaktury", PARAGRAPHS;
    }

    /// A company's numbers in public registers.
    Register {
        name: Option<String> = "PelnaNazwa", TEXT;
        krs: Option<String> = "KRS", pattern(Pattern::Krs);
        regon: Option<String> = "REGON", pattern(Pattern::Regon);
        bdo: Option<String> = "BDO", text(9);
    }
}

impl Document {
    pub fn invoice_type(&self) -> InvoiceType {
        self.r#type.unwrap_or_default()
    }

    pub fn currency_code(&self) -> &str {
        self.currency.as_deref().unwrap_or("PLN")
    }

    /// The day of the sale, or the last one if there are several.
    pub fn last_sale_date(&self) -> Option<Date> {
        let of_lines = || self.lines.iter().filter_map(|line| line.sale_date).max();
        self.sale_date.or(self.period.as_ref().and_then(|period| period.to)).or_else(of_lines)
    }

    /// What is left to pay. It is negative if the buyer gets money back.
    pub fn amount_due(&self) -> Option<Decimal> {
        let gross = self.totals.gross?;
        let owed = self.adjustments.as_ref().map_or(gross, |adjustments| adjustments.applied_to(gross));
        Some(crate::money::round(self.payment.as_ref().map_or(owed, |payment| payment.left_of(owed))))
    }

    /// A correction may name an invoice as issued outside KSeF because it had no KSeF number yet.
    pub fn corrects_invoice(&self, ksef_number: &str, original: &Self) -> bool {
        self.corrects.iter().any(|named| match &named.ksef_number {
            Some(own) => own == ksef_number,
            None => named.number == original.number && named.issue_date == original.issue_date,
        })
    }

    /// Fills the values that XML has no element for.
    pub(crate) fn derive(&mut self) {
        let sums = &self.totals.by_rate;
        let total = |part: fn(&RateSum) -> Option<Decimal>| {
            (!sums.is_empty()).then(|| crate::money::round(sums.iter().filter_map(part).sum()))
        };
        self.totals.net = total(|sum| sum.net);
        self.totals.vat = total(|sum| sum.vat);
        self.totals.due = self.amount_due();
        let mut rates = self.lines.iter().filter_map(|line| line.exchange_rate).chain(self.advance_exchange_rate);
        self.exchange_rate = rates.next().filter(|first| rates.all(|rate| rate == *first));
    }
}
