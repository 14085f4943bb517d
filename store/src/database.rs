//! What opening a store yields, whichever database it is on.

use std::path::Path;
use std::sync::Arc;

use crate::db::Pool;
use crate::error::{Result, StoreError};

/// A database that has been opened and migrated.
#[derive(Debug)]
pub(crate) struct Database {
    pub pool: Pool,
    /// The writer's own connections, for which no reader can make it wait.
    pub writer: Pool,
    /// The connections that ask whether anything has changed.
    pub watcher: Pool,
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
