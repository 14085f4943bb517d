//! The models, MCP servers, Rust tools and HTTP client that a runtime's workers share.
//!
//! A runtime starts with [`Services::new`], then calls [`Services::connect`] to learn the tools of
//! its MCP servers, and builds its workers from the result. It ends with [`Services::close`].

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::try_join_all;
use indexmap::IndexSet;
use reach_shared::topology::{self, Listed, Topology};

use crate::hook::Hooks;
use crate::knowledge::Libraries;
use crate::model::{DynModel, Embedder, Endpoint, Route, Throttle};
use crate::notify::Notifier;
use crate::supplied::{Listings, Supplied};
use crate::tool::{Connections, Sandbox, Servers, Tool, Web};

/// What a runtime's workers share to reach models and tools.
///
/// All trials of an evaluation share one, so that a local model is loaded only once.
pub struct Services {
    /// Every model of the topology, by name.
    pub(crate) endpoints: HashMap<String, Arc<Endpoint>>,
    /// The model under `[embeddings]`, if there is one.
    pub(crate) embedder: Option<Arc<Embedder>>,
    /// The servers under `[mcp]`.
    pub(crate) servers: Servers,
    /// The help articles of the tools with `knowledge`.
    pub libraries: Arc<Libraries>,
    /// What the embedding program runs around each call.
    pub(crate) hooks: Hooks,
    /// The tools that the embedding program supplies, by name.
    rust_tools: HashMap<String, Arc<Tool>>,
    /// What the servers are taken to list, if they are not to be asked.
    listings: Option<Listings>,
    web: Web,
}

impl Services {
    /// Joins what is declared with what is supplied, or says where the two differ.
    ///
    /// Nothing is started, loaded or contacted yet.
    pub fn new(topology: &Topology, supplied: Supplied) -> Result<Self, String> {
        supplied.check_declared(topology)?;
        let web = Web::default();
        let endpoints = endpoints(topology, supplied.models, &web)?;
        let embedder = match &topology.file.embeddings {
            Some(settings) => Some(Arc::new(Embedder::new(settings, topology, &web)?)),
            None => None,
        };
        let libraries = Libraries::new(topology, embedder.as_ref(), supplied.progress);
        Ok(Self {
            libraries: Arc::new(libraries),
            endpoints,
            embedder,
            servers: Servers::new(topology, &web),
            hooks: supplied.hooks,
            rust_tools: supplied.tools,
            listings: supplied.listings,
            web,
        })
    }

    /// Starts the MCP servers that workers draw on, and returns the topology with their tools
    /// added.
    ///
    /// It returns `None` if workers draw on no server, since the topology is then complete already.
    pub async fn connect(&self, topology: &Topology) -> Result<Option<Topology>, String> {
        let listings = self.listings(topology).await?;
        if listings.is_empty() {
            return Ok(None);
        }
        let mut complete = topology.clone();
        for (name, listed) in listings {
            complete.add_listed(&name, listed)?;
        }
        Ok(Some(complete))
    }

    /// Returns the tools of each MCP server that workers draw on.
    pub async fn listings(&self, topology: &Topology) -> Result<Listings, String> {
        let names = servers_in_use(topology);
        let mut listings = Vec::new();
        for name in &names {
            listings.push(self.list(name));
        }
        let listings = try_join_all(listings).await?;
        Ok(names.into_iter().map(String::from).zip(listings).collect())
    }

    async fn list(&self, server: &str) -> Result<Vec<Listed>, String> {
        let Some(recorded) = &self.listings else {
            return self.servers.list(server).await;
        };
        recorded.get(server).cloned().ok_or_else(|| {
            format!("the recording does not know the MCP server `{server}`; record it again")
        })
    }

    /// Returns the model of this name, followed by its fallbacks.
    pub(crate) fn route(&self, topology: &Topology, model: &str) -> Route {
        let mut endpoints = vec![self.endpoints[model].clone()];
        for fallback in &topology.file.models[model].fallback {
            endpoints.push(self.endpoints[fallback.as_str()].clone());
        }
        Route::new(endpoints)
    }

    /// Returns what gives the tools of `topology` their backends.
    pub(crate) fn connections<'a>(
        &'a self,
        topology: &'a Topology,
        sandbox: Option<Sandbox<'a>>,
    ) -> Connections<'a> {
        Connections::new(
            topology,
            &self.rust_tools,
            &self.servers,
            &self.libraries,
            &self.web,
            sandbox,
        )
    }

    /// Returns what sends notifications, over the same HTTP client as the tools.
    pub fn notifier(&self) -> Notifier {
        Notifier::new(self.web.clone())
    }

    /// Ends the MCP servers' sessions and processes, and stops any indexing.
    pub async fn close(&self) {
        self.libraries.close();
        self.servers.close().await;
    }
}

/// Builds an endpoint for every declared model, on the supplied model of that name if there is one.
fn endpoints(
    topology: &Topology,
    mut supplied: HashMap<String, Arc<dyn DynModel>>,
    web: &Web,
) -> Result<HashMap<String, Arc<Endpoint>>, String> {
    let mut throttles = Throttles {
        topology,
        made: Vec::new(),
    };
    let mut endpoints = HashMap::new();
    for (name, settings) in &topology.file.models {
        let model = supplied.remove(name);
        let throttle = throttles.for_model(settings);
        let endpoint = Endpoint::new(name, settings, topology, model, throttle, web)?;
        endpoints.insert(name.clone(), Arc::new(endpoint));
    }
    Ok(endpoints)
}

/// Hands out throttles, so that models which count against the same limits get the same one.
struct Throttles<'a> {
    topology: &'a Topology,
    /// Each throttle so far, with the model that it was made for.
    made: Vec<(&'a topology::Model, Arc<Throttle>)>,
}

impl<'a> Throttles<'a> {
    fn for_model(&mut self, model: &'a topology::Model) -> Arc<Throttle> {
        for (other, throttle) in &self.made {
            if Throttle::is_shared(model, other) {
                return throttle.clone();
            }
        }
        // A model without an address shares with none, not even itself, so it is named apart.
        let models = self.topology.file.models.values();
        let sharers = models.filter(|other| Throttle::is_shared(model, other));
        let throttle = Arc::new(Throttle::new(std::iter::once(model).chain(sharers)));
        self.made.push((model, throttle.clone()));
        throttle
    }
}

/// Names each MCP server whose tools some worker may hold, or has facts looked up with.
fn servers_in_use(topology: &Topology) -> IndexSet<&str> {
    let mut names = IndexSet::new();
    for worker in topology.file.workers.values() {
        let for_facts = topology.file.held_for_facts(&worker.tools).into_keys();
        for pattern in worker.tools.iter().map(String::as_str).chain(for_facts) {
            for (name, _) in topology.file.servers_behind(pattern) {
                names.insert(name.as_str());
            }
        }
    }
    names
}
