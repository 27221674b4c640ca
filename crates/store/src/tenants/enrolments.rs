//! Requests for certificates, which are written before they are sent.

use sluza_domain::ContextId;
use sluza_domain::tenants::{AuditEntry, Enrolment, SealedSecret};
use sluza_ksef::certificates::CertificateType;

use super::{audit, contexts, secrets};
use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::Row;
use crate::error::Result;

const SELECT: &str = "SELECT context, kind, name, signing_request, key_file, replaces_version, begun_at, sent_at,
    reference, finished_at FROM enrolments";

fn read(row: &Row<'_>) -> Result<Enrolment> {
    Ok(Enrolment {
        context: row.get("context")?,
        kind: row.get("kind")?,
        name: row.get("name")?,
        signing_request: row.get("signing_request")?,
        key_file: row.get("key_file")?,
        replaces_version: row.get("replaces_version")?,
        begun_at: row.get("begun_at")?,
        sent_at: row.get("sent_at")?,
        reference: row.get("reference")?,
        finished_at: row.get("finished_at")?,
    })
}

impl Store {
    /// The open one, or else the last.
    pub async fn enrolment(&self, context: &ContextId, kind: CertificateType) -> Result<Option<Enrolment>> {
        let (sql, context) = (format!("{SELECT} WHERE context = ?1 AND kind = ?2"), context.clone());
        self.read(move |db, _| db.first(&sql, &[&context, &kind], read)).await
    }

    pub async fn open_enrolments(&self) -> Result<Vec<Enrolment>> {
        self.scan(|db, _| db.all(&format!("{SELECT} WHERE finished_at IS NULL"), &[], read)).await
    }

    /// `follows` names the finished enrolment that was last seen. It says no if another process has begun one since.
    pub async fn begin_enrolment(
        &self,
        new: Enrolment,
        follows: Option<String>,
        key: Option<SealedSecret>,
        entry: AuditEntry,
    ) -> Result<bool> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let Enrolment { context, kind, name, signing_request, key_file, replaces_version, begun_at, .. } = &new;
            db.queue(
                "DELETE FROM enrolments WHERE context = ?1 AND kind = ?2 AND name = ?3",
                &[context, kind, &follows],
            )?;
            let added = db.execute(
                "INSERT INTO enrolments (context, kind, name, signing_request, key_file, replaces_version, begun_at)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING",
                &[context, kind, name, signing_request, key_file, replaces_version, begun_at],
            )?;
            if added == 1 {
                key.iter().try_for_each(|key| secrets::add(db, key))?;
                audit::add(db, now, &entry)?;
            }
            Ok(added == 1)
        })
        .await
    }

    /// Says whether this process may send the request, which only one of those that saw `enrolment` may.
    pub async fn claim_enrolment(&self, enrolment: &Enrolment) -> Result<bool> {
        let sql = "UPDATE enrolments SET sent_at = ?4 WHERE context = ?1 AND name = ?2 AND finished_at IS NULL
            AND reference IS NULL AND sent_at IS NOT DISTINCT FROM ?3";
        let (context, name) = (enrolment.context.clone(), enrolment.name.clone());
        let seen = enrolment.sent_at;
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            Ok(db.execute(sql, &[&context, &name, &seen, &now.steady])? == 1)
        })
        .await
    }

    /// Records KSeF's reference or, with `None`, that the request provably did not arrive.
    pub async fn note_enrolment_sent(&self, enrolment: &Enrolment, reference: Option<String>) -> Result<()> {
        let sql = "UPDATE enrolments SET reference = ?3, sent_at = NULL WHERE context = ?1 AND name = ?2";
        let (context, name) = (enrolment.context.clone(), enrolment.name.clone());
        self.write([Lock::HOUSEKEEPING], move |db, _| db.queue(sql, &[&context, &name, &reference])).await
    }

    /// Ends the enrolment, and switches its context to the certificate. It says no if it has not switched, because
    /// the secret that was to be replaced is no longer the latest.
    pub async fn finish_enrolment(
        &self,
        enrolment: &Enrolment,
        certificate: Option<(SealedSecret, AuditEntry)>,
    ) -> Result<bool> {
        let Enrolment { context, kind, name, replaces_version, .. } = enrolment.clone();
        let (purpose, key_purpose) = Enrolment::purposes(kind);
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let sql = "UPDATE enrolments SET finished_at = ?3 WHERE context = ?1 AND name = ?2 AND finished_at IS NULL";
            if db.execute(sql, &[&context, &name, &now.wall])? == 0 {
                return Ok(false);
            }
            secrets::delete(db, &context, key_purpose)?;
            let sql = "SELECT coalesce(max(version), 0) FROM secrets WHERE owner = ?1 AND purpose = ?2";
            let latest: i64 = db.scalar(sql, &[&context, &purpose])?;
            let Some((secret, entry)) = certificate.filter(|_| latest == replaces_version) else { return Ok(false) };
            secrets::add(db, &secret)?;
            if kind == CertificateType::Authentication {
                db.queue("UPDATE stored_contexts SET credential_of = id WHERE id = ?1", &[&context])?;
            }
            contexts::publish(db, now, &context)?;
            audit::add(db, now, &entry).map(|()| true)
        })
        .await
    }
}
