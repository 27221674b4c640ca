//! Whether the store's disk has room. Nothing here needs a write.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use sluza_domain::alerts::DiskSpace;

use crate::Store;

/// Small writes can still fit where a larger one has just failed, so one failure counts for this long.
const FAILURE_MEMORY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Disk {
    /// `None` unless the database is in a local folder.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) found_full_at: Mutex<Option<Instant>>,
}

/// `None` if the system does not say.
pub fn disk_space(folder: &Path) -> Option<DiskSpace> {
    fs4::statvfs(folder).ok().map(|disk| DiskSpace { available: disk.available_space(), total: disk.total_space() })
}

impl Disk {
    pub(crate) fn note_full(&self) {
        *self.found_full_at.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }
}

impl Store {
    pub fn disk_space(&self) -> Option<DiskSpace> {
        disk_space(self.disk.folder.as_ref()?)
    }

    pub fn is_disk_full(&self) -> bool {
        let found_full_at = *self.disk.found_full_at.lock().unwrap_or_else(PoisonError::into_inner);
        found_full_at.is_some_and(|at| at.elapsed() < FAILURE_MEMORY)
            || self.disk_space().is_some_and(DiskSpace::is_full)
    }
}
