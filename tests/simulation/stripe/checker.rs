//! For each customer, what KSeF holds adds up to what Stripe billed, or an alert names the difference.
//!
//! KSeF's side is read from the sandbox, and Stripe's from the account. Sluza gives only its alerts, and the
//! invoices that they name.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sluza_domain::alerts::{AlertCondition, AlertKind};
use sluza_domain::{InvoiceRecord, ReasonCode, State};
use sluza_sandbox::Sandbox;

use super::Choices;
use super::account::{Account, CUSTOMERS};

struct Held {
    ksef_number: String,
    number: String,
    issued_on: String,
    buyer: String,
    gross: i64,
    /// The KSeF number of the invoice that it corrects.
    corrects: Option<String>,
}

pub(super) struct Outcome<'a> {
    pub(super) account: &'a Account,
    pub(super) choices: Choices,
    pub(super) sandbox: &'a Sandbox,
    pub(super) alerts: Vec<AlertCondition>,
    pub(super) records: Vec<InvoiceRecord>,
}

fn in_zloty(grosze: i64) -> String {
    format!("{}.{:02} PLN", grosze / 100, grosze % 100)
}

fn held(sandbox: &Sandbox) -> Vec<Held> {
    let read = |ksef_number: String| {
        let xml = String::from_utf8(sandbox.document(&ksef_number).unwrap().into()).unwrap();
        let document = roxmltree::Document::parse(&xml).unwrap();
        // The buyer's NIP comes after the seller's.
        let text = |name: &str| Some(document.descendants().rfind(|node| node.has_tag_name(name))?.text()?.to_owned());
        Held {
            ksef_number,
            number: text("P_2").unwrap(),
            issued_on: text("P_1").unwrap(),
            buyer: text("NIP").unwrap(),
            gross: text("P_15").unwrap().replace('.', "").parse().unwrap(),
            corrects: text("NrKSeFFaKorygowanej"),
        }
    };
    let filed = sandbox.ledger().invoices.into_iter().filter(|entry| entry.status == 200);
    filed.map(|entry| read(entry.ksef_number.unwrap())).collect()
}

impl Outcome<'_> {
    fn causes(&self, kind: AlertKind) -> BTreeSet<&str> {
        self.alerts.iter().filter(|alert| alert.kind == kind).map(|alert| alert.cause.as_str()).collect()
    }

    /// The KSeF numbers of the invoices that alerts of this kind name.
    fn named(&self, kind: AlertKind) -> BTreeSet<&str> {
        let records = self.records.iter().filter(|record| self.causes(kind).contains(record.id.as_str()));
        records.map(|record| record.ksef_number.as_deref().unwrap()).collect()
    }

    /// By customer, how much more KSeF holds than Stripe billed, according to the alerts.
    fn named_differences(&self, held: &[Held], breaches: &mut Vec<String>) -> BTreeMap<String, i64> {
        let mut differences: BTreeMap<String, i64> = BTreeMap::new();
        let (voided, credits) =
            (self.named(AlertKind::FiledInvoiceVoided), self.named(AlertKind::CreditOfVoidedInvoice));
        for Held { ksef_number, buyer, gross, corrects, .. } in held {
            let is_void =
                [Some(ksef_number), corrects.as_ref()].into_iter().flatten().any(|own| voided.contains(&**own));
            let times = i64::from(is_void) - i64::from(credits.contains(&**ksef_number));
            *differences.entry(buyer.clone()).or_default() += times * gross;
        }
        for record in self.records.iter().filter(|record| State::UNFILED.contains(&record.state)) {
            let (source_id, reason) = (record.source_id.as_deref().unwrap(), record.reason.as_ref());
            let invoice = self.account.invoices.iter().find(|own| source_id.split(':').next() == Some(&own.id));
            let code =
                reason.map(|own| own.code).filter(|code| self.causes(AlertKind::InvoiceBlocked).contains(code.name()));
            let names = |amount: i64| reason.unwrap().message.to_stored().contains(&in_zloty(amount));
            let (invoice, unfiled) = match (invoice, code) {
                (Some(invoice), Some(ReasonCode::NegativeTotal)) => (invoice, invoice.total()),
                (Some(invoice), Some(ReasonCode::OriginalVoided)) if names(-invoice.credit()) => {
                    (invoice, invoice.credit())
                }
                _ => {
                    breaches.push(format!("unfinished: {source_id} is {} as {reason:?}", record.state));
                    continue;
                }
            };
            *differences.entry(invoice.customer.into()).or_default() -= unfiled;
        }
        differences
    }

    pub(super) fn breaches(&self) -> Vec<String> {
        let (held, mut breaches) = (held(self.sandbox), Vec::new());
        let named = self.named_differences(&held, &mut breaches);
        let waits = |invoice: &super::account::Invoice| self.choices.files_when_paid && invoice.is_checkout;
        for customer in CUSTOMERS {
            let own = self.account.invoices.iter().filter(|invoice| invoice.customer == customer);
            let billed: i64 = own.filter(|own| !waits(own) || own.paid_at.is_some()).map(|own| own.billed()).sum();
            let in_ksef: i64 = held.iter().filter(|own| own.buyer == customer).map(|own| own.gross).sum();
            let named = named.get(customer).copied().unwrap_or_default();
            if in_ksef - billed != named {
                breaches.push(format!(
                    "sums differ: {customer} was billed {billed}, KSeF has {in_ksef}, alerts name {named}"
                ));
            }
        }

        let refunded = self.account.invoices.iter().filter(|invoice| invoice.refunded_without_note() > 0);
        let refunds: Vec<String> =
            refunded.map(|own| format!("{} {}", own.id, in_zloty(own.refunded_without_note()))).collect();
        let reported = self.causes(AlertKind::RefundNotCorrected);
        if reported != refunds.iter().map(String::as_str).collect() {
            breaches.push(format!("refunds differ: {refunds:?} were made, and {reported:?} are reported"));
        }

        let numbered = |number: String| held.iter().find(move |own| own.number == number);
        for (index, invoice) in self.account.invoices.iter().enumerate() {
            let day = |at: i64| sluza_invoice::in_warsaw(Timestamp::from_second(at).unwrap()).date().to_string();
            let filed_on = numbered(format!("A-{index}")).map(|own| own.issued_on.clone());
            if waits(invoice) && filed_on != invoice.paid_at.map(day) {
                breaches.push(format!("not dated by its payment: {} has {filed_on:?}", invoice.id));
            }
            let is_bad_debt = invoice.was_uncollectible && !invoice.is_revised;
            let may_be_zeroed =
                invoice.is_void() && (self.choices.has_operator_acted || (self.choices.corrects_voids && !is_bad_debt));
            if !may_be_zeroed && numbered(format!("A-{index}-ANUL")).is_some() {
                breaches.push(format!("zeroed without leave: {}", invoice.id));
            }
            let record = self.records.iter().find(|record| record.source_id.as_ref() == Some(&invoice.id)).unwrap();
            if may_be_zeroed && self.causes(AlertKind::FiledInvoiceVoided).contains(record.id.as_str()) {
                breaches.push(format!("not zeroed: {}", invoice.id));
            }
        }
        if self.sandbox.ledger().duplicates > 0 {
            breaches.push("KSeF saw a duplicate".into());
        }
        breaches
    }
}
