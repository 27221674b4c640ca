//! What each alert says has happened, and what it says to do.

use sluza_domain::ReasonCode;
use sluza_domain::alerts::{AlertCondition, AlertKind, Stage};
use sluza_invoice::in_warsaw;

use super::{Audience, Channel, Language, Wording};

pub fn summary(AlertCondition { kind, cause, subjects }: &AlertCondition, language: Language) -> String {
    let count: usize = subjects.iter().map(|subject| subject.count).sum();
    let invoices = language.invoices(count);
    let reason = || {
        cause
            .parse::<ReasonCode>()
            .map(|code| code.words(Audience { language, channel: Channel::Dashboard }))
            .unwrap_or_default()
    };
    let at = subjects.iter().filter_map(|subject| subject.at).min().map(in_warsaw);
    let show = |format: &str| at.as_ref().map(|at| at.strftime(format).to_string()).unwrap_or_default();
    let (day, time) = (show("%Y-%m-%d"), show("%H:%M"));
    let (english, polish) = match kind {
        AlertKind::InvoiceBlocked => {
            let why = reason();
            (format!("Blocked: {invoices}. {why}"), format!("Zablokowane: {invoices}. {why}"))
        }
        AlertKind::DeadlineNear => (
            format!("Not filed yet, with a legal deadline of {day}: {invoices}"),
            format!("Ustawowy termin wysyłki upływa {day}: {invoices}"),
        ),
        AlertKind::DeadlineMissed => (
            format!("Not filed by the legal deadline of {day}: {invoices}"),
            format!("Ustawowy termin wysyłki minął {day}: {invoices}"),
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
            let why = match cause.as_str() {
                "forbidden" => {
                    language.pick("The login may not read invoices", "Brak uprawnień do przeglądania faktur").to_owned()
                }
                _ => reason(),
            };
            (format!("The archive is not being updated. {why}"), format!("Archiwum nie jest aktualizowane. {why}"))
        }
        AlertKind::LongPauses => (
            format!("KSeF has paused {cause} for over a minute {count} times within an hour"),
            format!("KSeF wstrzymał {cause} na ponad minutę {count} razy w ciągu godziny"),
        ),
        AlertKind::BudgetRunningOut => (
            format!("At this pace the hourly budget of {cause} is used up by {time}"),
            format!("W tym tempie godzinowy budżet {cause} wyczerpie się do {time}"),
        ),
        AlertKind::CertificateExpiring => {
            (format!("The certificate {cause} expires on {day}"), format!("Certyfikat {cause} wygasa {day}"))
        }
        AlertKind::TokenExpiring => (format!("A KSeF token expires on {day}"), format!("Token KSeF wygasa {day}")),
        AlertKind::UpgradeNeeded => (
            format!("KSeF answered 410 to the call {cause}, so it may have withdrawn it"),
            format!("KSeF odpowiedział kodem 410 na wywołanie {cause}, więc mógł je wycofać"),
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
            "`sluza doctor` names the fault. Fix it, then reload Sluza.",
            "`sluza doctor` wskaże błąd. Usuń go i przeładuj Sluzę.",
        ),
        AlertKind::KsefUnreachable => (
            "Invoices are safe in the queue. Check your network and the ministry's announcements.",
            "Faktury bezpiecznie czekają w kolejce. Sprawdź sieć i komunikaty ministerstwa.",
        ),
        AlertKind::FiledInvoiceVoided => (
            "An invoice cannot be withdrawn from KSeF. File a correction to zero.",
            "Faktury nie można wycofać z KSeF. Wystaw korektę do zera.",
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
            "Prawdopodobnie z tego limitu korzysta inny program. Znajdź go albo zwiększ zapas (headroom).",
        ),
        AlertKind::BudgetRunningOut => (
            "Slow the producers down, or let them use batches instead of mode=online. Calls will wait, not fail.",
            "Spowolnij źródła albo pozwól im wysyłać wsadowo zamiast mode=online. Wywołania poczekają.",
        ),
        AlertKind::CertificateExpiring => (
            "Get a new one from the ministry's portal, replace the files, and reload Sluza.",
            "Pobierz nowy z portalu ministerstwa, podmień pliki i przeładuj Sluzę.",
        ),
        AlertKind::TokenExpiring => (
            "Make a new token or, better, get a certificate. Replace the credential, and reload Sluza.",
            "Wygeneruj nowy token albo, lepiej, pobierz certyfikat. Zmień dane logowania i przeładuj Sluzę.",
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
