//! Where every message comes in: a customer's request, or a person's reply to a customer.

use std::sync::Arc;

use reach_shared::id::ConversationId;
use reach_shared::journal::event::{Arrival, Choice, Ruling};
use reach_shared::journal::outcome::Outcome;
use reach_shared::json;
use reach_store::{RequestKey, StoreError};
use serde_json::json;

use super::activation::Activation;
use super::activations::Activations;
use super::claim::IfBusy;
use super::decisions;
use crate::conversation::{confirmation, takeover};
use crate::error::Error;
use crate::request::Request;

/// Stores a request, and gives the activation whose outcome answers it.
///
/// That is a new run, unless the request was delivered before, or is the customer's yes or no to a
/// question that a run waits on.
pub(crate) async fn submit(
    activations: &Arc<Activations>,
    request: Request,
) -> Result<Arc<Activation>, Error> {
    let resources = activations.resources();
    let request = request.checked(&resources.topology)?;
    let key = request.key();
    // Storing a request takes its key, so a delivery that has come since the key was found to be
    // new is still noticed below.
    if !request.is_key_new
        && let Some(first) = first_delivery(activations, key.as_ref()).await?
    {
        return Ok(first);
    }

    // A decision would keep the message's text alone, and lose its photos.
    let has_photos = !request.arrival.photos.is_empty();
    let mut decided = Vec::new();
    if !request.is_early && !has_photos {
        decided = confirmation::decide(
            &resources.store,
            &resources.topology,
            &request.arrival,
            key.as_ref(),
        )
        .await?;
    }
    // One yes can decide drafts of several runs. All go on, and the last one answers it.
    let mut woken = None;
    for run in &decided {
        woken = Some(activations.wake(run));
    }
    if let Some(woken) = woken {
        return Ok(woken);
    }

    let mut arrival = request.arrival;
    for (name, photo) in arrival.photos.iter().zip(&request.photos) {
        resources
            .store
            .photos()
            .add(name, photo, resources.store.now())
            .await?;
    }
    arrival.stray_yes =
        confirmation::is_stray_yes(&resources.store, &resources.topology, &arrival).await?;
    if let Some(accepted) = activations.accept(arrival, key.clone()).await? {
        return Ok(accepted);
    }
    // Another delivery of the same request has taken the key in the meantime.
    let first = first_delivery(activations, key.as_ref()).await?;
    first.ok_or(StoreError::Fenced.into())
}

/// The run that an earlier request with the same idempotency key began or decided, if there is one.
async fn first_delivery(
    activations: &Arc<Activations>,
    key: Option<&RequestKey>,
) -> Result<Option<Arc<Activation>>, Error> {
    let Some(key) = key else {
        return Ok(None);
    };
    let Some(first) = activations.resources().store.runs().keyed(&key.key).await? else {
        return Ok(None);
    };
    if first.request != key.request {
        return Err(Error::Invalid(
            "this idempotency key was used for another request".into(),
        ));
    }
    Ok(Some(activations.activate(&first.run, IfBusy::Wait)))
}

/// Says something to a conversation's customer in a person's name.
///
/// It answers the latest escalation, and closes the earlier messages that waited only for this
/// person. With no escalation it is a run of its own.
pub(crate) async fn reply(
    activations: &Arc<Activations>,
    conversation: &ConversationId,
    person: &str,
    text: &str,
    idempotency_key: Option<&str>,
) -> Result<Outcome, Error> {
    let resources = activations.resources();
    let store = &resources.store;
    // A reply has the same limits as a request.
    let text = &Request::new(text)
        .checked(&resources.topology)?
        .arrival
        .input;
    let text = text.as_str();
    let key = idempotency_key.map(|key| RequestKey {
        key: json::digest(&json!(["reply", person, key])),
        request: json::digest(&json!([conversation, text])),
    });
    if let Some(first) = first_delivery(activations, key.as_ref()).await? {
        return first.outcome().await;
    }
    let addressee = takeover::customers_latest_turn(store, conversation).await?;

    let keys = &resources.topology.customer_keys;
    let customer = keys.identify(&addressee.context);
    let mut escalations = takeover::escalations(store, conversation, keys, &customer).await?;
    // An answer stands where its escalation does, so there it would come before an earlier reply.
    if let Some(latest) = escalations.last()
        && takeover::has_later_reply(store, conversation, latest).await?
    {
        if let Some(run) = takeover::close(store, latest, person).await? {
            activations.wake(&run).outcome().await?;
        }
    } else if let Some(latest) = escalations.pop() {
        for earlier in escalations {
            if let Some(run) = takeover::close_unanswered(store, &earlier, person).await? {
                activations.wake(&run).outcome().await?;
            }
        }
        let answer = Ruling::new(
            Choice::Answered {
                answer: text.into(),
            },
            person,
        );
        match decisions::decide(activations, &latest.id, answer, key.as_ref()).await {
            // A colleague was quicker, and this reply follows theirs.
            Err(Error::AlreadyDecided { .. }) => {}
            decided => return decided?.outcome().await,
        }
    }

    let arrival = Arrival {
        context: addressee.context,
        client: addressee.client,
        conversation: Some(conversation.clone()),
        reply: Some((text.into(), person.into())),
        ..Arrival::default()
    };
    if let Some(accepted) = activations.accept(arrival, key.clone()).await? {
        return accepted.outcome().await;
    }
    // Another delivery of the same reply has taken the key in the meantime.
    let first = first_delivery(activations, key.as_ref()).await?;
    first.ok_or(StoreError::Fenced)?.outcome().await
}
