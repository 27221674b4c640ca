//! FA_RR: the invoice that a buyer issues for a flat-rate farmer. It is read for display and for its facts.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::spec::*;
use super::*;

codes! {
    FarmerInvoiceType { Original = "farmer" "VAT_RR", Correction = "farmer_correction" "KOR_VAT_RR", }
    FarmerCorrectionEffect {
        OriginalDate = "original_date" "1", CorrectionDate = "correction_date" "2", OtherDate = "other_date" "3",
        RefundDate = "refund_date" "4",
    }
    FarmerPaymentMethod { Transfer = "transfer" "1", }
}

records! {
    FarmerInvoice {
        created_at: Option<String> = "Naglowek/DataWytworzeniaFa", time(EARLIEST_CREATION);
        system: Option<String> = "Naglowek/SystemInfo", TEXT;
        /// The farmer.
        seller: Option<FarmerParty> = "Podmiot1", RECORD;
        buyer: Option<FarmerParty> = "Podmiot2", RECORD;
        third_parties: Vec<ThirdParty> = "Podmiot3", RECORD;
        currency: Option<String> = "FakturaRR/KodWaluty", CURRENCY;
        issue_place: Option<String> = "FakturaRR/P_1M", TEXT;
        purchase_date: Option<Date> = "FakturaRR/P_4A", DATE;
        issue_date: Option<Date> = "FakturaRR/P_4B", DATE;
        number: Option<String> = "FakturaRR/P_4C", TEXT;
        totals: FarmerTotals = "FakturaRR", RECORD;
        r#type: Option<FarmerInvoiceType> = "FakturaRR/RodzajFaktury", CODE;
        reason: Option<String> = "FakturaRR/PrzyczynaKorekty", TEXT;
        correction_effect: Option<FarmerCorrectionEffect> = "FakturaRR/TypKorekty", CODE;
        corrects: Vec<CorrectedInvoice> = "FakturaRR/DaneFaKorygowanej", RECORD;
        right_number: Option<String> = "FakturaRR/NrFaKorygowany", TEXT;
        seller_before: Option<FarmerParty> = "FakturaRR/Podmiot1K", RECORD;
        buyer_before: Option<FarmerParty> = "FakturaRR/Podmiot2K", RECORD;
        payment_documents: Vec<PaymentDocument> = "FakturaRR/DokumentZaplaty", RECORD;
        notes: Vec<Note> = "FakturaRR/DodatkowyOpis", RECORD;
        lines: Vec<FarmerLine> = "FakturaRR/FakturaRRWiersz", RECORD;
        adjustments: Option<Adjustments> = "FakturaRR/Rozliczenie", RECORD;
        payment: Option<FarmerPayment> = "FakturaRR/Platnosc", RECORD;
        footer: Option<Footer> = "Stopka", RECORD;
    }

    FarmerParty {
        nip: Option<String> = "DaneIdentyfikacyjne/NIP", NIP;
        name: Option<String> = "DaneIdentyfikacyjne/Nazwa", LONG_TEXT;
        address: Option<Address> = "Adres", RECORD;
        mailing_address: Option<Address> = "AdresKoresp", RECORD;
        contacts: Vec<Contact> = "DaneKontaktowe", RECORD;
        supplier_number: Option<String> = "NrKontrahenta", TEXT;
        status: Option<TaxpayerStatus> = "StatusInfoPodatnika", CODE;
    }

    FarmerTotals {
        net: Option<Decimal> = "P_11_1", AMOUNT;
        net_pln: Option<Decimal> = "P_11_1W", AMOUNT;
        /// The flat-rate refund of tax.
        refund: Option<Decimal> = "P_11_2", AMOUNT;
        refund_pln: Option<Decimal> = "P_11_2W", AMOUNT;
        gross: Option<Decimal> = "P_12_1", AMOUNT;
        gross_pln: Option<Decimal> = "P_12_1W", AMOUNT;
        gross_in_words: Option<String> = "P_12_2", TEXT;
    }

    PaymentDocument {
        number: Option<String> = "NrDokumentu", TEXT;
        date: Option<Date> = "DataDokumentu", PAYMENT_DATE;
    }

    FarmerLine {
        number: Option<Decimal> = "NrWierszaFa", ORDINAL;
        id: Option<String> = "UU_ID", TEXT;
        purchase_date: Option<Date> = "P_4AA", DATE;
        name: Option<String> = "P_5", TEXT;
        gtin: Option<String> = "GTIN", TEXT;
        pkwiu: Option<String> = "PKWiU", TEXT;
        cn: Option<String> = "CN", TEXT;
        unit: Option<String> = "P_6A", TEXT;
        quantity: Option<Decimal> = "P_6B", QUANTITY;
        quality: Option<String> = "P_6C", TEXT;
        net_price: Option<Decimal> = "P_7", PRICE;
        net_value: Option<Decimal> = "P_8", AMOUNT;
        refund_rate: Option<Decimal> = "P_9", PERCENT;
        refund: Option<Decimal> = "P_10", AMOUNT;
        gross_value: Option<Decimal> = "P_11", AMOUNT;
        before_correction: bool = "StanPrzed", MARKER;
        exchange_rate: Option<Decimal> = "KursWaluty", EXCHANGE_RATE;
    }

    FarmerPayment {
        method: Option<FarmerPaymentMethod> = "FormaPlatnosci", CODE;
        other_method: Option<String> = "OpisPlatnosci", TEXT.after("PlatnoscInna");
        farmer_accounts: Vec<Account> = "RachunekBankowy1", RECORD;
        buyer_accounts: Vec<Account> = "RachunekBankowy2", RECORD;
        payment_id: Option<String> = "IPKSeF", TEXT;
        link: Option<String> = "LinkDoPlatnosci", LONG_TEXT;
    }
}

impl FarmerInvoice {
    pub fn amount_due(&self) -> Option<Decimal> {
        let gross = self.totals.gross?;
        Some(self.adjustments.as_ref().map_or(gross, |adjustments| adjustments.applied_to(gross)))
    }
}
