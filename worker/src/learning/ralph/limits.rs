//! Says when a Ralph task may have no further round, in time for its model to be warned.

use reach_shared::journal::event::Ending;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::TaskView;
use reach_shared::time::{self, Millis};
use reach_shared::topology::Limits;

use crate::learning::evidence;

/// A task ends once this many revisions in a row have brought nothing new.
const PATIENCE: usize = 3;

/// Whether the round that is about to be asked for is the task's last, or is likely to be.
pub(crate) fn is_last_round(view: TaskView<'_>, limits: &Limits) -> bool {
    let steps = &view.task().steps;
    if reached(view, limits).is_some() || steps.len() + 1 >= limits.max_steps.get() {
        return true;
    }
    let Some(latest) = steps.last() else {
        return false;
    };
    // Another round follows only if tokens and time last for this one, which may be the longest yet.
    let round_tokens = latest.reply.usage.tokens();
    let round_ms = view.run_ms() / steps.len() as Millis;
    view.run_tokens() + 2 * round_tokens >= limits.max_run_tokens.get()
        || view.run_ms() + 2 * round_ms >= time::millis(limits.deadline.0)
}

/// How a task ends if its present round gives no answer, unless it may have another.
pub(super) fn reached(view: TaskView<'_>, limits: &Limits) -> Option<Ending> {
    let task = view.task();
    let earlier = task.iterations.iter().rev();
    let idle_before = earlier.take_while(|iteration| !iteration.progress).count();
    if idle_before + 1 >= PATIENCE && !made_progress(view) {
        return Some(oscillation(format!(
            "{PATIENCE} revisions of the plan in a row brought no new observation"
        )));
    }
    let round = task.iterations.len() + 1;
    if round >= limits.max_iterations.get() {
        let error = format!(
            "`{}` had no answer after {round} iterations; raise `max_iterations` if it needs more",
            task.node.worker
        );
        return Some(Ending::fault(Status::Incomplete, "max_iterations", error));
    }
    None
}

pub(super) fn oscillation(error: impl Into<String>) -> Ending {
    Ending::fault(Status::Incomplete, "oscillation", error)
}

/// Whether the nodes since the last iteration changed anything, or observed anything new.
pub(super) fn made_progress(view: TaskView<'_>) -> bool {
    let task = view.task();
    if task.iterations.is_empty() {
        return true;
    }
    let mut old = Vec::new();
    let mut new = Vec::new();
    for node in view.planned() {
        if node.ended_seq() <= task.iterated_seq {
            old.extend(evidence::of_node(node));
            continue;
        }
        // A page that is read for the first time is news, although no tool gave it just now.
        let mut calls = node.own_probe().into_iter().flat_map(|probe| &probe.calls);
        if calls.any(|call| call.succeeded() && !call.reaches_a_tool()) {
            return true;
        }
        new.extend(evidence::of_node(node));
    }
    new.iter().any(|source| {
        source.wrote || (source.is_real() && old.iter().all(|seen| seen.value != source.value))
    })
}
