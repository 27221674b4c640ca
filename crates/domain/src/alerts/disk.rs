//! When a disk counts as nearly full, and when as full.

const LOW_BYTES: u64 = 1_000_000_000;
/// Less than one small commit may need.
const FULL_BYTES: u64 = 256_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiskSpace {
    pub available: u64,
    pub total: u64,
}

impl DiskSpace {
    /// Some network shares report no size at all, which says nothing.
    pub fn is_full(self) -> bool {
        self.total > 0 && self.available < FULL_BYTES
    }

    pub fn is_low(self) -> bool {
        self.is_full() || self.available < LOW_BYTES.min(self.total / 10)
    }
}
