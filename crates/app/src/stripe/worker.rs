//! The loops that filing never waits for. They convert drafts, ask about payments, and write KSeF numbers back.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sluza_domain::invoice::payments;
use sluza_domain::invoice::sources::Derived;
use sluza_domain::{ContextId, Reason, ReasonCode, Schedule, State, StripeMessage};
use sluza_store::{DraftResult, DraftSource, NewDraft, Settlement};
use tokio::time::sleep;

use super::account::failure;
use super::conversion::Work;
use super::{Account, Unconverted};
use crate::app::App;
use crate::error::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(300);
const PAYMENT_POLL_INTERVAL: Duration = Duration::from_secs(60);
/// Each context has one object in work at a time, so a slow Stripe account holds up no other.
const MAX_CONTEXTS_AT_ONCE: usize = 256;

#[derive(Clone, Copy)]
enum Job {
    Convert,
    CheckPayment,
    WriteBack,
}

impl App {
    async fn claim(&self, job: Job, busy: &BTreeSet<ContextId>) -> Result<Option<(Arc<Account>, DraftSource)>> {
        let stripe = self.stripe.load();
        let free: Vec<ContextId> = stripe.accounts.keys().filter(|id| !busy.contains(*id)).cloned().collect();
        if free.is_empty() || busy.len() >= MAX_CONTEXTS_AT_ONCE {
            return Ok(None);
        }
        let state = match job {
            Job::Convert => State::Waiting,
            Job::CheckPayment => State::Skipped,
            Job::WriteBack => State::Accepted,
        };
        let source = self.engine.store().claim_source(free, state).await?;
        Ok(source.and_then(|source| Some((stripe.accounts.get(&source.invoice.context)?.clone(), source))))
    }

    async fn work_on(&self, job: Job, account: &Account, source: &DraftSource) -> Result<()> {
        match job {
            Job::Convert => self.convert_source(account, source).await,
            Job::CheckPayment => self.check_payment(account, source).await,
            Job::WriteBack => self.write_back(account, source).await,
        }
    }

    /// Never returns. The engine logs database errors, and an object whose work failed is claimed again later.
    async fn keep_working(&self, job: Job, poll_interval: Duration) {
        let (mut running, mut busy) = (FuturesUnordered::new(), BTreeSet::new());
        loop {
            if let Ok(Some((account, source))) = self.claim(job, &busy).await {
                busy.insert(account.context.clone());
                running.push(async move {
                    let _ = self.work_on(job, &account, &source).await;
                    source.invoice.context
                });
                continue;
            }
            tokio::select! {
                biased;
                Some(context) = running.next() => drop(busy.remove(&context)),
                () = sleep(poll_interval) => {}
            }
        }
    }

    async fn convert_source(&self, account: &Account, source: &DraftSource) -> Result<()> {
        let (store, checker) = (self.engine.store(), self.checker());
        let mut work = Work::new(account, Some(store), &checker);
        let result = match work.convert(source).await {
            Ok(invoice) => {
                let link = self.engine.qr_invoice(&invoice);
                DraftResult::Converted(invoice, link)
            }
            Err(Unconverted::Waiting(reason)) => {
                DraftResult::Postponed(reason, Schedule::for_draft(store.now(), source.waited))
            }
            Err(Unconverted::Skipped(reason @ Reason { code: ReasonCode::Unpaid, .. })) => {
                DraftResult::Skipped(reason, payments::next_check(store.now(), Duration::ZERO))
            }
            Err(Unconverted::Skipped(reason)) => DraftResult::Skipped(reason, None),
            Err(Unconverted::Blocked(reason)) => {
                tracing::warn!(
                    context = %account.context, invoice = %source.invoice.id, reason_code = reason.code.name(),
                    "blocked"
                );
                DraftResult::Blocked(reason)
            }
            Err(Unconverted::Store(error)) => return Err(error.into()),
        };
        let draft = |(Derived { source_id, number }, credited): (Derived, String)| NewDraft {
            id: self.engine.new_id().as_str().into(),
            context: account.context.clone(),
            source_id,
            number,
            issued_on: source.invoice.issued_on,
            json: source.json.clone(),
            credited: Some(credited),
            covered: 0,
        };
        let credits = work.credits.into_iter().map(draft).collect();
        let settlement = Settlement { result, seen: work.seen, basis: work.basis, credits };
        Ok(store.settle_draft(&source.invoice, settlement).await?)
    }

    async fn check_payment(&self, account: &Account, source: &DraftSource) -> Result<()> {
        let is_overdue = payments::is_overdue(source.waited);
        match async { account.api()?.invoice(&source.source_id).await.map_err(failure) }.await {
            Ok(object) => drop(self.store_object(account, &object).await?),
            Err(Reason { code, message }) if is_overdue || code == ReasonCode::StripeRefused => {
                let reason = Reason::new(ReasonCode::Unpaid, StripeMessage::PaymentUnknown { why: message });
                return Ok(self.store.block_unpaid(&source.invoice, reason).await?);
            }
            Err(_) => {}
        }
        let next = payments::next_check(self.store.now(), source.waited);
        Ok(self.store.reschedule_source(&source.invoice, next).await?)
    }

    /// Never returns.
    pub async fn convert_stripe_drafts(&self) {
        tokio::join!(
            self.keep_working(Job::Convert, POLL_INTERVAL),
            self.keep_working(Job::CheckPayment, PAYMENT_POLL_INTERVAL)
        );
    }

    /// Writes back the KSeF numbers that are due now.
    pub async fn write_due_numbers_back(&self) -> Result<()> {
        while let Some((account, source)) = self.claim(Job::WriteBack, &BTreeSet::new()).await? {
            self.write_back(&account, &source).await?;
        }
        Ok(())
    }

    /// Never returns.
    pub(crate) async fn write_numbers_back(&self) {
        self.keep_working(Job::WriteBack, POLL_INTERVAL).await;
    }
}
