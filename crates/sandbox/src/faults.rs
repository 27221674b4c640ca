//! Faults: what can go wrong, and the rules that say when.

use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::replies::Problem;
use crate::world::World;
use crate::{Injected, Operation};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effect {
    LoseRequest,
    LoseReply,
    LateRequest,
    SlowReply,
    BadGateway,
    BadGatewayAfter,
    Unavailable,
    ServerError,
    ServerErrorAfter,
    FirewallPage,
    Throttle,
    ExpireToken,
    Warning,
    SecurityBlock,
    NewAddress,
    WrongAuthMethod,
    WrongContextType,
    BadRequest,
    Gone,
    SlowLogin,
    LosePart,
    SessionNotFound,
    Maintenance,
    SessionFailure,
    TarGzFailure,
    WrongCount,
    LateUpo,
    SlowProcessing,
    InvoiceFailure,
    WrongOriginal,
    StuckExport,
    ExportFailure,
    ExpiredLinks,
    CorruptPart,
    DamagedMetadata,
    DamagedInvoice,
    SameInstant,
    BehindTheMark,
}

impl Effect {
    /// What happens, in a few words.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::LoseRequest => "the connection drops before KSeF sees the request",
            Self::LoseReply => "KSeF acts, and the connection drops before the reply",
            Self::LateRequest => "the connection drops, and KSeF gets the request `seconds` later",
            Self::SlowReply => "KSeF acts, and the reply takes `seconds`",
            Self::BadGateway => "an HTML 502, and KSeF has not acted",
            Self::BadGatewayAfter => "an HTML 502, although KSeF has acted",
            Self::Unavailable => "an HTML 503, and KSeF has not acted",
            Self::ServerError => "KSeF's own 500, and it has not acted",
            Self::ServerErrorAfter => "KSeF's own 500, although it has acted",
            Self::FirewallPage => "a firewall's HTML page with status 200, and KSeF has not acted",
            Self::Throttle => "a 429 that blocks the group for `seconds`",
            Self::ExpireToken => "the access token dies early, and with `code=400` its refresh token too",
            Self::Warning => "the reply carries X-System-Warning",
            Self::SecurityBlock => "a 403 security-service-blocked, with an incident id",
            Self::NewAddress => "a 403 ip-not-allowed, for every token of this login from now on",
            Self::WrongAuthMethod => "a 403 auth-method-not-allowed",
            Self::WrongContextType => "a 403 context-type-not-allowed",
            Self::BadRequest => "a 400 whose cause is only in its details; with `code=0`, an exceptionCode of -1",
            Self::Gone => "a 410, as from a route that has been withdrawn",
            Self::SlowLogin => "the login stays at status 100 for `seconds`",
            Self::TarGzFailure => "a tar.gz package fails as damaged, and a ZIP passes",
            Self::DamagedMetadata => "an export's _metadata.json is cut in half",
            Self::DamagedInvoice => "the first invoice in an export is cut in half",
            Self::LosePart => "an upload gets 201, but the part is missing at close (21205)",
            Self::SessionNotFound => "a new session is unknown (21173) for `seconds`",
            Self::Maintenance => "an online session refuses sends (21184) for `seconds`",
            Self::SessionFailure => "the session ends with status `code`; with 500, half its invoices are accepted",
            Self::LateUpo => "the session's UPOs appear `seconds` late",
            Self::SlowProcessing => "the invoice or batch stays at status 150 for `seconds`",
            Self::InvoiceFailure => "the invoice ends with status `code`",
            Self::WrongCount => "a session's invoiceCount is one too high; with `code=0`, it is missing",
            Self::WrongOriginal => "status 440 names the wrong session",
            Self::StuckExport => "the export stays at status 100 for `seconds`",
            Self::ExportFailure => "the export ends with status `code`",
            Self::ExpiredLinks => "an export's status has links that have expired",
            Self::CorruptPart => "a part of an export arrives with a wrong byte",
            Self::SameInstant => "the invoice gets the storage time of the one before it in its batch",
            Self::BehindTheMark => "the invoice shows in queries and exports `seconds` after its storage time",
        }
    }

    /// `None` stands for the processing of one invoice, which is no call.
    fn fits(self, operation: Option<Operation>) -> bool {
        use Operation::{CloseBatch, OpenBatch, OpenOnline, Send, UploadPart};
        let is_processing =
            matches!(self, Self::InvoiceFailure | Self::WrongOriginal | Self::SameInstant | Self::BehindTheMark);
        let Some(operation) = operation else { return is_processing };
        match self {
            _ if is_processing => false,
            Self::StuckExport | Self::ExportFailure | Self::DamagedMetadata | Self::DamagedInvoice => {
                operation == Operation::StartExport
            }
            Self::ExpiredLinks => operation == Operation::ExportStatus,
            Self::CorruptPart => operation == Operation::DownloadPart,
            Self::Throttle | Self::SecurityBlock | Self::BadRequest | Self::Gone => operation.group().is_some(),
            Self::SlowLogin => matches!(operation, Operation::TokenLogin | Operation::XadesLogin),
            Self::TarGzFailure => operation == OpenBatch,
            Self::ExpireToken | Self::NewAddress | Self::WrongAuthMethod | Self::WrongContextType => {
                operation.needs_access_token()
            }
            Self::WrongCount => operation == Operation::SessionStatus,
            Self::LosePart => operation == UploadPart,
            Self::SessionNotFound | Self::SessionFailure | Self::LateUpo => matches!(operation, OpenOnline | OpenBatch),
            Self::Maintenance => operation == Send,
            Self::SlowProcessing => matches!(operation, Send | CloseBatch),
            _ => true,
        }
    }
}

/// A rule: among the calls that it fits, it passes over `skip`, then strikes at `rate`, `times` times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub effect: Effect,
    /// Every operation that the effect fits, if not given.
    pub on: Option<Operation>,
    /// 1 if not given.
    pub rate: Option<f64>,
    #[serde(default)]
    pub skip: u32,
    /// No end, if not given.
    pub times: Option<u32>,
    /// 5 if not given.
    pub seconds: Option<u32>,
    pub code: Option<u16>,
}

impl Fault {
    pub(crate) fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.unwrap_or(5).into())
    }

    /// The error that this fault gives in place of the call's own answer, if it is of that kind.
    pub(crate) fn refusal(&self, ip: IpAddr) -> Option<Problem> {
        Some(match (self.effect, self.code) {
            (Effect::SecurityBlock, _) => Problem::SecurityBlock { ip },
            (Effect::WrongAuthMethod, _) => Problem::WrongAuthMethod,
            (Effect::WrongContextType, _) => Problem::WrongContextType,
            (Effect::Gone, _) => Problem::Gone,
            (Effect::BadRequest, Some(0)) => Problem::Uncoded,
            (Effect::BadRequest, code) => {
                Problem::BadRequest(code.unwrap_or(21405).into(), "The cause is a fault that was switched on.".into())
            }
            _ => return None,
        })
    }

    pub(crate) fn checked(self) -> Result<Self, String> {
        match self.on {
            _ if self.rate.is_some_and(|rate| !(0.0..=1.0).contains(&rate)) => Err("rate must be from 0 to 1".into()),
            Some(operation) if !self.effect.fits(Some(operation)) => {
                Err(format!("{} cannot happen on {operation}", self.effect))
            }
            _ => Ok(self),
        }
    }
}

/// Reads `effect,name=value,…`, such as `lose_reply,on=send,rate=0.1`.
impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let field = |part: &str| {
            let (name, value) = part.trim().split_once('=').unwrap_or(("effect", part.trim()));
            (name.to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.into()))
        };
        let fields = serde_json::Value::Object(text.split(',').map(field).collect());
        serde_json::from_value::<Self>(fields).map_err(|error| error.to_string())?.checked()
    }
}

impl World {
    /// The first rule that strikes this call, or with `None`, this invoice's processing.
    pub(crate) fn draw_fault(&mut self, operation: Option<Operation>) -> Option<Fault> {
        let mut struck = None;
        for fault in &mut self.faults {
            if !fault.effect.fits(operation)
                || fault.on.is_some_and(|on| Some(on) != operation)
                || fault.times == Some(0)
            {
                continue;
            }
            if fault.skip > 0 {
                fault.skip -= 1;
            } else if struck.is_none() && self.rng.random_bool(fault.rate.unwrap_or(1.0).clamp(0.0, 1.0)) {
                fault.times = fault.times.map(|times| times - 1);
                struck = Some(fault.clone());
            }
        }
        if let Some(fault) = &struck {
            self.injected.push(Injected { at: self.now, effect: fault.effect, operation });
        }
        struck
    }
}
