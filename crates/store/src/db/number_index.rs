//! An index for searching by a part of an invoice number, the same on both databases.
//!
//! Each block of 128 rows has a signature: a set of bits, one for each run of up to three bytes in its numbers. Only a
//! block that has all of the searched text's bits is read. Writers just note which blocks they have changed, and those
//! count as matches until their signatures have been made in the background.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::locks::Lock;
use super::search_keys::INVOICE_NUMBER;
use super::sql::Db;
use crate::Store;
use crate::error::Result;

const ROWS_IN_A_BLOCK: i64 = 128;
const SIGNATURE_BITS: u32 = 4_096;
/// Other writers wait for no more than this many blocks. Fewer are left for later, since searches read them quickly.
const BLOCKS_AT_ONCE: usize = 16;
const NOTES_AT_ONCE: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Table {
    Invoices,
    Archive,
}

/// Stored signatures depend on this, so it never changes. The text is folded.
fn bits_of(text: &str) -> impl Iterator<Item = usize> {
    let runs = (1..=3).flat_map(|length| text.as_bytes().windows(length));
    let packed = runs.map(|run| run.iter().fold(1_u32, |packed, byte| packed << 8 | u32::from(*byte)));
    packed.map(|packed| (packed.wrapping_mul(0x9E37_79B1) >> (32 - SIGNATURE_BITS.ilog2())) as usize)
}

/// Call it with the keys of the rows whose number has been written.
pub(crate) fn note_written(db: &Db<'_>, table: Table, keys: impl IntoIterator<Item = i64>) -> Result<()> {
    let blocks: BTreeSet<i64> = keys.into_iter().map(|key| key / ROWS_IN_A_BLOCK).collect();
    let sql = "INSERT INTO blocks_to_index (source, block) VALUES (?1, ?2)";
    blocks.iter().try_for_each(|block| db.queue(sql, &[&table, block]))
}

/// The ranges of keys whose numbers may contain the folded `part`, in ascending order.
pub(crate) fn candidates(db: &Db<'_>, table: Table, part: &str) -> Result<Vec<RangeInclusive<i64>>> {
    let wanted: BTreeSet<usize> = bits_of(part).collect();
    let signed = db.all("SELECT block, bits FROM number_signatures WHERE source = ?1", &[&table], |row| {
        let bits: Vec<u8> = row.get("bits")?;
        wanted.iter().all(|bit| bits[bit / 8] & 1 << (bit % 8) != 0).then(|| row.get("block")).transpose()
    })?;
    let changed = db.column("SELECT DISTINCT block FROM blocks_to_index WHERE source = ?1", &[&table])?;
    let blocks: Vec<i64> = signed.into_iter().flatten().chain(changed).collect::<BTreeSet<i64>>().into_iter().collect();
    let keys = |run: &[i64]| run[0] * ROWS_IN_A_BLOCK..=(run[run.len() - 1] + 1) * ROWS_IN_A_BLOCK - 1;
    Ok(blocks.chunk_by(|one, next| one + 1 == *next).map(keys).collect())
}

fn sign(db: &Db<'_>, table: Table, block: i64) -> Result<()> {
    let sql = match table {
        Table::Invoices => &format!("SELECT {INVOICE_NUMBER} FROM invoices WHERE seq >= ?1 AND seq < ?2"),
        Table::Archive => "SELECT number_key FROM archive WHERE seq >= ?1 AND seq < ?2",
    };
    let numbers: Vec<Option<String>> =
        db.column(sql, &[&(block * ROWS_IN_A_BLOCK), &((block + 1) * ROWS_IN_A_BLOCK)])?;
    let mut bits = vec![0_u8; SIGNATURE_BITS as usize / 8];
    numbers.iter().flatten().flat_map(|number| bits_of(number)).for_each(|bit| bits[bit / 8] |= 1 << (bit % 8));
    let sql = "INSERT INTO number_signatures (source, block, bits) VALUES (?1, ?2, ?3)
        ON CONFLICT (source, block) DO UPDATE SET bits = ?3";
    db.queue(sql, &[&table, &block, &bits])
}

/// Signs the blocks that have waited longest, and says whether it had to leave some.
fn sign_next(db: &Db<'_>) -> Result<bool> {
    let sql = "SELECT seq, source, block FROM blocks_to_index ORDER BY seq LIMIT ?1";
    let notes: Vec<(i64, (Table, i64))> =
        db.all(sql, &[&NOTES_AT_ONCE], |row| Ok((row.get("seq")?, (row.get("source")?, row.get("block")?))))?;
    let (mut blocks, mut has_more) = (BTreeSet::new(), notes.len() == NOTES_AT_ONCE);
    for (note, block) in notes {
        if blocks.len() < BLOCKS_AT_ONCE || blocks.contains(&block) {
            blocks.insert(block);
            db.queue("DELETE FROM blocks_to_index WHERE seq = ?1", &[&note])?;
        } else {
            has_more = true;
        }
    }
    blocks.into_iter().try_for_each(|(table, block)| sign(db, table, block)).map(|()| has_more)
}

impl Store {
    /// Brings a part of the index up to date, and says whether more was waiting. A caller that went on
    /// for each few new rows would sign the newest block again and again.
    pub async fn index_numbers(&self) -> Result<bool> {
        let sql = "SELECT count(*) FROM (SELECT 1 FROM blocks_to_index LIMIT ?1) waiting";
        if self.read(move |db, _| db.scalar::<usize>(sql, &[&BLOCKS_AT_ONCE])).await? < BLOCKS_AT_ONCE {
            return Ok(false);
        }
        self.write([Lock::HOUSEKEEPING], |db, _| sign_next(db)).await
    }
}
