//! Reads the text that the model wrote as a reply, and spots a reply that goes in circles.

use reach_shared::model::message::{Message, ModelReply, ModelRequest, ToolCall};

use super::calls::CallFormat;

/// Reads what the grammar let through. Calls that were `cut` short are dropped.
pub(crate) fn parse_reply(
    request: &ModelRequest,
    format: CallFormat,
    text: &str,
    cut: bool,
) -> ModelReply {
    let opening = format.opening();
    let cut_inside_opening = cut && opening.starts_with(text);
    let is_calls = !request.tools.is_empty() && (text.starts_with(opening) || cut_inside_opening);

    let mut reply = if !is_calls {
        ModelReply::text(text.trim())
    } else if cut {
        ModelReply::default()
    } else {
        format.read(text)
    };
    reply.cut = cut;
    reply
}

/// Whether a reply only makes this turn's calls again, although it could answer. A small model
/// that has begun to do so never stops.
pub(crate) fn only_repeats(request: &ModelRequest, reply: &ModelReply) -> bool {
    if request.must_call || reply.calls.is_empty() {
        return false;
    }
    let earlier = calls_of_this_turn(request);
    reply.calls.iter().all(|call| {
        let is_same = |old: &&ToolCall| old.name == call.name && old.arguments == call.arguments;
        earlier.iter().any(is_same)
    })
}

/// The calls that were made since the user's latest message.
fn calls_of_this_turn(request: &ModelRequest) -> Vec<&ToolCall> {
    let mut calls = Vec::new();
    for message in request.messages.iter().rev() {
        match message {
            Message::User(_) => break,
            Message::Assistant(reply) => calls.extend(&reply.calls),
            _ => {}
        }
    }
    calls
}
