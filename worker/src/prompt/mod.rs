//! What a worker's model sees. What is the same for every run comes first, so that a provider can cache it.

pub(crate) mod observation;
mod ralph;
mod review;
mod room;
mod transcript;

use std::fmt::Write;

use reach_shared::journal::state::{Call, Ledger, RunState, TaskState};
use reach_shared::model::message::{Message, ModelReply, ModelRequest};
use reach_shared::time::{self, Millis};
use reach_shared::topology::Example;
use reach_shared::{json, text};

pub(crate) use self::review::{judgement, reflection};
pub(crate) use self::room::Room;
use self::transcript::Transcript;
use crate::prompt::observation::{DATA_NOTE, data, observation};
use crate::{Agent, Recollection};

/// Examples have a date too, or a small model takes the real one for part of the request. Theirs never changes, so
/// that they stay cached.
const EXAMPLE_DATE: &str = "2020-01-01";

fn dated(date: impl std::fmt::Display, turn: &str) -> String {
    format!("Today is {date}.\n\n{turn}")
}

fn turn(input: &str, task: Option<&str>) -> String {
    format!(
        "Customer: {input}{}",
        task.map(|task| format!("\n\nTask: {task}"))
            .unwrap_or_default()
    )
}

pub(crate) fn examples(examples: &[Example]) -> Vec<Message> {
    let turns = |example: &Example| {
        let reply = match &example.call {
            Some(tool) => ModelReply::call(tool, example.args.clone().into()),
            None => ModelReply::text(example.output.as_ref().map(json::text).unwrap_or_default()),
        };
        [
            Message::User(dated(
                EXAMPLE_DATE,
                &turn(&example.input, example.task.as_deref()),
            )),
            Message::Assistant(reply),
        ]
    };
    examples.iter().flat_map(turns).collect()
}

impl Agent {
    /// The request for a task's next step.
    pub fn request(
        &self,
        ledger: &Ledger,
        task: &TaskState,
        recalled: &Recollection,
        now: Millis,
    ) -> ModelRequest {
        let room = Room::of(self, task);
        let lessons = if room.lessons {
            recalled.text()
        } else {
            String::new()
        };
        let opening = dated(
            time::utc(now).date_naive(),
            &(lessons + &opening(self, ledger, task, &room)),
        );
        if task.is_ralph() {
            return ralph::request(self, ledger, task, &room, opening);
        }
        let (goal, transcript) = (
            crate::verify::goal::Goal::of(&self.settings, task),
            Transcript::of(self, ledger, task, &room, opening),
        );
        let mut request = ModelRequest::default();
        request.instructions = self.settings.instructions.clone();
        if self.toolbox.has_own_tools()
            || self.settings.memory.is_some()
            || !task.node.after.is_empty()
            || ledger.run.arrival.untrusted
        {
            request.instructions += &format!("\n\n{DATA_NOTE}");
        }
        if !self.examples.is_empty() {
            request.instructions +=
                &format!("\n\nThe turns dated {EXAMPLE_DATE} are only examples.");
        }
        if let Some(schema) = &goal.output {
            request.instructions += &format!(
                "\n\nAnswer with JSON only, fitting this schema: {}",
                schema.source()
            );
            request.output = Some(schema.source().clone());
        }
        let can_withdraw = self.gate().withdrawable(ledger).next().is_some();
        request.tools =
            self.toolbox
                .offered(task.goal_met(), transcript.has_cut_result, can_withdraw);
        let facts = ledger.facts(now).in_task(task).own_calls_only();
        request.must_call = task.node.probe
            || (goal.done_when.as_ref()).is_some_and(|rule| {
                !rule.reads().variables.contains("output") && rule.holds(&facts) != Ok(true)
            });
        request.examples = self.examples.clone();
        request.messages = transcript.messages;
        request
    }
}

fn customer(run: &RunState, input: &str) -> String {
    match run.arrival.untrusted {
        true => format!(
            "A message from an unverified sender:\n{}",
            data("from=\"request\" untrusted=\"all\"", input)
        ),
        false if run.arrival.reply.is_some() => {
            "(The customer wrote nothing, and a colleague wrote to them.)".into()
        }
        false => turn(input, None),
    }
}

/// The request, the results that the task follows, what is pending, and the task.
fn opening(agent: &Agent, ledger: &Ledger, task: &TaskState, room: &Room) -> String {
    let (run, principal) = (&ledger.run, ledger.run.principal(task));
    let mut opening = customer(run, &run.arrival.input);
    let cited = task
        .node
        .hypothesis
        .as_ref()
        .and_then(|hypothesis| hypothesis.cites);
    let inherited = principal.node.after.iter().filter(|_| task.node.probe);
    for before in inherited
        .chain(&cited)
        .chain(&task.node.after)
        .filter_map(|id| run.task(*id))
    {
        if before.node.probe {
            before
                .calls
                .iter()
                .for_each(|call| opening += &format!("\n\n{}", call_and_result(call, room.chars)));
        } else if let Some(result) = before.result() {
            let result = json::text(&result);
            let _ = write!(
                opening,
                "\n\n{}",
                data(
                    &format!("from=\"{}\"", before.name()),
                    text::head(&result, room.followed_chars)
                )
            );
        }
    }
    for (id, call) in agent.gate().withdrawable(ledger) {
        let _ = write!(
            opening,
            "\n\nStill waiting for approval, as draft {id}: {} {}",
            call.tool,
            arguments(call)
        );
    }
    if let Some(goal) = principal.node.text.as_ref().filter(|_| task.node.probe) {
        let _ = write!(opening, "\n\nGoal: {goal}");
    }
    if let Some(text) = &task.node.text {
        let _ = write!(opening, "\n\nTask: {text}");
    }
    opening
}

/// Always a JSON object, since providers refuse a history with anything else.
fn arguments(call: &Call) -> String {
    call.proposed
        .as_ref()
        .map_or_else(|_| "{}".into(), ToString::to_string)
}

/// A call as a text tells of it, outside the turns of a conversation.
fn call_and_result(call: &Call, chars: usize) -> String {
    format!(
        "{} {}\n{}",
        text::head(&call.tool, 64),
        text::head(&arguments(call), chars),
        observation(call, chars, false).0
    )
}

/// The earlier turns that came with the request.
fn given_history(run: &RunState, room: &Room) -> impl Iterator<Item = Message> {
    let turns = &run.arrival.history[run.arrival.history.len().saturating_sub(room.history)..];
    turns.iter().flat_map(|(message, answer)| {
        let answer = if answer.trim().is_empty() {
            "(No answer was given.)"
        } else {
            text::head(answer, room.chars)
        };
        [
            Message::User(customer(run, text::head(message, room.chars))),
            Message::Assistant(ModelReply::text(answer)),
        ]
    })
}

/// What the customer was told in an earlier run.
fn answer_given(run: &RunState, chars: usize) -> &str {
    text::head(
        run.settled
            .as_ref()
            .and_then(|ending| ending.answer.as_deref())
            .filter(|answer| !answer.is_empty())
            .unwrap_or("(No answer was given.)"),
        chars,
    )
}
