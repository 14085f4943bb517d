//! How the nodes of a Ralph plan and their task end each other. The plan itself is its worker's.

use reach_shared::journal::event::{Ending, Payload};
use reach_shared::journal::state::{RunState, TaskState};

use crate::Status;

/// Aborts a pending node whose Ralph task has ended, and ends a Ralph task once one of its nodes has turned to the
/// customer or a person. The run then says what that node said.
pub(crate) fn cut_short(run: &RunState, task: &TaskState) -> Option<Payload> {
    let orphaned = task.held_back
        && task
            .node
            .parent
            .and_then(|(parent, _)| run.task(parent))
            .is_some_and(|parent| parent.ending.is_some());
    let needs_someone =
        |node: &TaskState| node.ended_as(Status::Escalated) || node.ended_as(Status::NeedsInput);
    let blocked = run.nodes_of(task).any(needs_someone) && !run.awaits_nodes(task);
    let ending = orphaned
        .then(|| Ending::new(Status::Aborted))
        .or(blocked.then(|| Ending::new(Status::Cancelled).because("blocked")));
    ending.map(Payload::TaskFinished)
}
