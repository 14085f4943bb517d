//! Reads a Responses reply.
//!
//! A stream sends each item whole once it is done, so the events that carry pieces are ignored.

use reach_shared::json;
use reach_shared::model::message::{ModelReply, ToolCall, Usage};
use serde_json::{Value, json};

use crate::model::error::ModelError;
use crate::model::hosted::failure;
use crate::model::hosted::lenient::{count, items, string};
use crate::model::hosted::protocol::Reader;

/// What has arrived of one reply.
#[derive(Default)]
pub(super) struct ResponsesReader {
    /// The finished items of a stream. Its last event need not repeat them.
    streamed_items: Vec<Value>,
    /// The response object, which is a whole reply or comes with the last event of a stream.
    response: Option<Value>,
}

impl Reader for ResponsesReader {
    fn add(&mut self, mut event: Value) -> Result<bool, ModelError> {
        match event["type"].as_str() {
            Some("response.output_item.done") => self.streamed_items.push(event["item"].take()),
            Some("response.completed" | "response.incomplete" | "response.failed") => {
                self.response = Some(event["response"].take());
            }
            Some("error") => return Err(failure::inside_reply(&event)),
            Some(_) => {}
            // A reply that is not streamed has no `type`.
            None if event["output"].is_array() => self.response = Some(event),
            None => return Err(failure::wrong_protocol("output")),
        }
        Ok(self.response.is_some())
    }

    fn finish(&mut self, _ended: bool) -> Result<ModelReply, ModelError> {
        let response = self.response.take().ok_or_else(failure::ended_early)?;
        let output = if self.streamed_items.is_empty() {
            items(&response["output"])
        } else {
            &self.streamed_items
        };

        let mut reply = ModelReply::default();
        reply.cut = was_cut(&response)?;
        reply.usage = usage(&response["usage"]);
        for item in output {
            add_item(item, &mut reply);
        }
        reply.opaque = items_to_send_back(output).map(|kept| Value::Array(kept).into());
        Ok(reply)
    }
}

/// Whether the reply hit the output limit. Any other reason for not completing is an error.
fn was_cut(response: &Value) -> Result<bool, ModelError> {
    match response["status"].as_str() {
        None | Some("completed") => Ok(false),
        Some("incomplete") if response["incomplete_details"]["reason"] == "content_filter" => {
            Err(failure::content_filtered())
        }
        Some("incomplete") => Ok(true),
        Some(_) if response["error"].is_object() => Err(failure::inside_reply(response)),
        Some(status) => Err(failure::broken_off(status)),
    }
}

fn usage(counts: &Value) -> Usage {
    let details = &counts["input_tokens_details"];
    let mut usage = Usage::default();
    usage.input_tokens = count(&counts["input_tokens"]);
    usage.output_tokens = count(&counts["output_tokens"]);
    usage.cache_read_tokens = count(&details["cached_tokens"]);
    usage.cache_write_tokens = count(&details["cache_write_tokens"]);
    usage
}

fn add_item(item: &Value, reply: &mut ModelReply) {
    match string(&item["type"]) {
        "message" => reply.text.extend(texts(item)),
        "reasoning" => reply.reasoning += &texts(item).collect::<Vec<_>>().join("\n"),
        "function_call" => {
            let id = string(&item["call_id"]);
            let name = string(&item["name"]);
            let arguments = item.get("arguments").map(json::text).unwrap_or_default();
            reply.calls.push(ToolCall::new(id, name, arguments));
        }
        _ => {}
    }
}

/// The text of each part of an item.
fn texts(item: &Value) -> impl Iterator<Item = &str> {
    let summary = items(&item["summary"]);
    let content = items(&item["content"]);
    let parts = summary.iter().chain(content);
    parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
}

/// What to keep of a reply's items, if they hold anything that its text and calls do not.
///
/// An item's id asks for the reasoning before it, so none is kept unless all can be.
fn items_to_send_back(output: &[Value]) -> Option<Vec<Value>> {
    let mut kept = Vec::new();
    for item in output {
        match string(&item["type"]) {
            "message" => kept.push(item.clone()),
            "reasoning" if item["encrypted_content"].is_string() => kept.push(item.clone()),
            "function_call" => kept.push(call_placeholder(item)),
            _ => return None,
        }
    }
    let adds_something = |item: &Value| item["type"] == "reasoning" || item["phase"].is_string();
    if kept.iter().any(adds_something) {
        Some(kept)
    } else {
        None
    }
}

/// Keeps a call's place among the items. The call itself is stored with the reply.
fn call_placeholder(item: &Value) -> Value {
    let mut placeholder = json!({"type": "function_call"});
    if let Some(id) = item.get("id") {
        placeholder["id"] = id.clone();
    }
    placeholder
}
