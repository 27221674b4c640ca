//! Alerts: what an operator must be told, and when.

mod backlog;
mod disk;
mod evaluator;
mod forecast;
mod overview;
mod rules;
mod stripe;

use std::time::Duration;

use jiff::Timestamp;

pub use self::backlog::{Backlog, BacklogCount, Stage, Unresolved};
pub use self::disk::DiskSpace;
pub use self::evaluator::AlertEvaluator;
pub use self::forecast::{Demand, Forecast, GroupTraffic, Outlook};
pub use self::overview::{ContextStatus, Health, Overview, OverviewFacts, Presence};
pub use self::rules::{Situation, Thresholds, expires_soon};
pub use self::stripe::{StripeProblems, UncorrectedRefund};
use crate::ContextId;

/// An alert clears once no node has seen its condition for this long, so nodes that disagree do not make it flap.
pub const CLEARS_AFTER: Duration = Duration::from_secs(10);

/// From the most to the least severe.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum AlertKind {
    DiskFull,
    StoreFailing,
    DeadlineMissed,
    InvoiceBlocked,
    FileRefused,
    UnusedStore,
    InboxFailing,
    CredentialUnusable,
    UpgradeNeeded,
    KsefUnreachable,
    FiledInvoiceVoided,
    DeadlineNear,
    ForeignSale,
    InvoiceRejected,
    OtherInvoiceVoided,
    RefundNotCorrected,
    CreditOfVoidedInvoice,
    DiskLow,
    OutcomeUnknown,
    QueueAgeing,
    SyncStalled,
    WriteBackRefused,
    LongPauses,
    BudgetRunningOut,
    CertificateExpiring,
    TokenExpiring,
    KsefNotice,
}

impl AlertKind {
    pub fn severity(self) -> &'static str {
        if self <= Self::FiledInvoiceVoided { "critical" } else { "warning" }
    }

    /// Whether invoices may be waiting somewhere outside the store while it fires.
    pub fn may_hide_invoices(self) -> bool {
        matches!(self, Self::DiskFull | Self::StoreFailing | Self::InboxFailing | Self::UnusedStore)
    }
}

/// A context that an alert is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlertSubject {
    /// Empty for refused files that have no context.
    pub context: ContextId,
    pub count: usize,
    /// Since when, or by when.
    pub at: Option<Timestamp>,
}

/// One kind of problem with one cause, and all the contexts that have it. A problem of the
/// installation has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlertCondition {
    pub kind: AlertKind,
    pub cause: String,
    pub subjects: Vec<AlertSubject>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alert {
    pub id: String,
    pub condition: AlertCondition,
    pub fired_at: Timestamp,
    pub cleared_at: Option<Timestamp>,
}
