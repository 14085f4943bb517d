//! A run's state in the shapes that callers see.

use serde_json::Value;

use super::{Call, CallStage, OpenItem, RunState, TaskState};
use crate::id::ItemId;
use crate::journal::outcome::{
    Action, AuditEntry, CallSummary, Hypothesis, InboxItem, Outcome, Status, Task, WriteStatus,
};
use crate::topology::Approver;
use crate::{text, time};

const SUMMARY_CHARS: usize = 300;

impl RunState {
    pub fn outcome(&self) -> Outcome {
        let settled = self.settled.as_ref();
        let made = self
            .calls()
            .filter(|(_, call)| call.is_write() && call.succeeded());
        let actions = made.map(|(task, call)| Action {
            worker: task.node.worker.clone(),
            tool: call.tool.clone(),
            args: call.args().clone(),
            result: result_of(call),
        });
        Outcome {
            run: self.id.to_string(),
            status: self.status(),
            reason: settled.and_then(|ending| ending.reason.clone()),
            answer: settled.and_then(|ending| ending.answer.clone()),
            error: settled.and_then(|ending| ending.error.clone()),
            actions: actions.collect(),
            pending: self
                .open_items()
                .into_iter()
                .map(|item| self.inbox_item(item))
                .collect(),
            usage: self.usage,
        }
    }

    pub fn inbox_item(&self, item: OpenItem<'_>) -> InboxItem {
        let OpenItem {
            seq,
            kind,
            task,
            call,
            expires_at,
        } = item;
        let (why, approver, at) = match call.map(|call| &call.stage) {
            Some(CallStage::Held { hold, at, .. }) => (hold.why.clone(), hold.approver, *at),
            Some(CallStage::Unknown { error, at, .. }) => (error.clone(), Approver::Operator, *at),
            _ => {
                let why = task.ending.as_ref().and_then(|ending| ending.error.clone());
                (why.unwrap_or_default(), Approver::Operator, task.ended_at)
            }
        };
        InboxItem {
            id: ItemId {
                run: self.id.clone(),
                seq,
            }
            .to_string(),
            run: self.id.to_string(),
            kind,
            worker: task.node.worker.clone(),
            tool: call.map(|call| call.tool.clone()),
            args: call.map(|call| call.args().clone()),
            why,
            approver,
            input: self.arrival.input.clone(),
            conversation: self.arrival.conversation.clone().map(String::from),
            context: self.context(),
            tried: self
                .calls_for(task)
                .filter(|call| call.result().is_some())
                .map(summary)
                .collect(),
            opened_at: time::to_system(at),
            expires_at: expires_at.map(time::to_system),
        }
    }

    pub fn tree(&self) -> Vec<Task> {
        let view = |task: &TaskState| Task {
            id: task.node.id,
            parent: task.node.parent.map(|(parent, _)| parent),
            plan_version: task.plan_version,
            name: task.name().to_owned(),
            text: task.node.text.clone(),
            status: match task.ending.as_ref().or(task.stalled.as_ref()) {
                Some(ending) => ending.status,
                None if task.held_back => Status::Queued,
                None if self.settled.is_some()
                    || task.calls.iter().any(|call| call.item().is_some()) =>
                {
                    Status::Waiting
                }
                None if task.started => Status::Running,
                None => Status::Queued,
            },
            calls: task
                .calls
                .iter()
                .filter(|call| !call.delegated)
                .map(summary)
                .collect(),
            hypothesis: task.node.hypothesis.as_ref().map(|own| Hypothesis {
                premise: own.premise.clone(),
                expected: own.expected.clone(),
                cites: own.cites,
                key: own.key,
                accepted: task
                    .node
                    .parent
                    .and_then(|(parent, _)| self.task(parent)?.accepted(task.node.id)),
            }),
        };
        self.tasks.iter().map(view).collect()
    }

    pub fn audit(&self) -> Vec<AuditEntry> {
        let entry = |(task, call): (&TaskState, &Call)| {
            let at = call
                .first_sent_at
                .or(call.drafted_at)
                .filter(|_| call.is_write())?;
            let reply = &task.step_of(call)?.reply;
            let status = match &call.stage {
                CallStage::Settled(_) if call.succeeded() => WriteStatus::Applied,
                CallStage::Settled(_) if call.attempts > 0 => WriteStatus::Failed,
                CallStage::Settled(_) => WriteStatus::NotSent,
                CallStage::Sent | CallStage::Unknown { .. } => WriteStatus::Unknown,
                _ if call.round.uncertain => WriteStatus::Unknown,
                _ => WriteStatus::Pending,
            };
            Some(AuditEntry {
                at: time::to_system(at),
                run: self.id.to_string(),
                context: self.context(),
                worker: task.node.worker.clone(),
                tool: call.tool.clone(),
                args: call.args().clone(),
                status,
                result: result_of(call),
                attempts: call.attempts,
                duration_ms: call.duration_ms.unsigned_abs(),
                reasoning: format!("{}\n{}", reply.reasoning, reply.text)
                    .trim()
                    .to_owned(),
                approved_by: call.approved_by.clone(),
                decided_by: call.decided_by.clone(),
                proposed_args: call.before_edit().cloned(),
            })
        };
        self.calls().filter_map(entry).collect()
    }
}

fn result_of(call: &Call) -> Value {
    call.result()
        .map_or(Value::Null, |result| result.value.to_value())
}

fn summary(call: &Call) -> CallSummary {
    CallSummary {
        tool: call.tool.clone(),
        args: call.args().clone(),
        ok: call.result().map(|result| result.failure.is_none()),
        excerpt: call
            .result()
            .map(|result| text::head(result.value.text(), SUMMARY_CHARS).to_owned()),
    }
}
