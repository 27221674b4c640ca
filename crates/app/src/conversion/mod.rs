//! From a file in XML or JSON to a checked invoice.
//!
//! Most JSON converts by itself. The rest needs other invoices from the store, or a rate from NBP.

mod drafts;
mod preview;
pub(crate) mod references;

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_domain::invoice::references::{Basis, Own};
use sluza_domain::{ContextId, Directory, InvoiceKey, Reason};
use sluza_invoice::files::InputFile;
use sluza_invoice::issuing::{Facts, Request, Unfinished};
use sluza_invoice::model::Document;
use sluza_invoice::{Checked, Checker, FileLabel, Finding, JsonProblem, in_warsaw, is_json};
use sluza_store::{Store, StoreError};
use tokio::sync::oneshot;

pub use self::preview::{PreviewError, Target};
use self::references::Found;
use crate::app::App;
use crate::caller::Caller;
use crate::nbp::Nbp;

/// What one sender's files are converted with.
#[derive(Clone)]
pub struct Converter {
    pub checker: Checker,
    pub directory: Arc<Directory>,
    pub named: Option<ContextId>,
    /// The sender's contexts, or `None` for an operator.
    pub allowed: Option<Arc<[ContextId]>>,
}

/// Where a conversion looks things up.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub store: Option<&'a Store>,
    pub nbp: &'a Nbp,
}

/// Its size is not judged yet, since that depends on its context.
pub struct CheckedFile {
    pub name: String,
    pub result: Result<Input, Vec<Finding>>,
    /// What could be read of a file that failed its checks.
    pub label_if_invalid: Option<Box<FileLabel>>,
}

impl CheckedFile {
    pub(crate) fn label(&self) -> FileLabel {
        match &self.result {
            Ok(Input::Checked(checked)) => (&checked.invoice).into(),
            Ok(Input::Pending(request)) => (&**request).into(),
            Err(_) => self.label_if_invalid.as_deref().cloned().unwrap_or_default(),
        }
    }
}

pub enum Input {
    Checked(Box<Checked>),
    /// JSON that needs something to be looked up.
    Pending(Box<Request>),
}

pub(crate) enum Conversion {
    Done(Box<Document>, Vec<Basis>),
    Waiting(Wait),
    Invalid(Vec<Finding>),
}

pub(crate) struct Wait {
    pub(crate) reason: Reason,
    /// An invoice whose end is worth another try.
    pub(crate) invoice: Option<InvoiceKey>,
    /// The seller of the invoices that it names.
    pub(crate) seller: Option<String>,
    /// The numbers of those that it corrects.
    pub(crate) corrects: Vec<String>,
}

fn today() -> Date {
    in_warsaw(Timestamp::now()).date()
}

/// Runs work on a few lasting threads, since each thread compiles the schemas for itself.
pub(crate) async fn on_checking_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, result) = oneshot::channel();
    rayon::spawn(move || drop(sender.send(work())));
    result.await.expect("checking does not panic")
}

impl App {
    pub fn converter(&self, caller: &Caller, named: Option<ContextId>) -> Converter {
        let (checker, directory) = (self.checker(), self.directory.load());
        Converter { checker, directory, named, allowed: caller.contexts().map(Into::into) }
    }

    pub(crate) fn sources(&self) -> Sources<'_> {
        Sources { store: Some(&self.store), nbp: &self.nbp }
    }
}

impl Converter {
    /// Does all that needs no store and no network.
    pub fn check(&self, InputFile { name, content }: InputFile) -> CheckedFile {
        let check = |bytes: &Vec<u8>| {
            if is_json(bytes) && bytes.len() <= sluza_invoice::HIGHEST_SIZE_LIMIT {
                self.check_json(bytes)
            } else {
                self.file_checker().check(bytes, today()).map(|checked| Input::Checked(Box::new(checked)))
            }
        };
        let result = content.as_ref().map_err(|finding| vec![finding.clone()]).and_then(check);
        let label_if_invalid = content.ok().filter(|_| result.is_err()).map(|bytes| FileLabel::read(&bytes).into());
        CheckedFile { name, result, label_if_invalid }
    }

    fn file_checker(&self) -> Checker {
        Checker { leaves_size_to_caller: true, ..self.checker.clone() }
    }

    fn check_json(&self, json: &[u8]) -> Result<Input, Vec<Finding>> {
        let request = Request::read(json).map_err(|finding| vec![finding])?;
        if request.references().iter().all(|reference| reference.is_outside_ksef) {
            match request.complete(&self.facts(&request, self.context_of(&request).as_ref())) {
                Ok(document) => return Ok(Input::Checked(Box::new(self.finish(&request, &document)?))),
                Err(Unfinished::Invalid(findings)) => return Err(findings),
                Err(Unfinished::NeedsRates { .. }) => {}
            }
        }
        Ok(Input::Pending(Box::new(request)))
    }

    pub(crate) fn finish(&self, request: &Request, document: &Document) -> Result<Checked, Vec<Finding>> {
        self.file_checker().check_completed(request, document)
    }

    /// All that can be found wrong with a pending invoice without looking anything up.
    pub fn check_pending(&self, request: &Request) -> Result<(), Vec<Finding>> {
        let facts = self.facts(request, self.context_of(request).as_ref());
        match request.complete(&facts) {
            Err(Unfinished::Invalid(_)) if request.document().lines_before.is_empty() => request.check_alone(&facts),
            Err(Unfinished::Invalid(findings)) => Err(findings),
            _ => Ok(()),
        }
    }

    pub fn context_of_invoice(&self, invoice: &sluza_invoice::Invoice) -> Option<ContextId> {
        self.directory.context_for(&invoice.issuer, self.named.as_ref(), self.allowed.as_deref()).ok()
    }

    /// The context that would file it, if the request and the sender tell that much.
    pub fn context_of(&self, request: &Request) -> Option<ContextId> {
        // A KSeF number starts with its seller's NIP.
        let of_original = || request.references().iter().find_map(|one| one.ksef_number?.get(..10)?.parse().ok());
        let (named, allowed) = (self.named.as_ref(), self.allowed.as_deref());
        let context =
            |issuer: Option<sluza_invoice::Nip>| self.directory.context_of_request(issuer.as_ref(), named, allowed);
        context(request.issuer()).or_else(|| context(Some(of_original().filter(|_| request.issuer().is_none())?)))
    }

    /// The same, or else the context of an invoice that it names by id.
    pub(crate) async fn find_context(
        &self,
        request: &Request,
        store: Option<&Store>,
    ) -> Result<Option<ContextId>, StoreError> {
        let id = request.references().iter().find_map(|reference| reference.id);
        let (None, Some(store), Some(id)) = (self.context_of(request), store, id) else {
            return Ok(self.context_of(request));
        };
        let is_allowed = |context: &ContextId| self.allowed.as_ref().is_none_or(|own| own.contains(context));
        Ok(store.invoice(id).await?.map(|invoice| invoice.context).filter(is_allowed))
    }

    fn facts(&self, request: &Request, context: Option<&ContextId>) -> Facts {
        // In self-billing the context is the buyer's.
        let context = context.filter(|_| request.document().annotations.self_billing != Some(true));
        let seller = context.and_then(|id| Some(self.directory.seller(id)?.with_nip(&id.nip().parse().ok()?)));
        Facts { seller, today: Some(today()), ..Facts::default() }
    }

    /// Other invoices are looked for only in `context`, which the sender sees. `key` is a stored draft's.
    pub(crate) async fn convert(
        &self,
        request: &Request,
        (context, key): (Option<&ContextId>, Option<InvoiceKey>),
        mut facts: Facts,
        Sources { store, nbp }: Sources<'_>,
    ) -> Result<Conversion, StoreError> {
        let own = Own { number: request.document().number.as_deref().unwrap_or_default(), key };
        let (mut basis, mut problems) = (Vec::new(), Vec::new());
        let (mut awaited, mut seller, mut corrects) = (None, None, Vec::new());
        for reference in request.references().into_iter().filter(|reference| !reference.is_outside_ksef) {
            let found = match store.zip(context) {
                Some((store, context)) => references::find(store, context, reference, own).await?,
                None => Found::Nothing,
            };
            if let Some((own_seller, number)) = found.identity() {
                seller = Some(own_seller.to_owned());
                corrects.extend((!reference.is_advance).then(|| number.to_owned()));
            }
            match found {
                Found::Filed(filed, applied) => {
                    basis.push(applied);
                    if reference.is_advance { &mut facts.advances } else { &mut facts.originals }
                        .insert(reference.index, *filed);
                }
                Found::Awaited { invoice, .. } => awaited = awaited.or(Some(invoice)),
                Found::Unusable(problem) => problems.push(reference.finding(problem)),
                // The caller may give all that the original would.
                Found::Nothing if reference.ksef_number.is_some() && reference.id.is_none() => {}
                Found::Nothing => problems.push(reference.finding(JsonProblem::InvoiceNotFound)),
            }
        }
        let wait = |reason: Reason, invoice: Option<InvoiceKey>| {
            Ok(Conversion::Waiting(Wait { reason, invoice, seller, corrects }))
        };
        if awaited.is_some() || !problems.is_empty() {
            problems.extend(request.check_alone(&facts).err().into_iter().flatten());
            return match awaited.filter(|_| problems.is_empty()) {
                Some(invoice) => {
                    wait(references::reason_for(&invoice), (!invoice.state.frees_number()).then_some(invoice.key))
                }
                None => Ok(Conversion::Invalid(problems)),
            };
        }
        loop {
            let (currency, days) = match request.complete(&facts) {
                Ok(document) => return Ok(Conversion::Done(Box::new(document), basis)),
                Err(Unfinished::Invalid(findings)) => return Ok(Conversion::Invalid(findings)),
                Err(Unfinished::NeedsRates { currency, days }) => (currency, days),
            };
            for day in days {
                match nbp.rate_before(&currency, day, store).await? {
                    Ok(rate) => facts.rates.insert(day, rate),
                    Err(reason) => return wait(reason, None),
                };
            }
        }
    }

    /// Converts a request that is not stored, as it would be converted now.
    pub(crate) async fn convert_new(
        &self,
        request: &Request,
        context: Option<&ContextId>,
        sources: Sources<'_>,
    ) -> Result<Conversion, StoreError> {
        self.convert(request, (context, None), self.facts(request, context), sources).await
    }
}
