//! OpenAI's Responses. Nothing is stored with the provider, so reasoning comes back encrypted and is sent again.

use reach_shared::json;
use reach_shared::model::message::{ModelReply, ToolCall};
use serde_json::{Value, json};

use super::history::{Said, Turn};
use super::{Prompt, Reader, broken_off, failure, filtered};
use crate::model::ModelError;

pub(super) fn write(prompt: &Prompt<'_>) -> serde_json::Result<(Vec<u8>, Box<dyn Reader>)> {
    let request = prompt.request;
    let input = prompt.turns.iter().flat_map(|turn| match turn {
        Turn::User(text) => vec![json!({"role": "user", "content": text})],
        Turn::Assistant(said) => items(said),
        Turn::Result { id, content } => {
            vec![json!({"type": "function_call_output", "call_id": id, "output": content})]
        }
    });
    // Strict mode, the default here, refuses ordinary schemas. The gate checks arguments anyway.
    let tools = request.tools.iter().map(|tool| {
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false})
    });
    let mut body = json!({
        "model": prompt.settings.model,
        "instructions": request.instructions.trim(),
        "input": Value::from_iter(input),
        "tools": Value::from_iter(tools),
        "max_output_tokens": request.max_tokens,
        "store": false,
        "stream": prompt.streams(),
    });
    if let Some(temperature) = prompt.temperature() {
        body["temperature"] = temperature.into();
    }
    if !prompt.quirks.has(super::Quirk::StaleReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    Ok((prompt.encode(&body)?, Box::<Reply>::default()))
}

/// A reply's items in their order, or else its text and calls.
fn items(said: &Said<'_>) -> Vec<Value> {
    let mut calls = said.calls.iter().map(
        |(id, call)| json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": call.arguments}),
    );
    let Some(kept) = said.opaque.as_array() else {
        let text =
            (!said.text.is_empty()).then(|| json!({"role": "assistant", "content": said.text}));
        return text.into_iter().chain(calls).collect();
    };
    let filled = |item: &Value| {
        if item["type"] != "function_call" {
            return Some(item.clone());
        }
        let mut call = calls.next()?;
        call.as_object_mut()?
            .extend(item.get("id").map(|id| ("id".into(), id.clone())));
        Some(call)
    };
    kept.iter().filter_map(filled).collect()
}

#[derive(Default)]
struct Reply {
    /// The finished items of a stream. Its last event need not repeat them.
    items: Vec<Value>,
    response: Option<Value>,
}

impl Reader for Reply {
    fn add(&mut self, mut event: Value) -> Result<bool, ModelError> {
        match event["type"].as_str() {
            Some("response.output_item.done") => self.items.push(event["item"].take()),
            Some("response.completed" | "response.incomplete" | "response.failed") => {
                self.response = Some(event["response"].take())
            }
            Some("error") => return Err(failure::sort(None, &event, None)),
            Some(_) => {}
            None if event["output"].is_array() => self.response = Some(event),
            None => return Err(failure::foreign("output")),
        }
        Ok(self.response.is_some())
    }

    fn finish(&mut self, _: bool) -> Result<ModelReply, ModelError> {
        let response = self
            .response
            .take()
            .ok_or_else(|| broken_off("the stream ended early"))?;
        let mut reply = ModelReply::default();
        match response["status"].as_str() {
            None | Some("completed") => {}
            Some("incomplete") if response["incomplete_details"]["reason"] == "content_filter" => {
                return Err(filtered());
            }
            Some("incomplete") => reply.cut = true,
            Some(_) if response["error"].is_object() => {
                return Err(failure::sort(None, &response, None));
            }
            Some(status) => return Err(broken_off(status)),
        }
        let (count, usage) = (
            |path| {
                response["usage"]
                    .pointer(path)
                    .and_then(Value::as_u64)
                    .unwrap_or(0)
            },
            &mut reply.usage,
        );
        (usage.input_tokens, usage.output_tokens) =
            (count("/input_tokens"), count("/output_tokens"));
        usage.cache_read_tokens = count("/input_tokens_details/cached_tokens");
        usage.cache_write_tokens = count("/input_tokens_details/cache_write_tokens");

        let items = response["output"]
            .as_array()
            .filter(|_| self.items.is_empty())
            .unwrap_or(&self.items);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut kept = Vec::new();
        for item in items {
            let parts = ["summary", "content"]
                .into_iter()
                .filter_map(|key| item[key].as_array())
                .flatten();
            let said = parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
            match item["type"].as_str() {
                Some("message") => {
                    reply.text.extend(said);
                    kept.push(item.clone());
                }
                Some("reasoning") => {
                    reply.reasoning += &Vec::from_iter(said).join("\n");
                    kept.extend(item["encrypted_content"].is_string().then(|| item.clone()));
                }
                Some("function_call") => {
                    let arguments = item.get("arguments").map(json::text).unwrap_or_default();
                    reply.calls.push(ToolCall::new(
                        text(&item["call_id"]),
                        text(&item["name"]),
                        arguments,
                    ));
                    kept.push(item.get("id").map_or(
                        json!({"type": "function_call"}),
                        |id| json!({"type": "function_call", "id": id}),
                    ));
                }
                _ => {}
            }
        }
        // An item's id asks for the reasoning before it, so none is kept if some reasoning cannot be.
        let is_whole = kept.len() == items.len();
        let matters = kept
            .iter()
            .any(|item| item["type"] == "reasoning" || item["phase"].is_string());
        reply.opaque = (is_whole && matters).then(|| Value::from(kept).into());
        Ok(reply)
    }
}
