//! Writes a Responses request.

use reach_shared::model::message::ToolSpec;
use serde_json::{Value, json};

use super::reply::ResponsesReader;
use crate::model::hosted::history::{PastCall, PastReply, Turn};
use crate::model::hosted::protocol::{Encoded, Prompt};
use crate::model::hosted::quirks::Quirk;

/// Writes the request, and makes the reader for its reply.
pub(in crate::model::hosted) fn encode(prompt: &Prompt<'_>) -> serde_json::Result<Encoded> {
    let request = prompt.request;
    let tools: Vec<_> = request.tools.iter().map(|tool| declare(tool)).collect();
    let mut body = json!({
        "model": prompt.settings.model,
        "instructions": request.instructions.trim(),
        "input": input(&prompt.turns),
        "tools": tools,
        "max_output_tokens": request.max_tokens,
        "store": false,
        "stream": prompt.streams(),
    });
    if let Some(temperature) = prompt.temperature() {
        body["temperature"] = temperature.into();
    }
    if !prompt.quirks.has(Quirk::StaleReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    Ok(Encoded {
        body: prompt.serialize_with_extra_body(&body)?,
        reader: Box::<ResponsesReader>::default(),
    })
}

fn declare(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        // Strict mode, the default here, refuses ordinary schemas. The gate checks arguments.
        "strict": false,
    })
}

/// The conversation as a list of items.
fn input(turns: &[Turn<'_>]) -> Vec<Value> {
    let mut items = Vec::new();
    for turn in turns {
        match turn {
            Turn::User(text) => items.push(json!({"role": "user", "content": text})),
            Turn::Photos { text, photos } => {
                let mut parts = vec![json!({"type": "input_text", "text": text})];
                for photo in *photos {
                    let url = photo.data_url();
                    parts.push(json!({"type": "input_image", "image_url": url, "detail": "auto"}));
                }
                items.push(json!({"role": "user", "content": parts}));
            }
            Turn::Assistant(reply) => match reply.opaque.as_array() {
                Some(kept) => push_kept_items(kept, &reply.calls, &mut items),
                None => push_text_and_calls(reply, &mut items),
            },
            Turn::Result { id, content } => items.push(json!({
                "type": "function_call_output",
                "call_id": id,
                "output": content,
            })),
        }
    }
    items
}

/// Adds a reply as the items that it came in, with its calls in the places kept for them.
fn push_kept_items(kept: &[Value], calls: &[PastCall<'_>], items: &mut Vec<Value>) {
    let mut calls = calls.iter();
    for kept_item in kept {
        if kept_item["type"] != "function_call" {
            items.push(kept_item.clone());
        } else if let Some(call) = calls.next() {
            let mut item = call_item(call);
            if let Some(item_id) = kept_item.get("id") {
                item["id"] = item_id.clone();
            }
            items.push(item);
        }
    }
}

/// Adds a reply of which no items were kept.
fn push_text_and_calls(reply: &PastReply<'_>, items: &mut Vec<Value>) {
    if !reply.text.is_empty() {
        items.push(json!({"role": "assistant", "content": reply.text}));
    }
    items.extend(reply.calls.iter().map(call_item));
}

fn call_item(call: &PastCall<'_>) -> Value {
    json!({
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": call.arguments,
    })
}
