//! Builds an [`Agent`] for every worker of a topology, each with its own toolbox.

use std::collections::HashMap;
use std::sync::Arc;

use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{COORDINATOR, DEFAULT_MODEL, Depth, Split, Topology, Worker};

use crate::agent::Agent;
use crate::knowledge::Libraries;
use crate::model::{ModelError, OnProgress};
use crate::prompt;
use crate::recording::Recorder;
use crate::services::Services;
use crate::tool::{Declared, Sandbox, Toolbox};

/// The duty of a coordinator that plans the tasks itself.
const PLANNER: &str = "Split the customer's request into tasks and hand each to the worker that \
    suits it; tasks that do not depend on each other may go out together. Then answer the \
    customer in their language, saying only what the workers report.";

/// The duty of a coordinator that only writes the answer at the end of a pipeline.
const GATHERER: &str = "Write one answer to the customer, in their language, from the results \
    that follow their message. Say that something was done only if a result says so.";

/// The workers of one runtime, and the coordinator's own agent if it needs a model.
pub struct Agents {
    by_name: HashMap<String, Arc<Agent>>,
    /// The help articles that their tools search.
    pub libraries: Arc<Libraries>,
}

impl Agents {
    /// Builds the agents of a topology. Those of an evaluation's trial get a `sandbox`.
    pub fn new(
        topology: &Topology,
        services: &Services,
        sandbox: Option<Sandbox<'_>>,
    ) -> Result<Self, String> {
        let file = &topology.file;
        let tools = connect_tools(topology, services, sandbox)?;
        let builder = Builder {
            topology,
            services,
            redactor: Arc::new(topology.redactor.clone()),
            recorder: sandbox.and_then(|sandbox| sandbox.recorder),
        };

        let mut by_name = HashMap::new();
        for (name, worker) in &file.workers {
            let held = file.held(&worker.tools).into_keys();
            let toolbox = Toolbox::of_tools(held.map(|tool| tools[tool].clone()), worker);
            let for_facts = file.held_for_facts(&worker.tools).into_keys();
            let toolbox = toolbox.with_fact_tools(for_facts.map(|tool| tools[tool].clone()));
            by_name.insert(name.clone(), builder.agent(name, worker.clone(), toolbox));
        }
        if let Some(coordinator) = builder.coordinator() {
            by_name.insert(COORDINATOR.to_owned(), coordinator);
        }
        Ok(Self {
            by_name,
            libraries: services.libraries.clone(),
        })
    }

    /// Returns the agent of the worker with this name.
    pub fn agent(&self, name: &str) -> Option<&Arc<Agent>> {
        self.by_name.get(name)
    }

    /// Gets every model in use ready, so that a first download does not eat a run's deadline.
    pub async fn prepare(&self, progress: &OnProgress) -> Result<(), ModelError> {
        for agent in self.by_name.values() {
            agent.route.prepare(progress).await?;
        }
        for agent in self.by_name.values() {
            if let Some(embedder) = &agent.embedder {
                embedder.prepare(progress).await?;
            }
        }
        Ok(())
    }
}

/// Connects each tool that any worker holds. Workers that hold the same tool share it.
fn connect_tools<'a>(
    topology: &'a Topology,
    services: &Services,
    sandbox: Option<Sandbox<'_>>,
) -> Result<HashMap<&'a str, Arc<Declared>>, String> {
    let file = &topology.file;
    let mut connections = services.connections(topology, sandbox);
    let mut tools = HashMap::new();
    for worker in file.workers.values() {
        let for_facts = file.held_for_facts(&worker.tools);
        for (name, policy) in file.held(&worker.tools).into_iter().chain(for_facts) {
            if !tools.contains_key(name) {
                let tool = Declared::new(name, policy, &mut connections)?;
                tools.insert(name, Arc::new(tool));
            }
        }
    }
    Ok(tools)
}

/// What all agents of a topology are built from.
struct Builder<'a> {
    topology: &'a Topology,
    services: &'a Services,
    redactor: Arc<Redactor>,
    recorder: Option<&'a Arc<Recorder>>,
}

impl Builder<'_> {
    fn agent(&self, name: &str, settings: Worker, toolbox: Toolbox) -> Arc<Agent> {
        // A playback has no embedder, and must recall the same memories as its recording did.
        let embedder = if settings.memory.is_some() && self.recorder.is_none() {
            self.services.embedder.clone()
        } else {
            None
        };
        let default_depth = match &self.topology.file.coordinator {
            Some(coordinator) => coordinator.depth,
            None => Depth::default(),
        };
        let route = self.services.route(self.topology, &settings.model);
        Arc::new(Agent {
            name: name.to_owned(),
            limits: self.topology.limits_of(&settings),
            route: route.recorded_by(self.recorder, name),
            hooks: self.services.hooks.clone(),
            examples: prompt::examples(&settings),
            redactor: self.redactor.clone(),
            customer_keys: self.topology.customer_keys.clone(),
            privacy: self.topology.file.privacy.clone(),
            embedder,
            default_depth,
            settings,
            toolbox,
        })
    }

    /// Returns the coordinator's own agent, if it has anything to ask a model.
    fn coordinator(&self) -> Option<Arc<Agent>> {
        let file = &self.topology.file;
        match file.split() {
            Split::Planned => {
                Some(self.coordinator_with(PLANNER, Toolbox::of_workers(&file.workers)))
            }
            Split::Pipeline(coordinator) if coordinator.reply.is_none() => {
                Some(self.coordinator_with(GATHERER, Toolbox::default()))
            }
            Split::Pipeline(_) | Split::Direct(_) => None,
        }
    }

    /// Builds the coordinator as a worker whose instructions end with its `duty`.
    fn coordinator_with(&self, duty: &str, toolbox: Toolbox) -> Arc<Agent> {
        let mut settings = Worker {
            instructions: duty.to_owned(),
            model: DEFAULT_MODEL.to_owned(),
            ..Worker::default()
        };
        if let Some(coordinator) = &self.topology.file.coordinator {
            let instructions = format!("{}\n\n{duty}", coordinator.instructions);
            settings.instructions = instructions.trim().to_owned();
            settings.model = coordinator.model.clone();
        }
        self.agent(COORDINATOR, settings, toolbox)
    }
}
