//! The archive: the local copy of the invoices that KSeF holds.

mod cursors;
mod search;

use std::collections::BTreeMap;

use sluza_domain::ContextId;
use sluza_domain::sync::{Archived, Cursor, Import, InvoiceMetadata, Party, Role};
use sluza_invoice::Hash;
use strum::VariantArray;

use crate::Store;
use crate::db::conditions::{Conditions, Order};
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::store::Now;

const COLUMNS: &str =
    "a.seq, a.context, roles, synced_at, ksef_number, number, kind, issued_on, accepted_at, seller_id,
    seller_name, buyer_id, buyer_name, currency, net, vat, gross, hash, flaw";

fn read(row: &Row<'_>) -> Result<Archived> {
    let bits: i64 = row.get("roles")?;
    Ok(Archived {
        key: row.get("seq")?,
        context: row.get("context")?,
        roles: Role::VARIANTS.iter().copied().filter(|role| bits & *role as i64 != 0).collect(),
        synced_at: row.get("synced_at")?,
        metadata: InvoiceMetadata {
            ksef_number: row.get("ksef_number")?,
            number: row.get("number")?,
            kind: row.get("kind")?,
            issued_on: row.get("issued_on")?,
            accepted_at: row.get("accepted_at")?,
            seller: Party { id: row.get("seller_id")?, name: row.get("seller_name")? },
            buyer: Party { id: row.get("buyer_id")?, name: row.get("buyer_name")? },
            currency: row.get("currency")?,
            net: row.get("net")?,
            vat: row.get("vat")?,
            gross: row.get("gross")?,
            hash: row.get("hash")?,
            flaw: row.get("flaw")?,
        },
    })
}

/// Adds what is not there yet. An invoice that a context has in two roles is one row.
fn add(db: &Db<'_>, now: Now, context: &ContextId, role: Role, imports: &[Import]) -> Result<()> {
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
        contexts: Option<Vec<ContextId>>,
        cursor: i64,
        limit: usize,
    ) -> Result<Vec<(i64, Archived)>> {
        let select = format!("SELECT p.seq AS place, {COLUMNS} FROM purchases p JOIN archive a ON a.seq = p.entry");
        self.read(move |db, _| {
            let (mut conditions, mut found) = (Conditions::default(), Vec::new());
            conditions.add("p.seq > ?", &[&cursor]);
            for conditions in conditions.by_index_of_context("p.context", contexts.as_deref()) {
                found.extend(conditions.select(db, &select, Order::Rising(&["p.seq"]), limit, |row| {
                    Ok((row.get("place")?, read(row)?))
                })?);
                found.sort_by_key(|(cursor, _): &(i64, Archived)| *cursor);
                found.truncate(limit);
            }
            Ok(found)
        })
        .await
    }
}
