//! What KSeF stores permanently, in the order of storage, and which of it a filter selects.

use std::time::Duration;

use bytes::Bytes;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::auth::Login;
use crate::crypto::sha256;
use crate::document::{self, FORMS, Facts, Form};
use crate::replies::{Problem, invalid};
use crate::world::World;
use crate::{Contract, Effect, Fault};

const MARK_LAG: Duration = Duration::from_millis(200);

pub(crate) struct Held {
    pub(crate) ksef_number: String,
    pub(crate) bytes: Bytes,
    facts: Facts,
    form: &'static Form,
    is_offline: bool,
    received_at: Timestamp,
    accepted_at: Timestamp,
    pub(crate) stored_at: Timestamp,
    /// Later than `stored_at` only by a fault.
    pub(crate) visible_at: Timestamp,
}

/// An invoice that is about to be held.
pub(crate) struct Arrival {
    pub(crate) bytes: Bytes,
    pub(crate) facts: Facts,
    pub(crate) form: &'static Form,
    pub(crate) is_offline: bool,
    pub(crate) received_at: Timestamp,
}

/// An invoice that KSeF holds, as the ledger shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Holding {
    pub ksef_number: String,
    pub hash: String,
    pub seller: String,
    pub buyer: Option<String>,
    pub stored_at: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Filter {
    pub(crate) subject_type: Subject,
    pub(crate) date_range: DateRange,
    ksef_number: Option<String>,
    invoice_number: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum Subject {
    #[serde(rename = "Subject1")]
    Seller,
    #[serde(rename = "Subject2")]
    Buyer,
    #[serde(rename = "Subject3")]
    Third,
    #[serde(rename = "SubjectAuthorized")]
    Authorized,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DateRange {
    pub(crate) date_type: DateType,
    from: Timestamp,
    to: Option<Timestamp>,
    restrict_to_permanent_storage_hwm_date: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum DateType {
    Issue,
    Invoicing,
    PermanentStorage,
}

/// Indexes into `held`, oldest first, and the mark if the filter is by storage date.
pub(crate) struct Selection {
    pub(crate) found: Vec<usize>,
    pub(crate) mark: Option<Timestamp>,
}

impl Held {
    pub(crate) fn has_role(&self, login: &Login, subject: Subject) -> bool {
        let nips = match subject {
            Subject::Seller => std::slice::from_ref(&self.facts.seller),
            Subject::Buyer => self.facts.buyer.as_slice(),
            Subject::Third => &self.facts.third_parties,
            Subject::Authorized => self.facts.authorized.as_slice(),
        };
        nips.iter().any(|nip| login.context.starts_with(nip))
    }

    fn date(&self, kind: DateType) -> Timestamp {
        match kind {
            DateType::Issue => TimeZone::UTC.to_timestamp(self.facts.issued_on.into()).unwrap_or_default(),
            DateType::Invoicing => self.received_at,
            DateType::PermanentStorage => self.stored_at,
        }
    }

    pub(crate) fn metadata(&self) -> Value {
        let Self { facts, form, .. } = self;
        let capitalised = |word: &str| {
            word.chars().take(1).chain(word.chars().skip(1).flat_map(char::to_lowercase)).collect::<String>()
        };
        let buyer = json!({ "type": if facts.buyer.is_some() { "Nip" } else { "None" }, "value": facts.buyer });
        json!({
            "ksefNumber": self.ksef_number,
            "invoiceNumber": facts.number,
            "issueDate": facts.issued_on,
            "invoicingDate": self.received_at,
            "acquisitionDate": self.accepted_at,
            "permanentStorageDate": self.stored_at,
            "seller": { "nip": facts.seller, "name": facts.seller_name },
            "buyer": { "identifier": buyer, "name": facts.buyer_name },
            "netAmount": ((facts.gross - facts.vat) * 100.0).round() / 100.0,
            "grossAmount": facts.gross,
            "vatAmount": (facts.vat_in_pln * 100.0).round() / 100.0,
            "currency": facts.currency,
            "invoicingMode": if self.is_offline { "Offline" } else { "Online" },
            "invoiceType": facts.kind.split('_').map(capitalised).collect::<String>(),
            "formCode": { "systemCode": form.system_code, "schemaVersion": form.schema_version, "value": form.value },
            "isSelfInvoicing": facts.is_self_billed,
            "hasAttachment": facts.has_attachment,
            "invoiceHash": sha256(&self.bytes),
        })
    }
}

impl World {
    /// Gives the invoice its KSeF number, and a storage time of its own.
    pub(crate) fn hold(&mut self, arrival: Arrival, fault: Option<&Fault>) -> String {
        let Arrival { bytes, facts, form, is_offline, received_at } = arrival;
        let struck = |effect: Effect| fault.filter(|fault| fault.effect == effect);
        let gap = Duration::from_micros(struck(Effect::SameInstant).is_none().into());
        let earliest = self.held.last().map_or(self.now, |last| last.stored_at + gap);
        let stored_at = earliest.max(self.now + self.config.storage_delay);
        let ksef_number = self.new_ksef_number(&facts.seller);
        self.by_ksef_number.insert(ksef_number.clone(), self.held.len());
        self.held.push(Held {
            ksef_number: ksef_number.clone(),
            bytes,
            facts,
            form,
            is_offline,
            received_at,
            accepted_at: self.now,
            stored_at,
            visible_at: stored_at + struck(Effect::BehindTheMark).map_or(Duration::ZERO, Fault::duration),
        });
        ksef_number
    }

    /// Holds an invoice that came through no session here, as a supplier's does. A malformed one is cut in half.
    pub(crate) fn plant(&mut self, mut bytes: Bytes, is_malformed: bool) -> Option<String> {
        let (form, facts) = FORMS.iter().find_map(|form| Some((form, document::read(&bytes, form).ok()?)))?;
        if is_malformed {
            bytes.truncate(bytes.len() / 2);
        }
        Some(self.hold(Arrival { bytes, facts, form, is_offline: false, received_at: self.now }, None))
    }

    pub(crate) fn held_as(&self, ksef_number: &str) -> Option<&Held> {
        self.by_ksef_number.get(ksef_number).map(|index| &self.held[*index])
    }

    pub(crate) fn holdings(&self) -> Vec<Holding> {
        let describe = |held: &Held| Holding {
            ksef_number: held.ksef_number.clone(),
            hash: sha256(&held.bytes),
            seller: held.facts.seller.clone(),
            buyer: held.facts.buyer.clone(),
            stored_at: held.stored_at,
        };
        self.held.iter().map(describe).collect()
    }

    /// `None` if the range starts after the mark that it is restricted to.
    pub(crate) fn select(&self, login: &Login, filter: &Filter) -> Result<Option<Selection>, Problem> {
        let Filter { date_range: DateRange { date_type, from, to, .. }, ksef_number, invoice_number, .. } = filter;
        let days = if self.config.contract == Contract::V2_6_1 { 89 } else { 100 };
        let to = to.unwrap_or(self.now);
        if to < *from || to.duration_since(*from) > SignedDuration::from_hours(days * 24) {
            return Err(invalid(format!("dateRange must run forwards, for at most {days} days")));
        }
        let mark = (*date_type == DateType::PermanentStorage).then(|| to.min(self.now - MARK_LAG));
        let to = mark.filter(|_| filter.date_range.restrict_to_permanent_storage_hwm_date == Some(true)).unwrap_or(to);
        let fits = |(_, held): &(usize, &Held)| {
            (*from..=to).contains(&held.date(*date_type))
                && held.visible_at <= self.now
                && held.has_role(login, filter.subject_type)
                && ksef_number.iter().all(|wanted| *wanted == held.ksef_number)
                && invoice_number.iter().all(|wanted| *wanted == held.facts.number)
        };
        let mut found: Vec<usize> = self.held.iter().enumerate().filter(fits).map(|(index, _)| index).collect();
        found.sort_by_key(|index| self.held[*index].date(*date_type));
        Ok((*from <= to).then_some(Selection { found, mark }))
    }
}
