//! A run's state in the shapes that callers see: its outcome, inbox items, task tree and audit.
//!
//! Only here and in `findings` do a type's methods stand outside its own file. They only read a
//! [`RunState`], and keeping them here keeps the public shapes out of the fold.

use serde_json::Value;

use super::call::{Call, CallStage};
use super::run::{OpenItem, RunState};
use super::task::TaskState;
use crate::journal::event::verdict::Hold;
use crate::journal::outcome::audit::{AuditEntry, WriteStatus};
use crate::journal::outcome::evidence::Standing;
use crate::journal::outcome::inbox::{InboxItem, ItemKind, Undelivered};
use crate::journal::outcome::run::{Action, Outcome};
use crate::journal::outcome::status::Status;
use crate::journal::outcome::tree::{CallSummary, Hypothesis, Task};
use crate::journal::thought::Tested;
use crate::time::Millis;
use crate::topology::Approver;
use crate::{text, time};

/// How much of a result a [`CallSummary`] shows.
const EXCERPT_CHARS: usize = 300;

impl RunState {
    /// What the run came to, or has come to so far.
    pub fn outcome(&self) -> Outcome {
        let settled = self.settled.as_ref();
        let open_items = self.open_items().into_iter();
        Outcome {
            run: self.id.to_string(),
            status: self.status(),
            reason: settled.and_then(|ending| ending.reason.clone()),
            answer: settled.and_then(|ending| ending.answer.clone()),
            sources: settled.map_or_else(Vec::new, |ending| ending.sources.clone()),
            evidence: self.evidence(),
            exhibits: self.exhibits(),
            error: settled.and_then(|ending| ending.error.clone()),
            actions: actions(self),
            pending: open_items.map(|item| self.inbox_item(item)).collect(),
            usage: self.usage,
            outputs: self.by_task_name(TaskState::output),
        }
    }

    /// One of the run's open items, with all that a person needs in order to decide it.
    pub fn inbox_item(&self, item: OpenItem<'_>) -> InboxItem {
        let id = self.item_id(item.seq);
        let opening = Opening::of(item);
        let hold = match item.call.map(|call| &call.stage) {
            Some(CallStage::Held { hold, .. }) => hold.clone(),
            _ => Hold::default(),
        };
        let mut tried: Vec<CallSummary> = Vec::new();
        for call in self.calls_for(item.task).flat_map(Call::with_lookups) {
            let line = summary(call);
            // A fact is looked up again after each yes, which is no news unless it has changed.
            let previous = tried
                .iter()
                .rfind(|earlier| earlier.tool == line.tool && earlier.args == line.args);
            let is_a_repeat = call.purpose.is_some() && previous == Some(&line);
            if call.result().is_some() && !is_a_repeat {
                tried.push(line);
            }
        }
        InboxItem {
            id: id.to_string(),
            run: self.id.to_string(),
            kind: item.kind,
            worker: item.task.node.worker.clone(),
            tool: item.call.map(|call| call.tool.clone()),
            args: item.call.map(|call| call.args().clone()),
            why: opening.why,
            approver: opening.approver,
            then: opening.then,
            agreed_by: item.call.map(agreed_by).unwrap_or_default(),
            approvers: hold.approvers,
            caps: hold.caps,
            switch: hold.switch.map(|switch| *switch),
            input: self.arrival.input.clone(),
            later_messages: Vec::new(),
            photos: self.photos(),
            undelivered: None,
            conversation: self.arrival.conversation.clone().map(String::from),
            context: self.context(),
            tried,
            opened_at: time::to_system(opening.at),
            expires_at: item.expires_at.map(time::to_system),
        }
    }

    /// The inbox item for a message about this run that has failed for good.
    pub fn undelivered_item(
        &self,
        id: String,
        message: Undelivered,
        why: String,
        at: Millis,
    ) -> InboxItem {
        InboxItem {
            id,
            run: self.id.to_string(),
            kind: ItemKind::Undelivered,
            worker: String::new(),
            tool: None,
            args: None,
            why,
            approver: Approver::Operator,
            then: Vec::new(),
            agreed_by: Vec::new(),
            input: self.arrival.input.clone(),
            later_messages: Vec::new(),
            photos: Vec::new(),
            undelivered: Some(message),
            approvers: Vec::new(),
            caps: Vec::new(),
            switch: None,
            conversation: self.arrival.conversation.clone().map(String::from),
            context: self.context(),
            tried: Vec::new(),
            opened_at: time::to_system(at),
            expires_at: None,
        }
    }

    /// The run's tasks, in the order of their numbers.
    pub fn tree(&self) -> Vec<Task> {
        let tasks = self.tasks.iter();
        tasks.map(|task| tree_node(self, task)).collect()
    }

    /// The writes that the run sent or drafted, in the order in which they were proposed.
    pub fn audit(&self) -> Vec<AuditEntry> {
        self.calls()
            .filter_map(|(task, call)| audit_entry(self, task, call))
            .collect()
    }
}

/// The writes that took effect. A call that joined a write is left out, so none counts twice.
fn actions(run: &RunState) -> Vec<Action> {
    let mut actions = Vec::new();
    for (task, call) in run.calls() {
        if call.is_write() && call.succeeded() {
            actions.push(Action {
                worker: task.node.worker.clone(),
                tool: call.tool.clone(),
                args: call.args().clone(),
                result: result_or_null(call),
            });
        }
    }
    actions
}

/// Why, for whom and when an inbox item was opened.
struct Opening {
    why: String,
    approver: Approver,
    then: Vec<Approver>,
    at: Millis,
}

impl Opening {
    fn of(item: OpenItem<'_>) -> Self {
        match item.call.map(|call| &call.stage) {
            Some(CallStage::Held { hold, at, .. }) => Self {
                why: hold.why.clone(),
                approver: hold.approver,
                then: hold.then.clone(),
                at: *at,
            },
            Some(CallStage::Unknown { error, at, .. }) => Self {
                why: error.clone(),
                approver: Approver::Operator,
                then: Vec::new(),
                at: *at,
            },
            // No call waits, so the item is an escalation, which the task's ending opened.
            _ => {
                let ending = item.task.ending.as_ref();
                let error = ending.and_then(|ending| ending.error.clone());
                Self {
                    why: error.unwrap_or_default(),
                    approver: Approver::Operator,
                    then: Vec::new(),
                    at: item.task.ended_at,
                }
            }
        }
    }
}

fn tree_node(run: &RunState, task: &TaskState) -> Task {
    // A delegated call shows as a task of its own.
    let own_calls = task.calls.iter().filter(|call| !call.delegated);
    Task {
        id: task.node.id,
        parent: task.node.parent_task(),
        plan_version: task.plan_version,
        name: task.name().to_owned(),
        text: task.node.text.clone(),
        status: task_status(run, task),
        calls: own_calls
            .flat_map(Call::with_lookups)
            .map(summary)
            .collect(),
        hypothesis: hypothesis(run, task),
    }
}

fn task_status(run: &RunState, task: &TaskState) -> Status {
    if let Some(ending) = task.ending_or_stall() {
        return ending.status;
    }
    if task.held_back {
        return Status::Queued;
    }
    let has_open_item = task.calls.iter().any(|call| call.item().is_some());
    if has_open_item || run.settled.is_some() {
        Status::Waiting
    } else if task.started {
        Status::Running
    } else {
        Status::Queued
    }
}

/// What a node of a Ralph plan tests, with the verdict that its Ralph task has given.
fn hypothesis(run: &RunState, task: &TaskState) -> Option<Hypothesis> {
    let planned = task.node.hypothesis.as_ref()?;
    if planned.premise.is_empty() {
        return None;
    }
    let ralph_task = run.parent_of(task);
    let tested = ralph_task.and_then(|ralph_task| ralph_task.tested(task.node.id));
    Some(Hypothesis {
        premise: planned.premise.clone(),
        expected: planned.expected.clone(),
        cites: planned.cites,
        key: planned.key,
        accepted: ralph_task.and_then(|ralph_task| ralph_task.accepted(task.node.id)),
        standing: tested.map_or(Standing::Open, Tested::standing),
    })
}

/// The entry of a call, if it is a write that was sent or drafted.
fn audit_entry(run: &RunState, task: &TaskState, call: &Call) -> Option<AuditEntry> {
    if !call.is_write() {
        return None;
    }
    let at = call.first_sent_at.or(call.drafted_at)?;
    let reply = &task.step_of(call)?.reply;
    let reasoning = format!("{}\n{}", reply.reasoning, reply.text);
    Some(AuditEntry {
        at: time::to_system(at),
        run: run.id.to_string(),
        context: run.context(),
        worker: task.node.worker.clone(),
        tool: call.tool.clone(),
        args: call.args().clone(),
        status: write_status(call),
        result: result_or_null(call),
        attempts: call.attempts,
        duration_ms: call.duration_ms.unsigned_abs(),
        reasoning: reasoning.trim().to_owned(),
        approved_by: approver_of(call),
        agreed_by: agreed_by(call),
        decided_by: call.decided_by.clone(),
        proposed_args: call.before_edit().cloned(),
    })
}

/// Who answers for a call that was approved: the last operator to agree, or else the customer.
fn approver_of(call: &Call) -> Option<String> {
    let latest = call.approved_by.as_ref()?;
    let mut agreements = call.agreements.iter();
    match agreements.rfind(|yes| yes.role == Approver::Operator) {
        Some(operators) => Some(operators.by.clone()),
        None => Some(latest.clone()),
    }
}

fn agreed_by(call: &Call) -> Vec<String> {
    call.agreements.iter().map(|yes| yes.by.clone()).collect()
}

fn write_status(call: &Call) -> WriteStatus {
    match &call.stage {
        CallStage::Settled(_) if call.succeeded() => WriteStatus::Applied,
        CallStage::Settled(_) if call.is_doubtful() => WriteStatus::Doubtful,
        CallStage::Settled(_) if call.attempts > 0 => WriteStatus::Failed,
        CallStage::Settled(_) => WriteStatus::NotSent,
        CallStage::Sent | CallStage::Unknown { .. } => WriteStatus::Unknown,
        // It waits for its next attempt, but an earlier one may have been applied.
        _ if call.round.uncertain => WriteStatus::Unknown,
        _ => WriteStatus::Pending,
    }
}

fn result_or_null(call: &Call) -> Value {
    match call.result() {
        Some(result) => result.value.to_value(),
        None => Value::Null,
    }
}

fn summary(call: &Call) -> CallSummary {
    let result = call.result();
    CallSummary {
        tool: call.tool.clone(),
        args: call.args().clone(),
        ok: result.map(|result| result.failure.is_none()),
        excerpt: result.map(|result| text::head(result.value.text(), EXCERPT_CHARS).to_owned()),
    }
}
