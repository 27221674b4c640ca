//! The folded text that searches compare. See `sluza_domain::search`.

use sluza_domain::search::fold;

use super::sql::Db;
use crate::error::Result;

/// An invoice's folded number. The columns have the C collation, so `lower` changes only ASCII letters.
pub(crate) const INVOICE_NUMBER: &str = "coalesce(number_key, lower(number))";
const ROWS_AT_ONCE: usize = 10_000;

/// What `invoices.number_key` holds. Most numbers need none, which spares the migration from rewriting their rows.
pub(crate) fn number_key(number: &str) -> Option<String> {
    Some(fold(number)).filter(|key| *key != number.to_ascii_lowercase())
}

/// Sets `target` in each row for whose `source` there is a new value.
fn rewrite(db: &Db<'_>, [table, key, source, target]: [&str; 4], new: impl Fn(&str) -> Option<String>) -> Result<()> {
    let select = format!("SELECT {key}, {source} FROM {table} WHERE {key} > ?1 ORDER BY {key} LIMIT {ROWS_AT_ONCE}");
    let update = format!("UPDATE {table} SET {target} = ?2 WHERE {key} = ?1");
    let mut after = i64::MIN;
    loop {
        let rows: Vec<(i64, Option<String>)> =
            db.all(&select, &[&after], |row| Ok((row.get(key)?, row.get(source)?)))?;
        let Some((last, _)) = rows.last() else { return Ok(()) };
        after = *last;
        let mut changed = rows.iter().filter_map(|(key, text)| Some((key, new(text.as_deref()?)?)));
        changed.try_for_each(|(key, text)| db.queue(&update, &[key, &text]))?;
    }
}

/// Format 1 folded only the archive, and there only Polish letters.
pub(super) fn fold_stored_text(db: &Db<'_>) -> Result<()> {
    rewrite(db, ["invoices", "seq", "number", "number_key"], number_key)?;
    rewrite(db, ["archive", "seq", "number_key", "number_key"], |old| Some(fold(old)).filter(|new| new != old))?;
    rewrite(db, ["parties", "party", "words", "words"], |old| {
        Some(old.lines().map(|line| fold(line) + "\n").collect::<String>()).filter(|new| new != old)
    })
}
