//! Builds every worker of a topology, each with its own toolbox.

use std::collections::HashMap;
use std::sync::Arc;

use reach_shared::state::COORDINATOR;
use reach_shared::text::suggest;
use reach_shared::topology::{DEFAULT_MODEL, Split, Topology, Worker};

use crate::model::{DynModel, Endpoint, Model, ModelError, OnProgress, Route};
use crate::tool::{Connections, Declared, Tool, Toolbox};
use crate::{Agent, prompt};

const PLANNER: &str = "Split the customer's request into tasks and hand each to the worker that suits it; \
    tasks that do not depend on each other may go out together. Then answer the customer in their language, \
    saying only what the workers report.";

const GATHERER: &str = "Write one answer to the customer, in their language, from the results that follow their message. \
    Say that something was done only if a result says so.";

/// What the embedding program supplies.
#[derive(Default)]
pub struct Supplied {
    tools: HashMap<String, Tool>,
    models: HashMap<String, Arc<dyn DynModel>>,
}

impl Supplied {
    /// Adds a tool, in place of any other of its name.
    pub fn tool(&mut self, tool: Tool) {
        self.tools.insert(tool.name.clone(), tool);
    }

    /// Adds a model, in place of the one declared under `name`.
    pub fn model(&mut self, name: String, model: impl Model) {
        self.models.insert(name, Arc::new(model));
    }
}

/// The workers of one runtime, and the coordinator's own.
pub struct Crew {
    agents: HashMap<String, Arc<Agent>>,
}

impl Crew {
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

        let mut connections = Connections::default();
        let mut endpoints = HashMap::new();
        for (name, settings) in &file.models {
            let endpoint = Endpoint::new(name, settings, topology, supplied.models.remove(name), &connections.web)?;
            endpoints.insert(name.as_str(), Arc::new(endpoint));
        }
        let mut tools = HashMap::new();
        for (name, policy) in &file.tools {
            tools.insert(
                name.as_str(),
                Arc::new(Declared::new(name, policy, topology, supplied.tools.remove(name), &mut connections)?),
            );
        }

        let redactor = Arc::new(topology.redactor.clone());
        let agent = |name: &str, settings: Worker, toolbox| {
            let names = [&settings.model].into_iter().chain(&file.models[&settings.model].fallback);
            let agent = Agent {
                name: name.into(),
                limits: topology.limits_of(&settings),
                route: Route(names.map(|name| endpoints[name.as_str()].clone()).collect()),
                examples: prompt::examples(&settings.examples),
                redactor: redactor.clone(),
                settings,
                toolbox,
            };
            (name.to_owned(), Arc::new(agent))
        };
        let mut agents = HashMap::new();
        for (name, worker) in &file.workers {
            let toolbox = Toolbox::of_tools(worker.tools.iter().map(|tool| tools[tool.as_str()].clone()));
            agents.extend([agent(name, worker.clone(), toolbox)]);
        }
        let coordinator = |duty: &str| {
            let (instructions, model) =
                file.coordinator.as_ref().map_or(("", DEFAULT_MODEL), |own| (&own.instructions, &own.model));
            Worker {
                instructions: format!("{instructions}\n\n{duty}").trim().into(),
                model: model.into(),
                ..Worker::default()
            }
        };
        agents.extend(match file.split() {
            Split::Planned => Some(agent(COORDINATOR, coordinator(PLANNER), Toolbox::of_workers(&file.workers))),
            Split::Pipeline(own) if own.reply.is_none() => {
                Some(agent(COORDINATOR, coordinator(GATHERER), Toolbox::default()))
            }
            Split::Pipeline(_) | Split::Direct(_) => None,
        });
        Ok(Self { agents })
    }

    /// The worker of this name.
    pub fn agent(&self, name: &str) -> Option<&Arc<Agent>> {
        self.agents.get(name)
    }

    /// Gets every model in use ready, so that a first download does not eat a run's deadline.
    pub async fn prepare(&self, progress: &OnProgress) -> Result<(), ModelError> {
        for endpoint in self.agents.values().flat_map(|agent| &agent.route.0) {
            endpoint.prepare(progress).await?;
        }
        Ok(())
    }
}
