//! The outcome of a run, which is the reply to a request.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::evidence::Evidence;
use super::inbox::InboxItem;
use super::status::Status;
use crate::article::Source;
use crate::exhibit::Exhibit;
use crate::json::Object;
use crate::model::message::Usage;

/// What a run came to, or has come to so far.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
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
    /// The help articles that the answer rests on.
    pub sources: Vec<Source>,
    /// What the Ralph loop tested, and the results that the answer rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
    /// The tables and charts that go with the answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exhibits: Vec<Exhibit>,
    /// What went wrong and what to do about it, for the team and not for the customer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The writes that were really made, from the journal.
    pub actions: Vec<Action>,
    /// What waits for a person.
    pub pending: Vec<InboxItem>,
    /// The tokens of all its model calls.
    pub usage: Usage,
    /// The JSON answers of its tasks, by the name of their stage or worker.
    #[serde(skip)]
    pub(crate) outputs: Object,
}

/// A write that was made.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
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
