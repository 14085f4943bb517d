//! Finds the question that a message answers, where the host keeps the history itself.
//!
//! Such a history proves nothing, since anyone can write one. It only points at a run: one of the
//! same client and customer, which was sent these messages and, by its journal, gave these answers.

use reach_shared::id::RunId;
use reach_shared::journal::event::{Arrival, Event, Payload};
use reach_shared::journal::state::RunState;
use reach_shared::topology::Topology;
use reach_store::Store;

use crate::error::Error;

/// How many questions of one run are followed. It bounds the work for a history of nothing but yes.
const MOST_ROUNDS: usize = 32;

/// A message and its answer.
type Turn = (String, String);

/// The run that gave the history's last answer, as it stood when it gave it.
///
/// A run can ask several times, and the messages in between, for which `is_decision` holds, started
/// no run. Of runs that look alike only the newest counts, also once it has ended. So a yes that is
/// sent again finds the drafts that it has decided already, and no others.
pub(super) async fn asking_run(
    store: &Store,
    topology: &Topology,
    answer: &Arrival,
    is_decision: impl Fn(&str) -> bool,
) -> Result<Option<RunState>, Error> {
    let customer = topology.customer_keys.identify(&answer.context);
    let client = answer.client.as_deref();
    for (start, (message, _answer)) in answer.history.iter().enumerate().rev().take(MOST_ROUNDS) {
        let (before, own_turns) = answer.history.split_at(start);
        let runs = store.runs();
        for id in runs
            .since_waiting(client, &customer, message.trim())
            .await?
        {
            let events = store.events().all(&id).await?;
            if let Some(run) = after_answering(id, &events, own_turns)
                && is_same_text(&run.arrival.input, message)
                && is_same_chat(topology, &run.arrival, answer, before)
            {
                return Ok(Some(run));
            }
        }
        if !is_decision(message) {
            break;
        }
    }
    Ok(None)
}

/// Folds a run up to the first moment at which it had given the answers of all these turns.
fn after_answering(id: RunId, events: &[Event], turns: &[Turn]) -> Option<RunState> {
    let mut run = RunState::new(id);
    let mut to_give = turns;
    for event in events {
        run.apply(event);
        if let Payload::RunSettled(ending) = &event.payload
            && let Some(given) = &ending.answer
            && let [(_message, wanted), rest @ ..] = to_give
            && is_same_text(given, wanted)
        {
            if rest.is_empty() {
                return Some(run);
            }
            to_give = rest;
        }
    }
    None
}

/// Whether a request came from the sender of `answer`, after the turns `before`.
fn is_same_chat(topology: &Topology, asked: &Arrival, answer: &Arrival, before: &[Turn]) -> bool {
    let keys = &topology.customer_keys;
    let customer = keys.identify(&answer.context);
    let mut latest_first = asked.history.iter().rev().zip(before.iter().rev());
    if !latest_first.all(|(a, b)| is_same_text(&a.0, &b.0) && is_same_text(&a.1, &b.1)) {
        return false;
    }
    if customer.is_known() {
        // A host may drop the oldest turns as a chat grows.
        keys.identify(&asked.context) == customer && before.len() <= asked.history.len()
    } else {
        // Nothing else tells two visitors apart, so all of it must be the same.
        asked.context == answer.context && before.len() == asked.history.len()
    }
}

/// Chat clients trim what they show and send back.
fn is_same_text(a: &str, b: &str) -> bool {
    a.trim() == b.trim()
}
