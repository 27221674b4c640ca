//! The outages that move deadlines for filing. `sluza_invoice::deadline` has the legal rule itself.

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_invoice::{Outage, OutageKind, in_warsaw};

use crate::{ContextId, RequestMessage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutageRecord {
    pub id: String,
    pub kind: OutageKind,
    pub starts_at: Timestamp,
    /// `None` while it goes on.
    pub ends_at: Option<Timestamp>,
    /// When the ministry's feed last showed it; `None` if an operator entered it.
    pub seen_at: Option<Timestamp>,
}

/// How many of a context's invoices are unfiled after their day of issue and have this deadline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadlineCount {
    pub context: ContextId,
    pub deadline: Date,
    pub count: usize,
}

impl OutageRecord {
    /// An operator's entry. The same kind and start give the same id, so a second entry replaces the first.
    pub fn entered(
        kind: OutageKind,
        starts_at: Timestamp,
        ends_at: Option<Timestamp>,
        known: &[Self],
    ) -> Result<Self, RequestMessage> {
        if ends_at.is_some_and(|end| end <= starts_at) {
            return Err(RequestMessage::OutageEndsBeforeStart);
        }
        let id = format!("{}-{}", <&str>::from(kind), in_warsaw(starts_at).strftime("%Y%m%d-%H%M"));
        let is_left_open =
            |other: &&Self| (other.kind, other.ends_at, other.seen_at) == (kind, None, None) && other.id != id;
        match known.iter().find(is_left_open) {
            Some(open) => Err(RequestMessage::OutageStillOpen { id: open.id.clone(), starts_at: open.starts_at }),
            None => Ok(Self { id, kind, starts_at, ends_at, seen_at: None }),
        }
    }

    /// The part of the outage that is known to have happened by `now`. An announced outage with no end
    /// lasts only until the feed last showed it, so a feed that fails does not extend deadlines.
    pub fn known_part(&self, now: Timestamp) -> Option<Outage> {
        let ends_at = self.ends_at.or(self.seen_at).unwrap_or(now);
        (self.starts_at <= ends_at).then_some(Outage { kind: self.kind, starts_at: self.starts_at, ends_at })
    }
}
