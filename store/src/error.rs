//! The errors of the store, and which of a database's errors pass by themselves.

use rusqlite::ErrorCode;

/// Why the journal could not be read or written.
#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    /// The store cannot be opened.
    #[error("cannot open the store {place}: {cause}; check `store.url`")]
    Open {
        /// Where it is, without credentials.
        place: String,
        /// What went wrong.
        cause: String,
    },
    /// A later release has migrated the store.
    #[error("the store {place} was written by a newer release of Agent-Reach; upgrade to open it")]
    Newer {
        /// Where it is, without credentials.
        place: String,
    },
    /// Another process has taken the run over.
    #[error("this process no longer owns the run")]
    Fenced,
    /// The database server cannot be reached just now.
    #[error("the store is away: {0}")]
    Away(String),
    /// The database is full, read-only or locked. It works again once that is put right.
    #[error("the store cannot be written to: {0}")]
    Unwritable(String),
    /// The database failed.
    #[error("the store failed: {0}")]
    Failed(String),
}

/// The beginnings of the SQLSTATE codes with which PostgreSQL reports what is likely to pass.
#[cfg(feature = "postgres")]
const PASSING_STATES: [&str; 5] = [
    "08",  // The connection was lost.
    "25",  // The server is a standby, or has ended an idle transaction.
    "40",  // There was a deadlock.
    "533", // The server has too many connections.
    "57P", // The server is shutting down or starting.
];

/// PostgreSQL's codes for a lock that cannot be had, a full disk and an error of the disk.
#[cfg(feature = "postgres")]
const UNWRITABLE_STATES: [&str; 3] = ["55P03", "53100", "58030"];

#[cfg(feature = "postgres")]
impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if let sqlx::Error::Database(said) = &error
            && let Some(code) = said.code()
        {
            if PASSING_STATES.iter().any(|state| code.starts_with(state)) {
                return Self::Away(said.message().into());
            }
            if UNWRITABLE_STATES.contains(&&*code) {
                return Self::Unwritable(said.message().into());
            }
        }
        match error {
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut => Self::Away(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(
                ErrorCode::DatabaseBusy
                | ErrorCode::DatabaseLocked
                | ErrorCode::ReadOnly
                | ErrorCode::SystemIoFailure
                | ErrorCode::DiskFull
                | ErrorCode::CannotOpen,
            ) => Self::Unwritable(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("a record cannot be read: {error}"))
    }
}

/// The result of a call to the store.
pub type Result<T> = std::result::Result<T, StoreError>;
