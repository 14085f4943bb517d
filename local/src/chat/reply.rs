//! How the model's replies are read. Its own chat template drops tools, so prompts are worded by `text_calls`.

use reach_shared::model::message::{Message, ModelReply, ModelRequest, ToolCall};
use reach_shared::model::text_calls::{CALLS_OPEN, extract_calls};

/// Reads what the grammar let through. Calls that were cut short are dropped.
pub(crate) fn parse_reply(request: &ModelRequest, text: &str, cut: bool) -> ModelReply {
    let is_call = !request.tools.is_empty()
        && (text.starts_with(CALLS_OPEN) || (cut && CALLS_OPEN.starts_with(text)));
    let mut reply = ModelReply::text(if is_call && cut { "" } else { text.trim() });
    reply.cut = cut;
    if is_call {
        extract_calls(&mut reply);
    }
    reply
}

/// Whether a reply only makes this turn's calls again where it could answer. A small model that has begun so never stops.
pub(crate) fn only_repeats(request: &ModelRequest, reply: &ModelReply) -> bool {
    let this_turn = request
        .messages
        .iter()
        .rev()
        .take_while(|message| !matches!(message, Message::User(_)));
    let made = this_turn.flat_map(|message| {
        if let Message::Assistant(earlier) = message {
            &earlier.calls[..]
        } else {
            &[]
        }
    });
    let is_old = |call: &ToolCall| {
        made.clone()
            .any(|old| old.name == call.name && old.arguments == call.arguments)
    };
    !request.must_call && !reply.calls.is_empty() && reply.calls.iter().all(is_old)
}
