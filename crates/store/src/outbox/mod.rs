//! What has to be told to other programs: the feed of changes, and the webhooks that are made from feeds.

pub(crate) mod changes;
pub(crate) mod deliveries;
