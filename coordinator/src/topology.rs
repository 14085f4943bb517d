use std::path::Path;
use std::sync::Arc;

use reach_shared::card::{self, NewCard};
use reach_shared::topology::{self, DatabaseUrl};
use reach_worker::read_openapi;
use serde::Serialize;

use crate::{Error, Permission, Request, Split, TopologyError};

/// An `agents.toml`, loaded and checked. Cloning it is cheap.
#[derive(Debug, Clone)]
pub struct Topology(pub(crate) Arc<topology::Topology>);

/// A worker, and what it may do.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The name of its model under `models`.
    pub model: String,
    /// The tools that it holds.
    pub tools: Vec<ToolInfo>,
}

/// A tool, and what guards it.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct ToolInfo {
    /// Its name. One that ends in `*` stands for the tools that an MCP server will list.
    pub name: String,
    /// What it may do without a person.
    pub permission: Permission,
    /// Such as `http`, `sqlite` or `mcp`, or `rust` for one that the embedding program supplies.
    pub backend: String,
    /// The keys of the policy that it sets, such as `deny_when`.
    pub guards: Vec<String>,
}

/// Whoever holds one of the keys under `[server]`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyHolder {
    /// The key's name.
    pub name: String,
    /// What it may do.
    pub role: topology::Role,
    /// Its limit, if it has one.
    pub requests_per_minute: Option<std::num::NonZeroU32>,
}

/// One stage of a declared pipeline.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct StageInfo {
    /// Its name.
    pub name: String,
    /// Who carries it out. A stage that asks the customer has no worker.
    pub worker: Option<String>,
    /// The stages that it follows.
    pub after: Vec<String>,
    /// The rule without which it is skipped.
    pub when: Option<String>,
}

impl Topology {
    /// Reads a file, filling `${NAME}` in from the environment.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, TopologyError> {
        topology::Topology::load(path.as_ref(), read_openapi).map(|topology| Self(topology.into()))
    }

    /// Checks `source` as if it were the file at `path`, which need not exist. Relative paths start from its folder.
    pub fn parse(source: &str, path: impl AsRef<Path>) -> Result<Self, TopologyError> {
        topology::Topology::parse(
            source,
            path.as_ref(),
            &|name| std::env::var(name).ok(),
            read_openapi,
        )
        .map(|topology| Self(topology.into()))
    }

    /// The JSON Schema of `agents.toml`, for editors.
    pub fn json_schema() -> serde_json::Value {
        topology::Topology::json_schema()
    }

    /// Says whether a runtime would take a request, so that a whole batch can be checked before any of it runs.
    pub fn check_request(&self, request: &Request) -> Result<(), Error> {
        request.check(&self.0)
    }

    /// Says whether a journal would take a card, so that a whole file can be checked first.
    pub fn check_card(&self, card: &NewCard) -> Result<(), Error> {
        card::check(card, self.0.file.card_holders()).map_err(Error::Invalid)
    }

    /// How requests are split.
    pub fn split(&self) -> Split {
        match self.0.file.split() {
            topology::Split::Direct(_) => Split::Direct,
            topology::Split::Pipeline(_) => Split::Pipeline,
            topology::Split::Planned => Split::Planned,
        }
    }

    /// The keys of `context` that its rules and templates read.
    pub fn context_keys(&self) -> impl Iterator<Item = &str> {
        self.0.context_keys.keys().map(String::as_str)
    }

    /// The operations of its OpenAPI documents that could not be made tools, each with the reason.
    pub fn skipped_operations(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .skipped
            .iter()
            .map(|(name, reason)| (name.as_str(), reason.as_str()))
    }

    /// Whether `[server]` has any keys.
    pub fn has_keys(&self) -> bool {
        !self.0.file.server.keys.is_empty()
    }

    /// Who holds this key. Digests are compared, so the time that it takes tells nothing of a key.
    pub fn key_holder(&self, key: &str) -> Option<KeyHolder> {
        let digest = |key: &str| reach_shared::json::digest(&key.into());
        let (given, mut keys) = (digest(key), self.0.file.server.keys.iter());
        let known =
            keys.find(|known| digest(known.key.expose()) == given && known.key.expose() == key)?;
        Some(KeyHolder {
            name: known.name.clone(),
            role: known.role,
            requests_per_minute: known.requests_per_minute,
        })
    }

    /// The stages of its pipeline, if it has one.
    pub fn stages(&self) -> Vec<StageInfo> {
        let describe = |stage: &topology::Stage| StageInfo {
            name: stage.name().into(),
            worker: stage.worker.clone(),
            after: stage.after.clone(),
            when: stage.when.as_ref().map(|rule| rule.source().trim().into()),
        };
        self.0
            .file
            .coordinator
            .iter()
            .flat_map(|own| &own.pipeline)
            .map(describe)
            .collect()
    }

    /// The workers, in the order of the file.
    pub fn workers(&self) -> Vec<WorkerInfo> {
        let file = &self.0.file;
        let describe = |(name, worker): (&String, &topology::Worker)| WorkerInfo {
            name: name.clone(),
            description: worker.description.clone(),
            model: worker.model.clone(),
            tools: file
                .held(&worker.tools)
                .into_iter()
                .map(|(name, tool)| tool_info(name, tool))
                .chain(unlisted(file, worker))
                .collect(),
        };
        file.workers.iter().map(describe).collect()
    }
}

fn unlisted<'a>(
    file: &'a topology::File,
    worker: &'a topology::Worker,
) -> impl Iterator<Item = ToolInfo> {
    worker
        .tools
        .iter()
        .filter(|pattern| pattern.ends_with('*'))
        .flat_map(|pattern| {
            file.servers_behind(pattern).map(|(_, server)| ToolInfo {
                name: pattern.clone(),
                permission: server.permission,
                backend: "mcp".into(),
                guards: Vec::new(),
            })
        })
}

fn tool_info(name: &str, tool: &topology::Tool) -> ToolInfo {
    let guards = [
        ("bind", !tool.bind.is_empty()),
        ("grounded", !tool.grounded.is_empty()),
        ("untrusted", tool.untrusted != Default::default()),
        ("deny_when", !tool.deny_when.is_empty()),
        ("approve_when", !tool.approve_when.is_empty()),
        ("once", tool.once.is_some()),
    ];
    let backend = match tool.sql.as_ref().map(|sql| &sql.url) {
        Some(DatabaseUrl::Sqlite(_)) => "sqlite",
        Some(DatabaseUrl::Postgres(_)) => "postgres",
        Some(DatabaseUrl::Mysql(_)) => "mysql",
        None => tool.backend().key(),
    };
    let guards = guards
        .into_iter()
        .filter(|(_, set)| *set)
        .map(|(key, _)| key.into())
        .collect();
    ToolInfo {
        name: name.into(),
        permission: tool.permission,
        backend: backend.into(),
        guards,
    }
}
