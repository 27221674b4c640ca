//! Secrets that the settings name by a variable or a file.

use std::path::Path;

use sluza_domain::CredentialMessage;

/// The value of the variable that `setting` names.
pub fn read_variable(setting: &str, name: &str) -> Result<String, CredentialMessage> {
    // People put the secret itself where its variable's name belongs, so only what looks like a name is shown.
    let is_a_name = name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    std::env::var(name).map_err(|_| CredentialMessage::VariableNotSet {
        setting: setting.into(),
        name: is_a_name.then(|| name.into()),
    })
}

/// The text that `{key}_env` or `{key}_file` names, if either is set. A relative file is looked for in `folder`.
pub fn read_secret(
    key: &str,
    variable: Option<&str>,
    file: Option<&Path>,
    folder: &Path,
) -> Result<Option<String>, CredentialMessage> {
    let setting = format!("{key}_{}", if file.is_some() { "file" } else { "env" });
    let text = match (variable, file.map(|file| folder.join(file))) {
        (None, None) => return Ok(None),
        (Some(variable), None) => read_variable(&setting, variable)?,
        (None, Some(file)) => std::fs::read_to_string(&file).map_err(|error| CredentialMessage::FileUnreadable {
            file: file.display().to_string(),
            cause: error.to_string(),
        })?,
        (Some(_), Some(_)) => return Err(CredentialMessage::TwoSources { setting: key.into() }),
    };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(CredentialMessage::Empty { setting }),
        secret => Ok(Some(secret.to_owned())),
    }
}
