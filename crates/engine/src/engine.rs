//! The engine as its callers see it.

use std::collections::BTreeMap;
use std::sync::Arc;

use sluza_domain::{
    Admission, CallMessage, ContextId, CredentialMessage, InvoiceRecord, Message, Reason, Recovery, Submission,
    SubmitOptions,
};
use sluza_invoice::Invoice;
use sluza_ksef::{Certificate, Client};
use sluza_store::{Store, StoreError};

use crate::client::ContextClient;
use crate::filing::fetch_invoice_upo;
use crate::process::{Process, lock};
use crate::worker::Worker;
use crate::{Context, Credential, Limits, Pacing, Settings};

pub struct Engine {
    pub(crate) process: Arc<Process>,
    pub(crate) worker: Worker,
    pub(crate) announcements_url: Option<url::Url>,
}

#[derive(Clone)]
pub struct NewInvoice {
    pub options: SubmitOptions,
    pub invoice: Invoice,
}

pub enum FoundUpo {
    /// A receipt for this invoice alone.
    Own(Vec<u8>),
    /// Its session's receipt, since its own could not be had for the reason given.
    Session(Vec<u8>, Box<Message>),
}

#[derive(Debug)]
pub enum UpoError {
    NotAccepted,
    /// None is stored, and KSeF did not give one for this reason.
    Unavailable(Box<Message>),
    Store(StoreError),
}

impl From<StoreError> for UpoError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl Engine {
    pub fn new(store: Store, client: Client, settings: Settings) -> Self {
        let process = Arc::new(Process::new(store, client, settings.pacing, settings.execution));
        let engine =
            Self { worker: Worker::new(process.clone()), process, announcements_url: settings.announcements_url };
        engine.set_contexts(settings.contexts);
        engine
    }

    /// Replaces the contexts, also while the engine runs.
    pub fn set_contexts(&self, contexts: Vec<Context>) {
        self.worker.set_contexts(contexts);
    }

    /// Adds, replaces or, with `None`, lets go of one context.
    pub fn set_context(&self, id: &ContextId, context: Option<Context>) {
        self.worker.set_context(id, context);
        self.worker.wake();
    }

    pub fn set_options(&self, id: &ContextId, options: crate::ContextOptions) {
        self.worker.set_options(id, options);
    }

    pub fn pacing(&self) -> &Pacing {
        &self.process.pacing
    }

    pub fn store(&self) -> &Store {
        &self.process.store
    }

    pub fn is_removed(&self, context: &ContextId) -> bool {
        self.worker.options(context).is_removed
    }

    pub fn has_context(&self, context: &ContextId) -> bool {
        self.worker.client(context).is_some()
    }

    /// The contexts whose credential could not be read.
    pub fn contexts_without_credential(&self) -> Vec<ContextId> {
        let is_unusable = |client: &Arc<ContextClient>| matches!(client.context.credential, Credential::Unusable(_));
        self.worker.clients().into_iter().filter(is_unusable).map(|client| client.context_id().clone()).collect()
    }

    /// The contexts that this process leaves to others, because KSeF denies its credential for them.
    pub async fn contexts_denied_here(&self) -> Result<Vec<ContextId>, StoreError> {
        let mut denied = self.worker.clients();
        denied.retain(|client| client.was_last_login_denied() && !client.may_log_in());
        // Without other processes the invoices are blocked, which has an alert of its own.
        if denied.is_empty() || !self.store().other_nodes(&self.process.node_id).await?.exist {
            return Ok(Vec::new());
        }
        Ok(denied.iter().map(|client| client.context_id().clone()).collect())
    }

    /// Each certificate, for logging in or for issuing offline, with its context.
    pub fn certificates(&self) -> Vec<(ContextId, Arc<Certificate>)> {
        let certificate = |client: Arc<ContextClient>| match &client.context.credential {
            Credential::Certificate(certificate) => Some((client.context_id().clone(), certificate.clone())),
            _ => None,
        };
        let offline = self.offline_certificates().into_iter().filter_map(|(context, read)| Some((context, read.ok()?)));
        self.worker.clients().into_iter().filter_map(certificate).chain(offline).collect()
    }

    /// An id for an invoice or an alert.
    pub fn new_id(&self) -> String {
        self.process.new_id()
    }

    /// The link in the invoice's QR code I.
    pub fn qr_invoice(&self, invoice: &Invoice) -> String {
        sluza_invoice::qr::invoice_link(
            self.pacing().environment.qr_host(),
            invoice.seller.as_str(),
            invoice.issued_on,
            invoice.hash,
        )
    }

    /// Gives each invoice its id, its mode and its QR links. Nothing is stored.
    pub async fn prepare(&self, invoices: Vec<NewInvoice>) -> Vec<Result<Submission, Reason>> {
        let submission = |NewInvoice { mut options, invoice }: NewInvoice| {
            options.fit_mode_to(&invoice);
            let qr_invoice = if invoice.is_draft() { String::new() } else { self.qr_invoice(&invoice) };
            Submission { id: self.new_id().as_str().into(), options, qr_invoice, qr_certificate: None, invoice }
        };
        self.sign(invoices.into_iter().map(submission).collect()).await
    }

    /// Queues invoices in one synced commit. Any process that has their contexts may file them.
    pub async fn submit(&self, invoices: Vec<NewInvoice>) -> Result<Vec<Admission>, StoreError> {
        let signed = self.prepare(invoices).await;
        let refusals: Vec<Option<Admission>> =
            signed.iter().map(|one| one.as_ref().err().cloned().map(Admission::Refused)).collect();
        let mut admitted = self.store().enqueue(signed.into_iter().flatten().collect()).await?.into_iter();
        self.worker.wake();
        Ok(refusals.into_iter().filter_map(|refusal| refusal.or_else(|| admitted.next())).collect())
    }

    /// Works the queue until [`Engine::stop`]. Dropping the future instead is safe too, but leaves
    /// calls in flight to be reconciled and leases to expire.
    pub async fn run(&self) {
        tokio::select! {
            biased;
            () = self.worker.run() => {}
            () = self.follow_outages() => {}
        }
        self.process.meter.save(self.store()).await;
    }

    /// Lets calls in flight finish, gives the leases up, and makes [`Engine::run`] return.
    pub fn stop(&self) {
        self.process.stopping.cancel();
    }

    /// The database's last error, if it has kept failing.
    pub fn persistent_store_error(&self) -> Option<StoreError> {
        self.worker.persistent_store_error()
    }

    /// Why the database takes no writes, if it did not take this process's last regular one or its disk is full.
    pub fn write_obstacle(&self) -> Option<StoreError> {
        self.store()
            .is_disk_full()
            .then_some(StoreError::DiskFull)
            .or_else(|| lock(&self.worker.node.write_error).clone())
    }

    /// Whether this process is holding its calls back until KSeF answers a probe.
    pub fn is_breaker_open(&self) -> bool {
        self.process.breaker.is_open()
    }

    pub fn recovery_counts(&self) -> BTreeMap<Recovery, u64> {
        self.process.recovery_counts()
    }

    /// The context's limits, fetched first if they are due for it.
    pub async fn limits(&self, context: &ContextId) -> Result<Limits, Box<Message>> {
        self.client(context)?.current_limits().await.map_err(|error| error.message())
    }

    /// The invoice's own UPO, fetched if necessary. If that fails or takes longer than `time_limit`, its session's.
    pub async fn upo(&self, invoice: &InvoiceRecord, time_limit: std::time::Duration) -> Result<FoundUpo, UpoError> {
        let store = &self.process.store;
        let number = invoice.ksef_number.as_ref().ok_or(UpoError::NotAccepted)?;
        if let Some(xml) = store.invoice_upo(invoice.key).await? {
            return Ok(FoundUpo::Own(xml));
        }
        let fetch = async {
            let session = invoice.ksef_session.as_ref().ok_or(CallMessage::UpoSessionUnknown)?;
            let client = self.client(&invoice.context)?;
            let fetched = fetch_invoice_upo(&client, None, invoice.key, session, number).await;
            fetched.map_err(|error| error.message())
        };
        let cause: Box<Message> = match tokio::time::timeout(time_limit, fetch).await {
            Ok(Ok(xml)) => return Ok(FoundUpo::Own(xml)),
            Ok(Err(cause)) => cause,
            Err(_) => CallMessage::TimedOut.into(),
        };
        match store.session_upo(invoice).await? {
            Some(xml) => Ok(FoundUpo::Session(xml, cause)),
            None => Err(UpoError::Unavailable(cause)),
        }
    }

    pub(crate) fn client(&self, context: &ContextId) -> Result<Arc<ContextClient>, Box<Message>> {
        self.worker.client(context).ok_or_else(|| CredentialMessage::UnknownContext { context: context.clone() }.into())
    }
}
