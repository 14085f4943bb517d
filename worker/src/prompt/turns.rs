//! The turns of a conversation as a model sees them: what the customer wrote, and what they were
//! told. A worker's examples are turns too.

use std::borrow::Cow;
use std::fmt::Display;

use reach_shared::journal::state::{CustomerMessage, EarlierTurn, TaskView};
use reach_shared::model::message::{Message, ModelReply};
use reach_shared::topology::Worker;
use reach_shared::{json, text};
use serde_json::Value;

use super::observation::data;
use super::room::Room;

/// Examples have a date too, or a small model takes the real one for part of the request. Theirs
/// never changes, so that they stay cached.
pub(super) const EXAMPLE_DATE: &str = "2020-01-01";

/// Stands in for an empty answer, so that every message of the customer has a reply.
const NO_ANSWER: &str = "(No answer was given.)";

/// Follows a message or an answer whose end does not fit.
const CUT_NOTE: &str = "[The rest of this message is left out for lack of room.]";

/// Opens a task whose conversation does not fit.
pub(super) const LEFT_OUT_NOTE: &str =
    "[Earlier messages of this conversation are left out for lack of room.]\n\n";

/// A worker's examples, each as a message of the customer and the reply to it.
pub(crate) fn examples(worker: &Worker) -> Vec<Message> {
    let mut messages = Vec::new();
    let label = if worker.task_only { "Task" } else { "Customer" };
    for example in &worker.examples {
        let mut opening = format!("{label}: {}", example.input);
        if let Some(task) = &example.task {
            opening += &format!("\n\nTask: {task}");
        }
        let reply = match (&example.call, &example.output) {
            (Some(tool), _) => ModelReply::call(tool, example.args.clone().into()),
            (None, Some(output)) => ModelReply::text(json::text(output)),
            (None, None) => ModelReply::text(""),
        };
        messages.push(Message::User(dated(EXAMPLE_DATE, &opening)));
        messages.push(Message::Assistant(reply));
    }
    messages
}

/// Puts the date before the message that opens a task.
pub(super) fn dated(date: impl Display, opening: &str) -> String {
    format!("Today is {date}.\n\n{opening}")
}

/// A text whole, or its first `chars` characters and a note that the rest is missing.
fn within(whole: &str, chars: usize) -> Cow<'_, str> {
    let start = text::head(whole, chars);
    if start.len() == whole.len() {
        Cow::Borrowed(whole)
    } else {
        Cow::Owned(format!("{start}\n{CUT_NOTE}"))
    }
}

/// The first `chars` characters of a message, and a note of any photos that came with it.
///
/// The note suits any model, since a fallback may lack the `vision` of the model before it.
pub(super) fn customer_message(message: CustomerMessage<'_>, chars: usize) -> String {
    let text = introduced(message, chars);
    let photos = match message.photos {
        0 => return text,
        1 => "a photo".to_owned(),
        count => format!("{count} photos"),
    };
    format!(
        "{text}\n[The customer attached {photos}, which the staff can see. Do not guess at a photo that you are not shown.]"
    )
}

/// The first `chars` characters of a message, introduced by who wrote it.
fn introduced(message: CustomerMessage<'_>, chars: usize) -> String {
    let text = within(message.text, chars);
    if message.is_untrusted {
        let marked = data("from=\"request\" untrusted=\"all\"", &text);
        format!("A message from an unverified sender:\n{marked}")
    } else if message.is_staff_reply {
        "(The customer wrote nothing, and a colleague wrote to them.)".to_owned()
    } else if text.is_empty() {
        "(The customer has written nothing yet.)".to_owned()
    } else {
        format!("Customer: {text}")
    }
}

/// What the customer wrote in an earlier turn.
pub(super) fn earlier_message(turn: EarlierTurn<'_>, room: &Room) -> Message {
    Message::User(customer_message(turn.message(), room.message_chars))
}

/// Adds what the customer was told in an earlier turn.
///
/// A worker whose `output` only fed that answer is shown the output as its own reply. It then
/// knows how it read the earlier message, and no prose stands where it is to write JSON.
pub(super) fn add_earlier_answer(messages: &mut Vec<Message>, turn: EarlierTurn<'_>, room: &Room) {
    let answer = match turn.answer() {
        None | Some("") => NO_ANSWER,
        Some(answer) => answer,
    };
    let told = within(answer, room.message_chars);
    let own_ending = turn
        .own_tasks()
        .filter(|task| !task.node.probe)
        .last()
        .and_then(|task| task.ending.as_ref());
    let own_output = own_ending.and_then(|ending| ending.output.as_ref());
    match own_output.map(Value::to_string) {
        Some(output) if output != answer => {
            let output = within(&output, room.message_chars);
            messages.push(Message::Assistant(ModelReply::text(output)));
            messages.push(Message::User(format!("The customer was told: {told}")));
        }
        _ => messages.push(Message::Assistant(ModelReply::text(told))),
    }
}

/// Adds the turns that came with the request. They are trusted as far as the request is.
pub(super) fn add_given_history(messages: &mut Vec<Message>, view: TaskView<'_>, room: &Room) {
    for turn in room.given_history(view) {
        let message = CustomerMessage {
            text: turn.message,
            photos: 0,
            ..view.message()
        };
        let answer = if turn.answer.trim().is_empty() {
            Cow::Borrowed(NO_ANSWER)
        } else {
            within(turn.answer, room.message_chars)
        };
        messages.push(Message::User(customer_message(message, room.message_chars)));
        messages.push(Message::Assistant(ModelReply::text(answer)));
    }
}
