//! The habits of real models and their providers: calls in text, thinking, and odd refusals.

use agent_reach::{Outcome, Request, Runtime, Status, Topology};
use serde_json::{Value, json};

use crate::support::wire::Wire;
use crate::support::*;

/// A model on the world's server, with these further keys.
fn model(provider: &str, name: &str, keys: &str) -> String {
    format!(
        "[models.default]\nprovider = \"{provider}\"\nmodel = \"{name}\"\n\
         base_url = \"$WORLD/v1\"\n{keys}\n"
    )
}

async fn run(world: &World, source: &str) -> Outcome {
    let runtime = Runtime::builder(world.topology(source)).start().await;
    runtime.unwrap().run(Request::new("Hi")).await.unwrap()
}

fn hello() -> (u16, Value) {
    (200, completion(&say("Hello.")))
}

fn refusal(message: &str) -> (u16, Value) {
    (400, json!({"error": {"message": message}}))
}

/// The room that each request to the model gave its reply.
fn rooms(world: &World) -> Vec<u64> {
    let room = |body: &Value| {
        let either = body.get("max_tokens").or(body.get("max_completion_tokens"));
        either.unwrap().as_u64().unwrap()
    };
    world.server.bodies("v1").iter().map(room).collect()
}

#[tokio::test]
async fn a_call_in_the_text_is_neither_the_answer_nor_run() {
    let written = [
        r#"{"name": "track", "arguments": {"order_id": "A-1"}}"#,
        "I will look.\n```JSON\n[{\"name\":\"track\",\"parameters\":{\"order_id\":\"A-1\"}}]\n```",
        r#"{"type": "function", "function": {"name": "functions.track", "arguments": "{}"}}"#,
        r#"{'tool': 'track', 'order_id': 'A-1'"#,
        r#"{"action": "find_parcel", "action_input": {"id": 1}}"#,
        r#"我来查一下：{"track": {"order_id": "A-1"}}"#,
        r#"{"tool_calls": []}"#,
        r#"[track(order_id="A-1")]"#,
        r#"reach_ask {"question": "Which order?"}"#,
        r#"<invoke name="track"></invoke>"#,
    ];
    let answers = [
        r#"Your kettle: {"name": "Kettle 2", "parameters": {"watts": 2000}}"#,
        "You can track (or cancel) it online. Name: track. We track(ed) it.",
        r#"The status is {"order_id": "A-1", "state": "shipped"}."#,
    ];
    let world = World::new().await;
    for text in written.into_iter().chain(answers) {
        let model = script([say(text), say("It is on its way.")]);
        let outcome = world.run(&desk("track", "read", ""), &model, "Hi").await;
        let is_answer = outcome.answer.as_deref() == Some(text);
        assert_eq!(is_answer, answers.contains(&text), "{text}");
        assert_ends(&outcome, Status::Done, "");
    }
    assert_eq!(world.server.sent("track").len(), 0);
}

#[tokio::test]
async fn a_call_in_the_text_is_no_output_either() {
    let output = r#"output = { type = "object", properties.state.type = "string" }"#;
    let source = worker("desk", &["track"], output) + &tool("track", "read", "");
    let written = say(r#"{"name": "track", "arguments": {"order_id": "A-1"}}"#);
    let model = script([written, say(r#"{"state": "sent"}"#)]);
    let world = World::new().await;
    let outcome = world.run(&source, &model, "Hi").await;
    let finished = world.events(&outcome.run, "task_finished").await;
    assert_eq!(finished[0]["output"], json!({"state": "sent"}));
}

#[tokio::test]
async fn a_model_that_is_known_to_think_has_room_for_it_from_the_start() {
    let effort = r#"extra_body = { reasoning_effort = "low" }"#;
    for (provider, name, keys, room) in [
        ("deepseek", "any", "", 8000),
        ("openrouter", "openai/o4-mini", "", 8000),
        ("vllm", "Qwen/Qwen3-8B", "", 8000),
        ("openai", "any", effort, 8000),
        ("deepseek", "any", "max_tokens = 300", 300),
        ("openai", "gpt-4o", "", 500),
    ] {
        let world = World::new().await;
        world.server.replies("v1", [hello()]);
        run(
            &world,
            &(model(provider, name, keys) + &worker("desk", &[], "")),
        )
        .await;
        assert_eq!(rooms(&world), [room], "{name}");
    }
}

#[tokio::test]
async fn any_other_model_has_that_room_once_it_has_shown_that_it_thinks() {
    let mut openly = completion(&call("look", "A-1"));
    openly["choices"][0]["message"]["reasoning_content"] = "Hm.".into();
    let mut secretly = completion(&call("look", "A-1"));
    secretly["usage"]["completion_tokens"] = 450.into();
    let out_of_room = refusal("max_tokens or model output limit was reached.");
    for first in [(200, openly), (200, secretly), out_of_room] {
        let world = World::new().await;
        world.server.replies("v1", [first, hello()]);
        let outcome = run(&world, &desk("look", "read", "")).await;
        assert_ends(&outcome, Status::Done, "");
        assert_eq!(rooms(&world), [500, 8000]);
        assert!(outcome.usage.output_tokens >= 200);
    }
}

#[tokio::test]
async fn a_server_that_refuses_the_room_is_asked_for_less_and_nothing_is_folded() {
    for message in [
        "Range of max_tokens should be [1, 4096]",
        "The maximum context length is 8192 tokens. You requested 8500 (500 and 8000).",
    ] {
        let world = World::new().await;
        world.server.replies("v1", [refusal(message), hello()]);
        let source = model("vllm", "qwen3-8b", "") + &worker("desk", &[], "");
        let outcome = run(&world, &source).await;
        assert_ends(&outcome, Status::Done, "");
        assert_eq!(rooms(&world), [8000, 2000]);
        assert!(
            world
                .events(&outcome.run, "context_folded")
                .await
                .is_empty()
        );
    }
}

#[tokio::test]
async fn an_overflow_is_recognised_however_it_is_worded() {
    let xai = "This model's maximum prompt length is 131072 but the request contains 537812 tokens";
    let cases = [
        (
            (400, json!({"error": {"code": "1261", "message": "?"}})),
            true,
        ),
        (refusal("Prompt exceeds max length"), true),
        (refusal("Prompt 超长"), true),
        (
            (400, json!({"code": "invalid argument", "error": xai})),
            true,
        ),
        (refusal("Input is too long for requested model."), true),
        (
            refusal("invalid params, context window exceeds limit"),
            true,
        ),
        ((413, json!("")), true),
        ((500, json!({"error": "context deadline exceeded"})), false),
        (
            (429, json!({"error": "Input tokens per minute exceeded"})),
            false,
        ),
        (refusal("The prompt was filtered."), false),
    ];
    for (error, is_overflow) in cases {
        let world = World::new().await;
        world.server.replies("v1", [error.clone(), hello()]);
        let outcome = run(&world, &desk("look", "read", "")).await;
        let folds = world.events(&outcome.run, "context_folded").await;
        assert_eq!(folds.len(), usize::from(is_overflow), "{error:?}");
    }
}

#[tokio::test]
async fn only_a_known_finish_reason_makes_a_reply_whole() {
    let protocols = [
        ("openai", Wire::Chat, "/choices/0/finish_reason"),
        ("anthropic", Wire::Messages, "/stop_reason"),
    ];
    // A row holds the reason, how often the reply's call is sent, and how the run ends.
    let cases = [
        (json!("STOP"), 1, Status::Done),
        (json!("eos_token"), 1, Status::Done),
        (json!(null), 1, Status::Done),
        (json!("abort"), 0, Status::Done),
        (
            json!("function_call_filter: MALFORMED_FUNCTION_CALL"),
            0,
            Status::Done,
        ),
        (json!("content_filter: RECITATION"), 0, Status::Failed),
    ];
    for (provider, wire, place) in protocols {
        for (reason, sent, status) in &cases {
            let world = World::new().await;
            let mut first = wire.whole("Half a", &["A-1"]);
            *first.pointer_mut(place).unwrap() = reason.clone();
            world
                .server
                .replies("v1", [(200, first), (200, wire.whole("Done.", &[]))]);
            let outcome = run(
                &world,
                &(model(provider, "m", "") + &desk("look", "read", "")),
            )
            .await;
            assert_eq!(outcome.status, *status, "{provider} {reason}");
            assert_eq!(
                world.server.sent("look").len(),
                *sent,
                "{provider} {reason}"
            );
        }
    }
}

#[tokio::test]
async fn gemini_3_keeps_its_own_temperature_unless_one_is_set() {
    for (provider, name, keys, temperature) in [
        ("gemini", "gemini-flash-latest", "", json!(null)),
        ("openrouter", "google/gemini-3.1-pro", "", json!(null)),
        ("gemini", "gemini-2.5-flash", "", json!(0.1)),
        ("gemini", "gemini-3-pro", "temperature = 0.4", json!(0.4)),
    ] {
        let world = World::new().await;
        world.server.replies("v1", [hello()]);
        run(
            &world,
            &(model(provider, name, keys) + &worker("desk", &[], "")),
        )
        .await;
        assert_eq!(
            world.server.bodies("v1")[0]["temperature"],
            temperature,
            "{name}"
        );
    }
}

#[tokio::test]
async fn kimi_is_sent_nothing_beside_a_union_and_the_gate_keeps_the_whole_schema() {
    let tool = r#"
        [tools.look]
        permission = "read"
        http.url = "$WORLD/look"

        [tools.look.parameters.properties]
        id = { description = "Its id.", type = "string", anyOf = [{ minLength = 3 }, { const = "" }] }
        note = { type = ["string", "null"], maxLength = 9 }
        to = { type = "object", properties.city.type = "string", anyOf = [{ required = ["city"] }] }
    "#;
    let expected = json!({
        "id": {
            "description": "Its id.",
            "anyOf": [{"minLength": 3, "type": "string"}, {"const": "", "type": "string"}],
        },
        "note": {"anyOf": [{"type": "string", "maxLength": 9}, {"type": "null"}]},
        "to": {"type": "object", "properties": {"city": {"type": "string"}}},
    });
    let without_city = agent_reach::model::ModelReply::call("look", json!({"to": {}}));
    let call = (200, completion(&without_city));
    for provider in ["kimi", "openai"] {
        let world = World::new().await;
        if provider == "kimi" {
            world.server.replies("v1", [call.clone(), hello()]);
        } else {
            let refused = refusal("not a valid moonshot flavored json schema");
            world.server.replies("v1", [refused, call.clone(), hello()]);
        }
        let source = model(provider, "m", "") + &worker("desk", &["look"], "") + tool;
        assert_ends(&run(&world, &source).await, Status::Done, "");
        let sent = world.server.bodies("v1").pop().unwrap();
        assert_eq!(
            sent["tools"][0]["function"]["parameters"]["properties"],
            expected
        );
        assert_eq!(world.server.sent("look").len(), 0);
    }
}

#[test]
fn more_tools_than_a_provider_takes_are_refused_at_load() {
    let load = |provider: &str, count: usize| {
        let mut source = model(provider, "m", "") + &worker("desk", &["t*"], "");
        for number in 0..count {
            source += &tool(&format!("t{number}"), "read", "");
        }
        Topology::parse(&source.replace("$WORLD", "http://127.0.0.1"), "agents.toml")
    };
    assert!(load("openai", 121).is_ok());
    assert!(load("anthropic", 129).is_ok());
    let error = load("deepseek", 123).unwrap_err().to_string();
    assert_has(error, &["`desk` holds 123 tools", "takes 128"]);
}
