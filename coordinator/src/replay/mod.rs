//! Going through recorded runs again. It folds their events, and calls no model or tool.

mod against;
mod frames;

use reach_shared::event::{Event, Payload};
use reach_shared::id::RunId;
use reach_shared::state::{Ledger, RunState};
use reach_shared::store::Store;
use reach_worker::{Crew, Equipment, Supplied};

pub use self::against::{Comparison, Divergence};
pub use self::frames::{Frame, FrameCall};
use crate::{Error, Topology, conversation};

/// A topology's workers, with stand-ins for what a program would supply.
fn inert_crew(topology: &Topology) -> Result<Crew, Error> {
    let equipment = Equipment::new(&topology.0, Supplied::absent(&topology.0));
    equipment.and_then(|equipment| Crew::new(&topology.0, &equipment, None)).map_err(Error::Setup)
}

/// A run as its coordinator saw it, one event at a time.
struct Rewind<'a> {
    store: &'a Store,
    topology: &'a Topology,
    ledger: Ledger,
}

impl<'a> Rewind<'a> {
    /// Also returns the events to apply.
    async fn start(store: &'a Store, topology: &'a Topology, run: &str) -> Result<(Self, Vec<Event>), Error> {
        let id = RunId::from(run);
        let events =
            Some(store.events(&id).await?).filter(|events| !events.is_empty()).ok_or_else(|| Error::no_run(run))?;
        Ok((
            Self { store, topology, ledger: conversation::ledger(topology, RunState::new(id), Default::default()) },
            events,
        ))
    }

    async fn apply(&mut self, event: &Event) -> Result<(), Error> {
        let run = &mut self.ledger.run;
        run.apply(event);
        if matches!(event.payload, Payload::RunStarted { .. }) && run.arrival.conversation.is_some() {
            let others =
                self.store.conversation_as_of(&run.id, self.topology.0.file.limits.history.get(), event.at).await?;
            self.ledger = conversation::ledger(self.topology, run.clone(), others);
        }
        Ok(())
    }
}
