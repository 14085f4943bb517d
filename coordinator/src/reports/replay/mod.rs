//! Going through recorded runs again. It folds their events, and calls no model or tool.

mod against;
mod frames;

use reach_shared::id::RunId;
use reach_shared::journal::event::{Event, Payload};
pub use reach_shared::journal::outcome::Verdict;
use reach_shared::journal::state::{Ledger, RunState};
use reach_store::Store;
use reach_worker::{Agents, Services, Supplied};

pub use self::against::{Comparison, Divergence};
pub use self::frames::{Frame, FrameCall};
use crate::conversation::history;
use crate::{Error, Topology};

/// A topology's workers, with stand-ins for what a program would supply. No MCP server is asked for its tools: those
/// that recorded runs called are taken to exist.
struct Inert {
    topology: reach_shared::topology::Topology,
    agents: Agents,
}

impl Inert {
    fn new(topology: &Topology) -> Result<Self, Error> {
        Ok(Self {
            agents: Self::agents(&topology.0)?,
            topology: (*topology.0).clone(),
        })
    }

    fn agents(topology: &reach_shared::topology::Topology) -> Result<Agents, Error> {
        let services = Services::new(topology, Supplied::absent(topology));
        services
            .and_then(|services| Agents::new(topology, &services, None))
            .map_err(Error::Setup)
    }

    fn agents_for(&mut self, events: &[Event]) -> Result<&Agents, Error> {
        let mut run = RunState::new("".into());
        events.iter().for_each(|event| run.apply(event));
        let called = run
            .calls()
            .filter(|(_, call)| call.reaches_a_tool())
            .map(|(_, call)| call.tool.as_str());
        if self.topology.assume_listed(called) {
            self.agents = Self::agents(&self.topology)?;
        }
        Ok(&self.agents)
    }
}

/// A run as its coordinator saw it, one event at a time.
struct Rewind<'a> {
    store: &'a Store,
    topology: &'a Topology,
    ledger: Ledger,
}

impl<'a> Rewind<'a> {
    /// Also returns the events to apply.
    async fn start(
        store: &'a Store,
        topology: &'a Topology,
        run: &str,
    ) -> Result<(Self, Vec<Event>), Error> {
        let id = RunId::from(run);
        let events = Some(store.events().events(&id).await?)
            .filter(|events| !events.is_empty())
            .ok_or_else(|| Error::no_run(run))?;
        Ok((
            Self {
                store,
                topology,
                ledger: history::ledger(topology, RunState::new(id), Default::default()),
            },
            events,
        ))
    }

    async fn apply(&mut self, event: &Event) -> Result<(), Error> {
        let run = &mut self.ledger.run;
        run.apply(event);
        if matches!(event.payload, Payload::RunStarted { .. }) && run.arrival.conversation.is_some()
        {
            let others = self
                .store
                .conversations()
                .conversation_as_of(&run.id, self.topology.0.file.limits.history.get(), event.at)
                .await?;
            self.ledger = history::ledger(self.topology, run.clone(), others);
        }
        Ok(())
    }
}
