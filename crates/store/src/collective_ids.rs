//! Requests for collective identifiers. Each is written before it is sent.

use std::time::Duration;

use sluza_domain::collective_id::CollectiveId;
use sluza_domain::tenants::AuditEntry;
use sluza_domain::{ContextId, KsefNumber};
use sluza_invoice::Hash;

use crate::Store;
use crate::db::conditions::{Conditions, Order};
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::tenants::audit;

const SELECT: &str = "SELECT id, context, ksef_numbers, identifier, requested_at, sending_until FROM collective_ids";

fn read(row: &Row<'_>) -> Result<CollectiveId> {
    Ok(CollectiveId {
        id: row.get("id")?,
        context: row.get("context")?,
        ksef_numbers: row.get::<String>("ksef_numbers")?.split(' ').map(Into::into).collect(),
        identifier: row.get("identifier")?,
        requested_at: row.get("requested_at")?,
        sending_until: row.get("sending_until")?,
    })
}

fn joined(numbers: &[KsefNumber]) -> String {
    numbers.iter().map(|number| number.0.as_str()).collect::<Vec<_>>().join(" ")
}

fn with_numbers(db: &Db<'_>, context: &ContextId, numbers: &str) -> Result<Option<CollectiveId>> {
    db.first(&format!("{SELECT} WHERE context = ?1 AND digest = ?2"), &[context, &Hash::of(numbers.as_bytes())], read)
}

impl Store {
    /// `numbers` are in ascending order.
    pub async fn collective_id_for(&self, context: &ContextId, numbers: &[KsefNumber]) -> Result<Option<CollectiveId>> {
        let (context, numbers) = (context.clone(), joined(numbers));
        self.read(move |db, _| with_numbers(db, &context, &numbers)).await
    }

    /// Writes that the request is about to be sent, and that its call takes at most `term`. `earlier` is what the
    /// caller has seen of it. Returns the stored request, and whether the caller may send it.
    pub async fn begin_collective_id(
        &self,
        (new_id, context, numbers): (String, &ContextId, &[KsefNumber]),
        earlier: Option<CollectiveId>,
        term: Duration,
        entry: AuditEntry,
    ) -> Result<(CollectiveId, bool)> {
        let sql = "INSERT INTO collective_ids (id, context, digest, ksef_numbers, requested_at, sending_until)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (context, digest) DO UPDATE SET sending_until = ?6";
        let (context, numbers) = (context.clone(), joined(numbers));
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let stored = with_numbers(db, &context, &numbers)?;
            if let Some(other) = stored.filter(|stored| Some(stored) != earlier.as_ref()) {
                return Ok((other, false));
            }
            let digest = Hash::of(numbers.as_bytes());
            db.queue(sql, &[&new_id, &context, &digest, &numbers, &now.wall, &(now.steady + term)])?;
            let begun =
                db.first(&format!("{SELECT} WHERE context = ?1 AND digest = ?2"), &[&context, &digest], read)?;
            let begun = begun.ok_or_else(|| crate::StoreError::Database("a row that must exist is missing".into()))?;
            audit::add(db, now, &entry.about(&begun.id)).map(|()| (begun, true))
        })
        .await
    }

    /// Its call has ended. The first identifier that is learnt is kept.
    pub async fn settle_collective_id(
        &self,
        request: &CollectiveId,
        identifier: Option<String>,
    ) -> Result<CollectiveId> {
        let sql = "UPDATE collective_ids SET identifier = coalesce(identifier, ?2),
            sending_until = CASE WHEN sending_until = ?3 THEN ?4 ELSE sending_until END WHERE id = ?1";
        let request = request.clone();
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            db.queue(sql, &[&request.id, &identifier, &request.sending_until, &now.steady])?;
            let stored = db.first(&format!("{SELECT} WHERE id = ?1"), &[&request.id], read)?;
            Ok(stored.unwrap_or(CollectiveId { identifier, ..request }))
        })
        .await
    }

    /// KSeF has provably not acted on its only call.
    pub async fn forget_collective_id(&self, request: &CollectiveId) -> Result<()> {
        let sql = "DELETE FROM collective_ids WHERE id = ?1 AND identifier IS NULL AND sending_until = ?2";
        let (id, until) = (request.id.clone(), request.sending_until);
        self.write([Lock::HOUSEKEEPING], move |db, _| db.queue(sql, &[&id, &until])).await
    }

    /// By Sluza's id or by the identifier.
    pub async fn collective_ids_named(&self, name: &str) -> Result<Vec<CollectiveId>> {
        let (name, upper) = (name.to_owned(), name.to_uppercase());
        let sql = format!("{SELECT} WHERE id = ?1 UNION {SELECT} WHERE identifier = ?2");
        self.read(move |db, _| db.all(&sql, &[&name, &upper], read)).await
    }

    /// The newest first. `after` is the id of the last one on the page before.
    pub async fn collective_ids(
        &self,
        contexts: Option<Vec<ContextId>>,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<CollectiveId>> {
        self.scan(move |db, _| {
            let mut conditions = Conditions::default();
            conditions.add("seq > 0", &[]);
            conditions.add_if("seq < (SELECT seq FROM collective_ids WHERE id = ?)", &after);
            contexts.iter().for_each(|contexts| conditions.add_one_of("context", contexts));
            conditions.select(db, SELECT, Order::Falling(&["seq"]), limit, read)
        })
        .await
    }

    /// The invoices of all the context's identifiers for one seller, each as often as it is named.
    pub async fn collected_invoices(&self, context: &ContextId, seller: &str) -> Result<Vec<KsefNumber>> {
        let sql = "SELECT ksef_numbers FROM collective_ids
            WHERE context = ?1 AND substr(ksef_numbers, 1, 10) = ?2 AND identifier || '' IS NOT NULL";
        let (context, seller) = (context.clone(), seller.to_owned());
        let lists: Vec<String> = self.scan(move |db, _| db.column(sql, &[&context, &seller])).await?;
        Ok(lists.iter().flat_map(|list| list.split(' ')).map(Into::into).collect())
    }
}
