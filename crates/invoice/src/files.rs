//! Finding users' files: single ones, folders, ZIPs and standard input.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use zip::ZipArchive;

use crate::finding::{FileProblem, quote};
use crate::{Finding, HIGHEST_SIZE_LIMIT};

const MAX_ZIP_ENTRIES: usize = 200_000;
const MAX_ZIP_UNPACKED_BYTES: u64 = 1_000_000_000;
const MAX_STDIN_BYTES: u64 = 200_000_000;
/// One byte more than any invoice, so that an oversized file shows as such without being read whole.
const READ_LIMIT: u64 = HIGHEST_SIZE_LIMIT as u64 + 1;

pub struct InputFile {
    /// As the user would name it; `archive.zip/inner.xml` within a ZIP.
    pub name: String,
    pub content: Result<Vec<u8>, Finding>,
}

pub type Sink<'a> = &'a mut dyn FnMut(InputFile) -> ControlFlow<()>;

/// Passes on each file under `paths`, in order. Within folders, `own` paths are left out.
pub fn read_all(paths: &[PathBuf], own: &[PathBuf], sink: Sink<'_>) -> ControlFlow<()> {
    paths.iter().try_for_each(|path| if path == Path::new("-") { read_stdin(sink) } else { walk(path, own, sink) })
}

fn walk(root: &Path, own: &[PathBuf], sink: Sink<'_>) -> ControlFlow<()> {
    let own: Vec<PathBuf> = own.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_own = |path: &Path| {
        own.iter().any(|own| own.file_name() == path.file_name() && path.canonicalize().is_ok_and(|path| path == *own))
    };
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| {
        entry.depth() == 0 || !(is_clutter(&entry.file_name().to_string_lossy()) || is_own(entry.path()))
    }) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            // A pipe is read when it is named, but would hang a walk through a folder.
            Ok(entry) if entry.depth() > 0 && !entry.file_type().is_file() => {}
            Ok(entry) => read_file(entry.path().display().to_string(), entry.path(), sink)?,
            Err(error) => {
                let name = error.path().unwrap_or(root).display().to_string();
                let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                sink(InputFile { name, content: Err(unreadable(cause)) })?;
            }
        }
    }
    ControlFlow::Continue(())
}

/// What operating systems and editors leave in folders by themselves.
pub fn is_clutter(name: &str) -> bool {
    let is_xml = name.to_ascii_lowercase().ends_with(".xml");
    (name.starts_with('.') && !is_xml)
        || name.starts_with("._")
        || name.starts_with("~$")
        || ["__MACOSX", "Thumbs.db", "desktop.ini"].iter().any(|clutter| name.eq_ignore_ascii_case(clutter))
}

/// Passes on one file or, if it is a ZIP, each file in it.
pub fn read_file(name: String, path: &Path, sink: Sink<'_>) -> ControlFlow<()> {
    match File::open(path) {
        Ok(file) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip")) => {
            read_zip(name, file, sink)
        }
        file => {
            sink(InputFile { name, content: file.and_then(|file| read_up_to(file, READ_LIMIT)).map_err(unreadable) })
        }
    }
}

fn read_stdin(sink: Sink<'_>) -> ControlFlow<()> {
    let name = "-".to_owned();
    match read_up_to(io::stdin(), MAX_STDIN_BYTES + 1) {
        Ok(bytes) if bytes.len() as u64 > MAX_STDIN_BYTES => {
            let too_large = Finding::new(FileProblem::InputTooLarge { max_bytes: MAX_STDIN_BYTES });
            sink(InputFile { name, content: Err(too_large) })
        }
        Ok(bytes) if bytes.starts_with(b"PK") => read_zip(name, Cursor::new(bytes), sink),
        content => sink(InputFile { name, content: content.map_err(unreadable) }),
    }
}

fn read_zip(name: String, file: impl Read + Seek, sink: Sink<'_>) -> ControlFlow<()> {
    match Zip::open(file, MAX_ZIP_ENTRIES) {
        Ok(zip) => zip.read(&format!("{name}/"), sink),
        Err(finding) => sink(InputFile { name, content: Err(finding) }),
    }
}

/// A ZIP that is within the limits.
pub struct Zip<R>(ZipArchive<R>);

impl<R: Read + Seek> Zip<R> {
    /// Passes on each file, named with `prefix` before its path.
    pub fn read(self, prefix: &str, sink: Sink<'_>) -> ControlFlow<()> {
        let Self(mut archive) = self;
        for index in 0..archive.len() {
            let inner = archive.name_for_index(index).and_then(Result::ok).unwrap_or_default().replace('\\', "/");
            if inner.ends_with('/') || inner.split('/').any(|part| is_clutter(part) && !matches!(part, "." | "..")) {
                continue;
            }
            // Reading one byte past the declared size reaches the checksum, and catches a wrong size.
            let read = |entry: zip::read::ZipFile<'_, _>| {
                let declared = entry.size();
                let bytes = read_up_to(entry, READ_LIMIT.min(declared.saturating_add(1))).map_err(unreadable)?;
                if bytes.len() as u64 > declared {
                    Err(Finding::new(FileProblem::ZipEntryLargerThanDeclared))
                } else {
                    Ok(bytes)
                }
            };
            let content = archive.by_index(index).map_err(unreadable).and_then(read);
            sink(InputFile { name: format!("{prefix}{inner}"), content })?;
        }
        ControlFlow::Continue(())
    }

    pub fn open(file: R, max_entries: usize) -> Result<Self, Finding> {
        let mut archive = ZipArchive::new(file).map_err(unreadable)?;
        let too_large =
            || Finding::new(FileProblem::ZipTooLarge { max_files: max_entries, max_bytes: MAX_ZIP_UNPACKED_BYTES });
        if archive.is_empty() {
            return Err(Finding::new(FileProblem::ZipEmpty));
        }
        if archive.has_duplicate_names() {
            return Err(Finding::new(FileProblem::ZipHasDuplicateNames));
        }
        if archive.len() > max_entries {
            return Err(too_large());
        }
        let unpacked: u128 = (0..archive.len())
            .filter_map(|index| archive.by_index_raw(index).ok().map(|entry| u128::from(entry.size())))
            .sum();
        if unpacked > MAX_ZIP_UNPACKED_BYTES.into() { Err(too_large()) } else { Ok(Self(archive)) }
    }
}

fn read_up_to(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    // Room for a typical invoice saves several small reads.
    let mut bytes = Vec::with_capacity(8192);
    reader.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn unreadable(cause: impl ToString) -> Finding {
    Finding::new(FileProblem::Unreadable { cause: quote(cause.to_string()) })
}
