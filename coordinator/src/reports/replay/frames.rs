//! A run frame by frame.
//!
//! A frame begins with a reply of a model. Whatever its task does until the next reply belongs to
//! it: the verdicts on its calls, their results, and how the step was judged. A stage's own call
//! has a frame too.

use std::collections::HashMap;
use std::time::SystemTime;

use reach_shared::id::{CallId, RunId, TaskId};
use reach_shared::journal::event::{Event, Payload};
use reach_shared::journal::outcome::{Status, Task, Verdict};
use reach_shared::journal::state::{Call, Ledger, RunState, TaskState, TaskView};
use reach_shared::model::message::{Message, ModelRequest, Usage};
use reach_shared::time;
use reach_shared::topology::Topology;
use reach_store::Store;
use reach_worker::{Agents, Recollection};
use serde::Serialize;
use serde_json::{Value, json};

use super::recording::{OfflineAgents, Playback, kind_of};
use crate::error::Error;
use crate::records;

/// One reply of a model, with what it saw and what came of it.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::Status;

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let frames = runtime.journal().replay(&run).await?;
assert!(frames[0].prompt.contains("Where is A-1?"));
assert_eq!(frames[1].ended, Some(Status::Done));
# Ok(()) });
```
"#
)]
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
    /// The turns that the model saw, without instructions and examples. They are rebuilt from the
    /// journal, under the present topology's limits and without memories that have been deleted.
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
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let frames = runtime.journal().replay(&run).await?;
assert_eq!(frames[0].calls[0].result[0]["state"], "shipped");
# Ok(()) });
```
"#
)]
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
    pub verdicts: Vec<Verdict>,
    /// Whether it succeeded; `None` while it has no result.
    pub ok: Option<bool>,
    /// Its whole result or error.
    pub result: Value,
}

/// The frames of a recorded run, in the order of their replies.
pub(crate) async fn frames(
    store: &Store,
    topology: &Topology,
    run: &RunId,
) -> Result<Vec<Frame>, Error> {
    let events = records::events(store, run).await?;
    let mut offline = OfflineAgents::new(topology)?;
    let agents = offline.for_run(run, &events)?;
    let mut playback = Playback::new(store, topology, run);
    let mut frames = FrameList::default();
    for event in &events {
        let prompt = prompt_before(store, topology, agents, &playback.ledger, event).await?;
        playback.apply(event).await?;
        let run = &playback.ledger.run;
        if let Some(task) = event.task.and_then(|task| run.task(task)) {
            frames.add(event, run, task, prompt);
        }
    }
    Ok(frames.finish(&playback.ledger.run))
}

/// The prompt that an event is the reply to. It is empty for any other event. The journal does not
/// keep prompts, so this builds it again from the state before the event.
async fn prompt_before(
    store: &Store,
    topology: &Topology,
    agents: &Agents,
    ledger: &Ledger,
    event: &Event,
) -> Result<String, Error> {
    if let Payload::ModelReplied { .. } = event.payload
        && let Some(task) = event.task.and_then(|task| ledger.run.task(task))
        && let Some(agent) = agents.agent(&task.node.worker)
    {
        let reader = agent
            .learner()
            .reader(&topology.customer_keys, ledger.run.context());
        let shelves = store.shelves(reader, true);
        let recall = ledger.run.principal(task).recall.clone();
        let recalled = Recollection::load(&shelves, recall)
            .await
            .map_err(Error::lookup)?;
        let request = agent
            .prompter()
            .request(TaskView::new(ledger, task), &recalled, event.at);
        return Ok(transcript(&request));
    }
    Ok(String::new())
}

/// A request's turns as text for a person to read.
fn transcript(request: &ModelRequest) -> String {
    let mut turns = Vec::new();
    for message in &request.messages {
        match message {
            Message::User(text) => turns.push(format!("[user]\n{text}")),
            Message::Assistant(reply) => {
                let mut said = reply.text.clone();
                for call in &reply.calls {
                    said += &format!("\n{} {}", call.name, call.arguments);
                }
                turns.push(format!("[model]\n{}", said.trim()));
            }
            Message::Tool { content, .. } => turns.push(format!("[result]\n{content}")),
            _ => {}
        }
    }
    turns.join("\n")
}

/// The frames of a run while its events are gone through.
#[derive(Default)]
struct FrameList {
    frames: Vec<Frame>,
    /// The index of each task's latest frame, since tasks that run side by side take turns.
    latest: HashMap<TaskId, usize>,
    /// A call's state keeps only its last verdict, so all are gathered here.
    verdicts: HashMap<(TaskId, CallId), Vec<Verdict>>,
    iterations: u32,
}

impl FrameList {
    /// Takes in an event of a task. `run` is the state after the event.
    fn add(&mut self, event: &Event, run: &RunState, task: &TaskState, prompt: String) {
        let begins_a_frame = match event.payload {
            Payload::ModelReplied { .. } | Payload::Reflected { .. } => true,
            Payload::TaskStarted {} => task.node.call.is_some(),
            _ => false,
        };
        if begins_a_frame {
            self.begin_frame(event, run, task, prompt);
        }
        let Some(&index) = self.latest.get(&task.node.id) else {
            return;
        };
        let frame = &mut self.frames[index];
        match &event.payload {
            Payload::ModelReplied { reply, .. } => {
                frame.step = Some(task.steps.len() as u32);
                frame.reasoning = reply.reasoning.clone();
                frame.text = reply.text.clone();
            }
            Payload::TaskStarted {} => frame.step = Some(1),
            Payload::CallChecked { call, verdict } => {
                let verdicts = self.verdicts.entry((task.node.id, *call)).or_default();
                verdicts.push(kind_of(verdict));
            }
            Payload::Iterated(iteration) => {
                self.iterations += 1;
                frame.iteration = Some(self.iterations);
                frame.reflection = json!(iteration.reflection);
                frame.notes = iteration.dropped.clone();
            }
            Payload::Reflected {
                reflection,
                dropped,
                ..
            } => {
                frame.reflection = json!(reflection);
                frame.notes = dropped.clone();
            }
            Payload::StepVerified(finding) => {
                if let Some(feedback) = finding.feedback() {
                    frame.notes.push(feedback.into());
                }
                frame.plan_version = run.plan_version;
                frame.plan = run.tree();
            }
            Payload::TaskFinished(ending) => {
                if let Some(error) = &ending.error {
                    frame.notes.push(error.clone());
                }
                frame.ended = Some(ending.status);
                frame.plan_version = run.plan_version;
                frame.plan = run.tree();
            }
            _ => {}
        }
    }

    fn begin_frame(&mut self, event: &Event, run: &RunState, task: &TaskState, prompt: String) {
        self.latest.insert(task.node.id, self.frames.len());
        self.frames.push(Frame {
            frame: self.frames.len() as u32 + 1,
            at: time::to_system(event.at),
            task: task.node.id,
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

    /// Gives each frame its calls as they stand at the end of the run, so that one which was held
    /// shows who approved it and what came of it.
    fn finish(mut self, run: &RunState) -> Vec<Frame> {
        for frame in &mut self.frames {
            let (Some(task), Some(step)) = (run.task(frame.task), frame.step) else {
                continue;
            };
            let calls = task.calls_of(&task.steps[step as usize - 1]);
            for call in calls.iter().flat_map(Call::with_lookups) {
                frame.calls.push(FrameCall {
                    tool: call.tool.clone(),
                    args: call.args().clone(),
                    proposed_args: call.before_edit().cloned(),
                    approved_by: call.approved_by.clone(),
                    verdicts: self
                        .verdicts
                        .remove(&(frame.task, call.id))
                        .unwrap_or_default(),
                    ok: call.result().map(|_| call.succeeded()),
                    result: call
                        .result()
                        .map_or(Value::Null, |result| result.value.to_value()),
                });
            }
        }
        self.frames
    }
}
