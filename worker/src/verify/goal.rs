//! The settings that say when a task is done.

use indexmap::IndexMap;
use reach_shared::journal::state::TaskState;
use reach_shared::topology::rule::Rule;
use reach_shared::topology::schema::Schema;
use reach_shared::topology::template::Template;
use reach_shared::topology::{Verify, Worker};

/// What the topology asks of one task's result. The fields are the worker's keys of the same name.
#[derive(Clone, Copy, Default)]
pub(crate) struct Goal<'a> {
    pub done_when: Option<&'a Rule>,
    pub verify: Option<Verify>,
    pub output: Option<&'a Schema>,
    pub reply: Option<&'a Template>,
    pub choices: Option<&'a IndexMap<String, Rule>>,
    pub grounded_answer: bool,
    pub instructions: &'a str,
}

impl<'a> Goal<'a> {
    /// Returns the goal of a task. A probe has none, because it does only a part of a task, and
    /// neither has a stage's own call.
    pub(crate) fn of(settings: &'a Worker, task: &TaskState) -> Self {
        if task.node.probe || task.node.call.is_some() {
            return Self::default();
        }
        Self {
            done_when: settings.done_when.as_ref(),
            verify: settings.verify,
            output: settings.output.as_ref(),
            reply: settings.reply.as_ref(),
            choices: Some(&settings.choices),
            grounded_answer: settings.grounded_answer || task.is_ralph(),
            instructions: &settings.instructions,
        }
    }

    /// The `reply` that takes the place of the model's text. Without a `done_when` or an `output`,
    /// a `reply` only stands by for an answer that is not grounded.
    pub(crate) fn standing_reply(&self) -> Option<&'a Template> {
        if self.done_when.is_none() && self.output.is_none() {
            return None;
        }
        self.reply
    }

    /// Whether a model must judge the answer. A `done_when` takes the place of the judge.
    pub(crate) fn needs_a_judge(&self) -> bool {
        self.verify == Some(Verify::Model) && self.done_when.is_none()
    }
}
