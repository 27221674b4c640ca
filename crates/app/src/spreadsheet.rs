//! CSV as Polish Excel expects it: UTF-8 with a byte order mark, semicolons, and decimal commas.

use std::io::{self, Write};

use sluza_invoice::Amount;

pub enum Cell<'a> {
    /// From users or from KSeF. It stays text, whatever it looks like.
    Text(Option<&'a str>),
    /// A date or another value of Sluza's own making.
    Plain(String),
    Amount(Option<Amount>),
}

pub struct Spreadsheet<W: Write>(csv::Writer<W>);

impl<W: Write> Spreadsheet<W> {
    pub fn start(mut out: W, columns: &[&str]) -> io::Result<Self> {
        out.write_all("\u{feff}".as_bytes())?;
        let mut writer = csv::WriterBuilder::new().delimiter(b';').terminator(csv::Terminator::CRLF).from_writer(out);
        writer.write_record(columns)?;
        Ok(Self(writer))
    }

    pub fn write<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> io::Result<()> {
        let written = self.0.write_record(cells.into_iter().map(|cell| match cell {
            Cell::Text(text) => as_text(text.unwrap_or_default()),
            Cell::Plain(text) => text,
            Cell::Amount(amount) => amount.map(|amount| amount.to_string().replace('.', ",")).unwrap_or_default(),
        }));
        // Callers tell a reader that has left by the error's kind.
        written.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// An apostrophe keeps Excel from running a formula, and from making a date or a number of `12/2026` or `007`.
fn as_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    let groups: Vec<&str> = text.split(['/', '.', ',', '-', ':', 'e', 'E']).collect();
    let is_numeric = groups.len() <= 3
        && groups.iter().all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()));
    let survives = groups.len() == 1 && text.len() <= 11 && !text.starts_with('0');
    if is_formula || (is_numeric && !survives) { format!("'{text}") } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_excel_would_change_gets_an_apostrophe() {
        for text in ["=1+1", " @A1", "-2", "\tx", "12/2026", "1.2.26", "007", "1E5", "123456789012"] {
            assert_eq!(as_text(text), format!("'{text}"));
        }
        for text in ["", "FV/12/2026", "5265877635", "5265877635-20261226-010203040506-12", "Żegluga"] {
            assert_eq!(as_text(text), text);
        }
    }
}
