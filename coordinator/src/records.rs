//! Reads runs and inbox items from the store, in the shapes that callers see.

use std::time::Duration;

use reach_shared::id::{ItemId, RunId};
use reach_shared::journal::event::Event;
use reach_shared::journal::outcome::{InboxItem, Outcome};
use reach_shared::journal::state::{Call, CallStage, RunState};
use reach_store::Store;

use crate::error::Error;
use crate::undelivered;

/// How soon what another process has stored is noticed.
pub(crate) const POLL: Duration = Duration::from_millis(100);

/// A run that must exist.
pub(crate) async fn load(store: &Store, id: &RunId) -> Result<RunState, Error> {
    store
        .events()
        .load(id)
        .await?
        .ok_or_else(|| Error::no_run(id))
}

/// The events of a run that must exist.
pub(crate) async fn events(store: &Store, id: &RunId) -> Result<Vec<Event>, Error> {
    let events = store.events().all(id).await?;
    if events.is_empty() {
        return Err(Error::no_run(id));
    }
    Ok(events)
}

/// What a stored run has come to so far.
pub(crate) async fn outcome(store: &Store, id: &RunId) -> Result<Outcome, Error> {
    outcome_of(store, &load(store, id).await?).await
}

/// What a run has come to. One that waits on another run's inbox item, as after joining its write,
/// lists that item too.
pub(crate) async fn outcome_of(store: &Store, run: &RunState) -> Result<Outcome, Error> {
    let mut outcome = run.outcome();
    let joined: Vec<&Call> = run
        .calls()
        .map(|(_, call)| call)
        .filter(|call| call.stage == CallStage::Joined)
        .collect();
    for call in joined {
        if let Some(item) = item_of_first_write(store, run, call).await? {
            outcome.pending.push(item);
        }
    }
    if let Some(ending) = &run.settled {
        for id in &ending.waits_on {
            outcome.pending.extend(item_if_open(store, id).await?);
        }
    }
    Ok(outcome)
}

async fn item_if_open(store: &Store, id: &str) -> Result<Option<InboxItem>, Error> {
    let Some(id) = ItemId::parse(id) else {
        return Ok(None);
    };
    let Some(run) = store.events().load(&id.run).await? else {
        return Ok(None);
    };
    let open = run.open_items().into_iter().find(|open| open.seq == id.seq);
    Ok(open.map(|open| run.inbox_item(open)))
}

/// The inbox item of the other run's write that a call has joined, if that write waits on one.
async fn item_of_first_write(
    store: &Store,
    run: &RunState,
    call: &Call,
) -> Result<Option<InboxItem>, Error> {
    if let Some(first) = &call.joined
        && first.run != run.id
        && let Some(other) = store.events().load(&first.run).await?
        && let Some(seq) = other.call(first.task, first.call).and_then(Call::item)
        && let Some(open) = other.open_items().into_iter().find(|open| open.seq == seq)
    {
        // The other run may be another visitor's or another client's, so all that the item says of
        // its request is replaced by this run's.
        let mut item = other.inbox_item(open);
        item.conversation = run.arrival.conversation.clone().map(String::from);
        item.input = run.arrival.input.clone();
        item.context = run.context();
        item.tried = Vec::new();
        item.caps = Vec::new();
        item.args = Some(call.args().clone());
        item.why = "it is the same as an earlier write, which waits".into();
        return Ok(Some(item));
    }
    Ok(None)
}

/// Up to `limit` undecided inbox items, in order of their runs' arrival.
pub(crate) async fn inbox(
    store: &Store,
    conversation: Option<&str>,
    after: Option<&ItemId>,
    limit: u32,
) -> Result<Vec<InboxItem>, Error> {
    let mut undecided = Vec::new();
    if !after.is_some_and(undelivered::is_one) {
        undecided = store.inbox().undecided(conversation, after, limit).await?;
    }
    let room = limit - undecided.len() as u32;
    undecided.extend(undelivered::ids(store, conversation, after, room).await?);
    items(store, &undecided).await
}

/// Those of these items that are open.
pub(crate) async fn items(store: &Store, undecided: &[ItemId]) -> Result<Vec<InboxItem>, Error> {
    let by_run: Vec<&[ItemId]> = undecided.chunk_by(|a, b| a.run == b.run).collect();
    let mut items = Vec::new();
    for ids in by_run {
        if undelivered::is_one(&ids[0]) {
            for id in ids {
                items.extend(undelivered::item(store, id).await?);
            }
            continue;
        }
        let Some(run) = store.events().load(&ids[0].run).await? else {
            continue;
        };
        for open in run.open_items() {
            // The journal also has items whose decision is stored, and has yet to be carried out.
            if ids.iter().any(|id| id.seq == open.seq) {
                let mut item = run.inbox_item(open);
                store.caps().read(&mut item.caps, None, store.now()).await?;
                if open.task.was_handed_over() {
                    let id = run.item_id(open.seq);
                    item.later_messages = messages_joined_to(store, &id).await?;
                }
                items.push(item);
            }
        }
    }
    Ok(items)
}

/// The messages that have joined an escalation, oldest first.
async fn messages_joined_to(store: &Store, escalation: &ItemId) -> Result<Vec<String>, Error> {
    let mut messages = Vec::new();
    for follower in store.signals().followers(&escalation.run).await? {
        if let Some(run) = store.events().load(&follower).await?
            && run.joined_escalation().as_ref() == Some(escalation)
        {
            messages.push(run.arrival.input);
        }
    }
    Ok(messages)
}
