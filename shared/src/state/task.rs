use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::Call;
use crate::event::{Choice, Ending, Event, Failure, Finding, Node, Payload};
use crate::id::{CallId, Seq};
use crate::message::ModelReply;
use crate::outcome::Status;
use crate::time::Millis;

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
        }
    }

    /// The key of its result in `results`.
    pub fn name(&self) -> &str {
        self.node.stage.as_ref().map_or(&self.node.worker, |stage| &stage.name)
    }

    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.calls.get((id as usize).checked_sub(1)?)
    }

    pub fn calls_of(&self, step: &Step) -> &[Call] {
        &self.calls[step.calls.clone()]
    }

    pub fn step_of(&self, call: &Call) -> Option<&Step> {
        self.steps.iter().rfind(|step| step.calls.contains(&(call.id as usize - 1)))
    }

    pub fn goal_met(&self) -> bool {
        self.steps.iter().any(|step| step.finding == Some(Finding::GoalMet))
    }

    pub fn ended_as(&self, status: Status) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.status == status)
    }

    /// What it produced, if it succeeded: its `output`, or else its answer.
    pub fn result(&self) -> Option<Value> {
        let ending = self.ending.as_ref().filter(|ending| ending.status == Status::Done)?;
        ending.output.clone().or_else(|| ending.answer.clone().map(Value::from))
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match &event.payload {
            Payload::TaskStarted {} => self.started = true,
            Payload::TaskRestarted { .. } => self.restarts += 1,
            Payload::TaskStalled { reason, error } => self.stalled = Some(Ending::fault(Status::Failed, reason, error)),
            Payload::TaskFinished(ending) => {
                for call in self.calls.iter_mut().filter(|call| call.result().is_none()) {
                    call.fail(Failure::Declined, "The run stopped before this call was made.", event.at);
                }
                (self.ending, self.ended_seq, self.ended_at) = (Some(ending.clone()), event.seq, event.at);
            }
            Payload::ModelReplied { reply, .. } => {
                let first = self.calls.len();
                self.calls.extend(reply.calls.iter().zip(first as CallId + 1..).map(|(call, id)| Call::new(id, call)));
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
                if let Some(call) = (*call as usize).checked_sub(1).and_then(|index| self.calls.get_mut(index)) {
                    call.apply(event);
                }
            }
            Payload::ItemDecided { item, ruling } => {
                if let Choice::Answered { answer } = &ruling.choice {
                    self.ending = Some(Ending::answered(Status::Done, answer).because("resolved"));
                } else if let Some(call) = self.calls.iter_mut().find(|call| call.item() == Some(*item)) {
                    call.apply(event);
                }
            }
            Payload::ModelRetried { .. }
            | Payload::RunAccepted(_)
            | Payload::RunStarted { .. }
            | Payload::PlanRevised { .. }
            | Payload::RunStopping(_)
            | Payload::RunSettled(_) => {}
        }
    }
}
