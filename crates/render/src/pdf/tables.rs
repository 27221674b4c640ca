//! Fitting a table to the page. One that is too wide gets smaller type, and then continues in further tables.

use super::blocks::GAP;
use super::pages::{Band, Cell, LEFT, Pages, WIDTH};
use super::wrapping::{Style, wrap};
use crate::sheet::{Column, Row, Table};

const SIZES: [f32; 2] = [8.0, 6.8];
/// On each side of a cell.
const PADDING: f32 = 4.0;
/// In ems. Longer words are broken, but a number only if it is far longer than any amount.
const LONGEST_WORD: f32 = 11.0;
const LONGEST_NUMBER: f32 = 17.0;

/// A column's least and greatest useful width, in ems.
#[derive(Clone, Copy)]
struct Need {
    least: f32,
    most: f32,
}

fn need(table: &Table, index: usize) -> Need {
    let column = &table.columns[index];
    let longest_word =
        |style: Style, text: &str| text.split(' ').map(|word| style.sized(1.0).width(word)).fold(0.0, f32::max);
    let title = longest_word(Style::TEXT, &column.title).min(LONGEST_WORD);
    let mut need = Need {
        least: title.max(1.0),
        most: Style::TEXT.sized(1.0).width(&column.title).clamp(title, 7.5_f32.max(title)),
    };
    for (row, cell) in table.rows.iter().filter_map(|row| Some((row, row.cells.get(index)?))) {
        let style = if row.is_sum { Style::STRONG } else { Style::TEXT };
        let whole = style.sized(1.0).width(cell);
        // A long text in a column as narrow as its longest word would be hard to read.
        let least = if column.is_number {
            longest_word(style, cell).min(LONGEST_NUMBER)
        } else {
            longest_word(style, cell).max(whole / 4.0).min(LONGEST_WORD)
        };
        need = Need { least: need.least.max(least), most: need.most.max(whole) };
    }
    Need { most: need.most.max(need.least), ..need }
}

/// The columns of each table that it takes. Further tables repeat the first column, by which a row is known.
fn parts(needs: &[Need], size: f32) -> Vec<Vec<usize>> {
    let width = |index: usize| needs[index].least * size + 2.0 * PADDING;
    let mut parts: Vec<Vec<usize>> = vec![vec![0]];
    for index in 1..needs.len() {
        match parts.last_mut() {
            Some(last) if last.iter().copied().chain([index]).map(width).sum::<f32>() <= WIDTH => last.push(index),
            _ => parts.push(vec![0, index]),
        }
    }
    parts
}

/// One table on the page.
struct Grid<'a> {
    table: &'a Table,
    indexes: &'a [usize],
    /// The left edge and the width of each column, without padding.
    places: Vec<(f32, f32)>,
    extent: (f32, f32),
    size: f32,
}

impl<'a> Grid<'a> {
    fn new(table: &'a Table, indexes: &'a [usize], needs: &[Need], size: f32) -> Self {
        let mut widths: Vec<f32> = indexes.iter().map(|index| needs[*index].least * size).collect();
        let mut spare = WIDTH - widths.iter().map(|width| width + 2.0 * PADDING).sum::<f32>();
        // The columns that want least get it first, and the others share what is left.
        let wish = |place: usize| (needs[indexes[place]].most - needs[indexes[place]].least) * size;
        let mut order: Vec<usize> = (0..indexes.len()).collect();
        order.sort_by(|one, other| wish(*one).total_cmp(&wish(*other)));
        for (place, waiting) in order.into_iter().zip((1..=indexes.len()).rev()) {
            let given = wish(place).min(spare / waiting as f32).max(0.0);
            widths[place] += given;
            spare -= given;
        }
        let even = (spare / indexes.len() as f32).clamp(0.0, if table.is_narrow { 22.0 } else { 10.0 });
        widths.iter_mut().skip(usize::from(!table.is_narrow)).for_each(|width| *width += even);
        spare = WIDTH - widths.iter().map(|width| width + 2.0 * PADDING).sum::<f32>();
        let text_column = indexes.iter().position(|index| !table.columns[*index].is_number).unwrap_or(0);
        let left = if table.is_narrow { LEFT + spare } else { LEFT };
        widths[text_column] += if table.is_narrow { 0.0 } else { spare };
        let place =
            |x: &mut f32, width: &f32| Some((std::mem::replace(x, *x + width + 2.0 * PADDING) + PADDING, *width));
        Self {
            table,
            indexes,
            places: widths.iter().scan(left, place).collect(),
            extent: (left, LEFT + WIDTH - left),
            size,
        }
    }

    fn band(&self, texts: impl Fn(usize) -> &'a str, style: Style) -> Band {
        let cell = |(index, (x, width)): (&usize, &(f32, f32))| Cell {
            x: *x,
            width: *width,
            is_right: self.table.columns[*index].is_number,
            lines: wrap(&[(style.sized(self.size), texts(*index))], *width),
        };
        let cells = self.indexes.iter().zip(&self.places).map(cell).collect();
        Band { cells, leading: self.size * 1.25, padding: 1.3, extent: Some(self.extent), is_tinted: false }
    }

    fn head(&self) -> Vec<Band> {
        let titles =
            Band { is_tinted: true, padding: 3.0, ..self.band(|index| &self.table.columns[index].title, Style::LABEL) };
        let columns: Vec<Column> = self.indexes.iter().map(|index| self.table.columns[*index].clone()).collect();
        let mut first = 0;
        let cell = |(title, span): (&str, usize)| {
            let ((x, _), (last_x, last_width)) = (self.places[first], self.places[first + span - 1]);
            first += span;
            let width = last_x + last_width - x;
            Cell { x, width, is_right: false, lines: wrap(&[(Style::STRONG.sized(self.size), title)], width) }
        };
        let groups: Vec<Cell> = Table::groups(&columns).into_iter().map(cell).collect();
        let groups = (!groups.is_empty()).then_some(Band {
            cells: groups,
            padding: 2.0,
            extent: None,
            is_tinted: false,
            leading: titles.leading,
        });
        groups.into_iter().chain([titles]).collect()
    }

    fn row(&self, row: &'a Row, has_note: bool) -> Vec<Band> {
        let text = |index: usize| row.cells.get(index).map_or("", String::as_str);
        let cells = self.band(text, if row.is_sum { Style::STRONG } else { Style::TEXT });
        if !has_note || row.note.is_empty() {
            return vec![cells];
        }
        let x = self.places.get(1).map_or(LEFT, |place| place.0);
        let width = LEFT + WIDTH - PADDING - x;
        let note = Cell { x, width, is_right: false, lines: wrap(&[(Style::LABEL.sized(6.8), &row.note)], width) };
        let note = Band { cells: vec![note], leading: 8.6, padding: 0.8, ..cells.clone() };
        vec![Band { extent: None, padding: 1.2, ..cells }, note]
    }
}

impl Pages {
    pub(super) fn add_table(&mut self, table: &Table) {
        let needs: Vec<Need> = (0..table.columns.len()).map(|index| need(table, index)).collect();
        let size = SIZES.into_iter().find(|size| parts(&needs, *size).len() == 1).unwrap_or(SIZES[1]);
        for (part, indexes) in parts(&needs, size).iter().enumerate().filter(|_| !needs.is_empty()) {
            let grid = Grid::new(table, indexes, &needs, size);
            let title = if part == 0 { table.title.clone() } else { format!("{} ({})", table.title, part + 1) };
            let (x, width) = grid.extent;
            let title = Cell { x, width, is_right: false, lines: wrap(&[(Style::HEADING, &title)], width) };
            let title = Band { padding: 1.0, ..Band::of(vec![title]) };
            let head = grid.head();
            let head_height: f32 = head.iter().map(Band::height).sum();
            self.y += if table.title.is_empty() { 0.0 } else { GAP };
            self.make_room((title.height() + head_height).min(200.0) + 30.0);
            [&title].into_iter().chain(&head).for_each(|band| self.band(band));
            // A head that fills a page would leave no room for rows.
            self.head = if head_height < 400.0 { head } else { Vec::new() };
            for bands in table.rows.iter().map(|row| grid.row(row, part == 0)) {
                self.make_room(bands.iter().map(Band::height).sum::<f32>().min(200.0));
                bands.iter().for_each(|band| self.band(band));
            }
            self.head.clear();
        }
    }
}
