//! The verification of a month, as programs see it.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;
use sluza_domain::sync::{Discrepancy, Findings, Named, Verification};
use utoipa::ToSchema;

use super::SumReport;
use crate::messages::{Channel, Language, Wording, verification};

/// One context's month, by date of issue.
#[derive(Serialize, ToSchema)]
#[schema(as = Verification)]
pub struct VerificationReport {
    context: String,
    month: String,
    /// ok, incomplete or needs_attention.
    verdict: &'static str,
    /// `complete` or `incomplete`, and then how far the archive of sales goes.
    archive: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    synced_up_to: Option<Timestamp>,
    filed_count: usize,
    in_ksef_count: usize,
    /// Those with the same KSeF number and hash on both sides.
    matched_count: usize,
    filed: Vec<SumReport>,
    in_ksef: Vec<SumReport>,
    findings: Vec<DiscrepancyReport>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Discrepancy)]
struct DiscrepancyReport {
    /// not_filed_by_sluza, not_in_ksef, hash_differs, stored_bytes_changed, unfinished, file_refused, upo_missing or
    /// not_synced_yet.
    code: &'static str,
    message: String,
    count: usize,
    /// The first thousand.
    invoices: Vec<NamedReport>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = DiscrepancyInvoice)]
struct NamedReport {
    /// Only if it was submitted to Sluza.
    id: Option<String>,
    /// For a refused file, its name.
    number: Option<String>,
    ksef_number: Option<String>,
    #[schema(value_type = Option<String>, format = Date)]
    issued_on: Option<Date>,
    state: Option<&'static str>,
}

impl VerificationReport {
    pub fn new(found: Verification, channel: Channel) -> Self {
        let named = |Named { id, number, ksef_number, issued_on, state }: Named| NamedReport {
            id: id.map(|id| id.to_string()),
            number,
            ksef_number: ksef_number.map(|number| number.0),
            issued_on,
            state: state.map(Into::into),
        };
        let describe = |(kind, findings): (Discrepancy, Findings)| DiscrepancyReport {
            code: kind.into(),
            message: format!("{}. {}", kind.words(channel.english()), verification::advice(kind, Language::English)),
            count: findings.count,
            invoices: findings.named.into_iter().map(named).collect(),
        };
        Self {
            context: found.context.to_string(),
            month: found.month.strftime("%Y-%m").to_string(),
            verdict: found.verdict().into(),
            archive: found.completeness.words(channel.english()),
            synced_up_to: found.completeness.up_to,
            filed_count: found.filed.count(),
            in_ksef_count: found.held.count(),
            matched_count: found.matched,
            filed: SumReport::all(&found.filed),
            in_ksef: SumReport::all(&found.held),
            findings: found.findings.into_iter().map(describe).collect(),
        }
    }
}
