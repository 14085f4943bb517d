//! The state of one task: its node of the plan, its steps and calls, and how it ended.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::call::{Call, Purpose};
use super::numbered;
use crate::id::{CallId, Seq, TaskId};
use crate::journal::ending::Ending;
use crate::journal::event::node::Node;
use crate::journal::event::payload::{Event, Payload};
use crate::journal::event::ruling::Choice;
use crate::journal::event::step::{Finding, Recall};
use crate::journal::outcome::status::Status;
use crate::journal::thought::{Conclusion, Iteration, Reflection, Tested};
use crate::model::message::{ModelReply, ToolCall, Usage};
use crate::time::Millis;
use crate::topology::Depth;

/// The number of a task's first lookup. Its own calls count from 1, and never get this far.
const FIRST_LOOKUP: CallId = 1_000_001;

/// One node of a run's plan, and all that its worker has done for it.
#[derive(Debug, Clone)]
pub struct TaskState {
    /// The task as the plan states it.
    pub node: Node,
    /// The version of the plan that added it.
    pub plan_version: u32,
    /// The event that added it.
    pub planned_seq: Seq,
    /// Whether a worker has begun it.
    pub started: bool,
    /// How often its worker has panicked since the run last got its turn.
    pub restarts: u32,
    /// Its steps, oldest first.
    pub steps: Vec<Step>,
    /// The calls of all its steps, in the order of their numbers.
    pub calls: Vec<Call>,
    /// Why it cannot go on until the run is resumed.
    pub stalled: Option<Ending>,
    /// How it ended, once it has.
    pub ending: Option<Ending>,
    /// The event that ended it. Until then, this is the event that added it.
    pub ended_seq: Seq,
    /// The time of that event.
    pub ended_at: Millis,
    /// Whether it had this ending when its run last gave an answer that was not the final one.
    pub(super) was_in_an_answer: bool,
    /// Whether it is a node of a Ralph plan that is not on the frontier of the current version.
    pub held_back: bool,
    /// The depth that was chosen for it. Without one, its depth is `react`.
    pub depth: Option<Depth>,
    /// What it was given from earlier runs.
    pub recall: Option<Recall>,
    /// How often its prompt was too long.
    pub overflows: usize,
    /// The iterations of a Ralph task, oldest first.
    pub iterations: Vec<Iteration>,
    /// The event of the latest iteration, or 0 before the first.
    pub iterated_seq: Seq,
    /// Its reflection after the answer.
    pub reflection: Option<Box<Reflection>>,
    /// Whether what it left behind has been stored.
    pub learned: bool,
    /// The tokens of all its model calls.
    pub usage: Usage,
    /// How many of its requests to models had to be made again.
    pub model_retries: u32,
    /// The run's active time when it started and when it ended or stalled.
    pub active_ms: Range<Millis>,
}

/// One turn of a worker's loop.
#[derive(Debug, Clone)]
pub struct Step {
    /// The model's reply, with which the step began. A stage's own call has the same form.
    pub reply: Arc<ModelReply>,
    /// Its part of [`TaskState::calls`].
    pub calls: Range<usize>,
    /// What a judge made of its answer, if one was asked. An error says what is missing.
    pub judged: Option<Result<(), String>>,
    /// What the verify phase found, unless that is still to come or ended the task.
    pub finding: Option<Finding>,
}

impl TaskState {
    /// A task as `event` adds it to the plan.
    pub(super) fn new(node: &Node, plan_version: u32, event: &Event) -> Self {
        Self {
            node: node.clone(),
            plan_version,
            planned_seq: event.seq,
            started: false,
            restarts: 0,
            steps: Vec::new(),
            calls: Vec::new(),
            stalled: None,
            ending: node.ended.clone(),
            ended_seq: event.seq,
            ended_at: event.at,
            was_in_an_answer: false,
            held_back: node.hypothesis.is_some(),
            depth: None,
            recall: None,
            overflows: 0,
            iterations: Vec::new(),
            iterated_seq: 0,
            reflection: None,
            learned: false,
            usage: Usage::default(),
            model_retries: 0,
            active_ms: 0..0,
        }
    }

    /// Its stage's name, or else its worker's. This is the key of its result in `results`.
    pub fn name(&self) -> &str {
        match &self.node.stage {
            Some(stage) => &stage.name,
            None => &self.node.worker,
        }
    }

    /// Its call or lookup with this number.
    pub fn call(&self, id: CallId) -> Option<&Call> {
        if id < FIRST_LOOKUP {
            return numbered::get(&self.calls, id);
        }
        let mut lookups = self.calls.iter().flat_map(|call| &call.lookups);
        lookups.rfind(|lookup| lookup.id == id)
    }

    fn call_mut(&mut self, id: CallId) -> Option<&mut Call> {
        if id < FIRST_LOOKUP {
            return numbered::get_mut(&mut self.calls, id);
        }
        let mut lookups = self.calls.iter_mut().flat_map(|call| &mut call.lookups);
        lookups.rfind(|lookup| lookup.id == id)
    }

    /// The number that its next lookup gets.
    pub fn next_lookup_id(&self) -> CallId {
        let made: usize = self.calls.iter().map(|call| call.lookups.len()).sum();
        FIRST_LOOKUP + made as CallId
    }

    /// The calls of one of its steps.
    pub fn calls_of(&self, step: &Step) -> &[Call] {
        &self.calls[step.calls.clone()]
    }

    /// The step in which the model proposed one of its calls.
    pub fn step_of(&self, call: &Call) -> Option<&Step> {
        let index = numbered::index(call.id)?;
        self.steps.iter().rfind(|step| step.calls.contains(&index))
    }

    /// Whether its worker's `done_when` has held after any step.
    pub fn goal_met(&self) -> bool {
        self.steps
            .iter()
            .any(|step| step.finding == Some(Finding::GoalMet))
    }

    /// Whether it has ended, and with this status.
    pub fn ended_as(&self, status: Status) -> bool {
        self.ending
            .as_ref()
            .is_some_and(|ending| ending.status == status)
    }

    /// Whether it has asked for a person, who has yet to answer.
    pub fn was_handed_over(&self) -> bool {
        self.ending.as_ref().is_some_and(Ending::was_handed_over)
    }

    /// How it ended, or else why it has stalled.
    pub fn ending_or_stall(&self) -> Option<&Ending> {
        self.ending.as_ref().or(self.stalled.as_ref())
    }

    /// The call of a stage or a probe that asks no model, once the task has started.
    pub fn stage_call(&self) -> Option<&Call> {
        self.node.call.as_ref().and(self.calls.first())
    }

    /// What it produced, if it succeeded: its stage's call's result, its `output` or its answer.
    pub fn result(&self) -> Option<Value> {
        let ending = self.ending.as_ref()?;
        if ending.status != Status::Done {
            return None;
        }
        if let Some(call) = self.stage_call() {
            let result = call.result().filter(|_| call.succeeded())?;
            return Some(result.value.to_value());
        }
        match &ending.output {
            Some(output) => Some(output.clone()),
            None => ending.answer.clone().map(Value::from),
        }
    }

    /// Its JSON answer, if it is done and its worker has an `output`.
    pub(super) fn output(&self) -> Option<Value> {
        let ending = self.ending.as_ref()?;
        if ending.status == Status::Done {
            ending.output.clone()
        } else {
            None
        }
    }

    /// Whether its depth is `ralph`, so that it makes a plan of its own.
    pub fn is_ralph(&self) -> bool {
        self.depth == Some(Depth::Ralph)
    }

    /// Every reflection that it made, oldest first.
    pub fn reflections(&self) -> impl DoubleEndedIterator<Item = &Reflection> {
        self.iterations
            .iter()
            .filter_map(|iteration| iteration.reflection.as_ref())
            .chain(self.reflection.as_deref())
    }

    /// The latest verdict of this Ralph task on the hypothesis of one of its nodes.
    pub fn tested(&self, node: TaskId) -> Option<&Tested> {
        self.iterations
            .iter()
            .flat_map(|iteration| &iteration.tested)
            .rfind(|tested| tested.node == node)
    }

    /// Whether that verdict accepted the hypothesis, unless it is inconclusive.
    pub fn accepted(&self, node: TaskId) -> Option<bool> {
        let latest = self.tested(node).filter(|tested| !tested.inconclusive)?;
        Some(latest.accepted)
    }

    /// The conclusion that this Ralph task ended with, if it did.
    pub(crate) fn conclusion(&self) -> Option<&Conclusion> {
        let mut iterations = self.iterations.iter().rev();
        let latest = iterations.find_map(|iteration| iteration.conclusion.as_ref())?;
        if self.ending.as_ref() == Some(&latest.ending) {
            Some(latest)
        } else {
            None
        }
    }

    /// Folds in an event of this task. `active_ms` is the run's active time at that event.
    ///
    /// The match has no wildcard, so that a new kind of event cannot be overlooked here.
    pub(super) fn apply(&mut self, event: &Event, active_ms: Millis) {
        self.usage += event.payload.usage();
        match &event.payload {
            Payload::TaskStarted {} => {
                self.started = true;
                self.active_ms = active_ms..active_ms;
                if let Some(call) = &self.node.call {
                    let step = ModelReply::call(&call.tool, call.args.clone());
                    self.begin_step(&step.into());
                }
            }
            Payload::TaskRestarted { .. } => self.restarts += 1,
            Payload::TaskStalled { reason, error } => {
                self.stalled = Some(Ending::fault(Status::Failed, reason, error));
                self.active_ms.end = active_ms;
            }
            Payload::TaskFinished(ending) => {
                self.end(ending.clone(), event);
                self.active_ms.end = active_ms;
            }

            Payload::Recalled(recall) => self.recall = Some(recall.clone()),
            Payload::DepthChosen { depth, .. } => self.depth = Some(*depth),
            Payload::ContextFolded { .. } => self.overflows += 1,
            Payload::ModelRetried { .. } => self.model_retries += 1,
            Payload::ModelReplied { reply, .. } => self.begin_step(reply),
            Payload::FactRequested {
                call,
                for_call,
                fact,
                tool,
                args,
            } => {
                let mut lookup = Call::new(*call, &ToolCall::new("", tool, args.to_string()));
                lookup.purpose = Some(Purpose {
                    fact: fact.clone(),
                    for_call: *for_call,
                });
                if let Some(call) = numbered::get_mut(&mut self.calls, *for_call) {
                    call.lookups.push(lookup);
                }
            }
            Payload::CallChecked { call, .. }
            | Payload::CallStarted { call }
            | Payload::CallRetried { call, .. }
            | Payload::CallUnknown { call, .. }
            | Payload::CallFinished { call, .. } => {
                if let Some(call) = self.call_mut(*call) {
                    call.apply(event);
                }
            }
            Payload::AnswerJudged { missing, .. } => {
                if let Some(step) = self.steps.last_mut() {
                    step.judged = match missing {
                        Some(missing) => Some(Err(missing.clone())),
                        None => Some(Ok(())),
                    };
                }
            }
            Payload::StepVerified(finding) => {
                if let Some(step) = self.steps.last_mut() {
                    step.finding = Some(finding.clone());
                }
            }
            Payload::Iterated(iteration) => {
                self.iterations.push(Iteration::clone(iteration));
                self.iterated_seq = event.seq;
            }
            Payload::ItemDecided { item, ruling } => self.decide(*item, &ruling.choice, event),

            Payload::Reflected { reflection, .. } => self.reflection.clone_from(reflection),
            Payload::Learned { .. } => self.learned = true,

            // These concern the whole run.
            Payload::RunAccepted(_)
            | Payload::RunStarted { .. }
            | Payload::PlanRevised { .. }
            | Payload::TakenOver { .. }
            | Payload::RunStopping(_)
            | Payload::RunSettled(_) => {}
        }
    }

    /// Gives the task a fresh chance when its run gets another turn.
    pub(super) fn resume(&mut self, at: Millis) {
        for call in &mut self.calls {
            call.resume(at);
        }
        if self.stalled.is_some() {
            self.stalled = None;
            // The model that overflowed may have been replaced by a larger one.
            self.overflows = 0;
        }
        self.restarts = 0;
    }

    /// Ends the task. Each of its calls gets a result, so that none is left waiting for ever.
    pub(super) fn end(&mut self, ending: Ending, event: &Event) {
        for call in &mut self.calls {
            if call.result().is_none() {
                call.abandon(event.at);
            }
        }
        self.ending = Some(ending);
        self.ended_seq = event.seq;
        self.ended_at = event.at;
    }

    fn begin_step(&mut self, reply: &Arc<ModelReply>) {
        let first = self.calls.len();
        self.calls.reserve(reply.calls.len());
        for proposed in &reply.calls {
            let id = self.calls.len() as CallId + 1;
            self.calls.push(Call::new(id, proposed));
        }
        self.steps.push(Step {
            reply: reply.clone(),
            calls: first..self.calls.len(),
            judged: None,
            finding: None,
        });
    }

    /// An answer takes the place of the task's escalation. Any other choice concerns a call.
    fn decide(&mut self, item: Seq, choice: &Choice, event: &Event) {
        if let Choice::Answered { answer } = choice {
            self.ending = Some(Ending::resolved(answer));
            self.was_in_an_answer = false;
            return;
        }
        let waiting = self.calls.iter_mut().find(|call| call.item() == Some(item));
        if let Some(call) = waiting {
            call.apply(event);
        }
    }
}
