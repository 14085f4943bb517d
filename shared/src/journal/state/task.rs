use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::Call;
use crate::id::{CallId, Seq, TaskId};
use crate::journal::event::{Choice, Ending, Event, Failure, Finding, Node, Payload, Recall};
use crate::journal::outcome::Status;
use crate::journal::thought::{Iteration, Reflection};
use crate::model::message::{ModelReply, Usage};
use crate::time::Millis;
use crate::topology::Depth;

#[derive(Debug, Clone)]
pub struct TaskState {
    pub node: Node,
    pub plan_version: u32,
    pub planned_seq: Seq,
    pub started: bool,
    pub restarts: u32,
    pub steps: Vec<Step>,
    pub calls: Vec<Call>,
    /// Why it cannot go on until the run is resumed.
    pub stalled: Option<Ending>,
    pub ending: Option<Ending>,
    pub ended_seq: Seq,
    pub ended_at: Millis,
    /// A node of a Ralph plan that is not on the frontier of its current version.
    pub held_back: bool,
    pub depth: Option<Depth>,
    pub recall: Option<Recall>,
    /// How often its prompt was too long.
    pub overflows: usize,
    pub iterations: Vec<Iteration>,
    /// The event of the last of them.
    pub iterated_seq: Seq,
    /// Its reflection after the answer.
    pub reflection: Option<Box<Reflection>>,
    pub learned: bool,
    pub usage: Usage,
    pub model_retries: u32,
    /// The run's active time when it started and when it ended.
    pub active_ms: Range<Millis>,
}

/// One turn of the loop.
#[derive(Debug, Clone)]
pub struct Step {
    pub reply: Arc<ModelReply>,
    /// Its part of [`TaskState::calls`].
    pub calls: Range<usize>,
    /// The judge's view of its answer: what is missing, if anything.
    pub judged: Option<Result<(), String>>,
    pub finding: Option<Finding>,
}

impl TaskState {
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

    /// The latest word on the hypothesis of one of its nodes.
    pub fn accepted(&self, node: TaskId) -> Option<bool> {
        let mut tested = self
            .iterations
            .iter()
            .flat_map(|iteration| &iteration.tested);
        tested
            .rfind(|tested| tested.node == node)
            .map(|tested| tested.accepted)
    }

    pub(super) fn end(&mut self, ending: Ending, event: &Event) {
        for call in self.calls.iter_mut().filter(|call| call.result().is_none()) {
            let cause = match call.attempts {
                0 => "The run stopped before this call was made.",
                _ => {
                    "This call was tried without a result, and the run stopped before it could be tried again."
                }
            };
            call.fail(Failure::Declined, cause, event.at);
        }
        (self.ending, self.ended_seq, self.ended_at) = (Some(ending), event.seq, event.at);
    }

    /// The key of its result in `results`.
    pub fn name(&self) -> &str {
        self.node
            .stage
            .as_ref()
            .map_or(&self.node.worker, |stage| &stage.name)
    }

    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.calls.get((id as usize).checked_sub(1)?)
    }

    pub fn calls_of(&self, step: &Step) -> &[Call] {
        &self.calls[step.calls.clone()]
    }

    pub fn step_of(&self, call: &Call) -> Option<&Step> {
        self.steps
            .iter()
            .rfind(|step| step.calls.contains(&(call.id as usize - 1)))
    }

    pub fn goal_met(&self) -> bool {
        self.steps
            .iter()
            .any(|step| step.finding == Some(Finding::GoalMet))
    }

    pub fn ended_as(&self, status: Status) -> bool {
        self.ending
            .as_ref()
            .is_some_and(|ending| ending.status == status)
    }

    /// What it produced, if it succeeded: its `output`, or else its answer.
    pub fn result(&self) -> Option<Value> {
        let ending = self
            .ending
            .as_ref()
            .filter(|ending| ending.status == Status::Done)?;
        ending
            .output
            .clone()
            .or_else(|| ending.answer.clone().map(Value::from))
    }

    pub(super) fn apply(&mut self, event: &Event, active_ms: Millis) {
        self.usage += event.payload.usage();
        match &event.payload {
            Payload::TaskStarted {} => {
                (self.started, self.active_ms) = (true, active_ms..active_ms)
            }
            Payload::TaskRestarted { .. } => self.restarts += 1,
            Payload::TaskStalled { reason, error } => {
                self.stalled = Some(Ending::fault(Status::Failed, reason, error))
            }
            Payload::TaskFinished(ending) => {
                self.end(ending.clone(), event);
                self.active_ms.end = active_ms;
            }
            Payload::Recalled(recall) => self.recall = Some(recall.clone()),
            Payload::DepthChosen { depth, .. } => self.depth = Some(*depth),
            Payload::ContextFolded { .. } => self.overflows += 1,
            Payload::ModelRetried { .. } => self.model_retries += 1,
            Payload::Iterated(iteration) => {
                self.iterations.push(Iteration::clone(iteration));
                self.iterated_seq = event.seq;
            }
            Payload::Reflected { reflection, .. } => self.reflection.clone_from(reflection),
            Payload::Learned { .. } => self.learned = true,
            Payload::ModelReplied { reply, .. } => {
                let first = self.calls.len();
                self.calls.extend(
                    reply
                        .calls
                        .iter()
                        .zip(first as CallId + 1..)
                        .map(|(call, id)| Call::new(id, call)),
                );
                self.steps.push(Step {
                    reply: reply.clone(),
                    calls: first..self.calls.len(),
                    judged: None,
                    finding: None,
                });
            }
            Payload::AnswerJudged { missing, .. } => {
                if let Some(step) = self.steps.last_mut() {
                    step.judged = Some(missing.clone().map_or(Ok(()), Err));
                }
            }
            Payload::StepVerified(finding) => {
                if let Some(step) = self.steps.last_mut() {
                    step.finding = Some(finding.clone());
                }
            }
            Payload::CallChecked { call, .. }
            | Payload::CallStarted { call }
            | Payload::CallRetried { call, .. }
            | Payload::CallUnknown { call, .. }
            | Payload::CallFinished { call, .. } => {
                if let Some(call) = (*call as usize)
                    .checked_sub(1)
                    .and_then(|index| self.calls.get_mut(index))
                {
                    call.apply(event);
                }
            }
            Payload::ItemDecided { item, ruling } => {
                if let Choice::Answered { answer } = &ruling.choice {
                    self.ending = Some(Ending::answered(Status::Done, answer).because("resolved"));
                } else if let Some(call) = self
                    .calls
                    .iter_mut()
                    .find(|call| call.item() == Some(*item))
                {
                    call.apply(event);
                }
            }
            Payload::RunAccepted(_)
            | Payload::RunStarted { .. }
            | Payload::PlanRevised { .. }
            | Payload::TakenOver { .. }
            | Payload::RunStopping(_)
            | Payload::RunSettled(_) => {}
        }
    }
}
