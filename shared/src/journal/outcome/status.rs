//! The status that runs and tasks have in common. Events store it, so its names never change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// Where a run or one of its tasks stands.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Accepted, and waiting for its turn.
    Queued,
    /// Under way, or interrupted and not yet resumed.
    Running,
    /// Answered.
    Done,
    /// The answer is a question to the customer.
    NeedsInput,
    /// A person must decide an inbox item before it goes on.
    Waiting,
    /// Handed over to a person.
    Escalated,
    /// It could not go on.
    Failed,
    /// It stopped at a limit, or could not show that the work was done.
    Incomplete,
    /// Cancelled. For a task, also: not started because one before it did not succeed.
    Cancelled,
    /// For a task only: its `when` did not hold.
    Skipped,
    /// For a task only: a later version of the plan dropped it.
    Aborted,
    /// For a run only: its content was erased at a customer's request.
    Erased,
}

impl Status {
    /// The name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
