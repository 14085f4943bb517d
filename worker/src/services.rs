//! The models and Rust tools that a crew is built from.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures::TryFutureExt;
use reach_shared::json::Object;
use reach_shared::model::message::{ModelReply, ModelRequest};
use reach_shared::text::suggest;
use reach_shared::topology::Permission;
use reach_shared::topology::{self, Backend, Provider, Topology};

use crate::model::{DynModel, Embedder, Endpoint, Model, ModelError, Throttle};
use crate::notify::Notifier;
use crate::tool::{Connections, Servers, Tool, ToolError, Web};

/// What the embedding program supplies.
#[derive(Default)]
pub struct Supplied {
    tools: HashMap<String, Arc<Tool>>,
    models: HashMap<String, Arc<dyn DynModel>>,
}

impl Supplied {
    /// Adds a tool, in place of any other of its name.
    pub fn tool(&mut self, tool: Tool) {
        self.tools.insert(tool.name.clone(), tool.into());
    }

    /// Adds a model, in place of the one declared under `name`.
    pub fn model(&mut self, name: String, model: impl Model) {
        self.models.insert(name, Arc::new(model));
    }

    /// Lets a topology be probed without the program that supplies its models, and names those that are missing.
    pub fn stand_in_for_custom_models(&mut self, topology: &Topology) -> Vec<String> {
        let custom = topology
            .file
            .models
            .iter()
            .filter(|(_, model)| model.provider == Provider::Custom)
            .map(|(name, _)| name);
        let missing = Vec::from_iter(
            custom
                .filter(|name| !self.models.contains_key(*name))
                .cloned(),
        );
        missing
            .iter()
            .for_each(|name| self.model(name.clone(), Absent));
        missing
    }

    /// Stands in for all that a program could supply, for a crew that only reads the journal.
    pub fn absent(topology: &Topology) -> Self {
        let mut supplied = Self::default();
        let native = topology
            .file
            .tools
            .iter()
            .filter(|(_, tool)| matches!(tool.backend(), Backend::Rust));
        for (name, _) in native {
            let refuse =
                |_: Object, _| async { Err::<(), _>(ToolError::rejected("this tool is not here")) };
            supplied.tool(Tool::new(name, "", Permission::Read, refuse));
        }
        for name in topology.file.models.keys() {
            supplied.model(name.clone(), Absent);
        }
        supplied
    }
}

struct Absent;

impl Model for Absent {
    async fn complete(&self, _: &ModelRequest) -> Result<ModelReply, ModelError> {
        Err(ModelError::fatal("this model is not here"))
    }
}

/// A topology's models, MCP servers and Rust tools. The crews of an evaluation share them, so that a local model is loaded once.
pub struct Services {
    pub(crate) tools: HashMap<String, Arc<Tool>>,
    pub(crate) endpoints: HashMap<String, Arc<Endpoint>>,
    pub(crate) embedder: Option<Arc<Embedder>>,
    pub(crate) servers: Servers,
    pub(crate) web: Web,
}

impl Services {
    /// Joins what is declared with what is supplied, or says where the two differ.
    pub fn new(topology: &Topology, mut supplied: Supplied) -> Result<Self, String> {
        let file = &topology.file;
        if let Some(name) = supplied
            .tools
            .keys()
            .find(|name| !file.tools.contains_key(*name))
        {
            return Err(format!(
                "the program supplies the tool `{name}`, which the topology does not declare; \
                 add `[tools.{name}]` with its `permission`, and list it in a worker's `tools`"
            ));
        }
        if let Some(name) = supplied
            .models
            .keys()
            .find(|name| !file.models.contains_key(*name))
        {
            let fix = suggest(name, file.models.keys().map(String::as_str));
            return Err(format!(
                "the program supplies the model `{name}`, which the topology does not declare; {fix}"
            ));
        }

        let (web, mut endpoints) = (Web::default(), HashMap::new());
        let mut throttles = Vec::<(&topology::Model, Arc<Throttle>)>::new();
        for (name, settings) in &file.models {
            let shared = throttles
                .iter()
                .find(|(other, _)| Throttle::is_shared(settings, other));
            let sharers = [settings].into_iter().chain(
                file.models
                    .values()
                    .filter(|other| Throttle::is_shared(settings, other)),
            );
            let throttle = shared.map_or_else(
                || Throttle::new(sharers).into(),
                |(_, throttle)| throttle.clone(),
            );
            throttles.push((settings, throttle.clone()));
            let endpoint = Endpoint::new(
                name,
                settings,
                topology,
                supplied.models.remove(name),
                throttle,
                &web,
            )?;
            endpoints.insert(name.clone(), Arc::new(endpoint));
        }
        let embedder = file
            .embeddings
            .as_ref()
            .map(|settings| Embedder::new(settings, topology, &web).map(Arc::new));
        Ok(Self {
            tools: supplied.tools,
            endpoints,
            embedder: embedder.transpose()?,
            servers: Servers::new(topology, &web),
            web,
        })
    }

    /// Starts the MCP servers that workers draw on, and returns the topology with their tools, if there are any.
    pub async fn connect(&self, topology: &Topology) -> Result<Option<Topology>, String> {
        let listed = topology
            .file
            .workers
            .values()
            .flat_map(|worker| &worker.tools);
        let used = listed
            .flat_map(|pattern| topology.file.servers_behind(pattern))
            .map(|(name, _)| name);
        let used = indexmap::IndexSet::<&String>::from_iter(used)
            .into_iter()
            .map(String::as_str);
        let mut whole = None;
        for (name, listed) in futures::future::try_join_all(Vec::from_iter(
            used.map(|name| self.servers.list(name).map_ok(move |listed| (name, listed))),
        ))
        .await?
        {
            whole
                .get_or_insert_with(|| topology.clone())
                .add_listed(name, listed)?;
        }
        Ok(whole)
    }

    /// Returns what gives the tools of `topology` their backends.
    pub(crate) fn connections<'a>(
        &'a self,
        topology: &'a Topology,
        sandbox: Option<&'a Path>,
    ) -> Connections<'a> {
        Connections::new(topology, &self.tools, &self.servers, &self.web, sandbox)
    }

    /// Returns what sends notifications, over the same HTTP client as the tools.
    pub fn notifier(&self) -> Notifier {
        Notifier::new(self.web.clone())
    }

    /// Ends the MCP servers' sessions and processes.
    pub async fn close(&self) {
        self.servers.close().await;
    }
}
