//! The known contexts by id and by name, and the rule for which of them files an invoice.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sluza_invoice::Nip;
use sluza_invoice::issuing::SellerDetails;

use crate::tenants::{Lifecycle, StoredContext};
use crate::{ContextId, Reason, ReasonCode, RequestMessage};

#[derive(Clone, Default)]
pub struct Directory {
    names: BTreeMap<ContextId, Option<String>>,
    /// Each context under the lower case of its id and of its name.
    by_handle: BTreeMap<String, ContextId>,
    listed: Vec<ContextId>,
    /// The contexts in the store under the lower case of their names, which need not be unique.
    by_stored_name: BTreeMap<String, BTreeSet<ContextId>>,
    stored: BTreeSet<ContextId>,
    logos: BTreeMap<ContextId, LogoSource>,
    sellers: BTreeMap<ContextId, Arc<SellerDetails>>,
}

#[derive(Clone)]
pub enum LogoSource {
    File(std::path::PathBuf),
    Store,
}

impl Directory {
    /// The error is the id or name that another context has.
    pub fn add(&mut self, id: ContextId, name: Option<&str>) -> Result<(), String> {
        for handle in [id.as_str()].into_iter().chain(name.filter(|name| *name != id.as_str())) {
            if self.by_handle.insert(handle.trim().to_lowercase(), id.clone()).is_some() {
                return Err(handle.to_owned());
            }
        }
        self.listed.push(id.clone());
        self.names.insert(id, name.map(str::to_owned));
        Ok(())
    }

    /// The context with this id or name, as a person typed it.
    pub fn find(&self, typed: &str) -> Option<&ContextId> {
        let as_nip = || self.by_handle.get(Nip::from_typed(typed).ok()?.as_str());
        let handle = typed.trim().to_lowercase();
        let by_stored_name = || self.by_stored_name.get(&handle).filter(|ids| ids.len() == 1)?.first();
        self.by_handle.get(&handle).or_else(as_nip).or_else(by_stored_name)
    }

    pub fn name(&self, id: &ContextId) -> Option<&str> {
        self.names.get(id)?.as_deref()
    }

    pub fn set_seller(&mut self, id: ContextId, seller: SellerDetails) {
        self.sellers.insert(id, Arc::new(seller));
    }

    pub fn set_logo_file(&mut self, id: ContextId, file: std::path::PathBuf) {
        self.logos.insert(id, LogoSource::File(file));
    }

    pub fn has_logos(&self) -> bool {
        !self.logos.is_empty()
    }

    pub fn logo(&self, id: &ContextId) -> Option<&LogoSource> {
        self.logos.get(id)
    }

    pub fn contains(&self, id: &ContextId) -> bool {
        self.names.contains_key(id)
    }

    pub fn is_stored(&self, id: &ContextId) -> bool {
        self.stored.contains(id)
    }

    /// Any other context may have been removed from the store a moment ago.
    pub fn is_in_file(&self, id: &ContextId) -> bool {
        self.contains(id) && !self.is_stored(id)
    }

    /// Follows a change to a context in the store. One in the settings file with the same id wins.
    pub fn follow(&mut self, StoredContext { id, lifecycle, settings, has_logo, .. }: &StoredContext) {
        if self.is_in_file(id) {
            return;
        }
        let old_name = self.names.remove(id);
        if let Some(ids) =
            old_name.iter().flatten().next().and_then(|old| self.by_stored_name.get_mut(&old.to_lowercase()))
        {
            ids.remove(id);
        }
        self.logos.remove(id);
        self.sellers.remove(id);
        if *lifecycle != Lifecycle::Active {
            if self.stored.remove(id) {
                self.by_handle.retain(|_, own| own != id);
                self.listed.retain(|own| own != id);
            }
            return;
        }
        if self.stored.insert(id.clone()) {
            self.by_handle.insert(id.to_lowercase(), id.clone());
            self.listed.push(id.clone());
        }
        self.names.insert(id.clone(), settings.name.clone());
        if let Some(name) = &settings.name {
            self.by_stored_name.entry(name.to_lowercase()).or_default().insert(id.clone());
        }
        self.logos.extend(has_logo.then(|| (id.clone(), LogoSource::Store)));
        self.sellers.extend(settings.seller.clone().map(|seller| (id.clone(), Arc::new(seller))));
    }

    /// The seller of the context's invoices, unless they name one.
    pub fn seller(&self, id: &ContextId) -> Option<&SellerDetails> {
        self.sellers.get(id).map(Arc::as_ref)
    }

    /// The context of an invoice in JSON, whose issuer may be left out if the sender has only one context.
    pub fn context_of_request(
        &self,
        issuer: Option<&Nip>,
        named: Option<&ContextId>,
        allowed: Option<&[ContextId]>,
    ) -> Option<ContextId> {
        match (issuer, allowed.unwrap_or(&self.listed)) {
            (Some(issuer), _) => self.context_for(issuer, named, allowed).ok(),
            (None, [only]) => Some(named.unwrap_or(only).clone()),
            (None, _) => named.cloned(),
        }
    }

    /// The ids and names of only these contexts, which are in ascending order.
    pub fn only(&self, contexts: &[ContextId]) -> Self {
        let mut narrowed = Self::default();
        for id in self.listed.iter().filter(|id| contexts.binary_search(id).is_ok()) {
            narrowed.by_handle.insert(id.to_lowercase(), id.clone());
            narrowed.listed.push(id.clone());
            narrowed.names.insert(id.clone(), self.name(id).map(str::to_owned));
            narrowed.stored.extend(self.stored.get(id).cloned());
        }
        narrowed
    }

    /// In the order in which they were added.
    pub fn as_listed(&self) -> &[ContextId] {
        &self.listed
    }

    /// In ascending order.
    pub fn ids(&self) -> impl Iterator<Item = &ContextId> {
        self.names.keys()
    }

    /// The context that files an invoice of this issuer.
    ///
    /// `allowed` are the sender's contexts, or `None` for an operator. A sender who is limited to some
    /// contexts can file only what their taxpayers issue, and so cannot take another seller's numbers.
    pub fn context_for(
        &self,
        issuer: &Nip,
        named: Option<&ContextId>,
        allowed: Option<&[ContextId]>,
    ) -> Result<ContextId, Reason> {
        let nip = issuer.as_str();
        let refuse = |message: RequestMessage| Err(Reason::new(ReasonCode::NoContext, message));
        if let Some(named) = named {
            if allowed.is_some() && named.nip() != nip {
                return refuse(RequestMessage::ContextOfAnotherIssuer { issuer: nip.into(), context: named.clone() });
            }
            return Ok(named.clone());
        }
        let with_nip = self.names.range(ContextId::from(nip)..).map(|(id, _)| id).take_while(|id| id.nip() == nip);
        let contexts: Vec<ContextId> =
            with_nip.filter(|id| allowed.is_none_or(|allowed| allowed.contains(id))).cloned().collect();
        match &contexts[..] {
            [] if allowed.is_some() => refuse(RequestMessage::NoContextOfKeyForIssuer { issuer: nip.into() }),
            [] => refuse(RequestMessage::NoContextForIssuer { issuer: nip.into() }),
            [first, others @ ..] if others.is_empty() || first.as_str() == nip => Ok(first.clone()),
            _ => refuse(RequestMessage::SeveralContextsForIssuer { issuer: nip.into(), contexts }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_context_follows_the_issuer_the_name_and_the_senders_rights() {
        const A: &str = "5265877635";
        const A1: &str = "5265877635-00001";
        const A2: &str = "5265877635-00002";
        const B: &str = "7010002139";
        let mut directory = Directory::default();
        [A2, A, A1, B].into_iter().for_each(|id| directory.add(id.into(), None).unwrap());
        let cases: [(_, _, Option<&[&str]>, _); 8] = [
            (A, None, None, Some(A)),
            (A, None, Some(&[A1, B]), Some(A1)),
            (A, None, Some(&[A1, A2]), None),
            (A, None, Some(&[B]), None),
            ("1132191233", None, None, None),
            (A, Some(A2), Some(&[A1, A2]), Some(A2)),
            (A, Some(B), None, Some(B)),
            (A, Some(B), Some(&[B]), None),
        ];
        for (issuer, named, allowed, expected) in cases {
            let allowed: Option<Vec<ContextId>> = allowed.map(|ids| ids.iter().map(|id| (*id).into()).collect());
            let chosen =
                directory.context_for(&issuer.parse().unwrap(), named.map(Into::into).as_ref(), allowed.as_deref());
            assert_eq!(chosen.ok().as_deref(), expected, "{issuer} {named:?} {allowed:?}");
        }
    }
}
