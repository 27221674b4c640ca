//! What a context's filing is waiting for. Each text follows the words "waiting for".

use sluza_domain::{WaitCause, WaitStatus};

use super::{Audience, Wording};

impl Wording for WaitStatus {
    fn words(&self, to: Audience) -> String {
        let failure = self.last_failure.as_ref().map(|failure| format!(" ({})", failure.words(to))).unwrap_or_default();
        match self.cause {
            WaitCause::Processing => say!(to, "KSeF's result", "wynik z KSeF"),
            WaitCause::Retry => say!(to, "the next try{failure}", "kolejną próbę{failure}"),
            WaitCause::BatchSpacing => say!(to, "the next batch slot", "termin kolejnej paczki"),
            WaitCause::Login => say!(to, "KSeF to check the certificate", "sprawdzenie certyfikatu przez KSeF"),
            WaitCause::Quota(group) => say!(to, "the {group} quota", "limit {group}", group = group.name()),
            WaitCause::Pause(group) => say!(
                to,
                "the end of KSeF's 429 pause on {group}",
                "koniec przerwy po kodzie 429 dla {group}",
                group = group.name()
            ),
            WaitCause::Breaker => say!(to, "KSeF to answer again{failure}", "odpowiedź KSeF{failure}"),
        }
    }
}
