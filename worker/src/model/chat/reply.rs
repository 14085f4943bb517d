//! Puts a reply together. A whole completion is read like a stream of one chunk.

use reach_shared::json;
use reach_shared::message::{ModelReply, ToolCall};
use serde_json::Value;

use super::{broken_off, failure};
use crate::model::ModelError;

pub(super) struct Reply<'a> {
    table: &'a str,
    reply: ModelReply,
    /// The stream's `index` of each call.
    indexes: Vec<Option<u64>>,
    has_choice: bool,
    finish_reason: Option<String>,
}

impl<'a> Reply<'a> {
    pub(super) fn new(table: &'a str) -> Self {
        Self { table, reply: ModelReply::default(), indexes: Vec::new(), has_choice: false, finish_reason: None }
    }

    pub(super) fn add(&mut self, chunk: &[u8]) -> Result<(), ModelError> {
        let chunk: Value = serde_json::from_slice(chunk).map_err(|error| {
            ModelError::retryable(format!("the reply is not JSON ({error}); check `base_url` in [{}]", self.table))
        })?;
        // Once a stream has begun its status is 200, and some gateways answer so even before.
        if !chunk["error"].is_null() {
            return Err(failure::sort(None, &chunk, self.table));
        }
        if let Some(input) = chunk["usage"]["prompt_tokens"].as_u64() {
            self.reply.usage.input_tokens = input;
            self.reply.usage.output_tokens = chunk["usage"]["completion_tokens"].as_u64().unwrap_or(0);
        }
        let choice = &chunk["choices"][0];
        self.has_choice |= choice.is_object();
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.into());
        }
        let whole = choice["message"].is_object();
        let part = &choice[if whole { "message" } else { "delta" }];
        let blocks = part["content"].as_array().into_iter().flatten().map(|block| &block["text"]);
        self.reply
            .text
            .extend([&part["content"], &part["refusal"]].into_iter().chain(blocks).filter_map(Value::as_str));
        self.reply.reasoning.extend(part["reasoning_content"].as_str().or(part["reasoning"].as_str()));
        for call in part["tool_calls"].as_array().into_iter().flatten() {
            self.add_call(call, whole);
        }
        Ok(())
    }

    fn add_call(&mut self, part: &Value, whole: bool) {
        let text = |value: &'_ Value| value.as_str().unwrap_or("").to_owned();
        let (index, id, name) = (part["index"].as_u64(), text(&part["id"]), text(&part["function"]["name"]));
        let arguments = Some(&part["function"]["arguments"])
            .filter(|arguments| !arguments.is_null())
            .map(json::text)
            .unwrap_or_default();
        // Some servers leave `index` out, or give every call 0. A new id, or a name after whole arguments, tells.
        let continues = |call: &&mut ToolCall| {
            let new_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            let new_name =
                !name.is_empty() && !call.name.is_empty() && serde_json::from_str::<Value>(&call.arguments).is_ok();
            !(whole || new_id || new_name)
        };
        let position = self.indexes.iter().rposition(|known| index.is_none() || *known == index);
        match position.and_then(|position| self.reply.calls.get_mut(position)).filter(continues) {
            Some(call) => {
                call.arguments += &arguments;
                for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
                    if field.is_empty() {
                        *field = value;
                    }
                }
            }
            None => {
                self.indexes.push(index);
                self.reply.calls.push(ToolCall::new(id, name, arguments));
            }
        }
    }

    /// `ended` says whether the server marked the end, as opposed to the body just stopping.
    pub(super) fn finish(mut self, ended: bool) -> Result<ModelReply, ModelError> {
        match self.finish_reason.as_deref() {
            _ if !self.has_choice => {
                return Err(ModelError::retryable(format!(
                    "the reply has no `choices`; check `base_url` in [{}]",
                    self.table
                )));
            }
            None if !ended => return Err(broken_off("the stream ended early")),
            Some(reason @ ("error" | "network_error" | "insufficient_system_resource")) => {
                return Err(broken_off(reason));
            }
            Some("content_filter" | "sensitive") => {
                return Err(ModelError::fatal("the provider's content filter stopped the reply"));
            }
            Some("length" | "model_length" | "model_context_window_exceeded") => self.reply.cut = true,
            _ => {}
        }
        let thought = self
            .reply
            .text
            .trim_start()
            .strip_prefix("<think>")
            .map(|rest| rest.split_once("</think>").unwrap_or((rest, "")));
        if let Some((thinking, said)) = thought {
            self.reply.reasoning += thinking.trim();
            self.reply.text = said.trim_start().to_owned();
        }
        Ok(self.reply)
    }
}
