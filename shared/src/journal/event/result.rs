//! The result of a call, whether a tool gave it or the runtime did.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::journal::compact::Compact;
use crate::journal::defaults::is_default;
use crate::json::Object;
use crate::topology::Untrusted;

/// What a call came to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallResult {
    /// What the tool returned, or what the model is told of the failure.
    pub value: Compact,
    /// How the call failed. It is `None` if the call succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    /// Whether `value` is only the start of what the tool had, because that was over a limit.
    #[serde(skip_serializing_if = "is_default")]
    pub cut: bool,
    /// Whether `value` is made only of what the call itself said, as the rows of a query that reads
    /// no table are. It is then no source for an answer.
    #[serde(skip_serializing_if = "is_default")]
    pub echo: bool,
    /// Whether it is a write that has reported a failure, but may have taken effect all the same.
    #[serde(skip_serializing_if = "is_default")]
    pub doubtful: bool,
    /// The parts of `value` that outsiders wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub untrusted: Untrusted,
    /// Context that the call added.
    #[serde(skip_serializing_if = "is_default")]
    pub sets: Object,
}

impl CallResult {
    /// The result of a call that succeeded.
    pub fn ok(value: impl Into<Value>) -> Self {
        Self {
            value: value.into().into(),
            ..Self::default()
        }
    }

    /// The result of a call that failed, with what the model is told.
    pub fn failed(failure: Failure, value: impl Into<Value>) -> Self {
        Self {
            failure: Some(failure),
            ..Self::ok(value)
        }
    }
}

/// The ways in which a call can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// The gate did not let it run.
    Refused,
    /// A person said no, or nobody said yes in time.
    Declined,
    /// The tool said no, and the model may try something else.
    Rejected,
    /// The tool does not work, and a person must take over.
    Broken,
}
