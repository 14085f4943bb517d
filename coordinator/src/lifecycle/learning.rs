//! Has a run learnt from once its outcome is out, so that no customer waits for it.
//!
//! What is learnt is each worker's own business. This only gives each task to its worker, and
//! stores what they return. The store notes that a run has yet to be learnt from, so what a crash
//! or a shutdown cuts off is done at the next resume.

use std::sync::Arc;

use reach_shared::id::RunId;
use reach_shared::journal::state::TaskView;

use crate::conversation::history;
use crate::error::Error;
use crate::run::Resources;

/// Learns from a settled run. Nobody waits for the result, so a failure is only logged.
pub(super) async fn learn_or_warn(resources: Arc<Resources>, run: RunId) {
    if let Err(error) = learn(&resources, &run).await {
        tracing::warn!(%error, "nothing was learnt from this run; `reach resume` tries again");
    }
}

async fn learn(resources: &Resources, id: &RunId) -> Result<(), Error> {
    let Resources {
        store, topology, ..
    } = resources;
    let Some(run) = store.events().load(id).await? else {
        return Ok(());
    };
    let customer = topology.customer_keys.identify(&run.context());
    let ledger = history::ledger(store, topology, run).await?;

    let mut all_lessons = Vec::new();
    // Reflections count against the run's budget of tokens.
    let mut spent = ledger.run.usage.tokens();
    for task in &ledger.run.tasks {
        let Some(agent) = resources.agent_of(task) else {
            continue;
        };
        let learner = agent.learner();
        let view = TaskView::new(&ledger, task);
        if !learner.has_lessons(view) {
            continue;
        }

        let shelves = resources.shelves(agent, &ledger, true);
        let lessons = learner.lessons(&shelves, view, &customer, spent);
        // A shutdown drops model calls, but waits for whatever needs none.
        let lessons = if learner.reflects_on(view) {
            resources.draining.run_until_cancelled(lessons).await
        } else {
            Some(lessons.await)
        };
        let Some(lessons) = lessons else {
            return Ok(());
        };
        let lessons = lessons.map_err(Error::lookup)?;
        for event in &lessons.events {
            spent += event.usage().tokens();
        }
        all_lessons.push(lessons);
    }
    store
        .lessons()
        .learn(id, ledger.run.seq, all_lessons, store.now())
        .await?;
    Ok(())
}
