//! Why the store failed.

/// Why the journal could not be read or written.
#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    /// The store cannot be opened.
    #[error("cannot open the store {place}: {cause}; check `store.url`")]
    Open { place: String, cause: String },
    /// A later release has migrated the store.
    #[error("the store {place} was written by a newer release of Agent-Reach; upgrade to open it")]
    Newer { place: String },
    /// Another process has taken the run over.
    #[error("this process no longer owns the run")]
    Fenced,
    /// The database server cannot be reached just now.
    #[error("the store is away: {0}")]
    Away(String),
    /// The database failed.
    #[error("the store failed: {0}")]
    Failed(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        // A lost connection, a standby, an idle transaction that was ended, a deadlock, a full server, a shutdown.
        let passes = |state: &str| {
            state.len() == 5
                && ["08", "25", "40", "533", "57P"]
                    .iter()
                    .any(|class| state.starts_with(class))
        };
        match &error {
            sqlx::Error::Database(said) if said.code().is_some_and(|state| passes(&state)) => {
                Self::Away(said.message().into())
            }
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut => Self::Away(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("an event cannot be read: {error}"))
    }
}

/// The result of a call to the store.
pub type Result<T> = std::result::Result<T, StoreError>;
