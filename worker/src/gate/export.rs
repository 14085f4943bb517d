//! Finds the earlier result that an export tool writes to its file.

use std::sync::Arc;

use reach_shared::id::CallId;
use reach_shared::journal::event::CallResult;
use reach_shared::journal::state::{Call, Ledger, RunState, TaskState};
use reach_shared::topology::Export;

/// Returns the latest successful result of one of the tools that `export` draws on.
///
/// Only calls that were proposed before the export's own step count. A later result therefore
/// cannot change the rows that a person approved.
pub(super) fn source<'a>(
    export: &Export,
    ledger: &'a Ledger,
    task: &TaskState,
    call: &Call,
) -> Option<&'a Arc<CallResult>> {
    let first_of_step = task.step_of(call)?.calls.start as CallId + 1;
    let in_earlier_runs = ledger.earlier.iter().flat_map(RunState::calls);
    let before_the_step = ledger.run.calls().take_while(|(other_task, other)| {
        other_task.node.id != task.node.id || other.id != first_of_step
    });

    let mut latest = None;
    for (_, other) in in_earlier_runs.chain(before_the_step) {
        if other.succeeded() && export.from.contains(&other.tool) {
            latest = other.result();
        }
    }
    latest
}
