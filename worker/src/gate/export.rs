//! Finds the earlier result that an export tool writes to its file.
//!
//! Only calls that were proposed before the export count, and it is refused while the one that it
//! needs has no result. A later result therefore cannot change the rows that a person approved.

use std::collections::BTreeSet;
use std::sync::Arc;

use reach_shared::id::TaskId;
use reach_shared::journal::event::CallResult;
use reach_shared::journal::state::{Call, Ledger, RunState, TaskState};
use reach_shared::topology::Export;

use super::verdict::Refusal;

/// A call of this run whose result an export could write.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    task: &'a TaskState,
    call: &'a Call,
}

/// Returns the latest result of one of the tools that `export` draws on. It comes from the export's
/// own task, or else from the nearest tasks that this builds on, or else from the conversation.
pub(super) fn source<'a>(
    export: &Export,
    ledger: &'a Ledger,
    task: &TaskState,
    call: &Call,
) -> Result<&'a Arc<CallResult>, Refusal> {
    let counts = |other: &Call| export.from.contains(&other.tool) && other.failure().is_none();
    let mut candidates = Vec::new();
    for (other_task, other) in ledger.run.calls() {
        if other_task.node.id == task.node.id && other.id == call.id {
            break;
        }
        if counts(other) {
            candidates.push(Candidate {
                task: other_task,
                call: other,
            });
        }
    }
    let candidates = nearest(candidates, &ledger.run, task);

    let tools = export.from.join(" or ");
    let result = match candidates.last() {
        Some(latest) if candidates.iter().any(|other| are_rivals(other, latest)) => {
            return Err(Refusal::mistake(format!(
                "Several tasks have a result to export, and nothing says which is meant. \
                 Call {tools} in this task first, or plan it `after` the one that is meant."
            )));
        }
        Some(latest) => latest.call.result(),
        None => {
            let earlier = ledger.earlier.iter().flat_map(RunState::calls);
            let usable = earlier.filter(|(_, other)| counts(other));
            usable.filter_map(|(_, other)| other.result()).last()
        }
    };
    result.ok_or_else(|| {
        Refusal::mistake(format!(
            "There is no result to export yet. Call {tools} first."
        ))
    })
}

/// Keeps the candidates of the tasks nearest to this one, or all of them if it builds on none.
fn nearest<'a>(all: Vec<Candidate<'a>>, run: &RunState, task: &TaskState) -> Vec<Candidate<'a>> {
    let mut tasks = BTreeSet::from([task.node.id]);
    while !tasks.is_empty() {
        let mut near = all.clone();
        near.retain(|candidate| tasks.contains(&candidate.task.node.id));
        if !near.is_empty() {
            return for_the_same_item(near, task);
        }
        tasks = built_on(&tasks, run);
    }
    for_the_same_item(all, task)
}

/// Returns the tasks that these come after or cite. Those are always earlier ones.
fn built_on(tasks: &BTreeSet<TaskId>, run: &RunState) -> BTreeSet<TaskId> {
    let mut earlier = BTreeSet::new();
    for task in tasks.iter().filter_map(|id| run.task(*id)) {
        earlier.extend(&task.node.after);
        if let Some(hypothesis) = &task.node.hypothesis {
            earlier.extend(hypothesis.cites);
        }
    }
    earlier
}

/// Keeps the candidates that were made for the task's own element of `for_each`, if there are any.
fn for_the_same_item<'a>(mut all: Vec<Candidate<'a>>, task: &TaskState) -> Vec<Candidate<'a>> {
    let is_for_it = |candidate: &Candidate<'_>| candidate.task.node.item == task.node.item;
    if task.node.item.is_some() && all.iter().any(is_for_it) {
        all.retain(is_for_it);
    }
    all
}

/// Whether two tasks asked for different things side by side, so that chance made one the latest.
fn are_rivals(other: &Candidate<'_>, latest: &Candidate<'_>) -> bool {
    let is_same_task = other.task.node.id == latest.task.node.id;
    let came_before = other.task.ending.is_some() && other.task.ended_seq < latest.task.planned_seq;
    let is_same_call =
        other.call.tool == latest.call.tool && other.call.args() == latest.call.args();
    !is_same_task && !came_before && !is_same_call
}
