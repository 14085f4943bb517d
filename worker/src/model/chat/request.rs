//! The request on the wire. It borrows from the prompt, which is most of a run's memory.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use reach_shared::message::{Message, ModelReply, ModelRequest};
use reach_shared::topology;
use serde::Serialize;
use serde_json::{Value, json};

use super::Quirks;
use crate::model::DEFAULT_TEMPERATURE;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<'a, Declaration<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
    #[serde(skip)]
    pub has_reasoning: bool,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Turn<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Function<'a, Invocation<'a>>>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Cow<'a, str>>,
    function: T,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

impl<'a> Body<'a> {
    pub(super) fn new(request: &'a ModelRequest, settings: &'a topology::Model, quirks: &Quirks) -> Self {
        let has_reasoning = quirks.wants_reasoning_back.load(Relaxed);
        let assistant = |reply: &'a ModelReply, id: Option<&Cow<'a, str>>| Turn::Assistant {
            content: Some(reply.text.as_str()).filter(|text| !text.is_empty()),
            reasoning_content: has_reasoning.then_some(reply.reasoning.as_str()),
            tool_calls: Vec::from_iter(reply.calls.iter().map(|call| Function {
                id: Some(id.cloned().unwrap_or(Cow::Borrowed(&call.id))),
                function: Invocation { name: &call.name, arguments: &call.arguments },
            })),
        };
        let mut messages = Vec::from_iter(
            (!request.instructions.is_empty()).then(|| Turn::System { content: request.instructions.trim() }),
        );
        for (index, message) in request.examples.iter().chain(&request.messages).enumerate() {
            match message {
                // An example's call has no result, and the protocol demands one.
                Message::Assistant(reply) if index < request.examples.len() && !reply.calls.is_empty() => {
                    let id = Cow::Owned(format!("shown{index:04}"));
                    messages.extend([
                        assistant(reply, Some(&id)),
                        Turn::Tool { tool_call_id: id, content: "(This was an example.)" },
                    ]);
                }
                Message::Assistant(reply) => messages.push(assistant(reply, None)),
                Message::User(content) => messages.push(Turn::User { content }),
                Message::Tool { call_id, content, .. } => {
                    messages.push(Turn::Tool { tool_call_id: call_id.into(), content })
                }
                _ => {}
            }
        }
        let declare = |tool: &'a std::sync::Arc<reach_shared::message::ToolSpec>| Function {
            id: None,
            function: Declaration { name: &tool.name, description: &tool.description, parameters: &tool.parameters },
        };
        let renamed = quirks.max_completion_tokens.load(Relaxed);
        Self {
            model: &settings.model,
            messages,
            tools: request.tools.iter().map(declare).collect(),
            temperature: request.temperature.or((!quirks.no_temperature.load(Relaxed)).then_some(DEFAULT_TEMPERATURE)),
            max_tokens: (!renamed).then_some(request.max_tokens),
            max_completion_tokens: renamed.then_some(request.max_tokens),
            stream: settings.stream,
            stream_options: settings.stream.then(|| json!({"include_usage": true})),
            has_reasoning,
        }
    }
}
