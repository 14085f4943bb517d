//! What a run knows of the other turns of its conversation.
//!
//! It knows only those of its own customer. Everything that a turn hands on reaches the next
//! through the [`Ledger`] that is made here: the messages and results that a model is shown, the
//! values that ground a call, the context that tools have set, and the drafts that can be joined or
//! withdrawn.

use std::sync::OnceLock;

use reach_shared::journal::event::Inherited;
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::privacy::Scans;
use reach_shared::time::Millis;
use reach_shared::topology::{File, Topology, Untrusted};
use reach_store::{History, Speaker, Store, Wanted};

use crate::error::Error;

/// A photo is handed on for so many turns. It costs a model as much as a long message each time.
const TURNS_WITH_PHOTOS: usize = 6;

/// A run with its customer's other turns, as they stand now.
pub(crate) async fn ledger(
    store: &Store,
    topology: &Topology,
    run: RunState,
) -> Result<Ledger, Error> {
    ledger_as_of(store, topology, run, Millis::MAX).await
}

/// A run with its customer's other turns, as they stood at a moment.
pub(crate) async fn ledger_as_of(
    store: &Store,
    topology: &Topology,
    run: RunState,
    at: Millis,
) -> Result<Ledger, Error> {
    let Some(conversation) = &run.arrival.conversation else {
        return Ok(ledger_of(topology, run, History::default()));
    };
    let keys = &topology.customer_keys;
    let speaker = Speaker {
        conversation,
        keys,
        customer: keys.identify(&run.arrival.context),
        topology: run.arrival.topology.as_deref(),
    };
    let wanted = Wanted {
        latest: topology.file.limits.history.get(),
        all: topology.rules_read_the_past,
        at,
    };
    // It is boxed so that a run outside any conversation does not pay for its size.
    let history = Box::pin(store.turns().history(&speaker, &run.id, wanted)).await?;
    Ok(ledger_of(topology, run, history))
}

/// A run with these turns around it.
pub(crate) fn ledger_of(topology: &Topology, run: RunState, mut history: History) -> Ledger {
    // The run that followed such a turn has its message again.
    for turns in [
        &mut history.earlier,
        &mut history.later,
        &mut history.beyond,
    ] {
        turns.retain(|turn| !turn.was_superseded());
    }
    Ledger {
        locale: topology.file.locale_of(run.arrival.client.as_deref()),
        detected_language: OnceLock::new(),
        scans: Scans::default(),
        run,
        earlier: history.earlier,
        later: history.later,
        beyond_history: history.beyond,
        draining: false,
        definitions: topology.file.define.clone(),
    }
}

/// What a run takes over from its customer's other turns.
///
/// Taint and context only ever grow, and each run hands on all that it has. So they outlive the
/// turn that they came from, when that has left the bounded history.
pub(crate) fn inherited(file: &File, ledger: &Ledger) -> Inherited {
    let mut inherited = Inherited::default();
    // Answers that the host kept, and has sent along, may quote whatever a tool has read. The
    // words with which it opened a conversation came before any of that conversation's reads.
    let arrival = &ledger.run.arrival;
    let is_opening = |message: &str| message.is_empty() && arrival.conversation.is_some();
    if arrival
        .history
        .iter()
        .any(|(message, _answer)| !is_opening(message))
    {
        inherited.tainted = file
            .tools
            .values()
            .any(|tool| tool.untrusted != Untrusted::default());
    }
    for turn in ledger.earlier.iter().chain(&ledger.later) {
        inherited.tainted |= turn.gathered.tainted;
        for (key, value) in &turn.gathered.sets {
            inherited.sets.entry(key).or_insert_with(|| value.clone());
        }
    }
    let first_recent = ledger.earlier.len().saturating_sub(TURNS_WITH_PHOTOS);
    for turn in ledger.earlier[first_recent..].iter().chain(&ledger.later) {
        inherited.photos.extend(turn.arrival.photos.iter().cloned());
    }
    inherited
}
