//! The coordinator of one run.

mod actor;
mod decide;
mod join;
mod sequencer;
mod signals;
mod steps;
mod workers;

use std::sync::Arc;

use ractor::Actor;
use reach_shared::journal::state::RunState;
use reach_store::Lease;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::Error;
use crate::lifecycle::activation::Activation;
use crate::lifecycle::engine::Engine;

/// Carries a run on until it ends, waits or is interrupted. `None` means that its coordinator died.
pub(crate) async fn coordinate(
    engine: &Arc<Engine>,
    activation: &Arc<Activation>,
    lease: Lease,
    state: RunState,
    slot: Option<OwnedSemaphorePermit>,
) -> Result<Option<RunState>, Error> {
    let is_news = slot.is_some() && lease.is_first() && state.arrival.conversation.is_none();
    let (done, result) = oneshot::channel();
    // Boxed, so that what starting needs is not kept for as long as the run takes.
    let start = Box::pin(async move {
        let sequencer = sequencer::Sequencer::new(
            engine.store.clone(),
            engine.topology.clone(),
            lease,
            engine.ledger(state).await?,
        );
        let start = actor::Start {
            engine: engine.clone(),
            activation: activation.clone(),
            sequencer,
            done,
            span: tracing::Span::current(),
            is_news,
        };
        let spawned = Actor::spawn_linked(
            None,
            actor::Coordinator,
            start,
            engine.supervisor.get_cell(),
        )
        .await;
        spawned.map_err(|error| Error::Internal(error.to_string()))
    });
    start.await?;
    result.await.ok().transpose()
}
