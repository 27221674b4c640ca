//! Finding the invoice that a correction or a settlement names, in the store or in the archive.

use sluza_domain::invoice::references::{self, Basis, Own};
use sluza_domain::search::NumberSearch;
use sluza_domain::sync::{ArchiveFilter, Role};
use sluza_domain::{ContextId, InvoiceRecord, KsefNumber, Reason, ReasonCode, RequestMessage, State};
use sluza_invoice::issuing::{Filed, Reference};
use sluza_invoice::model::Document;
use sluza_invoice::{Content, JsonProblem, with_root};
use sluza_store::{Store, StoreError};

use super::on_checking_thread;
use crate::invoices::intact;

type Result<T> = std::result::Result<T, StoreError>;

/// Reading this much takes less time than waiting for another thread.
const READ_IN_PLACE_BYTES: usize = 20_000;

pub(crate) enum Found {
    Filed(Box<Filed>, Basis),
    /// `invoice` is the named one, or an earlier correction of it.
    Awaited {
        invoice: Box<InvoiceRecord>,
        seller: String,
        number: String,
    },
    Unusable(JsonProblem),
    Nothing,
}

impl Found {
    /// The named invoice's seller and number.
    pub(super) fn identity(&self) -> Option<(&str, &str)> {
        match self {
            Self::Filed(_, Basis { seller, number, .. }) | Self::Awaited { seller, number, .. } => {
                Some((seller, number))
            }
            Self::Unusable(_) | Self::Nothing => None,
        }
    }
}

pub(crate) fn reason_for(InvoiceRecord { id, number, state, .. }: &InvoiceRecord) -> Reason {
    let message = RequestMessage::AwaitsInvoice { id: id.clone(), number: number.clone(), state: *state };
    Reason::new(ReasonCode::NoOriginalNumber, message)
}

pub(crate) async fn read(xml: Vec<u8>) -> Option<Document> {
    let is_small = xml.len() <= READ_IN_PLACE_BYTES;
    let parse = move || with_root(&xml, Content::read);
    let parsed = if is_small { parse() } else { on_checking_thread(parse).await };
    match parsed {
        Ok(Ok((Content::Fa3(document), _))) => Some(*document),
        _ => None,
    }
}

async fn stored(store: &Store, context: &ContextId, reference: Reference<'_>) -> Result<Option<InvoiceRecord>> {
    let Some(name) = reference.id.or(reference.ksef_number).or(reference.number) else { return Ok(None) };
    let is_named = |invoice: &InvoiceRecord| match reference {
        Reference { id: Some(_), .. } => *invoice.id == *name,
        Reference { ksef_number: Some(_), .. } => invoice.ksef_number.as_deref() == Some(name),
        _ => {
            invoice.number == name
                && !invoice.kind.starts_with("KOR")
                && (invoice.kind == "ZAL" || !reference.is_advance)
        }
    };
    let found = store.find(name).await?.into_iter().filter(|invoice| invoice.context == *context && is_named(invoice));
    match found.max_by_key(|invoice| (references::is_in_force(invoice), invoice.key)) {
        Some(InvoiceRecord { is_offline: true, replaced_by: Some(id), .. }) => store.invoice(&id).await,
        found => Ok(found),
    }
}

async fn archived(
    store: &Store,
    context: &ContextId,
    reference: Reference<'_>,
) -> Result<Option<(KsefNumber, Option<Vec<u8>>)>> {
    let mut found = match reference {
        Reference { id: Some(_), .. } => Vec::new(),
        Reference { ksef_number: Some(number), .. } => store.archived(number).await?,
        Reference { number, .. } => {
            let contexts = Some(vec![context.clone()]);
            let filter = ArchiveFilter {
                contexts,
                role: Some(Role::Seller),
                number: number.map(|number| NumberSearch::new(number, false)),
                ..Default::default()
            };
            let mut found = store.search_archive(&filter, None, 10).await?;
            found.retain(|one| number.is_some() && one.metadata.number.as_deref() == number);
            found
        }
    };
    found.retain(|one| one.context == *context);
    // A number that several invoices have names none of them.
    let [invoice] = &found[..] else { return Ok(None) };
    Ok(Some((
        invoice.metadata.ksef_number.clone(),
        intact(store.archived_xml(invoice).await?, invoice.metadata.hash).ok(),
    )))
}

pub(crate) async fn find(store: &Store, context: &ContextId, reference: Reference<'_>, own: Own<'_>) -> Result<Found> {
    let (ksef_number, xml) = match stored(store, context, reference).await? {
        Some(InvoiceRecord { key, ksef_number: Some(number), .. }) => {
            (number, store.intact_documents(vec![key]).await?.ok().map(|only| only.concat()))
        }
        Some(invoice) if references::is_in_force(&invoice) => {
            let (seller, number) = (invoice.seller.clone(), invoice.number.clone());
            return Ok(Found::Awaited { invoice: Box::new(invoice), seller, number });
        }
        unfiled => match (archived(store, context, reference).await?, unfiled) {
            (Some(found), _) => found,
            (None, Some(invoice)) => {
                return Ok(Found::Unusable(JsonProblem::NeverFiled { state: invoice.state.to_string() }));
            }
            (None, None) => return Ok(Found::Nothing),
        },
    };
    let changed = || Ok(Found::Unusable(JsonProblem::StoredBytesChanged));
    let Some(xml) = xml else { return changed() };
    let Some(document) = read(xml).await else { return Ok(Found::Unusable(JsonProblem::OtherForm)) };
    let seller = document.seller.as_ref().and_then(|seller| seller.nip.clone()).unwrap_or_default();
    let number = document.number.as_deref().unwrap_or_default().split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    let all = store.corrections_of(context, &seller, &number).await?;
    let earlier: Vec<&InvoiceRecord> = references::earlier(&all, own).collect();
    if let Some(invoice) = earlier.iter().rfind(|correction| correction.state != State::Accepted) {
        return Ok(Found::Awaited { invoice: Box::new((*invoice).clone()), seller, number });
    }
    let basis = Basis { seller, number, corrections: earlier.iter().map(|correction| correction.key).collect() };
    let Ok(mut documents) = store.intact_documents(basis.corrections.clone()).await? else { return changed() };
    // Another program may have corrected it too.
    let archived = store.archived_corrections(context, document.issue_date.unwrap_or_default(), &ksef_number).await?;
    let is_stored = |number: &KsefNumber| all.iter().any(|correction| correction.ksef_number.as_ref() == Some(number));
    for (_, xml) in archived.into_iter().filter(|(number, _)| !is_stored(number)) {
        let Some(xml) = xml else { return changed() };
        documents.push(xml);
    }
    let mut corrections = Vec::new();
    for xml in documents {
        corrections.extend(read(xml).await);
    }
    corrections.retain(|correction| correction.corrects_invoice(&ksef_number, &document));
    corrections.sort_by_key(|correction| correction.issue_date);
    Ok(Found::Filed(Box::new(Filed { ksef_number: ksef_number.0, document, corrections }), basis))
}
