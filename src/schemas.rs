//! The checks that the settings ask for, with the ministry's schemas from `schema_dir`.

use anyhow::anyhow;
use sluza_app::fetch_schemas;
use sluza_invoice::{Checker, Form, OnWarning, Schemas};
use sluza_ksef::Environment;

use crate::settings::Settings;
use crate::terminal::say;

/// The checks that the settings ask for. It is not an error if there are no schemas yet.
pub(crate) fn checker(settings: &Settings) -> anyhow::Result<Checker> {
    let ksef = settings.ksef().ok();
    let schemas = settings.schema_dir().map(|folder| Schemas::load(&folder)).transpose();
    Ok(Checker {
        strict: ksef.is_some_and(|ksef| ksef.strict),
        checks_nips: ksef.is_some_and(|ksef| ksef.environment == Environment::Production),
        leaves_size_to_caller: false,
        on_warning: if ksef.is_some_and(|ksef| ksef.refuse_warnings) { OnWarning::Refuse } else { OnWarning::Report },
        schemas: schemas
            .map_err(|error| anyhow!("{error}. `sluza schemas fetch` downloads a whole set"))?
            .unwrap_or_default(),
    })
}

/// The same, but on first use against one of the ministry's environments the schemas are fetched first.
pub(crate) async fn checker_for_filing(settings: &Settings) -> anyhow::Result<Checker> {
    let present = checker(settings)?;
    let is_real = settings.ksef()?.base_url.is_none();
    let Some(folder) = settings.schema_dir().filter(|_| is_real && !present.schemas.covers(Form::Fa3)) else {
        return Ok(present);
    };
    match fetch_schemas(&folder, None).await {
        Ok(count) => say(format!("Downloaded the ministry's {count} schemas to {}.", folder.display())),
        Err(error) => say(format!("The ministry's schemas could not be downloaded: {error}")),
    }
    checker(settings)
}

/// What to tell a user whose invoices of this form went without the XSD check, unless they asked for that.
pub(crate) fn advice(settings: &Settings, form: Form) -> Option<String> {
    let (folder, spec) = (settings.schema_dir()?, form.spec());

    Some(format!(
        "The XSD check is skipped, as the folder {} has no schema for {}: run `sluza schemas fetch`.",
        folder.display(),
        spec.system_code
    ))
}
