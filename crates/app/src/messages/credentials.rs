//! Why a token, a certificate or another secret cannot be used.

use sluza_domain::CredentialMessage;
use sluza_ksef::CertificateError;

use super::{Audience, Wording};

impl Wording for CredentialMessage {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::NotConfigured => say!(
                to,
                "it, or else [credentials], needs exactly one of token_env, token_file and certificate",
                "w nim albo w [credentials] trzeba podać dokładnie jedno z: token_env, token_file, certificate"
            ),
            Self::UnknownContext { context } => {
                say!(to, "the context {context} is not in the settings", "podatnika {context} nie ma w ustawieniach")
            }
            Self::CannotLogIn { context, why } => say!(
                to,
                "the context {context} cannot log in: {why}",
                "podatnik {context} nie może się zalogować: {why}",
                why = why.words(to)
            ),
            Self::VariableNotSet { setting, name: Some(name) } => say!(
                to,
                "the variable {name}, which {setting} names, is not set",
                "zmienna {name}, wskazana w {setting}, nie jest ustawiona"
            ),
            Self::VariableNotSet { setting, name: None } => say!(
                to,
                "the variable that {setting} names is not set",
                "zmienna wskazana w {setting} nie jest ustawiona"
            ),
            Self::FileUnreadable { file, cause } => {
                say!(to, "cannot read {file}: {cause}", "nie można odczytać {file}: {cause}", cause = to.cause(cause))
            }
            Self::Empty { setting } => {
                say!(to, "the secret that {setting} names is empty", "sekret wskazany w {setting} jest pusty")
            }
            Self::TwoSources { setting } => say!(
                to,
                "give {setting}_env or {setting}_file, not both",
                "podaj {setting}_env albo {setting}_file, nie oba naraz"
            ),
            Self::Certificate { files: Some(files), error } => format!("{files}: {}", error.words(to)),
            Self::Certificate { files: None, error } => error.words(to),
            Self::TokenTooLong => say!(
                to,
                "the token is too long to be a KSeF token; check that nothing else was copied with it",
                "token jest za długi jak na token KSeF; sprawdź, czy nie skopiowano z nim czegoś więcej"
            ),
            Self::LoginRefused { last } => say!(
                to,
                "the login was not accepted. {last}",
                "logowanie nie zostało przyjęte. {last}",
                last = last.words(to)
            ),
            Self::LoginDenied { status, text } => format!("{} (status {status}: {text})", denial(*status, to)),
            Self::MayNotFile { last } => say!(
                to,
                "it logs in, but may not file; grant it the InvoiceWrite permission ({last})",
                "logowanie działa, ale bez prawa wysyłki; nadaj uprawnienie InvoiceWrite ({last})",
                last = last.words(to)
            ),
            Self::NoEncryptionKey => say!(
                to,
                "secrets in the store need encryption_key_file or encryption_key_env in the settings",
                "zapis certyfikatów i tokenów wymaga ustawienia encryption_key_file lub encryption_key_env"
            ),
            Self::InvalidEncryptionKey => say!(
                to,
                "each encryption key must be 32 bytes in Base64",
                "każdy klucz szyfrujący musi mieć 32 bajty w Base64"
            ),
            Self::WrongEncryptionKey { key_id } => say!(
                to,
                "its secret was sealed with the encryption key {key_id}, which this node lacks; restore that key, or \
                 give the secret again",
                "dane zaszyfrowano kluczem szyfrującym {key_id}, którego ten serwer nie ma; przywróć klucz albo wgraj \
                 certyfikat ponownie"
            ),
            Self::SecretDamaged => say!(
                to,
                "its sealed secret is damaged; give the secret again",
                "zaszyfrowane dane są uszkodzone; wgraj certyfikat ponownie"
            ),
            Self::NoOfflineCertificate => {
                say!(to, "it has no offline_certificate in the settings", "w ustawieniach brakuje offline_certificate")
            }
        }
    }
}

fn denial(status: u16, to: Audience) -> String {
    match status {
        415 => say!(
            to,
            "the credential has no permissions in this context; have its owner grant them in KSeF",
            "te dane logowania nie mają uprawnień u tego podatnika; poproś właściciela o nadanie ich w KSeF"
        ),
        450 => say!(
            to,
            "KSeF does not accept the token; check that it is complete, not expired or revoked, \
             and made for this context and environment",
            "KSeF nie przyjmuje tokenu; sprawdź, czy jest kompletny, \
             ważny i wygenerowany dla tego podatnika i środowiska"
        ),
        460 => say!(
            to,
            "KSeF does not accept the certificate; check that it is not revoked and was issued for this environment",
            "KSeF nie przyjmuje certyfikatu; sprawdź, czy nie został unieważniony i czy wydano go dla tego środowiska"
        ),
        _ => say!(to, "KSeF refused the login", "KSeF odmówił zalogowania"),
    }
}

impl Wording for CertificateError {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::NotACertificate => say!(
                to,
                "the certificate file holds no certificate as PEM, DER or PKCS#12",
                "plik certyfikatu nie zawiera certyfikatu w formacie PEM, DER ani PKCS#12"
            ),
            Self::NoKey => say!(
                to,
                "the certificate file holds no private key; name the key's file in private_key",
                "plik certyfikatu nie zawiera klucza prywatnego; wskaż plik klucza w private_key"
            ),
            Self::UnusableKey => say!(
                to,
                "the private key is not an RSA key of 2048 bits or more, or a P-256 key, as PEM or DER",
                "klucz prywatny nie jest kluczem RSA (od 2048 bitów) ani P-256 w formacie PEM lub DER"
            ),
            Self::UnsupportedKey => say!(
                to,
                "the password is right, but the key is neither RSA of 2048 bits or more nor P-256",
                "hasło jest poprawne, ale to nie jest klucz RSA (od 2048 bitów) ani P-256"
            ),
            Self::UnknownEncryption => say!(
                to,
                "the private key is encrypted in an obsolete or unusual way; convert it with `openssl pkcs8 -topk8`",
                "klucz prywatny zaszyfrowano przestarzałą lub nietypową metodą; \
                 przekonwertuj go poleceniem `openssl pkcs8 -topk8`"
            ),
            Self::PasswordNeeded => say!(
                to,
                "the private key is encrypted; name the variable that holds its password in password_env",
                "klucz prywatny jest zaszyfrowany; wskaż zmienną z hasłem w password_env"
            ),
            Self::WrongPassword => say!(to, "the password is wrong", "hasło jest błędne"),
            Self::KeyMismatch => say!(
                to,
                "the private key does not match the certificate; \
                 use the key that was made with this certificate's request",
                "klucz prywatny nie pasuje do certyfikatu; użyj klucza utworzonego razem z wnioskiem o ten certyfikat"
            ),
            Self::NotOfflineType => say!(
                to,
                "the offline certificate is of the Authentication type, so no buyer could verify QR code II; \
                 get one of the Offline type",
                "certyfikat offline jest typu Authentication, więc nabywca nie zweryfikowałby kodu QR II; \
                 potrzebny jest certyfikat typu Offline"
            ),
            Self::Expired(at) => say!(
                to,
                "the certificate expired on {day}; get a new one from the ministry's portal",
                "certyfikat wygasł {day}; pobierz nowy z portalu ministerstwa",
                day = at.strftime("%Y-%m-%d")
            ),
            Self::NotYetValid(at) => {
                say!(to, "the certificate is not valid before {at}", "certyfikat jest ważny dopiero od {at}")
            }
        }
    }
}
