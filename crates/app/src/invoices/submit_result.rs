//! What became of a submitted file, and its report.

use sluza_domain::invoice::{QrCode, admission};
use sluza_domain::{InvoiceRecord, Reason, RequestMessage};
use sluza_invoice::Finding;

use super::Submitter;
use crate::messages::Wording;
use crate::reports::{Remarks, Report};

/// What became of one file.
pub struct SubmitResult {
    /// Empty for a file that has no name.
    pub(super) file: String,
    pub(super) remarks: Option<Box<Remarks>>,
    pub(super) outcome: FileOutcome,
}

pub(super) enum FileOutcome {
    New(Box<InvoiceRecord>),
    /// `has_other_bytes` is set if only the idempotency key made it a repeat.
    Repeat {
        invoice: Box<InvoiceRecord>,
        has_other_bytes: bool,
    },
    /// Another file has its number, so nothing was stored.
    Conflict {
        holder: Box<InvoiceRecord>,
        only_creation_time_differs: bool,
    },
    /// Nothing was stored.
    Refused(Box<Objection>),
}

/// Why a file was refused.
pub(super) enum Objection {
    /// There is at least one.
    Findings(Vec<Finding>),
    Reason {
        reason: Reason,
        number: Option<String>,
    },
}

impl From<Reason> for Box<Objection> {
    fn from(reason: Reason) -> Self {
        Box::new(Objection::Reason { reason, number: None })
    }
}

impl From<Vec<Finding>> for Box<Objection> {
    fn from(findings: Vec<Finding>) -> Self {
        Box::new(Objection::Findings(findings))
    }
}

impl SubmitResult {
    /// The stored invoice, unless the file was refused.
    pub fn invoice(&self) -> Option<&InvoiceRecord> {
        match &self.outcome {
            FileOutcome::New(invoice) | FileOutcome::Repeat { invoice, .. } => Some(invoice),
            FileOutcome::Conflict { .. } | FileOutcome::Refused(_) => None,
        }
    }

    /// Why nothing was stored, and the invoice that holds the number if that is why.
    pub(crate) fn refusal(&self) -> Option<(Reason, Option<&InvoiceRecord>)> {
        match &self.outcome {
            FileOutcome::New(_) | FileOutcome::Repeat { .. } => None,
            FileOutcome::Conflict { holder, only_creation_time_differs } => {
                Some((admission::conflict_reason(holder, *only_creation_time_differs), Some(holder)))
            }
            FileOutcome::Refused(objection) => match &**objection {
                Objection::Findings(findings) => Some((findings.first()?.clone().into(), None)),
                Objection::Reason { reason, .. } => Some((reason.clone(), None)),
            },
        }
    }

    pub fn is_new(&self) -> bool {
        matches!(self.outcome, FileOutcome::New(_))
    }
}

impl Submitter<'_> {
    /// The file's report, after waiting for its result if the request asks for that.
    pub async fn report(&self, SubmitResult { file, remarks, outcome }: SubmitResult) -> Report {
        let channel = self.caller.channel();
        let report = match outcome {
            FileOutcome::Refused(objection) => match *objection {
                Objection::Findings(findings) => Report::invalid(&findings, channel),
                Objection::Reason { reason, number } => Report { number, ..Report::refused(&reason, channel) },
            },
            FileOutcome::Conflict { holder, only_creation_time_differs } => {
                Report::conflict(&holder, only_creation_time_differs, channel)
            }
            FileOutcome::New(invoice) | FileOutcome::Repeat { invoice, has_other_bytes: false } => {
                self.report_stored(*invoice, None).await
            }
            FileOutcome::Repeat { invoice, .. } => {
                self.report_stored(*invoice, Some(RequestMessage::IdempotencyKeyHasOtherBytes)).await
            }
        };
        Report { file: Some(file).filter(|file| !file.is_empty()).or(report.file), ..report }
            .with_remarks(remarks.as_deref(), channel)
    }

    async fn report_stored(&self, mut invoice: InvoiceRecord, note: Option<RequestMessage>) -> Report {
        // Offline codes that the caller did not ask for mean that KSeF is down. The caller needs them now.
        if !invoice.is_offline || self.request.is_offline || invoice.replaces.is_some() {
            invoice = self.app.wait_for_result(self.caller, invoice, self.request.wait).await;
        }
        let lacks_codes = self.request.is_offline && QrCode::Invoice.link(&invoice).is_none();
        let note = lacks_codes.then_some(RequestMessage::NotIssuedOffline).or(note);
        let channel = self.caller.channel();
        Report { note: note.map(|note| note.words(channel.english())), ..Report::new(invoice, channel) }
    }
}
