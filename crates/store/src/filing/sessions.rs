//! KSeF sessions, and how far each has come.

use sluza_domain::session::batch;
use sluza_domain::{
    AttemptUpdate, ContextId, CredentialId, InvoiceKey, Phase, Schedule, Session, SessionId, SessionKind, SessionRef,
};
use sluza_invoice::{Form, Hash};
use sluza_ksef::{PackageFormat, SessionStatus};
use sluza_limiter::Moment;

use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::filing::attempts::apply;
use crate::{Lease, Store};

pub(crate) fn unfinished(db: &Db<'_>, context: &ContextId) -> Result<Vec<Session>> {
    let sql = "SELECT seq, kind, form, is_offline, phase, reference, opened_by, secret, format, package_hash,
        uploads, sent, opened_at,
            expires_at, due_at, waited
        FROM sessions WHERE context = ?1 AND phase <> 'done' ORDER BY seq";
    db.all(sql, &[&context], |row: &Row<'_>| {
        Ok(Session {
            id: row.get("seq")?,
            kind: row.get("kind")?,
            form: row.get("form")?,
            is_offline: row.get("is_offline")?,
            phase: row.get("phase")?,
            reference: row.get::<Option<SessionRef>>("reference")?.unwrap_or_default(),
            opened_by: row.get("opened_by")?,
            secret: row.get("secret")?,
            format: row.get("format")?,
            package_hash: row.get("package_hash")?,
            uploads: row.get("uploads")?,
            sent: row.get("sent")?,
            opened_at: row.get("opened_at")?,
            expires_at: row.get("expires_at")?,
            schedule: row.schedule()?,
        })
    })
}

pub(crate) fn damaged_packages(db: &Db<'_>, context: &ContextId) -> Result<u32> {
    db.scalar("SELECT damaged_packages FROM contexts WHERE id = ?1", &[context])
}

impl Store {
    /// The online session that takes this form's invoices, if one is open.
    pub async fn online_session(&self, context: &ContextId, form: Form) -> Result<Option<Session>> {
        let context = context.clone();
        let is_wanted = move |session: &Session| {
            (session.kind, session.form, session.phase) == (SessionKind::Online, form, Phase::Open)
        };
        self.read(move |db, _| Ok(unfinished(db, &context)?.into_iter().find(is_wanted))).await
    }

    /// The invoices of a batch that has no results yet, with their sizes, in the order in which they are packed.
    pub async fn batch_members(&self, session: SessionId) -> Result<Vec<(InvoiceKey, usize)>> {
        let sql = "SELECT invoice, (SELECT size FROM invoices WHERE seq = invoice) AS size FROM attempts
        WHERE session = ?1 AND outcome = 'packed' AND due_at IS NOT NULL ORDER BY invoice";
        self.read(move |db, _| db.all(sql, &[&session], |row| Ok((row.get("invoice")?, row.get("size")?)))).await
    }

    /// Records the intent to close a batch. If it has been dissolved, this says no, and it must not be closed.
    pub async fn intend_to_close(&self, lease: &Lease, session: SessionId) -> Result<bool> {
        let sql = "UPDATE sessions SET phase = 'closing', due_at = ?2, waited = 0 WHERE seq = ?1 AND phase = 'open'";
        self.write_under(lease, move |db, now, _| Ok(db.execute(sql, &[&session, &now.steady])? == 1)).await
    }

    /// Records an online session that KSeF has just opened.
    pub async fn add_online_session(
        &self,
        lease: &Lease,
        form: Form,
        (reference, opened_by): (SessionRef, CredentialId),
        secret: [u8; 48],
        expires_at: Moment,
    ) -> Result<()> {
        self.write_under(lease, move |db, now, context| {
            db.execute(
                "INSERT INTO sessions (context, kind, form, phase, reference, secret, opened_at, expires_at, due_at,
                    opened_by)
                 VALUES (?1, 'online', ?2, 'open', ?3, ?4, ?5, ?6, ?5, ?7)",
                &[&context, &form, &reference, &secret, &now.steady, &expires_at, &opened_by],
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
        (reference, opened_by): (SessionRef, CredentialId),
        package_hash: Hash,
        uploads: String,
    ) -> Result<bool> {
        self.write_under(lease, move |db, now, _| {
            db.execute(
                "UPDATE sessions SET phase = 'open', reference = ?2, package_hash = ?3, uploads = ?4, opened_at = ?5,
                     due_at = ?5, waited = 0, opened_by = ?6 WHERE seq = ?1 AND phase = 'packing'",
                &[&session, &reference, &package_hash, &uploads, &now.steady, &opened_by],
            )
            .map(|changed| changed == 1)
        })
        .await
    }

    /// Counts a batch's last status towards the choice of the next package's format.
    pub async fn note_package(&self, lease: &Lease, format: PackageFormat, status: SessionStatus) -> Result<()> {
        let context = lease.context().clone();
        let before = self.read(move |db, _| damaged_packages(db, &context)).await?;
        let after = batch::count_damaged(before, format, status);
        if after == before {
            return Ok(());
        }
        let sql = "UPDATE contexts SET damaged_packages = ?2 WHERE id = ?1";
        self.write_under(lease, move |db, _, context| db.queue(sql, &[context, &after])).await
    }

    /// Moves a session on to `phase`, unless it is already further, together with its attempts' updates.
    pub async fn advance(
        &self,
        lease: &Lease,
        session: SessionId,
        phase: Phase,
        next: Schedule,
        updates: Vec<AttemptUpdate>,
    ) -> Result<()> {
        self.write_under(lease, move |db, now, _| {
            apply(db, now, &updates)?;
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
