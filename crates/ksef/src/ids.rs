//! The identifiers that KSeF issues and asks for, each with a type of its own.

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub String);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

identifier! {
    /// The reference number of an online or batch session.
    SessionRef
}
identifier! {
    /// The reference number of one submission of an invoice within a session.
    InvoiceRef
}
identifier! {
    /// The number that KSeF gives an accepted invoice.
    KsefNumber
}

/// Whom a login acts for. Quotas and sessions belong to a context.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(tag = "type", content = "value")]
pub enum ContextIdentifier {
    Nip(String),
    /// A NIP, a hyphen and five digits: one unit of a taxpayer.
    InternalId(String),
    /// A NIP, a hyphen and an EU VAT number: a foreign business that self-bills a Polish one.
    NipVatUe(String),
}

impl ContextIdentifier {
    /// The identifier as users see it. The three kinds differ in shape, so it is unique.
    pub fn value(&self) -> &str {
        let (Self::Nip(value) | Self::InternalId(value) | Self::NipVatUe(value)) = self;
        value
    }
}

/// A SHA-256, which travels as Base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(digest(&SHA256, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }

    pub(crate) fn from_base64(text: &str) -> Option<Self> {
        BASE64_STANDARD.decode(text.trim()).ok()?.try_into().ok().map(Self)
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::from_base64(&text).ok_or("not a Base64 SHA-256")
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> String {
        BASE64_STANDARD.encode(digest.0)
    }
}
