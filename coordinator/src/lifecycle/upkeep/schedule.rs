//! Starts the runs of the topology's `[[schedules]]`.
//!
//! A tick's time is its run's idempotency key, so neither a restart nor a second node starts it
//! twice.

use std::sync::Arc;

use reach_shared::id::RunId;
use reach_shared::time::Millis;
use reach_shared::topology::Schedule;

use super::standing_goal;
use crate::error::Error;
use crate::lifecycle::activations::Activations;
use crate::lifecycle::intake;
use crate::request::Request;

/// Tells the store when a schedule ticks, so that one which was moved does not catch up on a tick
/// that it never had.
pub(super) async fn set_timing(
    activations: &Activations,
    schedule: &Schedule,
) -> Result<(), Error> {
    let store = &activations.resources().store;
    let timing = schedule.timing();
    Ok(store
        .schedules()
        .set_timing(&schedule.name, &timing, store.now())
        .await?)
}

/// Deals with a schedule's latest tick, if one is due.
pub(super) async fn start_if_due(
    activations: &Arc<Activations>,
    schedule: &Schedule,
) -> Result<(), Error> {
    let schedules = activations.resources().store.schedules();
    let now = activations.resources().store.now();
    let state = schedules.state(&schedule.name, now).await?;
    let Some(tick) = schedule.due(state.last_tick, now) else {
        return Ok(());
    };
    let run = if state.is_under_way {
        tracing::warn!(
            schedule = schedule.name,
            "a tick is skipped, since the run before is still under way"
        );
        None
    } else {
        start(activations, schedule, tick).await?
    };
    schedules
        .ticked(&schedule.name, tick, run.as_ref().map(RunId::as_str))
        .await?;
    Ok(())
}

/// It is `None` if the request is refused, since trying the same one again would not help.
async fn start(
    activations: &Arc<Activations>,
    schedule: &Schedule,
    tick: Millis,
) -> Result<Option<RunId>, Error> {
    let mut request = Request::new(&schedule.input)
        .client(schedule.client())
        .idempotency_key(tick.to_string());
    request.arrival.context = schedule.context.clone();
    request.arrival.worker = schedule.worker.clone();
    let resources = activations.resources();
    let privacy = &resources.topology.file.privacy;
    standing_goal::prepare(&resources.store, schedule, privacy, &mut request).await?;
    match intake::submit(activations, request).await {
        Ok(activation) => Ok(Some(activation.run.clone())),
        Err(Error::Invalid(cause)) => {
            tracing::warn!(schedule = schedule.name, cause, "a tick is skipped");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
