//! Delivering a batch: pack, open, upload, and record the intent before closing.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use sluza_domain::session::batch;
use sluza_domain::session::batch::{AfterFailedClose, AfterFailedDelivery};
use sluza_domain::{CallFailure, CallMessage, InvoiceKey, Outcome, Phase, Recovery, Session};
use sluza_invoice::Hash;
use sluza_ksef::sessions::{self, PartUpload};
use sluza_ksef::{Package, PackageBuilder, SessionKey};

use super::form_code;
use crate::client::{CallError, Halt};
use crate::filing::Filing;

/// Invoices are read from the store up to this many bytes at a time.
const CHUNK_BYTES: usize = 4_000_000;
const CHUNK_INVOICES: usize = 256;
/// Reading makes a second copy, and so does encrypting a part.
const COPIES: usize = 2;
const LARGEST_PART_BYTES: usize = 8_000_000;
const PARALLEL_UPLOADS: usize = 4;

fn temporary_file_error(error: io::Error) -> CallError {
    CallError::transient(CallMessage::NoTemporaryFile { cause: error.to_string() })
}

impl Filing<'_> {
    /// Takes a batch in `Packing` or `Open` as far as its first close.
    pub(super) async fn deliver(self, session: &Session) -> Result<(), Halt> {
        let mut session = session.clone();
        let failure = match self.open_and_upload(&mut session).await {
            // An invoice of it was cancelled, and the rest went back to the queue.
            Ok(()) if !self.store.intend_to_close(self.lease, session.id).await? => return Ok(()),
            Ok(()) => {
                session.schedule = self.timing().at_once(Duration::ZERO);
                session.phase = Phase::Closing;

                return self.close_batch(&session).await;
            }
            Err(error) => error.unless_halt()?,
        };
        self.client.waits.note_failure(Some(*failure.message()));
        match batch::after_failed_delivery(&session, &failure) {
            AfterFailedDelivery::Retry => {
                self.save_session(&session, session.phase, self.timing().retry(session.schedule.waited), Vec::new())
                    .await
            }
            AfterFailedDelivery::Abandon => {
                let timing = self.timing();
                let attempts = self.store.open_attempts(session.id, &[Outcome::Packed]).await?;
                let updates = batch::abandon(&session, attempts, &failure, timing);
                self.save_session(&session, Phase::Final, session.schedule, updates).await?;
                self.block_context(&failure).await
            }
        }
    }

    async fn open_and_upload(self, session: &mut Session) -> Result<(), CallError> {
        let members = self.store.batch_members(session.id).await?;
        if members.is_empty() {
            return Err(CallFailure::BatchUnusable(CallMessage::BatchDissolved).into());
        }
        if session.opened_by.as_ref().is_some_and(|opener| !self.client.has_credential(opener)) {
            return Err(CallFailure::BatchUnusable(CallMessage::BatchOfAnotherCredential).into());
        }
        if session.phase == Phase::Open {
            return self.upload_again(session, members).await;
        }
        if members.len() > self.client.current_limits().await?.batch_size() {
            return Err(CallFailure::BatchUnusable(CallMessage::BatchTooLarge).into());
        }
        let package = self.pack(session, members).await?;
        let key = SessionKey(session.secret);
        let opened = self
            .client
            .call_with_key(&key, |wrapped| {
                sessions::open_batch(form_code(session.form), wrapped, &package, session.is_offline)
            })
            .await?;

        let uploads = serde_json::to_string(&opened.part_upload_requests).expect("uploads are plain data");
        let hash = Hash(package.digest().0);
        if !self
            .store
            .open_batch(
                self.lease,
                session.id,
                (opened.reference_number.clone(), self.client.credential_id.clone()),
                hash,
                uploads.clone(),
            )
            .await?
        {
            return Err(CallFailure::BatchUnusable(CallMessage::BatchDissolved).into());
        }
        session.phase = Phase::Open;
        session.reference = opened.reference_number;
        session.opened_by = Some(self.client.credential_id.clone());
        session.package_hash = Some(hash);
        session.uploads = Some(uploads);
        self.upload(&package, opened.part_upload_requests).await
    }

    /// Closes a batch whose intent to close is recorded. However that goes, its status is read next.
    pub(super) async fn close_batch(self, session: &Session) -> Result<(), Halt> {
        let Err(error) = self.call_about(session, &sessions::close_batch(&session.reference)).await else {
            return self
                .save_session(session, Phase::Closed, batch::first_poll(session, self.timing()), Vec::new())
                .await;
        };
        let failure = error.unless_halt()?;
        match batch::after_failed_close(&failure) {
            AfterFailedClose::UploadAgain => {
                // If this fails too, KSeF cancels the session in the end, and the invoices are sent again.
                if let Err(error) = self.upload_again(session, self.store.batch_members(session.id).await?).await {
                    error.unless_halt()?;
                }
            }
            AfterFailedClose::OutcomeUnknown => self.count(Recovery::CloseChecked),
            AfterFailedClose::NotClosed => {}
        }
        self.poll_later(session, session.phase, Some(&failure)).await
    }

    async fn pack(self, session: &Session, members: Vec<(InvoiceKey, usize)>) -> Result<Arc<Package>, CallError> {
        let process = &self.client.process;
        let mut builder = PackageBuilder::new(session.format);
        let total_bytes: usize = members.iter().map(|(_, size)| size).sum();
        let mut left = members.into_iter().peekable();
        while left.peek().is_some() {
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            while let Some((key, size)) = left.next_if(|_| bytes < CHUNK_BYTES && chunk.len() < CHUNK_INVOICES) {
                chunk.push(key);
                bytes += size;
            }
            let _room = process.memory.reserve(COPIES * bytes).await;
            let documents = match self.store.intact_documents(chunk).await? {
                Ok(documents) => documents,
                Err(changed) => {
                    self.store.block_changed(self.lease, changed).await?;
                    return Err(CallFailure::BatchUnusable(CallMessage::BatchDissolved).into());
                }
            };
            let add = move || documents.iter().try_for_each(|document| builder.add(document)).map(|()| builder);
            builder = process.compute(add).await.map_err(temporary_file_error)?;
        }
        let key = SessionKey(session.secret);
        let _room = process.memory.reserve(COPIES * total_bytes.min(LARGEST_PART_BYTES)).await;
        process.compute(move || builder.seal(key)).await.map(Arc::new).map_err(temporary_file_error)
    }

    async fn upload_again(self, session: &Session, members: Vec<(InvoiceKey, usize)>) -> Result<(), CallError> {
        let package = self.pack(session, members).await?;
        let uploads = session.uploads.as_deref().and_then(|json| serde_json::from_str(json).ok());
        let Some(uploads) = uploads.filter(|_| session.package_hash == Some(Hash(package.digest().0))) else {
            return Err(CallFailure::BatchUnusable(CallMessage::BatchNotRebuilt).into());
        };
        self.count(Recovery::UploadedAgain);
        self.upload(&package, uploads).await
    }

    async fn upload(self, package: &Arc<Package>, uploads: Vec<PartUpload>) -> Result<(), CallError> {
        stream::iter(uploads)
            .map(|upload| self.upload_part(package, upload))
            .buffer_unordered(PARALLEL_UPLOADS)
            .try_collect()
            .await
    }

    async fn upload_part(self, package: &Arc<Package>, upload: PartUpload) -> Result<(), CallError> {
        let (process, ordinal) = (&self.client.process, upload.ordinal_number);
        let size = package.part_size(ordinal).ok_or(CallFailure::BatchUnusable(CallMessage::BatchPartUnknown))?;
        let _room = process.memory.reserve(COPIES * size).await;
        let package = package.clone();
        let part = process.compute(move || package.part(ordinal)).await.map_err(temporary_file_error)?;
        let mut tries = 0;
        while let Err(failure) = process.ksef.upload(&upload, part.clone()).await {
            tries += 1;
            let delay = batch::after_failed_upload(&failure, tries)?;
            tracing::info!(context = %self.lease.context(), %failure, "an upload failed");
            self.count(Recovery::UploadedAgain);
            self.client.sleep(delay).await?;
        }
        Ok(())
    }
}
