//! The nodes of a run's plan. Each becomes one task.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::id::{CallId, TaskId};
use crate::journal::defaults::{is_default, present};
use crate::journal::ending::Ending;
use crate::journal::thought::Hypothesis;

/// A task as the plan states it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    /// The task's number in its run, from 1.
    pub id: TaskId,
    /// The worker that carries it out.
    pub worker: String,
    /// The task and the call that delegated it. A node of a Ralph plan has [`Node::NO_CALL`].
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<(TaskId, CallId)>,
    /// The stage of the pipeline that it comes from, if any.
    #[serde(skip_serializing_if = "is_default")]
    pub stage: Option<StageRef>,
    /// What the worker is asked to do, if that is not simply the request.
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// Its element of `for_each`.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub item: Option<Value>,
    /// The call that is the whole task, if it asks no model.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<Box<StageCall>>,
    /// The tasks that it follows.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<TaskId>,
    /// The tasks whose results its model sees, if those are not the ones that it follows.
    #[serde(skip_serializing_if = "is_default")]
    pub sees: Option<Vec<TaskId>>,
    /// The ending of a task that needs no worker, such as a skipped one.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<Ending>,
    /// Whether it was done in the run whose question this run answers. If so, the customer has
    /// already had its answer.
    #[serde(skip_serializing_if = "is_default")]
    pub carried: bool,
    /// What it sets out to show, if it is a node of a Ralph plan.
    #[serde(skip_serializing_if = "is_default")]
    pub hypothesis: Option<Box<Hypothesis>>,
    /// Whether it is a probe: a node of a Ralph plan that the Ralph task's own worker carries out.
    /// A probe ends with its first observation.
    #[serde(skip_serializing_if = "is_default")]
    pub probe: bool,
}

impl Node {
    /// Stands for the call in the `parent` of a node of a Ralph plan, which no call delegates.
    pub const NO_CALL: CallId = 0;

    /// The task that delegated or planned it, if any.
    pub fn parent_task(&self) -> Option<TaskId> {
        self.parent.map(|(task, _)| task)
    }

    /// Whether it is a call that a stage's rules worked out. A probe's call is a model's.
    pub fn is_a_stages_call(&self) -> bool {
        self.call.is_some() && !self.probe
    }
}

/// A call that a stage of the pipeline has worked out by its rules, or that a Ralph task planned.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StageCall {
    /// The tool.
    pub tool: String,
    /// Its arguments, without the bound ones.
    pub args: Value,
}

/// Names a pipeline stage in a way that survives edits to the others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StageRef {
    /// The stage's name.
    pub name: String,
    /// How many earlier stages have the same name.
    #[serde(skip_serializing_if = "is_default")]
    pub nth: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_element_or_output_that_is_null_is_read_back_as_null() {
        let ending = Ending {
            output: Some(Value::Null),
            ..Ending::resolved("")
        };
        let node = Node {
            item: Some(Value::Null),
            ended: Some(ending),
            ..Node::default()
        };
        let stored = serde_json::to_string(&node).unwrap();
        assert_eq!(serde_json::from_str::<Node>(&stored).unwrap(), node);
    }
}
