//! The things that the engine does about trouble, counted.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Recovery {
    /// A 429 paused a key for every worker.
    Paused,
    BreakerOpened,
    /// A send had an unknown outcome, and the session's listing showed that it had arrived.
    SendFound,
    /// A send had an unknown outcome, and its session was closed to make sure.
    SessionFenced,
    /// A batch's close had an unknown outcome, so its status was read.
    CloseChecked,
    ClosedAgain,
    UploadedAgain,
    /// An invoice that was provably not filed got a new attempt.
    Replayed,
    /// A status 440 was settled by comparing hashes.
    DuplicateCompared,
    /// A part of an export was damaged, or its link had expired.
    DownloadedAgain,
    ExportAbandoned,
    /// A re-scan found an invoice behind the high-water mark.
    MarkTakenBack,
}
