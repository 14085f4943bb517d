//! Idempotency keys, each of which begins or decides one run.

use crate::db::{Db, sql};
use crate::error::Result;

/// An idempotency key, as the store holds it.
#[derive(Debug, Clone)]
pub struct RequestKey {
    /// The digest of the key.
    pub key: String,
    /// The digest of the request that came with it, which tells a repeat from a reuse of the key.
    pub request: String,
}

/// Gives a key to a run if it is free, and says whether it was.
pub(crate) async fn take(db: &mut Db, key: &RequestKey, run: &str) -> Result<bool> {
    let taken = sql("INSERT INTO request_keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
        .bind(key.key.as_str())
        .bind(run)
        .bind(key.request.as_str())
        .run(db)
        .await?;
    Ok(taken == 1)
}
