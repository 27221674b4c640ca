//! The archive: the local copy of the invoices that KSeF holds.

use sluza_domain::search::fold;

use crate::db::number_index::{self, Table};
use crate::db::sql::Params;

mod cursors;
pub(crate) mod documents;
mod own_invoices;
mod repair;
mod search;

use std::collections::BTreeMap;

use sluza_domain::ContextId;
use sluza_domain::sync::{Archived, Cursor, Import, InvoiceMetadata, Party, Role};
use sluza_invoice::Hash;
use sluza_invoice::facts::ContentFacts;
use strum::VariantArray;

use crate::Store;
use crate::db::conditions::{Conditions, Order};
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::store::Now;

const COLUMNS: &str =
    "facts, a.seq, a.context, roles, synced_at, ksef_number, number, kind, issued_on, accepted_at, seller_id,
    seller_name, buyer_id, buyer_name, currency, net, vat, gross, hash, flaw, needs_repair, is_offline,
    due_on, amount_due";

/// Says also whether the row has its facts.
fn read(row: &Row<'_>) -> Result<(Archived, bool)> {
    let stored: Option<String> = row.get("facts")?;
    let facts: Option<ContentFacts> = stored.and_then(|json| serde_json::from_str(&json).ok());
    let has_facts = facts.is_some();
    let invoice = Archived {
        key: row.get("seq")?,
        context: row.get("context")?,
        roles: roles(row.get("roles")?).collect(),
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
            needs_repair: row.get("needs_repair")?,
            is_offline: row.get("is_offline")?,
            facts: ContentFacts {
                due_on: row.get("due_on")?,
                amount_due: row.get("amount_due")?,
                ..facts.unwrap_or_default()
            },
        },
    };
    Ok((invoice, has_facts))
}

fn roles(bits: i64) -> impl Iterator<Item = Role> {
    Role::VARIANTS.iter().copied().filter(move |role| bits & *role as i64 != 0)
}

/// A row from format 1 that has not been rewritten yet gets its facts from its bytes.
fn with_facts(db: &Db<'_>, (mut invoice, has_facts): (Archived, bool)) -> Result<Archived> {
    if !has_facts {
        invoice.metadata.facts = ContentFacts::read(&documents::read(db, invoice.key)?);
    }
    Ok(invoice)
}

fn all_with_facts(db: &Db<'_>, rows: Vec<(Archived, bool)>) -> Result<Vec<Archived>> {
    rows.into_iter().map(|row| with_facts(db, row)).collect()
}

pub(crate) fn stored_facts(facts: &ContentFacts) -> String {
    serde_json::to_string(facts).expect("facts are plain data")
}

/// The counterparties' names and ids as a search compares them, and the key of their row in `parties`.
fn party_of(context: &ContextId, invoice: &InvoiceMetadata) -> (i64, String) {
    let words = invoice.counterparties(context).into_iter().flat_map(|party| party.id.iter().chain(&party.name));
    let words: String = words.map(|word| fold(word) + "\n").collect();
    let digest = Hash::of(format!("{context}\n{words}").as_bytes()).0;
    (i64::from_le_bytes(std::array::from_fn(|index| digest[index])), words)
}

fn add_party(db: &Db<'_>, context: &ContextId, party: i64, words: &String) -> Result<()> {
    db.queue(
        "INSERT INTO parties (party, context, words) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
        &[&party, context, words],
    )
}

/// The columns that KSeF's metadata fills, in the order of the parameters from ?3 on that [`queue_described`] binds.
const DESCRIBED: &str = "number, kind, issued_on, accepted_at, seller_id, seller_name, buyer_id, buyer_name, currency,
    net, vat, gross, hash, flaw, party, number_key, needs_repair, is_offline, facts, due_on, amount_due";
const DESCRIBED_VALUES: &str =
    "?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23";

/// ?1 is the KSeF number, ?2 the context, and `more` start at ?24.
fn queue_described(
    db: &Db<'_>,
    sql: &str,
    (context, party): (&ContextId, i64),
    new: &InvoiceMetadata,
    more: Params<'_>,
) -> Result<()> {
    let number_key = new.number.as_deref().map(fold);
    let described: Params<'_> = &[
        &new.ksef_number,
        context,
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
        &number_key,
        &new.needs_repair,
        &new.is_offline,
        &stored_facts(&new.facts),
        &new.facts.due_on,
        &new.facts.amount_due,
    ];
    db.queue(sql, &[described, more].concat())
}

/// Adds what is not there yet, and repairs what was damaged. An invoice that a context has in two roles is one row.
fn add(db: &Db<'_>, now: Now, context: &ContextId, role: Role, imports: &[Import]) -> Result<()> {
    if imports.is_empty() {
        return Ok(());
    }
    if repair::has_damaged(db, context)? {
        let mut intact = imports.iter().filter(|(new, _)| !new.needs_repair);
        intact.try_for_each(|import| repair::replace(db, context, import))?;
    }
    let sql = format!(
        "INSERT INTO archive (ksef_number, context, {DESCRIBED}, roles, synced_at, foreign_at)
         VALUES (?1, ?2, {DESCRIBED_VALUES}, ?24, ?25, (SELECT CAST(?26 AS BIGINT)
             WHERE CAST(?26 AS BIGINT) IS NOT NULL AND NOT EXISTS (SELECT 1 FROM invoices WHERE ksef_number = ?1)))
         ON CONFLICT (ksef_number, context) DO UPDATE SET roles = archive.roles | ?24,
             foreign_at = coalesce(archive.foreign_at, excluded.foreign_at) WHERE (archive.roles & ?24) = 0"
    );
    let mut parties = BTreeMap::new();
    let mut insert = |new: &InvoiceMetadata| {
        let (party, words) = party_of(context, new);
        parties.insert(party, words);
        let sold_at = new.accepted_at.filter(|_| role == Role::Seller);
        queue_described(db, &sql, (context, party), new, &[&(role as i64), &now.wall, &sold_at])
    };
    let last_key = || db.scalar::<i64>("SELECT coalesce(max(seq), 0) FROM archive", &[]);
    let first_new = last_key()? + 1;
    let changed = db.counting(|| imports.iter().try_for_each(|(new, _)| insert(new)))?;
    for ((new, xml), _) in imports.iter().zip(changed).filter(|(_, changed)| *changed == 1) {
        documents::add(db, context, new, xml)?;
        if role == Role::Buyer {
            let sql = "INSERT INTO purchases (entry, context)
                SELECT seq, context FROM archive WHERE ksef_number = ?1 AND context = ?2";
            db.queue(sql, &[&new.ksef_number, &context])?;
        }
    }
    number_index::note_written(db, Table::Archive, first_new..=last_key()?)?;
    parties.iter().try_for_each(|(party, words)| add_party(db, context, *party, words))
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
        self.read(move |db, _| all_with_facts(db, db.all(&sql, &[&number], read)?)).await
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
        self.scan(move |db, _| {
            let (mut conditions, mut found) = (Conditions::default(), Vec::new());
            conditions.add("p.seq > ?", &[&cursor]);
            for conditions in conditions.by_index_of_context("p.context", contexts.as_deref()) {
                found.extend(conditions.select(db, &select, Order::Rising(&["p.seq"]), limit, |row| {
                    Ok((row.get("place")?, read(row)?))
                })?);
                found.sort_by_key(|(cursor, _): &(i64, (Archived, bool))| *cursor);
                found.truncate(limit);
            }
            found.into_iter().map(|(cursor, row)| Ok((cursor, with_facts(db, row)?))).collect()
        })
        .await
    }
}
