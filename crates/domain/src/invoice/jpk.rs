//! What a sale has in its row of JPK_V7 while it has no KSeF number.

use jiff::civil::Date;
use sluza_invoice::in_warsaw;

use super::references::is_in_force;
use crate::{InvoiceRecord, ReasonCode, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum JpkMarker {
    /// It was issued during an announced failure.
    #[strum(serialize = "OFF")]
    Failure,
    /// It was issued in offline24, or during an announced unavailability.
    #[strum(serialize = "DI")]
    Offline,
    /// It was issued outside KSeF, also during a total failure.
    #[strum(serialize = "BFK")]
    OutsideKsef,
}

impl InvoiceRecord {
    /// `None` if it has a KSeF number or is not issued. One that is unfiled after its day of issue counts as issued
    /// offline, as it will in KSeF.
    pub fn jpk_marker(&self, today: Date) -> Option<JpkMarker> {
        let is_outside = matches!(self.reason_code(), Some(ReasonCode::Consumer | ReasonCode::BeforeKsef));
        if self.state == State::Skipped && is_outside {
            return Some(JpkMarker::OutsideKsef);
        }
        // Its buyer has it, also if its technical correction has failed too.
        let has_failed_correction = self.is_offline && self.is_unresolved && self.replaces.is_none();
        let is_issued = (is_in_force(self) || has_failed_correction) && (self.is_offline || self.issued_on < today);
        let is_submitted_on_its_day = in_warsaw(self.created_at).date() == self.issued_on;
        let was_in_failure =
            self.failure_since.is_some_and(|since| is_submitted_on_its_day || in_warsaw(since).date() < self.issued_on);
        match self.offline_deadline {
            _ if self.ksef_number.is_some() || !is_issued => None,
            None => Some(JpkMarker::OutsideKsef),
            Some(_) if was_in_failure => Some(JpkMarker::Failure),
            Some(_) => Some(JpkMarker::Offline),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use sluza_invoice::warsaw_midnight;

    use super::*;
    use crate::invoice::record;

    #[test]
    fn only_an_issued_invoice_without_a_number_has_a_marker() {
        let (day, next) = (date(2026, 2, 2), date(2026, 2, 3));
        let queued = InvoiceRecord {
            offline_deadline: Some(next),
            created_at: warsaw_midnight(day),
            ..record("id", State::Queued)
        };
        let offline = InvoiceRecord { is_offline: true, ..queued.clone() };
        for (index, (invoice, today, expected)) in [
            (queued.clone(), day, None),
            (queued.clone(), next, Some("DI")),
            (offline.clone(), day, Some("DI")),
            (InvoiceRecord { failure_since: Some(warsaw_midnight(day)), ..offline.clone() }, day, Some("OFF")),
            (InvoiceRecord { offline_deadline: None, ..offline.clone() }, day, Some("BFK")),
            (InvoiceRecord { state: State::Rejected, ..offline.clone() }, day, Some("DI")),
            (InvoiceRecord { state: State::Rejected, ..queued }, next, None),
            (InvoiceRecord { state: State::Accepted, ksef_number: Some("N".into()), ..offline }, day, None),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(invoice.jpk_marker(today).map(<&str>::from), expected, "case {index}");
        }
    }
}
