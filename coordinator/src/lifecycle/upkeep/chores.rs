//! Does every chore again and again, side by side, so that a slow one holds no other up.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use reach_worker::Notifier;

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
        resources.store.figures().count().await?;
        Ok(false)
    })));
    if let Some(keep) = file.store.keep {
        chores.push(Box::pin(repeat("pruning", move || {
            retention::sweep_and_rest(&resources.store, keep.0)
        })));
    }
    for schedule in &file.schedules {
        chores.push(Box::pin(repeat("a schedule", move || async move {
            schedule::start_if_due(activations, schedule).await?;
            Ok(false)
        })));
    }
    for (name, target) in &file.notify {
        chores.push(Box::pin(notify::deliver(resources, notifier, name, target)));
    }
    resources
        .draining
        .run_until_cancelled(join_all(chores))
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
