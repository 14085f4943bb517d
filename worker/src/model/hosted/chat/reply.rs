//! Reads a Chat Completions reply.
//!
//! A whole reply has a `message`, and each chunk of a stream has a `delta` of the same shape. Here
//! either is called a part. Servers differ in where they put reasoning and token counts, so every
//! known place is looked at, whatever the provider.
//!
//! The reply's `opaque` is an object with up to three fields, which `request` reads:
//!
//! - `reasoning_content` is `true` if the server used that field.
//! - `reasoning_details` is OpenRouter's form of reasoning, as it came.
//! - `extra_content` lists that field of each call, which holds Gemini's thought signature.

use std::mem;

use reach_shared::json::{self, Object};
use reach_shared::model::message::{ModelReply, ToolCall};
use serde_json::Value;

use super::reserved::restore_name;
use crate::gate::MAX_CALLS_PER_STEP;
use crate::model::error::ModelError;
use crate::model::hosted::lenient::{count, items, string};
use crate::model::hosted::protocol::Reader;
use crate::model::hosted::quirks::Quirks;
use crate::model::hosted::{failure, finish};

const THINK_OPEN: &str = "<think>";
const THINK_CLOSE: &str = "</think>";

/// What has arrived of one reply.
#[derive(Default)]
pub(super) struct ChatReader {
    quirks: Quirks,
    /// The text, reasoning and usage. The calls are added at the end.
    reply: ModelReply,
    calls: Vec<PartialCall>,
    /// An `extra_content` that came apart from any call. It is taken to be the first call's.
    loose_extra_content: Value,
    reasoning_details: Vec<Value>,
    has_reasoning_content: bool,
    /// Whether any chunk had a choice. If none did, the server speaks another protocol.
    has_choice: bool,
    finish_reason: Option<String>,
}

/// What has arrived of one call.
#[derive(Default)]
struct PartialCall {
    call: ToolCall,
    /// The `index` by which a stream refers to it.
    index: Option<u64>,
    extra_content: Value,
}

impl PartialCall {
    /// Whether a piece of a stream with this `id` and `name` belongs to this call.
    ///
    /// Some servers leave `index` out, or give every call 0. Then the next call shows by a new id,
    /// or by a name that follows complete arguments.
    fn is_continued_by(&self, id: &str, name: &str) -> bool {
        let call = &self.call;
        let has_new_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
        let has_new_name = !name.is_empty()
            && !call.name.is_empty()
            && serde_json::from_str::<Value>(&call.arguments).is_ok();
        !has_new_id && !has_new_name
    }
}

impl Reader for ChatReader {
    fn add(&mut self, chunk: Value) -> Result<bool, ModelError> {
        let choice = &chunk["choices"][0];
        if choice["error"].is_object() {
            return Err(failure::inside_reply(choice));
        }
        self.has_choice |= choice.is_object();
        self.set_usage(&choice["usage"]);
        self.set_usage(&chunk["usage"]);
        // Some servers spell the absence of a reason as text.
        if let Some(reason) = choice["finish_reason"].as_str()
            && !matches!(reason, "" | "null")
        {
            self.finish_reason = Some(reason.into());
        }

        let is_streamed = !choice["message"].is_object();
        let part = &choice[if is_streamed { "delta" } else { "message" }];
        self.add_text(part);
        self.add_reasoning(part);
        for piece in items(&part["reasoning_details"]) {
            self.add_reasoning_detail(piece, is_streamed);
        }
        for piece in items(&part["tool_calls"]) {
            self.add_call(piece, is_streamed);
        }
        if part["extra_content"].is_object() {
            self.loose_extra_content = part["extra_content"].clone();
        }
        // No chunk marks the end, since the usage may still follow the `finish_reason`.
        Ok(false)
    }

    fn finish(&mut self, ended: bool) -> Result<ModelReply, ModelError> {
        if !self.has_choice {
            return Err(failure::wrong_protocol("choices"));
        }
        match self.finish_reason.as_deref() {
            None if !ended => return Err(failure::ended_early()),
            None => {}
            Some(reason) => self.reply.cut = finish::was_cut(reason)?,
        }

        let mut reply = mem::take(&mut self.reply);
        move_thinking_out_of_text(&mut reply);
        let opaque = self.take_opaque();
        if !opaque.is_empty() {
            reply.opaque = Some(Value::Object(opaque).into());
        }
        for PartialCall { mut call, .. } in self.calls.drain(..) {
            restore_name(&mut call.name, self.quirks);
            reply.calls.push(call);
        }
        Ok(reply)
    }
}

impl ChatReader {
    pub(super) fn new(quirks: Quirks) -> Self {
        Self {
            quirks,
            ..Self::default()
        }
    }

    /// Takes the token counts from a `usage` object, if there is one.
    fn set_usage(&mut self, counts: &Value) {
        let Some(input) = counts["prompt_tokens"].as_u64() else {
            return;
        };
        let completion = count(&counts["completion_tokens"]);
        let total = count(&counts["total_tokens"]);
        let details = &counts["prompt_tokens_details"];
        let cache_read = details["cached_tokens"]
            .as_u64()
            .or(counts["prompt_cache_hit_tokens"].as_u64())
            .or(counts["cached_tokens"].as_u64());

        let usage = &mut self.reply.usage;
        usage.input_tokens = input;
        // Gemini leaves thinking out of `completion_tokens`, but not out of the total.
        usage.output_tokens = completion.max(total.saturating_sub(input));
        usage.cache_read_tokens = cache_read.unwrap_or(0);
        usage.cache_write_tokens = count(&details["cache_write_tokens"]);
    }

    /// Adds a part's visible text. Its `content` is a string or a list of blocks.
    fn add_text(&mut self, part: &Value) {
        self.reply.text += string(&part["content"]);
        self.reply.text += string(&part["refusal"]);
        for block in items(&part["content"]) {
            self.reply.text += string(&block["text"]);
        }
    }

    /// Adds a part's reasoning, which is in blocks of its `content` or in a field of its own.
    fn add_reasoning(&mut self, part: &Value) {
        for block in items(&part["content"]) {
            for thought in items(&block["thinking"]) {
                self.reply.reasoning += string(&thought["text"]);
            }
        }
        if let Some(reasoning) = part["reasoning_content"].as_str() {
            self.reply.reasoning += reasoning;
            self.has_reasoning_content = true;
        } else {
            self.reply.reasoning += string(&part["reasoning"]);
        }
    }

    /// Adds one of a part's `reasoning_details`. A stream sends one block of text in many pieces.
    /// They are joined again, since the block's signature is valid only for the whole.
    fn add_reasoning_detail(&mut self, piece: &Value, is_streamed: bool) {
        if is_streamed
            && piece["type"] != "reasoning.encrypted"
            && let Some(last) = self.reasoning_details.last_mut()
            && last["type"] == piece["type"]
            && last["index"] == piece["index"]
            && let Some(block) = last.as_object_mut()
            && let Some(piece) = piece.as_object()
        {
            merge_reasoning_detail(block, piece);
        } else {
            self.reasoning_details.push(piece.clone());
        }
    }

    /// Adds one of a part's `tool_calls`, which in a stream may be only a piece of a call.
    fn add_call(&mut self, piece: &Value, is_streamed: bool) {
        let index = piece["index"].as_u64();
        let id = string(&piece["id"]);
        let name = string(&piece["function"]["name"]);

        let has_index = |call: &PartialCall| index.is_none() || call.index == index;
        let position = match self.calls.iter().rposition(has_index) {
            Some(latest) if is_streamed && self.calls[latest].is_continued_by(id, name) => latest,
            // The gate refuses the first call beyond its limit, and so tells the model of all.
            _ if self.calls.len() > MAX_CALLS_PER_STEP => return,
            _ => {
                self.calls.push(PartialCall {
                    index,
                    ..PartialCall::default()
                });
                self.calls.len() - 1
            }
        };

        let partial = &mut self.calls[position];
        if partial.call.id.is_empty() {
            partial.call.id = id.into();
        }
        if partial.call.name.is_empty() {
            partial.call.name = name.into();
        }
        // The protocol has the arguments as a string of JSON, but some servers send an object.
        let arguments = &piece["function"]["arguments"];
        if !arguments.is_null() {
            partial.call.arguments.push_str(&json::text(arguments));
        }
        if !piece["extra_content"].is_null() {
            partial.extra_content = piece["extra_content"].clone();
        }
    }

    /// Collects what the server must be given back with this reply.
    fn take_opaque(&mut self) -> Object {
        if let Some(first) = self.calls.first_mut()
            && first.extra_content.is_null()
        {
            first.extra_content = self.loose_extra_content.take();
        }

        let mut opaque = Object::new();
        if self.has_reasoning_content {
            opaque.insert("reasoning_content".into(), true.into());
        }
        if !self.reasoning_details.is_empty() {
            let details = mem::take(&mut self.reasoning_details);
            opaque.insert("reasoning_details".into(), details.into());
        }
        if self.calls.iter().any(|call| call.extra_content.is_object()) {
            let of_each_call = self.calls.iter_mut().map(|call| call.extra_content.take());
            opaque.insert("extra_content".into(), of_each_call.collect());
        }
        opaque
    }
}

/// Appends a piece's text to its block. Its other fields replace the block's, unless blank.
fn merge_reasoning_detail(block: &mut Object, piece: &Object) {
    for (key, value) in piece {
        if json::is_blank(value) {
            continue;
        }
        let known = block.entry(key).or_insert(Value::Null);
        if (key == "text" || key == "summary")
            && let Value::String(text) = known
            && let Value::String(more) = value
        {
            *text += more;
        } else {
            *known = value.clone();
        }
    }
}

/// Moves a `<think>` block at the start of the text into the reasoning.
///
/// Either tag may be missing: a chat template may have opened the block, and a limit may have cut
/// it off.
fn move_thinking_out_of_text(reply: &mut ModelReply) {
    let text = reply.text.trim_start();
    // In JSON or code, or if reasoning came in a field of its own, a closing tag is only text.
    let may_start_inside_block = reply.reasoning.is_empty() && !text.starts_with(['{', '[', '`']);

    let (thinking, answer) = if let Some(rest) = text.strip_prefix(THINK_OPEN) {
        rest.split_once(THINK_CLOSE).unwrap_or((rest, ""))
    } else if may_start_inside_block
        && let Some((before, after)) = text.split_once(THINK_CLOSE)
        && !before.contains(THINK_OPEN)
    {
        (before, after)
    } else {
        return;
    };
    reply.reasoning += thinking.trim();
    reply.text = answer.trim_start().to_owned();
}
