//! Putting a runtime together from a topology and what the program supplies.

use std::sync::{Arc, Weak};

use reach_shared::topology::{Seed, Topology};
use reach_store::{Seeding, Store};
use reach_worker::{Agents, OnProgress, Services, Supplied};
use tokio_util::sync::CancellationToken;

use super::activations::{Activations, random_bits};
use crate::error::Error;
use crate::records::POLL;
use crate::run::{KeptAnswers, Resources};

/// Models and MCP servers that are ready for use.
pub(crate) struct Connected {
    pub services: Services,
    /// The topology, with the tools that its MCP servers have listed.
    pub topology: Arc<Topology>,
}

/// Joins what a topology declares with what the program supplies, and starts the MCP servers.
pub(crate) async fn connect(
    topology: Arc<Topology>,
    supplied: Supplied,
) -> Result<Connected, Error> {
    if let Some(variable) = &topology.lacks {
        return Err(Error::Setup(format!(
            "the environment variable `{variable}` is not set, so this topology can only open \
             its records; set it, and use `Topology::load`"
        )));
    }
    let services = Services::new(&topology, supplied).map_err(Error::Setup)?;
    let with_listed_tools = services.connect(&topology).await.map_err(Error::Setup)?;
    Ok(Connected {
        services,
        topology: with_listed_tools.map_or(topology, Arc::new),
    })
}

/// Gives a store the topology's `[[cards]]`. A runtime's topology also says whose the private cards
/// of an older store are.
pub(crate) async fn seed_cards(
    store: &Store,
    topology: &Topology,
    how: Seeding,
) -> Result<(), Error> {
    let seeds = topology.file.cards.iter().map(Seed::card);
    let cards = store.cards();
    cards.seed(seeds, how, store.now()).await?;
    if how == Seeding::Match {
        cards.find_customers(&topology.customer_keys).await?;
    }
    Ok(())
}

/// Makes this process known to the store as an owner of runs, ready to take requests.
pub(crate) async fn start(
    topology: Arc<Topology>,
    agents: Agents,
    store: Store,
    progress: OnProgress,
) -> Result<Arc<Activations>, Error> {
    let lease = topology.file.store.lease.0;
    let owner = store.owners().new_owner(random_bits(), lease).await?;
    let resources = Resources {
        topology,
        agents,
        store,
        owner,
        draining: CancellationToken::new(),
        kept_answers: KeptAnswers::default(),
    };
    let activations = Arc::new(Activations::new(resources, progress));
    tokio::spawn(relay_signals(Arc::downgrade(&activations)));
    Ok(activations)
}

/// Tells active runs of the decisions and cancels that other processes have stored for them. It
/// ends with the runtime.
async fn relay_signals(activations: Weak<Activations>) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(activations) = activations.upgrade() else {
            return;
        };
        if activations.count() == 0 {
            continue;
        }
        // An error can be ignored, since the transaction that settles a run finds what was missed.
        let Resources { store, owner, .. } = activations.resources();
        for run in store.signals().signalled(owner).await.unwrap_or_default() {
            if let Some(activation) = activations.get(&run) {
                activation.signalled.notify_one();
            }
        }
    }
}
