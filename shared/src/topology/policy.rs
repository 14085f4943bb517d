//! The words in which a topology states its policy. The journal and the public API use them too.

use serde::{Deserialize, Serialize};

/// The name under which the coordinator's own tasks run.
pub const COORDINATOR: &str = "coordinator";

/// Starts the name of every built-in tool.
pub const BUILTIN_PREFIX: &str = "reach_";

/// How much thought a task gets.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Depth {
    /// One model call a step.
    #[default]
    React,
    /// As `react`, with one reflection after the answer has gone out.
    Reflect,
    /// Rounds of reflecting, planning and testing hypotheses, until an answer cites real
    /// observations.
    Ralph,
    /// One of the others, by how uncertain the task is.
    Auto,
}

impl Depth {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What a tool may do without a person.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Permission {
    /// Changes nothing, and runs freely.
    Read,
    /// Changes something. It runs, and is audited.
    Write,
    /// Changes something, and is only drafted until a person confirms.
    Approval,
}

impl Permission {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Who confirms a drafted call.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Approver {
    /// Someone on the team.
    #[default]
    Operator,
    /// The customer, with a plain yes or no as the next message. An operator may answer for them,
    /// unless `confirm_when` holds.
    Customer,
}

impl Approver {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// `true` for a whole result, or the names of its fields that outsiders write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(
    untagged,
    expecting = "`untrusted` is true, false, or a list of field names"
)]
pub enum Untrusted {
    /// Whether outsiders write the whole result.
    Whole(bool),
    /// The fields that outsiders write, such as `note` or `review.body`.
    Fields(Vec<String>),
}

impl Default for Untrusted {
    fn default() -> Self {
        Self::Whole(false)
    }
}
