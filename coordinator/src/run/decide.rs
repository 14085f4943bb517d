//! Names the coordinator's own next event. It is a pure function of the journal's state and the topology.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, Payload};
use reach_shared::journal::state::{CallStage, Ledger, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::File;
use reach_worker::{Agents, Effect};

use super::join::shared_result;
use crate::plan;

pub(super) fn next(
    file: &File,
    agents: &Agents,
    ledger: &Ledger,
    now: Millis,
) -> Option<(Option<TaskId>, Payload)> {
    let unfinished = ledger.run.tasks.iter().filter(|task| task.ending.is_none());
    for task in unfinished {
        let payload = joined(ledger, task)
            .or_else(|| plan::report_back(file, &ledger.run, task))
            .or_else(|| halted(agents, ledger, task, now))
            .or_else(|| taken_over(agents, ledger, task, now))
            .or_else(|| plan::cut_short(&ledger.run, task));
        if let Some(payload) = payload {
            return Some((Some(task.node.id), payload));
        }
    }
    if ledger.run.stop.is_some() || ledger.draining {
        return None;
    }
    plan::revise(file, ledger, now).map(|revision| (None, revision))
}

/// Hands a write's result to a call of this run that joined it.
fn joined(ledger: &Ledger, task: &TaskState) -> Option<Payload> {
    task.calls
        .iter()
        .filter(|call| call.stage == CallStage::Joined)
        .find_map(|call| {
            let first = call
                .joined
                .as_ref()
                .filter(|first| first.run == ledger.run.id)?;
            Some(shared_result(
                call.id,
                ledger.run.call(first.task, first.call)?.result()?,
            ))
        })
}

/// Gives a task that needs its model next to the person who has taken the conversation over.
fn taken_over(agents: &Agents, ledger: &Ledger, task: &TaskState, now: Millis) -> Option<Payload> {
    let ending = plan::with_a_person(&ledger.run)?;
    let plans = agents
        .agent(&task.node.worker)?
        .steps()
        .next_effects(ledger, task, now)
        .contains(&Effect::Plan);
    plans.then_some(Payload::TaskFinished(ending))
}

/// Ends a task of a stopped run once nothing of it is out in the world or with a person.
fn halted(agents: &Agents, ledger: &Ledger, task: &TaskState, now: Millis) -> Option<Payload> {
    let Some(stop) = ledger.run.stop.as_ref().filter(|_| !ledger.draining) else {
        let worker = &task.node.worker;
        return (agents.agent(worker).is_none() && task.stalled.is_none()).then(|| Payload::TaskStalled {
            reason: "unknown_worker".into(),
            error: format!("the topology no longer has the worker `{worker}`; put it back, then resume the run"),
        });
    };
    let open = task.calls.iter().any(|call| match call.stage {
        CallStage::Held { .. } => !ledger.run.cancelled(),
        CallStage::Unknown { .. } => true,
        CallStage::Sent => call.is_write(),
        _ => false,
    });
    let busy = agents
        .agent(&task.node.worker)
        .is_some_and(|agent| !agent.steps().next_effects(ledger, task, now).is_empty());
    (!open && !busy).then(|| Payload::TaskFinished(Ending::new(stop.status).because(&stop.reason)))
}
