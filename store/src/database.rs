//! What opening a store yields, whichever database it is on.

use std::path::Path;
use std::sync::Arc;

use crate::db::Pool;
use crate::error::{Result, StoreError};

/// A database that has been opened and migrated.
#[derive(Debug, Clone)]
pub(crate) struct Database {
    pub pool: Pool,
    /// The writer's own connections, for which no reader can make it wait.
    pub writer: Pool,
    /// The connections that ask whether anything has changed.
    pub watcher: Pool,
    /// The connections of what people look at, so that no run waits for one.
    pub reports: Pool,
    /// The connections of the reports that may read the whole store. They are few, so that those
    /// leave processors to the runs.
    pub scans: Pool,
    /// The connection that tries whether the store can be written to.
    pub trial: Pool,
    /// On SQLite, the folder of its owners' lock files.
    pub locks: Option<Arc<Path>>,
    /// Whether PostgreSQL has the extension that compares vectors.
    pub has_pgvector: bool,
}

/// The migrations that a store has yet to get, if it has had `applied` of them.
///
/// A migration that has been released never changes.
pub(crate) fn pending<'a>(migrations: &'a [&'a str], applied: i64) -> Result<&'a [&'a str]> {
    // `Store::open` fills in the place.
    migrations.get(applied as usize..).ok_or(StoreError::Newer {
        place: String::new(),
    })
}
