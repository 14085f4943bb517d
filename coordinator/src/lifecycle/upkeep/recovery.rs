//! Finds the runs that have something to do and nobody to do it.
//!
//! Those are runs whose owner has died or shut down, runs with a decision that was not carried out,
//! and runs whose draft has expired.

use std::sync::Arc;

use reach_shared::id::RunId;

use crate::error::Error;
use crate::lifecycle::activations::Activations;

/// Runs are taken a few at a time, so that several nodes share those of a dead one.
const ADOPTED_AT_ONCE: usize = 128;

/// Takes some such runs and sets them going. It returns whether there may be more.
pub(super) async fn recover_some(activations: &Arc<Activations>) -> Result<bool, Error> {
    let most = activations.room().min(ADOPTED_AT_ONCE);
    let runs = adopt(activations, most as u32).await?;
    for run in &runs {
        activations.take_up(run);
    }
    Ok(runs.len() >= ADOPTED_AT_ONCE)
}

/// Becomes the owner of up to `most` such runs, which the caller must set going. It also learns
/// from the runs that a dead owner had yet to learn from.
pub(crate) async fn adopt(activations: &Activations, most: u32) -> Result<Vec<RunId>, Error> {
    let resources = activations.resources();
    for run in resources
        .store
        .lessons()
        .adopt_unlearned(&resources.owner)
        .await?
    {
        activations.learn_later(run);
    }
    let runs = claim_all(activations, most).await;
    if runs.is_err() {
        // A claim whose reply was lost may have gone through.
        activations.mark_stranded();
    }
    runs
}

async fn claim_all(activations: &Activations, most: u32) -> Result<Vec<RunId>, Error> {
    let resources = activations.resources();
    let claims = resources.store.claims();
    let mut runs = Vec::new();
    // No other node would take a run that is still this runtime's, although it has stopped here.
    if activations.take_stranded_mark() {
        // While the store takes nothing, each try would pay a model for a reply that is then lost.
        resources.store.health().check().await?;
        runs = claims
            .owned_by(&resources.owner, resources.store.now())
            .await?;
        runs.retain(|run| activations.get(run).is_none());
    }
    let serves = |needs: &str| resources.serves(needs);
    runs.extend(
        claims
            .adopt(&resources.owner, resources.store.now(), most, &serves)
            .await?,
    );
    Ok(runs)
}
