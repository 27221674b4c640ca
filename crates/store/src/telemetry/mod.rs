//! What is counted and noticed for operators. Filing never depends on it.

mod alerts;
mod backlog;
mod counters;
mod incidents;
pub(crate) mod traffic;
