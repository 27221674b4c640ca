//! The gateway over real sockets, with an authority, backends and Redis on loopback.
#![allow(clippy::unwrap_used)]

mod fleet;
mod import;
mod policy;
mod proxy;
mod redis_server;
mod replies;
mod rig;
mod routes;
mod tokens;
