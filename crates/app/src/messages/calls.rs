//! Why a call to KSeF gave no result.

use sluza_domain::CallMessage;
use sluza_ksef::ForbiddenReason;

use super::{Audience, Wording};

impl Wording for CallMessage {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::NotSent { cause } => say!(to, "not sent: {cause}", "nie wysłano: {cause}", cause = to.cause(cause)),
            Self::NoUsableReply { cause } => {
                say!(to, "no usable reply: {cause}", "brak poprawnej odpowiedzi: {cause}", cause = to.cause(cause))
            }
            Self::ForeignReply { status } => say!(
                to,
                "HTTP {status} with a body that is not KSeF's",
                "HTTP {status} z treścią, która nie pochodzi z KSeF"
            ),
            Self::Throttled => say!(to, "KSeF answered 429", "KSeF odpowiedział kodem 429"),
            Self::Unauthorized => say!(to, "KSeF did not accept the access token", "KSeF nie przyjął tokenu dostępu"),
            Self::Forbidden { reason, text } => {
                say!(to, "{why} (403 {text})", "{why} (kod 403 {text})", why = reason.words(to))
            }
            Self::AddressChanged => say!(
                to,
                "KSeF does not accept the login from this IP address (403 ip-not-allowed), so Sluza logs in again",
                "KSeF nie przyjmuje logowania z tego adresu IP (403 ip-not-allowed), więc Sluza loguje się ponownie"
            ),
            Self::SecurityBlock { incident_id } => say!(
                to,
                "KSeF's security service blocked the call, which usually passes by itself; the incident id is {id}",
                "mechanizm bezpieczeństwa KSeF zablokował wywołanie, co zwykle mija samo; identyfikator incydentu: \
                 {id}",
                id = incident_id.as_deref().unwrap_or("-")
            ),
            Self::Gone { text } => say!(
                to,
                "KSeF answered 410, so it may have withdrawn this call; upgrade Sluza ({text})",
                "KSeF odpowiedział kodem 410, więc mógł wycofać to wywołanie; zaktualizuj Sluzę ({text})"
            ),
            Self::Refused { text } => say!(to, "KSeF refused: {text}", "KSeF odmówił: {text}"),
            Self::TimedOut => say!(
                to,
                "KSeF did not answer in time, or its quota was used up",
                "KSeF nie odpowiedział na czas albo wyczerpał się limit"
            ),
            Self::Stopping => say!(to, "Sluza is stopping", "Sluza kończy pracę"),
            Self::StoreFailed { cause } => {
                say!(
                    to,
                    "Sluza cannot use its database: {cause}",
                    "Sluza nie może użyć bazy danych: {cause}",
                    cause = to.cause(cause)
                )
            }
            Self::LoginUnfinished { last } => say!(
                to,
                "the login did not finish ({last})",
                "logowanie nie zostało ukończone ({last})",
                last = last.words(to)
            ),
            Self::LoginNotConfirmed => say!(to, "KSeF did not confirm the login", "KSeF nie potwierdził logowania"),
            Self::ChallengeMayHaveExpired => say!(
                to,
                "the login took so long that its challenge may have expired",
                "logowanie trwało tak długo, że wyzwanie z KSeF mogło wygasnąć"
            ),
            Self::NoPublicKey => say!(
                to,
                "KSeF publishes no usable public key",
                "KSeF nie udostępnia klucza publicznego, którego można użyć"
            ),
            Self::BatchTooLarge => say!(
                to,
                "the batch was abandoned, since it has more invoices than KSeF allows in a session",
                "paczkę porzucono, bo ma więcej faktur, niż KSeF dopuszcza w sesji"
            ),
            Self::BatchDissolved => say!(
                to,
                "the batch was abandoned, since some of its invoices were cancelled or issued offline meanwhile",
                "paczkę porzucono, bo część jej faktur w międzyczasie anulowano lub wystawiono offline"
            ),
            Self::NoTemporaryFile { cause } => say!(
                to,
                "the batch cannot be written to a temporary file: {cause}",
                "nie można zapisać paczki w pliku tymczasowym: {cause}",
                cause = to.cause(cause)
            ),
            Self::BatchOfAnotherCredential => say!(
                to,
                "the batch was abandoned, since the credential that opened it has been replaced",
                "paczkę porzucono, bo dane logowania, którymi ją otwarto, zostały zmienione"
            ),
            Self::BatchNotRebuilt => say!(
                to,
                "the batch was abandoned, since its package cannot be rebuilt byte for byte",
                "paczkę porzucono, bo nie da się jej odtworzyć co do bajtu"
            ),
            Self::BatchPartUnknown => say!(
                to,
                "the batch was abandoned, since KSeF asked for a part that it does not have",
                "paczkę porzucono, bo KSeF zażądał części, której w niej nie ma"
            ),
            Self::UploadLinkExpired => say!(
                to,
                "the batch was abandoned, since its upload link has expired",
                "paczkę porzucono, bo wygasł link do jej wysłania"
            ),
            Self::UpoOfAnotherInvoice => say!(to, "the UPO is for another invoice", "UPO dotyczy innej faktury"),
            Self::UpoSessionUnknown => {
                say!(to, "the session that it was accepted in is not known", "nie wiadomo, w której sesji ją przyjęto")
            }
        }
    }
}

impl Wording for ForbiddenReason {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::MissingPermissions => say!(to, "the login lacks a permission", "logowaniu brakuje uprawnienia"),
            Self::InsufficientResourceAccess => say!(
                to,
                "another subject opened the session; the Introspection permission would let this login read it",
                "sesję otworzył inny podmiot; uprawnienie Introspection pozwoliłoby ją odczytać"
            ),
            Self::AuthMethodNotAllowed => say!(
                to,
                "KSeF does not allow this with this way of logging in; use a certificate",
                "KSeF nie pozwala na to przy tej metodzie logowania; użyj certyfikatu"
            ),
            Self::ContextTypeNotAllowed => say!(
                to,
                "KSeF does not allow this in this type of context; use the taxpayer's NIP as the context",
                "KSeF nie pozwala na to przy identyfikatorze tego typu; użyj numeru NIP podatnika"
            ),
            Self::Unknown => say!(to, "KSeF denied access", "KSeF odmówił dostępu"),
        }
    }
}
