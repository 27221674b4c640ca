//! What an invoice or a context's filing is waiting for. Each text follows the words "waiting for".

use sluza_domain::{InvoiceWait, WaitCause, WaitStatus};

use super::{Audience, Wording};

impl Wording for WaitStatus {
    fn words(&self, to: Audience) -> String {
        let failure = self.last_failure.as_ref().map(|failure| format!(" ({})", failure.words(to))).unwrap_or_default();
        match self.cause {
            WaitCause::Processing => say!(to, "KSeF's result", "wynik z KSeF"),
            WaitCause::Retry => say!(to, "the next try{failure}", "kolejną próbę{failure}"),
            WaitCause::BatchSpacing => say!(to, "the next batch slot", "termin kolejnej paczki"),
            WaitCause::Login => say!(to, "KSeF to check the certificate", "sprawdzenie certyfikatu przez KSeF"),
            WaitCause::Quota(group) => say!(to, "the {group} quota", "limit {group}", group = group.words(to)),
            WaitCause::Pause(group) => say!(
                to,
                "the end of KSeF's 429 pause on {group}",
                "koniec przerwy po kodzie 429 dla {group}",
                group = group.words(to)
            ),
            WaitCause::Breaker => say!(to, "KSeF to answer again{failure}", "odpowiedź KSeF{failure}"),
        }
    }
}

impl Wording for InvoiceWait {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::Context => {
                say!(to, "its context to be put back in the settings", "przywrócenie klienta w ustawieniach")
            }
            Self::Original => say!(to, "the result of the invoice that it corrects", "wynik faktury korygowanej"),
            Self::NextTry(_) => say!(to, "its next try", "kolejną próbę"),
            Self::WithOthers(wait) => wait.words(to),
            Self::Turn => say!(to, "its turn", "swoją kolej"),
        }
    }
}
