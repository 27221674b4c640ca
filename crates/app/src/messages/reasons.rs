//! A headline for each reason code. It quotes nothing of an invoice, so it may go in a log or an alert.

use sluza_domain::ReasonCode;
use sluza_invoice::FindingCode;

use super::{Audience, Wording};

impl Wording for ReasonCode {
    fn words(&self, to: Audience) -> String {
        let (english, polish) = match self {
            Self::LoginFailed => ("The context cannot log in to KSeF", "Podatnik nie może zalogować się do KSeF"),
            Self::Forbidden | Self::NoPermission => ("The login may not file this", "Brak uprawnień do wystawiania"),
            Self::AdminOnly => ("This needs an admin key", "Wymagany klucz administratora"),
            Self::InSettingsFile => ("The context is in the settings file", "Podatnik jest w pliku ustawień"),
            Self::Conflict => ("It conflicts with what is stored", "Konflikt z zapisanymi danymi"),
            Self::NotErasable => ("It cannot be erased yet", "Nie można jeszcze usunąć danych"),
            Self::InvalidCredential => ("The credential cannot be used", "Nie można użyć certyfikatu lub tokenu"),
            Self::NoEncryptionKey => ("The encryption key is missing", "Brak klucza szyfrującego"),
            Self::NoCertificate => ("A call about a certificate failed", "Operacja na certyfikacie się nie udała"),
            Self::StoredBytesChanged => ("The stored document has changed", "Zapisany dokument został zmieniony"),
            Self::InvalidCollectiveId => {
                ("These invoices cannot share an identifier", "Tych faktur nie można połączyć")
            }
            Self::KsefCallFailed => ("The call to KSeF failed", "Wywołanie KSeF się nie udało"),
            Self::Refused => ("KSeF refused the call", "KSeF odrzucił wywołanie"),
            Self::RateLimited => ("KSeF kept answering 429", "KSeF wielokrotnie odpowiedział kodem 429"),
            Self::TimeBudget => ("Not sent within 24 hours", "Nie udało się wysłać przez 24 godziny"),
            Self::AttemptsExhausted => ("Five attempts failed at KSeF", "Pięć prób zakończyło się błędem KSeF"),
            Self::UnknownStatus => ("KSeF gave an unknown status", "KSeF zwrócił nieznany status"),
            Self::NoResult => ("KSeF has given no result for 24 hours", "KSeF nie podał wyniku od 24 godzin"),
            Self::DuplicateUnverified => (
                "KSeF holds this number, perhaps for another invoice",
                "KSeF ma już ten numer, być może dla innej faktury",
            ),
            Self::SessionNotAccessible => (
                "The session of an earlier credential cannot be read",
                "Brak dostępu do sesji otwartej poprzednimi danymi logowania",
            ),
            Self::ResultUnproven => {
                ("KSeF's result for its session does not add up", "Wynik sesji w KSeF jest niespójny")
            }
            Self::NotStorable => ("The database cannot hold it", "Baza danych nie może jej zapisać"),
            Self::OriginalBlocked => ("The corrected invoice is blocked", "Faktura korygowana jest zablokowana"),
            Self::NumberConflict => ("Another invoice holds this number", "Numer jest zajęty przez inną fakturę"),
            Self::AttachmentNotAllowed => ("Attachments are not allowed", "Załączniki nie są dozwolone"),
            Self::InvalidInvoice => ("KSeF found the invoice invalid", "KSeF uznał fakturę za nieprawidłową"),
            Self::NoContext => ("No context can file it", "Żaden podatnik nie może jej wysłać"),
            Self::NoOfflineCertificate => {
                ("There is no usable offline certificate", "Brak ważnego certyfikatu offline")
            }
            Self::NotReplaceable => {
                ("It cannot be that technical correction", "Ten plik nie może być korektą techniczną wskazanej faktury")
            }
            Self::IdempotencyKeyReused => {
                ("The idempotency key is already used", "Klucz idempotencji został już użyty")
            }
            Self::BadRequest => ("The request is wrong", "Żądanie jest błędne"),
            Self::NotFound => ("It was not found", "Nie znaleziono"),
            Self::ReadOnly | Self::OperatorOnly => ("This key may not do that", "Ten klucz na to nie pozwala"),
            Self::NotBlocked => ("It cannot be retried", "Nie można ponowić wysyłki"),
            Self::NotRejected => ("It is not rejected", "Nie jest odrzucona"),
            Self::TooLate => ("It is too late to cancel it", "Jest za późno na anulowanie"),
            Self::NotAccepted => ("It is not accepted", "Nie została przyjęta"),
            Self::NotConverted => ("It has no XML yet", "Nie ma jeszcze pliku XML"),
            Self::NoQrCode => ("It has no such QR code", "Nie ma takiego kodu QR"),
            Self::UpoUnavailable => ("The UPO is not available now", "UPO jest teraz niedostępne"),
            Self::BadSignature => ("The signature is wrong", "Podpis jest błędny"),
            Self::ExportFailing => ("Exports keep failing", "Eksporty kończą się błędem"),
            Self::ExportStuck => ("KSeF finishes no export", "KSeF nie kończy eksportów"),
            Self::CursorStuck => {
                ("Too many invoices share one storage time", "Zbyt wiele faktur ma ten sam czas zapisu")
            }
            Self::MarkStalled => ("KSeF's high-water mark does not move", "KSeF nie udostępnia nowszych faktur"),
            Self::DataMissing => {
                ("KSeF sent damaged data for some invoices", "KSeF przesłał uszkodzone dane części faktur")
            }
            Self::RoleNotAllowed => ("The context cannot have this role", "Podatnik nie może mieć tej roli"),
            Self::TestMode => ("It is from Stripe's test mode", "Pochodzi z trybu testowego Stripe"),
            Self::Consumer => ("The buyer is a consumer", "Nabywca jest konsumentem"),
            Self::OtherIssuer => ("A connected account issued it", "Wystawiło ją połączone konto"),
            Self::NotFinalized => ("It is not finalised", "Nie jest sfinalizowana"),
            Self::Incomplete => ("Some of its lines are missing", "Brakuje części pozycji"),
            Self::InvalidBuyer => ("The buyer's data is wrong", "Dane nabywcy są błędne"),
            Self::InvalidAmount => ("An amount is out of range", "Kwota jest poza zakresem"),
            Self::NoDescription => ("A line has no description", "Pozycja nie ma opisu"),
            Self::NegativeTotal => ("Its total is negative", "Kwota ogółem jest ujemna"),
            Self::UnsupportedCurrency => ("Its currency does not fit FA(3)", "Waluta nie pasuje do FA(3)"),
            Self::UnsupportedTax | Self::TotalsDiffer => ("Its tax does not fit FA(3)", "Podatek nie pasuje do FA(3)"),
            Self::TaxUndecided => ("A setting must decide the VAT rate", "Stawkę VAT musi rozstrzygnąć ustawienie"),
            Self::NoExemptionBasis => ("The basis of the exemption is not set", "Nie podano podstawy zwolnienia"),
            Self::NoOriginal => ("The credit note names no invoice", "Nota kredytowa nie wskazuje faktury"),
            Self::NoOriginalNumber => {
                ("The corrected invoice has no KSeF number yet", "Faktura korygowana nie ma jeszcze numeru KSeF")
            }
            Self::OriginalSkipped => ("The corrected invoice was skipped", "Faktura korygowana została pominięta"),
            Self::NoExchangeRate => ("Sluza is waiting for NBP's rate", "Oczekiwanie na kurs NBP"),
            Self::NoApiKey | Self::StripeUnavailable => ("Stripe's API cannot be used", "Nie można użyć API Stripe"),
            Self::StripeRefused => ("Stripe refused a call", "Stripe odrzucił wywołanie"),
            Self::Unpaid => ("It is not paid yet", "Nie jest jeszcze opłacona"),
            Self::BeforeKsef => ("It is from before KSeF", "Pochodzi sprzed rozpoczęcia korzystania z KSeF"),
            Self::ZeroTotal => ("Its total is zero", "Kwota ogółem wynosi zero"),
            Self::OnlyCredits => ("It is filed as corrections", "Trafia do KSeF w postaci korekt"),
            Self::OriginalVoided => ("The corrected invoice was voided", "Faktura korygowana została unieważniona"),
            Self::NothingLeft => ("Nothing is left to correct", "Nie ma już czego korygować"),
            Self::NotVoided => ("It needs no correction for a void", "Nie wymaga korekty anulującej"),
            Self::File(FindingCode::FutureDate) => {
                ("Its date of issue is in the future", "Data wystawienia jest w przyszłości")
            }
            Self::File(_) => ("The invoice did not pass Sluza's checks", "Faktura nie przeszła kontroli w Sluzie"),
        };
        to.language.pick(english, polish).to_owned()
    }
}
