//! What the gate answers about a call.

use std::time::Duration;

use reach_shared::journal::event::{Ground, Verdict};
use reach_shared::json;
use reach_shared::time::{self, Millis};
use serde_json::{Value, json};

/// The gate's verdict on a call.
#[derive(Debug, PartialEq)]
pub struct Gated {
    /// The verdict to journal, unless another call holds the `once` key.
    pub verdict: Verdict,
    /// The key that the call must hold to go ahead. Only the store knows whether it is free.
    pub once: Option<OnceKey>,
}

impl From<Verdict> for Gated {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            once: None,
        }
    }
}

/// The key that only one write may hold at a time, across all runs and customers.
#[derive(Debug, PartialEq, Eq)]
pub struct OnceKey {
    /// A digest of the tool's name and the value of its `once.key`. Ids count as text in it, so
    /// the orders `42` and `"42"` have one key.
    pub key: String,
    /// The same digest of the value as it came. A store that an earlier release wrote holds its
    /// keys in this form. It equals `key` unless the value contains a whole number.
    pub key_as_given: String,
    /// For how long a write that succeeded keeps the key.
    pub within_ms: Millis,
}

impl OnceKey {
    /// Makes the key of a call to `tool` whose `once.key` came to `value`.
    pub(super) fn new(tool: &str, value: &Value, within: Duration) -> Self {
        Self {
            key: json::digest(&json!([tool, json::ids_as_text(value)])),
            key_as_given: json::digest(&json!([tool, value])),
            within_ms: time::millis(within),
        }
    }
}

/// Why a call may not run. The checks return it as their error, so that `?` ends them.
pub(super) struct Refusal {
    /// The reason, worded for the model.
    pub cause: String,
    pub ground: Ground,
}

impl Refusal {
    /// The model got the call wrong, and may correct it.
    pub(super) fn mistake(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            ground: Ground::Mistake,
        }
    }

    /// A rule of the topology does not let the call through.
    pub(super) fn by_policy(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            ground: Ground::Policy,
        }
    }
}
