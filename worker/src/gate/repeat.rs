//! Finds the earlier write that a call repeats, so that the call joins it and is not sent again.
//!
//! This looks only at one conversation. Across conversations, a tool's `once` key does that job.

use reach_shared::id::CallRef;
use reach_shared::journal::state::{Call, CallStage, Ledger, TaskState};
use reach_shared::json;
use serde_json::Value;

/// Returns the first other call to the same tool with the same final `args` that is drafted, under
/// way or unknown in this conversation, or that has succeeded in this run.
pub(super) fn identical_write(
    ledger: &Ledger,
    task: &TaskState,
    call: &Call,
    args: &Value,
) -> Option<CallRef> {
    for run in ledger.runs() {
        let in_this_run = run.id == ledger.run.id;
        for (other_task, other) in run.calls() {
            let is_itself =
                in_this_run && other_task.node.id == task.node.id && other.id == call.id;
            if !is_itself
                && is_live(other, in_this_run)
                && other.tool == call.tool
                && json::same_ids(other.args(), args)
            {
                return Some(CallRef {
                    run: run.id.clone(),
                    task: other_task.node.id,
                    call: other.id,
                });
            }
        }
    }
    None
}

/// Whether a write would be made twice if an identical one were sent now.
fn is_live(call: &Call, in_this_run: bool) -> bool {
    match call.stage {
        CallStage::Held { .. }
        | CallStage::Approved
        | CallStage::Ready { .. }
        | CallStage::Sent
        | CallStage::Unknown { .. } => true,
        // A customer who asks again in a later turn may well want the same thing done again.
        CallStage::Settled(_) => in_this_run && call.succeeded(),
        CallStage::Proposed | CallStage::Joined | CallStage::Delegated { .. } => false,
    }
}
