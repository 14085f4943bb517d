//! Deliveries that have failed for good, as items of the inbox.
//!
//! No event opens such an item, so its id is `delivery-` and its number in the outbox. A person has
//! it sent again, or gives it up.

use reach_shared::id::{ItemId, RunId};
use reach_shared::journal::event::Choice;
use reach_shared::journal::outcome::{InboxItem, Undelivered};
use reach_shared::topology::Approver;
use reach_store::{FailedDelivery, MessageBody, Store, Undecided};

use crate::error::Error;

/// Stands where another item's id has its run.
const PREFIX: &str = "delivery";

/// Whether an item's id is that of a delivery.
pub(crate) fn is_one(id: &ItemId) -> bool {
    id.run.as_str() == PREFIX
}

fn id_of(failed: &FailedDelivery) -> ItemId {
    ItemId {
        run: PREFIX.into(),
        seq: failed.id as u32,
    }
}

/// Up to `limit` of them. In a list they follow all other items, so only an `after` that is one of
/// them skips any.
pub(crate) async fn ids(
    store: &Store,
    conversation: Option<&str>,
    after: Option<&ItemId>,
    limit: u32,
) -> Result<Vec<ItemId>, Error> {
    let after = match after {
        Some(id) if is_one(id) => id.seq.into(),
        _ => 0,
    };
    let failed = store
        .deliveries()
        .failed(conversation, after, limit)
        .await?;
    Ok(failed.iter().map(id_of).collect())
}

/// All of them, as the list of threads counts them.
pub(crate) async fn undecided(store: &Store) -> Result<Vec<Undecided>, Error> {
    let failed = store.deliveries().failed(None, 0, u32::MAX).await?;
    let items = failed.into_iter().map(|failed| Undecided {
        item: id_of(&failed),
        run: failed.run,
        conversation: failed.conversation,
        opened_at: failed.at,
        approver: Approver::Operator,
    });
    Ok(items.collect())
}

async fn find(store: &Store, id: &ItemId) -> Result<Option<FailedDelivery>, Error> {
    let number = i64::from(id.seq);
    let mut next = store.deliveries().failed(None, number - 1, 1).await?;
    Ok(next.pop_if(|failed| failed.id == number))
}

/// The item with this id, if it is still open.
pub(crate) async fn item(store: &Store, id: &ItemId) -> Result<Option<InboxItem>, Error> {
    let Some(failed) = find(store, id).await? else {
        return Ok(None);
    };
    let Some(run) = store.events().load(&failed.run).await? else {
        return Ok(None);
    };
    let mut message = Undelivered {
        to: failed.target,
        text: None,
    };
    if let Some(chat) = &failed.conversation
        && let Some(seq) = failed.message
        && let Some(stored) = store.chats().message(chat, seq).await?
        && let MessageBody::Said(said) = stored.body
    {
        message.text = Some(said.text);
    }
    Ok(Some(run.undelivered_item(
        id.to_string(),
        message,
        failed.cause,
        failed.at,
    )))
}

/// Sends a delivery again or gives it up, and returns its run. There is none if it is not open.
pub(crate) async fn decide(
    store: &Store,
    id: &ItemId,
    choice: &Choice,
) -> Result<Option<RunId>, Error> {
    let Some(failed) = find(store, id).await? else {
        return Ok(None);
    };
    let was_open = match choice {
        Choice::Approved { args: None } => store.deliveries().send_again(failed.id).await?,
        Choice::Rejected { .. } => store.deliveries().dismiss(failed.id).await?,
        _ => {
            return Err(Error::Invalid(format!(
                "{id} is a message that did not arrive; approve it to send it again, or reject it"
            )));
        }
    };
    Ok(was_open.then_some(failed.run))
}
