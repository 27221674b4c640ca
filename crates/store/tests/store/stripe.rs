//! Objects from Stripe: races between their events and their conversion, and what is reported of them.

use std::time::Duration;

use jiff::civil::date;
use sluza_domain::alerts::StripeProblems;
use sluza_domain::invoice::references::Basis;
use sluza_domain::tenants::Action;
use sluza_domain::{InvoiceRecord, Reason, ReasonCode, State, StripeMessage};
use sluza_invoice::sample::{self, Sample};
use sluza_invoice::{Invoice, warsaw_midnight};
use sluza_store::{DraftResult, NewDraft, NewRefund, Settlement, SourceUpdate, Store};

use crate::database::{CONTEXT, Database, submission};

const VOID: SourceUpdate = SourceUpdate { is_void: true, is_issued_elsewhere: false, paid_at: None };
const NO_NEWS: SourceUpdate = SourceUpdate { is_void: false, is_issued_elsewhere: false, paid_at: None };

fn draft(source_id: &str, credited: Option<&str>, covered: i64) -> NewDraft {
    NewDraft {
        id: source_id.into(),
        context: CONTEXT.into(),
        source_id: source_id.into(),
        number: source_id.into(),
        issued_on: date(2026, 2, 2),
        json: b"{}".into(),
        credited: credited.map(Into::into),
        covered,
    }
}

fn document(number: &str, corrects: Option<&str>) -> Invoice {
    sample::read(Sample { seller: CONTEXT, number, issued_on: date(2026, 2, 2), net: 1, corrects }.to_xml())
}

fn converted(number: &str, corrects: Option<&str>) -> Settlement {
    DraftResult::Converted(document(number, corrects), "link".into()).into()
}

async fn add(store: &Store, new: NewDraft, news: SourceUpdate) -> InvoiceRecord {
    store.add_source(new, news, false).await.unwrap().unwrap()
}

async fn state(store: &Store, id: &str) -> State {
    store.invoice(id).await.unwrap().unwrap().state
}

async fn correct_by_hand(store: &Store, number: &str, original: &str) {
    let mut new = submission(CONTEXT, number, number);
    new.invoice = document(number, Some(original));
    store.enqueue(vec![new]).await.unwrap();
}

pub(crate) async fn problems(store: &Store) -> Vec<String> {
    let found = store.stripe_problems(|units, currency| format!("{units} {currency}")).await.unwrap();
    let mut all: Vec<String> = found.voided.iter().map(|(_, id)| format!("void {id}")).collect();
    all.extend(found.voided_elsewhere.iter().map(|(_, id)| format!("void elsewhere {id}")));
    all.extend(found.credits_of_voided.iter().map(|(_, id)| format!("credit {id}")));
    all.extend(found.refunds.iter().map(|refund| format!("{} {}", refund.source_id, refund.amount)));
    all.extend(found.refused_write_backs.iter().map(|(_, answer, count)| format!("{count} × {answer}")));
    all.sort();
    all
}

pub(crate) async fn a_result_is_not_stored_if_what_it_was_worked_out_from_has_changed(database: Database) {
    let (store, context) = (database.open().await, CONTEXT.into());
    let invoice = add(&store, draft("in_1", None, 0), NO_NEWS).await;
    let skip = |code: ReasonCode| DraftResult::Skipped(Reason::new(code, StripeMessage::Unpaid), None);
    let seen = vec![("in_1".to_owned(), Some(store.source(&context, "in_1").await.unwrap().unwrap().status))];
    let paid = SourceUpdate { paid_at: Some(warsaw_midnight(date(2026, 2, 9))), ..NO_NEWS };
    add(&store, draft("in_1", None, 0), paid).await;
    store.settle_draft(&invoice, Settlement { seen, ..skip(ReasonCode::Unpaid).into() }).await.unwrap();
    assert_eq!(store.claim_source(vec![context.clone()], State::Waiting).await.unwrap().unwrap().source_id, "in_1");

    store.settle_draft(&invoice, skip(ReasonCode::Unpaid).into()).await.unwrap();
    store.block_unpaid(&invoice, Reason::new(ReasonCode::Unpaid, StripeMessage::Unpaid)).await.unwrap();
    assert_eq!(state(&store, "in_1").await, State::Blocked);
    assert_eq!(add(&store, draft("in_1", None, 0), paid).await.state, State::Waiting);

    let note = add(&store, draft("cn_1", Some("in_1"), 0), NO_NEWS).await;
    store.settle_draft(&note, skip(ReasonCode::OriginalSkipped).into()).await.unwrap();
    let credits = vec![draft("in_1:credit", Some("in_0"), 0)];
    store.settle_draft(&invoice, Settlement { credits, ..converted("in_1", None) }).await.unwrap();
    assert_eq!([state(&store, "cn_1").await, state(&store, "in_1:credit").await], [State::Waiting; 2]);
    assert_eq!(store.derived_invoices(vec![invoice.key, note.key]).await.unwrap().len(), 1);

    let basis = Some(Basis { seller: CONTEXT.into(), number: "in_1".into(), corrections: Vec::new() });
    correct_by_hand(&store, "by hand", "in_1").await;
    store.settle_draft(&note, Settlement { basis, ..converted("cn_1", Some("in_1")) }).await.unwrap();
    assert_eq!(state(&store, "cn_1").await, State::Waiting);
    add(&store, draft("in_1", None, 0), VOID).await;
    assert_eq!([state(&store, "in_1").await, state(&store, "in_1:credit").await], [State::Cancelled; 2]);
}

pub(crate) async fn a_void_is_reported_until_one_reversal_takes_it_back(database: Database) {
    let (store, context) = (database.open().await, CONTEXT.into());
    let objects =
        [("in_1", None), ("cn_1", Some("in_1")), ("in_2", None), ("in_2:credit", Some("in_1")), ("in_3", None)];
    for (id, credited) in objects {
        let stored = add(&store, draft(id, credited, 0), NO_NEWS).await;
        store.settle_draft(&stored, converted(id, credited)).await.unwrap();
    }
    database.execute("UPDATE invoices SET state = 'accepted'").await;
    for id in ["in_1", "cn_1", "in_3"] {
        store.void_source(&context, id).await.unwrap();
    }
    assert_eq!(problems(&store).await, ["credit in_2:credit", "void cn_1", "void in_1", "void in_3"]);

    let reverse = async |of: &str, id: &str, is_asked: bool| {
        let asked = is_asked.then(|| crate::tenants::entry(Action::VoidCorrected));
        store.add_reversal(&context, of, id.into(), asked).await.unwrap()
    };
    let first = reverse("in_1", "first", false).await.unwrap();
    for (of, is_asked) in [("in_1", false), ("in_1", true), ("cn_1", true), ("in_2", true)] {
        assert_eq!(reverse(of, "needless", is_asked).await, None, "{of}");
    }
    database.clock.advance(Duration::from_secs(1));
    correct_by_hand(&store, "KOR/2", "in_2").await;
    correct_by_hand(&store, "KOR/3", "in_3").await;
    assert_eq!(problems(&store).await, [""; 0]);

    store.cancel(&first, "anna").await.unwrap();
    assert_eq!(problems(&store).await, ["void cn_1", "void in_1"]);
    assert_eq!(store.reversible_parts(&context, "in_1", false).await.unwrap(), ["in_1"]);
    assert_eq!(reverse("in_1", "unasked", false).await, None, "an event that comes again does not undo a cancellation");
    assert_eq!(reverse("in_1", "second", true).await.unwrap().number, "in_1-ANUL");

    assert_eq!(reverse("in_3", "unasked", false).await, None);
    assert!(reverse("in_3", "what is left", true).await.is_some());
    store.void_source(&context, "in_2").await.unwrap();
    database.clock.advance(sluza_domain::invoice::sources::REVERSED_UNASKED_WITHIN);
    assert_eq!(reverse("in_2", "late", false).await, None);
    assert!(reverse("in_2", "late", true).await.is_some());

    add(&store, draft("in_old", None, 0), SourceUpdate { is_issued_elsewhere: true, ..VOID }).await;
    assert_eq!(problems(&store).await, ["void elsewhere in_old"]);
    database.clock.advance(Duration::from_secs(1));
    correct_by_hand(&store, "KOR/4", "in_old").await;
    let filed = store.invoice("in_1").await.unwrap().unwrap();
    for token in ["first", "second"] {
        assert_eq!(store.keep_pdf_token(&filed, token.into()).await.unwrap(), "first");
    }
    for id in ["in_2", "in_3"] {
        store.stop_write_back(&store.invoice(id).await.unwrap().unwrap(), format!("404: No such {id}")).await.unwrap();
    }
    assert_eq!(problems(&store).await, ["2 × 404: No such in_2"]);
    store.resume_write_backs(&context).await.unwrap();
    assert_eq!(problems(&store).await, [""; 0]);
}

pub(crate) async fn refund(store: &Store, charge: &str, source_id: &str, amount: i64) {
    let (charge, source_id) = (charge.into(), source_id.into());
    let refund = NewRefund { context: CONTEXT.into(), charge, source_id, currency: "pln".into(), amount };
    store.note_refund(refund, false).await.unwrap();
}

pub(crate) async fn a_refund_is_reported_by_what_no_credit_note_covers(database: Database) {
    let store = database.open().await;
    let consumers = add(&store, draft("in_2", None, 0), NO_NEWS).await;
    let skip = DraftResult::Skipped(Reason::new(ReasonCode::Consumer, StripeMessage::Consumer), None);
    store.settle_draft(&consumers, skip.into()).await.unwrap();
    for (charge, invoice, amount) in
        [("ch_1", "in_1", 500), ("ch_1", "in_1", 200), ("ch_2", "in_1", 40), ("ch_3", "in_2", 9)]
    {
        refund(&store, charge, invoice, amount).await;
    }
    assert_eq!(problems(&store).await, [""; 0], "its credit note may still come");
    database.clock.advance(StripeProblems::CREDIT_NOTE_DELAY);
    assert_eq!(problems(&store).await, ["in_1 540 pln"]);
    add(&store, draft("cn_1", Some("in_1"), 500), NO_NEWS).await;
    assert_eq!(problems(&store).await, ["in_1 40 pln"]);
    database.clock.advance(StripeProblems::MAX_AGE);
    assert_eq!(problems(&store).await, [""; 0]);
}
