//! Finding a request's CustomerId, in its header or its path, and giving it one spelling.

use http::{HeaderMap, HeaderName};
use percent_encoding::percent_decode;
use regex::{Regex, RegexBuilder};
use uuid::Uuid;

use crate::SettingsError;
use crate::path::{Path, Pattern};

const MAX_ID_BYTES: usize = 256;

/// The header and the path name different customers, or the header names one and something else.
#[derive(Debug, PartialEq, Eq)]
pub struct Conflict;

pub struct CustomerFinder {
    /// As configured, and with underscores, which CGI-style backends take for the same header.
    headers: [HeaderName; 2],
    /// Each with the position of its `{id}`.
    paths: Vec<(Pattern, usize)>,
    /// A UUID if not set.
    shape: Option<Regex>,
}

impl CustomerFinder {
    /// The eConnect policy's header and paths.
    pub const DEFAULT_HEADER: &str = "x-cegid-efacture-customer-identifier";
    pub const DEFAULT_PATH: &str = "/customers/{id}";

    /// Takes the settings `customer_header`, `customer_paths` and `customer_pattern`.
    pub fn new(header_name: &str, paths: &[String], pattern: Option<&str>) -> Result<Self, SettingsError> {
        let header =
            |name: &str| HeaderName::try_from(name).map_err(|error| SettingsError::of("customer_header", error));
        let path = |text: &String| {
            let pattern = Pattern::parse(text).map_err(|error| SettingsError::of("customer_paths", error))?;
            let id = pattern
                .only_variable()
                .ok_or_else(|| SettingsError::of("customer_paths", format!("{text:?} must have exactly one {{id}}")))?;
            Ok((pattern, id))
        };
        let shape = |text: &str| RegexBuilder::new(&format!("^(?:{text})$")).case_insensitive(true).build();
        Ok(Self {
            headers: [header(header_name)?, header(&header_name.replace('-', "_"))?],
            paths: paths.iter().map(path).collect::<Result<_, _>>()?,
            shape: pattern.map(shape).transpose().map_err(|error| SettingsError::of("customer_pattern", error))?,
        })
    }

    /// The one spelling of a CustomerId, or `None` if the text is not one.
    pub fn canonical(&self, text: &str) -> Option<String> {
        let text = text.trim().trim_matches('"');
        match &self.shape {
            _ if text.len() > MAX_ID_BYTES => None,
            Some(shape) => shape.is_match(text).then(|| text.to_lowercase()),
            None => {
                let uuid = Uuid::try_parse(text).ok().or_else(|| lenient_uuid(text))?;
                Some(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned())
            }
        }
    }

    pub fn find(&self, headers: &HeaderMap, path: &Path<'_>) -> Result<Option<String>, Conflict> {
        let (mut found, mut has_junk) = (None, false);
        let mut agree =
            |id: String| if *found.get_or_insert_with(|| id.clone()) == id { Ok(()) } else { Err(Conflict) };
        for value in self.headers.iter().flat_map(|name| headers.get_all(name)) {
            let value = percent_decode(value.as_bytes()).decode_utf8_lossy();
            if let Some(id) = self.canonical(&value) {
                agree(id)?;
                continue;
            }
            // Proxies fold repeated headers into a list.
            for item in value.split(',').filter(|item| !item.trim().is_empty()) {
                match self.canonical(item) {
                    Some(id) => agree(id)?,
                    None => has_junk = true,
                }
            }
        }
        // A pattern may begin at any depth, as it does below an API's base path.
        for start in 0..path.segments.len() {
            let rest = &path.segments[start..];
            for (_, position) in self.paths.iter().filter(|(pattern, _)| pattern.begins(rest)) {
                self.canonical(&rest[*position]).map(&mut agree).transpose()?;
            }
        }
        if has_junk && found.is_some() { Err(Conflict) } else { Ok(found) }
    }
}

/// The further spellings that backends' parsers take: any brackets, any hyphens, fields with a sign,
/// with `0x` or without their leading zeros, and .NET's `{0x…,0x…}`.
fn lenient_uuid(text: &str) -> Option<Uuid> {
    let text =
        text.to_ascii_lowercase().replace("urn:", "").replace("uuid:", "").replace(['{', '}', '(', ')', ' ', '+'], "");
    let fields: Vec<&str> = text.split(['-', ',']).collect();
    let widths: &[usize] = match fields.len() {
        5 => &[8, 4, 4, 4, 12],
        11 => &[8, 4, 4, 2, 2, 2, 2, 2, 2, 2, 2],
        _ => return Uuid::try_parse(&text.replace('-', "")).ok(),
    };
    let padded = fields
        .iter()
        .zip(widths)
        .map(|(field, width)| format!("{:0>width$}", field.trim_start_matches("0x").trim_start_matches('0')));
    Uuid::try_parse(&padded.collect::<String>()).or_else(|_| Uuid::try_parse(&fields.concat())).ok()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const ID: &str = "07809c40-b9af-4f57-a40f-c7172b38236f";
    const OTHER: &str = "11111111-1111-1111-1111-111111111111";

    fn find(path: &str, values: &[&str]) -> Result<Option<String>, Conflict> {
        find_with((CustomerFinder::DEFAULT_HEADER, CustomerFinder::DEFAULT_PATH, None), path, values)
    }

    fn find_with(
        settings: (&str, &str, Option<&str>),
        path: &str,
        values: &[&str],
    ) -> Result<Option<String>, Conflict> {
        let (header, customer_path, pattern) = settings;
        let name = HeaderName::try_from(header).unwrap();
        let headers = values.iter().map(|value| (name.clone(), value.parse().unwrap())).collect();
        let finder = CustomerFinder::new(header, &[customer_path.into()], pattern).unwrap();
        finder.find(&headers, &Path::read(path).unwrap())
    }

    #[test]
    fn no_spelling_of_the_path_gives_another_customer() {
        let rng = &mut StdRng::seed_from_u64(4);
        let disguise = |rng: &mut StdRng, word: &str| -> String {
            let letter = |c: char| match rng.random_range(0..6) {
                0 => c.to_ascii_uppercase().to_string(),
                1 => format!("%{:02x}", c as u8),
                2 => format!("%25{:02X}", c.to_ascii_uppercase() as u8),
                _ => c.to_string(),
            };
            word.chars().map(letter).collect()
        };
        for _ in 0..2_000 {
            let slash = |rng: &mut StdRng| ["/", "//", "/./", "/x/../", "%2F", "\\", ";v=1/"][rng.random_range(0..7)];
            let id =
                [ID.to_owned(), ID.replace('-', ""), format!("{{{ID}}}"), format!("({ID})"), format!("urn:uuid:{ID}")]
                    [rng.random_range(0..5)]
                .clone();
            let path = format!(
                "/api{}{}{}{}{}info",
                slash(rng),
                disguise(rng, "customers"),
                slash(rng),
                disguise(rng, &id),
                slash(rng)
            );
            assert_eq!(find(&path, &[]), Ok(Some(ID.into())), "{path}");
        }
    }

    #[test]
    fn the_header_and_the_path_must_agree() {
        let (own, twice, both) =
            (format!("/customers/{ID}"), format!("{ID}, {}", ID.to_uppercase()), format!("{ID},{OTHER}"));
        let nested = format!("/customers/{ID}/customers/{OTHER}");
        let (ours, nobody) = (|| Ok(Some(ID.to_owned())), || Ok(None));
        for (path, values, expected) in [
            ("/x", vec![&*twice], ours()),
            ("/x", vec!["{0x7809c40,0xb9af,0x4f57,{0xa4,0xf,0xc7,0x17,0x2b,0x38,0x23,0x6f}}"], ours()),
            ("/customers/+7809c40-b9af-4f57-a40f-c7172b38236f", vec![], ours()),
            ("/customers/search", vec![ID], ours()),
            (&own, vec![ID, ""], ours()),
            ("/customers/search", vec![], nobody()),
            ("/customers", vec!["nonsense"], nobody()),
            (&own, vec![OTHER], Err(Conflict)),
            (&own, vec!["nonsense"], Err(Conflict)),
            ("/x", vec![ID, OTHER], Err(Conflict)),
            ("/x", vec![&*both], Err(Conflict)),
            (&nested, vec![], Err(Conflict)),
        ] {
            assert_eq!(find(path, &values), expected, "{path} {values:?}");
        }
    }

    #[test]
    fn header_paths_and_shape_are_configurable() {
        let settings = ("X-Tenant", "/t/{id}/v", Some("T[0-9]+"));
        assert_eq!(find_with(settings, "/t/T42/v", &["t42"]), Ok(Some("t42".into())));
        assert_eq!(find_with(settings, "/t/T42/other", &[]), Ok(None));
        assert_eq!(find_with(settings, "/t/T42x/v", &[]), Ok(None));
    }
}
