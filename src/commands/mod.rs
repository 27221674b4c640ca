//! One module for each command: its arguments, and what it does.

pub(crate) mod archive;
pub(crate) mod backup;
pub(crate) mod cancel;
pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod convert;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod gateway;
pub(crate) mod init;
pub(crate) mod key;
pub(crate) mod limits;
pub(crate) mod outage;
pub(crate) mod pace;
pub(crate) mod pdf;
pub(crate) mod qr;
pub(crate) mod retry;
pub(crate) mod sandbox;
pub(crate) mod schemas;
pub(crate) mod selftest;
pub(crate) mod send;
pub(crate) mod serve;
pub(crate) mod status;
pub(crate) mod stripe;
pub(crate) mod sync;
pub(crate) mod upo;
