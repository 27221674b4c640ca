//! What Sluza says about one invoice, to programs and to people. The field names are the JSON that users rely on.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;
use sluza_invoice::{Finding, Repair, in_warsaw};
use sluza_store::{AttemptRecord, InvoiceRecord, Outcome, Reason, State};
use utoipa::ToSchema;

use crate::codes::QrCode;

/// One invoice, or one file that was refused.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = Invoice)]
pub struct Report {
    pub id: Option<String>,
    pub context: Option<String>,
    pub source_id: Option<String>,
    pub file: Option<String>,
    pub number: Option<String>,
    /// waiting, queued, submitting, accepted, rejected, blocked, cancelled or skipped.
    pub state: &'static str,
    pub ksef_number: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub accepted_at: Option<Timestamp>,
    /// A stable word for programs. `reason` is for people.
    pub reason_code: Option<String>,
    pub reason: Option<String>,
    /// When Sluza was handed it.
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
    /// In a technical correction, the original's id; in the original, its last correction's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<String>,
    /// From `sluza check`: whether its form's schema was there to check it with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub xsd_checked: Option<bool>,
    /// What was mended in the file, and its hash before that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_hash: Option<String>,
    /// All that the checks found. The first is also the reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<FindingReport>,
    /// With `number_conflict`, the invoice in this store that holds the number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<Holder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<Vec<Attempt>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Finding)]
pub struct FindingReport {
    pub code: &'static str,
    pub line: Option<u32>,
    pub message: String,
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

impl From<InvoiceRecord> for Report {
    fn from(invoice: InvoiceRecord) -> Self {
        let hash = (!invoice.is_draft()).then(|| invoice.hash.to_string());
        let (qr_invoice, deadline) =
            (QrCode::Invoice.link(&invoice).cloned(), invoice.deadline(in_warsaw(Timestamp::now()).date()));
        let (reason_code, reason) = invoice.reason.map(|reason| (reason.code, reason.text)).unzip();
        Self {
            id: Some(invoice.id),
            context: Some(invoice.context),
            source_id: invoice.source_id,
            file: invoice.file,
            number: Some(invoice.number),
            state: invoice.state.into(),
            ksef_number: invoice.ksef_number,
            accepted_at: invoice.accepted_at,
            reason_code,
            reason,
            created_at: Some(invoice.created_at),
            hash,
            qr_invoice,
            qr_certificate: invoice.qr_certificate,
            deadline,
            invoicing_mode: invoice.filed_offline.map(|is_offline| if is_offline { "offline" } else { "online" }),
            replaces: invoice.replaces,
            replaced_by: invoice.replaced_by,
            upo_stored: (invoice.state == State::Accepted).then_some(invoice.has_upo),
            ..Self::default()
        }
    }
}

impl Report {
    /// A file that was refused before anything was stored or sent.
    pub fn refused(reason: Reason) -> Self {
        Self {
            state: State::Rejected.into(),
            reason_code: Some(reason.code),
            reason: Some(reason.text),
            ..Self::default()
        }
    }

    pub fn invalid(findings: &[Finding]) -> Self {
        let describe = |finding: &Finding| FindingReport {
            code: finding.code.into(),
            line: finding.line,
            message: finding.to_string(),
        };
        let findings: Vec<FindingReport> = findings.iter().map(describe).collect();
        let (reason_code, reason) =
            findings.first().map(|first| (first.code.to_owned(), first.message.clone())).unzip();
        Self { state: State::Rejected.into(), reason_code, reason, findings, ..Self::default() }
    }

    pub fn with_repair(self, repair: Option<&Repair>) -> Self {
        let (note, original_hash) = repair.map(|repair| (repair.to_string(), repair.original_hash.to_string())).unzip();
        Self { note: self.note.or(note), original_hash, ..self }
    }

    /// Says why it has no codes, if they `were_asked` for in vain.
    pub fn asked_offline(self, were_asked: bool) -> Self {
        let is_in_vain = were_asked && self.id.is_some() && self.qr_invoice.is_none();
        let note =
            is_in_vain.then(|| "it was not issued offline, since it has reached KSeF before, or may have".to_owned());
        Self { note: note.or(self.note), ..self }
    }

    pub fn conflict(holder: InvoiceRecord, only_creation_time_differs: bool) -> Self {
        let InvoiceRecord { id, ksef_number, .. } = holder;
        let filed = ksef_number.as_ref().map_or_else(
            || format!("which is {}", <&str>::from(holder.state)),
            |number| format!("KSeF number {number}"),
        );
        let advice = match holder.state {
            State::Rejected if holder.is_offline => {
                "It was issued offline, so send this file as its technical correction, with --replaces and that id"
            }
            State::Rejected | State::Cancelled => "That has freed the number, so send this file again",
            _ if only_creation_time_differs => {
                "Only DataWytworzeniaFa differs, so this is the same invoice exported again: \
                 do not issue it a second time"
            }
            State::Queued | State::Blocked if !holder.is_offline => {
                "It is not filed yet: `sluza retry` files it, and `sluza cancel` frees its number"
            }
            _ => "If this is a new invoice, give it another number; to change that one, issue a correction",
        };
        let text = format!("other bytes with this seller, type and number came first: invoice {id}, {filed}. {advice}");
        Self {
            context: Some(holder.context),
            number: Some(holder.number),
            conflict: Some(Holder { id, ksef_number, only_creation_time_differs }),
            ..Self::refused(Reason::new("number_conflict", text))
        }
    }

    pub fn with_attempts(self, records: Vec<AttemptRecord>) -> Self {
        let mut replay_reason = None;
        let describe = |record: AttemptRecord| {
            let why_not_last = match record.outcome {
                Outcome::Rejected => Some("it was rejected, and submitted again".to_owned()),
                _ => record.detail.clone(),
            };
            Attempt {
                number: record.number,
                context: record.context,
                mode: record.kind.into(),
                session_reference: record.session,
                invoice_reference: record.reference,
                outcome: record.outcome.into(),
                status: record.status,
                detail: record.detail,
                replay_reason: std::mem::replace(&mut replay_reason, why_not_last),
                throttled: record.throttled,
                trace_id: record.trace_id,
                started_at: record.started_at,
                updated_at: record.updated_at,
            }
        };
        Self { attempts: Some(records.into_iter().map(describe).collect()), ..self }
    }
}
