//! Reads the text that the model wrote as a reply, and spots a reply that goes in circles.

use reach_shared::model::message::{Message, ModelReply, ModelRequest, ToolCall};
use reach_shared::model::text_calls::{CALLS_OPEN, extract_calls};

/// Reads what the grammar let through. Calls that were `cut` short are dropped.
pub(crate) fn parse_reply(request: &ModelRequest, text: &str, cut: bool) -> ModelReply {
    let cut_inside_opening = cut && CALLS_OPEN.starts_with(text);
    let is_calls =
        !request.tools.is_empty() && (text.starts_with(CALLS_OPEN) || cut_inside_opening);

    let mut reply = ModelReply::text(text.trim());
    reply.cut = cut;
    if is_calls && cut {
        reply.text.clear();
    } else if is_calls {
        extract_calls(&mut reply);
    }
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
