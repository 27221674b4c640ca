//! Asking KSeF for a certificate. The request has no idempotency key, and a subject may make only a few.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sluza_ksef::certificates::CertificateType;
use sluza_limiter::Moment;

use super::SecretPurpose;
use crate::ContextId;

/// It is more than the 30 days at which an alert fires, so that a renewal that works causes no alert.
const RENEWAL_LEAD: SignedDuration = SignedDuration::from_hours(45 * 24);
/// Each renewal uses one of the subject's few requests, so one that keeps failing must not be repeated often.
const RENEWAL_PAUSE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// KSeF issues within minutes. If it lists nothing under the name a day later, the request never arrived.
const LOST_AFTER: Duration = Duration::from_secs(24 * 3600);
/// A request that has given no usable certificate by then is ended, so that it does not prevent the next one.
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A context has at most one for each type of certificate.
#[derive(Clone)]
pub struct Enrolment {
    pub context: ContextId,
    pub kind: CertificateType,
    /// It is unique, so the certificate can be found by it after a lost reply.
    pub name: String,
    pub signing_request: Vec<u8>,
    /// Where the private key is. `None` if it is sealed in the store.
    pub key_file: Option<String>,
    /// The version of the secret that the certificate is to replace, or 0.
    pub replaces_version: i64,
    pub begun_at: Timestamp,
    /// Written before the request leaves.
    pub sent_at: Option<Moment>,
    pub reference: Option<String>,
    pub finished_at: Option<Timestamp>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum EnrolmentStep<'a> {
    Send,
    AskStatus(&'a str),
    /// The reply was lost. Only with `may_send_again` does an absent certificate prove that the request was lost too.
    Search {
        may_send_again: bool,
    },
}

impl Enrolment {
    pub fn next_step(&self, now: Moment) -> EnrolmentStep<'_> {
        match (&self.reference, self.sent_at) {
            (Some(reference), _) => EnrolmentStep::AskStatus(reference),
            (None, Some(sent_at)) => EnrolmentStep::Search { may_send_again: now.since(sent_at) > LOST_AFTER },
            (None, None) => EnrolmentStep::Send,
        }
    }

    pub fn is_overdue(&self, now: Timestamp) -> bool {
        now.duration_since(self.begun_at) > OVERDUE_AFTER
    }

    /// Whether it ended too recently for a renewal to follow it.
    pub fn delays_renewal(&self, now: Timestamp) -> bool {
        self.finished_at.is_some_and(|at| now.duration_since(at) <= RENEWAL_PAUSE)
    }

    /// Where a certificate of this type is kept, and where its key waits for it.
    pub fn purposes(kind: CertificateType) -> (SecretPurpose, SecretPurpose) {
        match kind {
            CertificateType::Authentication => (SecretPurpose::Login, SecretPurpose::NextLogin),
            CertificateType::Offline => (SecretPurpose::Offline, SecretPurpose::NextOffline),
        }
    }
}

pub fn is_due_for_renewal(expires_at: Timestamp, now: Timestamp) -> bool {
    expires_at.duration_since(now) <= RENEWAL_LEAD
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_request_ends_after_a_week_and_an_ended_one_delays_renewal_for_a_week() {
        let day = |number: i64| Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * number);
        let open = Enrolment {
            context: "5265877635".into(),
            kind: CertificateType::Offline,
            name: "name".into(),
            signing_request: Vec::new(),
            key_file: None,
            replaces_version: 0,
            begun_at: day(0),
            sent_at: None,
            reference: None,
            finished_at: None,
        };
        assert_eq!((open.is_overdue(day(7)), open.is_overdue(day(8))), (false, true));
        let ended = Enrolment { finished_at: Some(day(1)), ..open };
        assert_eq!((ended.delays_renewal(day(8)), ended.delays_renewal(day(9))), (true, false));
    }
}
