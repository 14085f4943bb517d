//! How a task or a run ends.
//!
//! Events and thoughts both hold an [`Ending`], so it stands apart from either.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::journal::defaults::is_default;
use crate::journal::outcome::status::Status;

/// How a task or run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Text for the customer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Option<Value>,
    /// Text for the team.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
}

impl Ending {
    pub fn new(status: Status) -> Self {
        Self {
            status,
            reason: None,
            answer: None,
            output: None,
            error: None,
        }
    }

    pub fn answered(status: Status, answer: impl Into<String>) -> Self {
        Self {
            answer: Some(answer.into()),
            ..Self::new(status)
        }
    }

    pub fn fault(status: Status, reason: &str, error: impl Into<String>) -> Self {
        Self {
            error: Some(error.into()),
            ..Self::new(status).because(reason)
        }
    }

    /// Whether a person gave its answer.
    pub fn was_resolved(&self) -> bool {
        self.reason.as_deref() == Some("resolved")
    }

    #[must_use]
    pub fn because(self, reason: &str) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub status: Status,
    pub reason: String,
}
