//! Names the coordinator's own next event. It is a pure function of the run's state and the
//! topology.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, Failure, Payload};
use reach_shared::journal::state::{Call, CallStage, Ledger, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::File;
use reach_worker::{Agent, Agents, Effect};

use super::joins;
use crate::plan;

/// An event that has yet to be numbered.
pub(super) struct NextEvent {
    /// It is `None` for an event of the whole run.
    pub task: Option<TaskId>,
    pub payload: Payload,
}

/// What the coordinator records next, if anything. The tasks that there are come before new ones.
pub(super) fn next_event(
    file: &File,
    agents: &Agents,
    ledger: &Ledger,
    now: Millis,
) -> Option<NextEvent> {
    for task in ledger.run.tasks.iter().filter(|task| task.ending.is_none()) {
        let agent = agents.agent(&task.node.worker).map(|agent| &**agent);
        let payload = result_of_a_joined_call(ledger, task)
            .or_else(|| plan::report_back(file, &ledger.run, task))
            .or_else(|| stall_without_worker(agent, ledger, task))
            .or_else(|| end_after_stop(agent, ledger, task, now))
            .or_else(|| plan::end_if_replaced(&ledger.run, task))
            .or_else(|| plan::withhold_a_call(&ledger.run, task))
            .or_else(|| hand_to_person(file, agent, ledger, task, now))
            .or_else(|| plan::cut_short(&ledger.run, task))
            .or_else(|| start_a_stage_call(agent, ledger, task, now));
        if let Some(payload) = payload {
            return Some(NextEvent {
                task: Some(task.node.id),
                payload,
            });
        }
    }
    if ledger.run.stop.is_some() || ledger.draining {
        return None;
    }
    let payload = plan::revise(file, ledger, now)?;
    Some(NextEvent {
        task: None,
        payload,
    })
}

/// Hands the result of one of this run's writes to a call that joined it.
fn result_of_a_joined_call(ledger: &Ledger, task: &TaskState) -> Option<Payload> {
    for call in &task.calls {
        if call.stage == CallStage::Joined
            && let Some(first) = &call.joined
            && first.run == ledger.run.id
            && let Some(first) = ledger.run.call(first.task, first.call)
            && let Some(result) = joins::shared_result(call, first)
        {
            return Some(joins::finished(call.id, result));
        }
    }
    None
}

/// Stalls a task whose worker has been taken out of the topology, so that it can be resumed later.
fn stall_without_worker(
    agent: Option<&Agent>,
    ledger: &Ledger,
    task: &TaskState,
) -> Option<Payload> {
    let is_being_ended = ledger.run.stop.is_some() && !ledger.draining;
    if agent.is_some() || task.stalled.is_some() || is_being_ended {
        return None;
    }
    Some(Payload::TaskStalled {
        reason: "unknown_worker".into(),
        error: format!(
            "the topology no longer has the worker `{}`; put it back, then resume the run",
            task.node.worker
        ),
    })
}

/// Ends a task of a stopped run, once nothing of it is out in the world or with a person.
fn end_after_stop(
    agent: Option<&Agent>,
    ledger: &Ledger,
    task: &TaskState,
    now: Millis,
) -> Option<Payload> {
    let stop = ledger.run.stop.as_ref()?;
    let is_open = |call: &Call| match call.stage {
        // A cancel voids drafts, while a limit leaves them for a person to decide.
        CallStage::Held { .. } => !ledger.run.cancelled(),
        CallStage::Unknown { .. } => true,
        CallStage::Sent => call.is_write(),
        _ => false,
    };
    if ledger.draining || task.calls.iter().any(is_open) {
        return None;
    }
    if let Some(agent) = agent
        && !agent.steps().next_effects(ledger, task, now).is_empty()
    {
        return None;
    }
    let ending = Ending::new(stop.status).because(&stop.reason);
    Some(Payload::TaskFinished(ending))
}

/// Ends a task if a person has taken the conversation over, once it needs its model, or its step is
/// over with a call that was not made.
fn hand_to_person(
    file: &File,
    agent: Option<&Agent>,
    ledger: &Ledger,
    task: &TaskState,
    now: Millis,
) -> Option<Payload> {
    let ending = plan::end_for_a_person(file, &ledger.run, task)?;
    let effects = agent?.steps().next_effects(ledger, task, now);
    let is_left_undone = effects.contains(&Effect::Verify)
        && task.steps.last().is_some_and(|step| {
            let mut calls = task.calls_of(step).iter();
            calls.any(|call| call.failure() == Some(Failure::Declined))
        });
    if effects.contains(&Effect::Plan) || is_left_undone {
        Some(Payload::TaskFinished(ending))
    } else {
        None
    }
}

/// Starts a task whose stage calls a tool itself. The start stands for the model's reply, so the
/// task's worker never asks a model.
fn start_a_stage_call(
    agent: Option<&Agent>,
    ledger: &Ledger,
    task: &TaskState,
    now: Millis,
) -> Option<Payload> {
    if task.node.call.is_none() || task.started {
        return None;
    }
    let effects = agent?.steps().next_effects(ledger, task, now);
    if effects.contains(&Effect::Plan) {
        Some(Payload::TaskStarted {})
    } else {
        None
    }
}
