//! The table of lines. A correction has each line's two states side by side.

use std::collections::{BTreeMap, VecDeque};

use sluza_invoice::model::{Item, Record};

use super::entries::joined;
use crate::Languages;
use crate::sheet::{Column, Row, Table};

/// The fields that get a column if any line has them. The others go beneath their line.
const COLUMNS: [&str; 13] = [
    "quantity",
    "unit",
    "net_price",
    "gross_price",
    "discount",
    "net_value",
    "vat_rate",
    "oss_rate",
    "refund_rate",
    "vat",
    "refund",
    "gross_value",
    "name",
];

struct ShownLine {
    number: String,
    is_before: bool,
    /// By [`COLUMNS`].
    cells: [String; COLUMNS.len()],
    note: String,
}

const NAME: usize = COLUMNS.len() - 1;

impl ShownLine {
    fn of(line: &dyn Record, languages: Languages) -> Self {
        let mut shown =
            Self { number: String::new(), is_before: false, cells: Default::default(), note: String::new() };
        let mut has_others = false;
        for (info, item) in line.entries().filter_map(|(info, field)| Some((info, field.item(0)?))) {
            match (info.name, COLUMNS.iter().position(|name| *name == info.name)) {
                ("number", _) => shown.number = languages.item(info, item),
                ("before_correction", _) => shown.is_before = matches!(item, Item::Flag(true)),
                (_, Some(column)) => shown.cells[column] = languages.item(info, item),
                _ => has_others = true,
            }
        }
        if has_others {
            shown.note = joined(&languages.all_but(line, &[&COLUMNS[..], &["number", "before_correction"]].concat()));
        }
        shown
    }
}

/// Each row from before a correction with its row from after: the one with its number, or else the one that follows.
fn pairs(lines: &[ShownLine]) -> Vec<[Option<&ShownLine>; 2]> {
    let mut by_number: BTreeMap<&str, VecDeque<usize>> = BTreeMap::new();
    let after = lines.iter().enumerate().filter(|(_, line)| !line.is_before);
    after.for_each(|(index, line)| by_number.entry(&line.number).or_default().push_back(index));
    let namesake = |line: &ShownLine| by_number.get_mut(&*line.number).filter(|_| line.is_before)?.pop_front();
    let mut partners: Vec<Option<usize>> = lines.iter().map(namesake).collect();
    let mut is_taken = vec![false; lines.len()];
    partners.iter().flatten().for_each(|index| is_taken[*index] = true);
    for index in 1..lines.len() {
        if lines[index - 1].is_before && partners[index - 1].is_none() && !lines[index].is_before && !is_taken[index] {
            partners[index - 1] = Some(index);
            is_taken[index] = true;
        }
    }
    let free = lines.iter().enumerate().filter(|(index, _)| !is_taken[*index]);
    free.map(
        |(index, line)| {
            if line.is_before { [Some(line), partners[index].map(|after| &lines[after])] } else { [None, Some(line)] }
        },
    )
    .collect()
}

pub(super) fn table<L: Record>(title: String, lines: &[L], languages: Languages) -> Option<Table> {
    let record = lines.first()?.info().name;
    let lines: Vec<ShownLine> = lines.iter().map(|line| ShownLine::of(line, languages)).collect();
    let used: Vec<usize> =
        (0..NAME).filter(|column| lines.iter().any(|line| !line.cells[*column].is_empty())).collect();
    let column = |group: &str, name: &'static str| Column {
        group: group.into(),
        title: languages.field(record, name),
        is_number: !matches!(name, "name" | "unit"),
    };
    let is_paired = lines.iter().any(|line| line.is_before);
    let [before, after] =
        [languages.field(record, "before_correction"), languages.say("After the correction", "Po korekcie")];
    let groups: &[&str] = if is_paired { &[&before, &after] } else { &[""] };
    let value_columns = groups.iter().flat_map(|group| used.iter().map(|index| column(group, COLUMNS[*index])));
    let columns = [column("", "number"), column("", "name")].into_iter().chain(value_columns).collect();
    let values = |line: Option<&ShownLine>| {
        Vec::from_iter(used.iter().map(|index| line.map_or("–".into(), |line| line.cells[*index].clone())))
    };
    let row = |pair: [Option<&ShownLine>; 2]| {
        let main = pair[1].or(pair[0]).expect("a pair has a line");
        let mut notes = vec![main.note.clone()];
        if let [Some(old), Some(new)] = pair {
            let differing = [(&old.number, &new.number), (&old.cells[NAME], &new.cells[NAME]), (&old.note, &new.note)];
            let differing: Vec<&str> = differing
                .iter()
                .filter(|(old, new)| old != new && !old.is_empty())
                .map(|(old, _)| old.as_str())
                .collect();
            notes.extend((!differing.is_empty()).then(|| format!("{before}: {}", differing.join("; "))));
        }
        notes.retain(|note| !note.is_empty());
        let mut cells = vec![main.number.clone(), main.cells[NAME].clone()];
        cells.extend(pair.into_iter().skip(usize::from(!is_paired)).flat_map(values));
        Row { cells, note: notes.join("\n"), is_sum: false }
    };
    Some(Table { title, columns, rows: pairs(&lines).into_iter().map(row).collect(), is_narrow: false })
}
