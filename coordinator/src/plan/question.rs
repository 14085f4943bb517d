//! Takes up the question with which the conversation's previous run ended.
//!
//! The customer's reply goes to the workers that asked, and is not split afresh. In a pipeline,
//! what was done before the question is carried over, and the stages that the question held up
//! follow as usual.

use reach_shared::id::TaskId;
use reach_shared::journal::event::Node;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{RunState, TaskState};
use reach_shared::topology::{File, Split};

use super::standing::is_done_or_skipped;
use super::writes::Writes;

/// The first nodes of a run that answers `previous`, if that ended with a worker's question.
pub(super) fn take_up(file: &File, previous: &RunState, run: &RunState) -> Option<Vec<Node>> {
    if previous.status() != Status::NeedsInput || stages_could_differ(file, previous, run) {
        return None;
    }

    let writes = Writes::of(file, previous);
    let mut kept = Vec::new();
    let mut anyone_asked = false;
    for task in &previous.tasks {
        if asked(previous, task) {
            // The question of a planner or of an `ask` stage has no worker to go back to, and
            // neither has that of a worker which the topology has lost since.
            if !file.workers.contains_key(&task.node.worker) {
                return None;
            }
            anyone_asked = true;
            kept.push(task);
        } else if is_carried_over(task) {
            // A text that was kept from the customer must not reach them by way of a later stage.
            if !writes.may_speak(task) {
                return None;
            }
            kept.push(task);
        }
    }
    if !anyone_asked {
        return None;
    }
    Some(kept.iter().map(|task| renewed(task, &kept)).collect())
}

/// Whether the context that chose the previous run's stages has changed, as it does with a sign-in.
/// A stage that guards others may then be due, or one that was let in may no longer be.
fn stages_could_differ(file: &File, previous: &RunState, run: &RunState) -> bool {
    let Split::Pipeline(coordinator) = file.split() else {
        return false;
    };
    let before = previous.context();
    let now = run.context();
    for stage in &coordinator.pipeline {
        for rule in stage.when.iter().chain(&stage.for_each) {
            let reads = rule.reads().through(&file.define);
            let mut keys = reads.fields_of("context");
            if keys.any(|key| before.get(key) != now.get(key)) || (reads.is_opaque && before != now)
            {
                return true;
            }
        }
    }
    false
}

/// Whether a task left a question open. A probe's question counts as its Ralph task's.
fn asked(run: &RunState, task: &TaskState) -> bool {
    if task.node.probe {
        return false;
    }
    let mut work = run.work_of(task);
    work.any(|part| part.ended_as(Status::NeedsInput)) && !run.made_up_for(task)
}

fn is_carried_over(task: &TaskState) -> bool {
    task.node.stage.is_some() && is_done_or_skipped(task)
}

/// A kept task as a node of the new run, in which the `kept` tasks are numbered from 1.
fn renewed(task: &TaskState, kept: &[&TaskState]) -> Node {
    let new_id = |old_id: &TaskId| {
        let index = kept.iter().position(|task| task.node.id == *old_id)?;
        Some(index as TaskId + 1)
    };
    let carried = is_carried_over(task);
    let mut ended = if carried { task.ending.clone() } else { None };
    // The call stays in the run that made it, so its result must come along with the ending.
    if let Some(ending) = &mut ended
        && task.stage_call().is_some()
    {
        ending.output = task.result();
    }
    let sees = task.node.sees.as_ref();
    Node {
        parent: None,
        hypothesis: None,
        after: task.node.after.iter().filter_map(new_id).collect(),
        sees: sees.map(|ids| ids.iter().filter_map(new_id).collect()),
        ended,
        carried,
        ..task.node.clone()
    }
}
