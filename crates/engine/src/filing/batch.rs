//! Delivering a batch: pack, open, upload, and record the intent before closing.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use sluza_invoice::Hash;
use sluza_ksef::sessions::{self, PartUpload};
use sluza_ksef::{ErrorCode, Failure, Package, PackageBuilder, SessionKey};
use sluza_store::{AttemptUpdate, InvoiceKey, OpenAttempt, Outcome, Phase, Session};

use super::{Filing, form_code, outcomes, reference};
use crate::Recovery;
use crate::client::{CallError, Halt};

/// Invoices are read from the store this many at a time, which bounds memory at about 100 MB.
const READ_CHUNK: usize = 32;
const PARALLEL_UPLOADS: usize = 4;
const UPLOAD_TRIES: u32 = 3;
/// A batch that keeps failing for this long is given up, well before KSeF would cancel it.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(8 * 60);

impl Filing<'_> {
    /// Takes a batch in `Packing` or `Open` as far as its first close.
    pub(super) async fn deliver(self, session: &Session) -> Result<(), Halt> {
        let mut session = session.clone();
        let error = match self.open_and_upload(&mut session).await {
            Ok(()) => {
                session.schedule = self.timing().at_once(Duration::ZERO);
                session.phase = Phase::Closing;
                self.save_session(&session, Phase::Closing, session.schedule, Vec::new()).await?;
                return self.close_batch(&session).await;
            }
            Err(error) => error.unless_halt()?,
        };
        let is_passing =
            error.failure().is_some_and(Failure::is_transient) || error.is(&[ErrorCode::UNKNOWN_PUBLIC_KEY]);
        self.client.waits.note_failure(Some(&error));
        if is_passing && session.schedule.waited < DELIVERY_TIMEOUT {
            return self
                .save_session(&session, session.phase, self.timing().retry(session.schedule.waited), Vec::new())
                .await;
        }
        self.abandon(&session, &error).await?;
        self.block_context(&error).await
    }

    async fn open_and_upload(self, session: &mut Session) -> Result<(), CallError> {
        let members = self.store.batch_members(session.id).await?;
        if session.phase == Phase::Open {
            return self.upload_again(session, members).await;
        }
        if members.len() > self.client.current_limits().await?.batch_size() {
            return Err(CallError::Unusable("it holds more invoices than KSeF allows in a session"));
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
        let (reference, hash) = (opened.reference_number.0, Hash(package.digest().0));
        if !self.store.open_batch(self.lease, session.id, reference.clone(), hash, uploads.clone()).await? {
            return Err(CallError::Unusable("its invoices were issued offline meanwhile"));
        }
        (session.phase, session.reference, session.package_hash, session.uploads) =
            (Phase::Open, Some(reference), Some(hash), Some(uploads));
        self.upload(&package, opened.part_upload_requests).await
    }

    /// Closes a batch whose intent to close is recorded. However that goes, its status is read next.
    pub(super) async fn close_batch(self, session: &Session) -> Result<(), Halt> {
        let Err(error) = self.client.call(&sessions::close_batch(&reference(session))).await else {
            let waited = if session.phase == Phase::Closing { Duration::ZERO } else { session.schedule.waited };
            return self.save_session(session, Phase::Closed, self.timing().poll(waited), Vec::new()).await;
        };
        let error = error.unless_halt()?;
        if error.is(&[ErrorCode::PART_MISSING, ErrorCode::WRONG_PART_SIZE]) {
            // If this fails too, KSeF cancels the session in the end, and the invoices are replayed.
            if let Err(error) = self.upload_again(session, self.store.batch_members(session.id).await?).await {
                error.unless_halt()?;
            }
        } else if error.failure().is_some_and(Failure::may_have_arrived) {
            self.count(Recovery::CloseChecked);
        }
        self.poll_later(session, session.phase, Some(&error)).await
    }

    async fn pack(self, session: &Session, members: Vec<InvoiceKey>) -> Result<Package, Halt> {
        let process = &self.client.process;
        let mut builder = PackageBuilder::default();
        for chunk in members.chunks(READ_CHUNK) {
            let documents = self.store.documents(chunk.to_vec()).await?;
            let add = move || {
                documents.iter().for_each(|document| builder.add(document));
                builder
            };
            builder = process.compute(add).await;
        }
        let key = SessionKey(session.secret);
        Ok(process.compute(move || builder.seal(&key)).await)
    }

    async fn upload_again(self, session: &Session, members: Vec<InvoiceKey>) -> Result<(), CallError> {
        let package = self.pack(session, members).await?;
        let uploads = session.uploads.as_deref().and_then(|json| serde_json::from_str(json).ok());
        let Some(uploads) = uploads.filter(|_| session.package_hash == Some(Hash(package.digest().0))) else {
            return Err(CallError::Unusable("its package cannot be rebuilt byte for byte"));
        };
        self.count(Recovery::UploadedAgain);
        self.upload(&package, uploads).await
    }

    async fn upload(self, package: &Package, uploads: Vec<PartUpload>) -> Result<(), CallError> {
        stream::iter(uploads)
            .map(|upload| self.upload_part(package, upload))
            .buffer_unordered(PARALLEL_UPLOADS)
            .try_collect()
            .await
    }

    async fn upload_part(self, package: &Package, upload: PartUpload) -> Result<(), CallError> {
        let part = package
            .part(upload.ordinal_number)
            .ok_or(CallError::Unusable("KSeF asked for a part that it does not have"))?;
        let mut tried = 0;
        loop {
            tried += 1;
            match self.client.process.ksef.upload(&upload, part.clone()).await {
                Ok(()) => return Ok(()),
                Err(Failure::Forbidden(_)) => return Err(CallError::Unusable("its upload link has expired")),
                Err(failure) if tried == UPLOAD_TRIES => return Err(failure.into()),
                Err(failure) => {
                    tracing::info!(context = self.lease.context(), %failure, "an upload failed");
                    self.count(Recovery::UploadedAgain);
                    self.client.sleep(Duration::from_millis(500) * tried).await?;
                }
            }
        }
    }

    /// Safe only before the intent to close is recorded: KSeF processes nothing of such a batch.
    async fn abandon(self, session: &Session, error: &CallError) -> Result<(), Halt> {
        let timing = self.timing();
        let unsent = |attempt: OpenAttempt| {
            let waited = attempt.invoice_waited + session.schedule.waited;
            let change = outcomes::not_delivered(error, waited, 0, timing);
            outcomes::explained(AttemptUpdate::new(attempt, Outcome::Unsent, change), error)
        };
        let steps = self.store.open_attempts(session.id, &[Outcome::Packed]).await?.into_iter().map(unsent).collect();
        self.save_session(session, Phase::Final, session.schedule, steps).await
    }
}
