//! Calls that have joined an earlier write, and get its result in place of being sent.
//!
//! The first write may be another run's, and that run may be on another node, wait for a person, or
//! have lost its owner. So a run follows it through the store.

use std::sync::Arc;

use reach_shared::id::{CallId, CallRef, RunId, TaskId};
use reach_shared::journal::event::{CallResult, Failure, Payload};
use reach_shared::journal::state::{Call, CallStage, RunState};
use reach_shared::json::Object;

use super::once;
use super::resources::Resources;
use super::sequencer::Sequencer;
use crate::error::Error;

/// Sets another run going. A coordinator needs this of the runtime that started it.
pub(crate) trait CarryOn: Send + Sync {
    /// Makes sure that someone carries this run on, here if its owner has died.
    fn carry_on(self: Arc<Self>, run: &RunId);
}

/// Where the other runs' writes stand that this run has joined.
pub(super) enum Joined {
    /// Some have given their results, which have been recorded.
    GotResults,
    /// One is still under way, and this run will be signalled to look again.
    UnderWay,
    /// There are none, or they all wait for a person, and so this run may wait too.
    NothingToFollow,
}

/// A call of this run that waits for another run's write.
struct Follower {
    task: TaskId,
    call: Call,
    first: CallRef,
}

/// Records the results of the other runs' writes that this run's calls have joined.
pub(super) async fn follow(
    resources: &Resources,
    sequencer: &mut Sequencer,
    carry_on: &Arc<dyn CarryOn>,
) -> Result<Joined, Error> {
    let store = &resources.store;
    let own_run = sequencer.ledger().run.id.clone();
    let followers = followers(&sequencer.ledger().run);
    let escalation = sequencer.ledger().run.joined_escalation();
    if let Some(item) = escalation {
        // The run is then taken up again, and ends, when that item is closed.
        store.signals().follow(sequencer.lease(), &item.run).await?;
    }
    let mut got_results = false;
    let mut is_under_way = false;

    for Follower { task, call, first } in followers {
        // This comes before the look, so that a result which arrives in between signals this run.
        store
            .signals()
            .follow(sequencer.lease(), &first.run)
            .await?;
        let other = store.events().load(&first.run).await?;

        let result = if let Some(other) = &other
            && let Some(first_call) = other.call(first.task, first.call)
        {
            let result = shared_result(&call, first_call);
            let waits_for_a_person = other.settled.is_some() || first_call.item().is_some();
            if result.is_none() && !waits_for_a_person {
                // Its owner may have died. The signal has this run look again shortly.
                carry_on.clone().carry_on(&first.run);
                store.signals().wake(&own_run).await?;
                is_under_way = true;
            }
            result
        } else {
            let cause = "the same call was made by a run that has since been erased";
            Some(CallResult::failed(Failure::Broken, cause))
        };
        if let Some(result) = result {
            sequencer.record(Some(task), finished(call.id, result));
            got_results = true;
        }
    }

    if got_results {
        Ok(Joined::GotResults)
    } else if is_under_way {
        Ok(Joined::UnderWay)
    } else {
        Ok(Joined::NothingToFollow)
    }
}

/// The result of a call that joined `first`, if it has one yet.
pub(super) fn shared_result(call: &Call, first: &Call) -> Option<CallResult> {
    // An operator may have edited the first call since this one joined it.
    if let Some(own) = &call.checked
        && once::has_other_arguments(first, own)
    {
        return Some(CallResult::failed(
            Failure::Refused,
            once::refusal(&call.tool),
        ));
    }
    // The context that the first call set stays in its own conversation.
    Some(CallResult {
        sets: Object::new(),
        ..CallResult::clone(first.result()?)
    })
}

/// The event that gives a joined call its result.
pub(super) fn finished(call: CallId, result: CallResult) -> Payload {
    Payload::CallFinished {
        call,
        result: result.into(),
        duration_ms: 0,
    }
}

fn followers(run: &RunState) -> Vec<Follower> {
    let mut followers = Vec::new();
    for (task, call) in run.calls() {
        if call.stage == CallStage::Joined
            && let Some(first) = &call.joined
            && first.run != run.id
        {
            followers.push(Follower {
                task: task.node.id,
                call: call.clone(),
                first: first.clone(),
            });
        }
    }
    followers
}
