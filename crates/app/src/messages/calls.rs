//! Why a call to KSeF gave no result.

use sluza_domain::CallMessage;

use super::{Audience, Wording};

impl Wording for CallMessage {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::NotSent { cause } => say!(to, "not sent: {cause}", "nie wysłano: {cause}"),
            Self::NoUsableReply { cause } => say!(to, "no usable reply: {cause}", "brak poprawnej odpowiedzi: {cause}"),
            Self::ForeignReply { status } => say!(
                to,
                "HTTP {status} with a body that is not KSeF's",
                "HTTP {status} z treścią, która nie pochodzi z KSeF"
            ),
            Self::Throttled => say!(to, "KSeF answered 429", "KSeF odpowiedział kodem 429"),
            Self::Unauthorized => say!(to, "KSeF did not accept the access token", "KSeF nie przyjął tokenu dostępu"),
            Self::Forbidden { text } => say!(to, "KSeF answered 403: {text}", "KSeF odpowiedział kodem 403: {text}"),
            Self::Refused { text } => say!(to, "KSeF refused: {text}", "KSeF odmówił: {text}"),
            Self::TimedOut => say!(
                to,
                "KSeF did not answer in time, or its quota was used up",
                "KSeF nie odpowiedział na czas albo wyczerpał się limit"
            ),
            Self::Stopping => say!(to, "Sluza is stopping", "Sluza kończy pracę"),
            Self::StoreFailed { cause } => {
                say!(to, "Sluza cannot use its database: {cause}", "Sluza nie może użyć bazy danych: {cause}")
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
                "logowanie trwało tak długo, że challenge mógł wygasnąć"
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
            Self::BatchIssuedOffline => say!(
                to,
                "the batch was abandoned, since its invoices were issued offline in the meantime",
                "paczkę porzucono, bo jej faktury wystawiono w międzyczasie offline"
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
