//! Issuing invoices offline: signing code II, on request or by itself while KSeF is down.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sluza_domain::invoice::offline;
use sluza_domain::{
    ContextId, CredentialMessage, InvoiceKey, InvoiceRecord, Message, Reason, ReasonCode, RequestMessage, Submission,
};
use sluza_invoice::{Hash, qr};
use sluza_ksef::{Certificate, ContextIdentifier};
use sluza_store::{Lease, StoreError};

use crate::Engine;
use crate::client::ContextClient;
use crate::process::{Process, lock};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// An RSA signature takes about a millisecond.
const SIGNED_AT_ONCE: usize = 200;

/// How a context issues offline. It needs no login, and so is kept apart from the context's client.
pub struct OfflineIssuer {
    pub context: ContextIdentifier,
    /// The error says why it could not be read.
    pub certificate: Result<Arc<Certificate>, Box<Message>>,
    /// Whether it issues offline by itself while the breaker is open.
    pub is_automatic: bool,
}

impl OfflineIssuer {
    fn checked(self) -> Self {
        let certificate = self.certificate.and_then(|own| Ok(offline::check_certificate_type(&own).map(|()| own)?));
        Self { certificate, ..self }
    }
}

/// An issuer whose certificate was valid a moment ago.
struct Signer {
    host: &'static str,
    context: ContextIdentifier,
    certificate: Arc<Certificate>,
}

impl Signer {
    fn link(&self, seller: &str, hash: Hash) -> String {
        let Self { host, context, certificate } = self;
        let signatory = qr::Signatory {
            context_type: context.into(),
            context: context.value(),
            certificate_serial: &certificate.serial,
        };
        qr::certificate_link(host, &signatory, (seller, hash), |message| certificate.sign_link(message))
    }
}

impl Engine {
    /// By context. An error says why the certificate could not be read.
    pub fn offline_certificates(&self) -> BTreeMap<ContextId, Result<Arc<Certificate>, Box<Message>>> {
        lock(&self.process.issuers)
            .iter()
            .filter(|(context, _)| !self.worker.options(context).is_removed)
            .map(|(context, issuer)| (context.clone(), issuer.certificate.clone()))
            .collect()
    }
    /// Gives code II to those that are to be issued offline, and refuses those that ask for it but cannot have it.
    pub(crate) async fn sign(&self, submissions: Vec<Submission>) -> Vec<Result<Submission, Reason>> {
        let now = self.store().wall();
        let with_signer = |new: Submission| {
            let context = &new.options.context;
            let signer = match (&new.options.replaces, new.options.is_offline) {
                // The buyer has the original's codes, so a correction can do without.
                (Some(_), _) => self.process.signer(context, now).ok(),
                (None, true) => Some(self.process.signer(context, now).map_err(|cause| {
                    Reason::new(
                        ReasonCode::NoOfflineCertificate,
                        RequestMessage::CannotIssueOffline { context: context.clone(), why: cause },
                    )
                })?),
                (None, false) => self.worker.client(context).and_then(|client| client.automatic_signer()),
            };
            Ok((new, signer))
        };
        let signed = |(mut new, signer): (Submission, Option<Signer>)| {
            new.set_certificate_link(signer.map(|signer| signer.link(new.invoice.seller.as_str(), new.invoice.hash)));
            new
        };
        let unsigned: Vec<Result<(Submission, Option<Signer>), Reason>> =
            submissions.into_iter().map(with_signer).collect();
        let takes_long = unsigned.iter().flatten().any(|(_, signer)| signer.is_some());
        let sign_all = move || unsigned.into_iter().map(|one| one.map(signed)).collect();
        if takes_long { self.process.compute(sign_all).await } else { sign_all() }
    }

    /// Replaces the issuers, also while the engine runs.
    pub fn set_offline_issuers(&self, issuers: Vec<OfflineIssuer>) {
        let with_id = |issuer: OfflineIssuer| ((&issuer.context).into(), issuer.checked());
        *lock(&self.process.issuers) = issuers.into_iter().map(with_id).collect();
    }

    pub fn set_offline_issuer(&self, context: &ContextId, issuer: Option<OfflineIssuer>) {
        let mut issuers = lock(&self.process.issuers);
        match issuer {
            Some(issuer) => issuers.insert(context.clone(), issuer.checked()),
            None => issuers.remove(context),
        };
    }

    pub fn offline_certificate(&self, context: &ContextId) -> Option<Result<Arc<Certificate>, Box<Message>>> {
        lock(&self.process.issuers).get(context).map(|issuer| issuer.certificate.clone())
    }
}

impl Process {
    fn signer(&self, context: &ContextId, now: Timestamp) -> Result<Signer, Box<Message>> {
        let issuers = lock(&self.issuers);
        let issuer = issuers.get(context).ok_or(CredentialMessage::NoOfflineCertificate)?;
        let certificate = issuer.certificate.clone()?;
        certificate.check_validity(now).map_err(|error| CredentialMessage::Certificate { files: None, error })?;
        Ok(Signer { host: self.pacing.environment.qr_host(), context: issuer.context.clone(), certificate })
    }
}

impl ContextClient {
    fn automatic_signer(&self) -> Option<Signer> {
        let context = self.context_id();
        let is_due = self.has_just_found_ksef_down()
            && lock(&self.process.issuers).get(context).is_some_and(|issuer| issuer.is_automatic);
        is_due.then(|| self.process.signer(context, self.process.store.wall()).ok())?
    }

    /// Issues what was already waiting when the breaker opened. Returns only if the store fails.
    pub(crate) async fn issue_while_down(&self, lease: &Lease) -> StoreError {
        loop {
            match self.issue_some(lease).await {
                Ok(0) => tokio::time::sleep(POLL_INTERVAL).await,
                Ok(invoices) => {
                    tracing::info!(context = %lease.context(), invoices, "issued offline, since KSeF is down")
                }
                Err(error) => return error,
            }
        }
    }

    pub(crate) async fn issue_some(&self, lease: &Lease) -> Result<usize, StoreError> {
        let Some(signer) = self.automatic_signer() else { return Ok(0) };
        let waiting = self.process.store.offline_candidates(lease.context(), SIGNED_AT_ONCE).await?;
        let count = waiting.len();
        if count > 0 {
            let link = move |invoice: InvoiceRecord| (invoice.key, signer.link(&invoice.seller, invoice.hash));
            let links: Vec<(InvoiceKey, String)> =
                self.process.compute(move || waiting.into_iter().map(link).collect()).await;
            self.process.store.issue_offline(lease, links).await?;
        }
        Ok(count)
    }
}
