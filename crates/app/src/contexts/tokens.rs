//! Telling the operator when the contexts' KSeF tokens end.

use std::time::Duration;

use jiff::Timestamp;
use sluza_domain::alerts::expires_soon;
use sluza_domain::{ContextId, DiagnosisMessage};
use tokio::time::timeout;

use crate::error::Result;
use crate::{App, Audience, Caller, Wording};

const RECHECK_AFTER: Duration = Duration::from_secs(6 * 3600);

impl App {
    /// The caller's contexts whose token is known to end within 30 days. KSeF is not asked.
    pub async fn expiring_tokens(&self, caller: &Caller) -> Result<Vec<(ContextId, Timestamp)>> {
        self.engine.load_token_expiries().await?;
        let known = self.engine.token_expiries().into_iter().filter_map(|(context, at)| Some((context, at?)));
        Ok(known.filter(|(context, at)| caller.sees(context) && expires_soon(*at, self.now())).collect())
    }

    /// Learns each token's expiry, so that an idle context is alerted too. Never returns.
    pub(crate) async fn watch_tokens(&self) {
        let mut has_given_notice = false;
        loop {
            let began = tokio::time::Instant::now();
            // The engine logs database errors.
            let _ = self.engine.load_token_expiries().await;
            for context in self.engine.contexts_with_unknown_token_expiry() {
                if self.engine.token_expiry(&context).await == Ok(None)
                    && !std::mem::replace(&mut has_given_notice, true)
                {
                    let notice = DiagnosisMessage::TokenLogin.words(Audience::COMMAND_LINE);
                    tracing::warn!(%context, "this context, and perhaps others, logs in with {notice}");
                }
            }
            let _ = self.engine.load_token_expiries().await;
            // Contexts that are added in a burst share a round.
            tokio::time::sleep((began.elapsed() * 20).min(Duration::from_secs(60))).await;
            let _ = timeout(RECHECK_AFTER, self.credentials_changed.notified()).await;
        }
    }
}
