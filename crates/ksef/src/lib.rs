//! Internal to Sluza. Single typed calls to KSeF, its encryption, and the meaning of each reply.
//!
//! Nothing here retries, waits or stores. Wire types stay inside this crate.

pub mod announcements;
pub mod auth;
mod call;
mod certificate;
pub mod certificates;
mod client;
pub mod collective_ids;
mod crypto;
mod endpoints;
mod environment;
pub mod exports;
mod failure;
#[cfg(feature = "http-client")]
mod http_transport;
mod ids;
mod limits;
pub mod metadata;
mod package;
pub mod permissions;
pub mod sessions;
mod status;
pub mod test_identity;
pub mod token_inspection;
pub mod tokens;
mod transport;
pub mod upo;
mod xades;

pub use call::{Call, Operation};
pub use certificate::{Certificate, CertificateError};
pub use client::{CALL_TIMEOUT, Client, InsecureUrl, Notices, Reply};
pub use crypto::{KeyUse, PublicKey, PublicKeys, SessionKey, WrappedKey};
pub use endpoints::Endpoint;
pub use environment::Environment;
pub use failure::{ErrorCode, Failure, ForbiddenReason, Refusal};
#[cfg(feature = "http-client")]
pub use http_transport::HttpTransport;
pub use ids::{ContextIdentifier, Digest, InvoiceRef, KsefNumber, SessionRef};
pub use limits::{Group, InvoiceSizes, Rate, RateLimits, SessionSizes};
pub use package::{Package, PackageBuilder, PackageFormat};
pub use status::{InvoiceStatus, SessionStatus};
pub use transport::{Transport, TransportError};
