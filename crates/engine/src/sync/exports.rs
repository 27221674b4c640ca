//! Starting an export, and following it until it is ready, has failed or is given up.

use std::time::Duration;

use sluza_domain::sync::exports::{
    MAX_ABANDONED, MAY_EXPIRE_AFTER, STUCK_AFTER, poll_delay, should_query_first, suggests_more,
};
use sluza_domain::sync::{Coverage, RunningExport, repair};
use sluza_domain::{Reason, ReasonCode, Recovery, SyncMessage};
use sluza_ksef::SessionKey;
use sluza_ksef::exports::{self, ExportStatus};

use super::SyncStep;
use crate::Limits;
use crate::client::CallError;

impl SyncStep<'_> {
    pub(super) async fn start_export(&mut self) -> Result<(), CallError> {
        let (mark, competing_roles) = (self.cursor.high_water_mark, self.competing_roles().await?);
        let span = self.policy().span(mark, None);
        let limits = Limits::cached(self.store, self.client.context_id()).await?;
        let (wait, timing) = (self.wait_for_share(competing_roles, &limits).await?, self.client.process.timing());

        if should_query_first(&self.cursor, wait, timing.now)
            && let Some(coverage) = self.find_empty(span).await?
        {
            self.policy().advance((span.from, span.to), timing.now, coverage);
            return Ok(());
        }
        if !wait.is_zero() {
            self.cursor.schedule.due_at = timing.now + wait;
            return Ok(());
        }
        let key = SessionKey::generate();
        // If the reply is lost, the export finishes at KSeF and is never fetched.
        let reference = self.client.call_with_key(&key, |wrapped| exports::start(span, wrapped)).await?;
        let (from, to, started_at) = (span.from, span.to, timing.now);
        self.cursor.export = Some(RunningExport { reference, secret: key.0, from, to, started_at, is_ready: false });
        self.poll_later(Duration::ZERO);
        Ok(self.use_share(&limits).await?)
    }

    fn poll_later(&mut self, age: Duration) {
        self.cursor.schedule.due_at = self.store.now() + poll_delay(age);
    }

    pub(super) async fn follow_export(&mut self, export: RunningExport) -> Result<(), CallError> {
        let (span, age) = ((export.from, export.to), self.store.now().since(export.started_at));
        let status = exports::status(&export.reference).may_be_gone(age >= MAY_EXPIRE_AFTER);
        let failure = match self.client.call(&status).await {
            Ok(ExportStatus::Running) if age >= STUCK_AFTER => return self.abandon(export.reference).await,
            Ok(ExportStatus::Running) => {
                self.poll_later(age);
                return Ok(());
            }
            Ok(ExportStatus::NothingNew) => {
                self.cursor.expects_invoices = false;
                self.policy().advance(span, export.started_at, Coverage::Nothing);
                return Ok(());
            }
            Ok(ExportStatus::Ready(package)) => {
                self.cursor.export = Some(RunningExport { is_ready: true, ..export.clone() });
                self.cursor.expects_invoices = package.is_truncated || suggests_more(package.invoice_count);
                let coverage = match package.is_truncated {
                    true => Coverage::Truncated(package.last_permanent_storage_date),
                    false => Coverage::Whole(package.permanent_storage_hwm_date),
                };
                match self.import(&export, package).await? {
                    Ok(damaged) if repair::is_worth_another_export(damaged, &self.cursor) => {
                        SyncMessage::DataMissing { invoices: damaged }.into()
                    }
                    Ok(_) => {
                        self.policy().advance(span, export.started_at, coverage);
                        return Ok(());
                    }
                    Err(cause) => cause.into(),
                }
            }
            Ok(ExportStatus::Failed(status)) => SyncMessage::ExportFailed { status }.into(),
            Err(error) if error.is_refusal() => error.message(),
            Err(error) => return Err(error),
        };
        tracing::info!(context = %self.cursor.context, export = export.reference, "an export is given up");
        self.cursor.export = None;
        self.policy().retry(failure);
        Ok(())
    }

    /// Leaves a stuck export behind, unless too many such still hold a slot.
    async fn abandon(&mut self, reference: String) -> Result<(), CallError> {
        let (context, mut ended) = (self.client.context_id(), Vec::new());
        let abandoned = self.store.abandoned_exports(context).await?;
        for other in &abandoned {
            match self.client.call(&exports::status(other).may_be_gone(true)).await {
                Ok(ExportStatus::Running) => {}
                Err(error) if !error.is_refusal() => return Err(error),
                _ => ended.push(other.clone()),
            }
        }
        if abandoned.len() - ended.len() >= MAX_ABANDONED {
            self.policy()
                .stall(Reason::new(ReasonCode::ExportStuck, SyncMessage::ExportsStuck { reference }), STUCK_AFTER / 3);
            return Ok(());
        }
        self.store.abandon_export(context, reference, ended).await?;
        self.client.process.count(context, Recovery::ExportAbandoned);
        self.cursor.export = None;
        Ok(())
    }
}
