//! The top level of `agents.toml`, and the questions that span its tables.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::time::Period;
use crate::topology::expression::rule::Rule;
use crate::topology::keys::channel::Channel;
use crate::topology::keys::coordinator::{Coordinator, Notices, Stage};
use crate::topology::keys::database::DatabaseUrl;
use crate::topology::keys::learning::{Embeddings, Seed};
use crate::topology::keys::limits::Limits;
use crate::topology::keys::locale::Locale;
use crate::topology::keys::model::Model;
use crate::topology::keys::privacy::Privacy;
use crate::topology::keys::schedule::Schedule;
use crate::topology::keys::service::{Notify, ServerSettings};
use crate::topology::keys::source::{McpServer, OpenApi};
use crate::topology::keys::tool::Tool;
use crate::topology::keys::worker::Worker;
use crate::topology::names::stands_for;
use crate::topology::policy::COORDINATOR;

/// An Agent-Reach topology.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
#[schemars(title = "agents.toml")]
pub struct File {
    /// Only a topology of the same name carries its runs on. The default is this file's name,
    /// without `.toml`.
    pub name: String,
    /// Where the journal is kept.
    pub store: StoreSettings,
    /// Models by name. Workers use `default` unless they name another.
    pub models: IndexMap<String, Model>,
    /// What finds similar memories. Without it they are found by keywords.
    pub embeddings: Option<Embeddings>,
    /// Bounds on runs and tasks.
    pub limits: Limits,
    /// Who the customer is. Without it, that follows from `bind` and from memories' `scope`.
    pub customer: Option<CustomerSettings>,
    /// The shop's time zone and its usual language.
    pub locale: Locale,
    /// Which of customers' data is masked, and which is dropped.
    pub privacy: Privacy,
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
    /// The ways by which customers write, by name.
    pub channels: IndexMap<String, Channel>,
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
    /// Into the stages that this coordinator declares.
    Pipeline(&'a Coordinator),
    /// As the coordinator's model plans.
    Planned,
}

impl File {
    /// How its requests are split.
    pub fn split(&self) -> Split<'_> {
        match (&self.coordinator, self.workers.first()) {
            (Some(coordinator), _) if !coordinator.pipeline.is_empty() => {
                Split::Pipeline(coordinator)
            }
            (None, Some((only, _))) if self.workers.len() == 1 => Split::Direct(only),
            _ => Split::Planned,
        }
    }

    /// The locale of a client's runs. Those that a schedule starts go by its time zone.
    pub fn locale_of(&self, client: Option<&str>) -> Locale {
        let mut locale = self.locale;
        for schedule in &self.schedules {
            if let Some(timezone) = schedule.timezone
                && client == Some(&schedule.client())
            {
                locale.timezone = timezone;
            }
        }
        locale
    }

    /// The stages of its pipeline. There are none if it declares no pipeline.
    pub(crate) fn pipeline(&self) -> &[Stage] {
        match &self.coordinator {
            Some(coordinator) => &coordinator.pipeline,
            None => &[],
        }
    }

    /// The worker that a request goes to first, or one that it may go to.
    pub fn first_worker(&self) -> &str {
        let mut stages = self.pipeline().iter();
        let in_pipeline = stages.find_map(|stage| stage.worker.as_ref());
        let worker = in_pipeline.or(self.workers.keys().next());
        worker.map_or("", String::as_str)
    }

    /// Whether it has a worker or a tool of this name.
    pub fn has(&self, name: &str) -> bool {
        self.workers.contains_key(name) || self.tools.contains_key(name)
    }

    /// The names that a card can be for: the workers', and the coordinator's.
    pub fn card_holders(&self) -> impl Iterator<Item = &str> + Clone {
        self.workers.keys().map(String::as_str).chain([COORDINATOR])
    }

    /// The tools that a worker's list stands for, each once.
    pub fn held<'a>(&'a self, list: &'a [String]) -> IndexMap<&'a str, &'a Tool> {
        let mut held = IndexMap::new();
        for pattern in list {
            for (name, tool) in &self.tools {
                if stands_for(pattern, name) {
                    held.insert(name.as_str(), tool);
                }
            }
        }
        held
    }

    /// The tools that the `facts` of those tools read, each once.
    pub fn held_for_facts<'a>(&'a self, list: &'a [String]) -> IndexMap<&'a str, &'a Tool> {
        let mut held = IndexMap::new();
        for name in self.held(list).into_values().flat_map(Tool::fact_tools) {
            if let Some(tool) = self.tools.get(name) {
                held.insert(name, tool);
            }
        }
        held
    }

    /// The MCP server whose tool this name would be. Of `a` and `a_b`, `a_b_c` is the latter's.
    pub(crate) fn server_of(&self, name: &str) -> Option<(&String, &McpServer)> {
        let starts_name = |server: &str| {
            let rest = name.strip_prefix(server);
            rest.is_some_and(|rest| rest.starts_with('_'))
        };
        self.mcp
            .iter()
            .filter(|(server, _)| starts_name(server))
            .max_by_key(|(server, _)| server.len())
    }

    /// The MCP servers that a name in a worker's list can draw tools from.
    pub fn servers_behind<'a>(
        &'a self,
        pattern: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a McpServer)> {
        let owner = self.server_of(pattern).map(|(server, _)| server);
        self.mcp.iter().filter(move |(server, _)| {
            owner == Some(server) || stands_for(pattern, &format!("{server}_"))
        })
    }
}

/// Who the customer is.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `keys`")]
pub struct CustomerSettings {
    /// The keys of `context` that together name a customer. A request that lacks one is anonymous.
    pub keys: Vec<String>,
}

/// Where the journal is kept.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct StoreSettings {
    /// `sqlite://` and a path, or a `postgres://` URL.
    /// The default is `.reach/reach.db` beside this file.
    pub url: DatabaseUrl,
    /// On PostgreSQL: how long a node may be silent before others take its runs.
    /// The default is 10 s.
    pub lease: Period,
    /// Runs, messages and memories that are older than this are deleted. The default is to keep them.
    pub keep: Option<Period>,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            url: DatabaseUrl::Sqlite(".reach/reach.db".into()),
            lease: Period(Duration::from_secs(10)),
            keep: None,
        }
    }
}
