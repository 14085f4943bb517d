//! A customer's thumbs on the answers of their own chat.

use reach_store::{Feedback, Rating};

use super::hub::Line;
use super::message::Message;
use crate::desk::{self, Sender};
use crate::error::Error;

/// The run whose answer a message is. A person's words and a channel's own notices have none.
fn answering_run(message: &Message) -> Option<&str> {
    match message.from {
        Sender::Agent => message.run.as_deref(),
        Sender::Customer | Sender::Staff => None,
    }
}

/// Rates the answer with this number. It is looked up in the chat, so nobody can rate another's.
pub(super) async fn rate(
    line: &Line,
    chat: &str,
    seq: i64,
    rating: Rating,
    comment: Option<&str>,
) -> Result<Feedback, Error> {
    let stored = line.chats().message(chat, seq).await?;
    let message = stored.map(|stored| Message::of(stored, false));
    let Some(run) = message.as_ref().and_then(answering_run) else {
        return Err(Error::NotFound("this chat has no such answer".into()));
    };
    desk::rate(line.store(), line.topology(), run, rating, comment).await
}

/// Gives each answer among these messages the rating that it has.
pub(super) async fn add_ratings(line: &Line, messages: &mut [Message]) -> Result<(), Error> {
    let runs: Vec<String> = messages
        .iter()
        .filter_map(answering_run)
        .map(String::from)
        .collect();
    if runs.is_empty() {
        return Ok(());
    }
    let ratings = line.store().ratings().of_runs(runs).await?;
    for message in messages {
        let feedback = answering_run(message).and_then(|run| ratings.get(run));
        message.rating = feedback.map(|feedback| feedback.rating);
    }
    Ok(())
}
