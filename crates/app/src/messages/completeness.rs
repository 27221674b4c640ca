//! How complete the archive is. In English the text starts with `complete` or `incomplete`, which programs rely on.

use jiff::Timestamp;
use sluza_domain::ReasonCode;
use sluza_domain::sync::{Completeness, Gap, Role};
use sluza_invoice::in_warsaw;

use super::{Audience, Wording};

fn time(at: Timestamp) -> String {
    in_warsaw(at).strftime("%Y-%m-%d %H:%M").to_string()
}

/// Why sync has stalled. The general headline of `forbidden` is about filing.
pub(super) fn stall(code: ReasonCode, to: Audience) -> String {
    match code {
        ReasonCode::Forbidden => say!(to, "The login may not read invoices", "Brak uprawnień do przeglądania faktur"),
        code => code.words(to),
    }
}

impl Wording for Completeness {
    fn words(&self, to: Audience) -> String {
        let up_to = self.up_to.map(time).unwrap_or_default();
        let place = self.place.as_ref().map(|(context, role)| {
            let role = match role {
                Role::Seller => to.language.pick("sales", "sprzedaż"),
                Role::Buyer => to.language.pick("purchases", "zakupy"),
                Role::Third => to.language.pick("third party", "podmiot trzeci"),
                Role::Authorized => to.language.pick("authorised party", "podmiot upoważniony"),
            };
            format!(" ({context}, {role})")
        });
        let place = place.unwrap_or_default();
        let why = match self.gap {
            None if self.is_period_open => {
                return say!(
                    to,
                    "complete up to {up_to}, which is before the end of the period",
                    "kompletne do {up_to}, czyli przed końcem okresu"
                );
            }
            None => return say!(to, "complete up to {up_to}", "kompletne do {up_to}"),
            Some(Gap::NeverSynced) => {
                return say!(to, "incomplete: never synced{place}", "niekompletne: nigdy nie synchronizowano{place}");
            }
            Some(Gap::Upgrading) => {
                say!(to, "Older invoices' due dates are still being read", "Trwa odczyt terminów starszych faktur")
            }
            Some(Gap::Rescanning) => say!(to, "A re-scan has not finished", "Ponowne sprawdzanie jeszcze trwa"),
            Some(Gap::Behind) => say!(to, "Sync is behind", "Synchronizacja jest opóźniona"),
            Some(Gap::StartsAt(at)) => say!(to, "It starts only at {at}", "Zaczyna się dopiero {at}", at = time(at)),
            Some(Gap::Stalled(code)) => {
                say!(to, "Sync has stalled. {why}", "Synchronizacja się zatrzymała. {why}", why = stall(code, to))
            }
        };
        say!(to, "incomplete: it goes up to {up_to}. {why}{place}", "niekompletne: sięga do {up_to}. {why}{place}")
    }
}
