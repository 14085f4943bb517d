//! Anthropic's Messages.

mod reply;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::history::{Said, Turn};
use super::{Prompt, Reader};

/// The messages, and a running digest of all that stands before the next. A thinking block is signed for exactly
/// that, so one is sent back only while nothing before it has been folded or changed.
#[derive(Default)]
struct Conversation {
    messages: Vec<(&'static str, Vec<Value>)>,
    digest: Sha256,
}

impl Conversation {
    fn push(&mut self, role: &'static str, block: Value) {
        self.digest.update(format!("{role}{block}"));
        match self.messages.last_mut() {
            Some((last, blocks)) if *last == role => blocks.push(block),
            _ => self.messages.push((role, vec![block])),
        }
    }

    fn has_thought(&self) -> bool {
        self.messages
            .iter()
            .flat_map(|(_, blocks)| blocks)
            .any(reply::is_thinking)
    }

    fn prefix(&self) -> String {
        format!("{:.16x}", self.digest.clone().finalize())
    }
}

/// The API refuses a blank one.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn blocks(said: &Said<'_>, kept: Option<&Vec<Value>>) -> Vec<Value> {
    let mut calls = said.calls.iter().map(|(id, call)| {
        let input = serde_json::from_str(&call.arguments).unwrap_or(json!({}));
        json!({"type": "tool_use", "id": id, "name": call.name, "input": input})
    });
    match kept {
        Some(kept) => kept
            .iter()
            .filter_map(|block| {
                if block["type"] == "tool_use" {
                    calls.next()
                } else {
                    Some(block.clone())
                }
            })
            .collect(),
        None => text_block(said.text).into_iter().chain(calls).collect(),
    }
}

pub(super) fn write(prompt: &Prompt<'_>) -> serde_json::Result<(Vec<u8>, Box<dyn Reader>)> {
    let request = prompt.request;
    let mut system = Vec::from_iter(text_block(request.instructions.trim()));
    let tools = request
        .tools
        .iter()
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
    let tools = Vec::from_iter(tools);
    let mut conversation = Conversation::default();
    conversation
        .digest
        .update(json!([system, tools]).to_string());
    // Whether the calls that the model is to go on from have their thinking with them.
    let mut can_think = true;
    for turn in &prompt.turns {
        match turn {
            Turn::User(text) => {
                text_block(text)
                    .into_iter()
                    .for_each(|block| conversation.push("user", block));
                can_think = true;
            }
            Turn::Result { id, content } => conversation.push(
                "user",
                json!({"type": "tool_result", "tool_use_id": id, "content": content}),
            ),
            Turn::Assistant(said) => {
                let kept = said.opaque["blocks"]
                    .as_array()
                    .filter(|_| said.opaque["prefix"] == conversation.prefix());
                can_think &=
                    kept.is_some() || (said.opaque.is_null() && conversation.has_thought());
                blocks(said, kept)
                    .into_iter()
                    .for_each(|block| conversation.push("assistant", block));
            }
        }
    }
    let reader = reply::Reply::new(conversation.prefix());
    // One mark for what all runs share, and one for this conversation so far.
    let last = conversation
        .messages
        .last_mut()
        .and_then(|(_, blocks)| blocks.last_mut());
    system
        .last_mut()
        .into_iter()
        .chain(last)
        .for_each(|block| block["cache_control"] = json!({"type": "ephemeral"}));
    let messages = conversation
        .messages
        .into_iter()
        .map(|(role, content)| json!({"role": role, "content": content}));

    let thinking = prompt
        .settings
        .extra_body
        .get("thinking")
        .filter(|thinking| thinking["type"] != "disabled");
    let budget = thinking.and_then(|thinking| thinking["budget_tokens"].as_u64());
    let mut body = json!({
        "model": prompt.settings.model,
        // The budget must be below it, and would leave a default no room.
        "max_tokens": u64::from(request.max_tokens) + budget.filter(|_| prompt.settings.max_tokens.is_none()).unwrap_or(0),
        "messages": Value::from_iter(messages),
        "stream": prompt.streams(),
    });
    for (key, list) in [("system", system), ("tools", tools)]
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
    {
        body[key] = list.into();
    }
    if let Some(temperature) = if thinking.is_some() {
        request.temperature
    } else {
        prompt.temperature()
    } {
        body["temperature"] = temperature.into();
    }
    for (key, value) in &prompt.settings.extra_body {
        // With a budget, a turn whose calls have lost their thinking is refused unless thinking is off.
        if key != "thinking" || budget.is_none() || can_think {
            body[key] = value.clone();
        }
    }
    Ok((serde_json::to_vec(&body)?, Box::new(reader)))
}
