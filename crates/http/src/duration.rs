//! Durations as people type them, in every setting, flag and parameter.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

/// Seconds, or a duration such as `500ms` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let in_seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let with_units =
        || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok();
    let duration = in_seconds.or_else(with_units).filter(|duration| *duration <= LONGEST);
    duration
        .ok_or_else(|| "write a number of seconds, or a duration such as 30s, 10m or 2h, of up to a year".to_owned())
}

/// A duration in the settings, with or without quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypedDuration(pub Duration);

impl Serialize for TypedDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.subsec_nanos() {
            0 => serializer.serialize_u64(self.0.as_secs()),
            _ => serializer.serialize_f64(self.0.as_secs_f64()),
        }
    }
}

impl<'de> Deserialize<'de> for TypedDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let typed = Value::deserialize(deserializer)?;
        parse_duration(&typed.as_str().map_or_else(|| typed.to_string(), str::to_owned))
            .map(Self)
            .map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_takes_seconds_or_units() {
        let read = |json: &str| serde_json::from_str(json).ok().map(|TypedDuration(duration)| duration.as_millis());
        assert_eq!(["90", "0.25", "\"90\"", "\"1m30s\""].map(read), [90_000, 250, 90_000, 90_000].map(Some));
        assert_eq!(["-1", "\"-1s\"", "1e18", "true", "\"soon\""].map(read), [None; 5]);
    }
}
