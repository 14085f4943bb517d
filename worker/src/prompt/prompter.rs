//! The [`Prompter`], which builds a worker's requests to its model.

use std::fmt::Write;
use std::sync::Arc;

use reach_shared::journal::state::{Call, TaskView};
use reach_shared::model::message::{BeforeChoices, Message, ModelRequest};
use reach_shared::time::Millis;
use reach_shared::topology::{Limits, Worker};
use serde_json::Value;

use super::observation::DATA_NOTE;
use super::opening::opening;
use super::ralph::IterationPrompt;
use super::room::{LAST_FOLD, Room};
use super::transcript::Transcript;
use super::turns::{EXAMPLE_DATE, LEFT_OUT_NOTE, dated};
use super::{recollection, review};
use crate::learning::recall::Recollection;
use crate::tool::{Kind, Occasion, Toolbox};

/// Builds one worker's prompts. It knows of a run only what a [`TaskView`] shows.
#[derive(Clone, Copy)]
pub struct Prompter<'a> {
    pub(crate) settings: &'a Worker,
    pub(crate) limits: &'a Limits,
    pub(crate) toolbox: &'a Toolbox,
    /// The worker's examples, which are turned into messages once.
    pub(crate) examples: &'a [Message],
}

impl Prompter<'_> {
    /// The request for a task's next step.
    pub fn request(self, view: TaskView<'_>, recalled: &Recollection, now: Millis) -> ModelRequest {
        let room = self.room(view);
        let mut text = if room.shows_recollection {
            recollection::describe(recalled, view.timezone())
        } else {
            String::new()
        };
        if room.shows_recollection && view.task().is_ralph() {
            text += &recollection::describe_findings(recalled, view.timezone());
        }
        if room.leaves_out_turns(view) {
            text += LEFT_OUT_NOTE;
        }
        text += &opening(view, &room);
        let opening = dated(view.timezone().local(now).date_naive(), &text);

        if view.task().is_ralph() {
            let prompt = IterationPrompt {
                settings: self.settings,
                limits: self.limits,
                toolbox: self.toolbox,
                view,
                room: &room,
                now,
            };
            let mut request = prompt.request(opening);
            // Here `choices` narrow only the schema of the reply, whose values masking must know of.
            if self.has_choices() {
                request.before_choices = Some(BeforeChoices::of(&request));
            }
            request
        } else {
            let transcript = Transcript::new(self.toolbox, view, &room, opening);
            self.step_request(view, transcript, now)
        }
    }

    /// The request that asks a model whether an answer is borne out by what was done.
    pub(crate) fn judgement(self, view: TaskView<'_>, answer: &str) -> ModelRequest {
        review::judgement(view, &self.room(view), answer)
    }

    /// The request that asks the worker to reflect on a task that has ended.
    pub(crate) fn reflection(self, view: TaskView<'_>, recalled: &Recollection) -> ModelRequest {
        let instructions = &self.settings.instructions;
        let window = self.limits.window.get();
        review::reflection(view, &self.room(view), instructions, window, recalled)
    }

    /// Whether the task's prompt can still be made shorter, should a model find it too long.
    pub(crate) fn can_fold(self, view: TaskView<'_>) -> bool {
        view.task().overflows < LAST_FOLD
    }

    fn room(self, view: TaskView<'_>) -> Room {
        let room = Room::new(self.limits, view.task().overflows);
        if self.settings.task_only {
            room.for_the_task_only()
        } else {
            room
        }
    }

    /// The request for a step of the ordinary loop, in which the model calls tools itself.
    fn step_request(
        self,
        view: TaskView<'_>,
        transcript: Transcript<'_>,
        now: Millis,
    ) -> ModelRequest {
        let task = view.task();
        let mut request = ModelRequest::default();
        request.instructions = self.settings.instructions.clone();
        if self.may_see_data(view) {
            let _ = write!(request.instructions, "\n\n{DATA_NOTE}");
        }
        if !self.examples.is_empty() {
            let _ = write!(
                request.instructions,
                "\n\nThe turns dated {EXAMPLE_DATE} are only examples."
            );
        }
        let before_the_schema = request.instructions.len();
        // A probe does only a part of a task, so the task's `output` does not bind it.
        if !task.node.probe
            && let Some(schema) = &self.settings.output
        {
            request.instructions += &output_note(schema.source());
            request.output = Some(schema.source().clone());
        }

        let can_read_on = transcript.invites_reading;
        let can_withdraw = !view.withdrawable_drafts().is_empty();
        request.tools = self.toolbox.offered(Occasion {
            goal_met: task.goal_met(),
            can_read_on,
            can_withdraw,
            can_show: task.calls.iter().any(has_several_rows),
        });
        request.must_call = self.must_call(view, now);
        request.examples = self.examples.to_vec();
        request.messages = transcript.messages;
        if self.has_choices() {
            request.before_choices = Some(BeforeChoices::of(&request));
            request.instructions.truncate(before_the_schema);
            self.narrow_output(&mut request, view, now);
            self.narrow_tools(&mut request, view, now);
        }
        request
    }

    fn has_choices(self) -> bool {
        let mut tools = self.toolbox.own();
        !self.settings.choices.is_empty()
            || tools.any(|entry| match &entry.kind {
                Kind::Declared(tool) => !tool.policy.choices.is_empty(),
                Kind::Builtin(_) | Kind::Worker => false,
            })
    }

    /// Writes the worker's `choices` into the schema of its answer, and states that schema. If
    /// their rule fails, the verify phase will end the task.
    fn narrow_output(self, request: &mut ModelRequest, view: TaskView<'_>, now: Millis) {
        let Some(schema) = &mut request.output else {
            return;
        };
        if let Ok(choices) = view.choices(&self.settings.choices, now) {
            *schema = choices.narrow(schema).into();
        }
        request.instructions += &output_note(schema);
    }

    /// Writes each tool's `choices` into its schema. If their rule fails, the gate will refuse the
    /// call and say why.
    fn narrow_tools(self, request: &mut ModelRequest, view: TaskView<'_>, now: Millis) {
        for spec in &mut request.tools {
            if let Some(tool) = self.toolbox.declared(&spec.name)
                && !tool.policy.choices.is_empty()
                && let Ok(choices) = view.choices(&tool.policy.choices, now)
            {
                Arc::make_mut(spec).parameters = choices.narrow(&tool.spec.parameters);
            }
        }
    }

    /// Whether the prompt can come to hold anything in `<result>` tags.
    fn may_see_data(self, view: TaskView<'_>) -> bool {
        let node = &view.task().node;
        self.toolbox.has_own_tools()
            || self.settings.memory.is_some()
            || !node.sees.as_ref().unwrap_or(&node.after).is_empty()
            || view.message().is_untrusted
    }

    /// Whether an answer could not end the task now, so that the model has to call a tool.
    fn must_call(self, view: TaskView<'_>, now: Millis) -> bool {
        if view.task().node.probe {
            return true;
        }
        let Some(done_when) = &self.settings.done_when else {
            return false;
        };
        let depends_on_answer = view.reads(done_when, "output");
        !depends_on_answer && !view.is_done(done_when, now)
    }
}

/// Whether a call's result may be worth showing. It is not parsed for that, since it may be large.
fn has_several_rows(call: &Call) -> bool {
    let result = call.result().filter(|_| call.succeeded());
    result.is_some_and(|result| result.value.text().contains("},{"))
}

fn output_note(schema: &Value) -> String {
    format!("\n\nAnswer with JSON only, fitting this schema: {schema}")
}
