//! The tables that follow an invoice from its submission to its UPO.

pub(crate) mod admission;
pub(crate) mod attempts;
pub(crate) mod cancellation;
pub(crate) mod corrections;
pub(crate) mod deadlines;
mod dissolving;
pub(crate) mod drafts;
mod exchange_rates;
pub(crate) mod invoices;
pub(crate) mod json_drafts;
pub(crate) mod leases;
mod listing;
pub(crate) mod nodes;
pub(crate) mod offline;
mod pending_work;
pub(crate) mod queue;
pub(crate) mod retry;
pub(crate) mod sessions;
pub(crate) mod transitions;
mod upos;
