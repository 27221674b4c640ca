//! Internal to Sluza. The HTTP plumbing that the API, the pacing proxy and the gateway share.

mod body;
mod call_limit;
mod connection;
mod customer;
mod duration;
pub mod headers;
mod listener;
mod open_connections;
pub mod path;
mod problem;
mod settings_error;
mod shares;
pub mod tls;

pub use body::read_body;
pub use call_limit::{CallLimit, CallVerdict};
pub use connection::{Peer, Progress, Site, Watched};
pub use customer::{Conflict, CustomerFinder};
pub use duration::{TypedDuration, parse_duration};
pub use listener::{accept, serve_site};
pub use open_connections::{Connection, Protection};
pub use problem::{HttpError, OnceAMinute, problem_response};
pub use settings_error::SettingsError;
pub use shares::{ByteBudget, ByteShare, Slots};
