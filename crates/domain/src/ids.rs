//! Identifiers. Each has its own type, so that one cannot be passed in place of another.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sluza_ksef::ContextIdentifier;

const NIP_DIGITS: usize = 10;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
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

text_id! {
    /// The taxpayer, or the unit of one, that a login to KSeF acts for: a NIP, alone or followed by a second part.
    ContextId
}
text_id! {
    /// The id that users see for an invoice: a UUID.
    InvoiceId
}

text_id! {
    /// Tells one token or certificate from another. It is made from a hash, and is no secret.
    CredentialId
}

/// An invoice's row in one store. Users never see it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct InvoiceKey(pub i64);

/// A session's row in one store. KSeF knows the session by its reference number instead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionId(pub i64);

impl ContextId {
    /// The NIP that every kind of context starts with.
    pub fn nip(&self) -> &str {
        self.get(..NIP_DIGITS).unwrap_or(self)
    }
}

impl From<&ContextIdentifier> for ContextId {
    fn from(identifier: &ContextIdentifier) -> Self {
        identifier.value().into()
    }
}
