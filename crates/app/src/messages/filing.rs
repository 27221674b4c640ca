//! What has become of an invoice, or of one attempt to file it.

use sluza_domain::FilingMessage;
use sluza_ksef::ForbiddenReason;

use super::{Audience, Wording};

impl Wording for FilingMessage {
    fn words(&self, to: Audience) -> String {
        let again = || say!(to, "To try again, {retry}", "Aby spróbować ponownie, {retry}", retry = to.retry());
        match self {
            Self::StoredBytesChanged => say!(
                to,
                "its stored bytes no longer match their hash, so the store is damaged or was changed outside Sluza. \
                 Submit the original file again, or restore a backup",
                "zapisana treść nie zgadza się już ze swoim skrótem, więc baza jest uszkodzona albo zmieniono ją \
                 poza Sluzą. Prześlij ponownie oryginalny plik albo przywróć kopię zapasową"
            ),
            Self::LoginFailed { why } => say!(
                to,
                "{why}. When that is fixed, {retry}",
                "{why}. Po usunięciu przyczyny {retry}",
                why = why.words(to),
                retry = to.retry_all()
            ),
            Self::Forbidden { reason: ForbiddenReason::MissingPermissions, text } => say!(
                to,
                "this login may not file here (403 {text}). Give it the InvoiceWrite permission, then {retry}",
                "te dane logowania nie pozwalają tu wysyłać faktur (403 {text}). Nadaj uprawnienie InvoiceWrite, \
                 a potem {retry}",
                retry = to.retry_all()
            ),
            Self::Forbidden { reason, text } => say!(
                to,
                "{why} (403 {text}). When that is fixed, {retry}",
                "{why} (403 {text}). Po usunięciu przyczyny {retry}",
                why = reason.words(to),
                retry = to.retry_all()
            ),
            Self::RateLimited { times } => say!(
                to,
                "KSeF answered 429 to this send {times} times; another program may be using the quota. {again}",
                "KSeF {times} razy odpowiedział na tę wysyłkę kodem 429; z limitu może korzystać inny program. {again}",
                again = again()
            ),
            Self::Refused { last } => format!("{}. {}", last.words(to), again()),
            Self::TimeBudgetUsed { last } => say!(
                to,
                "it could not be sent to KSeF for 24 hours. The last error: {last}. {again}",
                "przez 24 godziny nie udało się wysłać jej do KSeF. Ostatni błąd: {last}. {again}",
                last = last.words(to),
                again = again()
            ),
            Self::AttemptsExhausted { attempts, last } => say!(
                to,
                "{attempts} attempts did not file it. The last one: {last}. To allow {attempts} more, {retry}",
                "{attempts} prób się nie powiodło. Ostatnia: {last}. Aby zezwolić na {attempts} kolejnych, {retry}",
                last = last.words(to),
                retry = to.retry()
            ),
            Self::Status { status, text } => format!("status {status}: {text}"),
            Self::AbsentFromSession { status, text } => say!(
                to,
                "it is not in its session, whose last status is {status}: {text}",
                "nie ma jej w sesji, której ostatni status to {status}: {text}"
            ),
            Self::Rejected { status, text } => say!(
                to,
                "KSeF rejected it with status {status}: {text}",
                "KSeF odrzucił ją ze statusem {status}: {text}"
            ),
            Self::UnknownStatus { status, text } => say!(
                to,
                "KSeF ended it with status {status}: {text}. Sluza does not know that status. To send it again, \
                 {retry}",
                "KSeF nadał jej status {status}: {text}. Sluza nie zna tego statusu. Aby wysłać ją ponownie, {retry}",
                retry = to.retry()
            ),
            Self::NoResult => say!(
                to,
                "KSeF has given no result for 24 hours. Sluza keeps asking, and does not send it again before it knows",
                "KSeF od 24 godzin nie podał wyniku. Sluza nadal o niego pyta i do tego czasu nie wyśle faktury \
                 ponownie"
            ),
            Self::ResultUnproven { counted, listed } => say!(
                to,
                "KSeF's finished session shows no acceptance of it, but counts {counted} invoices and lists {listed}, \
                 so that is no proof. To send it again, {retry}. If KSeF has it after all, Sluza takes its number \
                 from the status 440",
                "zakończona sesja KSeF nie wykazuje jej przyjęcia, ale licznik faktur ({counted}) nie zgadza się z \
                 listą ({listed}), więc nie jest to dowód. Aby wysłać ją ponownie, {retry}. Jeśli KSeF jednak ją ma, \
                 Sluza odczyta jej numer ze statusu 440",
                retry = to.retry()
            ),
            Self::SentAgainUnproven => say!(
                to,
                "its session's count and listing disagreed, and an operator chose to send it again",
                "licznik i lista faktur w sesji były niezgodne, więc operator zdecydował o ponownej wysyłce"
            ),
            Self::SenderStopped => {
                say!(to, "the sending process stopped", "proces, który ją wysyłał, zatrzymał się przed odpowiedzią")
            }
            Self::SubmittedAgain => {
                say!(to, "it was rejected, and submitted again", "została odrzucona i przekazana ponownie")
            }
            Self::OriginalBlocked => say!(
                to,
                "the invoice that it corrects is blocked or needs a technical correction; it is sent after that one",
                "faktura korygowana jest zablokowana lub wymaga korekty technicznej; \
                 ta korekta zostanie wysłana po niej"
            ),
            Self::SessionNotAccessible { last } => say!(
                to,
                "it was sent with an earlier credential, whose session this one may not read, and KSeF's metadata \
                 does not show it{last}. Grant this login the Introspection permission or put the earlier credential \
                 back, then {retry}. It is not sent again before its result is known",
                "wysłano ją z użyciem poprzednich danych logowania, a obecne nie mają dostępu do tamtej sesji; \
                 metadane KSeF jej nie pokazują{last}. Nadaj uprawnienie Introspection albo przywróć poprzednie dane \
                 logowania, a potem {retry}. Faktura nie zostanie wysłana ponownie, dopóki wynik nie będzie znany",
                last = last.as_ref().map(|last| format!(" ({})", last.words(to))).unwrap_or_default(),
                retry = to.retry()
            ),
            Self::FoundByMetadata => say!(
                to,
                "it was found in KSeF's metadata, since this login may not read the session of an earlier credential; \
                 its UPO needs the Introspection permission",
                "znaleziono ją w metadanych KSeF, bo obecne dane logowania nie mają dostępu do wcześniejszej sesji; \
                 pobranie UPO wymaga uprawnienia Introspection"
            ),
            Self::SameBytesInKsef => {
                say!(to, "KSeF already held exactly this file", "KSeF miał już dokładnie ten plik")
            }
            Self::OtherBytesInKsef { ksef_number } => say!(
                to,
                "KSeF holds another file under this seller, type and number: {ksef_number}. It may be this same \
                 invoice, exported at another time, so look at it before you give this one another number",
                "KSeF ma inny plik z tym sprzedawcą, rodzajem i numerem: {ksef_number}. \
                 Może to być ta sama faktura wyeksportowana w innym czasie, więc sprawdź ją, zanim zmienisz numer"
            ),
            Self::DuplicateNotNamed => say!(
                to,
                "KSeF already holds an invoice under this number and does not name it, \
                 so Sluza cannot tell whether it is this one",
                "KSeF ma już fakturę o tym numerze, ale jej nie wskazał, więc Sluza nie może ustalić, czy to ta sama"
            ),
            Self::DuplicateNotShown { ksef_number } => say!(
                to,
                "KSeF already holds {ksef_number} under this number and does not show it, \
                 so Sluza cannot tell whether it is this one",
                "KSeF ma już pod tym numerem fakturę {ksef_number}, ale jej nie pokazuje, \
                 więc Sluza nie może ustalić, czy to ta sama"
            ),
            Self::DuplicateNotReadable { ksef_number, last } => say!(
                to,
                "KSeF already holds {ksef_number} under this number. To tell whether it is this one, \
                 Sluza needs the InvoiceRead permission ({last})",
                "KSeF ma już pod tym numerem fakturę {ksef_number}. Aby ustalić, czy to ta sama, \
                 Sluza potrzebuje uprawnienia InvoiceRead ({last})",
                last = last.words(to)
            ),
        }
    }
}
