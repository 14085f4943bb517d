//! The message that states a task: the request, the results that the task builds on, the drafts
//! that are still open, and what the worker is to do.

use std::fmt::Write;

use reach_shared::journal::state::{RelatedTask, TaskView};

use super::observation::{arguments_text, call_and_result, task_result};
use super::room::Room;
use super::turns::customer_message;

/// The opening of a task. The request is never cut, however little room there is.
pub(super) fn opening(view: TaskView<'_>, room: &Room) -> String {
    let node = &view.task().node;
    let mut text = String::new();
    // Without a text of its own, the task is the request.
    if room.shows_message || node.text.is_none() {
        text += &customer_message(view.message(), usize::MAX);
    }

    // A probe does a part of its principal's task, so it needs what the principal was given.
    if node.probe {
        for before in view.principal().followed() {
            add_outcome(&mut text, before, room);
        }
    }
    if let Some(cited) = view.cited() {
        add_outcome(&mut text, cited, room);
    }
    for before in view.followed() {
        add_outcome(&mut text, before, room);
    }

    for draft in view.withdrawable_drafts() {
        let _ = write!(
            text,
            "\n\nStill waiting for approval, as draft {}: {} {}",
            draft.id,
            draft.tool,
            arguments_text(draft.proposed)
        );
    }

    let older = view.older_drafts().len();
    if older > 0 {
        let _ = write!(
            text,
            "\n\nOlder drafts that still wait, and that only a person can see or withdraw: {older}"
        );
    }

    if node.probe
        && let Some(goal) = &view.principal().task().node.text
    {
        let _ = write!(text, "\n\nGoal: {goal}");
    }
    if let Some(task) = &node.text {
        let _ = write!(text, "\n\nTask: {task}");
    }
    text.trim_start().to_owned()
}

/// Adds what came of an earlier task: the calls of a probe, or the result of any other.
fn add_outcome(text: &mut String, before: RelatedTask<'_>, room: &Room) {
    if let Some(probe) = before.own_probe() {
        for call in &probe.calls {
            let _ = write!(text, "\n\n{}", call_and_result(call, room.chars));
        }
    } else if let Some(result) = task_result(before, room.followed_chars) {
        let _ = write!(text, "\n\n{result}");
    }
}
