//! Where a command writes the files that it makes.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::output::printable;

pub(crate) enum Destination {
    StandardOutput,
    File(PathBuf),
    /// With the names that have been given out, in lower case, since many file systems ignore case.
    Folder(PathBuf, BTreeSet<String>),
}

impl Destination {
    /// What `--out` stands for.
    pub(crate) fn new(out: PathBuf, has_many: bool) -> Self {
        if out == Path::new("-") {
            Self::StandardOutput
        } else if has_many || out.is_dir() || out.to_string_lossy().ends_with(std::path::is_separator) {
            Self::Folder(out, BTreeSet::new())
        } else {
            Self::File(out)
        }
    }

    /// In a folder, the file is named after `source`. Its path is printed.
    pub(crate) fn write(&mut self, source: &str, extension: &str, content: &[u8]) -> anyhow::Result<()> {
        let file = match self {
            Self::StandardOutput => return Ok(io::stdout().write_all(content)?),
            Self::File(file) => file.clone(),
            Self::Folder(folder, used) => {
                // Only the last part of a name is used, so a ZIP cannot write outside the folder.
                let stem =
                    sluza_app::portable_stem(&Path::new(source).file_stem().unwrap_or_default().to_string_lossy());
                let numbered = (2..).map(|count| format!("{stem} ({count}).{extension}"));
                let is_source = |file: &Path| {
                    file.canonicalize().is_ok_and(|file| Path::new(source).canonicalize().is_ok_and(|own| own == file))
                };
                let mut places =
                    [format!("{stem}.{extension}")].into_iter().chain(numbered).map(|name| folder.join(name));
                places
                    .find(|file| !is_source(file) && used.insert(file.to_string_lossy().to_lowercase()))
                    .expect("the numbers never end")
            }
        };
        let written = std::fs::create_dir_all(file.with_file_name("")).and_then(|()| std::fs::write(&file, content));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        Ok(writeln!(io::stdout(), "{}", printable(file.to_str()))?)
    }
}
