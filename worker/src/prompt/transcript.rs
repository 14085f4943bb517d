//! A worker's steps so far, as the messages of a chat.
//!
//! The messages come in this order:
//!
//! 1. The history that came with the request.
//! 2. Each earlier turn: the customer's message, this worker's steps in it, and the answer.
//! 3. The task's opening, with a summary of the steps that are folded.
//! 4. The task's own steps.
//!
//! The oldest steps are the ones that fold, whichever turn they are of.

use std::collections::HashSet;
use std::fmt::Write;

use reach_shared::id::RunId;
use reach_shared::journal::event::{Failure, Finding};
use reach_shared::journal::state::{Call, Step, TaskState, TaskView};
use reach_shared::model::message::{Message, ModelReply, ToolCall};
use reach_shared::text;
use reach_shared::topology::names::{MAX_NAME_BYTES, safe_name};

use super::observation::{Observation, Rest, arguments};
use super::room::Room;
use super::turns::{add_earlier_answer, add_given_history, earlier_message};
use crate::tool::Toolbox;
use crate::verify::stall::repeats;

/// The messages of one request, and what is needed while they are written.
pub(super) struct Transcript<'a> {
    pub messages: Vec<Message>,
    /// Some message tells the model to call `reach_read`, so that tool has to be offered.
    pub invites_reading: bool,
    toolbox: &'a Toolbox,
    view: TaskView<'a>,
    room: &'a Room,
    /// The ids of the calls so far. Providers refuse a history in which two calls share one.
    call_ids: HashSet<String>,
}

/// A step of this worker, in the current task or in an earlier turn.
#[derive(Clone, Copy)]
struct OwnStep<'a> {
    /// The run of the earlier turn. It is `None` for a step of the current task.
    earlier_run: Option<&'a RunId>,
    task: &'a TaskState,
    step: &'a Step,
}

impl<'a> OwnStep<'a> {
    fn is_current(self) -> bool {
        self.earlier_run.is_none()
    }

    fn calls(self) -> &'a [Call] {
        self.task.calls_of(self.step)
    }
}

impl<'a> Transcript<'a> {
    /// Writes the messages for the next step of a task that has this `opening`.
    pub(super) fn new(
        toolbox: &'a Toolbox,
        view: TaskView<'a>,
        room: &'a Room,
        opening: String,
    ) -> Self {
        let steps = own_steps(view, room);
        let (folded, whole) = steps.split_at(room.folded_steps(steps.len()));
        let mut transcript = Self {
            messages: Vec::with_capacity(2 * whole.len() + 1),
            invites_reading: false,
            toolbox,
            view,
            room,
            call_ids: HashSet::with_capacity(whole.len()),
        };

        add_given_history(&mut transcript.messages, view, room);
        for turn in room.earlier_turns(view) {
            transcript.messages.push(earlier_message(turn, room));
            for own in whole {
                if own.earlier_run == Some(turn.run_id()) {
                    transcript.add_step(*own);
                }
            }
            add_earlier_answer(&mut transcript.messages, turn, room);
        }
        let summary = transcript.summarise(folded);
        transcript.messages.push(Message::User(opening + &summary));
        for own in whole {
            if own.is_current() {
                transcript.add_step(*own);
            }
        }
        transcript
    }

    /// Lists the latest calls of the folded steps, each with the start of its result.
    fn summarise(&mut self, folded: &[OwnStep<'_>]) -> String {
        let count: usize = folded.iter().map(|own| own.calls().len()).sum();
        if count == 0 {
            return String::new();
        }
        let left_out = count.saturating_sub(self.room.listed);
        let mut summary = if left_out == 0 {
            "\n\nYour earlier calls, in short:".to_owned()
        } else {
            format!("\n\nYour earlier calls, in short and without the first {left_out}:")
        };
        let chars = self.room.folded_chars;
        let calls = folded
            .iter()
            .flat_map(|own| own.calls().iter().map(move |call| (*own, call)));
        for (own, call) in calls.skip(left_out) {
            let _ = write!(
                summary,
                "\n{} {} {}",
                text::head(&call.tool, MAX_NAME_BYTES),
                text::head(&arguments(call), chars),
                self.observe(own, call, chars)
            );
        }
        summary
    }

    /// Adds the model's reply, the result of each of its calls, and any feedback on the step.
    fn add_step(&mut self, own: OwnStep<'_>) {
        let said = &own.step.reply;
        let mut reply = ModelReply::text(&said.text);
        reply.reasoning = said.reasoning.clone();
        reply.opaque = said.opaque.clone();

        let mut results = Vec::with_capacity(said.calls.len());
        for (call, written) in own.calls().iter().zip(&said.calls) {
            let id = self.unique_id(&written.id);
            let name = callable_name(&call.tool);
            reply.calls.push(ToolCall::new(&id, name, arguments(call)));
            let mut result = self.observe(own, call, self.room.chars);
            self.add_hints(&mut result, own, call);
            results.push(Message::tool(id, result));
        }

        if !reply.text.is_empty() || !reply.calls.is_empty() {
            self.messages.push(Message::Assistant(reply));
        }
        self.messages.extend(results);
        if let Some(feedback) = own.step.finding.as_ref().and_then(Finding::feedback) {
            self.messages.push(Message::User(feedback.to_owned()));
        }
    }

    fn observe(&mut self, own: OwnStep<'_>, call: &Call, chars: usize) -> String {
        let rest = if own.is_current() {
            Rest::Readable
        } else {
            Rest::OutOfReach
        };
        let observation = Observation::of(call, chars, rest);
        self.invites_reading |= observation.invites_reading;
        observation.text
    }

    /// Adds to a call's result what the runtime knows about the best next step.
    fn add_hints(&self, result: &mut String, own: OwnStep<'_>, call: &Call) {
        let calls_before = &own.task.calls[..own.step.calls.start];
        if calls_before.iter().any(|earlier| repeats(earlier, call)) {
            *result += "\n[Nothing has changed since you last made this call. Do not repeat it.]";
        }
        if !own.is_current() {
            return;
        }
        if call.failure() == Some(Failure::Broken)
            && let Some(other) = self.toolbox.stand_in(&call.tool, self.view)
        {
            let _ = write!(result, "\n[This tool is not working. Use {other} instead.]");
        }
        let is_last_of_step = call.id as usize == own.step.calls.end;
        if is_last_of_step && own.step.finding == Some(Finding::GoalMet) {
            *result += "\n[The task is done. Give your answer now.]";
        }
    }

    /// The provider's id for a call if it is usable, and otherwise a new one.
    fn unique_id(&mut self, given: &str) -> String {
        let mut id = given.trim().to_owned();
        let mut number = self.call_ids.len();
        while id.is_empty() || !self.call_ids.insert(id.clone()) {
            number += 1;
            id = match given.rsplit_once(':') {
                // Kimi's ids are `functions.name:0`. They recur, and it goes by their form.
                Some((stem, _)) => format!("{stem}:{number}"),
                // Nine letters and digits suit every provider's rules.
                None => format!("call{number:05}"),
            };
        }
        id
    }
}

/// The worker's steps, oldest first. Of earlier turns, only those that made calls count.
fn own_steps<'a>(view: TaskView<'a>, room: &Room) -> Vec<OwnStep<'a>> {
    let mut steps = Vec::new();
    for turn in room.earlier_turns(view) {
        for task in turn.own_tasks() {
            let with_calls = task.steps.iter().filter(|step| !step.calls.is_empty());
            steps.extend(with_calls.map(|step| OwnStep {
                earlier_run: Some(turn.run_id()),
                task,
                step,
            }));
        }
    }
    let task = view.task();
    steps.extend(task.steps.iter().map(|step| OwnStep {
        earlier_run: None,
        task,
        step,
    }));
    steps
}

/// A made-up name may break a provider's rules for names, which hold for the history too.
fn callable_name(name: &str) -> String {
    if name.is_empty() {
        return "_".to_owned();
    }
    safe_name(text::head(name, MAX_NAME_BYTES))
}
