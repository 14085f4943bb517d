//! Writes that are the same as another run's.

use reach_shared::id::{CallId, CallRef, TaskId};
use reach_shared::journal::event::{CallResult, Failure, Payload, Verdict};
use reach_shared::journal::state::{Call, CallStage};
use reach_shared::time;
use reach_worker::OnceKey;

use super::actor::Run;
use crate::Error;
use crate::lifecycle::activation::IfBusy;

/// The first call's result, for a call that joined it. Context is not shared: the first may be someone else's.
pub(super) fn shared_result(call: CallId, first: &CallResult) -> Payload {
    Payload::CallFinished {
        call,
        result: CallResult {
            sets: Default::default(),
            ..first.clone()
        }
        .into(),
        duration_ms: 0,
    }
}

impl Run {
    /// Lets a verdict stand if the call gets its `once` key, and otherwise joins it to the call that has it.
    pub(super) async fn hold_once(
        &mut self,
        task: TaskId,
        call: CallId,
        once: &OnceKey,
        verdict: Verdict,
    ) -> Result<Verdict, Error> {
        let (Verdict::Allowed(checked) | Verdict::Held { checked, .. }) = &verdict else {
            return Ok(verdict);
        };
        // The key is about to point at this call, so other runs must be able to find it.
        self.sequencer.commit().owned().await?;
        let own = CallRef {
            run: self.sequencer.ledger().run.id.clone(),
            task,
            call,
        };
        let mut spent = None;
        loop {
            let holder = self
                .engine
                .store
                .once_keys()
                .hold_once(&once.key, once.within_ms, &own, spent.as_ref())
                .await?;
            if holder == own {
                return Ok(verdict);
            }
            let counts = |first: &Call| {
                first
                    .settled_at
                    .is_none_or(|at| first.succeeded() && time::now() - at < once.within_ms)
            };
            let other = self
                .engine
                .store
                .inbox()
                .load_decided(&holder.run, time::now())
                .await?;
            if other
                .as_ref()
                .and_then(|run| run.call(holder.task, holder.call))
                .is_some_and(counts)
            {
                return Ok(Verdict::Joined {
                    checked: checked.clone(),
                    first: holder,
                });
            }
            spent = Some(holder);
        }
    }

    /// Takes over the results of other runs' writes, and says whether one of those is still under way.
    pub(super) async fn follow_joins(&mut self) -> Result<bool, Error> {
        let (own, joined): (_, Vec<_>) = {
            let run = &self.sequencer.ledger().run;
            let joined = run
                .calls()
                .filter(|(_, call)| call.stage == CallStage::Joined);
            let joined = joined
                .filter_map(|(task, call)| Some((task.node.id, call.id, call.joined.clone()?)));
            (
                run.id.clone(),
                joined.filter(|(_, _, first)| first.run != run.id).collect(),
            )
        };
        let (store, mut under_way) = (self.engine.store.clone(), false);
        for (task, call, first) in joined {
            // Before looking, so that a result which comes in between signals this run.
            store
                .signals()
                .follow(self.sequencer.lease, &first.run)
                .await?;
            let other = store.events().load(&first.run).await?;
            let gone = CallResult::failed(
                Failure::Broken,
                "the same call was made by a run that has since been erased",
            );
            let result = match other
                .as_ref()
                .and_then(|run| Some((run, run.call(first.task, first.call)?)))
            {
                None => &gone,
                Some((run, first_call)) => match first_call.result() {
                    Some(result) => result,
                    None if run.settled.is_some() || first_call.item().is_some() => continue,
                    None => {
                        // Its owner may have died. With a signal pending, this run is asked to look again shortly.
                        self.engine.activate(&first.run, IfBusy::Wait);
                        store.signals().wake(&own).await?;
                        under_way = true;
                        continue;
                    }
                },
            };
            self.sequencer
                .record(Some(task), shared_result(call, result));
        }
        Ok(under_way)
    }
}
