//! A run's task tree. It is given as a list, in which each task names its parent.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::evidence::Standing;
use super::status::Status;

/// One node of a run's task tree.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Task {
    /// Its number in the run, from 1.
    pub id: u32,
    /// The task that delegated it, if any.
    pub parent: Option<u32>,
    /// The version of the plan that added it.
    pub plan_version: u32,
    /// Its pipeline stage's name, or else its worker's.
    pub name: String,
    /// What it was asked to do, if that is not simply the request.
    pub text: Option<String>,
    /// Where it stands.
    pub status: Status,
    /// Its calls so far.
    pub calls: Vec<CallSummary>,
    /// What it tests, if it is a node of a Ralph plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hypothesis: Option<Hypothesis>,
}

/// What a node of a Ralph plan sets out to show. Its action is the task's `text`.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Hypothesis {
    /// What is supposed.
    pub premise: String,
    /// What the action should then observe.
    pub expected: String,
    /// The task whose observation called for it. Without one, the request did.
    pub cites: Option<u32>,
    /// The answer depends on it.
    pub key: bool,
    /// The verdict, once there is one either way.
    pub accepted: Option<bool>,
    /// What has become of it.
    pub standing: Standing,
}

/// One call in short.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CallSummary {
    /// The tool.
    pub tool: String,
    /// The arguments.
    pub args: Value,
    /// Whether it succeeded; `None` while it has no result.
    pub ok: Option<bool>,
    /// The start of its result or error.
    pub excerpt: Option<String>,
}
