//! The real binary, run as users run it, against a sandbox on loopback.
#![allow(clippy::unwrap_used)]

mod api;
mod archive;
mod browser;
mod certificates;
mod check;
mod commands;
mod dashboard;
mod enrolment;
mod fleet;
mod gateway;
mod isolation;
mod json;
mod model;
mod monitoring;
mod node;
mod office;
mod offline;
mod pace;
mod pdf;
#[path = "../../crates/store/tests/store/postgres_server.rs"]
mod postgres_server;
mod privacy;
mod processes;
mod receiver;
mod reference;
mod sandbox_process;
mod sdk;
mod selftest;
mod send;
mod service;
mod stalls;
mod stripe;
mod tenants;
mod xsd_documents;
