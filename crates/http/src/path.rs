//! A request's path, read as the most forgiving backend would read it.
//!
//! Backends differ in what they decode and fold. To make sure that no spelling gives a fresh counter
//! or slips past a route, the policy matches on the most folded reading, forwards a path that has no
//! dot segment left, and refuses one whose dots only some backends would see.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// Backends behind other proxies decode twice. Nothing honest is encoded more often than this.
const MAX_DECODINGS: usize = 3;

#[derive(Debug, PartialEq, Eq)]
pub struct AmbiguousPath;

#[derive(Debug)]
pub struct Path<'a> {
    /// What is forwarded: the path as it came, with its dot segments resolved.
    pub resolved: Cow<'a, str>,
    /// Decoded, in lower case, split at both kinds of slash, with no empty segment and no `;parameter`.
    pub segments: Vec<Cow<'a, str>>,
}

impl<'a> Path<'a> {
    pub fn read(raw: &'a str) -> Result<Self, AmbiguousPath> {
        let sent = raw.strip_prefix('/').ok_or(AmbiguousPath)?;
        let (mut kept, mut has_dots) = (Vec::with_capacity(8), false);
        let mut parts = sent.split('/').peekable();
        while let Some(part) = parts.next() {
            let dots = if part.len() <= 6 && part.starts_with(['.', '%']) {
                percent_decode_str(part).decode_utf8_lossy()
            } else {
                "".into()
            };
            if dots != "." && dots != ".." {
                kept.push(part);
                continue;
            }
            has_dots = true;
            if dots == ".." {
                kept.pop();
            }
            if parts.peek().is_none() {
                kept.push("");
            }
        }

        let mut segments = Vec::with_capacity(kept.len());
        for part in &kept {
            fold(part, &mut segments)?;
        }
        Ok(Self { resolved: if has_dots { format!("/{}", kept.join("/")).into() } else { raw.into() }, segments })
    }
}

impl Path<'_> {
    /// What is forwarded, without its first segments. They must end at a slash that every backend sees.
    pub fn after(&self, count: usize) -> Result<&str, AmbiguousPath> {
        let (mut rest, mut passed) = (&*self.resolved, Vec::new());
        while passed.len() < count && !rest.is_empty() {
            let (part, after) = rest[1..].split_at(rest[1..].find('/').unwrap_or(rest.len() - 1));
            fold(part, &mut passed)?;
            rest = after;
        }
        if passed.len() == count { Ok(rest) } else { Err(AmbiguousPath) }
    }
}

fn fold<'a>(part: &'a str, segments: &mut Vec<Cow<'a, str>>) -> Result<(), AmbiguousPath> {
    if part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_')) {
        segments.extend((!part.is_empty()).then_some(part.into()));
        return Ok(());
    }
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let decoded = (0..MAX_DECODINGS).fold(part.to_owned(), |text, _| decode(&text));
    // Some backends cut a `;parameter` off before they decode a slash within it, and some after.
    let has_slash_in_parameter = decoded.split_once(';').is_some_and(|(_, parameter)| parameter.contains(['/', '\\']));
    if decoded.contains('\0') || decode(&decoded) != decoded || has_slash_in_parameter {
        return Err(AmbiguousPath);
    }
    for piece in decoded.split(['/', '\\']) {
        match piece.split(';').next().unwrap_or_default().trim() {
            "" => {}
            "." | ".." => return Err(AmbiguousPath),
            name => segments.push(name.to_lowercase().into()),
        }
    }
    Ok(())
}

/// Segments to look for. `None` is a `{variable}`, which fits any one segment.
#[derive(Clone, Debug)]
pub struct Pattern(Vec<Option<String>>);

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let path = Path::read(text).ok().filter(|_| !text.contains(['*', '?']));
        let path = path.ok_or_else(|| {
            format!("{text:?} must be a path such as /reports or /customers/{{id}}; it covers all that is below it")
        })?;
        let segment = |name: Cow<'_, str>| (!(name.starts_with('{') && name.ends_with('}'))).then(|| name.into_owned());
        Ok(Self(path.segments.into_iter().map(segment).collect()))
    }

    /// A longer pattern, and then one with fewer variables, is the more specific.
    pub fn specificity(&self) -> (usize, usize) {
        (self.0.len(), self.0.iter().flatten().count())
    }

    /// This pattern's own text, split but not folded.
    pub fn as_spelled(text: &str) -> Self {
        Self(
            text.split('/')
                .filter(|name| !name.is_empty())
                .map(|name| (!name.starts_with('{')).then(|| name.to_owned()))
                .collect(),
        )
    }

    pub fn begins<S: AsRef<str>>(&self, segments: impl IntoIterator<Item = S>) -> bool {
        let mut segments = segments.into_iter();
        self.0.iter().all(|wanted| {
            segments.next().is_some_and(|given| wanted.as_ref().is_none_or(|wanted| wanted == given.as_ref()))
        })
    }

    /// The position of its variable, if it has exactly one.
    pub fn only_variable(&self) -> Option<usize> {
        self.0.iter().position(Option::is_none).filter(|_| self.0.iter().flatten().count() + 1 == self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_fold_and_dots_are_resolved_before_forwarding() {
        for (raw, resolved, segments) in [
            ("/", "/", ""),
            ("//Customers//%41b;v=1/", "//Customers//%41b;v=1/", "customers ab"),
            ("/customers%2Fab%5Cinfo", "/customers%2Fab%5Cinfo", "customers ab info"),
            ("/%2563ustomers/%20ab%20", "/%2563ustomers/%20ab%20", "customers ab"),
            ("/health/../customers/./ab", "/customers/ab", "customers ab"),
            ("/customers/ab/%2E%2e/.%2e/../health/x/..", "/health/", "health"),
            ("/files/100%25/..a/%ff", "/files/100%25/..a/%ff", "files 100% ..a \u{fffd}"),
        ] {
            let path = Path::read(raw).unwrap();
            assert_eq!((&*path.resolved, &*path.segments.join(" ")), (resolved, segments), "{raw}");
        }
    }

    #[test]
    fn what_is_forwarded_reads_as_what_was_judged_and_has_no_dot_segment() {
        use rand::seq::IndexedRandom;
        use rand::{RngExt, SeedableRng};

        let pieces = [
            "/", "/", "/", ".", "..", "%2e", "%2E", "%2f", "%5c", "\\", ";", "%3b", "%25", "%", "2e", "%20", "a", "B",
            "%c5%bc", "%ff", "%00",
        ];
        let seeds = std::env::var("SLUZA_FUZZ_SEEDS").unwrap_or_else(|_| "0..20000".into());
        let (from, to) = seeds.split_once("..").unwrap();
        for seed in from.parse().unwrap()..to.parse().unwrap() {
            let rng = &mut rand::rngs::StdRng::seed_from_u64(seed);
            let raw: String = (0..rng.random_range(0..10)).fold("/".into(), |raw, _| raw + pieces.choose(rng).unwrap());
            let Ok(path) = Path::read(&raw) else { continue };
            let again = Path::read(&path.resolved).unwrap();
            assert_eq!((&again.resolved, &again.segments), (&path.resolved, &path.segments), "{raw}");
            let decoded = (0..MAX_DECODINGS)
                .fold(path.resolved.to_string(), |text, _| percent_decode_str(&text).decode_utf8_lossy().into());
            let mut names = decoded.split(['/', '\\']).filter_map(|part| part.split(';').next());
            assert!(!names.any(|name| matches!(name.trim(), "." | "..")), "{raw}");
        }
    }

    #[test]
    fn a_prefix_is_taken_off_only_at_a_plain_slash() {
        let after = |raw: &str| Path::read(raw).unwrap().after(2).ok().map(str::to_owned);
        assert_eq!(after("//A;v=1/%62/c%2Fd//").unwrap(), "/c%2Fd//");
        assert_eq!(["/a/b", "/a%2Fb/", "/a/b%2Fc", "/a"].map(after), [Some("".into()), Some("/".into()), None, None]);
    }

    #[test]
    fn dots_that_only_some_backends_see_are_refused() {
        for raw in [
            "*",
            "/health/..;/admin",
            "/health/..%2fadmin",
            "/health/..\\admin",
            "/health/%252e%252e/admin",
            "/a%00",
            "/customers;%2Fx/ab",
            "/%2525252541",
        ] {
            assert_eq!(Path::read(raw).unwrap_err(), AmbiguousPath, "{raw}");
        }
    }
}
