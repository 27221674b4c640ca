//! Laying out a sheet's heading, groups, sums and QR codes.

use sluza_invoice::qr::Image;

use super::pages::{Band, Cell, LEADING, LEFT, LOGO, PAGE_HEIGHT, Pages, WIDTH};
use super::wrapping::{ACCENT, Line, Style, wrap};
use crate::Logo;
use crate::sheet::{Block, Entry, Group, QrCode, Sheet};

pub(super) const GAP: f32 = 7.5;
const HALF: f32 = (WIDTH - 20.0) / 2.0;
const RIGHT_HALF: f32 = LEFT + WIDTH - HALF;

fn entry_lines(entries: &[Entry], width: f32) -> Vec<Line> {
    let lines = |Entry { label, value }: &Entry| match (label.is_empty(), value.is_empty()) {
        (false, false) => wrap(&[(Style::LABEL, &format!("{label}:")), (Style::TEXT, value)], width),
        _ => wrap(&[(Style::TEXT, label), (Style::TEXT, value)], width),
    };
    entries.iter().flat_map(lines).collect()
}

fn group_cell(Group { title, lead, entries }: &Group, x: f32, width: f32) -> Cell {
    let lines = [
        wrap(&[(Style::HEADING, title)], width),
        wrap(&[(Style::STRONG.sized(9.5), lead)], width),
        entry_lines(entries, width),
    ];
    Cell { x, width, is_right: false, lines: lines.concat() }
}

/// Large text takes every second line of a band.
fn large(style: Style, text: &str, width: f32) -> Vec<Line> {
    wrap(&[(style, text)], width).into_iter().flat_map(|line| [Line::default(), line]).collect()
}

impl Pages {
    pub(super) fn add_sheet(&mut self, sheet: &Sheet, logo: Option<&Logo>) {
        logo.into_iter().for_each(|logo| self.add_logo(logo));
        self.add_heading(sheet);
        for block in &sheet.blocks {
            match block {
                Block::Groups(groups) => {
                    for pair in groups.chunks(2) {
                        let width = if groups.len() == 1 { WIDTH } else { HALF };
                        self.add_spaced(Band::of(
                            pair.iter().zip([LEFT, RIGHT_HALF]).map(|(group, x)| group_cell(group, x, width)).collect(),
                        ));
                    }
                }
                Block::Group(group) => self.add_spaced(Band::of(vec![group_cell(group, LEFT, WIDTH)])),
                Block::Table(table) => self.add_table(table),
                Block::Sums(sums) => self.add_sums(sums),
                Block::Due { amount, details } => self.add_due(amount, details),
                Block::Codes(codes) => self.add_codes(codes),
            }
        }
        self.add_footers(sheet);
    }

    fn add_spaced(&mut self, band: Band) {
        self.y += GAP;
        self.band(&band);
    }

    fn add_logo(&mut self, logo: &Logo) {
        let scale = (160.0 / logo.width as f32).min(32.0 / logo.height as f32);
        let (width, height) = (logo.width as f32 * scale, logo.height as f32 * scale);
        self.y += height;
        let place = [width, 0.0, 0.0, height, LEFT, PAGE_HEIGHT - self.y];
        self.content().save_state().transform(place).x_object(LOGO).restore_state();
    }

    fn add_heading(&mut self, sheet: &Sheet) {
        let title = [
            large(Style::HEADING.sized(15.0), &sheet.title, HALF),
            large(Style::STRONG.sized(13.0), &sheet.number, HALF),
        ];
        let top = self.y;
        let facts = Cell { x: RIGHT_HALF, width: HALF, is_right: true, lines: entry_lines(&sheet.facts, HALF) };
        let title = Band {
            leading: 9.0,
            ..Band::of(vec![Cell { x: LEFT, width: HALF, is_right: false, lines: title.concat() }])
        };
        let facts = Band { padding: 4.0, ..Band::of(vec![facts]) };
        // The two have different leadings, so they can stand side by side only while both are on one page.
        if title.height().max(facts.height()) < 200.0 {
            self.band(&title);
            let end = std::mem::replace(&mut self.y, top) + 5.0;
            self.band(&facts);
            self.y = self.y.max(end);
        } else {
            self.band(&title);
            self.band(&facts);
        }
        self.rectangle([LEFT, self.y + 2.0, WIDTH, 1.0], ACCENT);
        self.y += 3.0;
    }

    fn add_sums(&mut self, sums: &[Entry]) {
        const PADDING: f32 = 4.0;
        let amounts = sums.iter().map(|sum| Style::STRONG.width(&sum.value)).fold(0.0, f32::max).min(HALF);
        let labels = WIDTH - amounts - 4.0 * PADDING;
        self.y += PADDING;
        for Entry { label, value } in sums {
            self.band(&Band::of(vec![
                Cell { x: LEFT, width: labels, is_right: true, lines: wrap(&[(Style::LABEL, label)], labels) },
                Cell {
                    x: LEFT + WIDTH - amounts - PADDING,
                    width: amounts,
                    is_right: true,
                    lines: wrap(&[(Style::STRONG, value)], amounts),
                },
            ]));
        }
    }

    fn add_due(&mut self, amount: &Entry, details: &[Entry]) {
        const PADDING: f32 = 8.0;
        let style = Style::STRONG.sized(15.0);
        let right = style.width(&amount.value).max(Style::HEADING.width(&amount.label)).min(HALF);
        let left = WIDTH - right - 4.0 * PADDING;
        let lines = [wrap(&[(Style::HEADING, &amount.label)], right), large(style, &amount.value, right)].concat();
        let cells = vec![
            Cell { x: LEFT + WIDTH - PADDING - right, width: right, is_right: true, lines },
            Cell { x: LEFT + PADDING, width: left, is_right: false, lines: entry_lines(details, left) },
        ];
        self.add_spaced(Band { padding: 6.0, extent: Some((LEFT, WIDTH)), is_tinted: true, ..Band::of(cells) });
    }

    fn add_codes(&mut self, codes: &[QrCode]) {
        // A module of 0.6 mm decodes from a print at 120 dpi.
        const MODULE: f32 = 1.75;
        let images: Vec<(&QrCode, Image)> =
            codes.iter().filter_map(|code| Some((code, Image::new(&code.link, &code.label)?))).collect();
        let side = images.iter().map(|(_, image)| image.side() as f32 * MODULE).fold(0.0, f32::max);
        self.make_room(side + 2.5 * LEADING);
        for ((code, image), x) in images.iter().zip([LEFT, RIGHT_HALF]) {
            let (left, own_side) = (x - 4.0 * MODULE, image.side() as f32 * MODULE);
            let top = self.y + 2.0 + side - own_side;
            self.use_colour([0.0; 3]);
            let content = self.content().save_state().transform([MODULE, 0.0, 0.0, -MODULE, left, PAGE_HEIGHT - top]);
            for (column, row) in image.dark_modules() {
                content.rect(column as f32, row as f32, 1.0, 1.0);
            }
            content.fill_nonzero().restore_state();
            self.add_link([left, top, left + own_side, top + own_side], &code.link);
            let lines =
                [wrap(&[(Style::STRONG, &code.label)], HALF), wrap(&[(Style::LABEL.sized(7.5), &code.caption)], HALF)]
                    .concat();
            lines
                .iter()
                .zip(0_u8..)
                .for_each(|(line, index)| self.line(line, x, top + own_side + 7.0 + f32::from(index) * 9.5));
        }
        self.y += side + 2.5 * LEADING;
    }
}
