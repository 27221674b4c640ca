//! Submitting invoices. The command line, the API and the inbox all pass through here.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sluza_domain::invoice::QrCode;
use sluza_domain::{
    Admission, ContextId, InvoiceId, InvoiceRecord, Mode, Reason, ReasonCode, RequestMessage, SubmitOptions,
};
use sluza_engine::NewInvoice;
use sluza_invoice::files::{InputFile, Zip};
use sluza_invoice::{Checked, FileProblem, Finding, Hash, Invoice, Repair};

use super::checking::check_one;
use super::{CheckedFile, Chunks};
use crate::app::App;
use crate::caller::Caller;
use crate::contexts::KnownSizes;
use crate::error::Result;
use crate::messages::Wording;
use crate::reports::Report;

const MAX_ZIP_ENTRIES: usize = 10_000;
/// What each invoice adds to the database's timeout.
const TIME_FOR_AN_INVOICE: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub struct SubmitRequest {
    /// An identifier or a name. By default, each invoice goes to its issuer's context.
    pub context: Option<String>,
    pub source_id: Option<String>,
    pub idempotency_key: Option<String>,
    pub mode: Mode,
    pub is_offline: bool,
    pub replaces: Option<InvoiceId>,
    /// How long [`Submitter::report`] waits for an invoice's result.
    pub wait: Duration,
}

/// One caller's request, which may bring many files.
pub struct Submitter<'a> {
    pub(super) app: &'a App,
    caller: &'a Caller,
    request: SubmitRequest,
    named_context: Option<ContextId>,
    /// The idempotency keys that the files have been given so far.
    keys_given: BTreeSet<String>,
    sizes: BTreeMap<ContextId, KnownSizes>,
}

/// What became of one file.
pub struct SubmitResult {
    /// Empty for a file that has no name.
    pub(super) file: String,
    pub(super) repair: Option<Box<Repair>>,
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
    Refused(Box<Report>),
}

impl SubmitResult {
    /// The stored invoice, unless the file was refused.
    pub fn invoice(&self) -> Option<&InvoiceRecord> {
        match &self.outcome {
            FileOutcome::New(invoice) | FileOutcome::Repeat { invoice, .. } => Some(invoice),
            FileOutcome::Conflict { .. } | FileOutcome::Refused(_) => None,
        }
    }

    pub fn is_new(&self) -> bool {
        matches!(self.outcome, FileOutcome::New(_))
    }
}

impl App {
    pub fn submitter<'a>(&'a self, caller: &'a Caller, request: SubmitRequest) -> Result<Submitter<'a>> {
        caller.check_may_write()?;
        let named_context = request.context.as_ref().map(|typed| self.context(caller, typed)).transpose()?;
        Ok(Submitter { app: self, caller, request, named_context, keys_given: BTreeSet::new(), sizes: BTreeMap::new() })
    }
}

impl Submitter<'_> {
    /// Checks and submits one file that has no name.
    pub async fn submit_file(&mut self, bytes: Vec<u8>) -> Result<SubmitResult> {
        let file = check_one(self.app.checker(), InputFile { name: String::new(), content: Ok(bytes) }).await;
        Ok(self.submit(vec![file]).await?.remove(0))
    }

    /// Checks and submits each file in a ZIP. A file that is refused does not stop the others.
    pub async fn submit_zip(&mut self, bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Vec<SubmitResult>> {
        let opened = tokio::task::spawn_blocking(|| Zip::open(std::io::Cursor::new(bytes), MAX_ZIP_ENTRIES)).await;
        let zip = opened.expect("opening does not panic").map_err(Reason::from)?;
        let mut chunks = Chunks::start(self.app.checker(), |sink| zip.read("", sink));
        let mut results = Vec::new();
        while let Some(chunk) = chunks.next().await {
            results.extend(self.submit(chunk).await?);
        }
        if results.is_empty() { Err(Reason::from(Finding::new(FileProblem::ZipEmpty)).into()) } else { Ok(results) }
    }

    /// Stores the valid invoices among the files, and returns a result for each file, in order.
    pub async fn submit(&mut self, files: Vec<CheckedFile>) -> Result<Vec<SubmitResult>> {
        let channel = self.caller.channel();
        let mut prepared = Vec::new();
        let mut invoices = Vec::new();
        for CheckedFile { name, result } in files {
            let (repair, hash_or_refusal) = match result {
                Err(findings) => (None, Err(Report::invalid(&findings, channel))),
                Ok(Checked { invoice, repair }) => match self.fitting_options(&name, &invoice).await? {
                    Err(reason) => {
                        (repair, Err(Report { number: Some(invoice.number), ..Report::refused(&reason, channel) }))
                    }
                    Ok(options) => {
                        let hash = invoice.hash;
                        invoices.push(NewInvoice { options, invoice });
                        (repair, Ok(hash))
                    }
                },
            };
            prepared.push((name, repair.map(Box::new), hash_or_refusal.map_err(Box::new)));
        }
        let mut admissions = match invoices.len() {
            0 => Vec::new(),
            count => {
                self.app.within_timeout(TIME_FOR_AN_INVOICE * count as u32, self.app.engine.submit(invoices)).await?
            }
        }
        .into_iter();
        let results = prepared.into_iter().map(|(file, repair, hash_or_refusal)| {
            let admitted = |hash: Hash| self.outcome(admissions.next().expect("each invoice has an admission"), hash);
            SubmitResult { file, repair, outcome: hash_or_refusal.map_or_else(FileOutcome::Refused, admitted) }
        });
        Ok(results.collect())
    }

    async fn fitting_options(
        &mut self,
        name: &str,
        invoice: &Invoice,
    ) -> Result<std::result::Result<SubmitOptions, Reason>> {
        let options = match self.options(name, invoice) {
            Ok(options) => options,
            Err(reason) => return Ok(Err(reason)),
        };
        let sizes = match self.sizes.entry(options.context.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                unknown.insert(self.app.session_sizes(self.caller, &options.context).await?.into())
            }
        };
        let mode = self.app.fit_size(self.caller, (&options.context, sizes), invoice, options.mode).await?;
        Ok(mode.map(|mode| SubmitOptions { mode, ..options }).map_err(Reason::from))
    }

    fn options(&mut self, name: &str, invoice: &Invoice) -> std::result::Result<SubmitOptions, Reason> {
        let SubmitRequest { source_id, idempotency_key, mode, is_offline, replaces, wait, .. } = self.request.clone();
        let file = Some(name.to_owned()).filter(|name| !name.is_empty());
        // Within a ZIP, each invoice has a key of its own. A second file with its number is not a repeat.
        let suffix = file.as_ref().map(|_| format!("\n{}\n{}\n{}", invoice.seller, invoice.kind, invoice.number));
        let idempotency_key = idempotency_key.map(|key| key + &suffix.unwrap_or_default());
        let idempotency_key = idempotency_key.filter(|key| self.keys_given.insert(key.clone()));
        let directory = self.app.directory.load();
        Ok(SubmitOptions {
            context: directory.context_for(&invoice.issuer, self.named_context.as_ref(), self.caller.contexts())?,
            is_awaited: file.is_none() && !wait.is_zero(),
            may_move: self.caller.may_move_invoices(),
            source_id,
            file,
            idempotency_key,
            mode,
            is_offline,
            replaces,
        })
    }

    fn outcome(&self, admission: Admission, hash: Hash) -> FileOutcome {
        let channel = self.caller.channel();
        let refused = |reason: Reason| FileOutcome::Refused(Report::refused(&reason, channel).into());
        match admission {
            Admission::Queued(invoice) => FileOutcome::New(invoice),
            Admission::Refused(reason) => refused(reason),
            // The caller must learn nothing about an invoice in a context that it does not see.
            Admission::Known(other) | Admission::Conflict { holder: other, .. } | Admission::KeyTaken(other)
                if !self.caller.sees(&other.context) =>
            {
                refused(Reason::new(ReasonCode::NumberConflict, RequestMessage::NumberTaken))
            }
            Admission::Known(invoice) => FileOutcome::Repeat { has_other_bytes: invoice.hash != hash, invoice },
            Admission::Conflict { holder, only_creation_time_differs } => {
                FileOutcome::Conflict { holder, only_creation_time_differs }
            }
            Admission::KeyTaken(first) => {
                let message = RequestMessage::IdempotencyKeyReused { id: first.id, number: first.number };
                refused(Reason::new(ReasonCode::IdempotencyKeyReused, message))
            }
        }
    }

    /// The file's report, after waiting for its result if the request asks for that.
    pub async fn report(&self, SubmitResult { file, repair, outcome }: SubmitResult) -> Report {
        let channel = self.caller.channel();
        let report = match outcome {
            FileOutcome::Refused(report) => *report,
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
            .with_repair(repair.as_deref(), channel)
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
