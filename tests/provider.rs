//! Tests of the Chat Completions client.
//!
//! The files under `recordings/` are replies of llama.cpp's server, build b9222.

use agent_reach::{Outcome, Request, Runtime, Status};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::*;

/// A response with these server-sent events.
fn stream(body: &str) -> Response {
    ([("content-type", "text/event-stream")], body.to_owned()).into_response()
}

/// The server-sent events that carry these deltas.
fn chunks(deltas: &[Value]) -> String {
    deltas
        .iter()
        .map(|delta| format!("data: {}\n\n", json!({"choices": [{"delta": delta}]})))
        .collect()
}

/// A plain answer, which ends the run.
fn finished() -> Response {
    reply(200, completion(&say("Finished.")))
}

/// Runs a request with the world's server as the provider. `keys` holds further keys of the model.
async fn run(world: &World, keys: &str) -> Outcome {
    let model = format!(
        r#"
        [models.default]
        provider = "openai"
        base_url = "$WORLD/v1/"
        model = "m"
        {keys}
        "#
    );
    let tools = ["get_order", "get_shipping", "refund_order"]
        .map(|name| tool(name, "read", "").replace(ORDER, "{ additionalProperties = true }"));
    let topology = world.topology(
        &[
            model,
            worker("desk", &["get_order", "get_shipping", "refund_order"], ""),
            tools.concat(),
        ]
        .concat(),
    );
    Runtime::builder(topology)
        .start()
        .await
        .unwrap()
        .run(Request::new("Hi"))
        .await
        .unwrap()
}

/// Has the provider give this response once, and from then on a plain answer.
fn first(world: &World, response: impl Fn() -> Response + Send + Sync + 'static) {
    world.server.on("v1", move |sent| {
        std::future::ready(if sent.turn == 0 {
            response()
        } else {
            finished()
        })
    });
}

#[tokio::test]
async fn a_recorded_stream_gives_the_same_calls_as_the_whole_reply() {
    let whole = World::new().await;
    let streamed = World::new().await;
    first(&whole, || {
        reply(
            200,
            serde_json::from_str(include_str!("recordings/tool_calls_parallel.json")).unwrap(),
        )
    });
    first(&streamed, || {
        stream(include_str!("recordings/tool_calls_parallel_stream.sse"))
    });
    run(&whole, "api_key = \"sk-test\"").await;
    let outcome = run(&streamed, "stream = true").await;

    let sent = &whole.server.sent("v1")[0];
    assert_eq!(
        sent.headers["content-length"],
        sent.text.len().to_string(),
        "some servers refuse a body in chunks"
    );
    let calls = |world: &World| {
        world.server.bodies("v1")[1]["messages"][2]["tool_calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| call["function"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(calls(&whole).len(), 2);
    assert_eq!(calls(&whole), calls(&streamed));
    assert!(outcome.usage.input_tokens > 1000);
    let plain = &whole.server.sent("v1")[0];
    let streaming = &streamed.server.sent("v1")[0];
    assert_eq!(plain.target, "/v1/chat/completions");
    assert_eq!(
        plain.headers["authorization"].to_str().unwrap(),
        "Bearer sk-test"
    );
    assert_eq!(plain.body["temperature"], json!(0.1));
    assert_eq!(plain.body["max_tokens"], json!(500));
    assert_eq!(plain.body["stream"], json!(null));
    assert_eq!(plain.body["tools"][0]["type"], "function");
    assert_eq!(
        streaming.body["stream_options"],
        json!({"include_usage": true})
    );
    assert_eq!(streaming.headers.get("authorization"), None);
}

#[tokio::test]
async fn streamed_calls_are_told_apart_without_a_usable_index() {
    let world = World::new().await;
    let part = |call: Value| json!({"tool_calls": [call]});
    let body = chunks(&[
        json!({"content": "<thi"}),
        json!({"content": "nk>PONDERING</think>"}),
        part(json!({"index": 0, "function": {"name": "get_order", "arguments": "{\"n\""}})),
        part(json!({"function": {"arguments": ":1}"}})),
        part(json!({"index": 0, "function": {"name": "refund_order", "arguments": {"n": 2}}})),
    ]);
    first(&world, move || {
        stream(&format!(": keep-alive\n\n{body}data: [DONE]\n\n"))
    });
    let outcome = run(&world, "stream = true").await;
    assert_eq!(
        [
            world.server.bodies("get_order"),
            world.server.bodies("refund_order")
        ],
        [[json!({"n": 1})], [json!({"n": 2})]]
    );
    let events = world.journal().await.trace(&outcome.run).await.unwrap();
    assert!(
        events
            .iter()
            .any(|event| event.data["reply"]["reasoning"] == "PONDERING")
    );
}

#[tokio::test]
async fn no_call_runs_from_a_reply_that_was_cut_or_broke_off() {
    let whole_call = chunks(&[json!({
        "tool_calls": [{
            "index": 0,
            "id": "a",
            "function": {"name": "refund_order", "arguments": "{}"},
        }],
    })]);
    let cut = include_str!("recordings/finish_length_mid_tool_call_stream.sse");
    // A row holds the first reply, the model's further keys, and the next request's `max_tokens`.
    for (body, keys, room) in [
        (cut.to_owned(), "", 2000),
        (cut.to_owned(), "max_tokens = 26", 26),
        (whole_call.clone(), "", 500),
        (
            whole_call + "data: {\"error\": {\"message\": \"upstream\", \"code\": 502}}\n\n",
            "",
            500,
        ),
    ] {
        let world = World::new().await;
        first(&world, move || stream(&body));
        assert_ends(&run(&world, keys).await, Status::Done, "");
        assert_eq!(world.server.sent("refund_order").len(), 0);
        assert_eq!(world.server.bodies("v1")[1]["max_tokens"], json!(room));
    }
}

#[tokio::test]
async fn a_model_that_refuses_a_default_is_asked_without_it() {
    let world = World::new().await;
    world.server.on("v1", |sent| async move {
        match (sent.body.get("max_tokens"), sent.body.get("temperature")) {
            (Some(_), _) => reply(
                400,
                json!({
                    "error": {
                        "message": "Use 'max_completion_tokens' instead.",
                        "param": "max_tokens",
                    },
                }),
            ),
            (_, Some(_)) => reply(
                400,
                json!({
                    "error": {"message": "Unsupported value", "param": "temperature"},
                }),
            ),
            _ => finished(),
        }
    });
    assert_ends(&run(&world, "").await, Status::Done, "");
    let outcome = run(&world, "temperature = 0.5").await;
    assert_ends(&outcome, Status::Failed, "model_failed");
}

#[tokio::test]
async fn provider_errors_are_sorted_and_say_what_to_do() {
    // A row holds the provider's status and error code, how often it is asked, and the advice
    // given.
    for (status, code, tries, fix) in [
        (401, "invalid_api_key", 1, "set `api_key`"),
        (404, "", 1, "check `base_url`"),
        (429, "insufficient_quota", 1, "top up"),
        (429, "", 10, "429"),
        (503, "", 4, "503"),
    ] {
        let world = World::new().await;
        world.server.replies(
            "v1",
            [(
                status,
                json!({"error": {"message": "Refused sk-wrong-key", "code": code}}),
            )],
        );
        let outcome = run(&world, "api_key = \"sk-wrong-key\"").await;
        assert_ends(&outcome, Status::Failed, "model_failed");
        assert_has(outcome.error.unwrap(), &[fix, "Refused [secret]"]);
        assert_eq!(world.server.sent("v1").len(), tries, "{status}");
    }
}

#[tokio::test]
async fn an_unreachable_provider_says_what_to_check() {
    let mut world = World::new().await;
    // Bound but not listening, so the port stays ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    world.server.url = format!("http://{}", socket.local_addr().unwrap());
    assert_has(
        run(&world, "").await.error.unwrap(),
        &[
            "check that the server is up",
            "`base_url` in [models.default]",
        ],
    );
}
