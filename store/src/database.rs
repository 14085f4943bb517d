//! A database that has been opened and migrated.

use std::path::Path;
use std::sync::Arc;

use crate::db::Pool;
use crate::error::{Result, StoreError};

/// A database that is ready for use.
#[derive(Debug)]
pub(crate) struct Database {
    pub pool: Pool,
    /// The writer's own connection, for which no reader can make it wait.
    pub writer: Pool,
    /// On SQLite: the folder of its owners' lock files.
    pub locks: Option<Arc<Path>>,
    pub has_pgvector: bool,
}

/// The migrations that a store of this version has yet to get. A released one never changes.
pub(crate) fn pending<'a>(migrations: &'a [&'a str], version: i64) -> Result<&'a [&'a str]> {
    migrations.get(version as usize..).ok_or(StoreError::Newer {
        place: String::new(),
    })
}
