//! Comparing one context's month as Sluza filed it with what KSeF holds.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use jiff::civil::Date;

use super::{Archived, Completeness, Gap, InvoiceMetadata, Role, Sums};
use crate::{ContextId, InvoiceId, InvoiceRecord, KsefNumber, State};

/// More are counted, but not named.
const MAX_NAMED: usize = 1_000;
/// KSeF stores an invoice a little after it has accepted it, and sync goes by that later time.
const STORAGE_DELAY: SignedDuration = SignedDuration::from_mins(10);

/// From the most to the least serious. Its name is the `code` that programs see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Discrepancy {
    NotFiledBySluza,
    NotInKsef,
    HashDiffers,
    StoredBytesChanged,
    Unfinished,
    /// A file that the inbox refused. Its month may not be known, so it counts in every month.
    FileRefused,
    UpoMissing,
    /// It is accepted, and sync has not come far enough to confirm that.
    NotSyncedYet,
}

/// An invoice or a file that needs a look. It has no `Debug`, since it has an invoice's number.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Named {
    /// Of the invoice in Sluza, if it was submitted here.
    pub id: Option<InvoiceId>,
    pub number: Option<String>,
    pub ksef_number: Option<KsefNumber>,
    pub issued_on: Option<Date>,
    pub state: Option<State>,
}

#[derive(Default)]
pub struct Findings {
    pub count: usize,
    pub named: Vec<Named>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// Nothing is wrong so far, but sync has not come far enough to say more.
    Incomplete,
    NeedsAttention,
}

pub struct Verification {
    pub context: ContextId,
    /// Its first day.
    pub month: Date,
    /// Of the sales.
    pub completeness: Completeness,
    /// What Sluza has filed, from the stored bytes.
    pub filed: Sums,
    /// KSeF's sales, and what else it holds that Sluza filed, from its own metadata.
    pub held: Sums,
    /// How many invoices have the same KSeF number and hash on both sides.
    pub matched: usize,
    pub findings: BTreeMap<Discrepancy, Findings>,
}

impl From<&InvoiceRecord> for Named {
    fn from(invoice: &InvoiceRecord) -> Self {
        let InvoiceRecord { id, number, ksef_number, issued_on, state, .. } = invoice.clone();
        Self { id: Some(id), number: Some(number), ksef_number, issued_on: Some(issued_on), state: Some(state) }
    }
}

impl From<&InvoiceMetadata> for Named {
    fn from(invoice: &InvoiceMetadata) -> Self {
        let (number, ksef_number) = (invoice.number.clone(), Some(invoice.ksef_number.clone()));
        Self { number, ksef_number, issued_on: Some(invoice.issued_on), ..Self::default() }
    }
}

/// What the store has about an invoice that was submitted to Sluza.
pub struct OwnInvoice {
    pub record: InvoiceRecord,
    /// Whether its bytes still have its hash. A draft has no bytes to compare.
    pub is_intact: bool,
    pub has_stored_upo: bool,
    pub archived: Option<Archived>,
}

impl OwnInvoice {
    /// `completeness` is that of the role in which the context has the invoice.
    fn discrepancies(&self, completeness: &Completeness) -> impl Iterator<Item = Discrepancy> {
        let record = &self.record;
        let is_accepted = record.state == State::Accepted;
        let stored_by = record.accepted_at.unwrap_or(record.created_at) + STORAGE_DELAY;
        let is_covered = completeness.gap.is_none() && completeness.up_to.is_some_and(|up_to| up_to > stored_by);
        let against_ksef = match &self.archived {
            _ if !is_accepted => None,
            Some(held) if held.metadata.hash == record.hash => None,
            // Its bytes were damaged on their way from KSeF, and sync fetches them again.
            Some(held) if held.metadata.needs_repair => Some(Discrepancy::NotSyncedYet),
            Some(_) => Some(Discrepancy::HashDiffers),
            None if is_covered => Some(Discrepancy::NotInKsef),
            None => Some(Discrepancy::NotSyncedYet),
        };
        let own = [
            (!self.is_intact).then_some(Discrepancy::StoredBytesChanged),
            (State::UNFILED.contains(&record.state) || record.is_unresolved).then_some(Discrepancy::Unfinished),
            (is_accepted && !self.has_stored_upo).then_some(Discrepancy::UpoMissing),
        ];
        own.into_iter().chain([against_ksef]).flatten()
    }
}

impl Verification {
    pub fn new(context: ContextId, month: Date, mut completeness: Completeness, today: Date) -> Self {
        if completeness.is_period_open && today > month.last_of_month() {
            completeness.gap.get_or_insert(Gap::Behind);
        }
        let (filed, held) = (Sums::default(), Sums::default());
        Self { context, month, completeness, filed, held, matched: 0, findings: BTreeMap::new() }
    }

    pub fn note(&mut self, discrepancy: Discrepancy, named: Named) {
        let findings = self.findings.entry(discrepancy).or_default();
        findings.count += 1;
        findings.named.extend((findings.named.len() < MAX_NAMED).then_some(named));
    }

    /// `filed` describes it if it is accepted. An invoice that the context has issued for another seller, such as a
    /// self-billed one, is not among its sales, and is confirmed by the sync of its other roles.
    pub fn add_own(&mut self, own: &OwnInvoice, filed: Option<&InvoiceMetadata>, of_all_roles: &Completeness) {
        let is_sale = own.record.seller == self.context.nip();
        let found = Vec::from_iter(own.discrepancies(if is_sale { &self.completeness } else { of_all_roles }));
        found.into_iter().for_each(|discrepancy| self.note(discrepancy, Named::from(&own.record)));
        filed.into_iter().for_each(|filed| self.filed.add_invoice(Role::Seller, filed));
        if let Some(held) = &own.archived {
            self.matched += usize::from(held.metadata.hash == own.record.hash);
            if !held.roles.contains(&Role::Seller) {
                self.held.add_invoice(Role::Seller, &held.metadata);
            }
        }
    }

    /// `is_own` says whether Sluza has filed it, or is filing it.
    pub fn add_archived(&mut self, entry: &Archived, is_own: bool, is_intact: bool) {
        let is_sale = entry.roles.contains(&Role::Seller);
        if is_sale {
            self.held.add_invoice(Role::Seller, &entry.metadata);
        }
        let found = [(is_sale && !is_own, Discrepancy::NotFiledBySluza), (!is_intact, Discrepancy::StoredBytesChanged)];
        for (_, discrepancy) in found.into_iter().filter(|(is_found, _)| *is_found) {
            self.note(discrepancy, Named::from(&entry.metadata));
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self.findings.keys().next() {
            Some(Discrepancy::NotSyncedYet) => Verdict::Incomplete,
            Some(_) => Verdict::NeedsAttention,
            None if self.completeness.gap.is_some() => Verdict::Incomplete,
            None => Verdict::Ok,
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::invoice::record;

    #[test]
    fn a_month_that_has_ended_is_confirmed_only_if_sync_has_seen_its_end() {
        let open = Completeness { up_to: None, gap: None, place: None, is_period_open: true };
        let (first, last) = (jiff::civil::date(2026, 11, 1), jiff::civil::date(2026, 11, 30));
        let verdict = |today: Date| Verification::new("a".into(), first, open.clone(), today).verdict();
        assert_eq!([last, last.tomorrow().unwrap()].map(verdict), [Verdict::Ok, Verdict::Incomplete]);
    }

    #[test]
    fn an_accepted_invoice_is_missing_only_if_sync_has_come_past_it() {
        let record = record("id", State::Accepted);
        let own = OwnInvoice { record, is_intact: true, has_stored_upo: true, archived: None };
        for (minutes, gap, expected) in [
            (11, None, Discrepancy::NotInKsef),
            (9, None, Discrepancy::NotSyncedYet),
            (11, Some(Gap::Rescanning), Discrepancy::NotSyncedYet),
        ] {
            let up_to = Some(Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minutes));
            let completeness = Completeness { up_to, gap, place: None, is_period_open: false };
            assert_eq!(Vec::from_iter(own.discrepancies(&completeness)), [expected]);
        }
    }
}
