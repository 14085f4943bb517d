//! The journal, its indexes and what outlives a run, on SQLite.

mod cards;
mod erase;
mod learn;
mod memories;
mod migrate;
mod owner;
mod read;
mod record;
mod signal;
mod terms;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqlitePool};
use tokio::sync::{mpsc, watch};

pub use erase::Forgotten;
pub use learn::{Lessons, Sample, TrackRecord};
pub use memories::{Embedding, Memory, NewMemory, memory_shelf};
pub use owner::{Claim, Lease, Owner, Turn};
pub use read::{RunQuery, RunSummary};
pub use record::Record;
pub use signal::Signals;
pub use writer::{Append, Commit, Loss, Release};

/// Why the journal could not be read or written.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The store cannot be opened.
    #[error("cannot open the store {}: {cause}; check `store.url` and the folder's permissions", path.display())]
    #[non_exhaustive]
    Open { path: PathBuf, cause: String },
    /// A later release has migrated the store.
    #[error("the store {} was written by a newer release of Agent-Reach; upgrade to open it", path.display())]
    #[non_exhaustive]
    Newer { path: PathBuf },
    /// Another process has taken the run over.
    #[error("this process no longer owns the run")]
    Fenced,
    /// The database failed.
    #[error("the store failed: {0}")]
    Failed(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("an event cannot be read: {error}"))
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

/// A cheap handle. Appends go through one writer, which commits those of all runs in batches.
#[derive(Debug, Clone)]
pub struct Store {
    path: Arc<Path>,
    pool: SqlitePool,
    jobs: mpsc::UnboundedSender<writer::Job>,
    commits: watch::Receiver<()>,
}

impl Store {
    pub async fn open(path: &Path) -> Result<Self> {
        let cannot_open =
            |cause: &dyn std::fmt::Display| StoreError::Open { path: path.into(), cause: cause.to_string() };
        if let Some(folder) = path.parent() {
            tokio::fs::create_dir_all(folder).await.map_err(|error| cannot_open(&error))?;
        }
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30))
            .disable_statement_logging();
        let mut connection = options.connect().await.map_err(|error| cannot_open(&error))?;
        // Processes that reach one file by different links must agree on where its locks are.
        let path = &tokio::fs::canonicalize(path).await.map_err(|error| cannot_open(&error))?;
        migrate::migrate(&mut connection, path).await.map_err(|error| match error {
            StoreError::Failed(cause) => cannot_open(&cause),
            other => other,
        })?;

        let (jobs, queue) = mpsc::unbounded_channel();
        let (committed, commits) = watch::channel(());
        tokio::spawn(writer::write(connection, queue, committed));
        let pool = SqlitePoolOptions::new().max_connections(4).test_before_acquire(false).connect_lazy_with(options);
        Ok(Self { path: path.as_path().into(), pool, jobs, commits })
    }

    /// Changes after each commit by this process.
    pub fn commits(&self) -> watch::Receiver<()> {
        let mut commits = self.commits.clone();
        commits.mark_unchanged();
        commits
    }

    async fn begin_write(&self) -> Result<sqlx::SqliteTransaction<'static>> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }
}

/// The folder beside a store that holds its lock files.
fn lock_folder(store: &Path) -> PathBuf {
    let mut folder = store.as_os_str().to_owned();
    folder.push("-locks");
    folder.into()
}
