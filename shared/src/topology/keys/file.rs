//! The keys of `agents.toml`. The comments on them become the descriptions in its JSON Schema.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::json::Object;
use crate::time::Period;
use crate::topology::expression::rule::Rule;
use crate::topology::expression::template::Template;
use crate::topology::schema::Schema;
use crate::topology::{
    DatabaseUrl, Embeddings, McpServer, Memory, Model, Notify, OpenApi, Schedule, Seed,
    ServerSettings, Tool,
};
use crate::topology::{Depth, Permission};

/// An Agent-Reach topology.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
#[schemars(title = "agents.toml")]
pub struct File {
    /// Where the journal is kept.
    pub store: StoreSettings,
    /// Models by name. Workers use `default` unless they name another.
    pub models: IndexMap<String, Model>,
    /// What finds similar memories. Without it they are found by keywords.
    pub embeddings: Option<Embeddings>,
    /// Bounds on runs and tasks.
    pub limits: Limits,
    /// Who the customer is. Without it, that follows from what tools bind and memories are kept by.
    pub customer: Option<CustomerSettings>,
    /// Names for expressions. Any rule or template may use them, and each may use those above it.
    pub define: Arc<IndexMap<String, Rule>>,
    /// How a request is split, and the answer gathered.
    pub coordinator: Option<Coordinator>,
    /// Workers by name.
    pub workers: IndexMap<String, Worker>,
    /// Tools by name.
    pub tools: IndexMap<String, Tool>,
    /// MCP servers by name. Each one's tools are named `NAME_tool`.
    pub mcp: IndexMap<String, McpServer>,
    /// OpenAPI documents by name. Each one's operations are tools named `NAME_operationId`.
    pub openapi: IndexMap<String, OpenApi>,
    /// What the customer is told when a run does not end in an answer.
    pub notices: Notices,
    /// Lessons to start with.
    pub cards: Vec<Seed>,
    /// Who may use `reach serve`.
    pub server: ServerSettings,
    /// Who is told of inbox items and outcomes, by name.
    pub notify: IndexMap<String, Notify>,
    /// Requests that `reach serve` makes by the clock.
    pub schedules: Vec<Schedule>,
}

/// How requests are split.
#[derive(Debug, Clone, Copy)]
pub enum Split<'a> {
    /// Straight to the only worker.
    Direct(&'a str),
    Pipeline(&'a Coordinator),
    Planned,
}

impl File {
    pub fn split(&self) -> Split<'_> {
        match (&self.coordinator, self.workers.first()) {
            (Some(coordinator), _) if !coordinator.pipeline.is_empty() => {
                Split::Pipeline(coordinator)
            }
            (None, Some((only, _))) if self.workers.len() == 1 => Split::Direct(only),
            _ => Split::Planned,
        }
    }

    /// The worker that a request goes to first, or one that it may.
    pub fn first_worker(&self) -> &str {
        let stages = self
            .coordinator
            .iter()
            .flat_map(|own| &own.pipeline)
            .filter_map(|stage| stage.worker.as_ref());
        stages
            .chain(self.workers.keys())
            .next()
            .map_or("", String::as_str)
    }

    /// Whether it has all these workers and tools, which have spaces between them.
    pub fn serves(&self, needs: &str) -> bool {
        needs
            .split_whitespace()
            .all(|name| self.workers.contains_key(name) || self.tools.contains_key(name))
    }

    /// The workers, and the coordinator.
    pub fn card_holders(&self) -> impl Iterator<Item = &str> + Clone {
        self.workers
            .keys()
            .map(String::as_str)
            .chain([crate::topology::COORDINATOR])
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct StoreSettings {
    /// `sqlite://` and a path, or a `postgres://` URL. The default is `.reach/reach.db` beside this file.
    pub url: DatabaseUrl,
    /// On PostgreSQL: how long a node may be silent before others take its runs. The default is 10 s.
    pub lease: Period,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            url: DatabaseUrl::Sqlite(".reach/reach.db".into()),
            lease: Period(std::time::Duration::from_secs(10)),
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Limits {
    /// Steps in one task, the coordinator's own included.
    pub max_steps: NonZeroUsize,
    /// Tokens in one run, over all its tasks and retries.
    pub max_run_tokens: NonZeroU64,
    /// Active time for one run. Waiting for a person or for its turn does not count.
    pub deadline: Period,
    /// Characters of a result that a model sees at once.
    pub observation_chars: NonZeroUsize,
    /// The latest steps that a model sees whole. Older ones are folded into a summary.
    pub window: NonZeroUsize,
    /// Rounds in one task of the depth `ralph`.
    pub max_iterations: NonZeroUsize,
    /// Further attempts after a transient failure.
    pub retries: u32,
    /// The wait before the first retry. It doubles each time, give or take a quarter.
    pub backoff: Period,
    /// Failures in a row after which a service gets only one call per `backoff` until it answers again.
    pub breaker_failures: NonZeroU32,
    /// Tasks in one run.
    pub max_tasks: NonZeroUsize,
    /// Earlier runs of its conversation that a run remembers.
    pub history: NonZeroU32,
    /// Runs under way at once in one runtime.
    pub max_active_runs: NonZeroU32,
    /// Runs that may queue behind those. One more is refused.
    pub max_queued_runs: u32,
}

impl Default for Limits {
    fn default() -> Self {
        const POSITIVE: &str = "the defaults are not zero";
        Self {
            max_steps: 15.try_into().expect(POSITIVE),
            max_run_tokens: 200_000.try_into().expect(POSITIVE),
            deadline: Period(std::time::Duration::from_secs(600)),
            observation_chars: 2000.try_into().expect(POSITIVE),
            window: 5.try_into().expect(POSITIVE),
            max_iterations: 8.try_into().expect(POSITIVE),
            retries: 3,
            backoff: Period(std::time::Duration::from_secs(1)),
            breaker_failures: 10.try_into().expect(POSITIVE),
            max_tasks: 256.try_into().expect(POSITIVE),
            history: 20.try_into().expect(POSITIVE),
            max_active_runs: 10_000.try_into().expect(POSITIVE),
            max_queued_runs: 10_000,
        }
    }
}

/// Who the customer is.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `keys`")]
pub struct CustomerSettings {
    /// The keys of `context` that together name a customer. A request that lacks one is anonymous.
    pub keys: Vec<String>,
}

pub const DEFAULT_MODEL: &str = "default";

fn default_model() -> String {
    DEFAULT_MODEL.into()
}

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

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Stage {
    /// The worker that carries it out.
    pub worker: Option<String>,
    /// In place of a worker: a question for the customer.
    pub ask: Option<Template>,
    /// Its name in `after` and `results`. The default is the worker's.
    pub name: Option<String>,
    /// The stages that must be done or skipped first.
    #[serde(default)]
    pub after: Vec<String>,
    /// It is skipped unless this holds.
    pub when: Option<Rule>,
    /// A list. There is one task for each element, which rules and templates read as `item`.
    pub for_each: Option<Rule>,
    /// What the worker is asked to do. The default is the request itself.
    pub task: Option<Template>,
}

impl Stage {
    pub fn name(&self) -> &str {
        self.name
            .as_deref()
            .or(self.worker.as_deref())
            .unwrap_or("ask")
    }
}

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
    /// Worked cases, shown to the model as earlier turns.
    #[serde(default)]
    pub examples: Vec<Example>,
    /// Its answer is passed on only if this holds, and once it holds no more calls run.
    pub done_when: Option<Rule>,
    /// The answer once `done_when` holds, with no model call.
    pub reply: Option<Template>,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verify {
    Model,
}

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

/// Each default is in English or Chinese, after the customer's message.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Notices {
    pub waiting: Option<Template>,
    pub escalated: Option<Template>,
    pub failed: Option<Template>,
    pub incomplete: Option<Template>,
    pub cancelled: Option<Template>,
}
