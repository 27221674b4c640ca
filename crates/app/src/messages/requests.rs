//! Why a caller's request is refused, and notes on how one was carried out.

use sluza_domain::sync::Role;
use sluza_domain::{ConflictAdvice, RequestMessage};
use sluza_invoice::in_warsaw;
use strum::VariantNames;

use super::{Audience, Channel, Wording, list};

fn field_in_polish(field: &str) -> &str {
    match field {
        "since" => "od",
        "before" => "przed",
        "due_since" => "termin od",
        "due_before" => "termin przed",
        "type" => "rodzaj",
        "state" => "stan",
        "reason_code" => "powód",
        "deadline" => "termin",
        "language" => "język",
        other => other,
    }
}

impl Wording for RequestMessage {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::NoContextForIssuer { issuer } => say!(
                to,
                "its issuer's NIP is {issuer}, and no context has it; add one to the settings, or {name_it}",
                "NIP wystawcy to {issuer}, a nie ma go żaden podatnik; dodaj podatnika w ustawieniach albo {name_it}",
                name_it = to.name_context()
            ),
            Self::NoContextOfKeyForIssuer { issuer } => say!(
                to,
                "its issuer's NIP is {issuer}, and this key has no context with that NIP",
                "NIP wystawcy to {issuer}, a ten klucz nie ma podatnika z takim NIP"
            ),
            Self::SeveralContextsForIssuer { issuer, contexts } => say!(
                to,
                "its issuer's NIP is {issuer}, and several contexts have it ({contexts}); {name_it}",
                "NIP wystawcy to {issuer}, a ma go kilku podatników ({contexts}); {name_it}",
                contexts = list(contexts),
                name_it = to.name_context()
            ),
            Self::ContextOfAnotherIssuer { issuer, context } => say!(
                to,
                "its issuer's NIP is {issuer}; only an operator's key may file it in the context {context}",
                "NIP wystawcy to {issuer}; za podatnika {context} może ją wysłać tylko klucz operatora"
            ),
            Self::CannotIssueOffline { context, why } => say!(
                to,
                "the context {context} cannot issue offline: {why}",
                "podatnik {context} nie może wystawiać offline: {why}",
                why = why.words(to)
            ),
            Self::NotIssuedOffline => say!(
                to,
                "it was not issued offline, since it has reached KSeF before, or may have",
                "nie wystawiono jej offline, bo dotarła lub mogła już dotrzeć do KSeF"
            ),
            Self::NumberTaken => say!(
                to,
                "this seller, type and number are taken",
                "faktura z tym sprzedawcą, rodzajem i numerem już istnieje"
            ),
            Self::NumberTakenBy { id, state, ksef_number, advice } => {
                let holder = match ksef_number {
                    Some(number) => say!(to, "KSeF number {number}", "numer KSeF {number}"),
                    None => say!(to, "which is {state}", "która jest {state}", state = state.words(to)),
                };
                say!(
                    to,
                    "another file with this seller, type and number came first: invoice {id}, {holder}. {advice}",
                    "wcześniej przekazano inny plik z tym sprzedawcą, rodzajem i numerem: faktura {id}, {holder}. \
                     {advice}",
                    advice = advice.words(to)
                )
            }
            Self::IdempotencyKeyReused { id, number } => say!(
                to,
                "this Idempotency-Key came first with another number, {number}, which is invoice {id}",
                "tego Idempotency-Key użyto wcześniej z innym numerem, {number}, czyli z fakturą {id}"
            ),
            Self::IdempotencyKeyHasOtherBytes => say!(
                to,
                "another file came first with this Idempotency-Key, and this one was not stored",
                "z tym Idempotency-Key przekazano wcześniej inny plik, a tego nie zapisano"
            ),
            Self::ReplacedNotFound => say!(
                to,
                "this seller has no invoice with the id that it should replace",
                "ten sprzedawca nie ma faktury o identyfikatorze wskazanym do zastąpienia"
            ),
            Self::ReplacedNotOffline => say!(
                to,
                "that invoice was not issued offline, so it needs no technical correction",
                "tamtej faktury nie wystawiono offline, więc nie wymaga korekty technicznej"
            ),
            Self::ReplacedStillInForce => say!(
                to,
                "that invoice is not rejected, or has a technical correction already",
                "tamta faktura nie jest odrzucona albo ma już korektę techniczną"
            ),
            Self::ReplacementStoredAlready => say!(
                to,
                "this file is stored already, as another invoice",
                "ten plik jest już zapisany jako inna faktura"
            ),
            Self::ReplacementUnchanged => {
                say!(to, "this file is the same as that invoice", "ten plik jest identyczny z tamtą fakturą")
            }
            Self::ReplacementIsAnotherInvoice => say!(
                to,
                "a technical correction must keep its original's type, number and date of issue",
                "korekta techniczna musi zachować rodzaj, numer i datę wystawienia oryginału"
            ),
            Self::ReadOnlyKey => say!(to, "this key may only read", "ten klucz pozwala tylko na odczyt"),
            Self::OperatorOnly => say!(to, "this needs an operator's key", "do tego potrzebny jest klucz operatora"),
            Self::NoSuchInvoice => say!(to, "there is no invoice with this id", "nie ma faktury o tym identyfikatorze"),
            Self::NoInvoiceWithName { name } => say!(
                to,
                "no invoice has the id or number {name:?}{see}",
                "żadna faktura nie ma identyfikatora ani numeru {name:?}{see}",
                see = to.see_command("sluza status")
            ),
            Self::SeveralInvoicesWithName { name, ids } => say!(
                to,
                "several invoices have the number {name:?}; name one by its id: {ids}",
                "kilka faktur ma numer {name:?}; wskaż jedną jej identyfikatorem: {ids}",
                ids = list(ids)
            ),
            Self::NoSuchContext { name } if to.channel == Channel::CommandLine => {
                say!(to, "there is no context {name:?}", "nie ma podatnika {name:?}")
            }
            // The answer must be the same for another key's context as for one that does not exist.
            Self::NoSuchContext { .. } => {
                say!(to, "this key has no such context", "ten klucz nie ma takiego podatnika")
            }
            Self::NotInArchive => say!(
                to,
                "the archive has no invoice with this KSeF number",
                "w archiwum nie ma faktury o tym numerze KSeF"
            ),
            Self::UnknownCursor => {
                say!(to, "cursor is not one that this key was given", "ten klucz nie otrzymał takiego kursora")
            }
            Self::NotRetryable { state } if to.channel == Channel::Api => say!(
                to,
                "the invoice is {state}; submit it again, with a new Idempotency-Key if it had one",
                "faktura jest {state}; przekaż ją ponownie, z nowym Idempotency-Key, jeśli go miała",
                state = state.words(to)
            ),
            Self::NotRetryable { state } => say!(
                to,
                "the invoice is {state}; to file it, send its file again",
                "faktura jest {state}; aby ją wysłać, przekaż jej plik ponownie",
                state = state.words(to)
            ),
            Self::NotDismissable { state } => say!(
                to,
                "the invoice is {state}, and only a rejected one can be dismissed",
                "faktura jest {state}, a jako załatwioną można oznaczyć tylko odrzuconą",
                state = state.words(to)
            ),
            Self::NoSuchRefusal => {
                say!(to, "there is no refused file with this id", "nie ma nieprzyjętego pliku o tym identyfikatorze")
            }
            Self::UnusedStoreHasWork { folder, unfiled } => say!(
                to,
                "database_url is set, so nothing works the SQLite store in {folder}, which has {invoices} still to \
                 file. Take database_url out until they are filed or cancelled",
                "ustawiono database_url, więc baza SQLite w {folder} nie jest używana, a zostały w niej faktury do \
                 wysłania ({unfiled}). Usuń database_url, dopóki nie zostaną wysłane lub anulowane",
                invoices = to.language.invoices(*unfiled)
            ),
            Self::UnusedStore { folder } => say!(
                to,
                "database_url is set, so the SQLite store in {folder} is not used, and its history is not shown",
                "ustawiono database_url, więc baza SQLite w {folder} nie jest używana, a jej historii tu nie widać"
            ),
            Self::UnusedStoreUnreadable { folder, cause } => say!(
                to,
                "database_url is set, and the SQLite store in {folder} may have unfiled invoices, but cannot be \
                 read: {cause}",
                "ustawiono database_url, a bazy SQLite w {folder}, która może mieć niewysłane faktury, nie można \
                 odczytać: {cause}",
                cause = to.cause(cause)
            ),
            Self::FormOutdated => say!(
                to,
                "nothing was done, since this form was opened under another login. Open the page again",
                "nic nie wykonano, bo formularz otwarto po zalogowaniu innym kluczem. Otwórz stronę ponownie"
            ),
            Self::ExportIsFiltered => say!(
                to,
                "filtered: it holds only the invoices that match a search, and not the whole month",
                "po filtrowaniu: zawiera tylko faktury pasujące do wyszukiwania, a nie cały miesiąc"
            ),
            Self::NotOneOf { field, choices } => say!(
                to,
                "{field} must be one of {choices}",
                "w polu „{name}” wybierz wartość z listy",
                name = field_in_polish(field)
            ),
            Self::NotATime { field } => say!(
                to,
                "{field} must be a day such as 2026-12-24, or a time with its offset",
                "w polu „{name}” podaj dzień, na przykład 2026-12-24",
                name = field_in_polish(field)
            ),
            Self::CannotCancelAccepted => {
                say!(to, "it cannot be cancelled, since KSeF has it", "nie można jej anulować, bo jest już w KSeF")
            }
            Self::CannotCancelOffline => say!(
                to,
                "it cannot be cancelled, since it was issued offline, and must be filed",
                "nie można jej anulować, bo wystawiono ją offline i trzeba ją wysłać"
            ),
            Self::CancellationDeferred => say!(
                to,
                "it cannot be cancelled now, since KSeF may have it. It will be cancelled if this attempt does not \
                 file it",
                "nie można jej teraz anulować, bo może już być w KSeF. Zostanie anulowana, jeśli ta próba się nie \
                 powiedzie"
            ),
            Self::CannotCancelMoved => say!(
                to,
                "it has just been moved to another context; cancel it again",
                "właśnie przeniesiono ją do innego podatnika; anuluj ją ponownie"
            ),
            Self::NotStorable { cause } => say!(
                to,
                "the database cannot hold this invoice, and a repeat would not help: {cause}",
                "baza danych nie może zapisać tej faktury, a ponowienie nie pomoże: {cause}",
                cause = to.cause(cause)
            ),
            Self::NoExchangeRate { currency, day, cause } => say!(
                to,
                "NBP has given no table A rate of {currency} for {day}{cause}",
                "NBP nie podał kursu {currency} z tabeli A na dzień {day}{cause}",
                cause = cause.as_ref().map(|cause| format!(" ({})", to.cause(cause))).unwrap_or_default()
            ),
            Self::AwaitsInvoice { id, number, state } => say!(
                to,
                "it waits for the invoice {number} ({id}), which is {state}",
                "czeka na fakturę {number} ({id}), która jest {state}",
                state = state.words(to)
            ),
            Self::CheckedWithoutLookups => say!(
                to,
                "its exchange rate or the invoices that it names are looked up only when it is sent or converted",
                "kurs waluty i wskazane faktury są sprawdzane dopiero przy wysyłce albo konwersji"
            ),
            Self::NotConverted => {
                say!(to, "it has not been converted to XML yet", "nie została jeszcze przekształcona w plik XML")
            }
            Self::NoQrCodes => say!(
                to,
                "only an invoice that is accepted or issued offline has QR codes",
                "kody QR ma tylko faktura przyjęta lub wystawiona offline"
            ),
            Self::NoCertificateCode => say!(
                to,
                "only an invoice that is issued offline has QR code II",
                "kod QR II ma tylko faktura wystawiona offline"
            ),
            Self::NoUpoYet { state } => say!(
                to,
                "the invoice is {state}, and only an accepted invoice has a UPO",
                "faktura jest {state}, a UPO ma tylko faktura przyjęta",
                state = state.words(to)
            ),
            Self::UpoUnavailable { last } => say!(
                to,
                "no UPO is stored, and KSeF did not give one: {last}",
                "UPO nie jest zapisane, a KSeF go nie wydał: {last}",
                last = last.words(to)
            ),
            Self::NotADay { field } => say!(
                to,
                "{field} must be a day such as 2026-11-30",
                "w polu „{name}” podaj dzień, na przykład 2026-11-30",
                name = field_in_polish(field)
            ),
            Self::NotAMonth => say!(to, "month must be such as 2026-11", "podaj miesiąc, na przykład 2026-11"),
            Self::NotARole => {
                say!(to, "role must be one of {roles}", "wybierz rolę z listy", roles = list(Role::VARIANTS))
            }
            Self::NotAnAmount { typed } => say!(
                to,
                "{typed:?} is not an amount with at most two decimals, such as 1230,50 or 1230.50",
                "{typed:?} nie jest kwotą z najwyżej dwoma miejscami po przecinku, taką jak 1230,50"
            ),
            Self::MonthNotBegun => say!(to, "that month has not begun", "ten miesiąc jeszcze się nie zaczął"),
            Self::NeedsMonth => say!(to, "name a month, such as 2026-11", "podaj miesiąc, na przykład 2026-11"),
            Self::ExportLacksChanged { count } => say!(
                to,
                "damaged: documents whose stored bytes no longer match their hash are left out ({count}). Verify the \
                 month to see which",
                "uszkodzone: pominięto dokumenty, których zapisana treść nie zgadza się ze skrótem ({count}). \
                 Wskaże je weryfikacja miesiąca"
            ),
            Self::ZipNeedsMonth => say!(
                to,
                "a ZIP needs a month, such as 2026-11",
                "do pliku ZIP trzeba podać miesiąc, na przykład 2026-11"
            ),
            Self::ZipNeedsContext => say!(
                to,
                "a ZIP is for one client; {name_it}",
                "plik ZIP dotyczy jednego klienta; {name_it}",
                name_it = to.name_context()
            ),
            Self::InvalidKeyName { max_chars } => say!(
                to,
                "a key's name has 1 to {max_chars} characters, and no control character",
                "nazwa klucza ma od 1 do {max_chars} znaków, bez znaków sterujących"
            ),
            Self::KeyNameTaken { name } => say!(
                to,
                "a key is called {name:?} already; choose another name, or revoke that one",
                "klucz o nazwie {name:?} już istnieje; wybierz inną nazwę albo go unieważnij"
            ),
            Self::NoSuchKey { name } => say!(
                to,
                "no key in use is called {name:?}{see}",
                "żaden aktywny klucz nie nazywa się {name:?}{see}",
                see = to.see_command("sluza key list")
            ),
            Self::OutageEndsBeforeStart => {
                say!(to, "an outage must end later than it starts", "awaria musi kończyć się później, niż się zaczyna")
            }
            Self::OutageStillOpen { id, starts_at } => say!(
                to,
                "{id} has not ended; to end it, enter it again with its start, '{start}', and its end",
                "{id} jeszcze trwa; aby ją zakończyć, wpisz ją ponownie z początkiem '{start}' i z końcem",
                start = in_warsaw(*starts_at).strftime("%Y-%m-%d %H:%M").to_string()
            ),
            Self::NoSuchOutage { id } => say!(
                to,
                "no outage that was entered here has the id {id:?}{see}",
                "żadna wpisana tutaj awaria nie ma identyfikatora {id:?}{see}",
                see = to.see_command("sluza outage list")
            ),
            Self::SyncStartsInFuture => {
                say!(to, "the archive cannot start in the future", "archiwum nie może zaczynać się w przyszłości")
            }
            Self::NoStripeAccount => say!(
                to,
                "the context needs a [contexts.seller] table with its name and address",
                "podatnik potrzebuje tabeli [contexts.seller] z nazwą i adresem"
            ),
            Self::SeveralStripeAccounts => say!(
                to,
                "several contexts have a [contexts.seller]; {name_it}",
                "kilku podatników ma [contexts.seller]; {name_it}",
                name_it = to.name_context()
            ),
            Self::NoStripeApiKey => say!(
                to,
                "the context needs [contexts.seller], and api_key_env in [contexts.stripe]",
                "podatnik potrzebuje [contexts.seller] oraz api_key_env w [contexts.stripe]"
            ),
        }
    }
}

impl Wording for ConflictAdvice {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::SendAsTechnicalCorrection => say!(
                to,
                "It was issued offline, so send this file as its technical correction, {how}",
                "Wystawiono ją offline, więc wyślij ten plik jako jej korektę techniczną, {how}",
                how = to.name_original()
            ),
            Self::SendAgain => say!(
                to,
                "That has freed the number, so send this file again",
                "Numer jest więc wolny; wyślij ten plik ponownie"
            ),
            Self::SameInvoiceExportedTwice => say!(
                to,
                "Only DataWytworzeniaFa differs, so this is the same invoice exported again: \
                 do not issue it a second time",
                "Różni się tylko DataWytworzeniaFa, więc to ta sama faktura wyeksportowana ponownie: \
                 nie wystawiaj jej drugi raz"
            ),
            Self::RetryOrCancel => say!(
                to,
                "It is not filed yet. To file it, {retry}; to free its number, {cancel}",
                "Nie jest jeszcze wysłana. Aby ją wysłać, {retry}; aby zwolnić jej numer, {cancel}",
                retry = to.retry(),
                cancel = to.cancel()
            ),
            Self::RenumberOrCorrect => say!(
                to,
                "If this is a new invoice, give it another number; to change that one, issue a correction",
                "Jeśli to nowa faktura, nadaj jej inny numer; aby zmienić tamtą, wystaw korektę"
            ),
        }
    }
}
