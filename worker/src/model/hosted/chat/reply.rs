//! Puts a completion together.

use reach_shared::json::{self, Object};
use reach_shared::model::message::{ModelReply, ToolCall};
use serde_json::Value;

use super::SEARCH;
use crate::model::ModelError;
use crate::model::hosted::{Reader, broken_off, failure, filtered};

#[derive(Default)]
pub(super) struct Reply {
    reply: ModelReply,
    search_is_renamed: bool,
    /// The stream's `index` of each call.
    indexes: Vec<Option<u64>>,
    /// Each call's `extra_content`, which holds Gemini's signature.
    extras: Vec<Value>,
    /// A signature that came apart from any call.
    loose_extra: Value,
    /// OpenRouter's form of reasoning.
    details: Vec<Value>,
    has_reasoning_content: bool,
    has_choice: bool,
    finish_reason: Option<String>,
}

impl Reply {
    pub(super) fn new(search_is_renamed: bool) -> Self {
        Self {
            search_is_renamed,
            ..Self::default()
        }
    }

    fn count(&mut self, counted: &Value) {
        let (Some(input), usage) = (counted["prompt_tokens"].as_u64(), &mut self.reply.usage)
        else {
            return;
        };
        let details = &counted["prompt_tokens_details"];
        let cached = [
            &details["cached_tokens"],
            &counted["prompt_cache_hit_tokens"],
            &counted["cached_tokens"],
        ];
        // Gemini leaves thinking out of `completion_tokens`, but not out of the total.
        let rest = counted["total_tokens"]
            .as_u64()
            .unwrap_or(0)
            .saturating_sub(input);
        (usage.input_tokens, usage.output_tokens) = (
            input,
            counted["completion_tokens"].as_u64().unwrap_or(0).max(rest),
        );
        usage.cache_read_tokens = cached.into_iter().find_map(Value::as_u64).unwrap_or(0);
        usage.cache_write_tokens = details["cache_write_tokens"].as_u64().unwrap_or(0);
    }

    fn add_text(&mut self, part: &Value) {
        let blocks = part["content"].as_array().into_iter().flatten();
        let said = [&part["content"], &part["refusal"]]
            .into_iter()
            .chain(blocks.clone().map(|block| &block["text"]));
        self.reply.text.extend(said.filter_map(Value::as_str));
        let thinking = blocks
            .filter_map(|block| block["thinking"].as_array())
            .flatten();
        self.reply
            .reasoning
            .extend(thinking.filter_map(|block| block["text"].as_str()));
        self.reply.reasoning.extend(
            part["reasoning_content"]
                .as_str()
                .or(part["reasoning"].as_str()),
        );
        self.has_reasoning_content |= part["reasoning_content"].is_string();
    }

    /// A stream sends one block of text in many pieces, and its signature is valid only for the whole.
    fn add_detail(&mut self, piece: &Value, whole: bool) {
        let continues = |last: &&mut Value| {
            !whole
                && piece["type"] != "reasoning.encrypted"
                && ["type", "index"].iter().all(|key| last[key] == piece[key])
        };
        let Some((Value::Object(last), fields)) = self
            .details
            .last_mut()
            .filter(continues)
            .zip(piece.as_object())
        else {
            return self.details.push(piece.clone());
        };
        for (key, value) in fields
            .iter()
            .filter(|(_, value)| !value.is_null() && *value != "")
        {
            match (last.entry(key).or_insert(Value::Null), value) {
                (Value::String(text), Value::String(more)) if key == "text" || key == "summary" => {
                    *text += more
                }
                (known, _) => *known = value.clone(),
            }
        }
    }

    fn add_call(&mut self, part: &Value, whole: bool) {
        let text = |value: &'_ Value| value.as_str().unwrap_or("").to_owned();
        let (index, id, name) = (
            part["index"].as_u64(),
            text(&part["id"]),
            text(&part["function"]["name"]),
        );
        let arguments = Some(&part["function"]["arguments"])
            .filter(|arguments| !arguments.is_null())
            .map(json::text)
            .unwrap_or_default();
        // Some servers leave `index` out, or give every call 0. A new id, or a name after whole arguments, tells.
        let continues = |position: &usize| {
            let call = &self.reply.calls[*position];
            let new_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            let new_name = !name.is_empty()
                && !call.name.is_empty()
                && serde_json::from_str::<Value>(&call.arguments).is_ok();
            !(whole || new_id || new_name)
        };
        let position = self
            .indexes
            .iter()
            .rposition(|known| index.is_none() || *known == index)
            .filter(continues);
        let position = position.unwrap_or_else(|| {
            self.indexes.push(index);
            self.extras.push(Value::Null);
            self.reply.calls.push(ToolCall::default());
            self.indexes.len() - 1
        });
        let call = &mut self.reply.calls[position];
        call.arguments += &arguments;
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                *field = value;
            }
        }
        if !part["extra_content"].is_null() {
            self.extras[position] = part["extra_content"].clone();
        }
    }

    /// Either tag may be missing: a template may have opened the block, and a limit may have cut it.
    fn split_thinking(&mut self) {
        let text = self.reply.text.trim_start();
        let may_be_open = self.reply.reasoning.is_empty() && !text.starts_with(['{', '[', '`']);
        let parts = match text.strip_prefix("<think>") {
            Some(rest) => Some(rest.split_once("</think>").unwrap_or((rest, ""))),
            None => text
                .split_once("</think>")
                .filter(|(before, _)| may_be_open && !before.contains("<think>")),
        };
        if let Some((thinking, said)) = parts {
            self.reply.reasoning += thinking.trim();
            self.reply.text = said.trim_start().to_owned();
        }
    }

    fn opaque(&mut self) -> Object {
        if let Some(first) = self.extras.first_mut().filter(|first| first.is_null()) {
            *first = self.loose_extra.take();
        }
        let kept = [
            self.has_reasoning_content
                .then_some(("reasoning_content", true.into())),
            (!self.details.is_empty()).then(|| {
                (
                    "reasoning_details",
                    std::mem::take(&mut self.details).into(),
                )
            }),
            self.extras
                .iter()
                .any(Value::is_object)
                .then(|| ("extra_content", std::mem::take(&mut self.extras).into())),
        ];
        kept.into_iter()
            .flatten()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}

impl Reader for Reply {
    fn add(&mut self, chunk: Value) -> Result<bool, ModelError> {
        let choice = &chunk["choices"][0];
        if choice["error"].is_object() {
            return Err(failure::sort(None, choice, None));
        }
        self.count(&choice["usage"]);
        self.count(&chunk["usage"]);
        self.has_choice |= choice.is_object();
        if let Some(reason) = choice["finish_reason"]
            .as_str()
            .filter(|reason| !reason.is_empty())
        {
            self.finish_reason = Some(reason.into());
        }
        let whole = choice["message"].is_object();
        let part = &choice[if whole { "message" } else { "delta" }];
        self.add_text(part);
        part["reasoning_details"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|piece| self.add_detail(piece, whole));
        part["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|call| self.add_call(call, whole));
        if part["extra_content"].is_object() {
            self.loose_extra = part["extra_content"].clone();
        }
        Ok(false)
    }

    fn finish(&mut self, ended: bool) -> Result<ModelReply, ModelError> {
        match self.finish_reason.as_deref() {
            _ if !self.has_choice => return Err(failure::foreign("choices")),
            None if !ended => return Err(broken_off("the stream ended early")),
            Some(reason @ ("error" | "network_error" | "insufficient_system_resource")) => {
                return Err(broken_off(reason));
            }
            Some("content_filter" | "sensitive") => return Err(filtered()),
            Some("model_context_window_exceeded") => {
                return Err(ModelError::overflow("the reply filled the model's context"));
            }
            Some("length" | "model_length") => self.reply.cut = true,
            _ => {}
        }
        self.split_thinking();
        for call in self
            .reply
            .calls
            .iter_mut()
            .filter(|call| self.search_is_renamed && call.name == SEARCH.1)
        {
            call.name = SEARCH.0.into();
        }
        self.reply.opaque = Some(self.opaque())
            .filter(|kept| !kept.is_empty())
            .map(|kept| Value::from(kept).into());
        Ok(std::mem::take(&mut self.reply))
    }
}
