//! KSeF's limit groups, and the limits that it reports for a context.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Call, Operation};

const MEGABYTE: usize = 1_000_000;

/// A set of operations that share counters. Its name is the one in `GET /rate-limits`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "camelCase")]
pub enum Group {
    OnlineSession,
    OnlineSessionClose,
    BatchSession,
    BatchSessionClose,
    InvoiceSend,
    InvoiceStatus,
    SessionList,
    SessionInvoiceList,
    SessionMisc,
    InvoiceMetadata,
    InvoiceExport,
    InvoiceExportStatus,
    InvoiceDownload,
    CollectiveIdentifier,
    /// Everything else, with a counter for each endpoint.
    Other,
    /// Public and login calls, for each IP address.
    Anonymous,
    /// Every call, for each IP address.
    Global,
}

/// Calls allowed in each sliding window. A negative number means no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rate {
    pub per_second: i32,
    pub per_minute: i32,
    pub per_hour: i32,
}

impl Group {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The published default, for when KSeF does not say.
    pub fn default_rate(self) -> Rate {
        let (per_second, per_minute, per_hour) = match self {
            Self::OnlineSession | Self::Other => (10, 30, 120),
            Self::OnlineSessionClose => (20, 60, 240),
            Self::BatchSession => (10, 20, 60),
            Self::BatchSessionClose => (20, 40, 120),
            Self::InvoiceSend => (10, 30, 180),
            Self::InvoiceStatus => (30, 120, 1200),
            Self::SessionList => (5, 10, 60),
            Self::SessionInvoiceList => (10, 20, 200),
            Self::SessionMisc => (10, 120, 1200),
            Self::InvoiceMetadata | Self::InvoiceExport => (8, 16, 20),
            Self::InvoiceExportStatus => (10, 60, 600),
            Self::InvoiceDownload => (8, 16, 64),
            Self::CollectiveIdentifier => (20, 120, 240),
            Self::Anonymous => (60, -1, -1),
            Self::Global => (75, -1, -1),
        };
        Rate { per_second, per_minute, per_hour }
    }
}

/// The limits in force for a context, by group name. Groups that this version does not know are kept.
///
/// The default value is the built-in table under its most cautious reading.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RateLimits(BTreeMap<String, Rate>);

impl RateLimits {
    pub fn fetch() -> Call<RateLimits> {
        Call::get(Operation::RateLimits, &["rate-limits"]).reading_json(
            |groups: BTreeMap<String, serde_json::Value>| {
                let rates =
                    groups.into_iter().filter_map(|(name, rate)| Some((name, serde_json::from_value(rate).ok()?)));
                Some(RateLimits(rates.collect())).filter(|limits| !limits.0.is_empty())
            },
        )
    }

    /// The group whose counter a call of `group` is charged to. Where KSeF reports no group for
    /// closing sessions, as contract 2.6.1 does not, a close counts as an open.
    pub fn charged_group(&self, group: Group) -> Group {
        match group {
            Group::OnlineSessionClose if !self.0.contains_key(group.name()) => Group::OnlineSession,
            Group::BatchSessionClose if !self.0.contains_key(group.name()) => Group::BatchSession,
            _ => group,
        }
    }

    pub fn rate(&self, group: Group) -> Rate {
        self.0.get(group.name()).copied().unwrap_or_else(|| group.default_rate())
    }

    /// Every group with a counter of its own, the known ones first.
    pub fn all(&self) -> impl Iterator<Item = (&str, Rate)> {
        let known =
            <Group as strum::VariantArray>::VARIANTS.iter().filter(|group| self.charged_group(**group) == **group);
        let unknown = self.0.iter().filter(|(name, _)| name.parse::<Group>().is_err());
        known.map(|group| (group.name(), self.rate(*group))).chain(unknown.map(|(name, rate)| (name.as_str(), *rate)))
    }
}

/// The most that one session of each kind may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionSizes {
    /// This and the next are counts of invoices.
    pub online: u32,
    pub batch: u32,
    pub online_invoice: InvoiceSizes,
    pub batch_invoice: InvoiceSizes,
}

/// The most bytes in one invoice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InvoiceSizes {
    pub plain: usize,
    pub with_attachment: usize,
}

impl Default for SessionSizes {
    fn default() -> Self {
        let invoice = InvoiceSizes { plain: MEGABYTE, with_attachment: 3 * MEGABYTE };
        Self { online: 10_000, batch: 10_000, online_invoice: invoice, batch_invoice: invoice }
    }
}

impl SessionSizes {
    pub fn fetch() -> Call<SessionSizes> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Limits {
            online_session: Size,
            batch_session: Size,
        }
        #[derive(Deserialize)]
        struct Size {
            #[serde(rename = "maxInvoices")]
            max_invoices: u32,
            #[serde(rename = "maxInvoiceSizeInMB")]
            megabytes: Option<u16>,
            #[serde(rename = "maxInvoiceWithAttachmentSizeInMB")]
            megabytes_with_attachment: Option<u16>,
        }
        let invoice = |size: &Size| {
            let bytes = |megabytes: Option<u16>, default: usize| {
                megabytes.map_or(default, |count| usize::from(count) * MEGABYTE)
            };
            let default = Self::default().batch_invoice;
            InvoiceSizes {
                plain: bytes(size.megabytes, default.plain),
                with_attachment: bytes(size.megabytes_with_attachment, default.with_attachment),
            }
        };
        Call::get(Operation::ContextLimits, &["limits", "context"]).reading_json(move |limits: Limits| {
            Some(SessionSizes {
                online: limits.online_session.max_invoices,
                batch: limits.batch_session.max_invoices,
                online_invoice: invoice(&limits.online_session),
                batch_invoice: invoice(&limits.batch_session),
            })
        })
    }
}
