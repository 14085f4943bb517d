//! What model providers send, written from their API references.
//!
//! [`Wire`] gives the same reply in each protocol, whole or as a stream, so that one test can hold
//! every provider to the same behaviour.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde_json::{Value, json};

/// A protocol that providers speak.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Wire {
    /// OpenAI's Chat Completions, which most other providers speak too.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

impl Wire {
    /// A reply with this text and a call of `look` for each order.
    ///
    /// It counts 100 tokens in, 60 of them cached, and 10 out. Where the protocol has signed
    /// reasoning, the signature is `SIGNED`.
    pub(crate) fn whole(self, text: &str, orders: &[&str]) -> Value {
        let mut calls = Vec::new();
        for (index, order) in orders.iter().enumerate() {
            calls.push(Call {
                id: format!("id_{index}"),
                args: json!({"order_id": order}),
            });
        }
        match self {
            Self::Chat => chat_reply(text, &calls),
            Self::Responses => responses_reply(text, &calls),
            Self::Messages => messages_reply(text, &calls),
        }
    }

    /// The same reply as server-sent events, in two parts. The first holds the text and every
    /// call, and the second the end, so that a test can break the stream off between them.
    pub(crate) fn stream(self, text: &str, orders: &[&str]) -> [String; 2] {
        let whole = self.whole(text, orders);
        let stream = match self {
            Self::Chat => chat_stream(&whole),
            Self::Responses => responses_stream(&whole),
            Self::Messages => messages_stream(&whole),
        };
        [encode(&stream.content), encode(&stream.end)]
    }
}

/// A response that declares its body to be server-sent events.
pub(crate) fn events(body: Body) -> Response {
    ([("content-type", "text/event-stream")], body).into_response()
}

/// A stream of events that sends each byte in a chunk of its own, with time for it to be read.
pub(crate) fn byte_by_byte(text: &str) -> Response {
    let bytes = futures::stream::iter(text.as_bytes().to_vec());
    let chunks = bytes.then(|byte| async move {
        tokio::task::yield_now().await;
        Ok::<_, Infallible>(vec![byte])
    });
    events(Body::from_stream(chunks))
}

/// A call of the tool `look`.
struct Call {
    id: String,
    args: Value,
}

/// The events of a streamed reply.
struct Stream {
    /// The events that carry the text and the calls.
    content: Vec<Value>,
    /// The events that say that the reply is complete.
    end: Vec<Value>,
}

fn chat_reply(text: &str, calls: &[Call]) -> Value {
    let mut tool_calls = Vec::new();
    for call in calls {
        tool_calls.push(json!({
            "id": call.id,
            "type": "function",
            "function": {"name": "look", "arguments": call.args.to_string()},
            "extra_content": {"google": {"thought_signature": "SIGNED"}},
        }));
    }
    json!({
        "choices": [{
            "message": {"role": "assistant", "content": text, "tool_calls": tool_calls},
            "finish_reason": "stop",
        }],
        "usage": {
            "prompt_tokens": 100,
            "completion_tokens": 10,
            "prompt_tokens_details": {"cached_tokens": 60},
        },
    })
}

/// Each call takes three deltas: two for its arguments, and one without an index for its signature.
fn chat_stream(whole: &Value) -> Stream {
    let delta = |delta: Value| json!({"choices": [{"delta": delta}]});
    let call_delta = |call: Value| delta(json!({"tool_calls": [call]}));

    let message = &whole["choices"][0]["message"];
    let mut content = vec![
        json!({"id": "", "choices": []}),
        delta(json!({"content": message["content"]})),
    ];
    for (index, call) in message["tool_calls"].as_array().unwrap().iter().enumerate() {
        let [first, second] = halves(call["function"]["arguments"].as_str().unwrap());
        content.extend([
            call_delta(json!({
                "index": index,
                "id": call["id"],
                "function": {"name": "look", "arguments": first},
            })),
            call_delta(json!({"index": index, "function": {"arguments": second}})),
            call_delta(json!({"extra_content": call["extra_content"]})),
        ]);
    }
    let end = vec![
        json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
        json!({"choices": [], "usage": whole["usage"]}),
    ];
    Stream { content, end }
}

fn responses_reply(text: &str, calls: &[Call]) -> Value {
    let mut output = vec![
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SIGNED"}),
        json!({
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "phase": "commentary",
            "content": [{"type": "output_text", "text": text}],
        }),
    ];
    for call in calls {
        output.push(json!({
            "type": "function_call",
            "id": format!("fc_{}", call.id),
            "call_id": call.id,
            "name": "look",
            "arguments": call.args.to_string(),
        }));
    }
    json!({
        "status": "completed",
        "error": null,
        "output": output,
        "usage": {
            "input_tokens": 100,
            "output_tokens": 10,
            "input_tokens_details": {"cached_tokens": 60},
        },
    })
}

/// Each item of the output comes whole, and the last event repeats the whole reply.
fn responses_stream(whole: &Value) -> Stream {
    let created = json!({"type": "response.created", "response": {"status": "in_progress"}});
    let mut content = vec![created];
    for item in whole["output"].as_array().unwrap() {
        content.push(json!({"type": "response.output_item.done", "item": item}));
    }
    let end = vec![json!({"type": "response.completed", "response": whole})];
    Stream { content, end }
}

/// In this protocol `input_tokens` leaves out the cached ones.
fn messages_reply(text: &str, calls: &[Call]) -> Value {
    let mut blocks = vec![
        json!({"type": "thinking", "thinking": "Hm.", "signature": "SIGNED"}),
        json!({"type": "text", "text": text}),
    ];
    for call in calls {
        blocks.push(json!({"type": "tool_use", "id": call.id, "name": "look", "input": call.args}));
    }
    json!({
        "type": "message",
        "content": blocks,
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 10},
    })
}

/// The first event counts the input, and only the end has the full count of the output.
fn messages_stream(whole: &Value) -> Stream {
    let usage = json!({"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1});
    let mut content = vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "ping"}),
    ];
    for (index, block) in whole["content"].as_array().unwrap().iter().enumerate() {
        content.extend(block_events(index, block));
    }
    let end = vec![
        json!({
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"output_tokens": 10},
        }),
        json!({"type": "message_stop"}),
    ];
    Stream { content, end }
}

/// The events of one Messages block: it starts blank, each field follows in halves, and it stops.
fn block_events(index: usize, block: &Value) -> Vec<Value> {
    // A row holds a field's name in the block, its name in a delta, and its blank value.
    let streamed_fields = [
        ("text", "text", json!("")),
        ("thinking", "thinking", json!("")),
        ("signature", "signature", json!("")),
        ("input", "partial_json", json!({})),
    ];
    let mut blank_block = block.clone();
    let mut deltas = Vec::new();
    for (field, delta_field, blank) in streamed_fields {
        let text = match block.get(field) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => continue,
        };
        for half in halves(&text) {
            deltas.push(json!({
                "type": "content_block_delta",
                "index": index,
                "delta": {delta_field: half},
            }));
        }
        blank_block[field] = blank;
    }

    let start =
        json!({"type": "content_block_start", "index": index, "content_block": blank_block});
    let mut events = vec![start];
    events.extend(deltas);
    events.push(json!({"type": "content_block_stop", "index": index}));
    events
}

/// Writes events as they are sent, each after a comment that the client must skip.
fn encode(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!(": keep-alive\r\n\r\ndata: {event}\r\n\r\n"))
        .collect()
}

/// Splits a text near its middle, between two characters.
fn halves(text: &str) -> [&str; 2] {
    let middle = text.floor_char_boundary(text.len() / 2);
    [&text[..middle], &text[middle..]]
}
