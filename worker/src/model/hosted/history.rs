//! A request's turns, as every protocol needs them: each call has a result and an id that this server takes, and
//! each reply has only the opaque fields that this model gave it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use reach_shared::model::message::{Message, ModelReply, ModelRequest, ToolCall};
use serde_json::{Value, json};

use super::quirks::{Quirk, Quirks};

pub(super) enum Turn<'a> {
    User(&'a str),
    Assistant(Said<'a>),
    Result { id: Cow<'a, str>, content: &'a str },
}

pub(super) struct Said<'a> {
    pub text: &'a str,
    /// Empty if another model thought it.
    pub reasoning: &'a str,
    pub calls: Vec<(Cow<'a, str>, &'a ToolCall)>,
    /// What the protocol's reader kept, or null.
    pub opaque: &'a Value,
}

/// Notes which model a reply is from. Only one with calls is ever sent back.
pub(super) fn sign(mut reply: ModelReply, source: &str) -> ModelReply {
    let signed = match reply.opaque.take() {
        Some(data) => json!([source, *data]),
        None => json!([source]),
    };
    reply.opaque = (!reply.calls.is_empty()).then(|| signed.into());
    reply
}

pub(super) fn turns<'a>(request: &'a ModelRequest, source: &str, quirks: Quirks) -> Vec<Turn<'a>> {
    let (mut turns, mut renamed) = (Vec::new(), HashMap::new());
    let (mut taken, mut number) = (HashSet::new(), 0);
    for message in &request.messages {
        if let Message::Tool { call_id, .. } = message {
            taken.insert(call_id.as_str());
        }
    }
    // Nine letters and digits suit every provider's rules.
    let mut new_id = || loop {
        number += 1;
        let id = format!("call{number:05}");
        if !taken.contains(id.as_str()) {
            break Cow::<str>::Owned(id);
        }
    };
    for (index, message) in request.examples.iter().chain(&request.messages).enumerate() {
        match message {
            Message::User(text) => {
                if quirks.has(Quirk::NoUserAfterTool)
                    && matches!(turns.last(), Some(Turn::Result { .. }))
                {
                    turns.push(Turn::Assistant(Said {
                        text: "OK.",
                        reasoning: "",
                        calls: Vec::new(),
                        opaque: &Value::Null,
                    }));
                }
                turns.push(Turn::User(text));
            }
            Message::Assistant(reply) => {
                let own = reply.opaque.as_deref().filter(|signed| signed[0] == source);
                let keeps_ids = own.is_some() && !quirks.has(Quirk::OwnIds);
                let calls = reply.calls.iter().map(|call| {
                    (
                        if keeps_ids {
                            call.id.as_str().into()
                        } else {
                            new_id()
                        },
                        call,
                    )
                });
                let calls = Vec::from_iter(calls);
                renamed = calls
                    .iter()
                    .map(|(id, call)| (call.id.as_str(), id.clone()))
                    .collect();
                // An example's call has no result, and the protocols demand one.
                let shown = calls.iter().filter(|_| index < request.examples.len());
                let shown = Vec::from_iter(shown.map(|(id, _)| Turn::Result {
                    id: id.clone(),
                    content: "(This was an example.)",
                }));
                let reasoning = own.map_or("", |_| &reply.reasoning);
                let opaque = own
                    .filter(|_| !quirks.has(Quirk::StaleReasoning))
                    .map_or(&Value::Null, |signed| &signed[1]);
                turns.push(Turn::Assistant(Said {
                    text: &reply.text,
                    reasoning,
                    calls,
                    opaque,
                }));
                turns.extend(shown);
            }
            Message::Tool {
                call_id, content, ..
            } => {
                turns.push(Turn::Result {
                    id: renamed.remove(call_id.as_str()).unwrap_or(call_id.into()),
                    content,
                });
            }
            _ => {}
        }
    }
    turns
}

/// Of its instructions and messages.
pub(super) fn text_bytes(request: &ModelRequest) -> usize {
    let of_message = |message: &Message| match message {
        Message::User(text) | Message::Tool { content: text, .. } => text.len(),
        Message::Assistant(reply) => {
            reply.text.len()
                + reply
                    .calls
                    .iter()
                    .map(|call| call.name.len() + call.arguments.len())
                    .sum::<usize>()
        }
        _ => 0,
    };
    request.instructions.len()
        + request
            .examples
            .iter()
            .chain(&request.messages)
            .map(of_message)
            .sum::<usize>()
}

/// About four ASCII characters to a token, and a Chinese one to three quarters.
pub(super) fn estimate_tokens(request: &ModelRequest) -> usize {
    let tools = request
        .tools
        .iter()
        .map(|tool| tool.name.len() + tool.description.len() + tool.parameters.to_string().len());
    (text_bytes(request) + tools.sum::<usize>()) / 4
}
