//! What a worker may know of a run.
//!
//! A [`Ledger`] holds the transcripts of every task. A worker is never given one. It gets a
//! [`TaskView`], whose fields are private, so the methods in this file are the whole list of what
//! a worker can learn:
//!
//! - The request, and a few facts about the run.
//! - Its own task in full, with that task's principal and probes.
//! - Of a task that it follows or planned, how the plan states it and how it ended: a
//!   [`RelatedTask`].
//! - Of an earlier turn, the message, the answer and the worker's own tasks: an [`EarlierTurn`].
//! - The drafts that it may withdraw.
//!
//! No method leads back to the ledger. For the same reason the types that hold a part of it do not
//! implement `Debug`.

use indexmap::IndexMap;
use serde_json::Value;

use super::call::Call;
use super::findings::Premise;
use super::ledger::Ledger;
use super::run::{OpenDraft, RunState};
use super::task::TaskState;
use crate::id::{ItemId, RunId, Seq, TaskId};
use crate::journal::event::{CallResult, Ending, Node};
use crate::journal::thought::Tested;
use crate::journal::watch::Watch;
use crate::json::Object;
use crate::model::message::ModelRequest;
use crate::privacy::StandIns;
use crate::time::Millis;
use crate::topology::choices::Choices;
use crate::topology::reads::Reads;
use crate::topology::rule::Rule;
use crate::topology::{COORDINATOR, Depth, Privacy, Zone};

/// One task, and as much of its run and conversation as its worker needs.
#[derive(Clone, Copy)]
pub struct TaskView<'a> {
    ledger: &'a Ledger,
    task: &'a TaskState,
}

impl<'a> TaskView<'a> {
    /// The view of one of the tasks of the ledger's run.
    pub fn new(ledger: &'a Ledger, task: &'a TaskState) -> Self {
        Self { ledger, task }
    }

    /// The task itself, with its steps and calls.
    pub fn task(self) -> &'a TaskState {
        self.task
    }

    /// For a probe, the view of the Ralph task that planned it. For any other task, this view.
    pub fn principal(self) -> Self {
        Self::new(self.ledger, self.ledger.run.principal(self.task))
    }

    /// The calls of the task and of its probes, which are all that the worker did for it.
    pub fn calls(self) -> impl Iterator<Item = &'a Call> {
        self.ledger.run.calls_for(self.task)
    }

    /// Whether the worker's `done_when` holds. A rule that cannot be evaluated does not.
    ///
    /// The rule is evaluated here because its variables reach further than the view does.
    pub fn is_done(self, done_when: &Rule, now: Millis) -> bool {
        let facts = self.ledger.facts(now).in_task(self.task).own_calls_only();
        done_when.holds(&facts) == Ok(true)
    }

    /// Whether a rule or template reads this variable, itself or by way of `[define]`.
    pub fn reads(self, expression: &impl AsRef<Reads>, variable: &str) -> bool {
        let reads = expression.as_ref().through(&self.ledger.definitions);
        reads.variables.contains(variable)
    }

    /// What the `choices` of the worker or of one of its tools come to in this task.
    pub fn choices(self, rules: &IndexMap<String, Rule>, now: Millis) -> Result<Choices, String> {
        Choices::of(rules, &self.ledger.facts(now).in_task(self.task))
    }

    /// The tasks that this one comes after, and whose results it is shown.
    pub fn followed(self) -> impl Iterator<Item = RelatedTask<'a>> {
        let node = &self.task.node;
        let ids = node.sees.as_ref().unwrap_or(&node.after).iter();
        ids.filter_map(move |id| self.related(*id))
    }

    /// For a node of a Ralph plan, the node whose observation called for it.
    pub fn cited(self) -> Option<RelatedTask<'a>> {
        self.related(self.task.node.hypothesis.as_ref()?.cites?)
    }

    /// For a Ralph task, the nodes of its plan, in every version.
    pub fn planned(self) -> impl Iterator<Item = RelatedTask<'a>> {
        let nodes = self.ledger.run.nodes_of(self.task);
        nodes.map(move |task| RelatedTask::new(task, self.worker()))
    }

    /// For a Ralph task, its premises as they stand.
    pub fn premises(self) -> Vec<Premise<'a>> {
        self.ledger.run.premises(self.task)
    }

    /// What the earlier runs of its standing goal have handed on, if it is to watch one. That is
    /// left to the task that planned it, if it is a node of a Ralph plan.
    pub fn watch(self) -> Option<&'a Watch> {
        if self.task.node.hypothesis.is_some() {
            return None;
        }
        self.ledger.run.arrival.watch.as_deref()
    }

    /// The time that the run has spent under way, which counts against its deadline.
    pub fn run_ms(self) -> Millis {
        self.ledger.run.active_ms
    }

    /// The message that started the run.
    pub fn message(self) -> CustomerMessage<'a> {
        CustomerMessage::of(&self.ledger.run)
    }

    /// The turns that a host which keeps the history itself sent with the request, oldest first.
    pub fn given_history(self) -> impl ExactSizeIterator<Item = GivenTurn<'a>> {
        let turns = self.ledger.run.arrival.history.iter();
        turns.map(|(message, answer)| GivenTurn { message, answer })
    }

    /// The depth that the request asks for, if it names one.
    pub fn requested_depth(self) -> Option<Depth> {
        self.ledger.run.arrival.depth
    }

    /// The runs of the conversation that arrived before this one, oldest first.
    pub fn earlier_turns(self) -> impl ExactSizeIterator<Item = EarlierTurn<'a>> {
        let worker = self.worker();
        let runs = self.ledger.earlier.iter();
        runs.map(move |run| EarlierTurn { run, worker })
    }

    /// The drafts of earlier turns that still wait for approval, and that this worker may withdraw.
    /// A worker may withdraw its own, and the coordinator may withdraw any.
    pub fn withdrawable_drafts(self) -> Vec<Draft<'a>> {
        self.drafts_of(&self.ledger.earlier)
    }

    /// The same, of the turns that are too far back to be shown to a model.
    pub fn older_drafts(self) -> Vec<Draft<'a>> {
        self.drafts_of(&self.ledger.beyond_history)
    }

    fn drafts_of(self, runs: &'a [RunState]) -> Vec<Draft<'a>> {
        let worker = self.worker();
        let mut drafts = Vec::new();
        for run in runs {
            for OpenDraft { item, task, call } in run.drafts() {
                if worker == COORDINATOR || task.node.worker == worker {
                    drafts.push(Draft {
                        id: item,
                        tool: &call.tool,
                        proposed: call.proposed.as_deref().ok(),
                    });
                }
            }
        }
        drafts
    }

    /// The time zone that the run goes by.
    pub fn timezone(self) -> Zone {
        self.ledger.locale.timezone
    }

    /// The id of the run.
    pub fn run_id(self) -> &'a RunId {
        &self.ledger.run.id
    }

    /// The id of the run's conversation, if it has one.
    pub fn conversation(self) -> Option<&'a str> {
        let conversation = self.ledger.run.arrival.conversation.as_ref()?;
        Some(conversation.as_str())
    }

    /// The run's context: the host's facts, and those that tools have added.
    pub fn context(self) -> Object {
        self.ledger.run.context()
    }

    /// Whether the conversation has seen text that an outsider wrote.
    pub fn is_tainted(self) -> bool {
        self.ledger.run.gathered.tainted
    }

    /// The conversation's values that must be masked.
    ///
    /// They are collected from every task's results, since a template may have put one into this
    /// task's text. The worker learns none from that: it can only have them replaced.
    pub fn stand_ins(self, privacy: &Privacy) -> StandIns {
        self.ledger.stand_ins(privacy)
    }

    /// Whether the run was cancelled.
    pub fn is_cancelled(self) -> bool {
        self.ledger.run.cancelled()
    }

    /// The tokens that all tasks of the run have used, since they share one budget.
    pub fn run_tokens(self) -> u64 {
        self.ledger.run.usage.tokens()
    }

    /// When the run's latest event happened.
    pub fn last_event_at(self) -> Millis {
        self.ledger.run.last_at
    }

    /// Marks a request to a model as this task's.
    pub fn label(self, mut request: ModelRequest) -> ModelRequest {
        request.conversation = self.conversation().map(String::from);
        request.run = Some(self.run_id().to_string());
        request.task = Some(self.task.node.id);
        request.worker = Some(self.worker().to_owned());
        request
    }

    fn worker(self) -> &'a str {
        &self.task.node.worker
    }

    /// This is private so that a worker cannot ask for a task by its number.
    fn related(self, id: TaskId) -> Option<RelatedTask<'a>> {
        let task = self.ledger.run.task(id)?;
        Some(RelatedTask::new(task, self.worker()))
    }
}

/// A task that the viewer follows or planned. Unless it is the viewer's own probe, its steps,
/// calls and reasoning stay hidden.
#[derive(Clone, Copy)]
pub struct RelatedTask<'a> {
    task: &'a TaskState,
    is_own_probe: bool,
}

impl<'a> RelatedTask<'a> {
    fn new(task: &'a TaskState, viewer: &str) -> Self {
        Self {
            task,
            is_own_probe: task.node.probe && task.node.worker == viewer,
        }
    }

    /// Its entry in the plan.
    pub fn node(self) -> &'a Node {
        &self.task.node
    }

    /// The name of its stage, or else of its worker.
    pub fn name(self) -> &'a str {
        self.task.name()
    }

    /// How it ended, if it has.
    pub fn ending(self) -> Option<&'a Ending> {
        self.task.ending.as_ref()
    }

    /// The event that ended it. Until it ends, this is the event that planned it.
    pub fn ended_seq(self) -> Seq {
        self.task.ended_seq
    }

    /// What it produced, if it succeeded.
    pub fn result(self) -> Option<Value> {
        self.task.result()
    }

    /// The result of its stage's own call, if that succeeded. Its arguments stay hidden.
    pub fn call_result(self) -> Option<&'a CallResult> {
        let call = self.task.stage_call().filter(|call| call.succeeded())?;
        call.result().map(|result| &**result)
    }

    /// The whole task, if it is a probe that the viewer's worker carried out itself.
    pub fn own_probe(self) -> Option<&'a TaskState> {
        if self.is_own_probe {
            Some(self.task)
        } else {
            None
        }
    }
}

/// An earlier run of the conversation, without the work of other workers.
#[derive(Clone, Copy)]
pub struct EarlierTurn<'a> {
    run: &'a RunState,
    worker: &'a str,
}

impl<'a> EarlierTurn<'a> {
    /// The id of its run.
    pub fn run_id(self) -> &'a RunId {
        &self.run.id
    }

    /// The message that started it.
    pub fn message(self) -> CustomerMessage<'a> {
        CustomerMessage::of(self.run)
    }

    /// What the customer was told, if anything.
    pub fn answer(self) -> Option<&'a str> {
        self.run.settled.as_ref()?.answer.as_deref()
    }

    /// The tasks that the model of the viewer's worker had in it.
    pub fn own_tasks(self) -> impl Iterator<Item = &'a TaskState> {
        let tasks = self.run.tasks.iter();
        tasks.filter(move |task| task.node.worker == self.worker && !task.node.is_a_stages_call())
    }

    /// The nodes that the viewer's worker planned in it, each with its latest verdict.
    pub fn planned(self) -> Vec<(RelatedTask<'a>, Option<&'a Tested>)> {
        let mut nodes = Vec::new();
        for task in self.own_tasks() {
            for node in self.run.nodes_of(task) {
                nodes.push((
                    RelatedTask::new(node, self.worker),
                    task.tested(node.node.id),
                ));
            }
        }
        nodes
    }
}

/// The message that started a run.
#[derive(Debug, Clone, Copy)]
pub struct CustomerMessage<'a> {
    /// What was written.
    pub text: &'a str,
    /// The host could not verify who sent it.
    pub is_untrusted: bool,
    /// The customer wrote nothing: the run records what a person on the team wrote to them.
    pub is_staff_reply: bool,
    /// How many photos came with it.
    pub photos: usize,
}

impl<'a> CustomerMessage<'a> {
    fn of(run: &'a RunState) -> Self {
        Self {
            text: &run.arrival.input,
            is_untrusted: run.arrival.untrusted,
            is_staff_reply: run.arrival.reply.is_some(),
            photos: run.arrival.photos.len(),
        }
    }
}

/// A turn of the history that came with the request.
#[derive(Debug, Clone, Copy)]
pub struct GivenTurn<'a> {
    /// What the customer wrote.
    pub message: &'a str,
    /// What they were told.
    pub answer: &'a str,
}

/// A write of an earlier turn that waits for approval.
#[derive(Debug, Clone)]
pub struct Draft<'a> {
    /// Its inbox item.
    pub id: ItemId,
    /// The tool that it would call.
    pub tool: &'a str,
    /// The arguments as the model wrote them, so without the bound ones.
    pub proposed: Option<&'a Value>,
}

#[cfg(test)]
mod tests;
