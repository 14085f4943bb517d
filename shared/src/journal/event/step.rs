//! What a worker's loop records around its calls: what it recalled, and what verifying found.

use serde::{Deserialize, Serialize};

use crate::card::CardId;
use crate::id::MemoryId;
use crate::journal::defaults::is_default;

/// What a task was given from earlier runs.
///
/// Memories and cards are named and not copied, so that deleting one leaves no copy behind.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recall {
    /// The memories that its prompt shows.
    #[serde(skip_serializing_if = "is_default")]
    pub memories: Vec<MemoryId>,
    /// The findings of earlier tasks that its prompt shows, if its depth is `ralph`.
    #[serde(skip_serializing_if = "is_default")]
    pub findings: Vec<MemoryId>,
    /// The cards that its prompt shows.
    #[serde(skip_serializing_if = "is_default")]
    pub cards: Vec<CardId>,
    /// Sentences that say which of several alternative tools has done best.
    #[serde(skip_serializing_if = "is_default")]
    pub advice: Vec<String>,
    /// Whether one of the memories comes from a tainted conversation.
    #[serde(skip_serializing_if = "is_default")]
    pub tainted: bool,
}

/// What the verify phase found in a step that does not end the task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "finding", rename_all = "snake_case")]
pub enum Finding {
    /// Nothing is wrong, and there is more to do.
    Continue,
    /// The worker's `done_when` holds, so no more calls run.
    GoalMet,
    /// The answer is empty, cut off or does not fit `output`.
    Malformed {
        /// What the model is told to put right.
        feedback: String,
    },
    /// The answer came before the work was done.
    Unverified {
        /// What the model is told is still missing.
        feedback: String,
    },
    /// The answer states a value that has no source, which `grounded_answer` forbids.
    Ungrounded {
        /// What the model is told of those values.
        feedback: String,
    },
}

impl Finding {
    /// What the model is told, if its step was not right.
    pub fn feedback(&self) -> Option<&str> {
        match self {
            Self::Malformed { feedback }
            | Self::Unverified { feedback }
            | Self::Ungrounded { feedback } => Some(feedback),
            Self::Continue | Self::GoalMet => None,
        }
    }
}
