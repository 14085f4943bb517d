//! How a task or a run ends.
//!
//! Events and thoughts both hold an [`Ending`], so it stands apart from either.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::article::Source;
use crate::journal::defaults::{is_default, present};
use crate::journal::outcome::status::Status;
use crate::privacy::MaskedValue;

/// The reason of an ending whose answer a person gave.
const RESOLVED: &str = "resolved";

/// The reason of an ending that asks for a person.
const HANDED_OVER: &str = "handed_over";
/// The reason of a run that has given way to a newer message.
pub const SUPERSEDED: &str = "superseded";

/// How a task or a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// The status that it ended with.
    pub status: Status,
    /// A short name for the cause, such as `max_steps`, which programs can match on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Text for the customer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<String>,
    /// The JSON answer of a worker that declares an `output`.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "present"
    )]
    pub output: Option<Value>,
    /// What went wrong, for the team and never for the customer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// The inbox items of earlier turns that a run ends waiting on, which are drafts that its answer
    /// puts to the customer again, or the escalation that its message has joined.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits_on: Vec<String>,
    /// The help articles that a run's answer rests on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sources: Vec<Source>,
    /// The personal values of other turns that a run repeats, which must stay masked without them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub masked: Vec<MaskedValue>,
}

impl Ending {
    /// An ending that has nothing but a status.
    pub fn new(status: Status) -> Self {
        Self {
            status,
            reason: None,
            answer: None,
            output: None,
            error: None,
            waits_on: Vec::new(),
            sources: Vec::new(),
            masked: Vec::new(),
        }
    }

    /// An ending with text for the customer.
    pub fn answered(status: Status, answer: impl Into<String>) -> Self {
        Self {
            answer: Some(answer.into()),
            ..Self::new(status)
        }
    }

    /// An ending in which something went wrong, with an explanation for the team.
    pub fn fault(status: Status, reason: &str, error: impl Into<String>) -> Self {
        Self {
            error: Some(error.into()),
            ..Self::new(status).because(reason)
        }
    }

    /// The ending of work that asks for a person, with the reason that they are shown.
    pub fn handed_over(reason: impl Into<String>) -> Self {
        Self::fault(Status::Escalated, HANDED_OVER, reason)
    }

    /// Whether it asks for a person.
    pub fn was_handed_over(&self) -> bool {
        self.reason.as_deref() == Some(HANDED_OVER)
    }

    /// The ending of work whose answer a person gave.
    pub fn resolved(answer: impl Into<String>) -> Self {
        Self::answered(Status::Done, answer).because(RESOLVED)
    }

    /// Whether a person gave its answer.
    pub fn was_resolved(&self) -> bool {
        self.reason.as_deref() == Some(RESOLVED)
    }

    /// The same ending with this reason.
    #[must_use]
    pub fn because(self, reason: &str) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }
}

/// Why a run must stop before its tasks are finished.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    /// The status that its unfinished tasks end with.
    pub status: Status,
    /// A short name for the cause, such as `deadline`.
    pub reason: String,
}
