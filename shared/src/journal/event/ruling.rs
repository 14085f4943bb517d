//! Decisions on inbox items.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::journal::defaults::is_default;

/// A decision on an inbox item, and who made it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    #[serde(flatten)]
    pub choice: Choice,
    pub by: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Choice {
    Approved {
        #[serde(default, skip_serializing_if = "is_default")]
        args: Option<Value>,
    },
    Rejected {
        reason: String,
    },
    Expired,
    Withdrawn,
    Happened,
    NotHappened,
    Answered {
        answer: String,
    },
}

impl Choice {
    pub fn in_words(&self) -> &'static str {
        match self {
            Self::Approved { .. } => "approved",
            Self::Rejected { .. } => "rejected",
            Self::Expired => "marked as expired",
            Self::Withdrawn => "withdrawn",
            Self::Happened => "resolved as happened",
            Self::NotHappened => "resolved as not happened",
            Self::Answered { .. } => "answered",
        }
    }
}
