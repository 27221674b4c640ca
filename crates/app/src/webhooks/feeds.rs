//! From the entries of each feed to the events that one endpoint receives.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use sluza_domain::alerts::Alert;
use sluza_domain::sync::Archived;
use sluza_domain::{ChangeRecord, ContextId, InvoiceRecord};
use sluza_store::{Feed, NewDelivery, Store, StoreError};

use crate::Caller;
use crate::alerts::narrowed;
use crate::reports::{AlertReport, ArchiveReport, InvoiceEvent};

const FEED_PAGE: usize = 500;

pub(super) enum Entry {
    Change(Box<(ChangeRecord, InvoiceRecord)>),
    Purchase(Box<Archived>),
    Alert(Alert),
}

/// What one endpoint wants to receive.
pub(super) struct Subscription {
    /// What the store and the log know the endpoint by. Its URL may hold a secret.
    pub(super) name: String,
    /// It decides which contexts the endpoint is told of.
    pub(super) reader: Caller,
    pub(super) events: Vec<String>,
}

/// The next page of a feed, each entry with its cursor. `contexts` only saves reading what others would not want.
pub(super) async fn read_feed(
    store: &Store,
    feed: Feed,
    contexts: Option<Vec<ContextId>>,
    from: i64,
) -> Result<Vec<(i64, Entry)>, StoreError> {
    Ok(match feed {
        Feed::Changes => {
            let page = store.feed(contexts, from, FEED_PAGE).await?.into_iter();
            page.map(|entry| (entry.0.cursor, Entry::Change(entry.into()))).collect()
        }
        Feed::Purchases => {
            let page = store.purchases(contexts, from, FEED_PAGE).await?.into_iter();
            page.map(|(cursor, invoice)| (cursor, Entry::Purchase(invoice.into()))).collect()
        }
        Feed::AlertEvents => {
            let page = store.alert_feed(from, FEED_PAGE).await?.into_iter();
            page.map(|(cursor, alert)| (cursor, Entry::Alert(alert))).collect()
        }
    })
}

impl Entry {
    pub(super) fn contexts(&self) -> Vec<ContextId> {
        match self {
            Self::Change(entry) => vec![entry.0.context.clone()],
            Self::Purchase(invoice) => vec![invoice.context.clone()],
            Self::Alert(alert) => alert.condition.subjects.iter().map(|subject| subject.context.clone()).collect(),
        }
    }

    pub(super) fn at(&self) -> Timestamp {
        match self {
            Self::Change(entry) => entry.0.at,
            Self::Purchase(invoice) => invoice.synced_at,
            Self::Alert(alert) => alert.cleared_at.unwrap_or(alert.fired_at),
        }
    }
}

impl Subscription {
    /// The entry's event, if the endpoint wants it.
    pub(super) fn delivery(&self, entry: &Entry) -> Option<NewDelivery> {
        let at = entry.at();
        match entry {
            Entry::Change(entry) if self.reader.sees(&entry.0.context) => {
                let event = InvoiceEvent::new(entry.0.clone(), entry.1.clone(), &self.reader);
                self.wanted(&event.id, &event.r#type, &event)
            }
            Entry::Purchase(invoice) if self.reader.sees(&invoice.context) => {
                let (id, kind, data) =
                    (invoice.id(), "purchase.received", ArchiveReport::from(Archived::clone(invoice)));
                self.wanted(&id, kind, &json!({ "id": id, "type": kind, "timestamp": at, "data": data }))
            }
            Entry::Alert(alert) => {
                let alert = narrowed(alert.clone(), &self.reader, None)?;
                let what = if alert.cleared_at.is_some() { "cleared" } else { "fired" };
                let (id, kind) = (format!("{}_{what}", alert.id), format!("alert.{what}"));
                self.wanted(
                    &id,
                    &kind,
                    &json!({ "id": id, "type": kind, "timestamp": at, "data": AlertReport::from(alert) }),
                )
            }
            _ => None,
        }
    }

    fn wanted(&self, id: &str, kind: &str, event: &impl Serialize) -> Option<NewDelivery> {
        self.events.iter().any(|own| own == kind).then(|| NewDelivery {
            endpoint: self.name.clone(),
            event_id: id.to_owned(),
            body: serde_json::to_string(event).expect("an event is plain data"),
        })
    }
}
