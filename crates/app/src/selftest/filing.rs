//! The checks of what filing relies on.

use std::time::Duration;

use sluza_domain::{InvoiceRecord, Mode, Outcome as AttemptOutcome, Recovery, State, SubmitOptions};
use sluza_engine::FoundUpo;
use sluza_invoice::Form;
use sluza_ksef::permissions::Permission;
use sluza_ksef::sessions::{self, Issuance, Listing};
use sluza_ksef::{Digest, Group, upo};
use strum::VariantArray;
use tokio::time::sleep;

use super::Outcome;
use super::network::Damage;
use super::trial::{
    KSEF_POLL_INTERVAL, POLL_INTERVAL, Trial, ended_as, explain, ok, require, store_failed, warning, words,
};

pub(super) const ONLINE: &str = "SELFTEST/online";
const BATCH: [&str; 3] = ["SELFTEST/batch/1", "SELFTEST/batch/2", "SELFTEST/batch/3"];
const TIMEOUT: Duration = Duration::from_secs(40);
/// Without it KSeF rejects an invoice, although Sluza's own checks without the XSD let it pass.
const REQUIRED_ELEMENT: &str = "<KodWaluty>PLN</KodWaluty>";

fn names(upo: &[u8], invoice: &InvoiceRecord) -> bool {
    let mut entries = upo::entries(upo).unwrap_or_default().into_iter();
    entries
        .any(|entry| entry.hash == Digest(invoice.hash.0) && Some(&entry.ksef_number) == invoice.ksef_number.as_ref())
}

impl Trial {
    pub(super) async fn login(&self) -> Outcome {
        self.engine.try_login(&self.context, TIMEOUT).await.result.map_err(|why| words(&*why))?;
        let route =
            if self.network.seen().has_rev2 { "the rev2 route" } else { "the original route, as rev2 is not there" };
        ok(format!("NIP {} logged in with a self-signed certificate; the status came from {route}", self.context))
    }

    pub(super) async fn permissions(&self) -> Outcome {
        let granted = self.engine.permissions(&self.context).await.map_err(|why| words(&*why))?;
        match Permission::VARIANTS.iter().find(|permission| !granted.contains(permission)) {
            Some(missing) => warning(format!("the owner's grants do not list {missing}, so `sluza doctor` would too")),
            None => ok("the owner's grants list InvoiceWrite, InvoiceRead and Introspection"),
        }
    }

    pub(super) async fn limits(&self) -> Outcome {
        let rates = self.call(&sluza_ksef::RateLimits::fetch()).await?;
        let sizes = self.call(&sluza_ksef::SessionSizes::fetch()).await?;
        let sends = rates.rate(Group::InvoiceSend).per_hour;
        ok(format!(
            "{sends} sends an hour, {} invoices in a batch, {} bytes in an invoice",
            sizes.batch, sizes.batch_invoice.plain
        ))
    }

    pub(super) async fn online_send(&self) -> Outcome {
        let invoice = ended_as(State::Accepted, self.file(self.xml(ONLINE), self.options(Mode::Online)).await?)?;
        ok(format!("accepted as {}", invoice.ksef_number.unwrap_or_default()))
    }

    pub(super) async fn invoice_upo(&self) -> Outcome {
        let invoice = self.filed(ONLINE).await?;
        loop {
            if let Ok(FoundUpo::Own(upo)) = self.engine.upo(&invoice, TIMEOUT).await {
                require(names(&upo, &invoice), "the UPO does not have the invoice's hash and KSeF number")?;
                return ok("it has the invoice's hash and KSeF number");
            }
            sleep(2 * KSEF_POLL_INTERVAL).await;
        }
    }

    pub(super) async fn batch(&self) -> Outcome {
        let invoices = self.file_all(BATCH.map(|number| self.xml(number)).into(), self.options(Mode::Batch)).await?;
        let first = invoices[0].key;
        invoices.into_iter().try_for_each(|invoice| ended_as(State::Accepted, invoice).map(drop))?;
        match &self.engine.store().attempts(first).await.map_err(store_failed)?[..] {
            [first, _, ..] => warning(format!(
                "accepted, but the first package failed: {}",
                first.detail.as_deref().map(words).unwrap_or_default()
            )),
            _ => ok(format!("{} invoices were accepted from one tar.gz", BATCH.len())),
        }
    }

    pub(super) async fn session_upo(&self) -> Outcome {
        loop {
            let invoice = self.filed(BATCH[0]).await?;
            if let Some(upo) = self.engine.store().session_upo(&invoice).await.map_err(store_failed)? {
                require(names(&upo, &invoice), "the UPO does not have the invoice's hash and KSeF number")?;
                return ok("it has the hash and the KSeF number of the batch's invoices");
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Nothing is sent again unless these add up.
    pub(super) async fn session_counts(&self) -> Outcome {
        let session = self.filed(BATCH[0]).await?.ksef_session.unwrap_or_default();
        let count = self.call(&sessions::status(&session)).await?.invoice_count;
        let listed = self.call(&sessions::list(&session, Listing::All, None)).await?.invoices.len();
        let detail = format!("the batch of {} has an invoiceCount of {count}, and lists {listed}", BATCH.len());
        require(count == BATCH.len() && listed == count, &detail).and(ok(detail))
    }

    pub(super) async fn duplicate(&self) -> Outcome {
        let xml = self.xml("SELFTEST/duplicate");
        let session = self.open_session(Form::Fa3).await.map_err(explain)?;
        let first = self.send(&session, xml.as_bytes(), Issuance::default()).await.map_err(explain)?;
        require(first.ksef_number.is_some(), format!("the first copy got status {}: {}", first.status.0, first.text))?;

        let invoice = ended_as(State::Accepted, self.file(xml, self.options(Mode::Online)).await?)?;
        let status =
            self.engine.store().attempts(invoice.key).await.map_err(store_failed)?.pop().and_then(|last| last.status);
        require(
            status == Some(440),
            format!("the second copy got status {} instead of 440", status.unwrap_or_default()),
        )?;
        require(invoice.ksef_number == first.ksef_number, "status 440 did not lead to the first copy's KSeF number")?;
        ok("the second copy got status 440, and Sluza took the first copy's KSeF number after comparing hashes")
    }

    /// Files an invoice whose send meets `damage`, and returns the outcomes of its attempts.
    async fn file_despite(&self, damage: Damage, number: &str) -> Result<Vec<AttemptOutcome>, String> {
        self.network.seen().next = Some(damage);
        let invoice = ended_as(State::Accepted, self.file(self.xml(number), self.options(Mode::Online)).await?)?;
        let attempts = self.engine.store().attempts(invoice.key).await.map_err(store_failed)?;
        require(attempts.iter().all(|attempt| attempt.status != Some(440)), "the invoice reached KSeF twice")?;
        Ok(attempts.into_iter().map(|attempt| attempt.outcome).collect())
    }

    pub(super) async fn lost_reply(&self) -> Outcome {
        let outcomes = self.file_despite(Damage::LoseReply, "SELFTEST/lost-reply").await?;
        let was_found = self.engine.recovery_counts().contains_key(&Recovery::SendFound);
        require(was_found && outcomes == [AttemptOutcome::Accepted], "the session's listing did not show the send")?;
        ok("the send was found by its hash in the session's listing, and was not repeated")
    }

    pub(super) async fn lost_request(&self) -> Outcome {
        let outcomes = self.file_despite(Damage::LoseRequest, "SELFTEST/lost-request").await?;
        require(
            outcomes == [AttemptOutcome::Failed, AttemptOutcome::Accepted],
            format!("its attempts ended as {outcomes:?}"),
        )?;
        ok("the closed session proved that the send had not arrived, and a second attempt filed it")
    }

    pub(super) async fn rejection(&self) -> Outcome {
        let xml = self.xml("SELFTEST/rejected").replace(REQUIRED_ELEMENT, "");
        let invoice = ended_as(State::Rejected, self.file(xml, self.options(Mode::Online)).await?)?;
        ok(invoice.reason.as_ref().map(words).unwrap_or_default())
    }

    fn offline(&self) -> SubmitOptions {
        SubmitOptions { is_offline: true, ..self.options(Mode::Online) }
    }

    pub(super) async fn offline_invoice(&self) -> Outcome {
        let invoice = ended_as(State::Accepted, self.file(self.xml("SELFTEST/offline"), self.offline()).await?)?;
        require(invoice.filed_offline == Some(true), "KSeF did not record it as offline")?;
        ok("KSeF accepted it and recorded it as offline")
    }

    pub(super) async fn technical_correction(&self) -> Outcome {
        let xml = self.xml("SELFTEST/corrected");
        let original = ended_as(State::Rejected, self.file(xml.replace(REQUIRED_ELEMENT, ""), self.offline()).await?)?;
        ended_as(
            State::Accepted,
            self.file(xml, SubmitOptions { replaces: Some(original.id), ..self.offline() }).await?,
        )?;
        ok("a rejected offline invoice was replaced by its technical correction")
    }
}
