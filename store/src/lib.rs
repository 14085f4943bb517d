//! The journal, its indexes and what outlives a run, on SQLite or PostgreSQL.

#![allow(missing_docs)]

mod append;
mod cards;
mod claim;
mod db;
mod deliveries;
mod erase;
mod figures;
mod learn;
mod list;
mod memories;
mod owner;
#[cfg(feature = "postgres")]
mod postgres;
mod read;
mod record;
mod schedules;
mod shelves;
mod signal;
mod sqlite;
pub mod sums;
mod terms;
#[cfg(feature = "postgres")]
mod transfer;
mod writer;

use std::path::Path;
use std::sync::Arc;

pub use append::{Append, Loss, Release, RequestKey};
pub use cards::Seeding;
pub use claim::{Claim, Lease, Turn};
pub use deliveries::Delivery;
pub use erase::{Erased, Forgotten};
pub use list::{RunQuery, RunSummary};
pub use owner::Owner;
pub use record::Event;
pub use shelves::OwnShelves;
pub use signal::Signals;
use tokio::sync::{Notify, mpsc, watch};
pub use writer::Commit;

use self::db::{Db, Pool};
use reach_shared::json;
use reach_shared::json::Object;
use reach_shared::topology::DatabaseUrl;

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

pub type Result<T> = std::result::Result<T, StoreError>;

/// A cheap handle. Appends go through one writer, which commits those of all runs in batches.
#[derive(Debug, Clone)]
pub struct Store {
    pool: Pool,
    /// On SQLite: the folder of its owners' lock files.
    locks: Option<Arc<Path>>,
    /// For what must not queue behind readers.
    urgent: Pool,
    has_pgvector: bool,
    jobs: mpsc::UnboundedSender<writer::Job>,
    /// Somebody waits for one of them.
    awaited: Arc<Notify>,
    commits: watch::Receiver<()>,
}

/// A database that is ready for use.
struct Opened {
    pool: Pool,
    /// The writer's own connection, for which no reader can make it wait.
    writer: Pool,
    locks: Option<Arc<Path>>,
    has_pgvector: bool,
}

impl Store {
    /// Creates or migrates it as needed.
    pub async fn open(url: &DatabaseUrl) -> Result<Self> {
        let opened = match url {
            DatabaseUrl::Sqlite(path) => sqlite::open(path).await,
            #[cfg(feature = "postgres")]
            DatabaseUrl::Postgres(url) => postgres::open(url.expose()).await,
            #[cfg(not(feature = "postgres"))]
            DatabaseUrl::Postgres(_) => Err(StoreError::Failed(
                "turn on the `postgres` feature of agent-reach".into(),
            )),
            DatabaseUrl::Mysql(_) => Err(StoreError::Failed(
                "a store is on SQLite or PostgreSQL".into(),
            )),
        };
        let Opened {
            pool,
            writer,
            locks,
            has_pgvector,
        } = opened.map_err(|error| match error {
            StoreError::Failed(cause) | StoreError::Away(cause) => StoreError::Open {
                place: url.place(),
                cause,
            },
            _ => StoreError::Newer { place: url.place() },
        })?;
        let ((jobs, queue), (committed, commits)) = (mpsc::unbounded_channel(), watch::channel(()));
        let awaited = Arc::new(Notify::new());
        tokio::spawn(writer::write(
            writer.clone(),
            queue,
            awaited.clone(),
            committed,
        ));
        Ok(Self {
            pool,
            urgent: writer,
            locks,
            has_pgvector,
            jobs,
            awaited,
            commits,
        })
    }

    /// Whether processes on other machines may use it too.
    pub fn is_shared(&self) -> bool {
        self.locks.is_none()
    }

    /// Changes after each commit by this process.
    pub fn commits(&self) -> watch::Receiver<()> {
        let mut commits = self.commits.clone();
        commits.mark_unchanged();
        commits
    }

    async fn db(&self) -> Result<Db> {
        self.pool.get().await
    }
}

/// The migrations that a store of this version has yet to get. A released one never changes.
fn pending<'a>(migrations: &'a [&'a str], version: i64) -> Result<&'a [&'a str]> {
    migrations.get(version as usize..).ok_or(StoreError::Newer {
        place: String::new(),
    })
}

/// What finds a context key, or the key with one value, without holding either.
fn mark(key: &str, value: Option<&str>) -> String {
    json::digest(&serde_json::json!([key, value]))
}

fn marks(context: &Object) -> impl Iterator<Item = String> {
    context
        .iter()
        .flat_map(|(key, value)| [mark(key, None), mark(key, Some(&json::text(value)))])
}
