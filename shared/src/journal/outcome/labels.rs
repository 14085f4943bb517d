//! The names by which traces and replays tell callers how a run went about its work.

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, IntoStaticStr};

/// How a topology splits requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, Display, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Split {
    /// Each goes straight to the only worker.
    Direct,
    /// By the stages that it declares.
    Pipeline,
    /// As the coordinator's model plans.
    Planned,
}

impl Split {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A part of one step of a worker's loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, Display, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// The model is asked.
    Plan,
    /// Its calls go through the gate, and are sent.
    Act,
    /// Their replies come in.
    Observe,
    /// The task ends, or goes on.
    Verify,
}

impl Phase {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What the gate made of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, Display, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It may run.
    Allowed,
    /// It waits for a person.
    Held,
    /// It does not run, and the model is told why.
    Refused,
    /// It gets the result of the same write, made earlier.
    Joined,
    /// It becomes a worker's task.
    Delegated,
}

impl Verdict {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
