//! Files that the inbox refused.

use sluza_domain::search::fold;
use sluza_domain::tenants::{Action, Actor};
use sluza_domain::{ContextId, InvoiceRecord, NewRefusal, Reason, Refusal, RefusalFilter, Submission};
use sluza_invoice::FileLabel;

use super::rejections::{DISMISSED_AT_ONCE, read_dismissal};
use crate::Store;
use crate::db::conditions::{Conditions, Order, Part};
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::tenants::audit;

const SELECT: &str = "SELECT id, context, file, hash, issuer, kind, number, reason_code, reason, holder, refused_at,
    replaced_by, dismissed_by, dismissed_at FROM refusals";
/// A program that gives every file the same name shows it within this many invoices.
const RECENT_INVOICES: usize = 1_000;

fn read(row: &Row<'_>) -> Result<Refusal> {
    let issuer: Option<String> = row.get("issuer")?;
    let details = NewRefusal {
        id: row.get("id")?,
        context: Some(row.get::<ContextId>("context")?).filter(|context| !context.is_empty()),
        file: row.get("file")?,
        label: FileLabel {
            hash: row.get("hash")?,
            issuer: issuer.and_then(|nip| nip.parse().ok()),
            kind: row.get("kind")?,
            number: row.get("number")?,
        },
        reason: Reason { code: row.get("reason_code")?, message: Box::new(row.get("reason")?) },
        holder: row.get("holder")?,
    };
    Ok(Refusal {
        details,
        refused_at: row.get("refused_at")?,
        replaced_by: row.get("replaced_by")?,
        dismissal: read_dismissal(row)?,
    })
}

fn unresolved_with(db: &Db<'_>, column: &str, value: &String) -> Result<Vec<Refusal>> {
    db.all(&format!("{SELECT} WHERE is_resolved = 0 AND {column} = ?1"), &[value], read)
}

/// Whether no other recent invoice came in a file of this name.
fn has_name_of_its_own(db: &Db<'_>, new: &InvoiceRecord, refusal: &NewRefusal) -> Result<bool> {
    let sql = format!(
        "SELECT count(*) = 0 FROM (SELECT id, file FROM invoices WHERE size > 0 AND context IN (?1, ?1)
             ORDER BY context DESC, created_at DESC, seq DESC LIMIT {RECENT_INVOICES}) recent
         WHERE file = ?2 AND id <> ?3"
    );
    db.scalar(&sql, &[&new.context, &refusal.file, &new.id])
}

/// Call it with the invoices that have just been queued.
pub(super) fn note_replacements<'a>(
    db: &Db<'_>,
    queued: impl Iterator<Item = (&'a InvoiceRecord, &'a Submission)>,
) -> Result<()> {
    if !db.scalar::<bool>("SELECT EXISTS (SELECT 1 FROM refusals WHERE is_resolved = 0)", &[])? {
        return Ok(());
    }
    for (new, Submission { invoice, options, .. }) in queued {
        let file = options.file.as_ref().filter(|_| options.is_from_inbox);
        let mut candidates = unresolved_with(db, "number", &invoice.number)?;
        candidates.extend(file.map(|file| unresolved_with(db, "file", file)).transpose()?.into_iter().flatten());
        for refusal in candidates {
            let has_its_name = file == Some(&refusal.details.file) && has_name_of_its_own(db, new, &refusal.details)?;
            if refusal.is_replaced_by(invoice, has_its_name) {
                let sql = "UPDATE refusals SET is_resolved = 1, replaced_by = ?2 WHERE id = ?1 AND is_resolved = 0";
                db.queue(sql, &[&refusal.details.id, &new.id])?;
            }
        }
    }
    Ok(())
}

fn conditions<'a>(filter: &'a RefusalFilter, text: &'a Option<Part>) -> Conditions<'a> {
    let mut conditions = Conditions::default();
    conditions.add(if filter.only_unresolved { "is_resolved = 0" } else { "seq > 0" }, &[]);
    filter.contexts.iter().for_each(|contexts| conditions.add_one_of("context", contexts));
    conditions.add_if("id = ?", &filter.id);
    conditions.add_if("reason_code = ?", &filter.reason_code);
    conditions.add_if("refused_at < ?", &filter.before);
    conditions.add_if(r"words LIKE ? ESCAPE '\'", text);
    conditions
}

fn part_of(filter: &RefusalFilter) -> Option<Part> {
    filter.text.as_deref().map(|text| Part::new(&fold(text)))
}

impl Store {
    /// A file that is refused again while its first refusal is unresolved keeps that one, with the new reason.
    pub async fn add_refusals(&self, refusals: Vec<NewRefusal>) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            for NewRefusal { id, context, file, label, reason, holder } in &refusals {
                let (context, message) = (context.clone().unwrap_or_default(), reason.message.to_stored());
                let words = format!("{}\n{}", fold(file), fold(label.number.as_deref().unwrap_or_default()));
                let issuer = label.issuer.as_ref().map(|nip| nip.as_str());
                let same = unresolved_with(db, "file", file)?.into_iter().find(|old| old.details.label == *label);
                db.queue(
                    "INSERT INTO refusals (id, context, file, hash, issuer, kind, number, words, reason_code, reason,
                         holder, refused_at)
                     VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
                     ON CONFLICT (id) DO UPDATE SET context = ?2, reason_code = ?9, reason = ?10, holder = ?11",
                    &[
                        same.as_ref().map_or(id, |old| &old.details.id),
                        &context,
                        file,
                        &label.hash,
                        &issuer,
                        &label.kind,
                        &label.number,
                        &words,
                        &reason.code,
                        &message,
                        holder,
                        &now.wall,
                    ],
                )?;
            }
            Ok(())
        })
        .await
    }

    /// Those that follow the one with the id `after`.
    pub async fn refusals(
        &self,
        filter: &RefusalFilter,
        after: Option<&str>,
        is_newest_first: bool,
        limit: usize,
    ) -> Result<Vec<Refusal>> {
        let (filter, after) = (filter.clone(), after.map(str::to_owned));
        self.scan(move |db, _| {
            let text = part_of(&filter);
            let mut conditions = conditions(&filter, &text);
            let (sign, order) =
                if is_newest_first { ('<', Order::Falling(&["seq"])) } else { ('>', Order::Rising(&["seq"])) };
            conditions.add_if(&format!("seq {sign} (SELECT seq FROM refusals WHERE id = ?)"), &after);
            conditions.select(db, SELECT, order, limit, read)
        })
        .await
    }

    pub async fn count_refusals(&self, filter: &RefusalFilter, limit: usize) -> Result<usize> {
        let filter = filter.clone();
        self.scan(move |db, _| conditions(&filter, &part_of(&filter)).count(db, "refusals", limit)).await
    }

    /// Dismisses those that are still unresolved, and says how many they were.
    pub async fn dismiss_refusals(&self, refusals: &[Refusal], actor: &Actor, name: &str) -> Result<usize> {
        let sql = "UPDATE refusals SET is_resolved = 1, dismissed_by = ?2, dismissed_at = ?3
            WHERE id = ?1 AND is_resolved = 0";
        let mut dismissed = 0;
        for chunk in refusals.chunks(DISMISSED_AT_ONCE).map(<[_]>::to_vec) {
            let (entry, name) = (actor.did(Action::RefusalDismissed), name.to_owned());
            let written = self.write([Lock::HOUSEKEEPING], move |db, now| {
                let dismiss = |one: &Refusal| db.queue(sql, &[&one.details.id, &name, &now.wall]);
                let counts = db.counting(|| chunk.iter().try_for_each(dismiss))?;
                for (Refusal { details, .. }, _) in chunk.iter().zip(&counts).filter(|(_, count)| **count == 1) {
                    let entry = entry.clone().about(&details.id).with_detail(&details.file);
                    audit::add(db, now, &entry.in_only_context(Some(details.context.as_slice())))?;
                }
                Ok(counts.iter().sum::<usize>())
            });
            dismissed += written.await?;
        }
        Ok(dismissed)
    }
}
