//! Submitting invoices. The command line, the API and the inbox all pass through here.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sluza_domain::invoice::references::Basis;
use sluza_domain::{Admission, ContextId, InvoiceId, Mode, Reason, ReasonCode, RequestMessage, SubmitOptions};
use sluza_engine::NewInvoice;
use sluza_invoice::files::{InputFile, Zip};
use sluza_invoice::{Checked, FileProblem, Finding, Hash, Invoice};

use super::submit_result::{FileOutcome, Objection};
use super::{Chunks, SubmitResult};
use crate::app::App;
use crate::caller::Caller;
use crate::contexts::KnownSizes;
use crate::conversion::{CheckedFile, Converter, Input, Wait, on_checking_thread};
use crate::error::Result;
use crate::messages::Channel;
use crate::reports::Remarks;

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
    pub(super) caller: &'a Caller,
    pub(super) request: SubmitRequest,
    pub(super) converter: Converter,
    /// The idempotency keys that the files have been given so far.
    pub(super) keys_given: BTreeSet<String>,
    sizes: BTreeMap<ContextId, KnownSizes>,
}

impl App {
    pub async fn submitter<'a>(&'a self, caller: &'a Caller, request: SubmitRequest) -> Result<Submitter<'a>> {
        caller.check_may_write()?;
        // A context can file on any node as soon as it has been added.
        self.refresh_contexts_together().await?;
        let named_context = request.context.as_ref().map(|typed| self.context(caller, typed)).transpose()?;
        Ok(Submitter {
            app: self,
            caller,
            request,
            converter: self.converter(caller, named_context),
            keys_given: BTreeSet::new(),
            sizes: BTreeMap::new(),
        })
    }
}

/// An invoice or a draft that is about to be stored.
pub(super) struct Ready {
    pub(super) checked: Checked,
    /// The context in which the invoices that it names were found.
    pub(super) context: Option<ContextId>,
    pub(super) basis: Vec<Basis>,
    pub(super) wait: Option<Wait>,
}

impl From<Checked> for Ready {
    fn from(checked: Checked) -> Self {
        Self { checked, context: None, basis: Vec::new(), wait: None }
    }
}

impl Submitter<'_> {
    pub fn converter(&self) -> Converter {
        self.converter.clone()
    }

    /// Checks and submits one file that has no name.
    pub async fn submit_file(&mut self, bytes: Vec<u8>) -> Result<SubmitResult> {
        let converter = self.converter();
        let file =
            on_checking_thread(move || converter.check(InputFile { name: String::new(), content: Ok(bytes) })).await;
        Ok(self.submit(vec![file]).await?.remove(0))
    }

    /// Checks and submits each file in a ZIP. A file that is refused does not stop the others.
    pub async fn submit_zip(&mut self, bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Vec<SubmitResult>> {
        let opened = tokio::task::spawn_blocking(|| Zip::open(std::io::Cursor::new(bytes), MAX_ZIP_ENTRIES)).await;
        let zip = opened.expect("opening does not panic").map_err(Reason::from)?;
        let mut chunks = Chunks::start(self.converter(), |sink| zip.read("", sink));
        let mut results = Vec::new();
        while let Some(chunk) = chunks.next().await {
            results.extend(self.submit(chunk).await?);
        }
        if results.is_empty() { Err(Reason::from(Finding::new(FileProblem::ZipEmpty)).into()) } else { Ok(results) }
    }

    /// Stores the valid invoices among the files, and returns a result for each file, in order.
    pub async fn submit(&mut self, files: Vec<CheckedFile>) -> Result<Vec<SubmitResult>> {
        let (mut together, mut with_references) = (Vec::new(), Vec::new());
        for (index, CheckedFile { name, result, .. }) in files.into_iter().enumerate() {
            match result {
                Err(findings) => together.push((name, Err(findings.into()))),
                Ok(Input::Checked(checked)) => together.push((name, Ok((*checked).into()))),
                Ok(Input::Pending(request)) if request.references().is_empty() => {
                    together.push((name, self.resolve(&request).await?))
                }
                // It may name one of the other files.
                Ok(Input::Pending(request)) => with_references.push((index, name, request)),
            }
        }
        let mut results: Vec<SubmitResult> = self.admit(together).await?.into_iter().flatten().collect();
        for (index, name, request) in with_references {
            results.insert(index, self.submit_with_references(name, &request).await?);
        }
        Ok(results)
    }

    /// A result for each file, unless its basis has changed and it must be converted again.
    pub(super) async fn admit(
        &mut self,
        files: Vec<(String, std::result::Result<Ready, Box<Objection>>)>,
    ) -> Result<Vec<Option<SubmitResult>>> {
        let (mut prepared, mut invoices) = (Vec::new(), Vec::new());
        for (name, ready) in files {
            let Ready { checked: Checked { invoice, repair, warnings }, context, basis, wait } = match ready {
                Ok(ready) => ready,
                Err(refusal) => {
                    prepared.push((name, None, Err(refusal)));
                    continue;
                }
            };
            let admitted = match self.fitting_options(&name, &invoice, context).await? {
                Err(reason) => Err(Box::new(Objection::Reason { reason, number: Some(invoice.number) })),
                Ok(options) => {
                    let hashes = [Some(invoice.hash), invoice.json_hash];
                    invoices.push(NewInvoice { options: SubmitOptions { basis, ..options }, invoice });
                    Ok((hashes, wait))
                }
            };
            prepared.push((name, Remarks::of(repair, warnings), admitted));
        }
        let admissions = match invoices.len() {
            0 => Vec::new(),
            count => {
                self.app.within_timeout(TIME_FOR_AN_INVOICE * count as u32, self.app.engine.submit(invoices)).await?
            }
        };
        let (mut admissions, mut results) = (admissions.into_iter(), Vec::new());
        for (file, remarks, admitted) in prepared {
            let (mut outcome, wait) = match admitted {
                Err(refusal) => (Some(FileOutcome::Refused(refusal)), None),
                Ok((hashes, wait)) => {
                    (self.outcome(admissions.next().expect("each invoice has an admission"), hashes), wait)
                }
            };
            if let Some((outcome, wait)) = outcome.as_mut().zip(wait) {
                self.note_wait(outcome, wait).await?;
            }
            results.push(outcome.map(|outcome| SubmitResult { file, remarks, outcome }));
        }
        Ok(results)
    }

    async fn fitting_options(
        &mut self,
        name: &str,
        invoice: &Invoice,
        context: Option<ContextId>,
    ) -> Result<std::result::Result<SubmitOptions, Reason>> {
        let options = match self.options(name, invoice, context) {
            Ok(options) => options,
            Err(reason) => return Ok(Err(reason)),
        };
        if invoice.is_draft() {
            return Ok(Ok(options));
        }
        let sizes = match self.sizes.entry(options.context.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(self.app.known_sizes(self.caller, &options.context).await?),
        };
        let mode = self.app.fit_size(self.caller, (&options.context, sizes), invoice, options.mode).await?;
        Ok(mode.map(|mode| SubmitOptions { mode, ..options }).map_err(Reason::from))
    }

    fn options(
        &mut self,
        name: &str,
        invoice: &Invoice,
        context: Option<ContextId>,
    ) -> std::result::Result<SubmitOptions, Reason> {
        let SubmitRequest { source_id, idempotency_key, mode, is_offline, replaces, wait, .. } = self.request.clone();
        let file = Some(name.to_owned()).filter(|name| !name.is_empty());
        // Within a ZIP, each invoice has a key of its own. A second file with its number is not a repeat.
        let suffix = file.as_ref().map(|_| format!("\n{}\n{}\n{}", invoice.seller, invoice.kind, invoice.number));
        let idempotency_key = idempotency_key.map(|key| key + &suffix.unwrap_or_default());
        let idempotency_key = idempotency_key.filter(|key| self.keys_given.insert(key.clone()));
        let directory = self.app.directory.load();
        let named = self.converter.named.as_ref().or(context.as_ref());
        let context = directory.context_for(&invoice.issuer, named, self.caller.contexts())?;
        Ok(SubmitOptions {
            actor: Some(self.caller.actor().clone()),
            has_stored_context: !directory.is_in_file(&context),
            context,
            is_awaited: file.is_none() && !wait.is_zero(),
            may_move: self.caller.may_move_invoices(),
            basis: Vec::new(),
            source_id,
            file,
            is_from_inbox: self.caller.channel() == Channel::Inbox,
            idempotency_key,
            mode,
            is_offline,
            replaces,
        })
    }

    fn outcome(&self, admission: Admission, [hash, json_hash]: [Option<Hash>; 2]) -> Option<FileOutcome> {
        let refused = |reason: Reason| FileOutcome::Refused(reason.into());
        Some(match admission {
            Admission::Outdated => return None,
            Admission::Queued(invoice) => FileOutcome::New(invoice),
            Admission::Refused(reason) => refused(reason),
            // The caller must learn nothing about an invoice in a context that it does not see.
            Admission::Known(other) | Admission::Conflict { holder: other, .. } | Admission::KeyTaken(other)
                if !self.caller.sees(&other.context) =>
            {
                refused(Reason::new(ReasonCode::NumberConflict, RequestMessage::NumberTaken))
            }
            Admission::Known(invoice) => {
                let is_same = Some(invoice.hash) == hash || (json_hash.is_some() && invoice.json_hash == json_hash);
                FileOutcome::Repeat { has_other_bytes: !is_same, invoice }
            }
            Admission::Conflict { holder, only_creation_time_differs } => {
                FileOutcome::Conflict { holder, only_creation_time_differs }
            }
            Admission::KeyTaken(first) => {
                let message = RequestMessage::IdempotencyKeyReused { id: first.id, number: first.number };
                refused(Reason::new(ReasonCode::IdempotencyKeyReused, message))
            }
        })
    }
}
