//! Webhooks on their way. A feed is the outbox: each endpoint has a cursor in it, which moves in the
//! transaction that turns entries into deliveries.

use std::time::Duration;

use sluza_limiter::Moment;

use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::Db;
use crate::error::Result;
use crate::store::Now;

/// A table whose rows are numbered in the order of their commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Feed {
    Changes,
    AlertEvents,
    Purchases,
}

/// It has no `Debug`, since its body can quote an invoice.
#[derive(Clone)]
pub struct Delivery {
    pub event_id: String,
    pub body: String,
    /// How often it has been claimed, this time included.
    pub tries: u32,
}

pub struct NewDelivery {
    pub endpoint: String,
    pub event_id: String,
    pub body: String,
}

fn insert(db: &Db<'_>, now: Now, NewDelivery { endpoint, event_id, body }: &NewDelivery) -> Result<()> {
    db.queue(
        "INSERT INTO deliveries (endpoint, event_id, body, due_at) VALUES (?1, ?2, ?3, ?4)",
        &[endpoint, event_id, body, &now.steady],
    )
}

impl Store {
    /// One that is still waiting starts afresh.
    pub async fn deliver_again(&self, deliveries: Vec<NewDelivery>) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            deliveries.iter().try_for_each(|delivery| {
                let sql = "DELETE FROM deliveries WHERE endpoint = ?1 AND event_id = ?2";
                db.queue(sql, &[&delivery.endpoint, &delivery.event_id]).and_then(|()| insert(db, now, delivery))
            })
        })
        .await
    }

    /// Where the endpoint stands in the feed. A new one starts at its end.
    pub async fn webhook_cursor(&self, endpoint: &str, feed: Feed) -> Result<i64> {
        let select = "SELECT place FROM webhook_cursors WHERE endpoint = ?1 AND feed = ?2";
        let (read, written) = (endpoint.to_owned(), endpoint.to_owned());
        if let Some(cursor) = self.read(move |db, _| db.scalar(select, &[&read, &feed])).await? {
            return Ok(cursor);
        }
        self.write([Lock::HOUSEKEEPING], move |db, _| {
            let insert = format!(
                "INSERT INTO webhook_cursors (endpoint, feed, place)
                 VALUES (?1, ?2, (SELECT coalesce(max(seq), 0) FROM {})) ON CONFLICT DO NOTHING",
                <&str>::from(feed)
            );
            db.queue(&insert, &[&written, &feed])?;
            db.scalar(select, &[&written, &feed])
        })
        .await
    }

    /// Moves the cursor and adds the deliveries, unless another node has moved it already.
    pub async fn add_deliveries(
        &self,
        endpoint: &str,
        feed: Feed,
        (from, to): (i64, i64),
        deliveries: Vec<NewDelivery>,
    ) -> Result<()> {
        let endpoint = endpoint.to_owned();
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let sql = "UPDATE webhook_cursors SET place = ?4 WHERE endpoint = ?1 AND feed = ?2 AND place = ?3";
            if db.execute(sql, &[&endpoint, &feed, &from, &to])? == 0 {
                return Ok(());
            }
            deliveries.iter().try_for_each(|delivery| insert(db, now, delivery))
        })
        .await
    }

    /// Takes deliveries that are due, the longest due first. Nobody else takes them within `term`.
    pub async fn claim_deliveries(&self, endpoint: &str, limit: usize, term: Duration) -> Result<Vec<Delivery>> {
        let due = "SELECT seq FROM deliveries WHERE endpoint = ?1 AND due_at <= ?2 ORDER BY due_at, seq LIMIT ?3";
        let (read, written) = (endpoint.to_owned(), endpoint.to_owned());
        if self.read(move |db, now| db.scalar::<Option<i64>>(due, &[&read, &now.steady, &1_u32])).await?.is_none() {
            return Ok(Vec::new());
        }
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            db.all(
                &format!(
                    "UPDATE deliveries SET due_at = ?4, tries = tries + 1 WHERE seq IN ({due})
                     RETURNING event_id, body, tries"
                ),
                &[&written, &now.steady, &limit, &(now.steady + term)],
                |row| Ok(Delivery { event_id: row.get("event_id")?, body: row.get("body")?, tries: row.get("tries")? }),
            )
        })
        .await
    }

    /// For each event, when to try again. `None` ends its delivery.
    pub async fn settle_deliveries(&self, endpoint: &str, results: Vec<(String, Option<Moment>)>) -> Result<()> {
        let endpoint = endpoint.to_owned();
        self.write([Lock::HOUSEKEEPING], move |db, _| {
            results.iter().try_for_each(|(id, next)| match next {
                None => db.queue("DELETE FROM deliveries WHERE endpoint = ?1 AND event_id = ?2", &[&endpoint, id]),
                Some(next) => db.queue(
                    "UPDATE deliveries SET due_at = ?3 WHERE endpoint = ?1 AND event_id = ?2",
                    &[&endpoint, id, next],
                ),
            })
        })
        .await
    }
}
