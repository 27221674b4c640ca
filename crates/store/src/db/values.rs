//! How each type is written to a column and read back.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_domain::alerts::{AlertKind, Stage};
use sluza_domain::sync::Role;
use sluza_domain::tenants::{Action, Lifecycle, SecretPurpose};
use sluza_domain::{
    ChangeKind, ContextId, CredentialId, InvoiceId, InvoiceKey, InvoiceRef, KsefNumber, Measure, Message, Outcome,
    Phase, Reason, ReasonCode, Schedule, SessionId, SessionKind, SessionRef, State, WaitCause,
};
use sluza_invoice::{Amount, Form, Hash, OutageKind};
use sluza_ksef::PackageFormat;
use sluza_ksef::certificates::CertificateType;
use sluza_limiter::Moment;

use super::number_index::Table;
use crate::Feed;
use crate::db::sql::{Column, Param, Row, Value};
use crate::error::Result;

macro_rules! stored_as {
    ($variant:ident, $type:ty, |$own:ident| $write:expr, |$stored:ident| $read:expr) => {
        impl Param for $type {
            fn value(&self) -> Value<'_> {
                let $own = self;
                Value::$variant($write)
            }
        }

        impl Column for $type {
            fn read(value: Value<'_>) -> Option<Self> {
                let Value::$variant($stored) = value else { return None };
                $read
            }
        }
    };
}

macro_rules! stored_as_text {
    ($($type:ty),+) => {
        $(stored_as!(Text, $type, |own| own, |text| Some(text.into()));)+
    };
}

/// Stores an enum by its name.
macro_rules! stored_by_name {
    ($($type:ty),+) => {
        $(stored_as!(Text, $type, |own| <&str>::from(*own), |name| name.parse().ok());)+
    };
}

stored_as!(Integer, i64, |own| *own, |stored| Some(stored));
stored_as!(Integer, u32, |own| (*own).into(), |stored| stored.try_into().ok());
stored_as!(Integer, u16, |own| (*own).into(), |stored| stored.try_into().ok());
stored_as!(Integer, usize, |own| (*own).try_into().unwrap_or(i64::MAX), |stored| stored.try_into().ok());
stored_as!(Integer, bool, |own| (*own).into(), |stored| Some(stored != 0));
stored_as!(Integer, Moment, |own| own.0, |micros| Some(Moment(micros)));
stored_as!(Integer, Duration, |own| (Moment(0) + *own).0, |micros| Some(Moment(micros).since(Moment(0))));
stored_as!(Integer, Timestamp, |own| own.as_microsecond(), |micros| Timestamp::from_microsecond(micros).ok());
stored_as!(
    Integer,
    Date,
    |own| i64::from(own.year()) * 10_000 + i64::from(own.month()) * 100 + i64::from(own.day()),
    |digits| Date::new((digits / 10_000) as i16, (digits / 100 % 100) as i8, (digits % 100) as i8).ok()
);
stored_as!(Text, String, |own| own, |stored| Some(stored.to_owned()));
stored_as!(Blob, Vec<u8>, |own| own, |stored| Some(stored.to_vec()));
stored_as!(Blob, [u8; 48], |own| own, |stored| stored.try_into().ok());
stored_as!(Blob, Hash, |own| &own.0, |stored| stored.try_into().ok().map(Hash));
stored_as!(Integer, Amount, |own| own.0, |hundredths| Some(Amount(hundredths)));
stored_as!(Integer, InvoiceKey, |own| own.0, |seq| Some(InvoiceKey(seq)));
stored_as!(Integer, SessionId, |own| own.0, |seq| Some(SessionId(seq)));
stored_as!(Text, ReasonCode, |own| own.name(), |name| name.parse().ok());
stored_as_text!(ContextId, CredentialId, InvoiceId, InvoiceRef, KsefNumber, SessionRef);
stored_by_name!(
    Action,
    CertificateType,
    Lifecycle,
    SecretPurpose,
    AlertKind,
    ChangeKind,
    Feed,
    Form,
    Measure,
    OutageKind,
    Outcome,
    PackageFormat,
    Phase,
    Role,
    SessionKind,
    Stage,
    State,
    Table
);

impl Column for Message {
    fn read(value: Value<'_>) -> Option<Self> {
        String::read(value).map(|stored| Self::from_stored(&stored))
    }
}

impl Column for WaitCause {
    fn read(value: Value<'_>) -> Option<Self> {
        Self::from_code(&String::read(value)?)
    }
}

/// The two columns that hold a reason.
pub(crate) fn stored_reason(reason: Option<&Reason>) -> (Option<ReasonCode>, Option<String>) {
    reason.map(|reason| (reason.code, reason.message.to_stored())).unzip()
}

/// States as SQL literals, for `IN (...)`. Only a literal lets a database use a partial index.
pub(crate) fn names(states: &[State]) -> String {
    states.iter().map(|state| format!("'{state}'")).collect::<Vec<_>>().join(", ")
}

impl Row<'_> {
    pub(crate) fn reason(&self, code: &str, message: &str) -> Result<Option<Reason>> {
        Ok(Option::zip(self.get(code)?, self.get::<Option<Message>>(message)?)
            .map(|(code, message)| Reason::new(code, message)))
    }

    pub(crate) fn schedule(&self) -> Result<Schedule> {
        Ok(Schedule { due_at: self.get("due_at")?, waited: self.get("waited")? })
    }
}

impl Param for &ContextId {
    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

impl Param for &str {
    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

impl<T: Param> Param for Option<T> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, Param::value)
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: Value<'_>) -> Option<Self> {
        if matches!(value, Value::Null) { Some(None) } else { T::read(value).map(Some) }
    }
}
