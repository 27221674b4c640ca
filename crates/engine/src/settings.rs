//! What an engine is told when it starts.

use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use sluza_domain::{CredentialId, Message};
use sluza_ksef::{Certificate, ContextIdentifier, Digest, Environment};

pub struct Settings {
    pub pacing: Pacing,
    pub contexts: Vec<Context>,
    pub execution: Execution,
    /// Where the ministry announces outages.
    pub announcements_url: Option<url::Url>,
}

/// How KSeF's limits become the limiter's keys and windows.
#[derive(Clone, Debug)]
pub struct Pacing {
    pub environment: Environment,
    /// The share of each limit that is left unused.
    pub headroom: f64,
    /// Stands for the egress IP in the limiter's keys. Processes that share a store spend one
    /// budget whatever their addresses, unless they declare separate offices.
    pub office: String,
}

impl Pacing {
    pub const DEFAULT_HEADROOM: f64 = 0.1;

    pub fn new(environment: Environment) -> Self {
        Self { environment, headroom: Self::DEFAULT_HEADROOM, office: "main".into() }
    }
}

#[derive(Clone)]
pub struct Context {
    pub id: ContextIdentifier,
    pub credential: Credential,
    /// Credentials that it had before, the latest first. They only finish the sessions that they opened.
    pub former: Vec<Credential>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ContextOptions {
    /// It finishes its filing, but is not synced and causes no alerts about its credentials.
    pub is_removed: bool,
    pub sync: sluza_domain::tenants::ContextSync,
}

#[derive(Clone)]
pub enum Credential {
    Token(SecretString),
    Certificate(Arc<Certificate>),
    /// It could not be read, for this reason. The context's invoices are blocked with it.
    Unusable(Box<Message>),
}

impl Credential {
    pub(crate) fn id(&self) -> CredentialId {
        let digest = match self {
            Self::Token(token) => Digest::of(format!("sluza credential {}", token.expose_secret()).as_bytes()),
            Self::Certificate(certificate) => certificate.fingerprint(),
            Self::Unusable(_) => return CredentialId::default(),
        };
        digest.0[..12].iter().map(|byte| format!("{byte:02x}")).collect::<String>().as_str().into()
    }
}

impl PartialEq for Credential {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Token(one), Self::Token(other)) => one.expose_secret() == other.expose_secret(),
            (Self::Certificate(one), Self::Certificate(other)) => one == other,
            (Self::Unusable(one), Self::Unusable(other)) => one == other,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Execution {
    Real,
    /// Everything on the caller's thread, with jitter and ids drawn from `seed`.
    Simulated {
        seed: u64,
    },
}
