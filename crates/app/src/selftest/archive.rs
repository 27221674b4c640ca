//! The checks of exports and of the schemas' download.

use std::time::Duration;

use sluza_domain::sync::{Role, SyncPlan};
use sluza_invoice::{Checker, Form, Schemas};
use sluza_ksef::SessionKey;
use sluza_ksef::exports::{self, ExportStatus};
use sluza_ksef::metadata::{Span, Subject};
use tokio::time::{Instant, sleep};

use super::Outcome;
use super::filing::ONLINE;
use super::trial::{KSEF_POLL_INTERVAL, POLL_INTERVAL, Trial, explain, ok, require, store_failed, warning, words};
use crate::schemas::fetch_with;

/// Each cycle costs one of the hour's 18 exports.
const TIME_BETWEEN_CYCLES: Duration = Duration::from_secs(25);
const HOUR: Duration = Duration::from_secs(3600);

impl Trial {
    pub(super) async fn empty_export(&self) -> Outcome {
        let now = self.engine.store().wall();
        let span = Span { subject: Subject::Buyer, from: now - 24 * HOUR, to: now - HOUR };
        let key = SessionKey::generate();
        let started = self.engine.call_with_key(&self.context, &key, |wrapped| exports::start(span, wrapped));
        let status = exports::status(&started.await.map_err(explain)?);
        loop {
            sleep(KSEF_POLL_INTERVAL).await;
            return match self.call(&status).await? {
                ExportStatus::Running => continue,
                ExportStatus::Failed(status) => Err(format!("it ended with status {status}")),
                ExportStatus::NothingNew => warning("KSeF's high-water mark is over a day behind"),
                ExportStatus::Ready(export) if export.permanent_storage_hwm_date.is_none() => {
                    Err("it has no high-water mark".into())
                }
                ExportStatus::Ready(export) if export.parts.is_empty() => ok("it has a high-water mark, and no parts"),
                ExportStatus::Ready(export) => {
                    warning(format!("it has {} invoices, in {} parts", export.invoice_count, export.parts.len()))
                }
            };
        }
    }

    pub(super) async fn export(&self) -> Outcome {
        let invoice = self.filed(ONLINE).await?;
        let store = self.engine.store();
        let plan = SyncPlan {
            roles: vec![Role::Seller],
            nightly_roles: Vec::new(),
            since: Some(store.wall() - HOUR),
            ..SyncPlan::default()
        };
        let wait_for_it = async {
            let mut next_cycle = Instant::now() + TIME_BETWEEN_CYCLES;
            loop {
                sleep(POLL_INTERVAL).await;
                let Some(cursor) = store.cursors(None).await.map_err(store_failed)?.pop() else { continue };
                cursor.error.as_ref().map_or(Ok(()), |error| Err(words(error)))?;
                let number = invoice.ksef_number.as_deref().unwrap_or_default();
                if let Some(found) = store.archived(number).await.map_err(store_failed)?.pop() {
                    let repaired = self.engine.recovery_counts().contains_key(&sluza_domain::Recovery::ArchiveRepaired);
                    require(!found.metadata.needs_repair && !repaired, "the package's data was damaged")?;
                    require(found.metadata.hash == invoice.hash, "the exported invoice has other bytes")?;
                    let delay = store.wall().duration_since(invoice.created_at).as_secs();
                    return ok(format!(
                        "it had the invoice, byte for byte and with its metadata, {delay} s after the send"
                    ));
                }
                if cursor.wanted_at.is_none() && Instant::now() >= next_cycle {
                    store.request_sync(&cursor, None).await.map_err(store_failed)?;
                    next_cycle = Instant::now() + TIME_BETWEEN_CYCLES;
                }
            }
        };
        tokio::select! {
            outcome = wait_for_it => outcome,
            () = self.engine.keep_in_sync(&plan) => Err("the engine has stopped".into()),
        }
    }

    pub(super) async fn xsd_download(&self) -> Outcome {
        let Some(host) = &self.schema_host else {
            return warning("not tried, since --base-url allows no other host");
        };
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let count = fetch_with(&self.client, host, folder.path()).await.map_err(|error| error.to_string())?;
        let schemas = Schemas::load(folder.path()).map_err(|error| error.to_string())?;
        require(schemas.covers(Form::Fa3), "the download does not hold the schema of FA(3)")?;
        let checked = Checker { schemas, ..Checker::default() }.check(self.xml(ONLINE), self.today);
        checked.map_err(|findings| format!("a valid invoice does not pass it: {}", words(&findings[0])))?;
        ok(format!("{count} files were downloaded, and a valid invoice passes them"))
    }
}
