//! Tells whether anything in the store has changed, whichever process changed it.
//!
//! Both databases keep count of their commits anyway. Asking them costs a run nothing, and cannot
//! miss a kind of record that is added later.

use crate::db::{Pool, sql};
use crate::error::Result;

/// Reads the store's revision.
#[derive(Debug, Clone)]
pub struct Changes {
    /// On SQLite this is one connection that never writes, because each connection has a count of
    /// its own, which leaves its own commits out.
    pub(crate) pool: Pool,
}

impl Changes {
    /// A text that is another after each commit. It may also change when nothing else has.
    pub async fn revision(&self) -> Result<String> {
        let mut db = self.pool.get().await?;
        let find = if db.is_sqlite() {
            "SELECT CAST(data_version AS TEXT) FROM pragma_data_version"
        } else {
            "SELECT CAST(pg_current_snapshot() AS TEXT)"
        };
        Ok(sql(find).value(&mut db).await?.unwrap_or_default())
    }
}
