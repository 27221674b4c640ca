//! Noticing when a file in the inbox has stopped changing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::civil::Date;
use sluza_invoice::files::Zip;
use sluza_invoice::issuing::Request;
use sluza_invoice::{Checker, Finding, FindingCode, HIGHEST_SIZE_LIMIT, is_json, seems_to_be_invoice};

use super::folders::{FileStamp, Folders, WORKING, has_extension, result_of};

/// A file that seems cut short gets this many quiet times, since its writer may only have stalled.
const QUIET_TIMES_FOR_PARTIAL_FILES: u32 = 20;
const MAX_TAKEN_AT_ONCE: usize = 5_000;

pub(super) struct Arrivals {
    quiet_time: Duration,
    seen: BTreeMap<OsString, SeenFile>,
}

struct SeenFile {
    stamp: FileStamp,
    /// By our clock, since a share's may be wrong.
    since: Instant,
    seems_cut_short: bool,
    was_not_moved: bool,
    /// Other JSON is left alone. `None` until the file has been read.
    is_other_json: Option<bool>,
}

impl Arrivals {
    pub(super) fn new(quiet_time: Duration) -> Self {
        Self { quiet_time, seen: BTreeMap::new() }
    }

    /// Whether a file has been ready for long and still cannot be taken.
    pub(super) fn has_stuck_file(&self) -> bool {
        let is_stuck = |file: &SeenFile| {
            file.was_not_moved && file.since.elapsed() > self.quiet_time * QUIET_TIMES_FOR_PARTIAL_FILES
        };
        self.seen.values().any(is_stuck)
    }

    /// Moves the files that are ready to `working`, and returns their new places.
    pub(super) fn take(&mut self, folders: &Folders) -> io::Result<Vec<PathBuf>> {
        let (listed, mut taken) = (folders.list("")?, Vec::new());
        let mut before = std::mem::take(&mut self.seen);
        for (name, stamp) in listed {
            let new = || SeenFile {
                stamp,
                since: Instant::now(),
                seems_cut_short: false,
                was_not_moved: false,
                is_other_json: None,
            };
            let mut seen_file = before.remove(&name).filter(|seen_file| seen_file.stamp == stamp).unwrap_or_else(new);
            let (file, quiet_for) = (folders.0.join(&name), seen_file.since.elapsed());
            let is_due = quiet_for >= self.quiet_time
                && taken.len() < MAX_TAKEN_AT_ONCE
                && !*seen_file.is_other_json.get_or_insert_with(|| is_other_json(&file));
            seen_file.seems_cut_short = seen_file.seems_cut_short || (is_due && seems_cut_short(&file));
            if is_due && (!seen_file.seems_cut_short || quiet_for >= self.quiet_time * QUIET_TIMES_FOR_PARTIAL_FILES) {
                let place = folders.free_place(WORKING, &file);
                // A crash may have left the result of an earlier file with this name.
                let is_clear = fs::remove_file(result_of(&place))
                    .map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |()| true);
                // Windows refuses while the writer has the file open, and the next look tries again.
                if is_clear && fs::rename(&file, &place).is_ok() {
                    taken.push(place);
                    continue;
                }
                seen_file.was_not_moved = true;
            }
            self.seen.insert(name, seen_file);
        }
        Ok(taken)
    }
}

fn seems_cut_short(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return true };
    if has_extension(path.as_os_str(), "zip") {
        return Zip::open(file, usize::MAX).is_err_and(|finding| finding.code == FindingCode::Unreadable);
    }
    let Ok(bytes) = start_of(file) else { return true };
    let is_malformed = |finding: &Finding| {
        matches!(finding.code, FindingCode::MalformedXml | FindingCode::MalformedJson | FindingCode::WrongEncoding)
    };
    // A copy over a share sets the size first, so it ends in zeros until it is complete.
    if bytes.is_empty() || bytes.ends_with(&[0, 0]) {
        true
    } else if is_json(&bytes) {
        Request::read(&bytes).is_err_and(|finding| is_malformed(&finding))
    } else {
        let checker = Checker { leaves_size_to_caller: true, ..Checker::default() };
        checker.check(bytes, Date::MAX).is_err_and(|findings| is_malformed(&findings[0]))
    }
}

fn start_of(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(HIGHEST_SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// A file that cannot be read now is taken for an invoice, so that it is not overlooked.
fn is_other_json(path: &Path) -> bool {
    has_extension(path.as_os_str(), "json")
        && File::open(path).and_then(start_of).is_ok_and(|bytes| !seems_to_be_invoice(&bytes))
}
