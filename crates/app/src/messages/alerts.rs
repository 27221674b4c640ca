//! What each alert says has happened, and what it says to do.

use sluza_domain::ReasonCode;
use sluza_domain::alerts::{AlertCondition, AlertKind, Stage, UncorrectedRefund};
use sluza_invoice::in_warsaw;
use sluza_ksef::Group;

use super::completeness::stall;
use super::{Audience, Channel, Language, Wording};

pub fn summary(AlertCondition { kind, cause, subjects }: &AlertCondition, language: Language) -> String {
    let count: usize = subjects.iter().map(|subject| subject.count).sum();
    let invoices = language.invoices(count);
    let to = Audience { language, channel: Channel::Dashboard };
    let code: Option<ReasonCode> = cause.parse().ok();
    let why = code.map(|code| code.words(to)).unwrap_or_default();
    let group = cause.parse::<Group>().map_or_else(|_| cause.clone(), |group| group.words(to));
    let at = subjects.iter().filter_map(|subject| subject.at).min().map(in_warsaw);
    let show = |format: &str| at.as_ref().map(|at| at.strftime(format).to_string()).unwrap_or_default();
    let (day, time) = (show("%Y-%m-%d"), show("%H:%M"));
    let (english, polish) = match kind {
        AlertKind::InvoiceBlocked => (format!("Blocked: {invoices}. {why}"), format!("Zablokowane: {invoices}. {why}")),
        AlertKind::InvoiceRejected => (format!("Rejected: {invoices}. {why}"), format!("Odrzucone: {invoices}. {why}")),
        AlertKind::FileRefused => {
            let files = language.files(count);
            (
                format!("Refused by the inbox: {files}. {why}"),
                format!("Nieprzyjęte z folderu wejściowego: {files}. {why}"),
            )
        }
        AlertKind::UnusedStore => (
            "A SQLite store that is no longer used has unfiled invoices".into(),
            "W nieużywanej już bazie SQLite zostały niewysłane faktury".into(),
        ),
        AlertKind::DeadlineNear => (
            format!("Not filed yet, with a legal deadline of {day}: {invoices}"),
            format!("Ustawowy termin wysyłki upływa {day}: {invoices}"),
        ),
        AlertKind::DeadlineMissed => (
            format!("Not filed by the legal deadline: {invoices}. The earliest deadline was {day}"),
            format!("Po ustawowym terminie wysyłki: {invoices}. Najwcześniejszy termin minął {day}"),
        ),
        AlertKind::DiskFull if cause == "inbox" => {
            ("The inbox's disk is full".into(), "Dysk folderu wejściowego jest pełny".into())
        }
        AlertKind::DiskFull => ("The database's disk is full".into(), "Dysk bazy danych jest pełny".into()),
        AlertKind::DiskLow if cause == "inbox" => {
            ("The inbox's disk is nearly full".into(), "Kończy się miejsce na dysku folderu wejściowego".into())
        }
        AlertKind::DiskLow => {
            ("The database's disk is nearly full".into(), "Kończy się miejsce na dysku bazy danych".into())
        }
        AlertKind::StoreFailing => ("The database takes no writes".into(), "Baza danych nie przyjmuje zapisów".into()),
        AlertKind::InboxFailing => {
            ("The inbox cannot be processed".into(), "Nie można przetworzyć folderu wejściowego".into())
        }
        AlertKind::CredentialUnusable if cause == ReasonCode::LoginFailed.name() => {
            ("KSeF denies one node's credential".into(), "KSeF odrzuca dane logowania jednego z węzłów".into())
        }
        AlertKind::CredentialUnusable if !cause.is_empty() => {
            ("An offline certificate cannot be used".into(), "Nie można użyć certyfikatu offline".into())
        }
        AlertKind::CredentialUnusable => {
            ("A credential cannot be used".into(), "Nie można użyć danych logowania".into())
        }
        AlertKind::KsefUnreachable => ("KSeF is not answering".into(), "KSeF nie odpowiada".into()),
        AlertKind::FiledInvoiceVoided => (
            format!("Invoice {cause} was voided in Stripe, but KSeF has it"),
            format!("Faktura {cause} została unieważniona w Stripe, ale jest już w KSeF"),
        ),
        AlertKind::OtherInvoiceVoided => (
            format!("Invoice {cause} was voided in Stripe, but had been issued without Sluza"),
            format!("Faktura {cause} została unieważniona w Stripe, ale wystawiono ją poza Sluzą"),
        ),
        AlertKind::ForeignSale => (
            format!("KSeF has sales that Sluza did not file: {invoices} since {day} {time}"),
            format!("W KSeF jest sprzedaż, której Sluza nie wysłała: {invoices} od {day} {time}"),
        ),
        AlertKind::RefundNotCorrected => {
            let (invoice, amount) = UncorrectedRefund::in_cause(cause);
            (
                format!("{amount} of invoice {invoice} was refunded in Stripe without a credit note"),
                format!("W Stripe zwrócono {} z faktury {invoice} bez noty kredytowej", amount.replace('.', ",")),
            )
        }
        AlertKind::CreditOfVoidedInvoice => (
            format!("Correction {cause} credits unused time of an invoice that was voided in Stripe"),
            format!("Korekta {cause} zwraca niewykorzystany okres z faktury, którą unieważniono w Stripe"),
        ),
        AlertKind::WriteBackRefused => (
            format!("Stripe refused the KSeF numbers of {invoices}. It answered {cause}"),
            format!("Stripe nie przyjął numerów KSeF: {invoices}. Odpowiedź: „{cause}”"),
        ),
        AlertKind::OutcomeUnknown => (
            format!("No known outcome for {invoices} since {day} {time}"),
            format!("Wynik wysyłki nieznany od {day} {time}: {invoices}"),
        ),
        AlertKind::QueueAgeing => {
            let queue = match cause.parse() {
                Ok(Stage::Send) => "do wysłania",
                Ok(Stage::Status) => "po wynik z KSeF",
                Ok(Stage::WriteBack) => "do zapisu w Stripe",
                Ok(Stage::Export) => "eksportów",
                _ => "do pobrania",
            };
            (
                format!("The {cause} queue is ageing: {count} waiting, the oldest since {day} {time}"),
                format!("Rosną opóźnienia w kolejce {queue}. Oczekujące: {count}, najstarsza od {day} {time}"),
            )
        }
        AlertKind::SyncStalled => {
            let why = code.map(|code| stall(code, to)).unwrap_or_default();
            (format!("The archive is not being updated. {why}"), format!("Archiwum nie jest aktualizowane. {why}"))
        }
        AlertKind::LongPauses => (
            format!("KSeF has paused {group} for over a minute {count} times within an hour"),
            format!("KSeF wstrzymał wywołania {group} na ponad minutę {count} razy w ciągu godziny"),
        ),
        AlertKind::BudgetRunningOut if subjects.iter().any(|subject| subject.at.is_none()) => (
            format!("The hourly budget of {group} is too small for the invoices that are waiting"),
            format!("Godzinowy budżet {group} nie wystarcza dla oczekujących faktur"),
        ),
        AlertKind::BudgetRunningOut => (
            format!("At this pace the hourly budget of {group} is used up by {time}"),
            format!("W tym tempie godzinowy budżet {group} wyczerpie się do {time}"),
        ),
        AlertKind::CertificateExpiring => {
            (format!("The certificate {cause} expires on {day}"), format!("Certyfikat {cause} wygasa {day}"))
        }
        AlertKind::TokenExpiring => (format!("A KSeF token expires on {day}"), format!("Token KSeF wygasa {day}")),
        AlertKind::UpgradeNeeded => (
            format!("KSeF answered 410 to the call {cause}, so it may have withdrawn it"),
            format!("KSeF odpowiedział kodem 410 na wywołanie `{cause}`, więc mógł je wycofać"),
        ),
        AlertKind::KsefNotice => (format!("KSeF sent a notice. {cause}"), format!("KSeF przesłał komunikat. {cause}")),
    };
    language.pick(english, polish)
}

pub fn action(kind: AlertKind, language: Language) -> &'static str {
    let (english, polish) = match kind {
        AlertKind::DiskFull => (
            "Nothing new can be stored. Free some space, and work resumes by itself.",
            "Nie można zapisać nic nowego. Zwolnij miejsce, a praca wznowi się sama.",
        ),
        AlertKind::DiskLow => (
            "Free some space or enlarge the disk, before filing stops.",
            "Zwolnij miejsce lub powiększ dysk, zanim wysyłka się zatrzyma.",
        ),
        AlertKind::StoreFailing | AlertKind::InboxFailing => (
            "The log has the cause. Once that is fixed, work resumes by itself.",
            "Przyczyna jest w logu. Po jej usunięciu praca wznowi się sama.",
        ),
        AlertKind::InvoiceBlocked => (
            "Read the reason on the invoice, fix the cause, and retry it. Do not issue it again.",
            "Przeczytaj powód przy fakturze, usuń przyczynę i ponów. Nie wystawiaj jej drugi raz.",
        ),
        AlertKind::InvoiceRejected => (
            "They are not issued. Fix each and send it again, or dismiss it.",
            "Nie są wystawione. Popraw każdą i wyślij ponownie albo oznacz jako załatwioną.",
        ),
        AlertKind::FileRefused => (
            "They are in the inbox's `failed` folder. Fix each and put it in the inbox again, or dismiss it.",
            "Są w podfolderze `failed`. Popraw każdy plik i włóż go ponownie albo oznacz jako załatwiony.",
        ),
        AlertKind::UnusedStore => (
            "Nothing files them. Take `database_url` out of the settings until they are filed or cancelled.",
            "Nic ich nie wyśle. Usuń `database_url` z ustawień, dopóki nie zostaną wysłane lub anulowane.",
        ),
        AlertKind::DeadlineNear => (
            "Fix what is blocked, and replace what is rejected. \
             If a failure is announced, see that `sluza outage list` has it.",
            "Usuń przyczyny blokad, a do odrzuconych faktur wyślij korekty techniczne. \
             Jeśli ogłoszono awarię, sprawdź `sluza outage list`.",
        ),
        AlertKind::DeadlineMissed => (
            "KSeF still takes them, and Sluza keeps trying. Fix what delays them, and tell your accountant.",
            "KSeF nadal je przyjmie, a Sluza ponawia próby. Usuń przeszkodę i powiadom księgowość.",
        ),
        AlertKind::CredentialUnusable => (
            "`sluza doctor` names the fault. Fix it, then retry the blocked invoices or send Sluza SIGHUP.",
            "`sluza doctor` wskaże błąd. Usuń go, a potem ponów zablokowane faktury albo wyślij Sluzie SIGHUP.",
        ),
        AlertKind::KsefUnreachable => (
            "Invoices are safe in the queue. Check your network and the ministry's announcements.",
            "Faktury bezpiecznie czekają w kolejce. Sprawdź sieć i komunikaty ministerstwa.",
        ),
        AlertKind::FiledInvoiceVoided => (
            "KSeF cannot withdraw it. If the sale did not happen or a revision replaces it, have Sluza correct it to \
             zero, on its page or with `sluza stripe correct`.",
            "Nie można jej wycofać z KSeF. Jeśli sprzedaż nie doszła do skutku albo zastępuje ją nowa wersja, zleć \
             korektę do zera na jej stronie lub poleceniem `sluza stripe correct`.",
        ),
        AlertKind::OtherInvoiceVoided => (
            "Sluza does not know what is left of it. If the sale did not happen or a revision replaces it, correct it.",
            "Sluza nie wie, ile z niej zostało. Jeśli sprzedaży nie było albo zastępuje ją nowa wersja, skoryguj ją.",
        ),
        AlertKind::ForeignSale => (
            "`sluza verify` names them. If no other program of yours and no buyer issued them, revoke the credentials.",
            "`sluza verify` je wskaże. Jeśli nie wystawił ich Twój inny program ani nabywca, \
             unieważnij dane logowania.",
        ),
        AlertKind::RefundNotCorrected => (
            "KSeF still has the whole sale. Issue a credit note for the refund in Stripe, and Sluza files it.",
            "W KSeF nadal jest cała sprzedaż. Wystaw w Stripe notę kredytową do tego zwrotu, a Sluza ją wyśle.",
        ),
        AlertKind::CreditOfVoidedInvoice => (
            "Stripe still takes that credit off a later bill, which KSeF has in full. Correct the later invoice.",
            "Stripe nadal odlicza ten zwrot od późniejszej faktury, a KSeF ma ją w pełnej kwocie. Skoryguj ją.",
        ),
        AlertKind::WriteBackRefused => (
            "They are filed. Fix the API key or its permissions, then run `sluza stripe backfill`.",
            "Faktury są w KSeF. Popraw klucz API lub jego uprawnienia i uruchom `sluza stripe backfill`.",
        ),
        AlertKind::OutcomeUnknown => (
            "Do not send them another way. If it lasts, give KSeF's support the references in the timeline.",
            "Nie wysyłaj ich inną drogą. Jeśli to potrwa, przekaż pomocy KSeF numery referencyjne z historii.",
        ),
        AlertKind::QueueAgeing => (
            "The context's page says what it waits for. If that is quota, slow the producers down or use batches.",
            "Strona podatnika pokazuje, na co czeka. Jeśli na limit, spowolnij źródła lub wysyłaj wsadowo.",
        ),
        AlertKind::SyncStalled => (
            "Filing is not affected. `sluza sync` tries again at once, and names the cause.",
            "Nie wpływa to na wysyłkę. `sluza sync` ponowi próbę od razu i poda przyczynę.",
        ),
        AlertKind::LongPauses => (
            "Another program is probably using this quota. Find it, or raise the headroom.",
            "Prawdopodobnie z tego limitu korzysta inny program. Znajdź go albo zwiększ zapas (`headroom`).",
        ),
        AlertKind::BudgetRunningOut => (
            "Slow the producers down, or let them use batches instead of mode=online. Calls will wait, not fail.",
            "Spowolnij źródła albo pozwól im wysyłać wsadowo zamiast interaktywnie. Wywołania poczekają.",
        ),
        AlertKind::CertificateExpiring => (
            "Get a new one from the ministry's portal, replace the files, and send Sluza SIGHUP.",
            "Pobierz nowy z portalu ministerstwa, podmień pliki i wyślij Sluzie SIGHUP.",
        ),
        AlertKind::TokenExpiring => (
            "Make a new token or, better, get a certificate. Replace it, and send Sluza SIGHUP.",
            "Wygeneruj nowy token albo, lepiej, pobierz certyfikat. Podmień go i wyślij Sluzie SIGHUP.",
        ),
        AlertKind::UpgradeNeeded => {
            ("Upgrade Sluza, then retry what is blocked.", "Zaktualizuj Sluzę, a potem ponów zablokowane faktury.")
        }
        AlertKind::KsefNotice => (
            "It may announce a change of the API. Check whether a newer Sluza covers it.",
            "Może zapowiadać zmianę API. Sprawdź, czy uwzględnia ją nowsza wersja Sluzy.",
        ),
    };
    language.pick(english, polish)
}
