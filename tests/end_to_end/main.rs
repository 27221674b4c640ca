//! The real binary, run as users run it, against a sandbox on loopback.
#![allow(clippy::unwrap_used)]

mod api;
mod archive;
mod attention;
mod browser;
mod browsing;
mod certificates;
mod check;
mod clients;
mod collective_ids;
mod commands;
mod dashboard;
mod downloads;
mod enrolment;
mod fleet;
mod gateway;
mod isolation;
mod json;
mod model;
mod monitoring;
mod month;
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
mod released;
mod sandbox_process;
mod sdk;
mod selftest;
mod send;
mod service;
mod stalls;
mod stripe;
mod tenants;
mod verification;
mod xsd_documents;
