//! Breaking text into lines.

use super::fonts::FONTS;

/// Red, green and blue.
pub(super) type Colour = [f32; 3];

pub(super) const INK: Colour = [0.08, 0.14, 0.18];
pub(super) const MUTED: Colour = [0.35, 0.41, 0.45];
pub(super) const ACCENT: Colour = [0.04, 0.43, 0.56];

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Style {
    pub(super) size: f32,
    pub(super) is_bold: bool,
    pub(super) colour: Colour,
}

impl Style {
    pub(super) const TEXT: Self = Self { size: 8.5, is_bold: false, colour: INK };
    pub(super) const LABEL: Self = Self { colour: MUTED, ..Self::TEXT };
    pub(super) const STRONG: Self = Self { is_bold: true, ..Self::TEXT };
    pub(super) const HEADING: Self = Self { colour: ACCENT, ..Self::STRONG };

    pub(super) const fn sized(self, size: f32) -> Self {
        Self { size, ..self }
    }

    pub(super) fn width(self, text: &str) -> f32 {
        let font = &FONTS[usize::from(self.is_bold)];
        text.chars().map(|character| font.width(character)).sum::<f32>() * self.size
    }
}

#[derive(Clone, Default)]
pub(super) struct Line {
    pub(super) runs: Vec<(Style, String)>,
    pub(super) width: f32,
}

impl Line {
    fn push(&mut self, style: Style, text: &str, width: f32) {
        match self.runs.last_mut() {
            Some((last, run)) if *last == style => run.push_str(text),
            _ => self.runs.push((style, text.to_owned())),
        }
        self.width += width;
    }
}

/// Lines break at spaces, and within a word only if it is longer than a whole line.
pub(super) fn wrap(spans: &[(Style, &str)], width: f32) -> Vec<Line> {
    // Sums of widths differ in their last digits, which must not break a word that was measured to fit.
    let width = width + 0.05;
    let (mut lines, mut line) = (Vec::new(), Line::default());
    for (style, text) in spans {
        for (index, paragraph) in text.split('\n').enumerate() {
            lines.extend((index > 0).then(|| std::mem::take(&mut line)));
            for word in paragraph.split(' ').filter(|word| !word.is_empty()) {
                let (own, space) = (style.width(word), style.width(" "));
                if !line.runs.is_empty() && line.width + space + own > width {
                    lines.push(std::mem::take(&mut line));
                } else if !line.runs.is_empty() {
                    line.push(*style, " ", space);
                }
                if own <= width {
                    line.push(*style, word, own);
                    continue;
                }
                for character in word.split_inclusive(|_| true) {
                    let own = style.width(character);
                    lines
                        .extend((!line.runs.is_empty() && line.width + own > width).then(|| std::mem::take(&mut line)));
                    line.push(*style, character, own);
                }
            }
        }
    }
    lines.extend((!line.runs.is_empty()).then_some(line));
    lines
}
