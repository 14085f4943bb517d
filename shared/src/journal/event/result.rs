//! The result of a call, whether a tool gave it or the runtime did.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::journal::compact::Compact;
use crate::journal::defaults::is_default;
use crate::json::Object;
use crate::topology::Untrusted;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallResult {
    pub value: Compact,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    /// The parts of `value` that outsiders wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub untrusted: Untrusted,
    /// Context that the call added.
    #[serde(skip_serializing_if = "is_default")]
    pub sets: Object,
}

impl CallResult {
    pub fn ok(value: impl Into<Value>) -> Self {
        Self {
            value: value.into().into(),
            ..Self::default()
        }
    }

    pub fn failed(failure: Failure, value: impl Into<Value>) -> Self {
        Self {
            failure: Some(failure),
            ..Self::ok(value)
        }
    }
}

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
