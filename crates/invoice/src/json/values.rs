//! Reading single values as people really write them, within the schema's limits.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use regex::Regex;
use rust_decimal::Decimal;
use serde_json::value::RawValue;
use strum::VariantArray;

use super::reader::Text;
use super::{Expected, JsonProblem};
use crate::finding::quote;
use crate::model::spec::{EU_PREFIXES, Format, Kind, NumberLimits, Pattern};
use crate::model::{Code, Scalar};
use crate::{Nip, bank_account, is_discouraged, money, xml};

type Result<T> = std::result::Result<T, JsonProblem>;

pub(super) const LATEST_DATE: Date = jiff::civil::date(2050, 1, 1);

fn shortened(value: &str) -> String {
    quote(value.chars().take(80).collect::<String>())
}

pub(super) fn invalid(value: &str, expected: Expected) -> JsonProblem {
    JsonProblem::Invalid { value: shortened(value), expected }
}

/// `None` for empty text, which stands for an absent value.
pub(super) fn read(value: &RawValue, kind: Kind, codes: &[Code], is_verbatim: bool) -> Result<Option<Scalar>> {
    let raw = value.get();
    let is_string = raw.starts_with('"');
    let typed = if is_string {
        serde_json::from_str::<Text<'_>>(raw).map_err(|_| invalid(raw, Expected::Text))?.0
    } else {
        raw.into()
    };
    let trimmed = typed.trim();
    if let Kind::Text { min_chars, max_chars, format } = kind {
        if raw == "null" || (trimmed.is_empty() && !is_verbatim) {
            return Ok((min_chars == 0).then(|| Scalar::Text(String::new())));
        }
        if !is_string && !raw.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            return Err(invalid(raw, Expected::Text));
        }
        let text = if is_verbatim { typed.into_owned() } else { tidy(&typed, format)? };
        check_characters(&text, is_verbatim)?;
        check_text(&text, min_chars..=max_chars, format)?;
        return Ok(Some(Scalar::Text(text)));
    }
    if trimmed.is_empty() {
        return Ok(None);
    }
    Ok(Some(match kind {
        Kind::Number(limits) => {
            let number = number(trimmed, is_string, limits)?;
            let is_as_written = is_verbatim && number.scale() <= limits.decimals;
            Scalar::Number(if is_as_written { number } else { money::with_decimals(number, limits.usual_decimals) })
        }
        Kind::Date { earliest: (year, month) } => Scalar::Date(date(trimmed, jiff::civil::date(year, month, 1))?),
        Kind::Code => Scalar::Code(code(trimmed, codes)?),
        _ => Scalar::Flag(trimmed.parse().map_err(|_| invalid(trimmed, Expected::Boolean))?),
    }))
}

/// The form in which the value is filed, if its check digits are right.
fn tidy(typed: &str, format: Format) -> Result<String> {
    Ok(match format {
        Format::Paragraphs => typed.trim().replace("\r\n", "\n"),
        Format::Nip => {
            let nip = Nip::from_typed(typed).map_err(|_| invalid(typed, Expected::Nip))?;
            if !nip.has_valid_checksum() {
                return Err(JsonProblem::NipChecksum { value: shortened(typed) });
            }
            nip.to_string()
        }
        Format::Account if !bank_account::is_plausible(typed) => return Err(invalid(typed, Expected::Account)),
        Format::EuVat => {
            let compact = bank_account::compact(typed).replace('.', "");
            match compact.split_at_checked(2) {
                Some(("PL", _)) => format!("PL{}", tidy(typed, Format::Nip)?),
                Some(("GR", rest)) => format!("EL{rest}"),
                _ => compact,
            }
        }
        Format::Account | Format::Listed(..) | Format::Pattern(Pattern::Swift | Pattern::Krs | Pattern::Regon) => {
            bank_account::compact(typed)
        }
        Format::Pattern(Pattern::KsefNumber) => typed.trim().to_ascii_uppercase(),
        Format::Line | Format::Time { .. } | Format::Pattern(_) => xml::collapsed(typed.trim()),
    })
}

/// The schema allows the discouraged characters, but KSeF does not.
fn check_characters(text: &str, is_verbatim: bool) -> Result<()> {
    let is_forbidden = |character: &char| match character {
        '\t' | '\n' | '\r' | ' '..='~' => false,
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => true,
        _ => !is_verbatim && is_discouraged(*character),
    };
    let found = text.chars().find(is_forbidden);
    found.map_or(Ok(()), |character| Err(JsonProblem::ForbiddenCharacter { character: character.into() }))
}

fn check_text(text: &str, chars: std::ops::RangeInclusive<usize>, format: Format) -> Result<()> {
    let is_listed = |list: &str, word: &str| list.split_ascii_whitespace().any(|listed| listed == word);
    let (is_valid, expected) = match format {
        Format::Line | Format::Paragraphs => (true, Expected::Text),
        Format::Account => (chars.contains(&text.chars().count()), Expected::Account),
        Format::Nip => (text.parse::<Nip>().is_ok(), Expected::Nip),
        Format::EuVat => {
            let (prefix, rest) = text.split_at_checked(2).unwrap_or_default();
            let is_allowed = |byte: u8| byte.is_ascii_digit() || byte.is_ascii_uppercase() || b"+*".contains(&byte);
            let is_number = (1..=12).contains(&rest.len()) && rest.bytes().all(is_allowed);
            (is_listed(EU_PREFIXES, prefix) && is_number, Expected::EuVat)
        }
        Format::Time { earliest } => (is_time_since(text, earliest), Expected::Time),
        Format::Listed(list, expected) => (is_listed(list, text), expected),
        Format::Pattern(pattern) => (matches(pattern, &xml::collapsed(text)), pattern.definition().1),
    };
    let is_exact = matches!(format, Format::Paragraphs | Format::Account) || text.len() <= *chars.end();
    let count = if is_exact { text.chars().count() } else { xml::collapsed(text).chars().count() };
    let is_blank = *chars.start() > 0 && (text.is_empty() || (format == Format::Line && text.trim_ascii().is_empty()));
    if !is_valid || is_blank {
        Err(invalid(text, expected))
    } else if count > *chars.end() {
        Err(JsonProblem::TooLong { chars: count, max: *chars.end() })
    } else {
        Ok(())
    }
}

fn whole_match(pattern: &str) -> Regex {
    Regex::new(&format!("^({pattern})$")).expect("the pattern is valid")
}

fn matches(pattern: Pattern, text: &str) -> bool {
    static COMPILED: LazyLock<Vec<Regex>> =
        LazyLock::new(|| Pattern::VARIANTS.iter().map(|pattern| whole_match(pattern.definition().0)).collect());
    COMPILED[pattern as usize].is_match(text)
}

/// A time with no offset may be in any zone, so the schema wants it 14 hours within its bounds.
fn is_time_since(text: &str, earliest: &str) -> bool {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        whole_match(r"[0-9-]{10}T[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]+)?(Z|[+-](0[0-9]|1[0-3]):[0-5][0-9]|[+-]14:00)?")
    });
    let (Some(parts), Ok(earliest)) = (SHAPE.captures(text), earliest.parse::<Timestamp>()) else { return false };
    let offset = parts.get(3).map(|offset| offset.as_str());
    let margin = if offset.is_some() { 0 } else { 14 * 3600 };
    let (clock, next_day) = (text[..19].replace("T24:00:00", "T00:00:00"), i64::from(text.contains("T24:")) * 86_400);
    let seconds = clock.parse::<DateTime>().ok().and_then(|clock| {
        Some(format!("{clock}{}", offset.unwrap_or("Z")).parse::<Timestamp>().ok()?.as_second() + next_day)
    });
    const LATEST: i64 = 2_524_694_399;
    seconds.is_some_and(|seconds| (earliest.as_second() + margin..=LATEST - margin).contains(&seconds))
}

fn date(typed: &str, earliest: Date) -> Result<Date> {
    let day: Option<Date> = typed.parse().ok().filter(|_| typed.len() == 10);
    let day = day.ok_or_else(|| invalid(typed, Expected::Date))?;
    if (earliest..=LATEST_DATE).contains(&day) {
        Ok(day)
    } else {
        Err(JsonProblem::OutOfRange { value: typed.into(), min: earliest.to_string(), max: LATEST_DATE.to_string() })
    }
}

/// The number with a decimal point and no separators of thousands, if it has just one reading.
fn plain_number(typed: &str) -> Result<String> {
    let compact: String = typed.split_whitespace().collect::<String>().replace('−', "-");
    let Some(last) = compact.rfind([',', '.']).filter(|_| compact.contains(',')) else { return Ok(compact) };
    let (whole, fraction) = (&compact[..last], &compact[last + 1..]);
    let digits = whole.trim_start_matches(['-', '+']);
    let starts_well = |first: &str| (1..=3).contains(&first.len()) && !first.starts_with('0');
    if !whole.contains([',', '.']) && fraction.len() == 3 && starts_well(digits) {
        return Err(JsonProblem::AmbiguousNumber { value: shortened(typed) });
    }
    let separator = if compact[last..].starts_with(',') { '.' } else { ',' };
    let mut groups = digits.split(separator);
    if digits.contains(separator) && !(groups.next().is_some_and(starts_well) && groups.all(|group| group.len() == 3)) {
        return Err(invalid(typed, Expected::Number));
    }
    Ok(format!("{}.{fraction}", whole.replace(separator, "")))
}

fn number(typed: &str, is_string: bool, limits: NumberLimits) -> Result<Decimal> {
    let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.".contains(&byte));
    let exact = |text: &str| Decimal::from_str_exact(text).ok().filter(|_| is_plain(text));
    let number = match exact(typed) {
        Some(number) => Some(number),
        None if is_string => {
            let without_sign = typed.strip_suffix('%').filter(|_| limits.max == Some(100)).unwrap_or(typed);
            exact(&plain_number(without_sign)?)
        }
        None => Decimal::from_scientific(typed).ok(),
    };
    let number = number.ok_or_else(|| invalid(typed, Expected::Number))?;
    check_number(number, limits).map(|()| number)
}

pub(super) fn check_number(number: Decimal, limits: NumberLimits) -> Result<()> {
    let bound = Decimal::from(10_u64.pow(limits.digits));
    let is_in_range = number.abs() < bound
        && limits.min.is_none_or(|min| number >= min.into())
        && limits.max.is_none_or(|max| number <= max.into());
    if !is_in_range {
        let largest = bound - Decimal::ONE;
        let (min, max) = (limits.min.map_or(-largest, Into::into), limits.max.map_or(largest, Into::into));
        Err(JsonProblem::OutOfRange { value: number.to_string(), min: min.to_string(), max: max.to_string() })
    } else if number.scale() > limits.decimals && number.normalize().scale() > limits.decimals {
        Err(JsonProblem::TooManyDecimals { value: number.to_string(), max: limits.decimals })
    } else {
        Ok(())
    }
}

fn code(typed: &str, codes: &[Code]) -> Result<usize> {
    let key = |text: &str| {
        let compact: String = text.split_whitespace().collect::<String>().replace('%', "").to_lowercase();
        // A rate may come as 23.0.
        let number = Decimal::from_str_exact(&compact.replace(',', ".")).ok();
        number.map_or(compact, |number| number.normalize().to_string())
    };
    let loosely = || codes.iter().position(|code| key(code.word) == key(typed));
    codes.iter().position(|code| code.word == typed).or_else(loosely).ok_or_else(|| JsonProblem::NotAChoice {
        value: shortened(typed),
        choices: codes.iter().map(|code| code.word.to_owned()).collect(),
    })
}
