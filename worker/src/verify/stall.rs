//! Notices a worker that is getting nowhere: it keeps making bad steps, or it goes round in a loop.

use reach_shared::journal::event::{Failure, Finding};
use reach_shared::journal::state::{Call, Step, TaskState};
use reach_shared::json;

/// After this many bad steps in a row, one more ends the task.
const CORRECTIONS: usize = 3;

/// A cycle of steps may be seen twice. Its third round ends the task.
const ROUNDS: usize = 3;

/// Whether `call` is the same call as `earlier`, and had the same result.
pub(crate) fn repeats(earlier: &Call, call: &Call) -> bool {
    let (Ok(earlier_args), Ok(args)) = (&earlier.proposed, &call.proposed) else {
        return false;
    };
    earlier.tool == call.tool
        && json::same(earlier_args, args)
        && call.result().is_some()
        && earlier.result() == call.result()
}

/// Whether nothing came of a step: its answer was malformed, or all its calls were refused.
pub(super) fn is_bad(task: &TaskState, step: &Step) -> bool {
    let calls = task.calls_of(step);
    if calls.is_empty() {
        return matches!(step.finding, Some(Finding::Malformed { .. }));
    }
    calls
        .iter()
        .all(|call| call.failure() == Some(Failure::Refused))
}

/// Whether the steps before the last have used up the worker's chances to correct itself.
pub(super) fn out_of_corrections(task: &TaskState) -> bool {
    let before_the_last = task.steps.iter().rev().skip(1);
    let bad_in_a_row = before_the_last.take_while(|step| is_bad(task, step));
    bad_in_a_row.count() >= CORRECTIONS
}

/// Whether the last steps are the third round of a cycle of any length.
pub(super) fn is_looping(task: &TaskState) -> bool {
    let longest_cycle = task.steps.len() / ROUNDS;
    (1..=longest_cycle).any(|length| ends_in_cycle(task, length))
}

/// Whether the task ends with [`ROUNDS`] rounds of the same `length` steps.
fn ends_in_cycle(task: &TaskState, length: usize) -> bool {
    let steps = &task.steps[task.steps.len() - length * ROUNDS..];
    let mut one_round_apart = steps.iter().zip(&steps[length..]);
    if !one_round_apart.all(|(earlier, later)| same_calls(task, earlier, later)) {
        return false;
    }
    // Steps that are all bad are counted as corrections, of which a worker gets one more.
    !steps.iter().all(|step| is_bad(task, step))
}

/// Whether two steps made the same calls with the same results, in any order.
fn same_calls(task: &TaskState, a: &Step, b: &Step) -> bool {
    let a = task.calls_of(a);
    let b = task.calls_of(b);
    !a.is_empty() && all_repeated_in(a, b) && all_repeated_in(b, a)
}

fn all_repeated_in(calls: &[Call], others: &[Call]) -> bool {
    calls
        .iter()
        .all(|call| others.iter().any(|other| repeats(other, call)))
}
