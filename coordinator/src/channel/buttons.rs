//! The two buttons of a request to confirm.
//!
//! They belong to the drafts that their own message named, and work for as long as all of those
//! are undecided. So a button of an earlier question never decides a later draft.

use reach_shared::id::{ItemId, RunId};
use reach_shared::journal::event::Ruling;
use reach_store::{ChatMessage, Heard, MessageBody, Pressed, Question};

use super::hub::Line;
use super::message::Message;
use super::thumbs;
use crate::conversation::plain_answer::customers_choice;
use crate::error::Error;

/// The key of a press. Both buttons have the same, so that only the first press counts.
pub(super) fn key_of_press(question: i64) -> String {
    format!("press:{question}")
}

fn question_in(message: &ChatMessage) -> Option<&Question> {
    match &message.body {
        MessageBody::Said(said) => said.question.as_ref(),
        MessageBody::Heard(_) => None,
    }
}

/// The items that the customer could decide now. While a person has the chat, there are none.
async fn decidable(line: &Line, chat: &str) -> Result<Vec<String>, Error> {
    if line.is_taken_over(chat).await? {
        return Ok(Vec::new());
    }
    Ok(line.chats().open_items(chat, line.now()).await?)
}

fn is_among(question: &Question, decidable: &[String]) -> bool {
    question
        .drafts
        .iter()
        .all(|draft| decidable.contains(draft))
}

/// Messages as their customer sees them now.
pub(super) async fn show(
    line: &Line,
    chat: &str,
    stored: Vec<ChatMessage>,
) -> Result<Vec<Message>, Error> {
    let mut items = Vec::new();
    if stored.iter().any(|message| question_in(message).is_some()) {
        items = decidable(line, chat).await?;
    }
    let mut messages = Vec::new();
    for message in stored {
        let mut is_open = question_in(&message).is_some_and(|question| is_among(question, &items));
        if is_open {
            let press = line
                .chats()
                .by_key(chat, &key_of_press(message.seq))
                .await?;
            is_open = press.is_none();
        }
        messages.push(Message::of(message, is_open));
    }
    thumbs::add_ratings(line, &mut messages).await?;
    Ok(messages)
}

/// One message as its customer sees it now.
pub(super) async fn show_one(line: &Line, chat: &str, seq: i64) -> Result<Option<Message>, Error> {
    let stored = line.chats().message(chat, seq).await?;
    Ok(show(line, chat, Vec::from_iter(stored)).await?.pop())
}

/// Decides the drafts of a question whose button was pressed, and returns the last of their runs.
///
/// To do so twice changes nothing, since only the first decision on a draft counts.
pub(super) async fn decide(
    line: &Line,
    chat: &str,
    press: &Heard,
    pressed: Pressed,
) -> Result<Option<RunId>, Error> {
    let asking = line.chats().message(chat, pressed.question).await?;
    let Some(question) = asking.as_ref().and_then(question_in) else {
        return Ok(None);
    };
    if line.is_taken_over(chat).await? {
        return Ok(None);
    }
    let choice = customers_choice(pressed.is_yes);
    let mut ruling = Ruling::new(choice, "customer");
    ruling.said = Some(press.text.clone());
    let mut runs = Vec::new();
    for id in &question.drafts {
        let Some(draft) = ItemId::parse(id) else {
            continue;
        };
        if is_theirs(line, &draft, press).await?
            && line
                .store()
                .inbox()
                .decide(&draft, &ruling, Some(line.now()), None)
                .await?
        {
            ruling.said = None;
            runs.push(draft.run);
        }
    }
    runs.dedup();
    for run in &runs {
        line.activations().wake(run);
    }
    Ok(runs.pop())
}

/// A service may give one chat to another customer, or stop vouching for this one.
async fn is_theirs(line: &Line, draft: &ItemId, press: &Heard) -> Result<bool, Error> {
    let Some(run) = line.store().events().load(&draft.run).await? else {
        return Ok(false);
    };
    let keys = &line.topology().customer_keys;
    let asked = keys.identify(&run.arrival.context);
    Ok(!asked.is_known() || asked == keys.identify(&press.context))
}
