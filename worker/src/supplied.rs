//! The tools and models that an embedding program supplies in Rust.
//!
//! The runtime's builder gathers them in a [`Supplied`], from which `Services` is then built.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use reach_shared::json::Object;
use reach_shared::model::message::{ModelReply, ModelRequest};
use reach_shared::text::suggest;
use reach_shared::topology::{Backend, Listed, Permission, Provider, Topology};

use crate::hook::{Hook, Hooks};
use crate::model::{DynModel, Model, ModelError, OnProgress};
use crate::tool::{Tool, ToolContext, ToolError};

/// The tools that MCP servers list, by server.
pub type Listings = IndexMap<String, Vec<Listed>>;

/// What the embedding program supplies, each under the name that the topology declares for it.
#[derive(Default)]
pub struct Supplied {
    pub(crate) tools: HashMap<String, Arc<Tool>>,
    pub(crate) models: HashMap<String, Arc<dyn DynModel>>,
    pub(crate) hooks: Hooks,
    /// Who is told how the indexing of help articles is going.
    pub progress: Option<OnProgress>,
    /// What a recording says that the MCP servers list. With this, none is asked.
    pub(crate) listings: Option<Listings>,
}

impl Supplied {
    /// Adds a tool, in place of any other of its name.
    pub fn tool(&mut self, tool: Tool) {
        self.tools.insert(tool.name.clone(), Arc::new(tool));
    }

    /// Adds a model, in place of the one declared under `name`.
    pub fn model(&mut self, name: String, model: impl Model) {
        self.models.insert(name, Arc::new(model));
    }

    /// Adds a hook, which runs after those before it.
    pub fn hook(&mut self, hook: impl Hook) {
        self.hooks.add(hook);
    }

    /// Adds a stand-in for each `custom` model that is missing, and returns their names.
    ///
    /// This lets a topology be probed without the program that supplies its models.
    pub fn stand_in_for_custom_models(&mut self, topology: &Topology) -> Vec<String> {
        let mut missing = Vec::new();
        for (name, settings) in &topology.file.models {
            if settings.provider == Provider::Custom && !self.models.contains_key(name) {
                self.model(name.clone(), AbsentModel);
                missing.push(name.clone());
            }
        }
        missing
    }

    /// Adds a stand-in for the tool `name` if it has no backend and is not supplied either.
    ///
    /// This lets an evaluation try a tool that so far has only canned results.
    pub fn stand_in_for_tool(&mut self, topology: &Topology, name: &str) {
        if let Some(tool) = topology.file.tools.get(name)
            && matches!(tool.backend(), Backend::Rust)
            && !self.tools.contains_key(name)
        {
            self.tool(Tool::new(name, "", Permission::Read, absent_tool));
        }
    }

    /// Sees to it that a playback loads no model and starts no MCP server.
    pub fn for_playback(&mut self, topology: &Topology, listings: Listings) {
        for name in topology.file.models.keys() {
            self.model(name.clone(), AbsentModel);
        }
        self.listings = Some(listings);
    }

    /// Returns a stand-in for every model and Rust tool, each of which fails if it is called.
    ///
    /// That is enough to build workers that only read the journal, as they do in a replay.
    pub fn absent(topology: &Topology) -> Self {
        let mut supplied = Self::default();
        for name in topology.file.tools.keys() {
            supplied.stand_in_for_tool(topology, name);
        }
        for name in topology.file.models.keys() {
            supplied.model(name.clone(), AbsentModel);
        }
        supplied
    }

    /// Refuses a tool or a model that the topology does not declare, since nothing would use it.
    pub(crate) fn check_declared(&self, topology: &Topology) -> Result<(), String> {
        let file = &topology.file;
        for name in self.tools.keys() {
            if !file.tools.contains_key(name) {
                return Err(format!(
                    "the program supplies the tool `{name}`, which the topology does not declare; \
                     add `[tools.{name}]` with its `permission`, and list it in a worker's `tools`"
                ));
            }
        }
        for name in self.models.keys() {
            if !file.models.contains_key(name) {
                let fix = suggest(name, file.models.keys().map(String::as_str));
                return Err(format!(
                    "the program supplies the model `{name}`, which the topology does not \
                     declare; {fix}"
                ));
            }
        }
        Ok(())
    }
}

/// Stands in for a model that has not been supplied.
struct AbsentModel;

impl Model for AbsentModel {
    async fn complete(&self, _: &ModelRequest) -> Result<ModelReply, ModelError> {
        Err(ModelError::fatal("this model is not here"))
    }
}

/// Stands in for a tool that has not been supplied.
async fn absent_tool(_: Object, _: ToolContext) -> Result<(), ToolError> {
    Err(ToolError::rejected("this tool is not here"))
}
