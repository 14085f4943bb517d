//! The nodes of a run's plan. Each becomes one task.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::id::{CallId, TaskId};
use crate::journal::defaults::is_default;
use crate::journal::ending::Ending;
use crate::journal::thought::Hypothesis;

/// A task as the plan states it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub id: TaskId,
    pub worker: String,
    /// The task and call that delegated it. The call is 0 for a node of a Ralph plan.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<(TaskId, CallId)>,
    #[serde(skip_serializing_if = "is_default")]
    pub stage: Option<StageRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// Its element of `for_each`.
    #[serde(skip_serializing_if = "is_default")]
    pub item: Option<Value>,
    /// The tasks whose results it sees.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<TaskId>,
    /// Set for a task that needs no worker, such as a skipped one.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<Ending>,
    /// It was done in the run whose question this run answers, and the customer has had its answer.
    #[serde(skip_serializing_if = "is_default")]
    pub carried: bool,
    /// Set for a node of a Ralph plan.
    #[serde(skip_serializing_if = "is_default")]
    pub hypothesis: Option<Box<Hypothesis>>,
    /// Such a node that the Ralph task's own worker carries out. It ends with its first observation.
    #[serde(skip_serializing_if = "is_default")]
    pub probe: bool,
}

/// Names a pipeline stage in a way that survives edits to the others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StageRef {
    pub name: String,
    /// How many earlier stages have the same name.
    #[serde(skip_serializing_if = "is_default")]
    pub nth: usize,
}
