//! Notices a worker that is getting nowhere.

use reach_shared::journal::event::{Failure, Finding};
use reach_shared::journal::state::{Call, Step, TaskState};
use reach_shared::json;

/// The step after this many bad ones in a row is a worker's last.
const CORRECTIONS: usize = 3;

/// A cycle may be seen twice. Its third round ends the task.
const ROUNDS: usize = 3;

/// The same call with the same result.
pub(crate) fn repeats(earlier: &Call, call: &Call) -> bool {
    let same_result = |(a, b): (
        &std::sync::Arc<_>,
        &std::sync::Arc<reach_shared::journal::event::CallResult>,
    )| a == b;
    earlier.tool == call.tool
        && matches!((&earlier.proposed, &call.proposed), (Ok(a), Ok(b)) if json::same(a, b))
        && earlier.result().zip(call.result()).is_some_and(same_result)
}

/// A step in which nothing could run.
pub(super) fn is_bad(task: &TaskState, step: &Step) -> bool {
    match task.calls_of(step) {
        [] => matches!(step.finding, Some(Finding::Malformed { .. })),
        calls => calls
            .iter()
            .all(|call| call.failure() == Some(Failure::Refused)),
    }
}

/// Whether the steps before the last have used up the worker's chances to correct itself.
pub(super) fn out_of_corrections(task: &TaskState) -> bool {
    task.steps
        .iter()
        .rev()
        .skip(1)
        .take_while(|step| is_bad(task, step))
        .count()
        >= CORRECTIONS
}

/// Whether the last steps are the third round of a cycle of any length.
pub(super) fn is_looping(task: &TaskState) -> bool {
    let same = |a: &Step, b: &Step| {
        let (a, b) = (task.calls_of(a), task.calls_of(b));
        let within = |some: &[Call], others: &[Call]| {
            some.iter()
                .all(|call| others.iter().any(|other| repeats(other, call)))
        };
        !a.is_empty() && within(a, b) && within(b, a)
    };
    (1..=task.steps.len() / ROUNDS).any(|length| {
        let cycle = &task.steps[task.steps.len() - length * ROUNDS..];
        cycle.iter().zip(&cycle[length..]).all(|(a, b)| same(a, b))
            && !cycle.iter().all(|step| is_bad(task, step))
    })
}
