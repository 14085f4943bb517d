//! Waits an outage of the store out, for a run that holds the answer to a write.
//!
//! Any other run simply fails, and is carried on from its journal later. This one has something
//! that the journal lacks, and that would be lost if a command ended on the error.

use std::time::Duration;

use reach_shared::id::RunId;

use crate::error::Error;
use crate::run::Resources;

const TRY_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// Says whether a run that has stopped on this error is to be carried on, and if so returns only
/// once the store is back.
pub(super) async fn wait_out(resources: &Resources, run: &RunId, error: &Error) -> bool {
    let kept = &resources.kept_answers;
    if !kept.has_any(run) {
        return false;
    }
    // A store that cannot be written to can often be read, and may have every answer already.
    match resources.store.events().load(run).await {
        Ok(Some(stored)) if kept.missing_from(&stored).is_empty() => return false,
        Ok(None) => return false,
        Ok(Some(_)) | Err(_) => {}
    }
    // After an error that may never pass, the answer is kept for whoever resumes the run here.
    if !matches!(error, Error::Store(error) if error.is_transient()) {
        return false;
    }

    tracing::warn!(
        %error,
        "the answer to a write is kept, and is recorded once the store is back; \
         if this process ends first, a person must find out what became of the write"
    );
    let until_back = async {
        tokio::time::sleep(TRY_AGAIN_AFTER).await;
        while resources.store.health().check().await.is_err() {
            tokio::time::sleep(TRY_AGAIN_AFTER).await;
        }
    };
    let waited = resources.draining.run_until_cancelled(until_back).await;
    waited.is_some()
}
