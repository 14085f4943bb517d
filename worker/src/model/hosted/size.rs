//! Estimates how large a request is, without encoding or tokenising it.

use reach_shared::model::message::{Message, ModelRequest};

/// A token is about four ASCII characters, and a Chinese character about three quarters of one.
const BYTES_PER_TOKEN: usize = 4;
/// An allowance for the tools and settings in a request's body.
const BODY_OVERHEAD_BYTES: usize = 2048;

/// About how many tokens the prompt has, tools included.
pub(super) fn estimate_tokens(request: &ModelRequest) -> usize {
    let mut bytes = text_bytes(request);
    for tool in &request.tools {
        bytes += tool.name.len() + tool.description.len() + tool.parameters.to_string().len();
    }
    bytes / BYTES_PER_TOKEN
}

/// About how long the request is as JSON, whose keys and escapes add up to half to its text.
pub(super) fn estimate_body_bytes(request: &ModelRequest) -> usize {
    text_bytes(request) * 3 / 2 + BODY_OVERHEAD_BYTES
}

/// The length of the instructions, examples and messages.
fn text_bytes(request: &ModelRequest) -> usize {
    let messages = request.examples.iter().chain(&request.messages);
    request.instructions.len() + messages.map(message_bytes).sum::<usize>()
}

fn message_bytes(message: &Message) -> usize {
    match message {
        Message::User(text) => text.len(),
        Message::Tool { content, .. } => content.len(),
        Message::Assistant(reply) => {
            let mut bytes = reply.text.len();
            for call in &reply.calls {
                bytes += call.name.len() + call.arguments.len();
            }
            bytes
        }
        _ => 0,
    }
}
