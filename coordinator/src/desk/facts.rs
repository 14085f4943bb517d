//! What a person needs at hand to decide a run's draft, or to answer its customer.

use reach_shared::journal::state::RunState;
use reach_shared::json::Object;
use reach_shared::topology::Topology;
use reach_store::Store;
use schemars::JsonSchema;
use serde::Serialize;

use super::calls::{self, CallRecord, CallStatus};
use crate::conversation::history;
use crate::error::Error;
use crate::records;

/// How many look-ups, and how many runs with writes, the facts have.
const MOST_FACTS: u32 = 20;

/// The facts around one run.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let facts = runtime.journal().desk().facts(&run).await?;
assert_eq!(facts.context["customer_id"], "c-1");
assert!(facts.writes.is_empty());
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Facts {
    /// The run's context.
    pub context: Object,
    /// The latest reads of the run and of its customer's earlier turns, newest first.
    pub looked_up: Vec<CallRecord>,
    /// The customer's latest writes in any conversation, sent or drafted, newest first.
    pub writes: Vec<CallRecord>,
}

pub(super) async fn read(store: &Store, topology: &Topology, id: &str) -> Result<Facts, Error> {
    let events = records::events(store, &id.into()).await?;
    let run = RunState::after(id.into(), &events);
    let own_calls = calls::of_run(topology, &run, &events);
    Ok(Facts {
        context: run.context(),
        looked_up: reads(store, topology, &run, &own_calls).await?,
        writes: writes(store, topology, &run, &own_calls).await?,
    })
}

/// The latest reads of a run and of its customer's earlier turns, newest first.
async fn reads(
    store: &Store,
    topology: &Topology,
    run: &RunState,
    own_calls: &[CallRecord],
) -> Result<Vec<CallRecord>, Error> {
    let ledger = history::ledger(store, topology, run.clone()).await?;
    let mut all = Vec::new();
    for turn in &ledger.earlier {
        all.extend(calls::of_run(topology, turn, &[]));
    }
    all.extend_from_slice(own_calls);

    let mut reads: Vec<CallRecord> = Vec::new();
    for call in all.into_iter().rev() {
        let has_reached_its_tool = matches!(
            call.status,
            CallStatus::Succeeded | CallStatus::TurnedDown | CallStatus::Failed
        );
        let was_read_again = reads
            .iter()
            .any(|later| later.tool == call.tool && later.args == call.args);
        if !call.write && has_reached_its_tool && !was_read_again {
            reads.push(call);
        }
    }
    reads.truncate(MOST_FACTS as usize);
    Ok(reads)
}

/// The writes of a run and of its customer's latest other runs, newest first.
async fn writes(
    store: &Store,
    topology: &Topology,
    run: &RunState,
    own_calls: &[CallRecord],
) -> Result<Vec<CallRecord>, Error> {
    let keys = &topology.customer_keys;
    let customer = keys.identify(&run.context());
    let conversation = run.arrival.conversation.as_ref();
    let desk = store.desk();
    let mut writes = own_calls.to_vec();
    for id in desk
        .runs_with_writes(&customer, conversation, MOST_FACTS)
        .await?
    {
        if id == run.id {
            continue;
        }
        let events = store.events().all(&id).await?;
        let other = RunState::after(id, &events);
        // A visitor's conversation may also hold the turns of someone who has signed in.
        if keys.identify(&other.context()) == customer {
            writes.extend(calls::of_run(topology, &other, &events));
        }
    }
    writes.retain(|call| call.write);
    writes.sort_by_key(|call| std::cmp::Reverse(call.at));
    Ok(writes)
}
