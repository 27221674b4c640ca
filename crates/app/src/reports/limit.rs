//! Limits, use and pauses, as the API and `sluza limits` show them.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

/// One of a context's limit groups. A window that has no limit is null.
#[derive(Serialize, ToSchema)]
#[schema(as = Limit)]
pub struct LimitReport {
    pub context: String,
    pub egress_ip: Option<String>,
    pub group: String,
    /// When KSeF reported the limits; null for the built-in ones.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub fetched_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub paused_until: Option<Timestamp>,
    pub second: Option<WindowReport>,
    pub minute: Option<WindowReport>,
    pub hour: Option<WindowReport>,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[schema(as = Window)]
pub struct WindowReport {
    pub used: u32,
    /// The limit less headroom.
    pub budget: u32,
    pub limit: u32,
}
