//! A run frame by frame.

use std::collections::HashMap;
use std::time::SystemTime;

use reach_shared::journal::event::{Event, Payload};
use reach_shared::journal::state::{RunState, TaskState};
use reach_shared::model::message::{Message, ModelRequest, Usage};
use reach_shared::time;
use reach_worker::Recollection;
use serde::Serialize;
use serde_json::{Value, json};

use super::against::describe;
use super::{Inert, Rewind};
use crate::{Error, Journal, Status, Task};

/// One reply of a model, with what it saw and what came of it.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Frame {
    /// Its number in the run, from 1.
    pub frame: u32,
    /// When the model replied.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub at: SystemTime,
    /// Its task.
    pub task: u32,
    /// That task's worker.
    pub worker: String,
    /// Its step in that task. The reflection after an answer has none.
    pub step: Option<u32>,
    /// Its number among the run's Ralph iterations, if it is one.
    pub iteration: Option<u32>,
    /// The turns that the model saw, without instructions and examples. They are rebuilt from the journal, under
    /// the present topology's limits and without memories that have been deleted.
    pub prompt: String,
    /// The model's thinking, where the provider shows it.
    pub reasoning: String,
    /// What it said.
    pub text: String,
    /// What it called.
    pub calls: Vec<FrameCall>,
    /// Its reflection, in the form of the journal's events, or null.
    pub reflection: Value,
    /// What the runtime did not take, and what it told the model.
    pub notes: Vec<String>,
    /// How the task ended, if it did here.
    pub ended: Option<Status>,
    /// The plan's version afterwards.
    pub plan_version: u32,
    /// The task tree afterwards.
    pub plan: Vec<Task>,
    /// The tokens of the reply.
    pub usage: Usage,
}

/// One call of a [`Frame`].
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct FrameCall {
    /// The tool.
    pub tool: String,
    /// The arguments, bound ones included.
    pub args: Value,
    /// The arguments as the model proposed them, if a person edited them.
    pub proposed_args: Option<Value>,
    /// Who approved it.
    pub approved_by: Option<String>,
    /// The gate's verdicts, such as `held` and then `allowed`.
    pub verdicts: Vec<super::Verdict>,
    /// Whether it succeeded; `None` while it has no result.
    pub ok: Option<bool>,
    /// Its whole result or error.
    pub result: Value,
}

fn transcript(request: &ModelRequest) -> String {
    let turn = |message: &Message| match message {
        Message::User(text) => format!("[user]\n{text}"),
        Message::Assistant(reply) => {
            let calls = reply
                .calls
                .iter()
                .map(|call| format!("{} {}", call.name, call.arguments));
            format!(
                "[model]\n{}",
                Vec::from_iter([reply.text.clone()].into_iter().chain(calls))
                    .join("\n")
                    .trim()
            )
        }
        Message::Tool { content, .. } => format!("[result]\n{content}"),
        _ => String::new(),
    };
    Vec::from_iter(request.messages.iter().map(turn)).join("\n")
}

#[derive(Default)]
struct Film {
    frames: Vec<Frame>,
    /// The index of each task's latest frame.
    latest: HashMap<u32, usize>,
    verdicts: HashMap<(u32, u32), Vec<super::Verdict>>,
    iterations: u32,
}

impl Film {
    /// `run` is the state after the event.
    fn add(&mut self, event: &Event, run: &RunState, task: &TaskState, prompt: String) {
        let id = task.node.id;
        if let Payload::ModelReplied { .. } | Payload::Reflected { .. } = event.payload {
            self.latest.insert(id, self.frames.len());
            self.frames.push(Frame {
                frame: self.frames.len() as u32 + 1,
                at: time::to_system(event.at),
                task: id,
                worker: task.node.worker.clone(),
                step: None,
                iteration: None,
                prompt,
                reasoning: String::new(),
                text: String::new(),
                calls: Vec::new(),
                reflection: Value::Null,
                notes: Vec::new(),
                ended: None,
                plan_version: run.plan_version,
                plan: run.tree(),
                usage: event.payload.usage(),
            });
        }
        let Some(frame) = self.latest.get(&id).map(|index| &mut self.frames[*index]) else {
            return;
        };
        match &event.payload {
            Payload::ModelReplied { reply, .. } => {
                (frame.step, frame.reasoning, frame.text) = (
                    Some(task.steps.len() as u32),
                    reply.reasoning.clone(),
                    reply.text.clone(),
                );
            }
            Payload::CallChecked { call, verdict } => self
                .verdicts
                .entry((id, *call))
                .or_default()
                .push(describe(verdict).0),
            Payload::Iterated(iteration) => {
                self.iterations += 1;
                (frame.iteration, frame.reflection) =
                    (Some(self.iterations), json!(iteration.reflection));
                frame.notes.clone_from(&iteration.dropped);
            }
            Payload::Reflected {
                reflection,
                dropped,
                ..
            } => (frame.reflection, frame.notes) = (json!(reflection), dropped.clone()),
            Payload::StepVerified(finding) => {
                frame.notes.extend(finding.feedback().map(Into::into));
                (frame.plan_version, frame.plan) = (run.plan_version, run.tree());
            }
            Payload::TaskFinished(ending) => {
                frame.notes.extend(ending.error.clone());
                (frame.ended, frame.plan_version, frame.plan) =
                    (Some(ending.status), run.plan_version, run.tree());
            }
            _ => {}
        }
    }

    fn finish(mut self, run: &RunState) -> Vec<Frame> {
        for frame in &mut self.frames {
            let Some((task, step)) = run.task(frame.task).zip(frame.step) else {
                continue;
            };
            let calls = task
                .calls_of(&task.steps[step as usize - 1])
                .iter()
                .map(|call| FrameCall {
                    tool: call.tool.clone(),
                    args: call.args().clone(),
                    proposed_args: call.before_edit().cloned(),
                    approved_by: call.approved_by.clone(),
                    verdicts: self
                        .verdicts
                        .get(&(frame.task, call.id))
                        .cloned()
                        .unwrap_or_default(),
                    ok: call.result().map(|_| call.succeeded()),
                    result: call
                        .result()
                        .map_or(Value::Null, |result| result.value.to_value()),
                });
            frame.calls = calls.collect();
        }
        self.frames
    }
}

impl Journal {
    /// A run frame by frame.
    pub async fn replay(&self, run: &str) -> Result<Vec<Frame>, Error> {
        let (mut rewind, events) = Rewind::start(&self.store, &self.topology, run).await?;
        let (mut inert, mut film) = (Inert::new(&self.topology)?, Film::default());
        let agents = inert.agents_for(&events)?;
        for event in &events {
            let (ledger, mut prompt) = (&rewind.ledger, String::new());
            if let Payload::ModelReplied { .. } = event.payload
                && let Some(task) = event.task.and_then(|task| ledger.run.task(task))
                && let Some(agent) = agents.agent(&task.node.worker)
            {
                let reader = agent
                    .learner()
                    .reader(&self.topology.0.customer_keys, ledger.run.context());
                let shelves = self.store.shelves(reader, true);
                let recalled =
                    Recollection::load(&shelves, ledger.run.principal(task).recall.clone())
                        .await
                        .map_err(Error::lookup)?;
                let view = reach_shared::journal::state::TaskView::new(ledger, task);
                prompt = transcript(&agent.prompter().request(view, &recalled, event.at));
            }
            rewind.apply(event).await?;
            if let Some(task) = event.task.and_then(|task| rewind.ledger.run.task(task)) {
                film.add(event, &rewind.ledger.run, task, prompt);
            }
        }
        Ok(film.finish(&rewind.ledger.run))
    }
}
