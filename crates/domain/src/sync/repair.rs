//! Repairing archived invoices whose export was damaged. A metadata query gives what `_metadata.json` lacked.

use std::time::Duration;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use sluza_invoice::{in_warsaw, warsaw_midnight};

use super::Cursor;

/// One query repairs this many, so a package with more is better exported once more.
const ONE_PAGE: usize = 250;
/// A KSeF number carries the day of acceptance. The invoice is stored within this time from that day's start.
const STORED_WITHIN: SignedDuration = SignedDuration::from_hours(48);

pub fn is_worth_another_export(damaged: usize, cursor: &Cursor) -> bool {
    damaged > ONE_PAGE && cursor.schedule.waited == Duration::ZERO
}

/// The earliest day of acceptance that a search which has come as far as `reached` can still find.
pub fn first_day_ahead(reached: Option<Timestamp>) -> Option<Date> {
    reached.map(|reached| in_warsaw(reached - STORED_WITHIN).date())
}

/// Where to search next, for a damaged invoice that was accepted on `day`.
pub fn search_from(reached: Option<Timestamp>, day: Date) -> Timestamp {
    let day_start = warsaw_midnight(day);
    reached.map_or(day_start, |reached| reached.max(day_start))
}
