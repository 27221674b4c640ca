//! Keeping the store small: rewriting what version 0.1.0 stored, and deleting operational rows.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::App;
use crate::error::Result;

const INTERVAL: Duration = Duration::from_secs(3600);
const AFTER_AN_ERROR: Duration = Duration::from_secs(60);

impl App {
    /// Works in short steps until nothing is left. It sleeps as long as it has worked, so that filing gets its turn.
    pub async fn tidy_the_store(&self) -> Result<()> {
        loop {
            let began = Instant::now();
            if !self.store.upgrade_some_rows().await? && !self.store.prune().await? {
                return Ok(());
            }
            sleep(began.elapsed()).await;
        }
    }

    /// Never returns.
    pub(crate) async fn keep_the_store_tidy(&self) {
        loop {
            let tidied =
                self.tidy_the_store().await.inspect_err(|error| tracing::warn!(%error, "the store is not tidied"));
            sleep(if tidied.is_ok() { INTERVAL } else { AFTER_AN_ERROR }).await;
        }
    }
}
