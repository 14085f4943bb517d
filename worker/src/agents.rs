//! Builds every worker of a topology, each with its own toolbox.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use reach_shared::topology::COORDINATOR;
use reach_shared::topology::{DEFAULT_MODEL, Split, Topology, Worker};

use crate::model::{ModelError, OnProgress, Route};
use crate::tool::{Declared, Toolbox};
use crate::{Agent, Services, prompt};

const PLANNER: &str = "Split the customer's request into tasks and hand each to the worker that suits it; \
    tasks that do not depend on each other may go out together. Then answer the customer in their language, \
    saying only what the workers report.";

const GATHERER: &str = "Write one answer to the customer, in their language, from the results that follow their message. \
    Say that something was done only if a result says so.";

/// The workers of one runtime, and the coordinator's own.
pub struct Agents {
    agents: HashMap<String, Arc<Agent>>,
}

impl Agents {
    /// With a `sandbox` folder, SQLite tools work on fresh databases there, and exports go there.
    pub fn new(
        topology: &Topology,
        services: &Services,
        sandbox: Option<&Path>,
    ) -> Result<Self, String> {
        let (file, endpoints) = (&topology.file, &services.endpoints);
        let (mut connections, mut tools) =
            (services.connections(topology, sandbox), HashMap::new());
        for (name, policy) in file
            .workers
            .values()
            .flat_map(|worker| file.held(&worker.tools))
        {
            if let Entry::Vacant(free) = tools.entry(name) {
                free.insert(Arc::new(Declared::new(name, policy, &mut connections)?));
            }
        }
        let redactor = Arc::new(topology.redactor.clone());
        let agent = |name: &str, settings: Worker, toolbox| {
            let names = [&settings.model]
                .into_iter()
                .chain(&file.models[&settings.model].fallback);
            let agent = Agent {
                name: name.into(),
                limits: topology.limits_of(&settings),
                route: Route(names.map(|name| endpoints[name.as_str()].clone()).collect()),
                examples: prompt::examples(&settings.examples),
                redactor: redactor.clone(),
                embedder: services
                    .embedder
                    .clone()
                    .filter(|_| settings.memory.is_some()),
                default_depth: file
                    .coordinator
                    .as_ref()
                    .map(|own| own.depth)
                    .unwrap_or_default(),
                settings,
                toolbox,
            };
            (name.to_owned(), Arc::new(agent))
        };
        let mut agents = HashMap::new();
        for (name, worker) in &file.workers {
            let toolbox = Toolbox::of_tools(
                file.held(&worker.tools)
                    .into_keys()
                    .map(|tool| tools[tool].clone()),
            );
            agents.extend([agent(name, worker.clone(), toolbox)]);
        }
        let coordinator = |duty: &str| {
            let (instructions, model) = file
                .coordinator
                .as_ref()
                .map_or(("", DEFAULT_MODEL), |own| (&own.instructions, &own.model));
            Worker {
                instructions: format!("{instructions}\n\n{duty}").trim().into(),
                model: model.into(),
                ..Worker::default()
            }
        };
        agents.extend(match file.split() {
            Split::Planned => Some(agent(
                COORDINATOR,
                coordinator(PLANNER),
                Toolbox::of_workers(&file.workers),
            )),
            Split::Pipeline(own) if own.reply.is_none() => Some(agent(
                COORDINATOR,
                coordinator(GATHERER),
                Toolbox::default(),
            )),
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
        for embedder in self.agents.values().flat_map(|agent| &agent.embedder) {
            embedder.prepare(progress).await?;
        }
        Ok(())
    }
}
