//! How a sandbox behaves while no fault is switched on.

use std::time::Duration;

use jiff::Timestamp;

/// The version of the ministry's API to imitate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::Display, strum::VariantNames)]
pub enum Contract {
    /// Closing a session counts against the limit for opening one.
    #[strum(serialize = "2.6.1")]
    V2_6_1,
    #[default]
    #[strum(serialize = "2.9.0")]
    V2_9_0,
    /// It adds the rev2 routes. No OpenAPI file of it is public, so their shapes are those of the ministry's C# client.
    #[strum(serialize = "2.10")]
    V2_10,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub contract: Contract,
    /// Under contract 2.10, whether the routes that rev2 replaces answer 410, as they will from 2027-06-15.
    pub is_after_sunset: bool,
    /// Fixes reference numbers and the draws of faults.
    pub seed: u64,
    /// The time at which the sandbox starts. From then on it follows Tokio's clock.
    pub start: Timestamp,
    /// From receiving an invoice, or closing a batch, to the result.
    pub processing_time: Duration,
    /// From accepting an invoice until queries and downloads show it.
    pub storage_delay: Duration,
    /// The most invoices in an export's package, and the most bytes in each of its parts.
    pub export_size: usize,
    pub export_part_bytes: usize,
    pub access_token_life: Duration,
    pub refresh_token_life: Duration,
    pub online_session_life: Duration,
    /// Whether a call that got 429 counts against the limit.
    pub count_refused: bool,
    /// Whether each further 429 during a block doubles it.
    pub escalate_blocks: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            contract: Contract::default(),
            is_after_sunset: false,
            seed: rand::random(),
            start: Timestamp::now(),
            processing_time: Duration::from_millis(300),
            storage_delay: Duration::from_secs(2),
            export_size: 10_000,
            export_part_bytes: 50_000_000,
            access_token_life: Duration::from_secs(15 * 60),
            refresh_token_life: Duration::from_secs(7 * 24 * 3600),
            online_session_life: Duration::from_secs(12 * 3600),
            count_refused: false,
            escalate_blocks: false,
        }
    }
}
