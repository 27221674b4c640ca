//! What Sluza tells programs. The field names are JSON that users rely on, and the texts are in English.

use sluza_domain::Reason;

use crate::messages::{Channel, Wording};

mod alert;
mod archive;
mod event;
mod invoice;
mod limit;
mod tenants;

pub use self::alert::AlertReport;
pub use self::archive::{ArchiveReport, CursorReport};
pub use self::event::InvoiceEvent;
pub(crate) use self::invoice::Remarks;
pub use self::invoice::{FindingReport, Holder, Report};
pub use self::limit::{LimitReport, WindowReport};
pub use self::tenants::{
    AuditReport, CheckReport, ContextReport, CredentialReport, FailureReport, KeyReport, WebhookReport,
};

/// The `reason_code` and the `reason` of a report.
fn code_and_text(reason: Option<&Reason>, channel: Channel) -> (Option<String>, Option<String>) {
    reason.map(|reason| (reason.code.to_string(), reason.words(channel.english()))).unzip()
}
