//! The local copy of what KSeF holds.

mod cursors;
mod search;

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_invoice::{Amount, Hash};
use strum::VariantArray;

pub use self::cursors::{Cursor, RunningExport};
pub use self::search::ArchiveFilter;
use crate::Store;
use crate::conditions::{Conditions, Order};
use crate::error::Result;
use crate::locks::Lock;
use crate::sql::{Db, Row, stored_as, stored_by_name};
use crate::store::Now;

/// A context's part in an invoice.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Seller = 1,
    Buyer = 2,
    Third = 4,
    Authorized = 8,
}

stored_by_name!(Role);
stored_as!(Integer, Amount, |own| own.0, |hundredths| Some(Amount(hundredths)));

#[derive(Clone, Default)]
pub struct Party {
    pub id: Option<String>,
    pub name: Option<String>,
}

/// What KSeF says of an invoice. It has no `Debug`, since it names people.
#[derive(Clone)]
pub struct InvoiceMetadata {
    pub ksef_number: String,
    pub number: Option<String>,
    pub kind: Option<String>,
    pub issued_on: Date,
    pub accepted_at: Option<Timestamp>,
    pub seller: Party,
    pub buyer: Party,
    pub currency: Option<String>,
    pub net: Option<Amount>,
    /// In PLN, whatever the currency.
    pub vat: Option<Amount>,
    pub gross: Option<Amount>,
    pub hash: Hash,
    /// The code of what is wrong with it, if anything is.
    pub flaw: Option<String>,
}

/// An invoice on its way in, with its bytes as they were received.
pub type Import = (InvoiceMetadata, Vec<u8>);

#[derive(Clone)]
pub struct Archived {
    key: i64,
    pub context: String,
    pub roles: Vec<Role>,
    pub synced_at: Timestamp,
    pub metadata: InvoiceMetadata,
}

const COLUMNS: &str =
    "a.seq, a.context, roles, synced_at, ksef_number, number, kind, issued_on, accepted_at, seller_id,
    seller_name, buyer_id, buyer_name, currency, net, vat, gross, hash, flaw";

fn read(row: &mut Row<'_>) -> Result<Archived> {
    let (key, context, bits): (i64, String, i64) = (row.take()?, row.take()?, row.take()?);
    Ok(Archived {
        key,
        context,
        roles: Role::VARIANTS.iter().copied().filter(|role| bits & *role as i64 != 0).collect(),
        synced_at: row.take()?,
        metadata: InvoiceMetadata {
            ksef_number: row.take()?,
            number: row.take()?,
            kind: row.take()?,
            issued_on: row.take()?,
            accepted_at: row.take()?,
            seller: Party { id: row.take()?, name: row.take()? },
            buyer: Party { id: row.take()?, name: row.take()? },
            currency: row.take()?,
            net: row.take()?,
            vat: row.take()?,
            gross: row.take()?,
            hash: row.take()?,
            flaw: row.take()?,
        },
    })
}

impl InvoiceMetadata {
    /// The seller and the buyer, less the one that is the context itself.
    pub fn counterparties(&self, context: &str) -> Vec<&Party> {
        let is_other = |party: &&Party| party.id.as_deref().is_none_or(|id| Some(id) != context.get(..10));
        [&self.seller, &self.buyer].into_iter().filter(is_other).collect()
    }
}

/// Adds what is not there yet. An invoice that a context has in two roles is one row.
fn add(db: &Db<'_>, now: Now, context: &str, role: Role, imports: &[Import]) -> Result<()> {
    let mut parties = BTreeMap::new();
    let mut insert = |new: &InvoiceMetadata| {
        let words = new.counterparties(context).into_iter().flat_map(|party| party.id.iter().chain(&party.name));
        let words: String = words.map(|word| search::fold(word) + "\n").collect();
        let digest = Hash::of(format!("{context}\n{words}").as_bytes()).0;
        let party = i64::from_le_bytes(std::array::from_fn(|index| digest[index]));
        parties.insert(party, words);
        db.queue(
            "INSERT INTO archive (context, roles, synced_at, ksef_number, number, kind, issued_on, accepted_at,
                 seller_id, seller_name, buyer_id, buyer_name, currency, net, vat, gross, hash, flaw, party, number_key)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20)
             ON CONFLICT (ksef_number, context) DO UPDATE SET roles = archive.roles | ?2
             WHERE (archive.roles & ?2) = 0",
            &[
                &context,
                &(role as i64),
                &now.wall,
                &new.ksef_number,
                &new.number,
                &new.kind,
                &new.issued_on,
                &new.accepted_at,
                &new.seller.id,
                &new.seller.name,
                &new.buyer.id,
                &new.buyer.name,
                &new.currency,
                &new.net,
                &new.vat,
                &new.gross,
                &new.hash,
                &new.flaw,
                &party,
                &new.number.as_deref().map(search::fold),
            ],
        )
    };
    let changed = db.counting(|| imports.iter().try_for_each(|(new, _)| insert(new)))?;
    for ((new, xml), _) in imports.iter().zip(changed).filter(|(_, changed)| *changed == 1) {
        let from = "FROM archive WHERE ksef_number = ?1 AND context = ?2";
        let sql = format!("INSERT INTO archive_documents (entry, xml) SELECT seq, ?3 {from} ON CONFLICT DO NOTHING");
        db.queue(&sql, &[&new.ksef_number, &context, xml])?;
        if role == Role::Buyer {
            let sql = format!("INSERT INTO purchases (entry, context) SELECT seq, context {from}");
            db.queue(&sql, &[&new.ksef_number, &context])?;
        }
    }
    let sql = "INSERT INTO parties (party, context, words) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
    parties.iter().try_for_each(|(party, words)| db.queue(sql, &[party, &context, words]))
}

impl Store {
    /// Stores some of a package's invoices ahead of the cursor. Storing one again changes nothing.
    pub async fn add_to_archive(&self, cursor: &Cursor, imports: Vec<Import>) -> Result<()> {
        let (context, role) = (cursor.context.clone(), cursor.role);
        self.write([Lock::ARCHIVE], move |db, now| add(db, now, &context, role, &imports)).await
    }

    /// One row for each context that holds this number.
    pub async fn archived(&self, ksef_number: &str) -> Result<Vec<Archived>> {
        let sql = format!("SELECT {COLUMNS} FROM archive a WHERE ksef_number = ?1 ORDER BY context");
        let number = ksef_number.trim().to_uppercase();
        self.read(move |db, _| db.all(&sql, &[&number], read)).await
    }

    pub async fn archived_xml(&self, invoice: &Archived) -> Result<Vec<u8>> {
        let key = invoice.key;
        self.read(move |db, _| db.scalar("SELECT xml FROM archive_documents WHERE entry = ?1", &[&key])).await
    }

    /// Where a purchase stands in the feed.
    pub async fn purchase_cursor(&self, invoice: &Archived) -> Result<Option<i64>> {
        let key = invoice.key;
        self.read(move |db, _| db.scalar("SELECT seq FROM purchases WHERE entry = ?1", &[&key])).await
    }

    /// The purchases in these contexts, or in all, that came in after `cursor`, each with its own cursor.
    pub async fn purchases(
        &self,
        contexts: Option<Vec<String>>,
        cursor: i64,
        limit: usize,
    ) -> Result<Vec<(i64, Archived)>> {
        let select = format!("SELECT p.seq, {COLUMNS} FROM purchases p JOIN archive a ON a.seq = p.entry");
        self.read(move |db, _| {
            let (mut conditions, mut found) = (Conditions::default(), Vec::new());
            conditions.add("p.seq > ?", &[&cursor]);
            for conditions in conditions.by_index_of_context("p.context", contexts.as_deref()) {
                found.extend(
                    conditions
                        .select(db, &select, Order::Rising(&["p.seq"]), limit, |row| Ok((row.take()?, read(row)?)))?,
                );
                found.sort_by_key(|(cursor, _): &(i64, Archived)| *cursor);
                found.truncate(limit);
            }
            Ok(found)
        })
        .await
    }
}
