//! KSeF sessions, and how far each has come.

use sluza_invoice::{Form, Hash};
use sluza_limiter::Moment;

use crate::attempts::apply;
use crate::error::Result;
use crate::sql::{Db, Row, stored_as, stored_by_name};
use crate::{AttemptUpdate, InvoiceKey, Lease, Schedule, Store};

/// A session's place in this store. KSeF knows it by its reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionId(i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SessionKind {
    Online,
    Batch,
}

/// Phases only move forward, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// A batch has its invoices, but no session at KSeF.
    Packing,
    /// It takes sends or parts. A batch can still be abandoned safely.
    Open,
    /// The intent to close is recorded. From here on, KSeF may process a batch.
    Closing,
    /// KSeF has been seen to take no more; its result is awaited.
    Closed,
    /// Nothing more is asked about the session itself, though some of its attempts are still open.
    Final,
    Done,
}

stored_as!(Integer, SessionId, |own| own.0, |seq| Some(SessionId(seq)));
stored_by_name!(SessionKind, Phase);

/// It has no `Debug`, since it holds a key and signed links.
#[derive(Clone)]
pub struct Session {
    pub id: SessionId,
    pub kind: SessionKind,
    pub form: Form,
    /// Only a batch is offline as a whole.
    pub is_offline: bool,
    pub phase: Phase,
    pub reference: Option<String>,
    pub secret: [u8; 48],
    pub package_hash: Option<Hash>,
    pub uploads: Option<String>,
    /// The online sends that were started in it.
    pub sent: u32,
    pub opened_at: Moment,
    pub expires_at: Option<Moment>,
    pub schedule: Schedule,
}

pub(crate) fn unfinished(db: &Db<'_>, context: &str) -> Result<Vec<Session>> {
    let sql = "SELECT seq, kind, form, is_offline, phase, reference, secret, package_hash, uploads, sent, opened_at,
            expires_at, due_at, waited
        FROM sessions WHERE context = ?1 AND phase <> 'done' ORDER BY seq";
    db.all(sql, &[&context], |row: &mut Row<'_>| {
        Ok(Session {
            id: row.take()?,
            kind: row.take()?,
            form: row.take()?,
            is_offline: row.take()?,
            phase: row.take()?,
            reference: row.take()?,
            secret: row.take()?,
            package_hash: row.take()?,
            uploads: row.take()?,
            sent: row.take()?,
            opened_at: row.take()?,
            expires_at: row.take()?,
            schedule: Schedule { due_at: row.take()?, waited: row.take()? },
        })
    })
}

impl Store {
    /// The online session that takes this form's invoices, if one is open.
    pub async fn online_session(&self, context: &str, form: Form) -> Result<Option<Session>> {
        let context = context.to_owned();
        let is_wanted = move |session: &Session| {
            (session.kind, session.form, session.phase) == (SessionKind::Online, form, Phase::Open)
        };
        self.read(move |db, _| Ok(unfinished(db, &context)?.into_iter().find(is_wanted))).await
    }

    /// The invoices of a batch that has no results yet, in the order in which they are packed.
    pub async fn batch_members(&self, session: SessionId) -> Result<Vec<InvoiceKey>> {
        let sql = "SELECT invoice FROM attempts WHERE session = ?1 AND outcome = 'packed' AND due_at IS NOT NULL
            ORDER BY invoice";
        self.read(move |db, _| db.all(sql, &[&session], |row| row.take())).await
    }

    /// Records an online session that KSeF has just opened.
    pub async fn add_online_session(
        &self,
        lease: &Lease,
        form: Form,
        reference: String,
        secret: [u8; 48],
        expires_at: Moment,
    ) -> Result<()> {
        self.write_under(lease, move |db, now, context| {
            db.execute(
                "INSERT INTO sessions (context, kind, form, phase, reference, secret, opened_at, expires_at, due_at)
                 VALUES (?1, 'online', ?2, 'open', ?3, ?4, ?5, ?6, ?5)",
                &[&context, &form, &reference, &secret, &now.steady, &expires_at],
            )
            .map(drop)
        })
        .await
    }

    /// Records the session that KSeF has just opened for a packed batch, unless the batch has been dissolved.
    pub async fn open_batch(
        &self,
        lease: &Lease,
        session: SessionId,
        reference: String,
        package_hash: Hash,
        uploads: String,
    ) -> Result<bool> {
        self.write_under(lease, move |db, now, _| {
            db.execute(
                "UPDATE sessions SET phase = 'open', reference = ?2, package_hash = ?3, uploads = ?4, opened_at = ?5,
                     due_at = ?5, waited = 0 WHERE seq = ?1 AND phase = 'packing'",
                &[&session, &reference, &package_hash, &uploads, &now.steady],
            )
            .map(|changed| changed == 1)
        })
        .await
    }

    /// Moves a session on to `phase`, unless it is already further, together with its attempts' steps.
    pub async fn advance(
        &self,
        lease: &Lease,
        session: SessionId,
        phase: Phase,
        next: Schedule,
        steps: Vec<AttemptUpdate>,
    ) -> Result<()> {
        self.write_under(lease, move |db, now, _| {
            apply(db, now, &steps)?;
            let phase = phase.max(db.scalar("SELECT phase FROM sessions WHERE seq = ?1", &[&session])?);
            db.execute(
                "UPDATE sessions SET phase = ?2, due_at = ?3, waited = ?4 WHERE seq = ?1",
                &[&session, &phase, &next.due_at, &next.waited],
            )?;
            db.execute(
                "UPDATE sessions SET phase = 'done', secret = NULL, uploads = NULL WHERE seq = ?1 AND phase = 'final'
                 AND NOT EXISTS (SELECT 1 FROM attempts WHERE session = ?1 AND due_at IS NOT NULL)",
                &[&session],
            )
            .map(drop)
        })
        .await
    }
}
