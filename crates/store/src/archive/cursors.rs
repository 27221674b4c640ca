//! How far each context's archive has come in each role. A cursor is claimed for one step at a time.

use jiff::Timestamp;
use sluza_domain::sync::{Cursor, CursorProgress, DueCursor, Import, Role, RunningExport};
use sluza_domain::{ContextId, ReasonCode};

use super::add;
use crate::db::locks::Lock;
use crate::db::sql::Row;
use crate::db::values::stored_reason;
use crate::error::Result;
use crate::{Lease, Store, StoreError};

const COLUMNS: &str = "context, role, since, mark, wanted_at, wanted_since, expects_invoices,
    synced_at, rescan_from, repair_from, rescanned_on,
    due_at, waited,
    trouble_code, trouble, epoch, export, export_secret, export_from, export_to, export_started_at, export_is_ready";

const SELECT_PROGRESS: &str = "SELECT context, role, since, mark, synced_at IS NOT NULL AS has_ended_a_cycle,
    wanted_at IS NOT NULL AS is_in_a_cycle, rescan_from IS NOT NULL AS is_rescanning, trouble_code FROM cursors";

fn read_progress(row: &Row<'_>) -> Result<CursorProgress> {
    Ok(CursorProgress {
        context: row.get("context")?,
        role: row.get("role")?,
        since: row.get("since")?,
        mark: row.get("mark")?,
        has_ended_a_cycle: row.get("has_ended_a_cycle")?,
        is_in_a_cycle: row.get("is_in_a_cycle")?,
        is_rescanning: row.get("is_rescanning")?,
        error: row.get("trouble_code")?,
    })
}

fn read(row: &Row<'_>) -> Result<Cursor> {
    Ok(Cursor {
        context: row.get("context")?,
        role: row.get("role")?,
        since: row.get("since")?,
        high_water_mark: row.get("mark")?,
        wanted_at: row.get("wanted_at")?,
        wanted_since: row.get("wanted_since")?,
        expects_invoices: row.get("expects_invoices")?,
        synced_at: row.get("synced_at")?,
        rescan_from: row.get("rescan_from")?,
        repair_from: row.get("repair_from")?,
        rescanned_on: row.get("rescanned_on")?,
        schedule: row.schedule()?,
        error: row.reason("trouble_code", "trouble")?,
        epoch: row.get("epoch")?,
        export: match row.get("export")? {
            None => None,
            Some(reference) => Some(RunningExport {
                reference,
                secret: row.get("export_secret")?,
                from: row.get("export_from")?,
                to: row.get("export_to")?,
                started_at: row.get("export_started_at")?,
                is_ready: row.get("export_is_ready")?,
            }),
        },
    })
}

impl Store {
    /// Makes the cursors that do not exist yet, due at once. With `rewind`, one that starts later than `since`
    /// goes back to it.
    pub async fn add_cursors(&self, wanted: Vec<(ContextId, Role)>, since: Timestamp, rewind: bool) -> Result<()> {
        self.write([Lock::ARCHIVE], move |db, now| {
            let sql = "INSERT INTO cursors (context, role, since, mark, due_at) VALUES (?1, ?2, ?3, ?3, ?4)
                ON CONFLICT (context, role) DO UPDATE
                SET since = ?3, mark = ?3, due_at = ?4, synced_at = NULL, epoch = cursors.epoch + 1
                WHERE ?5 = 1 AND cursors.since > ?3";
            wanted.iter().try_for_each(|(context, role)| db.queue(sql, &[context, role, &since, &now.steady, &rewind]))
        })
        .await
    }

    /// Starts a cycle now, and with `rescan_from` a re-scan. A step that is under way can no longer be saved.
    pub async fn request_sync(&self, cursor: &Cursor, rescan_from: Option<Timestamp>) -> Result<()> {
        let (context, role) = (cursor.context.clone(), cursor.role);
        self.write([Lock::ARCHIVE], move |db, now| {
            db.queue(
                "UPDATE cursors SET wanted_at = ?3, wanted_since = ?4, due_at = ?4, waited = 0,
                     trouble_code = NULL, trouble = NULL,
                     rescan_from = coalesce(?5, rescan_from), epoch = epoch + 1
                 WHERE context = ?1 AND role = ?2",
                &[&context, &role, &now.wall, &now.steady, &rescan_from],
            )
        })
        .await
    }

    /// One context's cursors, or everybody's.
    pub async fn cursors(&self, context: Option<&ContextId>) -> Result<Vec<Cursor>> {
        let all = format!("SELECT {COLUMNS} FROM cursors");
        let mut cursors = match context.cloned() {
            Some(context) => {
                self.read(move |db, _| db.all(&format!("{all} WHERE context = ?1"), &[&context], read)).await?
            }
            None => self.scan(move |db, _| db.all(&all, &[], read)).await?,
        };
        cursors.sort_by(|one, other| (&one.context, one.role).cmp(&(&other.context, other.role)));
        Ok(cursors)
    }

    /// The context and the error's code of each cursor that has an error and that a process still works on.
    pub async fn stalled_cursors(&self) -> Result<Vec<(ContextId, ReasonCode)>> {
        let sql = "SELECT context, trouble_code FROM cursors WHERE trouble_code IS NOT NULL AND due_at > ?1";
        let lately = std::time::Duration::from_secs(3600);
        self.read(move |db, now| {
            db.all(sql, &[&(now.steady - lately)], |row| Ok((row.get("context")?, row.get("trouble_code")?)))
        })
        .await
    }

    /// Only the high-water marks of all cursors, which is much less to read.
    pub async fn high_water_marks(&self) -> Result<Vec<(ContextId, Role, Timestamp)>> {
        let read = |row: &Row<'_>| Ok((row.get("context")?, row.get("role")?, row.get("mark")?));
        self.scan(move |db, _| db.all("SELECT context, role, mark FROM cursors", &[], read)).await
    }

    /// How far one context's cursors or everybody's have come, in ascending order.
    pub async fn sync_progress(&self, context: Option<&ContextId>) -> Result<Vec<CursorProgress>> {
        let mut progress: Vec<CursorProgress> = match context {
            Some(_) => self.cursors(context).await?.iter().map(Into::into).collect(),
            None => self.scan(|db, _| db.all(SELECT_PROGRESS, &[], read_progress)).await?,
        };
        progress.sort_by(|one, other| (&one.context, one.role).cmp(&(&other.context, other.role)));
        Ok(progress)
    }

    /// Those that are due and unclaimed, the longest due first.
    pub async fn due_cursors(&self) -> Result<Vec<DueCursor>> {
        let sql = "SELECT context, role, due_at, export IS NOT NULL AS is_exporting FROM cursors
        WHERE due_at <= ?1 AND lease_until <= ?1 ORDER BY due_at, context, role DESC";
        let read = |row: &Row<'_>| {
            Ok(DueCursor {
                context: row.get("context")?,
                role: row.get("role")?,
                due_at: row.get("due_at")?,
                is_exporting: row.get("is_exporting")?,
            })
        };
        self.scan(move |db, now| db.all(sql, &[&now.steady], read)).await
    }

    pub async fn claim_cursor(&self, context: &ContextId, role: Role) -> Result<Option<Cursor>> {
        let (context, sql) = (
            context.clone(),
            format!(
                "UPDATE cursors SET epoch = epoch + 1, lease_until = ?4
                 WHERE context = ?1 AND role = ?2 AND due_at <= ?3 AND lease_until <= ?3 RETURNING {COLUMNS}"
            ),
        );
        self.write([Lock::ARCHIVE], move |db, now| {
            db.first(&sql, &[&context, &role, &now.steady, &(now.steady + Lease::TERM)], read)
        })
        .await
    }

    pub async fn renew_cursor(&self, cursor: &Cursor) -> Result<()> {
        let (context, role, epoch) = (cursor.context.clone(), cursor.role, cursor.epoch);
        let sql = "UPDATE cursors SET lease_until = ?4 WHERE context = ?1 AND role = ?2 AND epoch = ?3";
        self.write([Lock::ARCHIVE], move |db, now| {
            let renewed = db.execute(sql, &[&context, &role, &epoch, &(now.steady + Lease::TERM)])?;
            if renewed == 1 { Ok(()) } else { Err(StoreError::LeaseLost) }
        })
        .await
    }

    /// Ends a step: stores the cursor together with the last invoices that it covers, and gives the claim up.
    pub async fn save_cursor(&self, cursor: Cursor, imports: Vec<Import>) -> Result<()> {
        self.write([Lock::ARCHIVE], move |db, now| {
            let export = cursor.export.as_ref();
            let (error_code, error) = stored_reason(cursor.error.as_ref());
            let saved = db.execute(
                "UPDATE cursors SET mark = ?4, wanted_at = ?5, synced_at = ?6, rescan_from = ?7, rescanned_on = ?8,
                     due_at = ?9, waited = ?10, trouble_code = ?11, trouble = ?12, export = ?13, export_secret = ?14,
                     export_from = ?15, export_to = ?16, export_started_at = ?17, export_is_ready = ?18,
                     repair_from = ?19, wanted_since = ?20, expects_invoices = ?21, lease_until = 0, epoch = epoch + 1
                 WHERE context = ?1 AND role = ?2 AND epoch = ?3",
                &[
                    &cursor.context,
                    &cursor.role,
                    &cursor.epoch,
                    &cursor.high_water_mark,
                    &cursor.wanted_at,
                    &cursor.synced_at,
                    &cursor.rescan_from,
                    &cursor.rescanned_on,
                    &cursor.schedule.due_at,
                    &cursor.schedule.waited,
                    &error_code,
                    &error,
                    &export.map(|export| export.reference.as_str()),
                    &export.map(|export| export.secret),
                    &export.map(|export| export.from),
                    &export.map(|export| export.to),
                    &export.map(|export| export.started_at),
                    &export.map(|export| export.is_ready),
                    &cursor.repair_from,
                    &cursor.wanted_since,
                    &cursor.expects_invoices,
                ],
            )?;
            if saved == 1 { add(db, now, &cursor.context, cursor.role, &imports) } else { Err(StoreError::LeaseLost) }
        })
        .await
    }

    /// The exports that were given up, and may still hold one of the context's slots at KSeF.
    pub async fn abandoned_exports(&self, context: &ContextId) -> Result<Vec<String>> {
        let (sql, context) = ("SELECT reference FROM abandoned_exports WHERE context = ?1 ORDER BY 1", context.clone());
        self.read(move |db, _| db.column(sql, &[&context])).await
    }

    /// Notes one more abandoned export, and forgets those that have ended.
    pub async fn abandon_export(&self, context: &ContextId, reference: String, ended: Vec<String>) -> Result<()> {
        let context = context.clone();
        self.write([Lock::ARCHIVE], move |db, _| {
            let sql = "DELETE FROM abandoned_exports WHERE context = ?1 AND reference = ?2";
            ended.iter().try_for_each(|ended| db.queue(sql, &[&context, ended]))?;
            let sql = "INSERT INTO abandoned_exports (context, reference) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            db.queue(sql, &[&context, &reference])
        })
        .await
    }
}
