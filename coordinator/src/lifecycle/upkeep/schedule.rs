//! Starts a schedule's runs. A tick is its run's idempotency key, so no restart or second node starts it twice.

use reach_shared::time;
use reach_shared::topology::Schedule;

use crate::{Error, Request, Runtime};

impl Runtime {
    pub(super) async fn tick(&self, schedule: &Schedule) -> Result<bool, Error> {
        let (store, now, name) = (&self.engine.store, time::now(), &schedule.name);
        let state = store.schedules().schedule(name, now).await?;
        let Some(tick) = schedule.due(state.last_tick, now) else {
            return Ok(false);
        };
        let mut run = None;
        if state.is_under_way {
            tracing::warn!(
                schedule = name,
                "a tick is skipped, since the run before is still under way"
            );
        } else {
            let mut request = Request::new(&schedule.input)
                .client(format!("schedule:{name}"))
                .idempotency_key(tick.to_string());
            (request.0.context, request.0.worker) =
                (schedule.context.clone(), schedule.worker.clone());
            match self.submit(request).await {
                Err(Error::Invalid(cause)) => {
                    tracing::warn!(schedule = name, cause, "a tick is skipped")
                }
                started => run = Some(started?),
            }
        }
        store
            .schedules()
            .ticked(name, tick, run.as_ref().map(|run| run.id()))
            .await?;
        Ok(false)
    }
}
