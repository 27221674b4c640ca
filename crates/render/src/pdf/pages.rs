//! Drawing on A4 pages from top to bottom. Lengths are in points, and `y` is measured from the top.

use pdf_writer::{Content, Name, Str};

use super::fonts::UsedCharacters;
use super::wrapping::{Colour, Line, Style, wrap};
use crate::Sheet;

pub(super) const PAGE_WIDTH: f32 = 595.28;
pub(super) const PAGE_HEIGHT: f32 = 841.89;
pub(super) const LEFT: f32 = 40.0;
pub(super) const WIDTH: f32 = PAGE_WIDTH - 2.0 * LEFT;
const TOP: f32 = 36.0;
pub(super) const BOTTOM: f32 = PAGE_HEIGHT - 48.0;
pub(super) const LEADING: f32 = 11.2;
pub(super) const RULE: Colour = [0.82, 0.85, 0.88];
pub(super) const TINT: Colour = [0.93, 0.96, 0.97];
const ALARM: Colour = [0.72, 0.16, 0.13];
/// A number that is longer is shortened at the foot of a page. The first page has all of it.
const FOOTER_CHARS: usize = 256;

pub(super) const FONT_NAMES: [Name<'_>; 2] = [Name(b"R"), Name(b"B")];
pub(super) const COLOUR_SPACE: Name<'_> = Name(b"C");
pub(super) const LOGO: Name<'_> = Name(b"L");

/// Lines of text in one column.
#[derive(Clone)]
pub(super) struct Cell {
    pub(super) x: f32,
    pub(super) width: f32,
    pub(super) is_right: bool,
    pub(super) lines: Vec<Line>,
}

/// Cells side by side. It moves to the next page whole, unless it is too tall for that to be worth it.
#[derive(Clone, Default)]
pub(super) struct Band {
    pub(super) cells: Vec<Cell>,
    pub(super) leading: f32,
    pub(super) padding: f32,
    /// The left edge and the width of its background, if it is tinted, or else of the rule beneath it.
    pub(super) extent: Option<(f32, f32)>,
    pub(super) is_tinted: bool,
}

impl Band {
    pub(super) fn of(cells: Vec<Cell>) -> Self {
        Self { cells, leading: LEADING, ..Self::default() }
    }

    fn line_count(&self) -> usize {
        self.cells.iter().map(|cell| cell.lines.len()).max().unwrap_or(0)
    }

    pub(super) fn height(&self) -> f32 {
        self.line_count() as f32 * self.leading + 2.0 * self.padding
    }
}

pub(super) struct Pages {
    pub(super) contents: Vec<Content>,
    pub(super) used: [UsedCharacters; 2],
    /// Each link's page, its left, top, right and bottom, and its address.
    pub(super) links: Vec<(usize, [f32; 4], String)>,
    pub(super) y: f32,
    /// A table's head, which is repeated after each page break.
    pub(super) head: Vec<Band>,
    marks: Vec<Line>,
    /// The page that is being drawn on, and its current colour.
    current: usize,
    colour: Option<Colour>,
}

impl Pages {
    pub(super) fn new(sheet: &Sheet) -> Self {
        let marks =
            sheet.marks.iter().flat_map(|mark| wrap(&[(Style { colour: ALARM, ..Style::STRONG }, mark)], WIDTH - 16.0));
        let mut pages = Self {
            contents: Vec::new(),
            used: Default::default(),
            links: Vec::new(),
            y: TOP,
            head: Vec::new(),
            marks: marks.collect(),
            current: 0,
            colour: None,
        };
        pages.start_page();
        pages
    }

    fn start_page(&mut self) {
        self.contents.push(Content::new());
        self.turn_to(self.contents.len() - 1);
        self.content().set_fill_color_space(COLOUR_SPACE);
        self.y = TOP;
        if !self.marks.is_empty() {
            let height = self.marks.len() as f32 * LEADING + 8.0;
            self.rectangle([LEFT, TOP - 12.0, WIDTH, height], [0.99, 0.92, 0.91]);
            for (index, line) in self.marks.clone().iter().enumerate() {
                self.line(line, LEFT + (WIDTH - line.width) / 2.0, TOP + 0.5 + index as f32 * LEADING);
            }
            self.y = TOP + height - 2.0;
        }
        let head = std::mem::take(&mut self.head);
        head.iter().for_each(|band| self.band(band));
        self.head = head;
    }

    fn turn_to(&mut self, page: usize) {
        self.current = page;
        self.colour = None;
    }

    pub(super) fn content(&mut self) -> &mut Content {
        &mut self.contents[self.current]
    }

    pub(super) fn make_room(&mut self, height: f32) {
        if self.y + height > BOTTOM {
            self.start_page();
        }
    }

    pub(super) fn use_colour(&mut self, colour: Colour) {
        if self.colour.replace(colour) != Some(colour) {
            self.content().set_fill_color(colour);
        }
    }

    pub(super) fn rectangle(&mut self, [x, y, width, height]: [f32; 4], colour: Colour) {
        self.use_colour(colour);
        self.content().rect(short(x), short(PAGE_HEIGHT - y - height), short(width), short(height)).fill_nonzero();
    }

    pub(super) fn line(&mut self, line: &Line, x: f32, baseline: f32) {
        self.content().begin_text().next_line(short(x), short(PAGE_HEIGHT - baseline));
        for (style, text) in &line.runs {
            let font = usize::from(style.is_bold);
            let codes: Vec<u8> =
                text.chars().flat_map(|character| self.used[font].code(character).to_be_bytes()).collect();
            self.use_colour(style.colour);
            self.content().set_font(FONT_NAMES[font], style.size).show(Str(&codes));
        }
        self.content().end_text();
    }

    pub(super) fn band(&mut self, band: &Band) {
        const TALLEST_KEPT_WHOLE: f32 = 200.0;
        self.make_room(if band.height() <= TALLEST_KEPT_WHOLE { band.height() } else { 4.0 * band.leading });
        let mut first = 0;
        loop {
            let room = ((BOTTOM - self.y - 2.0 * band.padding) / band.leading + 0.01).max(1.0) as usize;
            let count = room.min(band.line_count() - first);
            self.part_of_band(band, first, count);
            first += count;
            if first == band.line_count() {
                return;
            }
            self.start_page();
        }
    }

    fn part_of_band(&mut self, band: &Band, first: usize, count: usize) {
        let height = count as f32 * band.leading + 2.0 * band.padding;
        match band.extent {
            Some((x, width)) if band.is_tinted => self.rectangle([x, self.y, width, height], TINT),
            Some((x, width)) => self.rectangle([x, self.y + height - 0.4, width, 0.4], RULE),
            None => {}
        }
        for cell in &band.cells {
            for (index, line) in cell.lines.iter().skip(first).take(count).enumerate() {
                let x = cell.x + if cell.is_right { cell.width - line.width } else { 0.0 };
                self.line(line, x, self.y + band.padding + (index as f32 + 0.77) * band.leading);
            }
        }
        self.y += height;
    }

    pub(super) fn add_link(&mut self, area: [f32; 4], address: &str) {
        self.links.push((self.current, area, address.to_owned()));
    }

    /// Puts the document's number and the page's at the foot of each page.
    pub(super) fn add_footers(&mut self, sheet: &Sheet) {
        let style = Style::LABEL.sized(7.0);
        let number: String = sheet.number.chars().take(FOOTER_CHARS).collect();
        let name = wrap(&[(style, &sheet.title), (style, &number)], WIDTH - 110.0);
        let count = self.contents.len();
        for page in 1..=count {
            self.turn_to(page - 1);
            self.rectangle([LEFT, BOTTOM + 6.0, WIDTH, 0.4], RULE);
            name.iter()
                .zip(0_u8..)
                .for_each(|(line, index)| self.line(line, LEFT, BOTTOM + 15.0 + f32::from(index) * 7.5));
            let words = sheet.languages.say(&format!("Page {page} of {count}"), &format!("Strona {page} z {count}"));
            wrap(&[(style, &words)], WIDTH)
                .iter()
                .for_each(|line| self.line(line, LEFT + WIDTH - line.width, BOTTOM + 15.0));
        }
    }
}

/// Two decimals are finer than any printer, and keep the file small.
fn short(length: f32) -> f32 {
    (length * 100.0).round() / 100.0
}
