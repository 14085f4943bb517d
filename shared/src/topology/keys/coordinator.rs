//! The keys that say how a request is split, and what the customer is told in the end.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::topology::expression::rule::Rule;
use crate::topology::expression::template::Template;
use crate::topology::keys::model::default_model;
use crate::topology::policy::Depth;

/// The built-in tool that closes a draft of an earlier turn. A stage may call it too.
pub const WITHDRAW_TOOL: &str = "reach_withdraw";

/// How a request is split, and the answer gathered.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Coordinator {
    /// For the model that plans the split or writes the gathered answer.
    #[serde(default)]
    pub instructions: String,
    /// A file that holds the instructions.
    pub instructions_file: Option<PathBuf>,
    /// A name under `models`.
    #[serde(default = "default_model")]
    pub model: String,
    /// For every task, unless its worker or its request says otherwise.
    #[serde(default)]
    pub depth: Depth,
    /// A declared split, which needs no planning call.
    #[serde(default)]
    pub pipeline: Vec<Stage>,
    /// Writes a pipeline's answer with no model call. It also reads `answers`, the tasks' texts.
    pub reply: Option<Template>,
}

/// One stage of a pipeline: work for a worker, a question for the customer, or a hand-over.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Stage {
    /// The worker that carries it out.
    pub worker: Option<String>,
    /// One of the worker's tools, which it calls with no model. The stage's result is the call's.
    pub call: Option<String>,
    /// A rule for each argument of `call`. One that gives null is left out.
    #[serde(default)]
    pub args: IndexMap<String, Rule>,
    /// In place of a worker: a question for the customer.
    pub ask: Option<Template>,
    /// In place of a worker: why the conversation goes to a person.
    pub hand_over: Option<Template>,
    /// Its name in `after` and `results`. The default is the worker's.
    pub name: Option<String>,
    /// The stages that must be done or skipped first.
    #[serde(default)]
    pub after: Vec<String>,
    /// The earlier stages whose results the worker's model sees. The default is those of `after`.
    pub sees: Option<Vec<String>>,
    /// It is skipped unless this holds.
    pub when: Option<Rule>,
    /// A list. There is one task for each element, which rules and templates read as `item`.
    pub for_each: Option<Rule>,
    /// What the worker is asked to do. The default is the request itself.
    pub task: Option<Template>,
}

impl Stage {
    /// Its name in `after` and `results`.
    pub fn name(&self) -> &str {
        match (&self.name, &self.worker) {
            (Some(name), _) | (None, Some(name)) => name,
            (None, None) if self.hand_over.is_some() => "hand_over",
            (None, None) => "ask",
        }
    }
}

/// The indices of the stages that the one at `index` names in `after`.
pub fn predecessors(pipeline: &[Stage], index: usize) -> impl Iterator<Item = usize> + '_ {
    let after = &pipeline[index].after;
    let is_named = move |stage: &Stage| after.iter().any(|name| name == stage.name());
    (0..pipeline.len()).filter(move |other| *other != index && is_named(&pipeline[*other]))
}

/// Each default is in the customer's language, if the runtime speaks that.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Notices {
    /// For a run that waits for a person's decision.
    pub waiting: Option<Template>,
    /// For a run that was handed over to a person.
    pub escalated: Option<Template>,
    /// For a run that an error stopped.
    pub failed: Option<Template>,
    /// For a run that ended before its work was done.
    pub incomplete: Option<Template>,
    /// For a run that was cancelled.
    pub cancelled: Option<Template>,
}
