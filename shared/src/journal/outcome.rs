//! What a run comes to, as callers see it.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::message::Usage;
use crate::time;
use crate::topology::Approver;

/// Where a run or one of its tasks stands.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Accepted, and waiting for its turn.
    Queued,
    /// Under way, or interrupted and not yet resumed.
    Running,
    /// Answered.
    Done,
    /// The answer is a question to the customer.
    NeedsInput,
    /// A person must decide an inbox item before it goes on.
    Waiting,
    /// Handed over to a person.
    Escalated,
    /// It could not go on.
    Failed,
    /// It stopped at a limit, or could not show that the work was done.
    Incomplete,
    /// Cancelled. For a task, also: not started because one before it did not succeed.
    Cancelled,
    /// For a task only: its `when` did not hold.
    Skipped,
    /// For a task only: a later version of the plan dropped it.
    Aborted,
    /// For a run only: its content was erased at a customer's request.
    Erased,
}

impl Status {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// How a topology splits requests.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Split {
    /// Each goes straight to the only worker.
    Direct,
    /// By the stages that it declares.
    Pipeline,
    /// As the coordinator's model plans.
    Planned,
}

impl Split {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A part of one step of a worker's loop.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// The model is asked.
    Plan,
    /// Its calls go through the gate, and are sent.
    Act,
    /// Their replies come in.
    Observe,
    /// The task ends, or goes on.
    Verify,
}

impl Phase {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What the gate made of a call.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It may run.
    Allowed,
    /// It waits for a person.
    Held,
    /// It does not run, and the model is told why.
    Refused,
    /// It gets the result of the same write, made earlier.
    Joined,
    /// It becomes a worker's task.
    Delegated,
}

impl Verdict {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What a run came to, or has come to so far.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// The run's id.
    pub run: String,
    /// Where it stands.
    pub status: Status,
    /// Why, such as `max_steps`. The set of reasons may grow.
    pub reason: Option<String>,
    /// Text fit for the customer.
    pub answer: Option<String>,
    /// What went wrong and what to do about it, for the team and not for the customer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The writes that were really made, from the journal.
    pub actions: Vec<Action>,
    /// What waits for a person.
    pub pending: Vec<InboxItem>,
    /// The tokens of all its model calls.
    pub usage: Usage,
}

/// A write that was made.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Action {
    /// The worker that made it.
    pub worker: String,
    /// The tool.
    pub tool: String,
    /// The arguments as sent, bound ones included.
    pub args: Value,
    /// What the tool returned.
    pub result: Value,
}

/// What an inbox item asks of a person.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ItemKind {
    /// Approve or reject a drafted call.
    Approval,
    /// Find out whether a write happened.
    UnknownOutcome,
    /// Take a task over and answer the customer.
    Escalation,
}

impl ItemKind {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Something that waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct InboxItem {
    /// The id to decide it by.
    pub id: String,
    /// Its run.
    pub run: String,
    /// What it asks for.
    pub kind: ItemKind,
    /// The worker it came from.
    pub worker: String,
    /// The tool of the call concerned. An escalation has its last call's, if it made any.
    pub tool: Option<String>,
    /// That call's arguments.
    pub args: Option<Value>,
    /// Why it waits, with the error if there was one.
    pub why: String,
    /// Who may decide it.
    pub approver: Approver,
    /// The customer's request.
    pub input: String,
    /// The run's context.
    pub context: serde_json::Map<String, Value>,
    /// The run's conversation.
    pub conversation: Option<String>,
    /// What the worker tried, oldest first.
    pub tried: Vec<CallSummary>,
    /// When it was opened.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub opened_at: SystemTime,
    /// When it lapses, if it does.
    #[serde(serialize_with = "time::optional_rfc3339")]
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<SystemTime>,
}

/// One call in short.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct CallSummary {
    /// The tool.
    pub tool: String,
    /// The arguments.
    pub args: Value,
    /// Whether it succeeded; `None` while it has no result.
    pub ok: Option<bool>,
    /// The start of its result or error.
    pub excerpt: Option<String>,
}

/// One node of a run's task tree.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Task {
    /// Its number in the run, from 1.
    pub id: u32,
    /// The task that delegated it, if any.
    pub parent: Option<u32>,
    /// The version of the plan that added it.
    pub plan_version: u32,
    /// Its pipeline stage's name, or else its worker's.
    pub name: String,
    /// What it was asked to do, if that is not simply the request.
    pub text: Option<String>,
    /// Where it stands.
    pub status: Status,
    /// Its calls so far.
    pub calls: Vec<CallSummary>,
    /// What it tests, if it is a node of a Ralph plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hypothesis: Option<Hypothesis>,
}

/// What a node of a Ralph plan sets out to show. Its action is the task's `text`.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Hypothesis {
    /// What is supposed.
    pub premise: String,
    /// What the action should then observe.
    pub expected: String,
    /// The task whose observation called for it. Without one, the request did.
    pub cites: Option<u32>,
    /// The answer depends on it.
    pub key: bool,
    /// The verdict, once there is one.
    pub accepted: Option<bool>,
}

/// What became of a write.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WriteStatus {
    /// It took effect.
    Applied,
    /// It was sent, and did not take effect.
    Failed,
    /// It was sent, and nobody knows yet whether it took effect.
    Unknown,
    /// It waits for a person, or for its next attempt.
    Pending,
    /// It was drafted, and will never be sent.
    NotSent,
}

impl WriteStatus {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// One write that was sent or drafted, for the audit.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct AuditEntry {
    /// When it was first sent, or else drafted.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub at: SystemTime,
    /// Its run.
    pub run: String,
    /// The run's context.
    pub context: serde_json::Map<String, Value>,
    /// The worker.
    pub worker: String,
    /// The tool.
    pub tool: String,
    /// The arguments as sent.
    pub args: Value,
    /// What became of it.
    pub status: WriteStatus,
    /// The tool's result or error.
    pub result: Value,
    /// How often it was sent.
    pub attempts: u32,
    /// How long the last attempt took.
    pub duration_ms: u64,
    /// What the model thought and said in the reply that proposed it.
    pub reasoning: String,
    /// Who approved the draft.
    pub approved_by: Option<String>,
    /// Who rejected it, or said what became of it.
    pub decided_by: Option<String>,
    /// The arguments as the model proposed them, if a person edited them.
    pub proposed_args: Option<Value>,
}
