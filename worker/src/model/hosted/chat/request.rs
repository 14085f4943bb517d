//! Writes a Chat Completions request.
//!
//! The body is a set of types that borrow from the prompt, and not a JSON value, because the
//! prompt is most of a run's memory.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::reply::ChatReader;
use super::reserved::name_to_send;
use crate::model::hosted::history::{PastReply, Turn};
use crate::model::hosted::protocol::{Encoded, Prompt};
use crate::model::hosted::quirks::{Quirk, Quirks};

/// Writes the request, and makes the reader for its reply.
pub(in crate::model::hosted) fn encode(prompt: &Prompt<'_>) -> serde_json::Result<Encoded> {
    Ok(Encoded {
        body: prompt.serialize_with_extra_body(&body(prompt))?,
        reader: Box::new(ChatReader::new(prompt.quirks)),
    })
}

/// The body of `POST /chat/completions`.
#[derive(Default, Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
}

/// One of the body's `messages`.
#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    /// A message of the user that has parts.
    #[serde(rename = "user")]
    Parts {
        content: Vec<Value>,
    },
    Assistant {
        content: Option<&'a str>,
        /// Reasoning as DeepSeek and Kimi want it back.
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        /// Reasoning as OpenRouter wants it back.
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_details: Option<&'a Value>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

/// A tool on offer.
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: ToolFunction<'a>,
}

#[derive(Serialize)]
struct ToolFunction<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

/// A call of an earlier reply.
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: CallFunction<'a>,
    /// Holds Gemini's thought signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct CallFunction<'a> {
    name: &'a str,
    arguments: &'a str,
}

fn body<'a>(prompt: &'a Prompt<'a>) -> Body<'a> {
    let quirks = prompt.quirks;
    let mut body = Body {
        model: &prompt.settings.model,
        messages: messages(prompt),
        tools: tools(prompt),
        temperature: prompt.temperature(),
        stream: prompt.streams(),
        ..Body::default()
    };
    if quirks.has(Quirk::MaxCompletionTokens) {
        body.max_completion_tokens = Some(prompt.request.max_tokens);
    } else {
        body.max_tokens = Some(prompt.request.max_tokens);
    }
    if quirks.has(Quirk::NoReasoningWithTools) && !body.tools.is_empty() {
        body.reasoning_effort = Some("none");
    }
    // A stream does not count its tokens unless it is asked to.
    if body.stream && !quirks.has(Quirk::NoStreamOptions) {
        body.stream_options = Some(json!({"include_usage": true}));
    }
    body
}

fn tools<'a>(prompt: &Prompt<'a>) -> Vec<Tool<'a>> {
    let tools = prompt.request.tools.iter().map(|tool| Tool {
        function: ToolFunction {
            name: name_to_send(&tool.name, prompt.quirks),
            description: &tool.description,
            parameters: &tool.parameters,
        },
    });
    tools.collect()
}

fn messages<'a>(prompt: &'a Prompt<'a>) -> Vec<Message<'a>> {
    let mut messages = Vec::with_capacity(prompt.turns.len() + 1);
    let instructions = prompt.request.instructions.trim();
    if !instructions.is_empty() {
        messages.push(Message::System {
            content: instructions,
        });
    }

    let with_reasoning = wants_reasoning_content(prompt);
    for turn in &prompt.turns {
        messages.push(match turn {
            Turn::User(content) => Message::User { content },
            Turn::Photos { text, photos } => {
                let mut content = vec![json!({"type": "text", "text": text})];
                for photo in *photos {
                    content
                        .push(json!({"type": "image_url", "image_url": {"url": photo.data_url()}}));
                }
                Message::Parts { content }
            }
            Turn::Assistant(reply) => assistant_message(reply, with_reasoning, prompt.quirks),
            Turn::Result { id, content } => Message::Tool {
                tool_call_id: id,
                content,
            },
        });
    }
    messages
}

/// Whether earlier replies go back with `reasoning_content`. A server that gave one of them with
/// that field wants it on all of them.
fn wants_reasoning_content(prompt: &Prompt<'_>) -> bool {
    if prompt.quirks.has(Quirk::ReasoningNever) {
        return false;
    }
    let shows_the_field = |turn: &Turn<'_>| match turn {
        Turn::Assistant(reply) => came_with_reasoning_content(reply),
        Turn::User(_) | Turn::Photos { .. } | Turn::Result { .. } => false,
    };
    prompt.quirks.has(Quirk::ReasoningAlways) || prompt.turns.iter().any(shows_the_field)
}

fn came_with_reasoning_content(reply: &PastReply<'_>) -> bool {
    reply.opaque["reasoning_content"] == true
}

fn assistant_message<'a>(
    reply: &'a PastReply<'a>,
    with_reasoning: bool,
    quirks: Quirks,
) -> Message<'a> {
    let content = if reply.text.is_empty() {
        None
    } else {
        Some(reply.text)
    };
    let reasoning_content = if !with_reasoning {
        None
    } else if reply.reasoning.is_empty() && !came_with_reasoning_content(reply) {
        // Kimi takes an empty one for a missing one.
        Some(" ")
    } else {
        Some(reply.reasoning)
    };

    let mut tool_calls = Vec::with_capacity(reply.calls.len());
    for (index, call) in reply.calls.iter().enumerate() {
        tool_calls.push(Call {
            id: &call.id,
            function: CallFunction {
                name: name_to_send(call.name, quirks),
                arguments: call.arguments,
            },
            extra_content: extra_content(reply, index, quirks),
        });
    }
    Message::Assistant {
        content,
        reasoning_content,
        reasoning_details: reply.opaque.get("reasoning_details"),
        tool_calls,
    }
}

/// The `extra_content` that a reply's call came with, or else a stand-in if Gemini needs one.
fn extra_content<'a>(
    reply: &PastReply<'a>,
    call_index: usize,
    quirks: Quirks,
) -> Option<Cow<'a, Value>> {
    let kept = &reply.opaque["extra_content"][call_index];
    if !kept.is_null() {
        return Some(Cow::Borrowed(kept));
    }
    // Of parallel calls, only the first is signed.
    if call_index == 0 && quirks.has(Quirk::Signatures) {
        let stand_in = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
        return Some(Cow::Owned(stand_in));
    }
    None
}
