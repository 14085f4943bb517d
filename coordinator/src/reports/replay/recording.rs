//! What both kinds of replay need: a run's state event by event, and workers that can judge calls
//! and build prompts without reaching any model or tool.

use reach_shared::id::RunId;
use reach_shared::journal::event::{self, Event, Payload};
use reach_shared::journal::outcome::Verdict;
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::topology::Topology;
use reach_store::{History, Store};
use reach_worker::{Agents, Services, Supplied};

use crate::conversation::history;
use crate::error::Error;

/// A verdict as callers see it, without its details.
pub(super) fn kind_of(verdict: &event::Verdict) -> Verdict {
    match verdict {
        event::Verdict::Refused { .. } => Verdict::Refused,
        event::Verdict::Allowed(_) => Verdict::Allowed,
        event::Verdict::Held { .. } => Verdict::Held,
        event::Verdict::Joined { .. } => Verdict::Joined,
        event::Verdict::Delegated { .. } => Verdict::Delegated,
    }
}

/// Whether a verdict came from another write: the same one, or the holder of its `once` key.
pub(super) fn met_its_key(verdict: &event::Verdict) -> bool {
    matches!(
        verdict,
        event::Verdict::Joined { .. }
            | event::Verdict::Refused {
                ground: event::Ground::Repeat,
                ..
            }
    )
}

/// A run as its coordinator saw it, one event at a time.
pub(super) struct Playback<'a> {
    store: &'a Store,
    topology: &'a Topology,
    pub ledger: Ledger,
}

impl<'a> Playback<'a> {
    /// The run before its first event.
    pub(super) fn new(store: &'a Store, topology: &'a Topology, run: &RunId) -> Self {
        let ledger = history::ledger_of(topology, RunState::new(run.clone()), History::default());
        Self {
            store,
            topology,
            ledger,
        }
    }

    pub(super) async fn apply(&mut self, event: &Event) -> Result<(), Error> {
        self.ledger.run.apply(event);
        // A coordinator reads the conversation each time that the run starts, and not in between.
        if let Payload::RunStarted { .. } = event.payload {
            let run = self.ledger.run.clone();
            self.ledger = history::ledger_as_of(self.store, self.topology, run, event.at).await?;
        }
        Ok(())
    }
}

/// A topology's workers, with stand-ins for whatever a program would supply.
pub(super) struct OfflineAgents {
    topology: Topology,
    agents: Agents,
}

impl OfflineAgents {
    pub(super) fn new(topology: &Topology) -> Result<Self, Error> {
        Ok(Self {
            agents: build(topology)?,
            topology: topology.clone(),
        })
    }

    /// The workers for the run with these events. No MCP server is asked for its tools, so those
    /// that the run has called are taken to exist.
    pub(super) fn for_run(&mut self, id: &RunId, events: &[Event]) -> Result<&Agents, Error> {
        let run = RunState::after(id.clone(), events);
        let called = run
            .calls()
            .filter(|(_, call)| call.reaches_a_tool())
            .map(|(_, call)| call.tool.as_str());
        let has_new_tools = self.topology.assume_listed(called);
        if has_new_tools {
            self.agents = build(&self.topology)?;
        }
        Ok(&self.agents)
    }
}

fn build(topology: &Topology) -> Result<Agents, Error> {
    let services = Services::new(topology, Supplied::absent(topology)).map_err(Error::Setup)?;
    Agents::new(topology, &services, None).map_err(Error::Setup)
}
