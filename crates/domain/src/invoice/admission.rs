//! Whether a submitted invoice is new, a repeat or a conflict. At most one invoice holds each number.

use sluza_invoice::Invoice;

use super::{Routing, replacement};
use crate::{
    ConflictAdvice, InvoiceChange, InvoiceId, InvoiceRecord, Mode, Reason, ReasonCode, RequestMessage, State,
    StripeMessage, Submission, SubmitOptions,
};

/// Sending the same bytes again resumes an invoice that is blocked for one of these, since the
/// sender has probably fixed the credential or the context.
const RESUMED_BY_A_REPEAT: [ReasonCode; 3] =
    [ReasonCode::LoginFailed, ReasonCode::Forbidden, ReasonCode::OriginalBlocked];

/// The stored invoices that decide whether a number is free.
#[derive(Default)]
pub struct Related {
    /// Those with the same seller, type, number and issuer. Drafts from Stripe hold no number and are left out.
    pub same_number: Vec<InvoiceRecord>,
    /// For each id in [`chains_to_read`], the first invoice of its chain and all technical corrections of that one.
    pub chains: Vec<InvoiceRecord>,
}

#[derive(Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "a verdict is applied at once, and never kept")]
pub enum Verdict {
    /// Store it as a new invoice. A technical correction comes with its original.
    Insert {
        original: Option<InvoiceRecord>,
    },
    /// The bytes return to their old row, so that no session ever sees one hash from two invoices.
    Resubmit {
        stored: InvoiceRecord,
        original: Option<InvoiceRecord>,
    },
    /// It is a repeat of the stored invoice.
    Repeat {
        stored: InvoiceRecord,
        effects: RepeatEffects,
    },
    Conflict {
        holder: InvoiceRecord,
    },
    KeyTaken {
        first: InvoiceRecord,
    },
    Refuse(Reason),
}

/// What a repeat changes in the stored invoice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RepeatEffects {
    pub resumes: bool,
    /// It gets the submission's context and mode, unless it is in a session.
    pub reroutes: bool,
    pub becomes_offline: bool,
}

/// The invoices whose chains of technical corrections belong in [`Related::chains`].
pub fn chains_to_read<'a>(same_number: &'a [InvoiceRecord], replaces: Option<&'a InvoiceId>) -> Vec<&'a InvoiceId> {
    let freed_offline = same_number.iter().filter(|other| other.is_offline && other.state.frees_number());
    freed_offline.map(|other| &other.id).chain(replaces).collect()
}

/// Judges a submission whose idempotency key `first` came with. `None` leaves it to [`by_number`].
pub fn by_idempotency_key(Submission { options, invoice, .. }: &Submission, first: InvoiceRecord) -> Option<Verdict> {
    let is_same_bytes = first.hash == invoice.hash;
    // A technical correction may come under its original's key, and takes the key over.
    if options.replaces.is_some() && first.state.frees_number() && !is_same_bytes {
        return None;
    }
    if (&first.number, &first.kind, first.seller.as_str()) != (&invoice.number, &invoice.kind, invoice.seller.as_str())
    {
        return Some(Verdict::KeyTaken { first });
    }
    let becomes_offline = is_same_bytes && options.is_offline && !first.is_offline && !first.is_draft;
    Some(Verdict::Repeat { stored: first, effects: RepeatEffects { becomes_offline, ..RepeatEffects::default() } })
}

pub fn by_number(submission: &Submission, related: &Related) -> Verdict {
    let Submission { options, invoice, .. } = submission;
    let (holder, original) = match &options.replaces {
        None => (related.holder(invoice, |stored| options.may_change(stored)), None),
        Some(named) => match replacement::original(named, submission, related) {
            Ok(original) => (related.current_holder(), Some(original.clone())),
            Err(message) => return Verdict::Refuse(Reason::new(ReasonCode::NotReplaceable, message)),
        },
    };
    match holder.cloned() {
        Some(holder) if !holder.is_same_as(invoice) => Verdict::Conflict { holder },
        Some(stored) if options.may_change(&stored) => {
            let resumes = stored.reason_code().is_some_and(|code| RESUMED_BY_A_REPEAT.contains(&code));
            let reroutes = resumes || stored.state == State::Queued;
            // Code II is signed over the submitted bytes.
            let is_same_xml = stored.hash == invoice.hash && !stored.is_draft;
            let becomes_offline = is_same_xml && options.is_offline && !stored.is_offline;
            Verdict::Repeat { stored, effects: RepeatEffects { resumes, reroutes, becomes_offline } }
        }
        Some(stored) => Verdict::Repeat { stored, effects: RepeatEffects::default() },
        None => {
            match related
                .same_number
                .iter()
                .filter(|other| !other.is_draft)
                .find(|other| other.hash == invoice.hash && options.may_change(other))
            {
                Some(stored) => Verdict::Resubmit { stored: stored.clone(), original },
                None => Verdict::Insert { original },
            }
        }
    }
}

/// What happens to a draft that has been converted to `invoice`. It follows the same rule as a
/// submission, but has a row of its own and so cannot return to an earlier one.
pub fn of_converted_draft(invoice: &Invoice, related: &Related) -> InvoiceChange {
    match related.holder(invoice, |_| false) {
        None => InvoiceChange::Convert,
        Some(holder) => {
            let message = StripeMessage::NumberTaken { id: holder.id.clone() };
            InvoiceChange::Block(Reason::new(ReasonCode::NumberConflict, message))
        }
    }
}

/// No session may see one hash from two invoices. If another row had these bytes, only a new batch is safe.
pub fn mode_of_converted_draft(Submission { options, invoice, .. }: &Submission, related: &Related) -> Mode {
    if related.same_number.iter().any(|other| other.hash == invoice.hash) { Mode::Batch } else { options.mode }
}

/// The kinds of session for a stored invoice that is submitted again.
pub fn routing_of_repeat(options: &SubmitOptions, stored: &InvoiceRecord) -> Routing {
    // KSeF takes a technical correction only online, whatever the repeat asks for.
    if stored.replaces.is_some() { Routing::ONLINE } else { options.routing() }
}

/// The reason for a conflict with `holder`, with the advice that fits its state.
pub fn conflict_reason(holder: &InvoiceRecord, only_creation_time_differs: bool) -> Reason {
    let advice = match holder.state {
        State::Rejected if holder.is_offline => ConflictAdvice::SendAsTechnicalCorrection,
        State::Rejected | State::Cancelled => ConflictAdvice::SendAgain,
        _ if only_creation_time_differs => ConflictAdvice::SameInvoiceExportedTwice,
        State::Queued | State::Blocked if !holder.is_offline => ConflictAdvice::RetryOrCancel,
        _ => ConflictAdvice::RenumberOrCorrect,
    };
    let InvoiceRecord { id, state, ksef_number, .. } = holder.clone();
    Reason::new(ReasonCode::NumberConflict, RequestMessage::NumberTakenBy { id, state, ksef_number, advice })
}

impl Related {
    pub(super) fn current_holder(&self) -> Option<&InvoiceRecord> {
        self.same_number.iter().find(|other| !other.state.frees_number())
    }

    /// The invoice that keeps an ordinary invoice from taking the number.
    fn holder(&self, invoice: &Invoice, may_change: impl Fn(&InvoiceRecord) -> bool) -> Option<&InvoiceRecord> {
        self.current_holder().or_else(|| replacement::offline_holder(invoice, self, may_change))
    }
}

#[cfg(test)]
mod tests {
    use sluza_invoice::Hash;
    use sluza_invoice::sample::{self, Sample};

    use super::*;
    use crate::Message;
    use crate::invoice::record;

    /// The bytes are those of the stored invoice with the id `bytes`, if there is one.
    fn submission(bytes: &str, replaces: Option<&str>) -> Submission {
        let issued_on = jiff::civil::date(2026, 2, 2);
        let sample = Sample { seller: "5265877635", number: "1", issued_on, net: 1, corrects: None };
        let invoice = Invoice { hash: Hash::of(bytes.as_bytes()), ..sample::read(sample.to_xml()) };
        let options =
            SubmitOptions { context: "5265877635".into(), replaces: replaces.map(Into::into), ..Default::default() };
        Submission { id: "new".into(), options, invoice, qr_invoice: String::new(), qr_certificate: None }
    }

    fn offline(id: &str, state: State, replaces: Option<&str>) -> InvoiceRecord {
        InvoiceRecord { is_offline: true, replaces: replaces.map(Into::into), ..record(id, state) }
    }

    fn related(stored: &[InvoiceRecord]) -> Related {
        Related { same_number: stored.to_vec(), chains: stored.to_vec() }
    }

    fn summary(verdict: Verdict) -> String {
        match verdict {
            Verdict::Insert { original: None } => "insert".into(),
            Verdict::Insert { original: Some(original) } => format!("replace {}", original.id),
            Verdict::Resubmit { stored, .. } => format!("resubmit {}", stored.id),
            Verdict::Repeat { stored, effects } if effects.resumes => format!("resume {}", stored.id),
            Verdict::Repeat { stored, effects } if effects.reroutes => format!("reroute {}", stored.id),
            Verdict::Repeat { stored, .. } => format!("repeat {}", stored.id),
            Verdict::Conflict { holder } => format!("conflict with {}", holder.id),
            Verdict::KeyTaken { .. } => "key taken".into(),
            Verdict::Refuse(reason) => format!("{:?}", reason.message),
        }
    }

    #[test]
    fn a_submission_is_judged_by_the_invoices_with_its_number() {
        let blocked =
            |code| InvoiceRecord { reason: Some(Reason::new(code, Message::default())), ..record("a", State::Blocked) };
        let elsewhere = |state| InvoiceRecord { context: "7010002139".into(), ..record("a", state) };
        let rejected = || offline("a", State::Rejected, None);
        let corrected = |state| vec![rejected(), offline("b", state, Some("a"))];
        for (stored, bytes, replaces, expected) in [
            (vec![], "a", None, "insert"),
            (vec![record("a", State::Accepted)], "a", None, "repeat a"),
            (vec![record("a", State::Accepted)], "x", None, "conflict with a"),
            (vec![record("a", State::Queued)], "a", None, "reroute a"),
            (vec![elsewhere(State::Queued)], "a", None, "repeat a"),
            (vec![blocked(ReasonCode::LoginFailed)], "a", None, "resume a"),
            (vec![blocked(ReasonCode::AttemptsExhausted)], "a", None, "repeat a"),
            (vec![record("a", State::Rejected)], "a", None, "resubmit a"),
            (vec![record("a", State::Cancelled)], "x", None, "insert"),
            (vec![elsewhere(State::Rejected)], "a", None, "insert"),
            (vec![rejected()], "x", None, "conflict with a"),
            (vec![rejected()], "a", None, "resubmit a"),
            (vec![rejected()], "x", Some("a"), "replace a"),
            (vec![rejected()], "a", Some("a"), "Request(ReplacementUnchanged)"),
            (vec![rejected()], "x", Some("z"), "Request(ReplacedNotFound)"),
            (vec![record("a", State::Rejected)], "x", Some("a"), "Request(ReplacedNotOffline)"),
            (corrected(State::Accepted), "x", Some("a"), "Request(ReplacedStillInForce)"),
            (corrected(State::Accepted), "b", Some("a"), "repeat b"),
            (corrected(State::Accepted), "a", None, "conflict with b"),
            (corrected(State::Rejected), "x", Some("b"), "replace a"),
        ] {
            assert_eq!(summary(by_number(&submission(bytes, replaces), &related(&stored))), expected);
        }
    }

    #[test]
    fn an_idempotency_key_returns_its_first_invoice_unless_that_is_replaced() {
        let other_number = InvoiceRecord { number: "2".into(), ..record("a", State::Accepted) };
        for (first, replaces, expected) in [
            (record("a", State::Rejected), None, Some("repeat a")),
            (other_number, None, Some("key taken")),
            (offline("a", State::Rejected, None), Some("a"), None),
        ] {
            assert_eq!(by_idempotency_key(&submission("x", replaces), first).map(summary).as_deref(), expected);
        }
    }

    #[test]
    fn a_draft_cannot_take_the_number_of_a_rejected_offline_invoice() {
        for (stored, bytes, converts) in [
            (vec![], "x", true),
            (vec![record("a", State::Rejected)], "x", true),
            (vec![record("a", State::Queued)], "x", false),
            (vec![offline("a", State::Rejected, None)], "x", false),
            (vec![offline("a", State::Rejected, None)], "a", false),
            (vec![offline("a", State::Cancelled, None)], "x", true),
        ] {
            let change = of_converted_draft(&submission(bytes, None).invoice, &related(&stored));
            assert_eq!(change == InvoiceChange::Convert, converts, "{stored:?}");
        }
    }
}
