//! What becomes of a run's work while a person has its conversation.

use reach_shared::journal::event::{CallResult, Ending, Failure, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, CallStage, RunState, TaskState};
use reach_shared::topology::File;

use super::pipeline;
use super::standing::is_the_coordinators;

/// The reason of an escalation that a take-over caused.
pub(crate) const TAKEN_OVER: &str = "taken_over";

/// How work ends if a person has the conversation. No model may answer in that person's place.
pub(super) fn with_a_person(run: &RunState) -> Option<Ending> {
    let person = run.taken_over_by.as_ref()?;
    let error = format!("{person} has taken this conversation over");
    Some(Ending::fault(Status::Escalated, TAKEN_OVER, error))
}

/// How a task ends that cannot go on because a person has the conversation.
///
/// The work that is left over opens one escalation, however many tasks it belongs to. To report a
/// person's own decision is no such work, since the runtime says what became of the write.
pub(crate) fn end_for_a_person(file: &File, run: &RunState, task: &TaskState) -> Option<Ending> {
    let escalation = with_a_person(run)?;
    let mut tasks = run.tasks.iter();
    if only_has_to_report(file, run, task) {
        Some(Ending::new(Status::Done).because(TAKEN_OVER))
    } else if tasks.any(|other| was_stopped_as(other, Status::Escalated)) {
        Some(Ending::new(Status::Cancelled).because(TAKEN_OVER))
    } else {
        Some(escalation)
    }
}

/// Whether an operator has just decided the task's write, and nothing else hangs on the task.
fn only_has_to_report(file: &File, run: &RunState, task: &TaskState) -> bool {
    let is_decided = |call: &Call| call.is_write() && call.is_decided_by_an_operator();
    if is_the_coordinators(task) {
        return if pipeline::is_followed_by(run) {
            run.calls().any(|(_, call)| is_decided(call))
        } else {
            let mut tasks = run.tasks.iter();
            tasks.any(|other| was_stopped_as(other, Status::Done))
        };
    }
    let Some(step) = task.steps.last() else {
        return false;
    };
    let calls = task.calls_of(step);
    let was_withheld =
        |call: &Call| call.failure() == Some(Failure::Declined) && run.withholds(call);
    calls.iter().any(is_decided) && !calls.iter().any(was_withheld) && !holds_up_a_stage(file, task)
}

fn holds_up_a_stage(file: &File, task: &TaskState) -> bool {
    let (Some(coordinator), Some(own)) = (&file.coordinator, &task.node.stage) else {
        return false;
    };
    let mut stages = coordinator.pipeline.iter();
    stages.any(|stage| stage.after.contains(&own.name))
}

/// Whether a take-over has ended a task with this status.
fn was_stopped_as(task: &TaskState, status: Status) -> bool {
    let reason = task
        .ending
        .as_ref()
        .and_then(|ending| ending.reason.as_deref());
    task.ended_as(status) && reason == Some(TAKEN_OVER)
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
