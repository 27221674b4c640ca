//! The files of a long run, kept small until their final results are reported.

use std::collections::VecDeque;

use sluza_domain::InvoiceKey;

use super::submit_result::{FileOutcome, Objection};
use super::{SubmitResult, Submitter};
use crate::error::Result;
use crate::reports::{Remarks, Report};

const REPORTED_AT_ONCE: usize = 2_000;

#[derive(Default)]
pub struct SubmittedFiles(VecDeque<SubmittedFile>);

struct SubmittedFile {
    name: String,
    remarks: Option<Box<Remarks>>,
    outcome: KeptOutcome,
}

/// A [`FileOutcome`] with a key in place of each invoice.
enum KeptOutcome {
    Stored(InvoiceKey),
    Conflict { holder: InvoiceKey, only_creation_time_differs: bool },
    Refused(Box<Objection>),
}

impl SubmittedFiles {
    pub fn push(&mut self, SubmitResult { file, remarks, outcome }: SubmitResult) {
        let outcome = match outcome {
            FileOutcome::New(invoice) | FileOutcome::Repeat { invoice, .. } => KeptOutcome::Stored(invoice.key),
            FileOutcome::Conflict { holder, only_creation_time_differs } => {
                KeptOutcome::Conflict { holder: holder.key, only_creation_time_differs }
            }
            FileOutcome::Refused(objection) => KeptOutcome::Refused(objection),
        };
        self.0.push_back(SubmittedFile { name: file, remarks, outcome });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn refused_count(&self) -> usize {
        self.0.iter().filter(|file| !matches!(file.outcome, KeptOutcome::Stored(_))).count()
    }

    /// Removes the next files, and reports each one's invoice as it is now.
    pub async fn next_reports(&mut self, submitter: &Submitter<'_>) -> Result<Vec<Report>> {
        let files: Vec<SubmittedFile> = self.0.drain(..self.0.len().min(REPORTED_AT_ONCE)).collect();
        let keys = files.iter().filter_map(|file| match file.outcome {
            KeptOutcome::Stored(key) | KeptOutcome::Conflict { holder: key, .. } => Some(key),
            KeptOutcome::Refused(_) => None,
        });
        let mut invoices = submitter.app.store.invoices(keys.collect()).await?.into_iter();
        let mut reports = Vec::new();
        for SubmittedFile { name, remarks, outcome } in files {
            let mut current = || Box::new(invoices.next().expect("invoices are never deleted"));
            let outcome = match outcome {
                KeptOutcome::Stored(_) => FileOutcome::New(current()),
                KeptOutcome::Conflict { only_creation_time_differs, .. } => {
                    FileOutcome::Conflict { holder: current(), only_creation_time_differs }
                }
                KeptOutcome::Refused(objection) => FileOutcome::Refused(objection),
            };
            reports.push(submitter.report(SubmitResult { file: name, remarks, outcome }).await);
        }
        Ok(reports)
    }
}
