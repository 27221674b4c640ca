//! The entries of the feed of changes, which callers and webhooks follow.

use jiff::Timestamp;

use crate::{ContextId, InvoiceKey, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    Accepted,
    Rejected,
    Blocked,
    Cancelled,
    Skipped,
    Resumed,
    IssuedOffline,
    /// The UPO came later than the KSeF number.
    UpoStored,
}

impl ChangeKind {
    /// Whether the invoice reached a settled state with this change.
    pub fn is_result(self) -> bool {
        !matches!(self, Self::Resumed | Self::IssuedOffline | Self::UpoStored)
    }
}

#[derive(Clone, Debug)]
pub struct ChangeRecord {
    pub cursor: i64,
    pub invoice: InvoiceKey,
    /// 1 for the invoice's first change. Unlike the cursor, it reveals nothing about other contexts.
    pub ordinal: usize,
    /// The invoice's context at that time.
    pub context: ContextId,
    pub kind: ChangeKind,
    pub at: Timestamp,
    /// Who asked for it, if anybody did.
    pub actor: Option<String>,
    pub reason: Option<Reason>,
}
