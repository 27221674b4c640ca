#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod clock;
mod log;
mod memory;
#[cfg(feature = "redis")]
mod redis;
mod store;
#[cfg(any(test, feature = "suite"))]
pub mod suite;
mod window;

pub use clock::{Clock, ManualClock, Moment, MonotonicClock};
pub use log::Log;
pub use memory::{MemoryStore, TooManyKeys};
pub use store::{Ageing, Claim, Decision, Permit, Refusal, Store, Usage};
pub use window::Window;

#[cfg(feature = "redis")]
pub use self::redis::{Admission, PermitName, RedisStore};
