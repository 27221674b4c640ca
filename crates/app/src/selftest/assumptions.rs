//! The checks of what the sandbox assumes where the ministry's documents are silent. See `docs/sandbox.md`.

use jiff::ToSpan;
use sluza_domain::{Mode, State};
use sluza_invoice::Form;
use sluza_ksef::sessions::{self, Issuance};
use sluza_ksef::test_identity::random_nip;
use sluza_ksef::{Digest, Failure};

use super::Outcome;
use super::filing::ONLINE;
use super::network::Damage;
use super::trial::{Trial, explain, ok, require, warning, words};

const ATTACHMENT: &str =
    "<Zalacznik><BlokDanych><MetaDane><ZKlucz>Test</ZKlucz><ZWartosc>1</ZWartosc></MetaDane></BlokDanych></Zalacznik>";

impl Trial {
    /// Sluza relies on each of these being a rejection, and the sandbox assumes which one.
    pub(super) async fn invoice_statuses(&self) -> Outcome {
        let session = self.open_session(Form::Fa3).await.map_err(explain)?;
        let xml = self.xml("SELFTEST/faulty");
        let in_two_days = format!("<P_1>{}", self.today.saturating_add(2.days()));
        let cases = [
            ("a file that is cut short", xml[..xml.find("<Fa>").unwrap_or_default()].to_owned(), None, 430),
            ("a wrong hash", xml.clone(), Some(Damage::WrongHash), 430),
            ("a date in the future", xml.replace(&format!("<P_1>{}", self.today), &in_two_days), None, 450),
            ("another seller", xml.replace(self.context.as_str(), &random_nip()), None, 410),
        ];
        let mut differences = Vec::new();
        for (case, xml, damage, assumed) in cases {
            self.network.seen().next = damage;
            match self.send(&session, xml.as_bytes(), Issuance::default()).await {
                Ok(row) if row.status.0 == assumed => {}
                Ok(row) => {
                    let detail = format!("{case} got status {} instead of {assumed} ({})", row.status.0, row.text);
                    require(row.status.is_rejection(), &detail)?;
                    differences.push(detail);
                }
                Err(failure) if failure.is_refusal() => {
                    differences.push(format!("{case} was refused at once ({})", explain(failure)))
                }
                Err(failure) => return Err(explain(failure)),
            }
        }
        match differences.is_empty() {
            true => ok("a broken file and a wrong hash get 430, a future date 450, and another seller 410"),
            false => warning(differences.join("; ")),
        }
    }

    pub(super) async fn refused_calls(&self) -> Outcome {
        let accepted = Digest(self.filed(ONLINE).await?.hash.0);
        let session = self.open_session(Form::Fa3).await.map_err(explain)?;
        let correction = Issuance { is_offline: true, corrected: Some(accepted) };
        let corrects_accepted =
            match self.send(&session, self.xml("SELFTEST/not-a-correction").as_bytes(), correction).await {
                Ok(row) => !row.status.is_rejection(),
                Err(failure) if failure.is_refusal() => false,
                Err(failure) => return Err(explain(failure)),
            };
        // The fence for an unknown outcome rests on this.
        self.call(&sessions::close_online(&session.reference)).await?;
        let late = self.send(&session, self.xml("SELFTEST/late").as_bytes(), Issuance::default()).await;
        require(late.is_err_and(|failure| failure.is_refusal()), "a closed session did not refuse a send")?;

        match (corrects_accepted, self.open_session(Form::Pef).await) {
            (true, _) => warning("KSeF took a technical correction of an accepted invoice"),
            (_, Ok(_)) => warning("a PEF session opened outside a Peppol provider's context"),
            (_, Err(failure)) if !failure.is_refusal() => Err(explain(failure)),
            _ => ok("KSeF refuses a send to a closed session, a technical correction of an accepted invoice, \
                 and a PEF session"),
        }
    }

    pub(super) async fn attachment(&self) -> Outcome {
        let xml = self.xml("SELFTEST/attachment").replace("</Fa>", &format!("</Fa>{ATTACHMENT}"));
        let invoice = self.file(xml, self.options(Mode::Batch)).await?;
        let why = invoice.reason.as_ref().map(words).unwrap_or_default();
        match invoice.state {
            State::Accepted => ok("an attachment was accepted without prior consent"),
            State::Rejected => {
                warning(format!("an attachment may need prior consent, which the sandbox does not ask for: {why}"))
            }
            state => Err(format!("the invoice is {state}: {why}")),
        }
    }

    pub(super) async fn link_with_token(&self) -> Outcome {
        let session = self.filed(ONLINE).await?.ksef_session.unwrap_or_default();
        let rows = self.call(&sessions::list(&session, sessions::Listing::All, None)).await?.invoices;
        let link = rows.into_iter().find_map(|row| row.upo).ok_or("the session's listing has no link to a UPO")?;
        self.client
            .download_upo(&link)
            .await
            .map_err(|failure| format!("the link to a UPO does not work: {failure}"))?;
        self.network.seen().next = Some(Damage::TokenOnLink);
        match self.client.download_upo(&link).await {
            Err(Failure::Foreign(401)) => ok("a link works without a token, and answers 401 to one"),
            Err(failure) => warning(format!("a link that is sent a token fails, but not with 401: {failure}")),
            Ok(_) => warning("a link also works with a token, which the sandbox refuses"),
        }
    }
}
