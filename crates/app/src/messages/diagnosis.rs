//! What a check of a context's set-up has found.

use sluza_domain::DiagnosisMessage;

use super::{Audience, Wording};

impl Wording for DiagnosisMessage {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::TokenLogin => say!(
                to,
                "a token whose expiry KSeF does not report. The regulation allows tokens only until 2026-12-31, \
                 and only a draft extends existing tokens to 2027-11-30; move to a certificate",
                "token, którego daty ważności KSeF nie podaje. Według rozporządzenia tokeny działają do 2026-12-31, \
                 a przedłużenie do 2027-11-30 jest tylko projektem; przejdź na certyfikat"
            ),
            Self::Token { valid_until } => {
                say!(to, "a token, valid until {valid_until}", "token ważny do {valid_until}")
            }
            Self::HasAllPermissions => say!(
                to,
                "it has InvoiceWrite, InvoiceRead and Introspection",
                "ma uprawnienia InvoiceWrite, InvoiceRead i Introspection"
            ),
            Self::LacksPermissions { write, read, introspection } => {
                let missing = [
                    (write, say!(to, "InvoiceWrite, which filing needs", "InvoiceWrite, potrzebne do wysyłki")),
                    (read, say!(to, "InvoiceRead, which sync needs", "InvoiceRead, potrzebne do synchronizacji")),
                    (
                        introspection,
                        say!(
                            to,
                            "Introspection, which lets it finish the sessions of an earlier credential",
                            "Introspection, potrzebne do dokończenia sesji poprzedniego tokenu lub certyfikatu"
                        ),
                    ),
                ];
                let missing: Vec<String> =
                    missing.into_iter().filter(|(lacks, _)| **lacks).map(|(_, words)| words).collect();
                say!(to, "it lacks {missing}", "brakuje uprawnień: {missing}", missing = missing.join("; "))
            }
            Self::PermissionsUnknown { last } => {
                say!(to, "they could not be read: {last}", "nie udało się ich odczytać: {last}", last = last.words(to))
            }
            Self::Certificate { subject, valid_until } => say!(
                to,
                "the certificate of {subject}, valid until {valid_until}",
                "certyfikat {subject}, ważny do {valid_until}"
            ),
            Self::MayBeOfflineType { certificate } => say!(
                to,
                "{certificate}. If it is KSeF's Offline type it cannot log in; ask for the Authentication type",
                "{certificate}. Jeśli to certyfikat KSeF typu Offline, nie można się nim zalogować; \
                 potrzebny jest typ Authentication",
                certificate = certificate.words(to)
            ),
            Self::NotOfflineType { certificate } => say!(
                to,
                "{certificate}. It does not look like KSeF's Offline type, \
                 which is the only type that QR code II accepts",
                "{certificate}. Nie wygląda na certyfikat KSeF typu Offline, a tylko taki nadaje się do kodu QR II",
                certificate = certificate.words(to)
            ),
            Self::Unreachable { last } => say!(
                to,
                "KSeF cannot be reached: {last}. Check base_url, the network and HTTPS_PROXY",
                "brak połączenia z KSeF: {last}. Sprawdź base_url, sieć i HTTPS_PROXY",
                last = last.words(to)
            ),
            Self::Connected { egress_ip: Some(ip) } => {
                say!(to, "KSeF answers, and sees us as {ip}", "KSeF odpowiada i widzi nasz adres jako {ip}")
            }
            Self::Connected { egress_ip: None } => say!(to, "KSeF answers", "KSeF odpowiada"),
            Self::ClockAgrees => say!(to, "it agrees with KSeF's", "czas zgadza się z zegarem KSeF"),
            Self::ClockDiffers { seconds } => say!(
                to,
                "it is {seconds:+} s off KSeF's; switch time synchronisation on",
                "różni się od zegara KSeF o {seconds:+} s; włącz synchronizację czasu"
            ),
            Self::LogsIn => {
                say!(to, "it logs in, and may work with sessions", "logowanie działa i pozwala korzystać z sesji")
            }
        }
    }
}
