//! What a worker's model sees. What is the same for every run comes first, so that a provider can cache it.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

use reach_shared::event::Finding;
use reach_shared::message::{Message, ModelReply, ModelRequest, ToolCall};
use reach_shared::state::{Ledger, RunState, Step, TaskState};
use reach_shared::time::{self, Millis};
use reach_shared::topology::Example;
use reach_shared::{json, text};
use serde_json::json;

use crate::observation::{DATA_NOTE, data, observation};
use crate::{Agent, step};

/// Examples have a date too, or a small model takes the real one for part of the request. Theirs never changes, so
/// that they stay cached.
const EXAMPLE_DATE: &str = "2020-01-01";

fn dated(date: impl std::fmt::Display, turn: &str) -> String {
    format!("Today is {date}.\n\n{turn}")
}

fn turn(input: &str, task: Option<&str>) -> String {
    format!("Customer: {input}{}", task.map(|task| format!("\n\nTask: {task}")).unwrap_or_default())
}

pub(crate) fn examples(examples: &[Example]) -> Vec<Message> {
    let turns = |example: &Example| {
        let reply = match &example.call {
            Some(tool) => ModelReply::call(tool, example.args.clone().into()),
            None => ModelReply::text(example.output.as_ref().map(json::text).unwrap_or_default()),
        };
        [Message::User(dated(EXAMPLE_DATE, &turn(&example.input, example.task.as_deref()))), Message::Assistant(reply)]
    };
    examples.iter().flat_map(turns).collect()
}

pub(crate) fn request(agent: &Agent, ledger: &Ledger, task: &TaskState, now: Millis) -> ModelRequest {
    let settings = &agent.settings;
    let mut transcript = Transcript::new(agent);
    for run in &ledger.earlier {
        transcript.earlier_run(run);
    }
    let opening = dated(time::utc(now).date_naive(), &opening(agent, ledger, task));
    transcript.messages.push(Message::User(opening));
    for step in &task.steps {
        transcript.step(task, step, true);
    }

    let mut request = ModelRequest::default();
    request.instructions = settings.instructions.clone();
    if agent.toolbox.has_own_tools() || !task.node.after.is_empty() || ledger.run.arrival.untrusted {
        request.instructions += &format!("\n\n{DATA_NOTE}");
    }
    if !agent.examples.is_empty() {
        request.instructions += &format!("\n\nThe turns dated {EXAMPLE_DATE} are only examples.");
    }
    if let Some(schema) = &settings.output {
        request.instructions += &format!("\n\nAnswer with JSON only, fitting this schema: {}", schema.source());
        request.output = Some(schema.source().clone());
    }
    let can_withdraw = agent.withdrawable(ledger).next().is_some();
    request.tools = agent.toolbox.offered(task.goal_met(), transcript.has_cut_result, can_withdraw);
    let facts = ledger.facts(now).in_task(task).own_calls_only();
    request.must_call = (settings.done_when.as_ref())
        .is_some_and(|rule| !rule.reads().variables.contains("output") && rule.holds(&facts) != Ok(true));
    request.examples = agent.examples.clone();
    request.messages = transcript.messages;
    request
}

fn customer(run: &RunState, input: &str) -> String {
    match run.arrival.untrusted {
        true => format!("A message from an unverified sender:\n{}", data("from=\"request\" untrusted=\"all\"", input)),
        false => turn(input, None),
    }
}

/// The request, the results that the task follows, what is pending, and the task.
fn opening(agent: &Agent, ledger: &Ledger, task: &TaskState) -> String {
    let mut opening = customer(&ledger.run, &ledger.run.arrival.input);
    for before in task.node.after.iter().filter_map(|id| ledger.run.task(*id)) {
        if let Some(result) = before.result() {
            let _ = write!(opening, "\n\n{}", data(&format!("from=\"{}\"", before.name()), &json::text(&result)));
        }
    }
    for (id, call) in agent.withdrawable(ledger) {
        let _ = write!(opening, "\n\nStill waiting for approval, as draft {id}: {} {}", call.tool, arguments(call));
    }
    if let Some(text) = &task.node.text {
        let _ = write!(opening, "\n\nTask: {text}");
    }
    opening
}

/// Always a JSON object, since providers refuse a history with anything else.
fn arguments(call: &reach_shared::state::Call) -> String {
    call.proposed.as_ref().map_or_else(|_| "{}".into(), ToString::to_string)
}

struct Transcript<'a> {
    agent: &'a Agent,
    messages: Vec<Message>,
    call_ids: HashSet<String>,
    has_cut_result: bool,
}

impl<'a> Transcript<'a> {
    fn new(agent: &'a Agent) -> Self {
        Self { agent, messages: Vec::new(), call_ids: HashSet::new(), has_cut_result: false }
    }

    /// The customer's message, this worker's own calls, and the answer that the customer got.
    fn earlier_run(&mut self, run: &RunState) {
        let chars = self.agent.limits.observation_chars.get();
        self.messages.push(Message::User(customer(run, text::head(&run.arrival.input, chars))));
        for task in run.tasks.iter().filter(|task| task.node.worker == self.agent.name) {
            task.steps.iter().filter(|step| !step.calls.is_empty()).for_each(|step| self.step(task, step, false));
        }
        let answer =
            run.settled.as_ref().and_then(|ending| ending.answer.as_deref()).unwrap_or("(No answer was given.)");
        self.messages.push(Message::Assistant(ModelReply::text(text::head(answer, chars))));
    }

    fn step(&mut self, task: &TaskState, step: &Step, current: bool) {
        let mut reply = ModelReply::text(&step.reply.text);
        reply.reasoning = step.reply.reasoning.clone();
        let mut results = Vec::new();
        for (call, written) in task.calls_of(step).iter().zip(&step.reply.calls) {
            let id = self.unique_id(&written.id);
            let (mut seen, cut) = observation(call, self.agent.limits.observation_chars.get(), current);
            self.has_cut_result |= cut;
            if task.calls[..step.calls.start].iter().any(|earlier| step::repeats(earlier, call)) {
                seen += "\n[Nothing has changed since you last made this call. Do not repeat it.]";
            }
            if current && step.finding == Some(Finding::GoalMet) && call.id as usize == step.calls.end {
                seen += "\n[The task is done. Give your answer now.]";
            }
            reply.calls.push(ToolCall::new(&id, callable_name(&call.tool), arguments(call)));
            results.push(Message::tool(id, seen));
        }
        if !reply.text.is_empty() || !reply.calls.is_empty() {
            self.messages.push(Message::Assistant(reply));
        }
        self.messages.extend(results);
        if let Some(Finding::Malformed { feedback } | Finding::Unverified { feedback }) = &step.finding {
            self.messages.push(Message::User(feedback.clone()));
        }
    }

    /// The provider's id where it is usable. Nine letters and digits suit every provider's rules.
    fn unique_id(&mut self, given: &str) -> String {
        let mut id = given.trim().to_owned();
        let mut number = self.call_ids.len();
        while id.is_empty() || !self.call_ids.insert(id.clone()) {
            number += 1;
            id = format!("call{number:05}");
        }
        id
    }
}

/// A made-up name may break a provider's rules for names, which hold for the history too.
fn callable_name(name: &str) -> String {
    let safe: String =
        name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    if safe.is_empty() { "_".into() } else { safe }
}

/// Asks a model whether the last answer is borne out by what was done.
pub(crate) fn judgement(agent: &Agent, ledger: &Ledger, task: &TaskState) -> ModelRequest {
    let mut case = opening(agent, ledger, task) + "\n\nThe calls that were made:";
    for call in &task.calls {
        let _ = write!(
            case,
            "\n{} {}\n{}",
            call.tool,
            arguments(call),
            observation(call, agent.limits.observation_chars.get(), false).0
        );
    }
    if task.calls.is_empty() {
        case += " none.";
    }
    let answer = task.steps.last().map_or("", |step| &step.reply.text);
    let _ = write!(case, "\n\nThe answer to check:\n{}", data("from=\"answer\"", answer));

    let schema = json!({
        "type": "object",
        "properties": {"done": {"type": "boolean"}, "missing": {"type": "string", "maxLength": 300}},
        "required": ["done", "missing"],
        "additionalProperties": false,
    });
    let mut request = ModelRequest::default();
    request.instructions = format!(
        "You check a worker's answer. It is done only if it deals with the task and the calls bear out all that it claims. \
         If it is not, say in one sentence what is missing.\n\n{DATA_NOTE}\n\nAnswer with JSON only, fitting this schema: {schema}"
    );
    request.output = Some(Arc::new(schema));
    request.messages = vec![Message::User(case)];
    request
}
