//! What becomes of a run's work while a person has its conversation.

use reach_shared::journal::event::{CallResult, Ending, Failure, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, CallStage, RunState, TaskState};

/// The reason of an escalation that a take-over caused.
pub(crate) const TAKEN_OVER: &str = "taken_over";

/// How work ends if a person has the conversation. No model may answer in that person's place.
pub(crate) fn with_a_person(run: &RunState) -> Option<Ending> {
    let person = run.taken_over_by.as_ref()?;
    let error = format!("{person} has taken this conversation over");
    Some(Ending::fault(Status::Escalated, TAKEN_OVER, error))
}

/// Gives up a call of this task that has yet to leave. It does not wait for the hand-back, because
/// by then the person may have done the same thing by hand.
pub(crate) fn withhold_a_call(run: &RunState, task: &TaskState) -> Option<Payload> {
    run.taken_over_by.as_ref()?;
    let call = task
        .calls
        .iter()
        .find(|call| run.withholds(call) && can_be_given_up(call))?;
    let cause = "A person took the conversation over before this call could be made.";
    Some(Payload::CallFinished {
        call: call.id,
        result: CallResult::failed(Failure::Declined, cause).into(),
        duration_ms: 0,
    })
}

/// A write that may have been applied is not given up. It becomes an unknown outcome.
fn can_be_given_up(call: &Call) -> bool {
    match call.stage {
        CallStage::Proposed | CallStage::Approved => true,
        CallStage::Ready { .. } => !call.round.uncertain,
        CallStage::Sent => !call.is_write(),
        _ => false,
    }
}
