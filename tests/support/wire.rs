//! What providers send, written from their API references.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Wire {
    Chat,
    Responses,
    Messages,
}

pub(crate) fn events(body: Body) -> Response {
    ([("content-type", "text/event-stream")], body).into_response()
}

/// Each byte in a chunk of its own, with time for it to be read.
pub(crate) fn byte_by_byte(text: &str) -> Response {
    let bytes = futures::stream::iter(text.as_bytes().to_vec());
    events(Body::from_stream(futures::StreamExt::then(
        bytes,
        |byte| async move {
            tokio::task::yield_now().await;
            Ok::<_, Infallible>(vec![byte])
        },
    )))
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2))
        .into()
}

impl Wire {
    /// A reply with a call of `look` for each order. It counts 100 tokens in, 60 of them cached, and 10 out. Where the
    /// protocol has signed reasoning, the signature is `SIGNED`.
    pub(crate) fn whole(self, text: &str, orders: &[&str]) -> Value {
        let calls = orders
            .iter()
            .enumerate()
            .map(|(n, order)| (format!("id_{n}"), json!({"order_id": order})));
        match self {
            Self::Chat => {
                let calls = calls.map(|(id, args)| json!({"id": id, "type": "function", "function": {"name": "look", "arguments": args.to_string()}, "extra_content": {"google": {"thought_signature": "SIGNED"}}}));
                let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}});
                json!({"choices": [{"message": {"role": "assistant", "content": text, "tool_calls": Value::from_iter(calls)}, "finish_reason": "stop"}], "usage": usage})
            }
            Self::Responses => {
                let calls = calls.map(|(id, args)| json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "look", "arguments": args.to_string()}));
                let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SIGNED"});
                let message = json!({"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": [{"type": "output_text", "text": text}]});
                let usage = json!({"input_tokens": 100, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 60}});
                json!({"status": "completed", "error": null, "output": Value::from_iter([reasoning, message].into_iter().chain(calls)), "usage": usage})
            }
            Self::Messages => {
                let calls =
                    calls.map(|(id, args)| json!({"type": "tool_use", "id": id, "name": "look", "input": args}));
                let blocks = [
                    json!({"type": "thinking", "thinking": "Hm.", "signature": "SIGNED"}),
                    json!({"type": "text", "text": text}),
                ];
                let usage =
                    json!({"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 10});
                json!({"type": "message", "content": Value::from_iter(blocks.into_iter().chain(calls)), "stop_reason": "end_turn", "usage": usage})
            }
        }
    }

    /// The same reply as a stream. The first part holds every call, and the second the end.
    pub(crate) fn stream(self, text: &str, orders: &[&str]) -> [String; 2] {
        let (whole, mut start) = (self.whole(text, orders), Vec::new());
        let list = |pointer: &str| {
            whole
                .pointer(pointer)
                .unwrap()
                .as_array()
                .unwrap()
                .iter()
                .enumerate()
        };
        let end = match self {
            Self::Chat => {
                let delta = |delta: Value| json!({"choices": [{"delta": delta}]});
                start.extend([
                    json!({"id": "", "choices": []}),
                    delta(json!({"content": text})),
                ]);
                for (index, call) in list("/choices/0/message/tool_calls") {
                    let [first, second] = halves(call["function"]["arguments"].as_str().unwrap());
                    start.push(delta(json!({"tool_calls": [{"index": index, "id": call["id"], "function": {"name": "look", "arguments": first}}]})));
                    start.push(delta(json!({"tool_calls": [{"index": index, "function": {"arguments": second}}]})));
                    start.push(delta(
                        json!({"tool_calls": [{"extra_content": call["extra_content"]}]}),
                    ));
                }
                vec![
                    json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
                    json!({"choices": [], "usage": whole["usage"]}),
                ]
            }
            Self::Responses => {
                start.push(
                    json!({"type": "response.created", "response": {"status": "in_progress"}}),
                );
                start.extend(
                    list("/output").map(
                        |(_, item)| json!({"type": "response.output_item.done", "item": item}),
                    ),
                );
                vec![json!({"type": "response.completed", "response": whole})]
            }
            Self::Messages => {
                let usage =
                    json!({"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1});
                start.extend([
                    json!({"type": "message_start", "message": {"usage": usage}}),
                    json!({"type": "ping"}),
                ]);
                for (index, block) in list("/content") {
                    let mut empty = block.clone();
                    let mut deltas = Vec::new();
                    for (key, field, blank) in [
                        ("text", "text", json!("")),
                        ("thinking", "thinking", json!("")),
                        ("signature", "signature", json!("")),
                        ("input", "partial_json", json!({})),
                    ] {
                        let Some(value) = block.get(key) else {
                            continue;
                        };
                        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                        deltas.extend(halves(&text).map(
                            |half| json!({"type": "content_block_delta", "index": index, "delta": {field: half}}),
                        ));
                        empty[key] = blank;
                    }
                    start.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
                    start.extend(
                        deltas
                            .into_iter()
                            .chain([json!({"type": "content_block_stop", "index": index})]),
                    );
                }
                vec![
                    json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 10}}),
                    json!({"type": "message_stop"}),
                ]
            }
        };
        [start, end].map(|events| {
            events
                .iter()
                .map(|event| format!(": keep-alive\r\n\r\ndata: {event}\r\n\r\n"))
                .collect()
        })
    }
}
