//! Why the store could not do what was asked.

use std::io::ErrorKind;

use sluza_domain::State;

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The database failed. A write that fails this way may or may not have been committed.
    #[error("the database failed: {0}")]
    Database(String),
    /// Like [`StoreError::Database`], it does not say whether a write was committed.
    #[error("the database did not answer in time")]
    Unanswered,
    #[error("cannot write to the database: the disk is full")]
    DiskFull,
    /// The database will never take these values, so a repeat cannot help. Nothing was committed.
    #[error("the database refused the data: {0}")]
    Refused(String),
    #[error("another process has taken over this context")]
    LeaseLost,
    #[error(
        "this store holds invoices for the {stored} environment, not {wanted}; \
         give each environment a data_dir or database of its own"
    )]
    OtherEnvironment { stored: String, wanted: String },
    #[error(
        "a newer Sluza has migrated this store to format {stored}, and this one reads up to {known}; upgrade Sluza"
    )]
    NewerFormat { stored: usize, known: usize },
    #[error("this store has been moved to PostgreSQL; name that database as database_url in the settings")]
    MovedAway,
    #[error("a move of a store to this database has not finished; run `sluza migrate` again")]
    MoveUnfinished,
    /// Neither store has lost anything.
    #[error("{0}")]
    CannotMove(&'static str),
    #[error(
        "it leads to a pooler in transaction mode, and Sluza needs connections of its own; \
         connect to the database directly, or to a pooler in session mode"
    )]
    TransactionPooler,
    #[error("an invoice cannot go from {from} to {to}; please report this as a bug in Sluza")]
    IllegalTransition { from: State, to: State },
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode;
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            Some(ErrorCode::TooBig) => Self::Refused(error.to_string()),
            _ => Self::Database(error.to_string()),
        }
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Database(error.to_string()),
        }
    }
}
