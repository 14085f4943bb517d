//! Finds the earlier write that a call repeats, so that the call joins it and is not sent again.
//!
//! This looks only at one conversation. Across conversations, a tool's `once` key does that job.

use reach_shared::id::CallRef;
use reach_shared::journal::state::{Call, CallStage, Ledger, TaskState};
use reach_shared::json;
use serde_json::Value;

/// The write that a call repeats.
pub(super) struct First<'a> {
    pub id: CallRef,
    pub call: &'a Call,
}

/// Returns the first other call to the same tool with the same final `args` that is drafted, under
/// way or unknown in this conversation, that has succeeded in this run, or is of the same reply.
pub(super) fn identical_write<'a>(
    ledger: &'a Ledger,
    task: &TaskState,
    call: &Call,
    args: &Value,
) -> Option<First<'a>> {
    for run in ledger.all_runs() {
        let in_this_run = run.id == ledger.run.id;
        for (other_task, other) in run.calls() {
            let in_this_task = in_this_run && other_task.node.id == task.node.id;
            if other.tool != call.tool || (in_this_task && other.id == call.id) {
                continue;
            }
            // The customer is asked about the new draft, so that one run has their whole question.
            if call.stage == CallStage::Proposed && ledger.may_replace(run, other) {
                continue;
            }
            let counts =
                is_live(other, in_this_run) || (in_this_task && is_twin(other, task, call));
            if counts && json::same_ids(other.args(), args) {
                let id = CallRef {
                    run: run.id.clone(),
                    task: other_task.node.id,
                    call: other.id,
                };
                return Some(First { id, call: other });
            }
        }
    }
    None
}

/// Whether the model proposed `call` in the same reply as the write `other`. It had not seen that
/// one fail, so the second is no new try.
fn is_twin(other: &Call, task: &TaskState, call: &Call) -> bool {
    if call.stage != CallStage::Proposed || !other.is_write() {
        return false;
    }
    // Ids count from 1, and a step's range from 0.
    task.step_of(call)
        .is_some_and(|step| step.calls.contains(&(other.id as usize - 1)))
}

/// Whether a write would be made twice if an identical one were sent now.
fn is_live(call: &Call, in_this_run: bool) -> bool {
    match call.stage {
        CallStage::Held { .. }
        | CallStage::Approved
        | CallStage::Ready { .. }
        | CallStage::Sent
        | CallStage::Unknown { .. } => true,
        // A customer who asks again in a later turn may want it done again, so a person is asked.
        CallStage::Settled(_) => in_this_run && call.succeeded(),
        CallStage::Proposed | CallStage::Joined | CallStage::Delegated { .. } => false,
    }
}
