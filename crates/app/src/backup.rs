//! Copying the SQLite store while Sluza runs.

use std::fs::File;
use std::path::Path;

use sluza_store::Store;

use crate::error::Result;

/// The file appears complete or not at all, and only its owner may read it.
pub fn back_up(data_dir: &Path, file: &Path) -> Result<()> {
    let folder = std::path::absolute(file)?.with_file_name("");
    let draft = tempfile::NamedTempFile::new_in(&folder)?;
    Store::back_up(data_dir, draft.path())?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(file).map_err(|failure| failure.error)?;
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}
