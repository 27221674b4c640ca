//! From the entries of each feed to the events that one endpoint is to hear of.

use serde::Serialize;
use serde_json::json;
use sluza_domain::alerts::Alert;
use sluza_domain::sync::Archived;
use sluza_store::{Feed, Store, StoreError};

use super::Endpoint;
use crate::alerts::narrowed;
use crate::reports::{AlertReport, ArchiveReport, InvoiceEvent};

const FEED_PAGE: usize = 500;

/// An event's id and body.
pub(super) type Wanted = Option<(String, String)>;

impl Endpoint {
    /// The next page of a feed: each entry's cursor, and its event if this endpoint wants it.
    pub(super) async fn read_feed(
        &self,
        store: &Store,
        feed: Feed,
        from: i64,
    ) -> Result<Vec<(i64, Wanted)>, StoreError> {
        Ok(match feed {
            Feed::Changes => {
                let entries = store.feed(None, from, FEED_PAGE).await?.into_iter().map(|(change, invoice)| {
                    let (cursor, is_ours) = (change.cursor, self.reader.sees(&change.context));
                    let event = InvoiceEvent::new(change, invoice, &self.reader);
                    (cursor, self.wanted(&event.id, &event.r#type, &event).filter(|_| is_ours))
                });
                entries.collect()
            }
            Feed::Purchases => {
                let entries = store.purchases(None, from, FEED_PAGE).await?.into_iter();
                entries.map(|(cursor, invoice)| (cursor, self.purchase_event(invoice))).collect()
            }
            Feed::AlertEvents => {
                let entries = store.alert_feed(from, FEED_PAGE).await?.into_iter();
                entries.map(|(cursor, alert)| (cursor, self.alert_event(alert))).collect()
            }
        })
    }

    fn purchase_event(&self, invoice: Archived) -> Wanted {
        let invoice = Some(invoice).filter(|invoice| self.reader.sees(&invoice.context))?;
        let (id, kind, at) = (invoice.id(), "purchase.received", invoice.synced_at);
        self.wanted(
            &id,
            kind,
            &json!({ "id": id, "type": kind, "timestamp": at, "data": ArchiveReport::from(invoice) }),
        )
    }

    pub(super) fn alert_event(&self, alert: Alert) -> Wanted {
        let alert = narrowed(alert, &self.reader, None)?;
        let (what, at) = alert.cleared_at.map_or(("fired", alert.fired_at), |at| ("cleared", at));
        let (id, kind) = (format!("{}_{what}", alert.id), format!("alert.{what}"));
        self.wanted(&id, &kind, &json!({ "id": id, "type": kind, "timestamp": at, "data": AlertReport::from(alert) }))
    }

    fn wanted(&self, id: &str, kind: &str, event: &impl Serialize) -> Wanted {
        let body = || serde_json::to_string(event).expect("an event is plain data");
        self.events.iter().any(|own| own == kind).then(|| (id.to_owned(), body()))
    }
}
