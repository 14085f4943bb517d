//! The errors of the store, and which of a database's errors pass by themselves.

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
const PASSING_STATES: [&str; 5] = [
    "08",  // The connection was lost.
    "25",  // The server is a standby, or has ended an idle transaction.
    "40",  // There was a deadlock.
    "533", // The server has too many connections.
    "57P", // The server is shutting down or starting.
];

/// An SQLSTATE has this length. SQLite's codes are shorter, and may begin with the same digits.
const STATE_LENGTH: usize = 5;

fn is_passing(code: &str) -> bool {
    code.len() == STATE_LENGTH && PASSING_STATES.iter().any(|state| code.starts_with(state))
}

/// PostgreSQL's codes for a lock that cannot be had, a full disk and an error of the disk.
const UNWRITABLE_STATES: [&str; 3] = ["55P03", "53100", "58030"];

/// SQLite's `BUSY`, `LOCKED`, `READONLY`, `IOERR`, `FULL` and `CANTOPEN`.
const UNWRITABLE_CODES: [u32; 6] = [5, 6, 8, 10, 13, 14];

fn is_unwritable(code: &str) -> bool {
    if code.len() == STATE_LENGTH {
        return UNWRITABLE_STATES.contains(&code);
    }
    // SQLite's extended codes have the plain one as their lowest byte.
    code.parse::<u32>()
        .is_ok_and(|code| UNWRITABLE_CODES.contains(&(code & 0xff)))
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match &error {
            sqlx::Error::Database(said) if said.code().is_some_and(|code| is_passing(&code)) => {
                Self::Away(said.message().into())
            }
            sqlx::Error::Database(said) if said.code().is_some_and(|code| is_unwritable(&code)) => {
                Self::Unwritable(said.message().into())
            }
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut => Self::Away(error.to_string()),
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
        Self::Failed(format!("an event cannot be read: {error}"))
    }
}

/// The result of a call to the store.
pub type Result<T> = std::result::Result<T, StoreError>;
