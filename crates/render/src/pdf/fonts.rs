//! The two fonts: the widths of their characters, and which of those a document uses.
//!
//! Each character has one glyph and there is no kerning, which serves Latin, Greek and Cyrillic.

use std::collections::HashMap;
use std::sync::LazyLock;

use ttf_parser::{Face, GlyphId};

/// Latin, Greek and Cyrillic end here.
const CACHED: u32 = 0x530;

pub(super) struct Font {
    pub(super) name: &'static str,
    pub(super) data: &'static [u8],
    pub(super) face: Face<'static>,
    widths: Vec<f32>,
}

pub(super) static FONTS: LazyLock<[Font; 2]> = LazyLock::new(|| {
    [
        Font::new("DejaVuSansCondensed", dejavu::sans_condensed::regular()),
        Font::new("DejaVuSansCondensed-Bold", dejavu::sans_condensed::bold()),
    ]
});

impl Font {
    fn new(name: &'static str, data: &'static [u8]) -> Self {
        let mut font =
            Self { name, data, face: Face::parse(data, 0).expect("the built-in font is valid"), widths: Vec::new() };
        font.widths = (0..CACHED).filter_map(char::from_u32).map(|character| font.width(character)).collect();
        font
    }

    /// A character that the font lacks is shown as the replacement character.
    pub(super) fn glyph(&self, character: char) -> GlyphId {
        let known = |character: char| self.face.glyph_index(character).filter(|glyph| glyph.0 != 0);
        known(character).or_else(|| known('\u{fffd}')).expect("the built-in font has the replacement character")
    }

    pub(super) fn in_ems(&self, units: impl Into<f32>) -> f32 {
        units.into() / f32::from(self.face.units_per_em())
    }

    /// As a share of the font's size.
    pub(super) fn width(&self, character: char) -> f32 {
        let measure = || self.in_ems(self.face.glyph_hor_advance(self.glyph(character)).unwrap_or(0));
        self.widths.get(character as usize).copied().unwrap_or_else(measure)
    }
}

/// A character's code in a document is its place here, counted from 1. So text that is copied from the PDF has the
/// original character, also where the font lacks it.
#[derive(Default)]
pub(super) struct UsedCharacters {
    pub(super) characters: Vec<char>,
    codes: HashMap<char, u16>,
}

impl UsedCharacters {
    pub(super) fn code(&mut self, character: char) -> u16 {
        const MOST: usize = 30_000;
        let character = match character {
            // It has kept its words together, and a search expects a plain space.
            '\u{a0}' => ' ',
            // PDF/A forbids these in a map to Unicode.
            '\0'..' ' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
            _ if self.characters.len() >= MOST && !self.codes.contains_key(&character) => '\u{fffd}',
            _ => character,
        };
        *self.codes.entry(character).or_insert_with(|| {
            self.characters.push(character);
            self.characters.len() as u16
        })
    }
}
