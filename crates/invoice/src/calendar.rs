//! Polish time. KSeF decides what day it is in Warsaw, wherever Sluza runs.

use std::sync::LazyLock;

use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

static WARSAW: LazyLock<TimeZone> =
    LazyLock::new(|| TimeZone::get("Europe/Warsaw").expect("the time zone database is bundled"));

/// An instant as a clock in Warsaw shows it.
pub fn in_warsaw(instant: Timestamp) -> ZonedDateTime {
    instant.to_zoned_datetime(WARSAW.clone())
}

/// The instant at which `day` begins in Warsaw.
pub fn warsaw_midnight(day: Date) -> Timestamp {
    day.to_zoned_datetime(WARSAW.clone()).map_or(Timestamp::MAX, |start| start.timestamp())
}

/// The instant at which the current day ends in Warsaw.
pub fn next_warsaw_midnight(now: Timestamp) -> Timestamp {
    in_warsaw(now).date().tomorrow().map_or(Timestamp::MAX, warsaw_midnight)
}

/// A time with its offset, or else a time or the start of a day in Warsaw.
pub fn parse_warsaw_time(text: &str) -> Option<Timestamp> {
    let on_the_clock = || WARSAW.to_timestamp(text.trim().parse().ok()?).ok();
    text.trim().parse().ok().or_else(on_the_clock)
}

/// By the anonymous Gregorian algorithm.
fn easter(year: i16) -> Option<Date> {
    let (golden, century, rest) = (year % 19, year / 100, year % 100);
    let moon = (19 * golden + century - century / 4 - (century - (century + 8) / 25 + 1) / 3 + 15) % 30;
    let weekday = (32 + 2 * (century % 4) + 2 * (rest / 4) - moon - rest % 4) % 7;
    let days = moon + weekday - 7 * ((golden + 11 * moon + 22 * weekday) / 451) + 114;
    Date::new(year, (days / 31) as i8, (days % 31 + 1) as i8).ok()
}

/// Monday to Friday, less Poland's public holidays.
fn is_business_day(day: &Date) -> bool {
    const FIXED: [(i8, i8); 9] = [(1, 1), (1, 6), (5, 1), (5, 3), (8, 15), (11, 1), (11, 11), (12, 25), (12, 26)];
    const EASTER_MONDAY: i16 = 1;
    const CORPUS_CHRISTI: i16 = 60;
    let since_easter = easter(day.year()).map(|easter| day.day_of_year() - easter.day_of_year());
    let is_holiday = FIXED.contains(&(day.month(), day.day()))
        || (day.year() >= 2025 && (day.month(), day.day()) == (12, 24))
        || matches!(since_easter, Some(EASTER_MONDAY | CORPUS_CHRISTI));
    !is_holiday && !matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday)
}

/// The `count`th business day after `day`, counted from 1.
pub(crate) fn business_days_after(day: Date, count: usize) -> Date {
    let later = std::iter::successors(day.tomorrow().ok(), |day| day.tomorrow().ok());
    later.filter(is_business_day).nth(count.saturating_sub(1)).unwrap_or(Date::MAX)
}

pub fn business_day_before(day: Date) -> Date {
    std::iter::successors(day.yesterday().ok(), |day| day.yesterday().ok()).find(is_business_day).unwrap_or(Date::MIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn business_days_skip_weekends_and_fixed_and_movable_holidays() {
        for (day, next) in [
            ("2026-12-22", "2026-12-23"),
            ("2026-12-23", "2026-12-28"),
            ("2024-12-23", "2024-12-24"),
            ("2026-04-03", "2026-04-07"),
            ("2026-06-03", "2026-06-05"),
            ("2027-03-26", "2027-03-30"),
            ("2027-05-26", "2027-05-28"),
            ("2038-04-23", "2038-04-27"),
            ("2027-01-05", "2027-01-07"),
        ] {
            let [day, next] = [day, next].map(|text| text.parse::<Date>().unwrap());
            assert_eq!((business_days_after(day, 1), business_day_before(next)), (next, day));
        }
    }

    #[test]
    fn midnight_follows_summer_time() {
        for (now, midnight) in [
            ("2026-12-24T22:59:59Z", "2026-12-24T23:00:00Z"),
            ("2026-12-24T23:00:00Z", "2026-12-25T23:00:00Z"),
            ("2026-03-29T00:30:00Z", "2026-03-29T22:00:00Z"),
        ] {
            assert_eq!(next_warsaw_midnight(now.parse().unwrap()).to_string(), midnight);
        }
    }
}
