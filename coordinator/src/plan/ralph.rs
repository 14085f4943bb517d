//! How the nodes of a Ralph plan and their task end each other. The plan itself is its worker's.

use reach_shared::journal::event::{Ending, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{RunState, TaskState};

/// Ends an unfinished task that can lead nowhere because of another part of its Ralph plan.
pub(crate) fn cut_short(run: &RunState, task: &TaskState) -> Option<Payload> {
    if is_orphaned(run, task) {
        return Some(Payload::TaskFinished(Ending::new(Status::Aborted)));
    }
    if is_blocked(run, task) {
        let ending = Ending::new(Status::Cancelled).because("blocked");
        return Some(Payload::TaskFinished(ending));
    }
    None
}

/// Whether it is a node that waits for its turn, though its Ralph task has ended.
fn is_orphaned(run: &RunState, task: &TaskState) -> bool {
    task.held_back
        && run
            .parent_of(task)
            .is_some_and(|parent| parent.ending.is_some())
}

/// Whether it is a Ralph task of which a node has turned to the customer or to a person.
///
/// The rest of the frontier may finish first. The run then says what that node said.
fn is_blocked(run: &RunState, task: &TaskState) -> bool {
    let needs_someone =
        |node: &TaskState| node.ended_as(Status::Escalated) || node.ended_as(Status::NeedsInput);
    run.nodes_of(task).any(needs_someone) && !run.awaits_nodes(task)
}
