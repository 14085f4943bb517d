//! Decisions on inbox items.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::id::RunId;
use crate::journal::defaults::is_default;

/// A decision on an inbox item, and who made it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    /// What was decided.
    #[serde(flatten)]
    pub choice: Choice,
    /// Who decided.
    pub by: String,
    /// The customer's message, if they decided by one. It starts no run, so only this keeps it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub said: Option<String>,
}

impl Ruling {
    /// A decision that came without a message.
    pub fn new(choice: Choice, by: impl Into<String>) -> Self {
        Self {
            choice,
            by: by.into(),
            said: None,
        }
    }

    /// Whether it is signed by the customer, in a message or by way of a client's key.
    pub fn is_signed_by_the_customer(&self) -> bool {
        self.by == "customer" || self.by.starts_with("customer of ")
    }
}

/// What can be decided of an inbox item. Each choice fits one kind of item.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Choice {
    /// A draft may be sent, if it passes the gate again.
    Approved {
        /// The arguments that the approver put in place of the model's, if any.
        #[serde(default, skip_serializing_if = "is_default")]
        args: Option<Value>,
    },
    /// A draft must not be sent.
    Rejected {
        /// Why not, which the model is told.
        reason: String,
    },
    /// Nobody decided on a draft in time.
    Expired,
    /// The customer does not want a draft any more.
    Withdrawn,
    /// The customer had not confirmed a draft when a later message led to another of its tool.
    Replaced {
        /// The run of that message.
        run: RunId,
    },
    /// A write with an unknown outcome took effect.
    Happened,
    /// A write with an unknown outcome did not take effect, so it may be sent again.
    NotHappened,
    /// A person answered an escalation.
    Answered {
        /// Text for the customer.
        answer: String,
    },
}

impl Choice {
    /// The words that complete "the item was" in a message.
    pub fn in_words(&self) -> &'static str {
        match self {
            Self::Approved { .. } => "approved",
            Self::Rejected { .. } => "rejected",
            Self::Expired => "marked as expired",
            Self::Withdrawn => "withdrawn",
            Self::Replaced { .. } => "replaced with a later draft",
            Self::Happened => "resolved as happened",
            Self::NotHappened => "resolved as not happened",
            Self::Answered { .. } => "answered",
        }
    }
}
