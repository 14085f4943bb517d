//! The customer's yes or no to a draft that was put to them.
//!
//! No model reads such a message. If it is nothing but a yes or a no, and the last thing that the
//! customer was told is a request to confirm, it decides that request's drafts and starts no run.

use reach_shared::customer::CustomerKeys;
use reach_shared::id::{ItemId, RunId};
use reach_shared::journal::event::{Arrival, Choice, Ruling};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::topology::Topology;
use reach_store::{History, RequestKey, Speaker, Store};

use super::plain_answer::plain_answer;
use super::{given_history, history};
use crate::error::Error;
use crate::{plan, records};

/// Decides the drafts that a message answers, and returns their runs. There are none if the message
/// is no such answer, and it is then a request like any other.
pub(crate) async fn decide(
    store: &Store,
    topology: &Topology,
    arrival: &Arrival,
    mut key: Option<&RequestKey>,
) -> Result<Vec<RunId>, Error> {
    // A message that follows nothing can answer nothing.
    if arrival.conversation.is_none() && arrival.history.is_empty() {
        return Ok(Vec::new());
    }
    let Some(choice) = plain_answer(&arrival.input) else {
        return Ok(Vec::new());
    };
    let mut ruling = Ruling::new(choice, "customer");
    ruling.said = Some(arrival.input.clone());
    let mut decided = Vec::new();
    for draft in drafts_awaiting(store, topology, arrival).await? {
        if store
            .inbox()
            .decide(&draft, &ruling, Some(store.now()), key)
            .await?
        {
            // The message and its idempotency key are stored with the first decision alone.
            ruling.said = None;
            key = None;
            if decided.last() != Some(&draft.run) {
                decided.push(draft.run);
            }
        }
    }
    Ok(decided)
}

/// The drafts that were put to this message's sender in their last turn.
async fn drafts_awaiting(
    store: &Store,
    topology: &Topology,
    arrival: &Arrival,
) -> Result<Vec<ItemId>, Error> {
    let Some(conversation) = &arrival.conversation else {
        return drafts_in_given_history(store, topology, arrival).await;
    };
    // An outsider's yes does not count, and after a take-over a yes answers the person.
    if arrival.untrusted
        || store
            .conversations()
            .taken_over_by(conversation)
            .await?
            .is_some()
    {
        return Ok(Vec::new());
    }
    let keys = &topology.customer_keys;
    let speaker = Speaker {
        conversation,
        keys,
        customer: keys.identify(&arrival.context),
        topology: Some(&topology.file.name),
    };
    let Some(waiting) = store.turns().last_if_asking(&speaker).await? else {
        return Ok(Vec::new());
    };
    let asking = records::load(store, &waiting).await?;
    if !speaker.customer.is_known() && may_be_someone_else(topology, &asking.arrival, arrival) {
        return Ok(Vec::new());
    }
    let ledger = history::ledger(store, topology, asking).await?;
    // An answer that was given during a take-over has put no question.
    if ledger.run.taken_over_by.is_some() || !had_the_last_word(&ledger) {
        return Ok(Vec::new());
    }
    if ledger.run.status() != Status::Waiting {
        return Ok(plan::asked_again_by(&ledger.run));
    }
    Ok(plan::put_to_the_customer(&ledger)
        .map(|(item, ..)| item)
        .collect())
}

/// Whether the run's answer is the last thing that the customer was told. An earlier turn may have
/// gone on since, and an "ok" may then be meant for its news.
fn had_the_last_word(ledger: &Ledger) -> bool {
    let mut turns = ledger.all_runs();
    turns.all(|turn| turn.answered_at <= ledger.run.answered_at)
}

/// Whether a message that has decided nothing is a plain yes, for which the drafts of earlier turns
/// may be put to its sender again.
pub(crate) async fn is_stray_yes(
    store: &Store,
    topology: &Topology,
    arrival: &Arrival,
) -> Result<bool, Error> {
    let is_yes = || matches!(plain_answer(&arrival.input), Some(Choice::Approved { .. }));
    if arrival.conversation.is_none() || arrival.untrusted || !is_yes() {
        return Ok(false);
    }
    if topology.customer_keys.identify(&arrival.context).is_known() {
        return Ok(true);
    }
    // The message is not yet a run, so it has no id and comes after all the turns.
    let mut next = RunState::new("".into());
    next.arrival = arrival.clone();
    next.arrival.topology = Some(topology.file.name.clone());
    for turn in history::ledger(store, topology, next).await?.earlier {
        let has_drafts = !turn.drafts_for_the_customer().is_empty();
        if has_drafts && may_be_someone_else(topology, &turn.arrival, arrival) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The drafts that the last answer of the message's own history put to its sender.
async fn drafts_in_given_history(
    store: &Store,
    topology: &Topology,
    arrival: &Arrival,
) -> Result<Vec<ItemId>, Error> {
    if arrival.untrusted {
        return Ok(Vec::new());
    }
    let is_decision = |message: &str| plain_answer(message).is_some();
    let Some(asking) = given_history::asking_run(store, topology, arrival, is_decision).await?
    else {
        return Ok(Vec::new());
    };
    let ledger = history::ledger_of(topology, asking, History::default());
    Ok(plan::put_to_the_customer(&ledger)
        .map(|(item, ..)| item)
        .collect())
}

/// Whether a visitor's answer may come from another person than the one who was asked.
///
/// If a topology says nothing of who its customers are, its host may still tell them apart by a key
/// of its own. A yes moves money, so there it must come with the same context as the request did.
fn may_be_someone_else(topology: &Topology, asked: &Arrival, answer: &Arrival) -> bool {
    let keys = &topology.customer_keys;
    let is_used = |key: &str| topology.context_keys.contains_key(key);
    if matches!(keys, CustomerKeys::Declared(_)) || keys.names().into_iter().any(is_used) {
        return false;
    }
    let mut context = asked.context.iter();
    context.any(|(key, value)| answer.context.get(key) != Some(value))
}
