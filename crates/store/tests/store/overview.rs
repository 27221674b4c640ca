//! Random histories, after each step of which the overview must agree with a plain model and with the lists.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sluza_domain::alerts::{Health, Overview, OverviewFacts, Presence, Unresolved};
use sluza_domain::tenants::Actor;
use sluza_domain::{
    Acceptance, Admission, AttemptUpdate, Filter, InvoiceChange, InvoiceRecord, Message, NewRefusal, Outcome, Page,
    Reason, ReasonCode, RefusalFilter, SessionId, State,
};
use sluza_invoice::{FileLabel, Form, Hash};
use sluza_limiter::Moment;
use sluza_store::{Lease, Store};
use strum::VariantArray;

use crate::database::{Database, submission};

const STEPS: usize = 60;

/// One context's history. It knows nothing of the store's columns.
struct History<'a> {
    store: &'a Store,
    lease: Lease,
    session: SessionId,
    random: StdRng,
    /// The numbers whose last invoice was rejected, or whose file was refused, with nothing done about it since.
    rejected: BTreeSet<String>,
    refused: BTreeSet<String>,
}

fn reason() -> Reason {
    Reason::new(ReasonCode::InvalidInvoice, Message::default())
}

impl History<'_> {
    fn in_context(&self) -> Filter {
        Filter { contexts: Some(vec![self.lease.context().clone()]), ..Filter::default() }
    }

    async fn invoices(&self) -> Vec<InvoiceRecord> {
        self.store.list(&self.in_context(), Page::ALL).await.unwrap()
    }

    async fn submit(&mut self, id: &str, number: String) {
        let mut new = submission(self.lease.context(), id, &number);
        // Half of the files have been sent before.
        if self.random.random() {
            new.invoice.hash = Hash::of(id.as_bytes());
        }
        if let [Admission::Queued(_)] = self.store.enqueue(vec![new]).await.unwrap()[..] {
            self.rejected.remove(&number);
            self.refused.remove(&number);
        }
    }

    async fn refuse(&mut self, id: String, number: String) {
        let context = self.lease.context();
        let label = FileLabel::from(&submission(context, &id, &number).invoice);
        let file = format!("{context}-{number}.xml");
        let new = NewRefusal { id, context: Some(context.clone()), file, label, reason: reason(), holder: None };
        self.store.add_refusals(vec![new]).await.unwrap();
        self.refused.insert(number);
    }

    /// Sends a queued invoice, or ends the attempts of those that are being sent.
    async fn work(&mut self, invoice: &InvoiceRecord) {
        if invoice.state == State::Queued {
            self.store.mark_in_flight(&self.lease, invoice.key, self.session).await.unwrap().unwrap();
            return;
        }
        for attempt in self.store.open_attempts(self.session, &[Outcome::InFlight]).await.unwrap() {
            let (outcome, change) = match self.random.random_range(0..4) {
                0 => (Outcome::Failed, InvoiceChange::Block(reason())),
                1 => (Outcome::Accepted, InvoiceChange::Accept(Acceptance::default())),
                _ => (Outcome::Rejected, InvoiceChange::Reject(reason())),
            };
            self.rejected.extend((outcome == Outcome::Rejected).then(|| attempt.invoice_number.clone()));
            self.store.record(&self.lease, vec![AttemptUpdate::new(attempt, outcome, change)]).await.unwrap();
        }
    }

    fn unresolved_refusals(&self) -> RefusalFilter {
        RefusalFilter { contexts: self.in_context().contexts, only_unresolved: true, ..RefusalFilter::default() }
    }

    async fn step(&mut self, id: String) {
        let (store, actor, invoices) = (self.store, Actor::new("anna", "api"), self.invoices().await);
        let number = self.random.random_range(0..3).to_string();
        let is_unfiled = |one: &&InvoiceRecord| State::UNFILED.contains(&one.state);
        let unfiled: Vec<&InvoiceRecord> = invoices.iter().filter(is_unfiled).collect();
        match (self.random.random_range(0..16), unfiled.choose(&mut self.random)) {
            (0, _) => self.refuse(id, number).await,
            (1 | 2, _) => {
                let refusals = store.refusals(&self.unresolved_refusals(), None, true, 99).await.unwrap();
                assert_eq!(store.dismiss_refusals(&refusals, &actor, "anna").await.unwrap(), self.refused.len());
                self.refused.clear();
            }
            (3 | 4, _) => {
                let chosen: Vec<InvoiceRecord> = invoices.iter().filter(|one| one.number == number).cloned().collect();
                let expected = usize::from(self.rejected.remove(&number));
                assert_eq!(store.dismiss_rejected(&chosen, &actor, "anna").await.unwrap(), expected);
            }
            (5, Some(invoice)) if invoice.state != State::Submitting => {
                drop(store.cancel(invoice, "anna").await.unwrap())
            }
            (6 | 7, Some(_)) => drop(store.retry(&invoices, None).await.unwrap()),
            (8..14, Some(invoice)) => self.work(invoice).await,
            _ => self.submit(&id, number).await,
        }
    }

    /// Says whether it is green.
    async fn check(&self) -> bool {
        let (store, context) = (self.store, self.lease.context());
        let mut backlog = store.backlog().await.unwrap();
        backlog.retain(|own| own == context);
        let facts = OverviewFacts { contexts: vec![context.clone()], backlog, ..OverviewFacts::default() };
        let Overview { total, contexts } = Overview::new(facts, |_| Presence::Active);
        let invoices = self.invoices().await;
        let is_all_done = self.rejected.is_empty()
            && self.refused.is_empty()
            && invoices.iter().all(|one| !State::UNFILED.contains(&one.state));
        assert_eq!(
            [total.health(), contexts[context].health()].map(|health| health == Health::Filed),
            [is_all_done; 2]
        );

        assert_eq!(total.count(&[Unresolved::Rejected]), self.rejected.len());
        assert_eq!(invoices.iter().filter(|one| one.is_unresolved).count(), self.rejected.len());
        assert_eq!(total.count(&[Unresolved::Refused]), self.refused.len());
        for group in Unresolved::VARIANTS {
            let listed = match group.state() {
                None => store.count_refusals(&self.unresolved_refusals(), 99).await,
                state => store.count(&Filter { state, only_unresolved: true, ..self.in_context() }, 99).await,
            };
            assert_eq!(total.count(&[*group]), listed.unwrap(), "{group:?}");
        }
        is_all_done
    }
}

pub(crate) async fn the_overview_is_green_only_if_nothing_is_unfiled_or_unheard(database: Database) {
    let (store, mut green) = (&database.open().await, 0);
    for seed in 0..8 {
        let context = format!("526587763{seed}");
        let first = crate::database::queue(store, &context, &context).await;
        let lease = store.claim(&first.context).await.unwrap().unwrap();
        let opened = (context.as_str().into(), "credential".into());
        store.add_online_session(&lease, Form::Fa3, opened, [0; 48], Moment(i64::MAX)).await.unwrap();
        let session = store.online_session(&first.context, Form::Fa3).await.unwrap().unwrap().id;
        store.cancel(&first, "anna").await.unwrap();
        let (random, rejected, refused) = (StdRng::seed_from_u64(seed), BTreeSet::new(), BTreeSet::new());
        let mut history = History { store, lease, session, random, rejected, refused };
        for step in 0..STEPS {
            history.step(format!("{seed}-{step}")).await;
            green += usize::from(history.check().await);
            // Nothing becomes resolved by growing old.
            database.clock.advance(std::time::Duration::from_secs(24 * 3600));
        }
    }
    assert!((20..8 * STEPS - 100).contains(&green), "both answers are tried: {green}");
}
