//! A person in a conversation, in place of the workers.
//!
//! While a conversation is taken over no model answers in it, and each message of the customer ends
//! as an escalation that waits for the person.

use reach_shared::customer::{Customer, CustomerKeys};
use reach_shared::id::{ConversationId, ItemId, RunId};
use reach_shared::journal::event::{Choice, Ruling};
use reach_shared::journal::outcome::{InboxItem, ItemKind};
use reach_store::{RunQuery, RunSummary, Store};

use crate::error::Error;
use crate::plan::TAKEN_OVER;
use crate::records;

/// Gives a conversation to a person, or with `None` back to the workers. It is refused if
/// someone has it of whom `yields_it` does not hold.
pub(crate) async fn give_to(
    store: &Store,
    conversation: &ConversationId,
    person: Option<&str>,
    yields_it: impl Fn(&str) -> bool,
) -> Result<(), Error> {
    // A misspelt id must be an error, or the person would believe that the models are silent.
    latest_turn(store, conversation, None)
        .await?
        .ok_or_else(|| no_such(conversation))?;
    let conversations = store.conversations();
    match conversations
        .take_over(conversation, person, yields_it)
        .await?
    {
        Some(by) => Err(Error::TakenOver { by }),
        None => Ok(()),
    }
}

/// The turn that says whom a person's reply is for.
pub(crate) async fn customers_latest_turn(
    store: &Store,
    conversation: &ConversationId,
) -> Result<RunSummary, Error> {
    // An operator may have had a turn in a client's conversation, and is not its customer.
    if let Some(client) = conversation.client()
        && let Some(turn) = latest_turn(store, conversation, Some(client)).await?
    {
        return Ok(turn);
    }
    latest_turn(store, conversation, None)
        .await?
        .ok_or_else(|| no_such(conversation))
}

/// A conversation's open escalations, oldest first, without those of its other customers.
pub(crate) async fn escalations(
    store: &Store,
    conversation: &ConversationId,
    keys: &CustomerKeys,
    customer: &Customer,
) -> Result<Vec<InboxItem>, Error> {
    let items = records::inbox(store, Some(conversation.as_str()), None, u32::MAX).await?;
    let mut own = Vec::new();
    for item in items {
        if item.kind != ItemKind::Escalation {
            continue;
        }
        let run = records::load(store, &item.run.as_str().into()).await?;
        if !keys.identify(&run.arrival.context).contradicts(customer) {
            own.push(item);
        }
    }
    Ok(own)
}

/// Whether a person has replied in a turn that comes after this escalation's.
pub(crate) async fn has_later_reply(
    store: &Store,
    conversation: &ConversationId,
    escalation: &InboxItem,
) -> Result<bool, Error> {
    let query = RunQuery {
        conversation: Some(conversation.as_str().into()),
        limit: u32::MAX,
        ..RunQuery::default()
    };
    for turn in store.runs().list(&query).await? {
        if turn.run == escalation.run {
            break;
        }
        let later = records::load(store, &turn.run.as_str().into()).await?;
        if later.settled.is_some_and(|ending| ending.was_resolved()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Closes an escalation with an empty answer, if it is only a message that came during a take-over,
/// since the person's reply to a later message answers it too. It returns the run that must go on.
pub(crate) async fn close_unanswered(
    store: &Store,
    escalation: &InboxItem,
    person: &str,
) -> Result<Option<RunId>, Error> {
    let outcome = records::outcome(store, &escalation.run.as_str().into()).await?;
    if outcome.reason.as_deref() != Some(TAKEN_OVER) {
        return Ok(None);
    }
    close(store, escalation, person).await
}

/// Closes an escalation whose answer is given in a later turn, and returns the run that must go on.
pub(crate) async fn close(
    store: &Store,
    escalation: &InboxItem,
    person: &str,
) -> Result<Option<RunId>, Error> {
    let Some(item) = ItemId::parse(&escalation.id) else {
        return Ok(None);
    };
    let closed = Ruling::new(
        Choice::Answered {
            answer: String::new(),
        },
        person,
    );
    if store
        .inbox()
        .decide(&item, &closed, Some(store.now()), None)
        .await?
    {
        Ok(Some(item.run))
    } else {
        Ok(None)
    }
}

async fn latest_turn(
    store: &Store,
    conversation: &ConversationId,
    client: Option<&str>,
) -> Result<Option<RunSummary>, Error> {
    let query = RunQuery {
        conversation: Some(conversation.as_str().into()),
        client: client.map(String::from),
        limit: 1,
        ..RunQuery::default()
    };
    Ok(store.runs().list(&query).await?.pop())
}

fn no_such(conversation: &ConversationId) -> Error {
    Error::NotFound(format!(
        "there is no conversation `{}`",
        conversation.as_str()
    ))
}
