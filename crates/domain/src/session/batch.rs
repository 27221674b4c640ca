//! Batches: what a failed delivery or close leads to.
//!
//! KSeF processes nothing of a batch until it is closed. So a batch can be abandoned until the intent
//! to close it is recorded, and from then on only its status counts.

use std::time::Duration;

use sluza_ksef::{ErrorCode, Failure, PackageFormat, SessionStatus};

use super::outcomes;
use crate::{AttemptUpdate, CallFailure, CallMessage, OpenAttempt, Outcome, Phase, Schedule, Session, Timing};

const DAMAGED_BEFORE_ZIP: u32 = 2;
const UPLOAD_TRIES: u32 = 3;
const UPLOAD_DELAY: Duration = Duration::from_millis(500);
/// A batch that keeps failing for this long is given up, well before KSeF would cancel it.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(8 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterFailedDelivery {
    Retry,
    Abandon,
}

/// In every case the session's status is read next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterFailedClose {
    UploadAgain,
    /// The close may have taken effect.
    OutcomeUnknown,
    NotClosed,
}

/// `damaged` is the context's count from [`count_damaged`].
pub fn package_format(damaged: u32) -> PackageFormat {
    if damaged < DAMAGED_BEFORE_ZIP { PackageFormat::TarGz } else { PackageFormat::Zip }
}

/// The context's count of tar.gz packages in a row that failed as damaged, after a batch has ended with `status`.
/// A context stays with ZIP until a ZIP is damaged too.
pub fn count_damaged(damaged: u32, format: PackageFormat, status: SessionStatus) -> u32 {
    match (format, status.is_package_damaged()) {
        (PackageFormat::TarGz, true) => damaged + 1,
        (PackageFormat::Zip, false) => damaged,
        (PackageFormat::TarGz, false) | (PackageFormat::Zip, true) => 0,
    }
}

pub fn after_failed_delivery(session: &Session, failure: &CallFailure) -> AfterFailedDelivery {
    let is_temporary = failure.is_transient() || failure.is(&[ErrorCode::UNKNOWN_PUBLIC_KEY]);
    if is_temporary && session.schedule.waited < DELIVERY_TIMEOUT {
        AfterFailedDelivery::Retry
    } else {
        AfterFailedDelivery::Abandon
    }
}

/// The delay before a part is uploaded again after `tries` tries, or the failure of the whole delivery.
pub fn after_failed_upload(failure: &Failure, tries: u32) -> Result<Duration, CallFailure> {
    match failure {
        Failure::Forbidden { .. } => Err(CallFailure::BatchUnusable(CallMessage::UploadLinkExpired)),
        failure if tries >= UPLOAD_TRIES => Err(failure.clone().into()),
        _ => Ok(UPLOAD_DELAY * tries),
    }
}

/// Returns the batch's invoices to the queue, or blocks them. None of their attempts is used up.
pub fn abandon(
    session: &Session,
    attempts: Vec<OpenAttempt>,
    failure: &CallFailure,
    timing: Timing,
) -> Vec<AttemptUpdate> {
    let unsent = |attempt: OpenAttempt| {
        let change = outcomes::not_delivered(failure, attempt.invoice_waited + session.schedule.waited, 0, timing);
        outcomes::explained(AttemptUpdate::new(attempt, Outcome::Unsent, change), failure)
    };
    attempts.into_iter().map(unsent).collect()
}

/// When to read the status after a close has succeeded. Only the first close starts the polling anew.
pub fn first_poll(session: &Session, timing: Timing) -> Schedule {
    timing.poll(if session.phase == Phase::Closing { Duration::ZERO } else { session.schedule.waited })
}

pub fn after_failed_close(failure: &CallFailure) -> AfterFailedClose {
    if failure.is(&[ErrorCode::PART_MISSING, ErrorCode::WRONG_PART_SIZE]) {
        AfterFailedClose::UploadAgain
    } else if failure.may_have_arrived() {
        AfterFailedClose::OutcomeUnknown
    } else {
        AfterFailedClose::NotClosed
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::SessionKind;

    #[test]
    fn a_delivery_is_repeated_for_a_while_and_then_its_invoices_are_unsent() {
        for (failure, minutes, expected) in [
            (lost_reply(), 7, None),
            (refused(21470), 0, None),
            (lost_reply(), 8, Some("Unsent, queued in 300 s")),
            (CallFailure::BatchUnusable(CallMessage::BatchTooLarge), 0, Some("Unsent, queued in 1 s")),
            (refused(21405), 0, Some("Unsent, blocked as refused")),
            (forbidden(), 0, Some("Unsent, blocked as forbidden")),
        ] {
            let session = session(SessionKind::Batch, Phase::Open, minutes);
            let abandoned = (after_failed_delivery(&session, &failure) == AfterFailedDelivery::Abandon)
                .then(|| summary(&abandon(&session, vec![attempt(Outcome::Packed)], &failure, TIMING)[0]));
            assert_eq!(abandoned.as_deref(), expected, "{failure:?}");
        }
    }

    #[test]
    fn only_a_missing_part_is_uploaded_again_after_a_close() {
        use AfterFailedClose::*;
        let decided =
            [refused(21205), refused(21157), lost_reply(), refused(21180)].map(|one| after_failed_close(&one));
        assert_eq!(decided, [UploadAgain, UploadAgain, OutcomeUnknown, NotClosed]);
    }
}
