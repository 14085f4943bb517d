//! The audit, which lists every write that was sent or drafted and what became of it.

use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, IntoStaticStr};

use crate::time;

/// What became of a write.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, IntoStaticStr,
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
    /// Its tool reported an error, but may have made the change first.
    Doubtful,
}

impl WriteStatus {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// One write that was sent or drafted, for the audit.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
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
    /// Who approved the draft. Where both the customer and an operator did, it is the operator.
    pub approved_by: Option<String>,
    /// Who rejected it, or said what became of it.
    pub decided_by: Option<String>,
    /// The arguments as the model proposed them, if a person edited them.
    pub proposed_args: Option<Value>,
    /// Everyone who said yes to the draft, in order.
    pub agreed_by: Vec<String>,
}
