//! Keeps what an answer says of writes in line with the writes that were made.
//!
//! Nothing can check a model's free text, and a model that has been refused may still say "Your
//! order is cancelled". So once a write was not made as the model asked for it, the texts that
//! could speak of it are left out, and the runtime says in its own words what was made and what was
//! not.

use std::mem::discriminant;

use reach_shared::journal::event::{Failure, Ground};
use reach_shared::journal::state::{Call, CallStage, RunState, TaskState};
use reach_shared::json;
use reach_shared::topology::template::Template;
use reach_shared::topology::{File, Permission};

use super::standing::declined;

/// A call of a tool that writes, with its task and run.
#[derive(Clone, Copy)]
pub(super) struct Write<'a> {
    pub run: &'a RunState,
    pub task: &'a TaskState,
    pub call: &'a Call,
}

impl Write<'_> {
    /// Whether the customer has yet to hear what became of it.
    pub(super) fn is_news(&self) -> bool {
        !self.run.has_told_of_call(self.call)
    }
}

/// What has become of a run's writes.
pub(super) struct Writes<'a> {
    file: &'a File,
    run: &'a RunState,
    /// Those that took effect.
    pub made: Vec<Write<'a>>,
    /// Those that were refused, rejected or failed, and that no later call has made up for. Some
    /// may have taken effect all the same.
    pub not_made: Vec<Write<'a>>,
}

impl<'a> Writes<'a> {
    pub(super) fn of(file: &'a File, run: &'a RunState) -> Self {
        let mut writes = Self {
            file,
            run,
            made: Vec::new(),
            not_made: Vec::new(),
        };
        for (task, call) in run.calls() {
            let write = Write { run, task, call };
            if call.is_write() && call.succeeded() {
                writes.made.push(write);
            } else if run.cancelled() && matches!(call.stage, CallStage::Unknown { .. }) {
                // To say only that the request was cancelled would be to say that nothing was paid.
                writes.not_made.push(write);
            } else if call.failure().is_some()
                && writes.is_a_write(call)
                && !writes.is_made_up_for(write)
            {
                writes.not_made.push(write);
            }
        }
        writes
    }

    /// Whether every write that was asked for was made, and made as it was asked for.
    pub(super) fn went_as_asked(&self) -> bool {
        self.not_made.is_empty() && !self.made.iter().any(|write| was_changed(write.call))
    }

    /// Those that stages have made by their own `call`. No model has asked for them, so the runtime
    /// reports them, once.
    pub(super) fn by_stages(&self) -> Vec<Write<'a>> {
        let mut writes = self.made.clone();
        writes.retain(|write| write.task.node.is_a_stages_call() && write.is_news());
        writes
    }

    /// Whether a worker declined although it, or work that it knew of, had made a write.
    pub(super) fn precede_a_decline(&self) -> bool {
        let mut declining = self.run.tasks.iter().filter(|task| declined(task));
        declining.any(|task| {
            self.made
                .iter()
                .any(|write| self.has_seen(task, write.task))
        })
    }

    /// Whether none of a task's own writes went unmade. If one did, its text may be about that one
    /// alone.
    pub(super) fn were_all_made_by(&self, task: &TaskState) -> bool {
        let is_its_own = |write: &Write<'_>| self.run.principal(write.task).node.id == task.node.id;
        !self.not_made.iter().any(is_its_own)
    }

    /// Whether a task's text may go to the customer.
    pub(super) fn may_speak(&self, task: &TaskState) -> bool {
        // A person knows what happened, and a worker that declines says that something was not
        // done.
        let is_by_a_person_or_declines = task
            .ending
            .as_ref()
            .is_some_and(|ending| ending.reason.is_some());
        if self.went_as_asked() || is_by_a_person_or_declines {
            return true;
        }
        let knows_of = |write: &Write<'_>| self.has_seen(task, write.task);
        if self.not_made.iter().any(knows_of) {
            return self.reply_of(task).is_some_and(tells_failure_from_success);
        }
        // A template is filled from the call as it was sent, while a model may repeat its own sum.
        let mut edited = self.made.iter().filter(|write| was_changed(write.call));
        self.reply_of(task).is_some() || !edited.any(knows_of)
    }

    /// The gate leaves no mark on a call that it refuses, so the topology must say what that was.
    fn is_a_write(&self, call: &Call) -> bool {
        match &call.checked {
            Some(checked) => checked.write,
            None => {
                let tool = self.file.tools.get(&call.tool);
                tool.is_some_and(|tool| tool.permission > Permission::Read)
            }
        }
    }

    /// Whether the same write was made after all, or was only a slip that the model corrected.
    fn is_made_up_for(&self, failed: Write<'_>) -> bool {
        let Write { task, call, .. } = failed;
        let is_the_same = |other: &Call| {
            let has_same_arguments = match (&call.proposed, &other.proposed) {
                (Ok(own), Ok(others)) => json::same_ids(own, others),
                _ => false,
            };
            other.tool == call.tool && has_same_arguments && other.failure().is_none()
        };
        // A rule may allow a write once and refuse it the second time, and that refusal is news.
        let by_a_rule = call.refused == Some(Ground::Policy);
        for (other_task, other) in self.run.calls() {
            let is_later = (other_task.node.id, other.id) > (task.node.id, call.id);
            if is_the_same(other) && (is_later || !by_a_rule) {
                return true;
            }
        }

        if call.failure() != Some(Failure::Refused) || call.refused == Some(Ground::Repeat) {
            return false;
        }
        let Some(step) = task.step_of(call) else {
            return false;
        };
        // A Ralph task corrects the call of one node with a later node.
        let probes = self.run.work_of(self.run.principal(task));
        let later_probes = probes.filter(|probe| probe.planned_seq > task.ended_seq);
        let mut later_tries = task.calls[step.calls.end..]
            .iter()
            .chain(later_probes.flat_map(|probe| &probe.calls))
            .filter(|later| later.tool == call.tool && later.checked.is_some());
        // Such a template says for itself which of the calls took effect.
        if self.reply_of(task).is_some_and(tells_failure_from_success) {
            return later_tries.next().is_some();
        }
        !by_a_rule && later_tries.any(|later| !is_about_something_else(call, later))
    }

    /// Whether a task's text could be about the work of another: its own, that of the tasks which
    /// it planned, or that of the tasks whose results it was given.
    fn has_seen(&self, task: &TaskState, other: &TaskState) -> bool {
        // A task comes after all that it follows and before all that it plans, so one pass in each
        // direction finds them, however long the chain is.
        let mut seen = vec![task.node.id];
        for earlier in self.run.tasks.iter().rev() {
            if seen.contains(&earlier.node.id) {
                seen.extend(&earlier.node.after);
            }
        }
        for later in &self.run.tasks {
            if later
                .node
                .parent_task()
                .is_some_and(|parent| seen.contains(&parent))
            {
                seen.push(later.node.id);
            }
        }
        seen.contains(&other.node.id)
    }

    fn reply_of(&self, task: &TaskState) -> Option<&'a Template> {
        self.file.workers.get(&task.node.worker)?.reply.as_ref()
    }
}

/// Whether an approver changed a call. An edit that leaves every value as it was changes nothing.
fn was_changed(call: &Call) -> bool {
    match (&call.edited, &call.proposed) {
        (Some(edited), Ok(proposed)) => !json::same_ids(edited, proposed),
        (edited, _) => edited.is_some(),
    }
}

/// Whether two calls give one argument different values of the same type, as for two orders.
fn is_about_something_else(call: &Call, other: &Call) -> bool {
    let (Some(own), Some(others)) = (call.args().as_object(), other.args().as_object()) else {
        return false;
    };
    own.iter().any(|(name, value)| match others.get(name) {
        Some(other) => discriminant(value) == discriminant(other) && !json::same_ids(value, other),
        None => false,
    })
}

/// Whether a template reads the `ok` of a call, in each language. One that does not would report a
/// refund that was rejected just like one that was paid.
fn tells_failure_from_success(template: &Template) -> bool {
    template.sources().all(reads_ok)
}

fn reads_ok(source: &str) -> bool {
    [".ok", "'ok'", "\"ok\""].iter().any(|spelling| {
        source.match_indices(spelling).any(|(at, _)| {
            let rest = &source[at + spelling.len()..];
            !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_')
        })
    })
}
