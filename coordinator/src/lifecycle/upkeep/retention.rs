//! Deletes what is older than `[store] keep`.

use std::time::Duration;

use reach_shared::time;
use reach_store::Store;

use crate::error::Error;

/// A sweep reads every run's row and may rewrite a SQLite file, so a long `keep` has one a day.
const LONGEST_REST: Duration = Duration::from_secs(24 * 60 * 60);

/// Deletes the runs, messages and memories that are older than `keep`, and returns their number.
pub(crate) async fn sweep(store: &Store, keep: Duration) -> Result<u64, Error> {
    let now = store.now();
    let before = now.saturating_sub(time::millis(keep));
    let eraser = store.eraser();
    let deleted = eraser.expire(before, now).await?;
    if deleted > 0 {
        eraser.compact().await?;
        tracing::info!(deleted, "what was older than `keep` has been deleted");
    }
    Ok(deleted)
}

/// Sweeps, and rests until the next sweep is due. So nothing outlasts `keep` by more than a tenth.
pub(super) async fn sweep_and_rest(store: &Store, keep: Duration) -> Result<bool, Error> {
    sweep(store, keep).await?;
    tokio::time::sleep(LONGEST_REST.min(keep / 10)).await;
    Ok(false)
}
