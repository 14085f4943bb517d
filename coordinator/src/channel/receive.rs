//! Holds a customer's message to their channel's limits, and stores it.

use reach_shared::photo::{MAX_PHOTOS, PhotoRef};
use reach_shared::{json, text, time};
use reach_store::{ChatHead, Heard, NewMessage, Pressed, Stored};
use serde_json::json;

use super::budget::{self, Budget, Day};
use super::buttons;
use super::hub::{Line, random_text};
use super::message::{Choice, Incoming, Message, Received, Refused};
use super::notices::{self, Clues};
use crate::error::Error;
use crate::phrases;

const MAX_ID_BYTES: usize = 256;
/// So much of a message that was refused is read for its language.
const SAMPLE_CHARS: usize = 500;

pub(super) async fn receive(
    line: &Line,
    head: &ChatHead,
    incoming: Incoming,
) -> Result<Received, Error> {
    if incoming
        .id
        .as_ref()
        .is_some_and(|id| id.len() > MAX_ID_BYTES)
    {
        return Err(Error::Invalid(format!(
            "a message's id has at most {MAX_ID_BYTES} bytes"
        )));
    }
    let received = match incoming.choice {
        Some(choice) => receive_press(line, head, &incoming, choice).await?,
        None => receive_message(line, head, &incoming).await?,
    };
    // A browser shows the refusal itself, while a service would pass nothing on.
    if let Received::Refused(refused) = received
        && head.address.is_some()
    {
        explain(line, head, &incoming, refused).await?;
    }
    Ok(received)
}

async fn receive_press(
    line: &Line,
    head: &ChatHead,
    incoming: &Incoming,
    choice: Choice,
) -> Result<Received, Error> {
    let Some(question) = buttons::show_one(line, &head.id, choice.message).await? else {
        return Ok(Received::Refused(Refused::NoSuchQuestion));
    };
    let label = match &question.confirm {
        None => return Ok(Received::Refused(Refused::NoSuchQuestion)),
        Some(confirm) if !confirm.open => return Ok(Received::Stale(question)),
        Some(confirm) if choice.is_yes => confirm.yes.clone(),
        Some(confirm) => confirm.no.clone(),
    };
    let heard = Heard {
        text: label,
        client_id: incoming.id.clone(),
        context: head.context.clone(),
        pressed: Some(Pressed {
            question: choice.message,
            is_yes: choice.is_yes,
        }),
        ..Heard::default()
    };
    let new = NewMessage {
        key: buttons::key_of_press(choice.message),
        heard,
        photos: Vec::new(),
        seen: None,
        settles_at: line.now(),
        per_minute: line.settings().messages_per_minute.get(),
    };
    store(line, head, new).await
}

async fn receive_message(
    line: &Line,
    head: &ChatHead,
    incoming: &Incoming,
) -> Result<Received, Error> {
    let key = match &incoming.id {
        Some(id) if !id.is_empty() => format!("id:{}", json::digest(&json!(id))),
        _ => random_text()?,
    };
    if let Some(refused) = refusal(line, head, incoming).await? {
        // Its first delivery may be what has used the budget up.
        return Ok(match line.chats().by_key(&head.id, &key).await? {
            Some(earlier) => Received::Stored(Message::of(earlier, false)),
            None => Received::Refused(refused),
        });
    }
    let mut heard = Heard {
        text: incoming.text.trim().to_owned(),
        client_id: incoming.id.clone(),
        context: head.context.clone(),
        language: incoming.language.clone(),
        remote_photos: incoming
            .remote_photos
            .iter()
            .take(MAX_PHOTOS)
            .cloned()
            .collect(),
        is_unreadable: incoming.is_unreadable || incoming.remote_photos.len() > MAX_PHOTOS,
        ..Heard::default()
    };
    line.topology().file.privacy.drop_from(&mut heard.text);
    let mut photos = Vec::new();
    for photo in &incoming.photos {
        let name = photo_name(&head.id, &key, photos.len());
        heard.photos.push(name.clone());
        photos.push((name, photo.clone()));
    }
    let new = NewMessage {
        key,
        heard,
        photos,
        seen: incoming.seen,
        settles_at: line.now() + time::millis(line.settings().settle()),
        per_minute: line.settings().messages_per_minute.get(),
    };
    store(line, head, new).await
}

/// The name of one of a message's photos, which is the same whichever node stores it.
pub(super) fn photo_name(chat: &str, key: &str, index: usize) -> PhotoRef {
    PhotoRef {
        id: json::digest(&json!([chat, key, index])),
    }
}

async fn refusal(
    line: &Line,
    head: &ChatHead,
    incoming: &Incoming,
) -> Result<Option<Refused>, Error> {
    let photos = incoming.photos.len() + incoming.remote_photos.len().min(MAX_PHOTOS);
    if incoming.text.trim().is_empty() && photos == 0 && !incoming.is_unreadable {
        return Ok(Some(Refused::Empty));
    }
    if incoming.text.chars().count() > line.settings().max_chars() {
        return Ok(Some(Refused::TooLong));
    }
    if incoming.photos.len() > MAX_PHOTOS {
        return Ok(Some(Refused::TooManyPhotos));
    }
    // To write to a person costs no tokens.
    if head.is_anonymous
        && Budget::of(line).await?.is_used_up()
        && !line.is_taken_over(&head.id).await?
    {
        return Ok(Some(Refused::OverBudget(Day::of(line).left)));
    }
    if photos > 0 && !budget::takes_photos(line, head, photos).await? {
        return Ok(Some(Refused::NoMorePhotos(Day::of(line).left)));
    }
    Ok(None)
}

async fn store(line: &Line, head: &ChatHead, new: NewMessage) -> Result<Received, Error> {
    let now = line.now();
    Ok(match line.chats().receive(head, new, now).await? {
        Stored::Message(message) => Received::Stored(Message::of(*message, false)),
        Stored::TooFastUntil(until) => {
            Received::Refused(Refused::TooFast(time::duration(until - now)))
        }
    })
}

async fn explain(
    line: &Line,
    head: &ChatHead,
    incoming: &Incoming,
    refused: Refused,
) -> Result<(), Error> {
    let (name, phrase) = match refused {
        Refused::Empty | Refused::NoSuchQuestion => return Ok(()),
        Refused::TooLong => ("too_long", phrases::TOO_LONG),
        Refused::TooManyPhotos => ("unreadable", phrases::UNREADABLE),
        Refused::TooFast(_) => ("too_fast", phrases::TOO_FAST),
        Refused::OverBudget(_) => ("over_budget", phrases::OUT_OF_BUDGET),
        Refused::NoMorePhotos(_) => ("no_more_photos", phrases::NO_MORE_PHOTOS),
    };
    let clues = Clues {
        context: &head.context,
        text: text::head(&incoming.text, SAMPLE_CHARS),
        app: incoming.language.as_deref(),
    };
    line.chats().open(head, line.now()).await?;
    notices::tell(
        line,
        &head.id,
        &notices::once_a_minute(name, line.now()),
        &phrase,
        clues,
    )
    .await
}
