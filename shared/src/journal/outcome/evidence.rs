//! What the answer of a Ralph task rests on.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// A premise that was tested, or a quote that the answer gave, with the call behind it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Evidence {
    /// The task that made the observation, or that was to make it.
    pub task: u32,
    /// The run of that task, if it is an earlier one of the conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// What was supposed, in the model's words. In one that was accepted, `…` stands for each value
    /// that has no source. A quote of the answer has none.
    pub premise: Option<String>,
    /// What became of the premise.
    pub standing: Option<Standing>,
    /// The tool that was called, unless a worker was given the task or the run is an earlier one.
    pub tool: Option<String>,
    /// The arguments of that call.
    pub args: Option<Value>,
    /// The part of the result that shows it, which the runtime has found there. Rows come under
    /// their column names, one a line, with `|` between the cells.
    pub quote: Option<String>,
}

/// What has become of a premise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// An observation bore it out.
    Accepted,
    /// An observation ruled it out.
    Rejected,
    /// Its observation shows nothing either way, as when it is empty or an error.
    Inconclusive,
    /// It has no verdict.
    Open,
}
