//! Following the ministry's announcements. They move deadlines, and never hold sending.

use std::time::Duration;

use sluza_domain::invoice::deadlines::OutageRecord;
use sluza_invoice::OutageKind;
use sluza_ksef::announcements::{Announcement, Category};
use sluza_store::StoreError;

use crate::Engine;

const INTERVAL: Duration = Duration::from_secs(5 * 60);

impl Engine {
    /// Never returns.
    pub(crate) async fn follow_outages(&self) {
        loop {
            if let Err(error) = self.review_outages().await {
                self.worker.note(&error);
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn review_outages(&self) -> Result<(), StoreError> {
        let store = self.store();
        if let Some(url) = &self.announcements_url {
            match self.process.ksef.announcements(url).await {
                Ok(events) => {
                    let seen_at = Some(store.wall());
                    let record = |(id, Announcement { category, start, end }): (String, Announcement)| OutageRecord {
                        id: format!("announced-{id:.200}"),
                        kind: match category {
                            Category::Maintenance => OutageKind::Maintenance,
                            Category::Failure => OutageKind::Failure,
                            Category::TotalFailure => OutageKind::TotalFailure,
                        },
                        starts_at: start,
                        ends_at: end,
                        seen_at,
                    };
                    store.take_announcements(events.into_iter().map(record).collect()).await?;
                }
                Err(failure) => tracing::info!(%failure, "the ministry's announcements cannot be read"),
            }
        }
        if !store.outages().await?.is_empty() {
            store.review_deadlines().await?;
        }
        Ok(())
    }
}
