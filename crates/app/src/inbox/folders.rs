//! The inbox's folders. Every step is a rename or an atomic write, so a crash leaves a state to go on from.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sluza_invoice::files::is_clutter;

pub(super) const WORKING: &str = "working";
pub(super) const DONE: &str = "done";
pub(super) const FAILED: &str = "failed";
pub(super) const PDFS: &str = "done/pdf";
pub(super) const UPOS: &str = "done/upo";
/// Leaves room for a counter and `.json` within the 255 bytes that file systems allow.
const MAX_STEM_BYTES: usize = 230;

#[derive(Clone)]
pub(super) struct Folders(pub(super) PathBuf);

/// What shows that a file is still being written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FileStamp {
    size: u64,
    modified: Option<SystemTime>,
}

pub(super) fn has_extension(name: &OsStr, wanted: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn may_hold_invoices(name: &OsStr) -> bool {
    ["xml", "zip", "json"].iter().any(|extension| has_extension(name, extension))
}

/// Whether [`result_of`] could have given this name.
fn is_result(name: &OsStr) -> bool {
    has_extension(name, "json") && Path::new(name).file_stem().is_some_and(may_hold_invoices)
}

pub(super) fn result_of(file: &Path) -> PathBuf {
    file.with_added_extension("json")
}

pub(super) fn write_atomically(file: &Path, content: &[u8]) -> io::Result<()> {
    let builder = &mut tempfile::Builder::new();
    // The program that reads results often runs as another user.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut draft = builder.tempfile_in(file.with_file_name(""))?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(file).map(drop).map_err(|error| error.error)
}

impl Folders {
    pub(super) fn create(&self) -> io::Result<()> {
        [WORKING, FAILED, UPOS].iter().try_for_each(|folder| fs::create_dir_all(self.0.join(folder)))
    }

    /// The inbox is this process's for as long as the file stays open. `None` if it is another's.
    pub(super) fn lock(&self) -> io::Result<Option<File>> {
        // Windows does not lock a file that is open only for appending.
        let file = File::options().create(true).write(true).truncate(false).open(self.0.join(".sluza.lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }

    /// The XML, JSON and ZIP files in a folder. Links are left alone, since they could point at anything.
    pub(super) fn list(&self, folder: &str) -> io::Result<Vec<(OsString, FileStamp)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.0.join(folder))? {
            let entry = entry?;
            let name = entry.file_name();
            let is_wanted = may_hold_invoices(&name)
                && !(folder == WORKING && is_result(&name))
                && !is_clutter(&name.to_string_lossy());
            // On Windows, the entry's own size lags behind a file that is being written.
            if is_wanted && let Some(metadata) = fs::symlink_metadata(entry.path()).ok().filter(fs::Metadata::is_file) {
                files.push((name, FileStamp { size: metadata.len(), modified: metadata.modified().ok() }));
            }
        }
        files.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(files)
    }

    /// A place in `folder` that no file has: `name`, or else `name (2)` and so on.
    pub(super) fn free_place(&self, folder: &str, name: &Path) -> PathBuf {
        let (stem, extension) = (name.file_stem().unwrap_or_default(), name.extension().unwrap_or_default());
        let numbered = |number: u64| {
            let stem = stem.to_string_lossy();
            let stem = &stem[..stem.floor_char_boundary(MAX_STEM_BYTES)];
            PathBuf::from(format!("{stem} ({number}).{}", extension.display()))
        };
        let own = name.file_name().filter(|own| stem.len() <= MAX_STEM_BYTES && !is_result(own)).map(PathBuf::from);
        let places = own.into_iter().chain((2..).map(numbered)).map(|name| self.0.join(folder).join(name));
        places.into_iter().find(|place| !place.exists()).expect("the numbers never end")
    }
}
