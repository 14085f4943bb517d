//! The models and Rust tools that a crew is built from.

use std::collections::HashMap;
use std::sync::Arc;

use reach_shared::json::Object;
use reach_shared::message::{ModelReply, ModelRequest};
use reach_shared::outcome::Permission;
use reach_shared::text::suggest;
use reach_shared::topology::Topology;

use crate::model::{DynModel, Embedder, Endpoint, Model, ModelError};
use crate::tool::{Tool, ToolError, Web};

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

    /// Stands in for all that a program could supply, for a crew that only reads the journal.
    pub fn absent(topology: &Topology) -> Self {
        let mut supplied = Self::default();
        let native = topology.file.tools.iter().filter(|(_, tool)| tool.http.is_none() && tool.sql.is_none());
        for (name, _) in native {
            let refuse = |_: Object, _| async { Err::<(), _>(ToolError::rejected("this tool is not here")) };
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

/// A topology's models and Rust tools. The crews of an evaluation share them, so that a local model is loaded once.
pub struct Equipment {
    pub(crate) tools: HashMap<String, Arc<Tool>>,
    pub(crate) endpoints: HashMap<String, Arc<Endpoint>>,
    pub(crate) embedder: Option<Arc<Embedder>>,
    pub(crate) web: Web,
}

impl Equipment {
    /// Joins what is declared with what is supplied, or says where the two differ.
    pub fn new(topology: &Topology, mut supplied: Supplied) -> Result<Self, String> {
        let file = &topology.file;
        if let Some(name) = supplied.tools.keys().find(|name| !file.tools.contains_key(*name)) {
            return Err(format!(
                "the program supplies the tool `{name}`, which the topology does not declare; \
                 add `[tools.{name}]` with its `permission`, and list it in a worker's `tools`"
            ));
        }
        if let Some(name) = supplied.models.keys().find(|name| !file.models.contains_key(*name)) {
            let fix = suggest(name, file.models.keys().map(String::as_str));
            return Err(format!("the program supplies the model `{name}`, which the topology does not declare; {fix}"));
        }

        let (web, mut endpoints) = (Web::default(), HashMap::new());
        for (name, settings) in &file.models {
            let endpoint = Endpoint::new(name, settings, topology, supplied.models.remove(name), &web)?;
            endpoints.insert(name.clone(), Arc::new(endpoint));
        }
        let embedder = file.embeddings.as_ref().map(|settings| Embedder::new(settings, topology, &web).map(Arc::new));
        Ok(Self { tools: supplied.tools, endpoints, embedder: embedder.transpose()?, web })
    }
}
