//! A Stripe account as its seller and customers use it. It knows what it has billed, and nothing of Sluza.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

pub(super) const CUSTOMERS: [&str; 3] = ["7010002139", "9999999999", "7740001454"];

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Open,
    Paid,
    Uncollectible,
    Void,
}

#[derive(Clone)]
struct Line {
    net: i64,
    percent: i64,
    /// The index of the invoice whose unused time it credits.
    credits: Option<usize>,
}

pub(super) struct Invoice {
    pub(super) id: String,
    pub(super) customer: &'static str,
    pub(super) is_checkout: bool,
    pub(super) paid_at: Option<i64>,
    pub(super) was_uncollectible: bool,
    pub(super) is_revised: bool,
    status: Status,
    created: i64,
    lines: Vec<Line>,
    revises: Option<usize>,
    notes: Vec<Note>,
    refunded: i64,
}

struct Note {
    total: i64,
    is_after_payment: bool,
    is_void: bool,
    object: Value,
}

pub(super) struct Event {
    pub(super) at: Duration,
    pub(super) kind: &'static str,
    pub(super) object: Value,
}

pub(super) struct Account {
    pub(super) invoices: Vec<Invoice>,
    pub(super) events: Vec<Event>,
    is_basil: bool,
    start: i64,
    now: i64,
}

impl Line {
    fn vat(&self) -> i64 {
        (self.net * self.percent + 50 * self.net.signum()) / 100
    }

    fn gross(&self) -> i64 {
        self.net + self.vat()
    }
}

impl Invoice {
    pub(super) fn total(&self) -> i64 {
        self.lines.iter().map(Line::gross).sum()
    }

    pub(super) fn is_void(&self) -> bool {
        self.status == Status::Void
    }

    fn credited(&self, only_after_payment: bool) -> i64 {
        let notes = self.notes.iter().filter(|note| !note.is_void && (note.is_after_payment || !only_after_payment));
        notes.map(|note| note.total).sum()
    }

    pub(super) fn billed(&self) -> i64 {
        if self.is_void() { 0 } else { self.total() - self.credited(false) }
    }

    pub(super) fn refunded_without_note(&self) -> i64 {
        self.refunded - self.credited(true)
    }

    /// The negative sum of its credits for unused time.
    pub(super) fn credit(&self) -> i64 {
        self.lines.iter().filter(|line| line.credits.is_some()).map(Line::gross).sum()
    }
}

impl Account {
    pub(super) fn from_seed(rng: &mut StdRng, start: i64) -> Self {
        let mut account = Self { invoices: Vec::new(), events: Vec::new(), is_basil: rng.random(), start, now: start };
        for _ in 0..rng.random_range(15..60) {
            account.now += rng.random_range(1..9);
            account.step(rng);
        }
        account
    }

    /// Something happens to one of the latest invoices, if its status allows that.
    fn step(&mut self, rng: &mut StdRng) {
        let count = self.invoices.len();
        if count == 0 || rng.random_bool(0.2) {
            let lines = (0..rng.random_range(1..4)).map(|_| charge(rng)).collect();
            return self.finalize(CUSTOMERS.choose(rng).unwrap(), lines, rng.random_bool(0.4), None);
        }
        let index = rng.random_range(count.saturating_sub(4)..count);
        let Invoice { customer, status, is_checkout, lines, notes, .. } = &self.invoices[index];
        let (customer, is_checkout, left) = (*customer, *is_checkout, self.invoices[index].billed());
        let used = lines.iter().find(|line| line.credits.is_none()).cloned();
        let open_note = notes.iter().position(|note| !note.is_void && !note.is_after_payment);
        let is_unpaid = matches!(status, Status::Open | Status::Uncollectible);
        match (rng.random_range(0..10), *status) {
            (_, Status::Void) => {}
            (0 | 1, _) if is_unpaid => {
                (self.invoices[index].status, self.invoices[index].paid_at) = (Status::Paid, Some(self.now));
                self.announce("invoice.paid", index);
            }
            (2, _) if is_unpaid => self.void(index),
            (3, _) if is_unpaid && !is_checkout => {
                self.finalize(customer, vec![charge(rng)], false, Some(index));
                self.invoices[index].is_revised = true;
                self.void(index);
            }
            (4, Status::Open) if !is_checkout && open_note.is_none() => {
                (self.invoices[index].status, self.invoices[index].was_uncollectible) = (Status::Uncollectible, true);
                self.announce("invoice.marked_uncollectible", index);
            }
            (4 | 5, Status::Open) if open_note.is_some() => {
                let note = &mut self.invoices[index].notes[open_note.unwrap()];
                (note.is_void, note.object["status"]) = (true, json!("void"));
                let object = note.object.clone();
                self.emit("credit_note.voided", object);
            }
            (5..=7, _) if left > 0 => self.credit(rng, index, left),
            (0..=2, Status::Paid) if left > 0 => self.refund(index, rng.random_range(1..=left)),
            // Stripe changes no plan of a subscription that is still incomplete.
            (8 | 9, _) if used.is_some() && !(is_checkout && is_unpaid) => {
                let used = used.unwrap();
                let credit = Line { net: -rng.random_range(1..=used.net), credits: Some(index), ..used };
                let lines = [credit].into_iter().chain(rng.random_bool(0.8).then(|| charge(rng))).collect();
                self.finalize(customer, lines, false, None);
            }
            _ => {}
        }
    }

    fn emit(&mut self, kind: &'static str, object: Value) {
        self.events.push(Event { at: Duration::from_secs((self.now - self.start) as u64), kind, object });
    }

    fn announce(&mut self, kind: &'static str, index: usize) {
        self.emit(kind, self.invoice_object(index));
    }

    fn finalize(&mut self, customer: &'static str, lines: Vec<Line>, is_checkout: bool, revises: Option<usize>) {
        self.invoices.push(Invoice {
            id: format!("in_{}", self.invoices.len()),
            customer,
            is_checkout,
            paid_at: None,
            was_uncollectible: false,
            is_revised: false,
            status: Status::Open,
            created: self.now,
            lines,
            revises,
            notes: Vec::new(),
            refunded: 0,
        });
        self.announce("invoice.finalized", self.invoices.len() - 1);
    }

    fn void(&mut self, index: usize) {
        self.invoices[index].status = Status::Void;
        self.announce("invoice.voided", index);
    }

    /// A charge names its invoice only before basil, and the simulation has no Stripe API to ask.
    fn refund(&mut self, index: usize, amount: i64) {
        let invoice = &mut self.invoices[index];
        invoice.refunded += amount;
        let charge = json!({
            "id": format!("ch_{index}"), "object": "charge", "livemode": false, "currency": "pln",
            "invoice": invoice.id, "amount_refunded": invoice.refunded,
        });
        self.emit("charge.refunded", charge);
    }

    fn credit(&mut self, rng: &mut StdRng, index: usize, left: i64) {
        let invoice = &self.invoices[index];
        let amount = if rng.random_bool(0.3) { left } else { rng.random_range(1..=left) };
        let part = invoice.lines.iter().position(|line| line.net > 1 && line.gross() / 2 < left);
        let (lines, total) = match (rng.random_range(0..3), part) {
            (0, Some(place)) => {
                let half = Line { net: invoice.lines[place].net / 2, ..invoice.lines[place].clone() };
                let mut line = self.line_object(&half, "cnli".into());
                line["invoice_line_item"] = json!(format!("il_{index}_{place}"));
                (vec![line], half.gross())
            }
            (1, _) => (vec![json!({ "type": "custom_line_item", "amount": amount, "description": "Rabat" })], amount),
            _ => (Vec::new(), amount),
        };
        let (serial, is_after_payment) = (invoice.notes.len(), invoice.status == Status::Paid);
        let object = json!({
            "id": format!("cn_{index}_{serial}"), "object": "credit_note", "livemode": false, "status": "issued",
            "number": format!("A-{index}-CN-{serial}"), "invoice": invoice.id, "currency": "pln", "created": self.now,
            "type": if is_after_payment { "post_payment" } else { "pre_payment" }, "total": total,
            "lines": { "data": lines },
        });
        self.invoices[index].notes.push(Note { total, is_after_payment, is_void: false, object: object.clone() });
        self.emit("credit_note.created", object);
        if is_after_payment && rng.random_bool(0.7) {
            self.refund(index, total);
        }
    }

    fn line_object(&self, line: &Line, id: String) -> Value {
        let rate = format!("txr_{}", line.percent);
        let credited = line.credits.map(|index| json!({ "invoice": format!("in_{index}"), "invoice_line_items": [] }));
        let details = json!({ "credited_items": credited });
        let mut object = json!({ "id": id, "amount": line.net, "quantity": 1, "description": "Abonament" });
        if self.is_basil {
            let tax =
                json!({ "amount": line.vat(), "tax_behavior": "exclusive", "tax_rate_details": { "tax_rate": rate } });
            object["taxes"] = json!([tax]);
            object["parent"] = json!({ "subscription_item_details": { "proration_details": details } });
        } else {
            object["tax_amounts"] = json!([{ "amount": line.vat(), "inclusive": false, "tax_rate": rate }]);
            object["proration_details"] = details;
        }
        object
    }

    fn invoice_object(&self, index: usize) -> Value {
        let invoice = &self.invoices[index];
        let lines = invoice.lines.iter().enumerate();
        let lines: Vec<Value> =
            lines.map(|(place, line)| self.line_object(line, format!("il_{index}_{place}"))).collect();
        let rate =
            |percent: i64| json!({ "id": format!("txr_{percent}"), "object": "tax_rate", "percentage": percent });
        let status = ["open", "paid", "uncollectible", "void"][invoice.status as usize];
        json!({
            "id": invoice.id, "object": "invoice", "livemode": false, "number": format!("A-{index}"), "status": status,
            "currency": "pln", "created": invoice.created, "total": invoice.total(), "lines": { "data": lines },
            "billing_reason": if invoice.is_checkout { "subscription_create" } else { "subscription_cycle" },
            "collection_method": "charge_automatically", "default_tax_rates": [rate(23), rate(8)],
            "status_transitions": {
                "finalized_at": invoice.created, "paid_at": invoice.paid_at,
                "marked_uncollectible_at": invoice.was_uncollectible.then_some(invoice.created),
            },
            "from_invoice": invoice.revises.map(|old| json!({ "action": "revision", "invoice": format!("in_{old}") })),
            "latest_revision": invoice.is_revised.then_some("in_newer"),
            "customer_name": "Nabywca", "customer_tax_ids": [{ "type": "pl_nip", "value": invoice.customer }],
        })
    }
}

fn charge(rng: &mut StdRng) -> Line {
    Line { net: rng.random_range(100..50_000), percent: *[23, 23, 8].choose(rng).unwrap(), credits: None }
}
