//! Asking for a certificate. The key and the request are durable before anything is sent, so any process can go on.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use sluza_domain::tenants::{Action, Enrolment, EnrolmentStep};
use sluza_domain::{ContextId, CredentialMessage, Message, TenantMessage};
use sluza_engine::{Credential, Login};
use sluza_ksef::Certificate;
use sluza_ksef::certificates::{self, CertificateType, EnrolmentStatus};
use tokio::time::Instant;

use super::{CALL_TIMEOUT, CertificateOwner, call, failed, refused};
use crate::error::{AppError, Result};
use crate::{App, Caller};

const FIRST_POLL: Duration = Duration::from_millis(500);
/// KSeF allows 120 calls an hour to each of these routes.
const SLOWEST_POLL: Duration = Duration::from_secs(40);

pub struct CertificateRequest {
    pub holder: CertificateOwner,
    pub kind: CertificateType,
    /// Where the key and the certificate are written. Without it they replace the stored context's own.
    pub folder: Option<PathBuf>,
    pub wait: Duration,
    /// Every node renews, so a renewal gives way to a request that has just ended.
    pub is_renewal: bool,
}

pub struct Issued {
    pub certificate: Arc<Certificate>,
    /// The certificate's file and its key's, unless both are in the store.
    pub files: Option<(PathBuf, PathBuf)>,
}

/// Only its owner may read the file, and it appears whole or not at all.
fn write_private(file: &Path, text: &str) -> std::io::Result<()> {
    let folder = file.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(file).map(drop).map_err(|failure| failure.error)
}

impl App {
    /// Goes on with the context's open request of this type, if it has one. The inner error is the request's name,
    /// if it is still open when the wait ends.
    pub async fn request_certificate(
        &self,
        caller: &Caller,
        request: &CertificateRequest,
    ) -> Result<std::result::Result<Issued, String>> {
        caller.check_may_manage()?;
        let (id, login) = self.login_of(caller, &request.holder)?;
        let enrolment = match self.store.enrolment(&id, request.kind).await? {
            Some(open) if open.finished_at.is_none() => open,
            Some(last) if request.is_renewal && last.delays_renewal(self.now()) => {
                return Err(refused(TenantMessage::ChangedMeanwhile));
            }
            last => self.begin_enrolment(caller, (&id, &login), request, last).await?,
        };
        match self.follow_enrolment(caller, &login, enrolment.clone(), request.wait).await {
            Ok(Err(_)) if enrolment.is_overdue(self.now()) => {
                self.give_up(&enrolment, TenantMessage::CertificateOverdue.into()).await
            }
            Err(error @ AppError::Refused(_)) if enrolment.is_overdue(self.now()) => {
                self.store.finish_enrolment(&enrolment, None).await?;
                Err(error)
            }
            outcome => outcome,
        }
    }

    async fn follow_enrolment(
        &self,
        caller: &Caller,
        login: &Login,
        mut enrolment: Enrolment,
        wait: Duration,
    ) -> Result<std::result::Result<Issued, String>> {
        let (deadline, mut delay) = (Instant::now() + wait, FIRST_POLL);
        loop {
            if let Some(serial) = self.advance(login, &enrolment).await? {
                return self.collect(caller, login, &enrolment, &serial).await.map(Ok);
            }
            if Instant::now() + delay > deadline {
                return Ok(Err(enrolment.name));
            }
            tokio::time::sleep(delay).await;
            delay = (delay * 2).min(SLOWEST_POLL);
            let current = self.store.enrolment(&enrolment.context, enrolment.kind).await?;
            enrolment = current.filter(|own| own.name == enrolment.name).unwrap_or(enrolment);
        }
    }

    async fn begin_enrolment(
        &self,
        caller: &Caller,
        (id, login): (&ContextId, &Login),
        CertificateRequest { holder, kind, folder, .. }: &CertificateRequest,
        last: Option<Enrolment>,
    ) -> Result<Enrolment> {
        let has_token = self.credentials.load().get(id).is_some_and(|own| matches!(own.login, Credential::Token(_)));
        if has_token && holder.login.is_none() {
            return Err(refused(TenantMessage::CertificateNeedsSignature));
        }
        if folder.is_none() && !self.directory.load().is_stored(id) {
            return Err(AppError::bad_request(TenantMessage::CertificateNeedsFolder));
        }
        let keyring = folder.is_none().then(|| self.keyring()).transpose()?;
        if !call(login, &certificates::may_request()).await? {
            return Err(refused(TenantMessage::CertificateLimitReached));
        }
        let (key, signing_request) = call(login, &certificates::subject()).await?.new_key_and_request();
        let name = format!("sluza-{}-{:012x}", <&str>::from(kind), rand::random::<u64>() >> 16);
        let key_file =
            folder.as_ref().map(|folder| std::path::absolute(folder.join(&name).with_extension("key"))).transpose()?;
        key_file.iter().try_for_each(|file| write_private(file, key.expose_secret()))?;
        let (purpose, key_purpose) = Enrolment::purposes(*kind);
        let enrolment = Enrolment {
            context: id.clone(),
            kind: *kind,
            name,
            signing_request,
            key_file: key_file.map(|file| file.display().to_string()),
            replaces_version: self.store.secret(id, purpose).await?.map_or(0, |secret| secret.version),
            begun_at: self.now(),
            sent_at: None,
            reference: None,
            finished_at: None,
        };
        let sealed = keyring.map(|keyring| keyring.seal(id, key_purpose, 1, &key));
        let entry = caller.did(Action::CertificateRequested).in_context(id).about(&enrolment.name);
        match self.store.begin_enrolment(enrolment.clone(), last.map(|last| last.name), sealed, entry).await? {
            true => Ok(enrolment),
            false => Err(refused(TenantMessage::ChangedMeanwhile)),
        }
    }

    /// Takes one step, and returns the serial number once the certificate is issued.
    async fn advance(&self, login: &Login, enrolment: &Enrolment) -> Result<Option<String>> {
        match enrolment.next_step(self.store.now()) {
            EnrolmentStep::Send => self.send(login, enrolment).await.map(|()| None),
            EnrolmentStep::AskStatus(reference) => match call(login, &certificates::status(reference)).await? {
                EnrolmentStatus::Pending => Ok(None),
                EnrolmentStatus::Issued { serial } => Ok(Some(serial)),
                EnrolmentStatus::Failed { text } => self.give_up(enrolment, Message::Text(text).into()).await,
            },
            EnrolmentStep::Search { may_send_again } => {
                let listing = call(login, &certificates::list(Some(&enrolment.name), 0)).await?;
                let found = listing.certificates.into_iter().find(|own| own.name == enrolment.name);
                if found.is_none() && may_send_again {
                    self.send(login, enrolment).await?;
                }
                Ok(found.map(|own| own.serial))
            }
        }
    }

    async fn send(&self, login: &Login, enrolment: &Enrolment) -> Result<()> {
        if !self.store.claim_enrolment(enrolment).await? {
            return Ok(());
        }
        match login.call(&certificates::enrol(&enrolment.name, enrolment.kind, &enrolment.signing_request)).await {
            Ok(reference) => Ok(self.store.note_enrolment_sent(enrolment, Some(reference)).await?),
            Err(failure) if failure.may_have_arrived() => Ok(()),
            Err(failure) if failure.is_refusal() => self.give_up(enrolment, failure.message()).await,
            Err(failure) => {
                self.store.note_enrolment_sent(enrolment, None).await?;
                Err(failed(&failure))
            }
        }
    }

    async fn give_up<T>(&self, enrolment: &Enrolment, last: Box<Message>) -> Result<T> {
        self.store.finish_enrolment(enrolment, None).await?;
        Err(refused(TenantMessage::CertificateNotIssued { last }))
    }

    async fn key_of(&self, enrolment: &Enrolment) -> Result<SecretString> {
        if let Some(file) = &enrolment.key_file {
            return Ok(tokio::fs::read_to_string(file).await?.into());
        }
        let sealed = self.store.secret(&enrolment.context, Enrolment::purposes(enrolment.kind).1).await?;
        self.open_secret(&sealed.ok_or_else(|| refused(TenantMessage::ChangedMeanwhile))?)
    }

    /// Fetches the certificate, and puts it in its place. A login is switched only after the new one has worked.
    async fn collect(&self, caller: &Caller, login: &Login, enrolment: &Enrolment, serial: &str) -> Result<Issued> {
        let unusable = |why: Box<Message>| refused(TenantMessage::CertificateUnusable { serial: serial.into(), why });
        let (der, key) = (call(login, &certificates::retrieve(serial)).await?, self.key_of(enrolment).await?);
        let certificate = Certificate::read(&der, Some(key.expose_secret().as_bytes()), None);
        let certificate = Arc::new(
            certificate.map_err(|error| unusable(CredentialMessage::Certificate { files: None, error }.into()))?,
        );
        if let Some(key_file) = enrolment.key_file.as_ref().map(PathBuf::from) {
            write_private(&key_file.with_extension("crt"), &certificate.to_pem())?;
            self.store.finish_enrolment(enrolment, None).await?;
            return Ok(Issued { certificate, files: Some((key_file.with_extension("crt"), key_file)) });
        }
        let id = &enrolment.context;
        if enrolment.kind == CertificateType::Authentication {
            self.login_with(id, certificate.clone())?.check(CALL_TIMEOUT).await.result.map_err(unusable)?;
        }
        let purpose = Enrolment::purposes(enrolment.kind).0;
        let sealed = self.keyring()?.seal(id, purpose, enrolment.replaces_version + 1, &certificate.to_pem_with_key());
        let entry = caller.did(Action::CertificateInstalled).in_context(id).about(serial);
        let has_switched = self.store.finish_enrolment(enrolment, Some((sealed, entry))).await?;
        self.refresh_contexts().await?;
        // Another process may have installed it first.
        let is_in_use = || self.engine.certificates().iter().any(|(context, own)| context == id && *own == certificate);
        match has_switched || is_in_use() {
            true => Ok(Issued { certificate, files: None }),
            false => Err(unusable(TenantMessage::CredentialReplacedMeanwhile.into())),
        }
    }
}
