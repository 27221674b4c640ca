//! Reading and checking the files that a command names.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sluza_app::{CheckedFile, Chunks, Converter, Input};
use sluza_invoice::{Form, files};

use crate::schemas;
use crate::settings::Settings;
use crate::terminal::say;

pub(crate) struct InputFiles<'a> {
    settings: &'a Settings,
    chunks: Chunks,
    /// The forms that have no schema, and that the user has not been told of yet.
    unvalidated: BTreeSet<Form>,
}

pub(crate) fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}

impl<'a> InputFiles<'a> {
    pub(crate) fn start(paths: Vec<PathBuf>, settings: &'a Settings, converter: Converter) -> Self {
        let unvalidated = Form::ALL.into_iter().filter(|form| !converter.checker.schemas.covers(*form)).collect();
        let own = settings.own_paths();
        Self {
            settings,
            chunks: Chunks::start(converter, move |sink| files::read_all(&paths, &own, sink)),
            unvalidated,
        }
    }

    pub(crate) async fn next_chunk(&mut self) -> Option<Vec<CheckedFile>> {
        let chunk = self.chunks.next().await?;
        let forms = chunk.iter().filter_map(|file| {
            if let Ok(Input::Checked(checked)) = &file.result { Some(checked.invoice.form) } else { None }
        });
        forms
            .filter(|form| self.unvalidated.remove(form))
            .filter_map(|form| schemas::advice(self.settings, form))
            .for_each(say);
        Some(chunk)
    }
}
