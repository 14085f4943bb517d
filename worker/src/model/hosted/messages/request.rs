//! Writes a Messages request.

use reach_shared::model::message::ToolSpec;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::block::{is_thinking, text_block};
use super::reply::MessagesReader;
use crate::model::hosted::history::{PastCall, PastReply, Turn};
use crate::model::hosted::protocol::{Encoded, Prompt};

/// Writes the request, and makes the reader for its reply.
pub(in crate::model::hosted) fn encode(prompt: &Prompt<'_>) -> serde_json::Result<Encoded> {
    let request = prompt.request;
    let system = text_block(request.instructions.trim());
    let tools: Vec<_> = request.tools.iter().map(|tool| declare(tool)).collect();
    let mut conversation = Conversation::after(system.as_slice(), &tools);
    for turn in &prompt.turns {
        conversation.push_turn(turn);
    }

    // The cache gets one mark for what all runs share, and one for this conversation so far.
    let system = system.map(|mut block| {
        mark_for_cache(&mut block);
        block
    });
    if let Some(block) = conversation.last_block() {
        mark_for_cache(block);
    }

    let mut body = json!({
        "model": prompt.settings.model,
        "max_tokens": max_tokens(prompt),
        "messages": conversation.messages,
        "stream": prompt.streams(),
    });
    if let Some(system) = system {
        body["system"] = vec![system].into();
    }
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    if let Some(temperature) = temperature(prompt) {
        body["temperature"] = temperature.into();
    }

    // With a budget, a turn whose calls have lost their thinking is refused unless thinking is off.
    let must_not_think = thinking_budget(prompt).is_some() && conversation.has_lost_thinking;
    for (key, value) in &prompt.settings.extra_body {
        if key == "thinking" && must_not_think {
            continue;
        }
        body[key] = value.clone();
    }

    Ok(Encoded {
        body: serde_json::to_vec(&body)?,
        reader: Box::new(MessagesReader::new(conversation.prefix())),
    })
}

/// The `thinking` of the table's `extra_body`, if it turns thinking on.
fn thinking<'a>(prompt: &Prompt<'a>) -> Option<&'a Value> {
    let thinking = prompt.settings.extra_body.get("thinking");
    thinking.filter(|thinking| thinking["type"] != "disabled")
}

fn thinking_budget(prompt: &Prompt<'_>) -> Option<u64> {
    thinking(prompt)?["budget_tokens"].as_u64()
}

/// The thinking budget must be below `max_tokens`, and would leave our default no room for the
/// answer. So it is added to the default, though not to a configured value.
fn max_tokens(prompt: &Prompt<'_>) -> u64 {
    let asked = u64::from(prompt.request.max_tokens);
    match thinking_budget(prompt) {
        Some(budget) if prompt.settings.max_tokens.is_none() => asked + budget,
        _ => asked,
    }
}

/// A model that thinks is sent only a configured temperature, and never our default.
fn temperature(prompt: &Prompt<'_>) -> Option<f64> {
    if thinking(prompt).is_some() {
        prompt.request.temperature
    } else {
        prompt.temperature()
    }
}

/// Asks the provider to cache the prompt up to and including this block.
fn mark_for_cache(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

fn declare(tool: &ToolSpec) -> Value {
    json!({
        "name": tool.name,
        "description": tool.description,
        "input_schema": tool.parameters,
    })
}

fn call_block(call: &PastCall<'_>) -> Value {
    let input = reach_shared::json::parse(call.arguments).unwrap_or(json!({}));
    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
}

/// One of the body's `messages`.
#[derive(Serialize)]
struct Message {
    role: &'static str,
    content: Vec<Value>,
}

/// The messages of a request, while they are being written.
struct Conversation {
    messages: Vec<Message>,
    /// A running digest of all that stands before the next block, which is what a thinking block
    /// in that place was signed for.
    digest: Sha256,
    /// Whether a reply since the user's latest message had to go without its thinking.
    has_lost_thinking: bool,
}

impl Conversation {
    /// Starts a conversation that follows this system prompt and these tools.
    fn after(system: &[Value], tools: &[Value]) -> Self {
        Self {
            messages: Vec::new(),
            digest: Sha256::new_with_prefix(json!([system, tools]).to_string()),
            has_lost_thinking: false,
        }
    }

    /// The digest of everything so far.
    fn prefix(&self) -> String {
        hex::encode(&self.digest.clone().finalize()[..8])
    }

    fn last_block(&mut self) -> Option<&mut Value> {
        self.messages.last_mut()?.content.last_mut()
    }

    fn push_turn(&mut self, turn: &Turn<'_>) {
        match turn {
            Turn::Photos { text, photos } => {
                for photo in *photos {
                    let source = json!({
                        "type": "base64",
                        "media_type": photo.media_type(),
                        "data": photo.base64(),
                    });
                    self.push_block("user", json!({"type": "image", "source": source}));
                }
                self.push_turn(&Turn::User(text));
            }
            Turn::User(text) => {
                self.push_text("user", text);
                self.has_lost_thinking = false;
            }
            Turn::Result { id, content } => {
                let block = json!({"type": "tool_result", "tool_use_id": id, "content": content});
                self.push_block("user", block);
            }
            Turn::Assistant(reply) => self.push_reply(reply),
        }
    }

    fn push_reply(&mut self, reply: &PastReply<'_>) {
        if let Some(kept) = reply.opaque["blocks"].as_array()
            && reply.opaque["prefix"] == self.prefix()
        {
            self.push_kept_blocks(kept, &reply.calls);
            return;
        }

        // A model that has thought once may go on to further calls without thinking again.
        let needs_no_thinking = reply.opaque.is_null() && self.has_thinking();
        if !needs_no_thinking {
            self.has_lost_thinking = true;
        }
        self.push_text("assistant", reply.text);
        for call in &reply.calls {
            self.push_block("assistant", call_block(call));
        }
    }

    /// Adds a reply as the blocks that it came in, with its calls in the places kept for them.
    fn push_kept_blocks(&mut self, kept: &[Value], calls: &[PastCall<'_>]) {
        let mut calls = calls.iter();
        for block in kept {
            if block["type"] != "tool_use" {
                self.push_block("assistant", block.clone());
            } else if let Some(call) = calls.next() {
                self.push_block("assistant", call_block(call));
            }
        }
    }

    fn push_text(&mut self, role: &'static str, text: &str) {
        if let Some(block) = text_block(text) {
            self.push_block(role, block);
        }
    }

    /// Adds a block to the last message, or starts a new message if the role changes.
    fn push_block(&mut self, role: &'static str, block: Value) {
        self.digest.update(format!("{role}{block}"));
        match self.messages.last_mut() {
            Some(last) if last.role == role => last.content.push(block),
            _ => self.messages.push(Message {
                role,
                content: vec![block],
            }),
        }
    }

    fn has_thinking(&self) -> bool {
        let mut blocks = self.messages.iter().flat_map(|message| &message.content);
        blocks.any(is_thinking)
    }
}
