//! Does every chore again and again, side by side, so that a slow one holds no other up.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use reach_shared::topology::Schedule;
use reach_worker::Notifier;
use tokio::sync::OnceCell;

use super::queue::OutageLog;
use super::{notify, recovery, retention, schedule};
use crate::error::Error;
use crate::lifecycle::activations::Activations;

/// How long a chore rests when it has found nothing more to do.
const PAUSE: Duration = Duration::from_millis(500);

/// Does the chores until the runtime shuts down.
pub(crate) async fn keep_up(activations: &Arc<Activations>, notifier: &Notifier) {
    let resources = activations.resources();
    let file = &resources.topology.file;

    let mut chores: Vec<BoxFuture<'_, ()>> = Vec::new();
    chores.push(Box::pin(repeat("recovering runs", || {
        recovery::recover_some(activations)
    })));
    chores.push(Box::pin(repeat("counting", || async {
        resources.store.for_reports().figures().count().await?;
        Ok(false)
    })));
    if let Some(keep) = file.store.keep {
        chores.push(Box::pin(repeat("pruning", move || {
            retention::sweep_and_rest(&resources.store, keep.0)
        })));
    }
    for schedule in &file.schedules {
        chores.push(Box::pin(keep_schedule(activations, schedule)));
    }
    for (name, target) in &file.notify {
        chores.push(Box::pin(notify::deliver(resources, notifier, name, target)));
    }
    resources
        .draining
        .run_until_cancelled(join_all(chores))
        .await;
}

/// The timing is set only once, since during an upgrade other nodes may still have the old one.
async fn keep_schedule(activations: &Arc<Activations>, schedule: &Schedule) {
    let timing = OnceCell::new();
    repeat("a schedule", || async {
        let set_timing = || schedule::set_timing(activations, schedule);
        timing.get_or_try_init(set_timing).await?;
        schedule::start_if_due(activations, schedule).await?;
        Ok(false)
    })
    .await;
}

/// Does a chore for ever. The chore returns whether it has more to do at once.
async fn repeat<Chore>(name: &str, chore: impl Fn() -> Chore)
where
    Chore: Future<Output = Result<bool, Error>>,
{
    let mut log = OutageLog::default();
    loop {
        if log.note(name, chore().await) != Some(true) {
            tokio::time::sleep(PAUSE).await;
        }
    }
}
