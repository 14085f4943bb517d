//! Reads a Messages reply.
//!
//! A stream starts each block with an event of its own, and then sends deltas that add to the
//! block's text fields. A reply that is not streamed has all its blocks in `content`.

use std::collections::BTreeMap;
use std::mem;

use reach_shared::json::Object;
use reach_shared::model::message::{ModelReply, ToolCall, Usage};
use serde_json::{Value, json};

use super::block::{is_thinking, text_block};
use crate::model::error::ModelError;
use crate::model::hosted::lenient::{count, string};
use crate::model::hosted::protocol::Reader;
use crate::model::hosted::{failure, finish};

/// The fields of a block that a stream sends in pieces.
const STREAMED_FIELDS: [&str; 4] = ["text", "partial_json", "thinking", "signature"];

/// What has arrived of one reply.
#[derive(Default)]
pub(super) struct MessagesReader {
    /// The digest of the request that it answers.
    prefix: String,
    /// The blocks, by the `index` with which a stream refers to them.
    blocks: BTreeMap<u64, Value>,
    /// The latest value of each count of tokens.
    counts: Object,
    stop_reason: Option<String>,
}

impl Reader for MessagesReader {
    fn add(&mut self, mut event: Value) -> Result<bool, ModelError> {
        let index = event["index"].as_u64().unwrap_or(0);
        match event["type"].as_str() {
            Some("message_start") => self.update_counts(&event["message"]["usage"]),
            Some("content_block_start") => {
                self.blocks.insert(index, event["content_block"].take());
            }
            Some("content_block_delta") => self.extend_block(index, &event["delta"]),
            Some("message_delta") => {
                self.update_counts(&event["usage"]);
                self.update_stop_reason(&event["delta"]["stop_reason"]);
            }
            Some("message_stop") => return Ok(true),
            // This is a whole reply, and not an event of a stream.
            None | Some("message") => {
                self.update_counts(&event["usage"]);
                self.update_stop_reason(&event["stop_reason"]);
                let Value::Array(blocks) = event["content"].take() else {
                    return Err(failure::wrong_protocol("content"));
                };
                self.blocks = (0..).zip(blocks).collect();
            }
            Some(_) => {}
        }
        Ok(false)
    }

    fn finish(&mut self, ended: bool) -> Result<ModelReply, ModelError> {
        let mut reply = ModelReply::default();
        match self.stop_reason.as_deref() {
            None if !ended => return Err(failure::ended_early()),
            None => {}
            Some(reason) => reply.cut = finish::was_cut(reason)?,
        }
        reply.usage = self.usage();

        let mut kept = Vec::new();
        for block in mem::take(&mut self.blocks).into_values() {
            if block["type"] == "tool_use" {
                reply.calls.push(tool_call(&block));
                // The call itself is stored with the reply, so only its place is kept.
                kept.push(json!({"type": "tool_use"}));
            } else if is_thinking(&block) {
                reply.reasoning += string(&block["thinking"]);
                kept.push(block);
            } else {
                let text = string(&block["text"]);
                reply.text += text;
                if let Some(block) = text_block(text) {
                    kept.push(block);
                }
            }
        }
        if kept.iter().any(is_thinking) {
            reply.opaque = Some(json!({"prefix": self.prefix, "blocks": kept}).into());
        }
        Ok(reply)
    }
}

impl MessagesReader {
    pub(super) fn new(prefix: String) -> Self {
        Self {
            prefix,
            ..Self::default()
        }
    }

    /// Notes a `usage` object. Counts are running totals, and a later event need not repeat all.
    fn update_counts(&mut self, usage: &Value) {
        let Some(counts) = usage.as_object() else {
            return;
        };
        for (name, count) in counts {
            if count.is_u64() {
                self.counts.insert(name.clone(), count.clone());
            }
        }
    }

    fn update_stop_reason(&mut self, stop_reason: &Value) {
        if let Some(reason) = stop_reason.as_str() {
            self.stop_reason = Some(reason.into());
        }
    }

    fn extend_block(&mut self, index: u64, delta: &Value) {
        let Some(Value::Object(block)) = self.blocks.get_mut(&index) else {
            return;
        };
        for field in STREAMED_FIELDS {
            let Some(more) = delta[field].as_str() else {
                continue;
            };
            if let Some(Value::String(text)) = block.get_mut(field) {
                *text += more;
            } else {
                block.insert(field.into(), more.into());
            }
        }
    }

    fn usage(&self) -> Usage {
        let tokens = |name| self.counts.get(name).map_or(0, count);
        let mut usage = Usage::default();
        usage.output_tokens = tokens("output_tokens");
        usage.cache_read_tokens = tokens("cache_read_input_tokens");
        usage.cache_write_tokens = tokens("cache_creation_input_tokens");
        // Unlike the other protocols, this one leaves cached tokens out of `input_tokens`.
        usage.input_tokens = tokens("input_tokens")
            .saturating_add(usage.cache_read_tokens)
            .saturating_add(usage.cache_write_tokens);
        usage
    }
}

/// Reads a `tool_use` block. A stream sends its arguments as text, and a whole reply as an object.
fn tool_call(block: &Value) -> ToolCall {
    let arguments = match string(&block["partial_json"]) {
        "" => block["input"].to_string(),
        streamed => streamed.to_owned(),
    };
    ToolCall::new(string(&block["id"]), string(&block["name"]), arguments)
}
