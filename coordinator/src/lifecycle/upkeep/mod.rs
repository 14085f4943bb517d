//! What a runtime that stays up does by itself. Any number of them may do it on one store.

mod notify;
mod schedule;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use reach_shared::id::RunId;
use reach_shared::time;

use crate::lifecycle::activation::{Activation, IfBusy};
use crate::lifecycle::engine::Engine;
use crate::{Error, Runtime};

const PAUSE: Duration = Duration::from_millis(500);
/// Runs are taken a few at a time, so that several nodes share a dead one's.
const ADOPTED_AT_ONCE: usize = 128;

/// Does a chore for ever: again at once while it says that there is more, and otherwise after a pause.
async fn repeat<Chore: Future<Output = Result<bool, Error>>>(
    name: &str,
    chore: impl Fn() -> Chore,
) {
    let mut is_failing = false;
    loop {
        let result = chore().await;
        if let (Err(error), false) = (&result, is_failing) {
            tracing::warn!(%error, "{name} has failed, and is tried again until it works");
        }
        is_failing = result.is_err();
        if !matches!(result, Ok(true)) {
            tokio::time::sleep(PAUSE).await;
        }
    }
}

impl Engine {
    /// Takes up to `most` runs that have something to do and no live owner, and learns from those that a dead one left.
    pub(crate) async fn adopt(self: &Arc<Self>, most: u32) -> Result<Vec<RunId>, Error> {
        for run in self.store.lessons().adopt_unlearned(&self.owner).await? {
            self.learn_later(run);
        }
        let taken = async {
            let mut runs = match self.stranded.swap(false, Relaxed) {
                true => {
                    self.store
                        .claims()
                        .owned_by(&self.owner, time::now())
                        .await?
                }
                false => Vec::new(),
            };
            runs.retain(|run| !self.active.contains_key(run));
            runs.extend(
                self.store
                    .claims()
                    .adopt(&self.owner, time::now(), most, &|needs| self.serves(needs))
                    .await?,
            );
            Ok(runs)
        };
        // A claim whose reply was lost may have gone through.
        taken
            .await
            .inspect_err(|_| self.stranded.store(true, Relaxed))
    }

    /// For a run that has been adopted. Its last activation here may only just be ending.
    pub(crate) fn take_up(self: &Arc<Self>, run: &RunId) -> Arc<Activation> {
        match self.activate(run, IfBusy::Leave) {
            (activation, true) => activation,
            (_, false) => self.wake(run),
        }
    }

    async fn recover(self: &Arc<Self>) -> Result<bool, Error> {
        let runs = self.adopt(self.room().min(ADOPTED_AT_ONCE) as u32).await?;
        runs.iter().for_each(|run| drop(self.take_up(run)));
        Ok(runs.len() >= ADOPTED_AT_ONCE)
    }
}

impl Runtime {
    /// Until it is dropped or the runtime shuts down: carries on interrupted runs and those of dead nodes, lets drafts
    /// expire, starts the `[[schedules]]`, sends what `[notify]` asks for, and keeps statistics up to date.
    pub async fn keep_up(&self) {
        let (engine, file) = (&self.engine, &self.engine.topology.0.file);
        let schedules = file
            .schedules
            .iter()
            .map(|schedule| repeat("a schedule", move || self.tick(schedule)));
        let targets = file
            .notify
            .iter()
            .map(|(name, target)| repeat("notifying", move || engine.deliver(name, target)));
        let chores = futures::future::join4(
            repeat("recovering runs", || engine.recover()),
            repeat("counting", || async {
                Ok(engine.store.figures().count().await.map(|()| false)?)
            }),
            futures::future::join_all(Vec::from_iter(schedules)),
            futures::future::join_all(Vec::from_iter(targets)),
        );
        engine.draining.run_until_cancelled(chores).await;
    }
}
