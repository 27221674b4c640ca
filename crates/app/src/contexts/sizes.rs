//! How large a context's invoices may be. KSeF is asked only if an invoice does not fit what is known.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sluza_domain::invoice::size;
use sluza_domain::{ContextId, Mode};
use sluza_engine::Limits;
use sluza_invoice::{Finding, HIGHEST_SIZE_LIMIT, Invoice};
use sluza_ksef::SessionSizes;
use tokio::time::Instant;

use crate::error::Result;
use crate::{App, Caller};

/// With more contexts than this, a body is read first, and its own context's limit decides.
const CONTEXTS_ASKED: usize = 3;
/// KSeF is asked for its limits far less often, so this adds little to their age.
const CACHE_TIME: Duration = Duration::from_secs(1);

/// It spares each submission a read of the store.
#[derive(Default)]
pub(crate) struct SizeCache(Mutex<BTreeMap<ContextId, (SessionSizes, Instant)>>);

impl SizeCache {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<ContextId, (SessionSizes, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl App {
    /// As KSeF last reported them, or else its defaults.
    pub async fn session_sizes(&self, caller: &Caller, context: &ContextId) -> Result<SessionSizes> {
        caller.check_sees(context)?;
        let read_at = Instant::now();
        let sizes = Limits::cached(&self.store, context).await?.sizes;
        self.sizes.lock().insert(context.clone(), (sizes, read_at));
        Ok(sizes)
    }

    pub(crate) async fn known_sizes(&self, caller: &Caller, context: &ContextId) -> Result<KnownSizes> {
        caller.check_sees(context)?;
        let cached = self.sizes.lock().get(context).copied();
        let sizes = match cached {
            Some((sizes, read_at)) if read_at.elapsed() < CACHE_TIME => sizes,
            _ => self.session_sizes(caller, context).await?,
        };
        Ok(KnownSizes { sizes, was_refreshed: false })
    }

    /// The mode in which the invoice fits `sizes`. If it fits in none, they are brought up to date first.
    pub(crate) async fn fit_size(
        &self,
        caller: &Caller,
        (context, sizes): (&ContextId, &mut KnownSizes),
        invoice: &Invoice,
        mode: Mode,
    ) -> Result<std::result::Result<Mode, Finding>> {
        if size::fitting_mode(invoice, mode, &sizes.sizes).is_err()
            && !std::mem::replace(&mut sizes.was_refreshed, true)
        {
            self.refresh_limits(caller, context).await?;
            sizes.sizes = self.session_sizes(caller, context).await?;
        }
        Ok(size::fitting_mode(invoice, mode, &sizes.sizes))
    }

    /// The size in bytes above which none of the caller's contexts takes an invoice.
    pub async fn largest_invoice(&self, caller: &Caller, context: Option<&str>) -> Result<usize> {
        let contexts = self.contexts(caller, context)?;
        if contexts.len() > CONTEXTS_ASKED {
            return Ok(HIGHEST_SIZE_LIMIT);
        }
        let mut largest = 0;
        for context in &contexts {
            self.refresh_limits(caller, context).await?;
            let SessionSizes { online_invoice, batch_invoice, .. } = self.session_sizes(caller, context).await?;
            largest = largest.max(online_invoice.plain).max(batch_invoice.plain).max(batch_invoice.with_attachment);
        }
        Ok(largest.min(HIGHEST_SIZE_LIMIT))
    }
}

/// What one request knows of one context's sizes.
pub(crate) struct KnownSizes {
    sizes: SessionSizes,
    was_refreshed: bool,
}
