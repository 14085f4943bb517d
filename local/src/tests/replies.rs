//! What the grammar lets the model write, and how turns are worded for it.

use std::sync::Arc;

use llguidance::toktrie::ApproximateTokEnv;
use reach_shared::model::message::{Message, ModelReply, ModelRequest};
use reach_shared::model::text_calls::{Role, Turn, fixed_turns, run_turns, turns};
use serde_json::{Value, json};

use super::{request, with_tool};
use crate::chat::calls::CallFormat;
use crate::chat::controls::Controls;
use crate::chat::grammar::{Calls, Grammars};
use crate::chat::reply::{only_repeats, parse_reply};
use crate::error::Error;

const CALL: &str = r#"{"name": "get", "arguments": {"id": "a"}}"#;

fn calls(list: &str) -> String {
    format!("<tool_call>[{list}]</tool_call>")
}

fn grammars() -> Grammars {
    let vocabulary = ApproximateTokEnv::single_byte_env();
    Grammars::new(&vocabulary, CallFormat::Described, &Controls::default()).unwrap()
}

/// Whether the request's grammar takes `text` as a whole reply.
fn accepts(request: &ModelRequest, text: &str) -> bool {
    let mut matcher = grammars().matcher(request, Calls::Allowed).unwrap();
    let tokens: Vec<_> = text.bytes().map(u32::from).collect();
    matcher.consume_tokens(&tokens).is_ok() && matcher.is_accepting().unwrap()
}

fn with_output(schema: Value) -> ModelRequest {
    let mut request = with_tool(request(""));
    request.output = Some(Arc::new(schema));
    request
}

#[test]
fn calls_must_fit_an_offered_tool_and_are_few() {
    let request = with_tool(request(""));
    assert!(accepts(&request, &calls(CALL)));
    assert!(accepts(&request, &calls(&[CALL; 4].join(", "))));
    for wrong in [
        String::new(),
        [CALL; 5].join(", "),
        CALL.replace("get", "put"),
        CALL.replace("\"a\"", "\"c\""),
        CALL.replace("\"a\"", " \"a\""),
        CALL.replace("\"a\"", "\"a\", \"more\": 1"),
    ] {
        assert!(!accepts(&request, &calls(&wrong)), "{wrong}");
    }
}

#[test]
fn an_answer_is_text_or_fitting_json_unless_a_call_is_due() {
    let mut free = with_tool(request(""));
    assert!(accepts(&free, "你好\n<b>there</b>"));
    assert!(!accepts(&free, "Sure. <tool_call>oops"));
    free.must_call = true;
    assert!(!accepts(&free, "Hello") && accepts(&free, &calls(CALL)));
    assert!(!accepts(&free, &calls(&[CALL; 2].join(", "))));

    let shaped = with_output(json!({"type": "object", "properties": {"n": {"type": "integer"}}}));
    assert!(accepts(&shaped, r#"{"n":1}"#) && accepts(&shaped, &calls(CALL)));
    assert!(!accepts(&shaped, r#"{"n":"1"}"#) && !accepts(&shaped, "Hello"));
}

#[test]
fn what_the_engine_lacks_is_left_to_the_runtime() {
    let odd = with_output(json!({
        "type": "object",
        "properties": {"pattern": {"$ref": "#/$defs/list"}},
        "$defs": {"list": {
            "type": "array",
            "uniqueItems": true,
            "items": {"type": "string", "pattern": "^(?!x)"},
        }},
    }));
    assert!(accepts(&odd, r#"{"pattern":["x","x"]}"#) && !accepts(&odd, r#"{"pattern":[1]}"#));
    let combined =
        with_output(json!({"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}));
    assert!(accepts(&combined, r#"{"a":1,"b":2}"#));
    let broken = grammars().matcher(&with_output(json!({"$ref": "#/nowhere"})), Calls::Allowed);
    assert!(matches!(broken, Err(Error::UnsupportedSchema { of, .. }) if of == "the output"));
}

#[test]
fn earlier_calls_are_rendered_as_the_model_writes_them() {
    let request = with_tool(request(""));
    let reply = ModelReply::call("get", json!({"id": "a"})).and_call("get", json!({"id": "a"}));
    let text = calls(&[CALL; 2].join(", "));
    assert_eq!(
        parse_reply(&request, CallFormat::Described, &text, false),
        reply
    );
    assert_eq!(
        turns(&[
            Message::Assistant(reply),
            Message::tool("1", "x"),
            Message::tool("2", "y")
        ]),
        [
            Turn {
                role: Role::Assistant,
                text
            },
            Turn {
                role: Role::User,
                text: "Tool result: x\n\nTool result: y".into()
            }
        ]
    );
    assert!(
        fixed_turns(&request)[0]
            .text
            .contains(r#"<tools>[{"name":"get","description":"Gets it.""#)
    );
}

#[test]
fn a_result_asks_for_an_answer_only_when_one_is_allowed() {
    let mut request = with_tool(request("hi"));
    assert_eq!(run_turns(&request)[0].text, "hi");
    request.messages.extend([
        Message::Assistant(ModelReply::call("get", json!({}))),
        Message::tool("1", "x"),
    ]);
    assert!(run_turns(&request)[2].text.contains("answer"));
    request.must_call = true;
    assert!(!run_turns(&request)[2].text.contains("answer"));
}

#[test]
fn only_this_turns_calls_count_as_repeated() {
    let look = |id| ModelReply::call("look", json!({"id": id}));
    let mut request = ModelRequest::default();
    request.messages = vec![
        Message::Assistant(look(1)),
        Message::User("Again.".into()),
        Message::Assistant(look(2)),
    ];
    assert_eq!(
        [1, 2, 3].map(|id| only_repeats(&request, &look(id))),
        [false, true, false]
    );
}
