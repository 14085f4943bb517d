//! Where a run's tasks stand when taken together: what keeps the run from being done, and what
//! they have to say to the customer.

use reach_shared::journal::event::Ending;
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{CallStage, RunState, TaskState};
use reach_shared::topology::COORDINATOR;

/// The statuses that keep a run from being done. The run takes the first that any task has.
const WORST_FIRST: [Status; 4] = [
    Status::Escalated,
    Status::Failed,
    Status::Incomplete,
    Status::NeedsInput,
];

/// What a call can wait for, with the most urgent first. Its name is the reason of the wait.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wait {
    UnknownOutcome,
    Approval,
    Joined,
}

impl Wait {
    fn of(stage: &CallStage) -> Option<Self> {
        match stage {
            CallStage::Unknown { .. } => Some(Self::UnknownOutcome),
            CallStage::Held { .. } => Some(Self::Approval),
            CallStage::Joined => Some(Self::Joined),
            _ => None,
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::UnknownOutcome => "unknown_outcome",
            Self::Approval => "approval",
            Self::Joined => "joined",
        }
    }
}

/// What keeps the run from being done, if anything: a cancel, else a wait, else the worst ending.
pub(super) fn trouble(run: &RunState) -> Option<Ending> {
    let stopped = run
        .stop
        .as_ref()
        .map(|stop| Ending::new(stop.status).because(&stop.reason));
    if run.cancelled() {
        return stopped;
    }
    if let Some(wait) = most_urgent_wait(run) {
        return Some(Ending::new(Status::Waiting).because(wait.reason()));
    }

    // The stop comes first, so that its reason wins over that of a task with the same status.
    let mut endings = Vec::new();
    if let Some(stopped) = &stopped {
        endings.push(stopped);
    }
    for task in &run.tasks {
        if let Some(ending) = task.ending_or_stall()
            && !run.made_up_for(task)
        {
            endings.push(ending);
        }
    }
    for status in WORST_FIRST {
        if let Some(&ending) = endings.iter().find(|ending| ending.status == status) {
            return Some(ending.clone());
        }
    }
    None
}

fn most_urgent_wait(run: &RunState) -> Option<Wait> {
    run.calls()
        .filter(|(task, _)| task.ending.is_none())
        .filter_map(|(_, call)| Wait::of(&call.stage))
        .min()
}

/// What the tasks with this status have to say to the customer, each text once.
pub(super) fn texts(run: &RunState, status: Status) -> Vec<&str> {
    let mut texts = Vec::new();
    for task in &run.tasks {
        if task.ended_as(status)
            && speaks_to_the_customer(run, task)
            && let Some(text) = answer_of(task)
            && !texts.contains(&text)
        {
            texts.push(text);
        }
    }
    texts
}

/// Whether a task's text is meant for the customer, and not for another task.
pub(super) fn speaks_to_the_customer(run: &RunState, task: &TaskState) -> bool {
    if task.node.carried || run.made_up_for(task) {
        return false;
    }
    if task.ended_as(Status::Done) && run.has_told_of(task) {
        return false;
    }
    // The planner's answer may speak for a task that failed, and a probe's is meant for its Ralph
    // task. So of these two, only questions and a person's words count.
    if is_the_coordinators(task) || task.node.probe {
        return !task.ended_as(Status::Done) || was_resolved(task);
    }
    true
}

/// Whether a pipeline whose stages have all ended needs a model to write its answer.
///
/// A single text is the answer as it stands, and a person's words are never rewritten.
pub(super) fn needs_writing(run: &RunState) -> bool {
    let has_the_last_word = |task| is_the_coordinators(task) || was_resolved(task);
    trouble(run).is_none()
        && texts(run, Status::Done).len() != 1
        && !run.tasks.iter().any(has_the_last_word)
}

/// Whether it is the coordinator's own task, such as the planner or the writer of a pipeline's
/// answer. An `ask` stage has the coordinator's name too, but is not one.
pub(super) fn is_the_coordinators(task: &TaskState) -> bool {
    task.node.worker == COORDINATOR && task.node.stage.is_none()
}

/// Whether a person gave the task's answer.
pub(super) fn was_resolved(task: &TaskState) -> bool {
    task.ending.as_ref().is_some_and(Ending::was_resolved)
}

/// Whether a person has given an answer that the customer has yet to hear.
pub(super) fn has_a_persons_answer(run: &RunState) -> bool {
    let mut tasks = run.tasks.iter();
    tasks.any(|task| was_resolved(task) && !run.has_told_of(task))
}

/// Whether it ended in a way that lets the stages after it run. One that declined does not, since
/// it may have been there to guard them.
pub(super) fn lets_others_follow(task: &TaskState) -> bool {
    let gave_no_reason = task
        .ending
        .as_ref()
        .is_some_and(|ending| ending.reason.is_none());
    is_done_or_skipped(task) && (gave_no_reason || was_resolved(task))
}

/// Whether its worker ended it by declining.
pub(super) fn declined(task: &TaskState) -> bool {
    task.ended_as(Status::Done) && !lets_others_follow(task)
}

/// Whether it has ended with nothing left to do.
pub(super) fn is_done_or_skipped(task: &TaskState) -> bool {
    task.ended_as(Status::Done) || task.ended_as(Status::Skipped)
}

/// The text with which a task ended, if any.
pub(super) fn answer_of(task: &TaskState) -> Option<&str> {
    task.ending.as_ref()?.answer.as_deref()
}
