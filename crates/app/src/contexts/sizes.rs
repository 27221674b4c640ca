//! How large a context's invoices may be. KSeF is asked only if an invoice does not fit what is known.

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

impl App {
    /// As KSeF last reported them, or else its defaults.
    pub async fn session_sizes(&self, caller: &Caller, context: &ContextId) -> Result<SessionSizes> {
        caller.check_sees(context)?;
        let read_at = Instant::now();
        let sizes = Limits::cached(&self.store, context).await?.sizes;
        self.sizes.insert(context.clone(), sizes, read_at);
        Ok(sizes)
    }

    pub(crate) async fn known_sizes(&self, caller: &Caller, context: &ContextId) -> Result<KnownSizes> {
        caller.check_sees(context)?;
        let sizes = match self.sizes.get(context) {
            Some(sizes) => sizes,
            None => self.session_sizes(caller, context).await?,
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
