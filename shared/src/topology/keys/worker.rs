//! The keys of a `[workers.NAME]` table.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::json::Object;
use crate::time::Period;
use crate::topology::expression::rule::Rule;
use crate::topology::expression::template::Template;
use crate::topology::keys::learning::Memory;
use crate::topology::keys::model::default_model;
use crate::topology::policy::{Depth, Permission};
use crate::topology::schema::Schema;

/// A model with instructions and tools of its own, which carries out tasks.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Worker {
    /// What it is for. A planning coordinator chooses by this.
    #[serde(default)]
    pub description: String,
    /// Its system prompt.
    #[serde(default)]
    pub instructions: String,
    /// A file that holds the instructions.
    pub instructions_file: Option<PathBuf>,
    /// A name under `models`.
    #[serde(default = "default_model")]
    pub model: String,
    /// The only tools it may call. `files_*` stands for all that start so.
    #[serde(default)]
    pub tools: Vec<String>,
    /// Listing a tool above this permission is an error.
    pub max_permission: Option<Permission>,
    /// Its answer is JSON that fits this schema.
    pub output: Option<Schema>,
    /// Limits each property of this name in its `output` to the list that the rule gives.
    #[serde(default)]
    pub choices: IndexMap<String, Rule>,
    /// What its model may do in place of an answer. The default is all three.
    pub may: Option<Vec<WayOut>>,
    /// Its model is shown its task without the customer's messages or the earlier turns. The
    /// `input` of an example is then a task.
    #[serde(default)]
    pub task_only: bool,
    /// Worked cases, shown to the model as earlier turns.
    #[serde(default)]
    pub examples: Vec<Example>,
    /// Its answer is passed on only if this holds, and once it holds no more calls run.
    pub done_when: Option<Rule>,
    /// The answer once `done_when` holds, with no model call. With only `grounded_answer`, it is
    /// the answer when the model's has a value without a source.
    pub reply: Option<Template>,
    /// Each number, date, id and link of its answer must come from a trusted result, the request or
    /// its instructions.
    #[serde(default)]
    pub grounded_answer: bool,
    /// `"model"`: where there is no `done_when`, a model judges the answer.
    pub verify: Option<Verify>,
    /// For its tasks, unless their request says otherwise.
    pub depth: Option<Depth>,
    /// It remembers its finished tasks.
    pub memory: Option<Memory>,
    /// The situations that it works in. Cards of these scenes match all its tasks.
    #[serde(default)]
    pub scenes: Vec<String>,
    /// Overrides the limit of the same name.
    pub window: Option<NonZeroUsize>,
    /// Overrides the limit of the same name.
    pub max_iterations: Option<NonZeroUsize>,
    /// Overrides the limit of the same name.
    pub max_steps: Option<NonZeroUsize>,
    /// Overrides the limit of the same name.
    pub observation_chars: Option<NonZeroUsize>,
    /// Overrides the limit of the same name.
    pub retries: Option<u32>,
    /// Overrides the limit of the same name.
    pub backoff: Option<Period>,
}

/// A way for a worker to end its task without doing it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WayOut {
    /// It asks the customer with `reach_ask`, and gets their reply.
    Ask,
    /// It declines with `reach_decline`.
    Decline,
    /// It passes the conversation to a person with `reach_hand_over`.
    HandOver,
}

/// Who judges an answer that no rule does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verify {
    /// A model judges it against the task's calls.
    Model,
}

/// A worked case, shown to the model as an earlier turn.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `input`, and `output` or `call`"
)]
pub struct Example {
    /// The customer's message.
    pub input: String,
    /// The task given with it.
    pub task: Option<String>,
    /// The right answer.
    pub output: Option<Value>,
    /// In place of an answer: the right tool.
    pub call: Option<String>,
    /// That tool's arguments.
    #[serde(default)]
    pub args: Object,
}
