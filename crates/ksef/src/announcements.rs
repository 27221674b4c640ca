//! The ministry's announcements of maintenance and failure, from its service Latarnia.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::{Client, Failure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Category {
    Maintenance,
    Failure,
    TotalFailure,
}

/// The latest message about one event.
#[derive(Debug, PartialEq, Eq)]
pub struct Announcement {
    pub category: Category,
    pub start: Timestamp,
    pub end: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    event_id: Value,
    category: Category,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    published: Option<Timestamp>,
    version: Option<u32>,
}

impl Client {
    /// By the ids of their events.
    pub async fn announcements(&self, url: &Url) -> Result<BTreeMap<String, Announcement>, Failure> {
        read(&self.download(url).await?).ok_or(Failure::Foreign(200))
    }
}

/// A message that cannot be read, such as one of a new category, does not affect the others.
fn read(feed: &[u8]) -> Option<BTreeMap<String, Announcement>> {
    let messages: Vec<Value> = serde_json::from_slice(feed).ok()?;
    let mut messages: Vec<Message> = messages.iter().flat_map(Message::deserialize).collect();
    messages.sort_by_key(|message| (message.end.is_some(), message.published, message.version));
    let mut events = BTreeMap::<String, Announcement>::new();
    for Message { event_id, category, start, end, .. } in messages {
        let id = event_id.as_str().map_or_else(|| event_id.to_string(), str::to_owned);
        // The message that ends a failure need not repeat when it began.
        let begun =
            events.get(&id).filter(|earlier| earlier.end.is_none() && end.is_some()).map(|earlier| earlier.start);
        let start = [begun, start, end].into_iter().flatten().min();
        events.extend(start.map(|start| (id, Announcement { category, start, end })));
    }
    Some(events)
}
