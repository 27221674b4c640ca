//! The UPO: KSeF's receipt for one invoice or for a session's.

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::spec::*;

records! {
    Receipt {
        receiver: Option<String> = "NazwaPodmiotuPrzyjmujacego", TEXT;
        session: Option<String> = "NumerReferencyjnySesji", TEXT;
        authentication: Option<ReceiptLogin> = "Uwierzytelnienie", RECORD;
        page: Option<Decimal> = "OpisPotwierdzenia/Strona", ORDINAL;
        pages: Option<Decimal> = "OpisPotwierdzenia/LiczbaStron", ORDINAL;
        first_document: Option<Decimal> = "OpisPotwierdzenia/ZakresDokumentowOd", ORDINAL;
        last_document: Option<Decimal> = "OpisPotwierdzenia/ZakresDokumentowDo", ORDINAL;
        document_count: Option<Decimal> = "OpisPotwierdzenia/CalkowitaLiczbaDokumentow", ORDINAL;
        schema: Option<String> = "NazwaStrukturyLogicznej", TEXT;
        form: Option<String> = "KodFormularza", TEXT;
        documents: Vec<ReceiptEntry> = "Dokument", RECORD;
    }

    ReceiptLogin {
        nip: Option<String> = "IdKontekstu/Nip", TEXT;
        internal_id: Option<String> = "IdKontekstu/IdWewnetrzny", TEXT;
        nip_and_eu_vat: Option<String> = "IdKontekstu/IdZlozonyVatUE", TEXT;
        peppol_id: Option<String> = "IdKontekstu/IdDostawcyUslugPeppol", TEXT;
        token: Option<String> = "NumerReferencyjnyTokenaKSeF", TEXT;
        login_hash: Option<String> = "SkrotDokumentuUwierzytelniajacego", TEXT;
    }

    ReceiptEntry {
        seller_nip: Option<String> = "NipSprzedawcy", TEXT;
        ksef_number: Option<String> = "NumerKSeFDokumentu", TEXT;
        number: Option<String> = "NumerFaktury", TEXT;
        issue_date: Option<Date> = "DataWystawieniaFaktury", DATE;
        sent_at: Option<String> = "DataPrzeslaniaDokumentu", TEXT;
        accepted_at: Option<String> = "DataNadaniaNumeruKSeF", TEXT;
        hash: Option<String> = "SkrotDokumentu", TEXT;
        mode: Option<String> = "TrybWysylki", TEXT;
    }
}
