//! All that a store holds on one customer, which is what `forget` would erase.

use reach_shared::journal::outcome::AuditEntry;
use reach_shared::journal::state::RunState;
use reach_shared::topology::Topology;
use reach_store::{Event, Feedback, Store};
use reach_worker::learning::card::{Card, StoredCard};
use reach_worker::learning::memory::Memory;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::desk::{self, Message};
use crate::error::Error;

/// What [`Journal::export`](crate::Journal::export) finds.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CustomerRecords {
    /// Their runs, oldest first, with those from before they signed in.
    pub runs: Vec<RunRecords>,
    /// What workers remember of them.
    pub memories: Vec<Memory>,
    /// The lessons that were drawn from their runs.
    pub cards: Vec<Card>,
    /// The paths of the files that their runs wrote with export tools.
    pub exports: Vec<String>,
}

/// All that is held of one run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunRecords {
    /// Its id.
    pub run: String,
    /// Its conversation.
    pub conversation: Option<String>,
    /// Its context.
    pub context: Map<String, Value>,
    /// What was said and decided, oldest first.
    pub messages: Vec<Message>,
    /// The writes that it sent or drafted.
    pub writes: Vec<AuditEntry>,
    /// The customer's rating of its answer.
    pub feedback: Option<Feedback>,
    /// Its whole journal, which the messages and the writes are made from.
    pub events: Vec<Event>,
}

pub(super) async fn collect(
    store: &Store,
    topology: &Topology,
    key: &str,
    value: &str,
) -> Result<CustomerRecords, Error> {
    let held = store.eraser().held(topology, key, value).await?;
    let mut ratings = store.ratings().of_runs(held.runs.clone()).await?;
    let mut runs = Vec::new();
    for id in held.runs {
        let run = id.as_str().into();
        let events = store.events().all(&run).await?;
        let state = RunState::after(run, &events);
        runs.push(RunRecords {
            conversation: state.arrival.conversation.clone().map(String::from),
            context: state.context(),
            messages: desk::messages_of_run(topology, &state.id, &events),
            writes: state.audit(),
            feedback: ratings.remove(&id),
            events: store.events().records(&state.id, 0).await?,
            run: id,
        });
    }
    Ok(CustomerRecords {
        runs,
        memories: held.memories,
        cards: held.cards.iter().map(StoredCard::view).collect(),
        exports: held.exports,
    })
}
