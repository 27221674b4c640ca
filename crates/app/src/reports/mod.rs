//! What Sluza tells programs. The field names are JSON that users rely on, and the texts are in English.

use sluza_domain::Reason;

use crate::messages::{Channel, Wording};

mod alert;
mod archive;
pub mod choices;
mod collective_id;
mod event;
mod invoice;
mod limit;
mod refusal;
mod tenants;
mod verification;

pub use self::alert::AlertReport;
pub use self::archive::{ArchiveReport, CursorReport, SumReport};
pub use self::collective_id::CollectiveIdReport;
pub use self::event::InvoiceEvent;
pub(crate) use self::invoice::Remarks;
pub use self::invoice::{FindingReport, Holder, Report};
pub use self::limit::{LimitReport, WindowReport};
pub use self::refusal::RefusalReport;
pub use self::tenants::{
    AuditReport, CheckReport, ContextReport, CredentialReport, FailureReport, KeyReport, WebhookReport,
};
pub use self::verification::VerificationReport;

/// The `reason_code` and the `reason` of a report.
fn code_and_text(reason: Option<&Reason>, channel: Channel) -> (Option<String>, Option<String>) {
    reason.map(|reason| (reason.code.to_string(), reason.words(channel.english()))).unzip()
}

pub(crate) fn invoicing_mode(is_offline: bool) -> &'static str {
    if is_offline { "offline" } else { "online" }
}
