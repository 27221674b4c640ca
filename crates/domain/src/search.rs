//! What a search matches. People type without capitals, accents or a NIP's hyphens.
//!
//! Both sides of a comparison are folded here, so the result does not depend on the database or its locale.

use sluza_invoice::Nip;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Unicode does not take these apart into a letter and a mark.
const WHOLE_LETTERS: [(char, &str); 15] = [
    ('ł', "l"),
    ('Ł', "L"),
    ('đ', "d"),
    ('Đ', "D"),
    ('ø', "o"),
    ('Ø', "O"),
    ('æ', "ae"),
    ('Æ', "AE"),
    ('œ', "oe"),
    ('Œ', "OE"),
    ('ß', "ss"),
    ('ẞ', "SS"),
    ('ı', "i"),
    ('–', "-"),
    ('‐', "-"),
];
/// Fewer characters are found in most KSeF numbers by chance.
const MIN_KSEF_PART: usize = 4;
const MAX_WORDS: usize = 10;

/// What is typed to find an invoice by one of its numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumberSearch {
    /// With single spaces, as FA(3) reads a number.
    pub text: String,
    /// Otherwise, invoices that have this whole number hide those that only contain it.
    pub is_partial: bool,
}

/// What is typed to find a name or a tax id. Each word must be there, in one of its spellings.
pub struct NameSearch(Vec<Vec<String>>);

pub fn without_accents(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for letter in text.nfkd().filter(|letter| !is_combining_mark(*letter)) {
        match WHOLE_LETTERS.iter().find(|(whole, _)| *whole == letter) {
            Some((_, letters)) => plain.push_str(letters),
            None => plain.push(letter),
        }
    }
    plain
}

fn with_single_spaces(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The store keeps folded text, so a change here needs a migration.
pub fn fold(text: &str) -> String {
    with_single_spaces(&without_accents(text)).chars().flat_map(char::to_lowercase).collect()
}

impl NumberSearch {
    pub fn new(typed: &str, is_partial: bool) -> Self {
        Self { text: with_single_spaces(typed), is_partial }
    }

    /// The text as KSeF would write it, if it can be a part of a KSeF number.
    pub fn ksef_part(&self) -> Option<String> {
        let fits = self.text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        (fits && self.text.len() >= MIN_KSEF_PART).then(|| self.text.to_ascii_uppercase())
    }
}

impl NameSearch {
    pub fn new(typed: &str) -> Self {
        let folded = Nip::from_typed(typed).map_or_else(|_| fold(typed), |nip| nip.to_string());
        let spellings = |word: &str| {
            let digits = word.strip_prefix("pl").unwrap_or(word).replace('-', "");
            let is_part_of_nip = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
            let other = Some(digits).filter(|digits| is_part_of_nip && digits != word);
            [word.to_owned()].into_iter().chain(other).collect()
        };
        Self(folded.split_whitespace().take(MAX_WORDS).map(spellings).collect())
    }

    pub fn words(&self) -> &[Vec<String>] {
        &self.0
    }

    pub fn matches(&self, id: &str, name: &str) -> bool {
        let text = || fold(&format!("{id} {name}"));
        self.0.iter().all(|spellings| spellings.iter().any(|word| text().contains(word)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capitals_accents_and_extra_spaces_are_folded_away() {
        for (text, folded) in [
            ("ŁÓDŹ/7/2026", "lodz/7/2026"),
            ("Lo\u{301}dz\u{301}", "lodz"),
            (" FV\u{a0} 12 /\t2026 ", "fv 12 / 2026"),
            ("Würth Straße Ørsted", "wurth strasse orsted"),
            ("ЖУК–1", "жук-1"),
        ] {
            assert_eq!(fold(text), folded);
        }
    }

    #[test]
    fn each_word_must_be_in_the_name_or_the_id() {
        for (typed, matches) in [
            ("mlyn zolc", true),
            ("ŻÓŁĆ młyn", true),
            ("701-000", true),
            ("PL701-000 lodzki", true),
            ("PL 701-000-21-39", true),
            ("", true),
            ("mlyn gdanski", false),
            ("701-001", false),
        ] {
            assert_eq!(NameSearch::new(typed).matches("7010002139", "Młyn Łódzki Żółć"), matches, "{typed}");
        }
    }
}
