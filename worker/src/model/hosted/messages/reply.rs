//! Puts a message together from its blocks.

use std::collections::BTreeMap;

use reach_shared::json::Object;
use reach_shared::model::message::{ModelReply, ToolCall};
use serde_json::{Value, json};

use crate::model::ModelError;
use crate::model::hosted::{Reader, broken_off, failure, filtered};

#[derive(Default)]
pub(super) struct Reply {
    /// The digest of the request that it answers.
    prefix: String,
    blocks: BTreeMap<u64, Value>,
    usage: Object,
    stop_reason: Option<String>,
}

pub(super) fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

impl Reply {
    pub(super) fn new(prefix: String) -> Self {
        Self {
            prefix,
            ..Self::default()
        }
    }

    /// Counts are running totals, and a later event need not repeat them all.
    fn note(&mut self, usage: &Value, stop_reason: &Value) {
        let counts = usage
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, count)| count.is_u64());
        self.usage
            .extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        self.stop_reason = stop_reason
            .as_str()
            .map(Into::into)
            .or(self.stop_reason.take());
    }

    fn extend(&mut self, index: u64, delta: &Value) {
        let Some(Value::Object(block)) = self.blocks.get_mut(&index) else {
            return;
        };
        for key in ["text", "partial_json", "thinking", "signature"] {
            match (delta[key].as_str(), block.get_mut(key)) {
                (Some(more), Some(Value::String(text))) => *text += more,
                (Some(more), _) => drop(block.insert(key.into(), more.into())),
                (None, _) => {}
            }
        }
    }
}

impl Reader for Reply {
    fn add(&mut self, mut event: Value) -> Result<bool, ModelError> {
        let index = event["index"].as_u64().unwrap_or(0);
        match event["type"].as_str() {
            Some("message_start") => self.note(&event["message"]["usage"], &Value::Null),
            Some("content_block_start") => {
                drop(self.blocks.insert(index, event["content_block"].take()))
            }
            Some("content_block_delta") => self.extend(index, &event["delta"]),
            Some("message_delta") => self.note(&event["usage"], &event["delta"]["stop_reason"]),
            Some("message_stop") => return Ok(true),
            None | Some("message") => {
                self.note(&event["usage"], &event["stop_reason"]);
                let Value::Array(blocks) = event["content"].take() else {
                    return Err(failure::foreign("content"));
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
            None if !ended => return Err(broken_off("the stream ended early")),
            Some("refusal") => return Err(filtered()),
            Some("pause_turn") => return Err(broken_off("the provider paused it")),
            Some("model_context_window_exceeded") => {
                return Err(ModelError::overflow("the reply filled the model's context"));
            }
            reason => reply.cut = reason == Some("max_tokens"),
        }
        let (count, usage) = (
            |name| self.usage.get(name).and_then(Value::as_u64).unwrap_or(0),
            &mut reply.usage,
        );
        (usage.cache_read_tokens, usage.cache_write_tokens) = (
            count("cache_read_input_tokens"),
            count("cache_creation_input_tokens"),
        );
        // Here, unlike elsewhere, it leaves the cached ones out.
        usage.input_tokens = count("input_tokens")
            .saturating_add(usage.cache_read_tokens)
            .saturating_add(usage.cache_write_tokens);
        usage.output_tokens = count("output_tokens");

        let mut kept = Vec::new();
        for block in std::mem::take(&mut self.blocks).into_values() {
            let text = |key: &str| block[key].as_str().unwrap_or_default();
            if block["type"] == "tool_use" {
                let streamed = Some(text("partial_json")).filter(|arguments| !arguments.is_empty());
                let arguments = streamed.map_or_else(|| block["input"].to_string(), Into::into);
                reply
                    .calls
                    .push(ToolCall::new(text("id"), text("name"), arguments));
                kept.push(json!({"type": "tool_use"}));
            } else if is_thinking(&block) {
                reply.reasoning += text("thinking");
                kept.push(block);
            } else {
                reply.text += text("text");
                kept.extend(super::text_block(text("text")));
            }
        }
        reply.opaque = kept
            .iter()
            .any(is_thinking)
            .then(|| json!({"prefix": self.prefix, "blocks": kept}).into());
        Ok(reply)
    }
}
