//! Exit statuses, which scripts rely on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// Something was rejected or is blocked.
    Refused = 1,
    /// Wrong usage or settings, or a store that cannot be used.
    Unusable = 2,
    /// Something was still pending at `--timeout` or Ctrl-C, or an export is incomplete.
    Pending = 3,
}
