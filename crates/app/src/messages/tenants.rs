//! Messages about managing contexts, keys, webhooks and certificates.

use sluza_domain::TenantMessage;

use super::{Audience, Wording};

impl Wording for TenantMessage {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::AdminOnly => say!(to, "this needs an admin key", "to wymaga klucza administratora"),
            Self::MayNotManageWebhooks => say!(
                to,
                "this needs an admin key, or a key that was made with manage_webhooks",
                "to wymaga klucza administratora lub klucza z uprawnieniem manage_webhooks"
            ),
            Self::NotAnIdentifier { typed } => say!(
                to,
                "{typed:?} is not a valid NIP, nor a NIP with a unit or an EU VAT number after a hyphen",
                "{typed:?} nie jest poprawnym numerem NIP"
            ),
            Self::InSettingsFile { context } => say!(
                to,
                "{context} is in the settings file, and can be changed only there",
                "podatnik {context} jest w pliku ustawień i tylko tam można go zmienić"
            ),
            Self::ExistsAlready { context } => {
                say!(to, "the context {context} exists already", "podatnik {context} jest już dodany")
            }
            Self::ChangedMeanwhile => say!(
                to,
                "another change was made at the same time; try again",
                "w tym samym czasie wprowadzono inną zmianę; spróbuj ponownie"
            ),
            Self::BeingErased => say!(
                to,
                "the context is being erased; try again when that is done",
                "trwa usuwanie danych podatnika; spróbuj po jego zakończeniu"
            ),
            Self::Removed { context } => {
                say!(to, "the context {context} has been removed", "obsługa podatnika {context} została zakończona")
            }
            Self::InvalidName { max_chars } => say!(
                to,
                "the name must have 1 to {max_chars} characters, on one line",
                "nazwa musi mieć od 1 do {max_chars} znaków w jednym wierszu"
            ),
            Self::InvalidSeller => say!(
                to,
                "the seller's name and address must each have 1 to 512 characters",
                "nazwa i adres sprzedawcy muszą mieć od 1 do 512 znaków"
            ),
            Self::InvalidLogo => say!(
                to,
                "the logo must be a PNG or JPEG of up to 300 kB and 2,000 pixels a side",
                "logo musi być plikiem PNG lub JPEG do 300 kB i 2000 pikseli w każdym wymiarze"
            ),
            Self::NeedsCredential => say!(
                to,
                "the context needs a credential: a certificate with its key, or a token",
                "podaj certyfikat z kluczem prywatnym albo token"
            ),
            Self::AmbiguousCredential => say!(
                to,
                "give exactly one of a token, a certificate with its key, and another context whose credential it \
                 shares; an offline certificate can only be a certificate",
                "podaj tylko jedno: certyfikat z kluczem, token albo podatnika, którego certyfikatu użyć"
            ),
            Self::InvalidToken => {
                say!(to, "the token must be one line of text", "token musi być jednym wierszem tekstu")
            }
            Self::NotPemOrBase64 { field } => say!(
                to,
                "{field} must be PEM text, or a file in Base64",
                "pole {field} musi zawierać tekst PEM lub plik w Base64"
            ),
            Self::NoOwnCredential { context } => say!(
                to,
                "{context} is not a context in the store with a credential of its own",
                "podatnik {context} nie ma własnego certyfikatu ani tokenu zapisanego w Sluzie"
            ),
            Self::CredentialInUse { count } => say!(
                to,
                "its credential is shared with other contexts ({count}); give them another first",
                "z jego certyfikatu korzystają inni podatnicy ({count}); najpierw zmień im certyfikat"
            ),
            Self::AutoOfflineNeedsCertificate => say!(
                to,
                "auto_offline needs an offline certificate",
                "automatyczny tryb offline wymaga certyfikatu typu Offline"
            ),
            Self::StripeNeedsSeller => {
                say!(to, "a context with Stripe needs a seller", "obsługa Stripe wymaga danych sprzedawcy")
            }
            Self::InvalidStripeSettings { cause } => {
                say!(to, "stripe: {cause}", "błąd w ustawieniach Stripe: {cause}", cause = to.cause(cause))
            }
            Self::NotConfirmed { context } => say!(
                to,
                "erasing cannot be undone; confirm it with the context's id, {context}",
                "usunięcia danych nie można cofnąć; potwierdź je, wpisując {context}"
            ),
            Self::NotRemoved => say!(
                to,
                "the context must be removed before it is erased",
                "przed usunięciem danych zakończ obsługę podatnika"
            ),
            Self::HasUnfinishedInvoices { count } => say!(
                to,
                "it has invoices that are not filed ({count}); wait for them, retry or cancel those that are blocked, \
                 and cancel offline invoices that KSeF rejected once you have dealt with them",
                "podatnik ma niewysłane faktury ({count}); poczekaj na nie, ponów lub anuluj zablokowane, a odrzucone \
                 faktury offline anuluj po ich wyjaśnieniu"
            ),
            Self::Erased => say!(
                to,
                "Its invoices, UPOs, archive, history and credentials are erased from the store. Backups made before \
                 now still hold them, with the credentials sealed, and so do the database's own logs until they are \
                 overwritten. Files in the inbox, exports and KSeF keep their copies. The audit log keeps when it was \
                 added, removed, exported and erased.",
                "Faktury, UPO, archiwum, historia i certyfikaty podatnika zostały usunięte z bazy. Wcześniejsze kopie \
                 zapasowe nadal je zawierają (certyfikaty w postaci zaszyfrowanej), podobnie jak dzienniki bazy \
                 danych do czasu ich nadpisania. Pliki w folderze wejściowym, eksporty i KSeF zachowują swoje kopie. \
                 Dziennik audytu pamięta, kiedy podatnika dodano, wyeksportowano i usunięto."
            ),
            Self::AdminKeyWithContexts => say!(
                to,
                "an admin key sees all contexts, and cannot be limited to some",
                "klucz administratora widzi wszystkich podatników i nie można go ograniczyć"
            ),
            Self::KeyExpiresInPast => {
                say!(to, "the key's expiry must be in the future", "data ważności klucza musi być w przyszłości")
            }
            Self::KeyOutlivesMaker => say!(
                to,
                "a key for all contexts must expire no later than the key that makes it",
                "klucz do wszystkich podatników nie może być ważny dłużej niż klucz, którym go utworzono"
            ),
            Self::NoContexts => {
                say!(to, "contexts must name at least one context", "wskaż co najmniej jednego podatnika")
            }
            Self::NoSuchWebhook => say!(to, "there is no such webhook", "nie ma takiego webhooka"),
            Self::InvalidWebhookUrl => say!(
                to,
                "url must start with https:// or http://, and have at most 2,000 characters",
                "adres musi zaczynać się od https:// lub http:// i mieć najwyżej 2000 znaków"
            ),
            Self::PrivateWebhookUrl => say!(
                to,
                "url points at a loopback, private or link-local address, which needs allow_private_webhooks in \
                 [server]",
                "adres wskazuje sieć prywatną, co wymaga ustawienia allow_private_webhooks w [server]"
            ),
            Self::UnknownEvent { event, known } => {
                say!(to, "{event:?} is none of the events {known}", "{event:?} nie jest żadnym ze zdarzeń: {known}")
            }
            Self::TooManyWebhooks { max } => {
                say!(to, "a key may have at most {max} webhooks", "klucz może mieć najwyżej {max} webhooków")
            }
            Self::TooManyToReplay { max } => say!(
                to,
                "that would replay more than {max} events; give a later since, or read the feeds",
                "to więcej niż {max} zdarzeń; podaj późniejszą datę"
            ),
            Self::CertificateNeedsSignature => say!(
                to,
                "KSeF issues certificates only to a login that is signed with a certificate, and this context has a \
                 token",
                "KSeF wydaje certyfikaty tylko po zalogowaniu certyfikatem, a ten podatnik używa tokenu"
            ),
            Self::CertificateLimitReached => say!(
                to,
                "KSeF allows this subject no more certificates; revoke one that is not used",
                "KSeF nie pozwala na kolejny certyfikat; unieważnij nieużywany"
            ),
            Self::CertificateOverdue => {
                say!(to, "the request has had no result for a week", "wniosek od tygodnia nie ma wyniku")
            }
            Self::CertificateNotIssued { last } => say!(
                to,
                "KSeF did not issue the certificate: {last}",
                "KSeF nie wydał certyfikatu: {last}",
                last = last.words(to)
            ),
            Self::CertificateUnusable { serial, why } => say!(
                to,
                "the certificate {serial} is issued, but the context has not switched to it: {why}",
                "certyfikat {serial} został wydany, ale podatnik go nie używa: {why}",
                why = why.words(to)
            ),
            Self::CertificateInUse { context } => say!(
                to,
                "{context} still uses this certificate; replace it first, unless its key is compromised",
                "podatnik {context} nadal używa tego certyfikatu; najpierw go wymień, chyba że klucz wyciekł"
            ),
            Self::CertificateNeedsFolder => say!(
                to,
                "the context is in the settings file, so name a folder for the certificate and its key",
                "podatnik jest w pliku ustawień, więc wskaż folder na certyfikat i klucz"
            ),
            Self::CertificatePending { name } => say!(
                to,
                "KSeF has not issued the certificate {name} yet. Asking again goes on with the same request.",
                "KSeF nie wydał jeszcze certyfikatu {name}. Ponowne polecenie dotyczy tego samego wniosku."
            ),
            Self::CredentialReplacedMeanwhile => {
                say!(to, "its credential was replaced in the meantime", "w międzyczasie zmieniono jego certyfikat")
            }
            Self::KeyIsNotInAFile => say!(
                to,
                "the encryption key comes from a variable; put a new key first in it on every node, and then reseal",
                "klucz szyfrujący pochodzi ze zmiennej; wpisz w niej nowy klucz jako pierwszy na każdym węźle i \
                 zaszyfruj dane ponownie"
            ),
        }
    }
}
