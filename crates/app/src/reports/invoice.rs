//! An invoice, or a file that was refused, as programs see it.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;
use sluza_domain::invoice::{QrCode, admission, rejection};
use sluza_domain::{
    AttemptRecord, ContextId, FilingMessage, InvoiceRecord, Message, Outcome, Reason, RequestMessage, State,
};
use sluza_invoice::{Checked, Finding, Repair, in_warsaw};
use utoipa::ToSchema;

use super::code_and_text;
use crate::History;
use crate::conversion::{CheckedFile, Converter, Input};
use crate::messages::{Channel, Wording};

/// One invoice, or one file that was refused.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = Invoice)]
pub struct Report {
    pub id: Option<String>,
    pub context: Option<String>,
    pub source_id: Option<String>,
    pub file: Option<String>,
    pub number: Option<String>,
    #[schema(value_type = super::choices::InvoiceState)]
    pub state: &'static str,
    pub ksef_number: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub accepted_at: Option<Timestamp>,
    /// A stable word for programs. `reason` is for people.
    pub reason_code: Option<String>,
    pub reason: Option<String>,
    /// When it was submitted to Sluza.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub created_at: Option<Timestamp>,
    /// The Base64 SHA-256 of the bytes that are stored and sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upo_stored: Option<bool>,
    /// The link in QR code I, once the invoice is accepted or issued offline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qr_invoice: Option<String>,
    /// The link in QR code II, if it is issued offline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qr_certificate: Option<String>,
    /// The last day for filing it, if it is issued offline or has slipped past its day of issue.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = Date)]
    pub deadline: Option<Date>,
    /// online or offline, as KSeF has recorded it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invoicing_mode: Option<&'static str>,
    /// OFF, DI or BFK: what its row in JPK_V7 has while it is issued and has no KSeF number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jpk_marker: Option<&'static str>,
    /// In a technical correction, the original's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    /// In a rejected invoice, the id of its last technical correction, or of the invoice that took its number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dismissed_by: Option<String>,
    /// What to do about a rejected invoice that is neither replaced nor dismissed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step: Option<String>,
    /// With the attempts, what keeps it from being sent or finished, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub waiting_until: Option<Timestamp>,
    /// It is cancelled unless the attempt that is under way files it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub cancel_requested: bool,
    /// From `sluza check`: whether its form's schema was there to check it with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub xsd_checked: Option<bool>,
    /// What was repaired in the file, and its hash before that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_hash: Option<String>,
    /// All that the checks found. The first is also the reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<FindingReport>,
    /// What KSeF accepts although it is probably wrong. It is given when a file is checked or submitted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub warnings: Vec<FindingReport>,
    /// With `number_conflict`, the invoice in this store that holds the number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<Holder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<Vec<Attempt>>,
    /// With the attempts, the ids that KSeF's security service gave when it blocked calls that this invoice waited for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub incident_ids: Vec<String>,
    /// With the attempts, the key, system user or part of Sluza that submitted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted_by: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Finding)]
pub struct FindingReport {
    pub code: &'static str,
    pub line: Option<u32>,
    /// In an invoice in JSON, the place of the value, such as `lines[0].vat_rate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    pub message: String,
}

impl FindingReport {
    fn all(findings: &[Finding], channel: Channel) -> Vec<Self> {
        let describe = |finding: &Finding| Self {
            code: finding.code.into(),
            line: finding.line,
            path: finding.path().map(str::to_owned),
            message: finding.words(channel.english()),
        };
        findings.iter().map(describe).collect()
    }
}

/// What the checks have to say about a file that passed them.
pub(crate) struct Remarks {
    repair: Option<Repair>,
    warnings: Vec<Finding>,
}

impl Remarks {
    pub(crate) fn of(repair: Option<Repair>, warnings: Vec<Finding>) -> Option<Box<Self>> {
        (repair.is_some() || !warnings.is_empty()).then(|| Box::new(Self { repair, warnings }))
    }
}

#[derive(Serialize, ToSchema)]
pub struct Holder {
    id: String,
    ksef_number: Option<String>,
    only_creation_time_differs: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Attempt {
    pub number: u32,
    pub context: String,
    pub mode: &'static str,
    pub session_reference: Option<String>,
    pub invoice_reference: Option<String>,
    pub outcome: &'static str,
    pub status: Option<u16>,
    pub detail: Option<String>,
    /// Why the attempt before this one was not the last.
    pub replay_reason: Option<String>,
    pub throttled: u32,
    pub trace_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
}

impl Report {
    pub fn new(invoice: InvoiceRecord, channel: Channel) -> Self {
        let hash = (!invoice.is_draft).then(|| invoice.hash.to_string());
        let qr_invoice = QrCode::Invoice.link(&invoice).cloned();
        let today = in_warsaw(Timestamp::now()).date();
        let deadline = invoice.deadline(today);
        let (reason_code, reason) = code_and_text(invoice.reason.as_ref(), channel);
        Self {
            next_step: rejection::next_step(&invoice).map(|step| step.words(channel.english())),
            jpk_marker: invoice.jpk_marker(today).map(Into::into),
            dismissed_by: invoice.dismissal.map(|dismissal| dismissal.by),
            id: Some(invoice.id.to_string()),
            context: Some(invoice.context.to_string()),
            source_id: invoice.source_id,
            file: invoice.file,
            number: Some(invoice.number),
            state: invoice.state.into(),
            ksef_number: invoice.ksef_number.map(|number| number.0),
            accepted_at: invoice.accepted_at,
            reason_code,
            reason,
            created_at: Some(invoice.created_at),
            hash,
            qr_invoice,
            qr_certificate: invoice.qr_certificate,
            deadline,
            invoicing_mode: invoice.filed_offline.map(super::invoicing_mode),
            replaces: invoice.replaces.map(|id| id.to_string()),
            replaced_by: invoice.replaced_by.map(|id| id.to_string()),
            cancel_requested: invoice.is_to_be_cancelled,
            upo_stored: (invoice.state == State::Accepted).then_some(invoice.has_upo),
            ..Self::default()
        }
    }

    /// A file that was refused before anything was stored or sent.
    pub fn refused(reason: &Reason, channel: Channel) -> Self {
        if let Message::File(finding) = &*reason.message {
            return Self::invalid(std::slice::from_ref(finding), channel);
        }
        let (reason_code, reason) = code_and_text(Some(reason), channel);
        Self { state: State::Rejected.into(), reason_code, reason, ..Self::default() }
    }

    pub fn invalid(findings: &[Finding], channel: Channel) -> Self {
        let findings = FindingReport::all(findings, channel);
        let (reason_code, reason) =
            findings.first().map(|first| (first.code.to_owned(), first.message.clone())).unzip();
        Self { state: State::Rejected.into(), reason_code, reason, findings, ..Self::default() }
    }

    /// A file that was only checked.
    pub fn checked(CheckedFile { name, result, .. }: CheckedFile, converter: &Converter, channel: Channel) -> Self {
        let valid = |context: Option<ContextId>, number: Option<String>| Self {
            context: context.map(|id| id.to_string()),
            number,
            state: "valid",
            ..Self::default()
        };
        let report = match result {
            Err(findings) => Self::invalid(&findings, channel),
            Ok(Input::Checked(checked)) => {
                let Checked { invoice, repair, warnings } = *checked;
                Self {
                    xsd_checked: Some(converter.checker.schemas.covers(invoice.form)),
                    hash: Some(invoice.hash.to_string()),
                    ..valid(converter.context_of_invoice(&invoice), Some(invoice.number))
                }
                .with_remarks(Remarks::of(repair, warnings).as_deref(), channel)
            }
            Ok(Input::Pending(request)) => match converter.check_pending(&request) {
                Err(findings) => Self::invalid(&findings, channel),
                Ok(()) => Self {
                    xsd_checked: Some(false),
                    note: Some(RequestMessage::CheckedWithoutLookups.words(channel.english())),
                    ..valid(converter.context_of(&request), request.document().number.clone())
                },
            },
        };
        Self { file: Some(name), ..report }
    }

    pub(crate) fn with_remarks(self, remarks: Option<&Remarks>, channel: Channel) -> Self {
        let Some(Remarks { repair, warnings }) = remarks else { return self };
        let described = |repair: &Repair| (repair.words(channel.english()), repair.original_hash.to_string());
        let (note, original_hash) = repair.as_ref().map(described).unzip();
        Self { note: self.note.or(note), original_hash, warnings: FindingReport::all(warnings, channel), ..self }
    }

    /// A file whose number `holder` has.
    pub(crate) fn conflict(holder: &InvoiceRecord, only_creation_time_differs: bool, channel: Channel) -> Self {
        let ksef_number = holder.ksef_number.as_ref().map(ToString::to_string);
        Self {
            context: Some(holder.context.to_string()),
            number: Some(holder.number.clone()),
            conflict: Some(Holder { id: holder.id.to_string(), ksef_number, only_creation_time_differs }),
            ..Self::refused(&admission::conflict_reason(holder, only_creation_time_differs), channel)
        }
    }

    pub fn with_history(history: History, channel: Channel) -> Self {
        let History { invoice, attempts, incidents, submitted_by, wait, waits_until, .. } = history;
        let mut replay_reason = None;
        let describe = |record: AttemptRecord| {
            let detail = record.detail.map(|detail| detail.words(channel.english()));
            let why_not_last = match record.outcome {
                Outcome::Rejected => Some(FilingMessage::SubmittedAgain.words(channel.english())),
                _ => detail.clone(),
            };
            Attempt {
                number: record.number,
                context: record.context.to_string(),
                mode: record.kind.into(),
                session_reference: record.session.map(|reference| reference.0),
                invoice_reference: record.reference.map(|reference| reference.0),
                outcome: record.outcome.into(),
                status: record.status,
                detail,
                replay_reason: std::mem::replace(&mut replay_reason, why_not_last),
                throttled: record.throttled,
                trace_id: record.trace_id,
                started_at: record.started_at,
                updated_at: record.updated_at,
            }
        };
        Self {
            attempts: Some(attempts.into_iter().map(describe).collect()),
            waiting_for: wait.map(|wait| wait.words(channel.english())),
            waiting_until: waits_until,
            submitted_by: submitted_by.map(|actor| actor.name),
            incident_ids: incidents.into_iter().map(|incident| incident.id).collect(),
            ..Self::new(invoice, channel)
        }
    }
}
