//! A setting that a server cannot start with.

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(pub String);

impl SettingsError {
    pub fn of(key: &str, cause: impl std::fmt::Display) -> Self {
        Self(format!("{key}: {cause}"))
    }
}
