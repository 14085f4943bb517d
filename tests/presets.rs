//! Tests of what every provider must get right, and of what each protocol adds.

use agent_reach::{Decision, Outcome, Request, Runtime, Status};
use axum::body::Body;
use axum::response::Response;
use futures::StreamExt;
use serde_json::{Value, json};

use crate::support::wire::{Wire, byte_by_byte, events};
use crate::support::*;

/// A provider that a topology can name, with the errors that it words in its own way.
struct Preset {
    name: &'static str,
    wire: Wire,
    /// The status and the body by which it says that the account has no money left.
    empty_balance: (u16, Value),
    /// The body by which it says that a prompt is too long.
    overflow: Value,
}

fn presets() -> Vec<Preset> {
    let coded = |code: &str| json!({"error": {"message": "No.", "code": code}});
    let said = |message: &str| json!({"error": {"message": message}});
    let quota = (429, coded("insufficient_quota"));
    let too_long = said("This model's maximum context length is 8192 tokens.");
    vec![
        Preset {
            name: "openai",
            wire: Wire::Chat,
            empty_balance: quota.clone(),
            overflow: coded("context_length_exceeded"),
        },
        Preset {
            name: "openai-responses",
            wire: Wire::Responses,
            empty_balance: (429, coded("credit_balance_exhausted")),
            overflow: coded("context_length_exceeded"),
        },
        Preset {
            name: "anthropic",
            wire: Wire::Messages,
            empty_balance: (
                400,
                said("Your credit balance is too low to access the API."),
            ),
            overflow: said("prompt is too long: 9 > 8"),
        },
        Preset {
            name: "azure",
            wire: Wire::Chat,
            empty_balance: quota.clone(),
            overflow: coded("context_length_exceeded"),
        },
        Preset {
            name: "gemini",
            wire: Wire::Chat,
            empty_balance: (402, json!([said("Payment required.")])),
            overflow: json!([said("The input token count (9) exceeds the maximum")]),
        },
        Preset {
            name: "deepseek",
            wire: Wire::Chat,
            empty_balance: (402, said("Insufficient Balance")),
            overflow: too_long.clone(),
        },
        Preset {
            name: "qwen",
            wire: Wire::Chat,
            empty_balance: (400, coded("Arrearage")),
            overflow: said("Range of input length should be [1, 8]"),
        },
        Preset {
            name: "kimi",
            wire: Wire::Chat,
            empty_balance: (
                429,
                json!({"error": {"type": "exceeded_current_quota_error"}}),
            ),
            overflow: said("Your request exceeded model token limit: 8"),
        },
        Preset {
            name: "glm",
            wire: Wire::Chat,
            empty_balance: (429, said("余额不足或无可用资源包,请充值。")),
            overflow: said("Prompt too long"),
        },
        Preset {
            name: "mistral",
            wire: Wire::Chat,
            empty_balance: (402, json!({"object": "error", "message": {"detail": []}})),
            overflow: json!({
                "object": "error",
                "message": "too large for model with 8 maximum context length",
            }),
        },
        Preset {
            name: "openrouter",
            wire: Wire::Chat,
            empty_balance: (
                200,
                json!({"error": {"code": 402, "message": "No credits."}}),
            ),
            overflow: too_long.clone(),
        },
        Preset {
            name: "ollama",
            wire: Wire::Chat,
            empty_balance: quota.clone(),
            overflow: said("prompt too long; exceeded max context length"),
        },
        Preset {
            name: "vllm",
            wire: Wire::Chat,
            empty_balance: quota.clone(),
            overflow: too_long,
        },
        Preset {
            name: "llama.cpp",
            wire: Wire::Chat,
            empty_balance: quota,
            overflow: json!({
                "error": {"code": 400, "type": "exceed_context_size_error", "message": "No."},
            }),
        },
    ]
}

/// A topology with one tool, `look`, whose model is this provider on the world's server. `keys`
/// holds further keys of the model.
fn source(provider: &str, keys: &str, permission: &str) -> String {
    let model = format!(
        r#"
        [models.default]
        provider = "{provider}"
        base_url = "$WORLD/v1"
        model = "m"
        api_key = "KEY-123456"
        "#
    );
    format!("{model}{keys}\n{}", desk("look", permission, ""))
}

/// Starts a runtime that uses the topology's own model, and no scripted one.
async fn start(world: &World, source: &str) -> Runtime {
    Runtime::builder(world.topology(source))
        .start()
        .await
        .unwrap()
}

impl Preset {
    /// Runs a request for which the provider gives the reply `first`, and from then on a plain
    /// answer.
    async fn run(
        &self,
        keys: &str,
        first: impl Fn() -> Response + Send + Sync + 'static,
    ) -> (World, Outcome) {
        let world = World::new().await;
        let wire = self.wire;
        world.server.on("v1", move |sent| {
            std::future::ready(if sent.turn == 0 {
                first()
            } else {
                reply(200, wire.whole("好了。", &[]))
            })
        });
        let outcome = start(&world, &source(self.name, keys, "read"))
            .await
            .run(Request::new("Hi"))
            .await
            .unwrap();
        (world, outcome)
    }
}

#[tokio::test]
async fn each_makes_a_call_and_parallel_calls_and_counts_cached_tokens() {
    for (preset, orders) in presets()
        .iter()
        .flat_map(|preset| [(preset, &["A-1"][..]), (preset, &["A-1", "订单"])])
    {
        let wire = preset.wire;
        let price = "price = { input = 1e6, output = 0, cache_read = 1e5 }";
        let (world, outcome) = preset
            .run(price, move || reply(200, wire.whole("Looking.", orders)))
            .await;
        assert_eq!(outcome.answer.as_deref(), Some("好了。"), "{}", preset.name);
        assert_eq!(
            world.server.sent("look").len(),
            orders.len(),
            "{}",
            preset.name
        );
        assert_eq!(
            json!(outcome.usage),
            json!({
                "input_tokens": 200,
                "output_tokens": 20,
                "cache_read_tokens": 120,
                "cost": 92.0,
            })
        );
        let second = &world.server.sent("v1")[1];
        assert_eq!(
            second.body.to_string().matches("\"id_0\"").count(),
            2,
            "a call and its result: {}",
            second.body
        );
        let (route, header, value) = match (wire, preset.name) {
            (Wire::Messages, _) => ("/v1/messages", "x-api-key", "KEY-123456"),
            (Wire::Responses, _) => ("/v1/responses", "authorization", "Bearer KEY-123456"),
            (_, "azure") => ("/v1/chat/completions", "api-key", "KEY-123456"),
            _ => ("/v1/chat/completions", "authorization", "Bearer KEY-123456"),
        };
        assert_eq!(&*second.target, route);
        assert_eq!(second.headers[header].to_str().unwrap(), value);
    }
}

#[tokio::test]
async fn each_reads_a_stream_split_at_every_byte_as_the_whole_reply() {
    for preset in presets() {
        let wire = preset.wire;
        let (whole, plain) = preset
            .run("stream = true", move || {
                reply(200, wire.whole("查询中", &["A-1", "订单"]))
            })
            .await;
        let (split, streamed) = preset
            .run("stream = true", move || {
                byte_by_byte(&wire.stream("查询中", &["A-1", "订单"]).concat())
            })
            .await;
        assert_eq!(
            whole.server.bodies("v1"),
            split.server.bodies("v1"),
            "{}",
            preset.name
        );
        assert_eq!(plain.usage, streamed.usage, "{}", preset.name);
    }
}

#[tokio::test]
async fn each_runs_no_call_of_a_cut_or_stalled_stream() {
    for (preset, stalls) in presets()
        .iter()
        .flat_map(|preset| [(preset, false), (preset, true)])
    {
        let [start, _] = preset.wire.stream("", &["A-1"]);
        let body = move || {
            let rest = futures::stream::pending().take(usize::from(stalls));
            events(Body::from_stream(
                futures::stream::iter([std::io::Result::Ok(start.clone())]).chain(rest),
            ))
        };
        let (world, outcome) = preset
            .run(
                "timeout = \"200ms\"\nfallback = [\"default\", \"default\"]",
                body,
            )
            .await;
        assert_eq!(outcome.status, Status::Done, "{}", preset.name);
        assert_eq!(world.server.sent("look").len(), 0, "{}", preset.name);
    }
}

#[tokio::test]
async fn each_retries_a_rate_limit_folds_an_overflow_and_stops_at_an_empty_balance() {
    for preset in presets() {
        let limited = (
            429,
            json!({
                "error": {
                    "type": "rate_limit_error",
                    "message": "input token count per minute",
                },
            }),
        );
        for ((status, body), event) in [
            (limited, "model_retried"),
            ((400, preset.overflow.clone()), "context_folded"),
            (preset.empty_balance.clone(), "task_stalled"),
        ] {
            let (world, outcome) = preset.run("", move || reply(status, body.clone())).await;
            assert_eq!(
                world.events(&outcome.run, event).await.len(),
                1,
                "{} {event}",
                preset.name
            );
            assert_eq!(
                outcome.error.is_some_and(|error| error.contains("top up")),
                event == "task_stalled"
            );
        }
    }
}

/// One provider for each protocol.
const PROTOCOLS: [(&str, Wire); 3] = [
    ("openai", Wire::Chat),
    ("openai-responses", Wire::Responses),
    ("anthropic", Wire::Messages),
];

#[tokio::test]
async fn signed_reasoning_survives_a_restart_and_reaches_no_other_model() {
    for ((provider, wire), model) in PROTOCOLS
        .into_iter()
        .flat_map(|protocol| [(protocol, "\"m\""), (protocol, "\"other\"")])
    {
        let world = World::new().await;
        let source = source(provider, "", "approval");
        world.server.replies(
            "v1",
            [
                (200, wire.whole("Looking.", &["A-1"])),
                (200, wire.whole("Done.", &[])),
            ],
        );
        let waiting = start(&world, &source)
            .await
            .run(Request::new("Hi"))
            .await
            .unwrap();
        let restarted = start(&world, &source.replace("\"m\"", model)).await;
        let outcome = restarted
            .decide(&waiting.pending[0].id, Decision::approve())
            .await
            .unwrap();
        assert_ends(&outcome, Status::Done, "");
        let sent = world.server.bodies("v1")[1].to_string();
        let own = model == "\"m\"";
        assert_eq!(sent.contains("SIGNED"), own, "{sent}");
        assert_eq!(
            sent.matches("call00001").count(),
            if own { 0 } else { 2 },
            "{sent}"
        );
    }
}

#[tokio::test]
async fn anthropics_thinking_is_dropped_once_a_fold_has_changed_what_it_signed() {
    let world = World::new().await;
    world.server.on("v1", |sent| async move {
        let order = format!("A-{}", sent.turn);
        reply(
            200,
            Wire::Messages.whole("Hm.", &[order.as_str()][..usize::from(sent.turn < 4)]),
        )
    });
    let thinking = "extra_body = { thinking = { type = \"enabled\", budget_tokens = 1024 } }";
    start(
        &world,
        &format!("window = 2\n{}", source("anthropic", thinking, "read")),
    )
    .await
    .run(Request::new("Hi"))
    .await
    .unwrap();
    let sent = world.server.bodies("v1");
    // A pair tells how many signed blocks a request holds, and whether it asks for thinking.
    let mut seen = Vec::new();
    for body in &sent {
        let signed = body.to_string().matches("SIGNED").count();
        seen.push((signed, body["thinking"].is_object()));
    }
    assert_eq!(
        seen,
        [(0, true), (1, true), (2, true), (3, true), (0, false)]
    );
    assert_eq!(
        json!([sent[0]["max_tokens"], sent[0]["temperature"]]),
        json!([9024, null])
    );
    assert_eq!(sent[3].to_string().matches("cache_control").count(), 2);
}

#[tokio::test]
async fn a_server_given_only_by_its_url_teaches_its_quirks() {
    fn turns<'a>(body: &'a Value, role: &'a str) -> impl Iterator<Item = &'a Value> {
        body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(move |message| message["role"] == role)
    }
    fn user_follows_tool(body: &Value) -> bool {
        body["messages"]
            .as_array()
            .unwrap()
            .windows(2)
            .any(|pair| pair[0]["role"] == "tool" && pair[1]["role"] == "user")
    }
    type Refuses = fn(&Value) -> bool;
    // A row holds a server's error message, and tells which requests it refuses with that.
    let servers: [(&str, Refuses); 9] = [
        (
            "The reasoning_content in the thinking mode must be passed back",
            |body| turns(body, "assistant").any(|turn| turn["reasoning_content"].is_null()),
        ),
        ("Function call is missing a thought_signature", |body| {
            turns(body, "assistant").any(|turn| turn["tool_calls"][0]["extra_content"].is_null())
        }),
        (
            "parameter.enable_thinking must be set to false for non-streaming calls",
            |body| body["stream"] != true,
        ),
        ("Tool names are not allowed to be [search]", |body| {
            body.to_string().contains("\"name\":\"search\"")
        }),
        (
            "Unexpected role 'user' after role 'tool'",
            user_follows_tool,
        ),
        (
            "Tool call id was id_0 but must be a-z, A-Z, 0-9, with a length of 9.",
            |body| {
                turns(body, "tool").any(|turn| turn["tool_call_id"].as_str().unwrap().len() != 9)
            },
        ),
        (
            "Function tools with reasoning_effort are not supported",
            |body| body["reasoning_effort"] != "none",
        ),
        (
            "invalid temperature: only 1 is allowed for this model",
            |body| body["temperature"].is_number(),
        ),
        ("Corrupted thought signature.", |body| {
            body.to_string().contains("SIGNED")
        }),
    ];
    for (refusal, refuses) in servers {
        let world = World::new().await;
        world.server.on("v1", move |sent| async move {
            let said = Wire::Chat.whole(
                "Done.",
                &["A-1"][..usize::from(turns(&sent.body, "tool").count() < 2)],
            );
            let said = said.to_string().replace(
                "\"look\"",
                &sent.body["tools"][0]["function"]["name"].to_string(),
            );
            if refuses(&sent.body) {
                reply(400, json!({"error": {"message": refusal}}))
            } else {
                reply(200, said.parse().unwrap())
            }
        });
        let example =
            "examples = [{ input = \"B-1?\", call = \"search\", args = { order_id = \"B-1\" } }]";
        let runtime = start(
            &world,
            &(worker("desk", &["search"], example) + &tool("search", "read", "")),
        )
        .await;
        let outcome = runtime.run(Request::new("Hi")).await.unwrap();
        assert_eq!(outcome.error, None, "{refusal}");
        assert_eq!(world.server.sent("search").len(), 1, "{refusal}");
    }
}

#[tokio::test]
async fn reasoning_goes_back_in_the_form_that_it_came_in() {
    let delta = |delta: Value| format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}));
    let detail = |text: &str, signature: Value| {
        delta(json!({
            "reasoning_content": text,
            "reasoning_details": [{
                "type": "reasoning.text",
                "index": 0,
                "text": text,
                "signature": signature,
            }],
        }))
    };
    let body = detail("Let me ", Value::Null)
        + &detail("look.", "SIGNED".into())
        + &Wire::Chat.stream("", &["A-1"]).concat();
    let (world, _) = presets()[0]
        .run("", move || events(body.clone().into()))
        .await;
    let sent = &world.server.bodies("v1")[1]["messages"][2];
    assert_eq!(sent["reasoning_content"], "Let me look.");
    assert_eq!(
        sent["reasoning_details"],
        json!([{
            "type": "reasoning.text",
            "index": 0,
            "text": "Let me look.",
            "signature": "SIGNED",
        }])
    );
}

#[tokio::test]
async fn what_no_retry_cures_names_its_fix() {
    let world = World::new().await;
    world.server.replies(
        "v1",
        [(
            500,
            json!({"error": {"code": 500, "message": "tools param requires --jinja flag"}}),
        )],
    );
    let outcome = start(&world, &source("llama.cpp", "", "read"))
        .await
        .run(Request::new("Hi"))
        .await
        .unwrap();
    assert_has(
        outcome.error.unwrap(),
        &["--jinja", "`tool_calls = \"text\"` in [models.default]"],
    );
    let outcome = start(&world, &source("ollama", "", "read"))
        .await
        .run(Request::new("word ".repeat(5000)))
        .await
        .unwrap();
    assert_has(
        outcome.error.unwrap(),
        &["over 4096 tokens", "`context_tokens`"],
    );
    assert_eq!(world.server.sent("v1").len(), 1);
}

#[tokio::test]
async fn calls_in_text_run_only_when_they_end_the_reply_on_a_line_of_their_own() {
    let call = |order: &str| {
        format!(
            "<tool_call>{}</tool_call>",
            json!({"name": "look", "arguments": {"order_id": order}})
        )
    };
    let replies = [
        format!("You wrote {}", call("QUOTED")),
        call("FOLLOWED") + " is what I would say.",
        format!("I will look.\n{}\n{}", call("A-1"), call("A-2")),
        "Done.".into(),
    ];
    let world = World::new().await;
    world
        .server
        .replies("v1", replies.map(|text| (200, completion(&say(&text)))));
    let outcome = start(&world, &source("vllm", "tool_calls = \"text\"", "read"))
        .await
        .run(Request::new("Hi"))
        .await
        .unwrap();
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(world.server.sent("look").len(), 2);
    assert_lacks(
        text_of(world.server.bodies("look")),
        &["QUOTED", "FOLLOWED"],
    );
    let last = world.server.bodies("v1")[3].to_string();
    assert_has(&last, &["<tools>", "Tool result: "]);
    assert_lacks(&last, &["\"tools\":", "\"role\":\"tool\""]);
}

#[tokio::test]
async fn models_of_one_provider_share_its_concurrency() {
    let world = World::new().await;
    let release = world.server.hold("v1");
    let second = r#"
        concurrency = 1

        [models.b]
        provider = "openai"
        base_url = "$WORLD/v1"
        model = "b"
        api_key = "KEY-123456"
    "#;
    let runtime = start(
        &world,
        &(source("openai", second, "read") + &worker("other", &[], "model = \"b\"")),
    )
    .await;
    for name in ["desk", "other"] {
        let run = runtime
            .submit(Request::new("Hi").worker(name))
            .await
            .unwrap();
        let mut events = runtime.journal().events(run.id(), 0);
        while events.next().await.unwrap().unwrap().kind != "task_started" {}
    }
    world.server.until_sent("v1", 1).await;
    world.server.catch_up().await;
    assert_eq!(world.server.sent("v1").len(), 1);
    release();
    runtime.idle().await;
    assert_has(text_of(world.server.bodies("v1")), &["\"b\""]);
}

#[tokio::test]
async fn a_live_check_says_what_is_wrong_with_each_model_and_server() {
    let world = World::new().await;
    world
        .server
        .replies("v1", [(200, Wire::Chat.whole("", &["A-1"]))]);
    world
        .server
        .replies("locked", [(401, json!({"error": {"message": "Bad key."}}))]);
    let more = r#"
        [models.b]
        provider = "anthropic"
        base_url = "$WORLD/locked"
        model = "b"

        [mcp.files]
        command = ["./no-such-server"]
    "#;
    world.topology(&source("openai", more, "read"));
    assert_eq!(world.reach(&["check"]).await.code, Some(0));
    assert_eq!(world.server.sent("v1").len(), 0);
    let checked = world.reach(&["check", "--live"]).await;
    assert_eq!(checked.code, Some(1));
    assert_has(
        checked.out,
        &[
            "✓ models.default",
            "✗ models.b: HTTP 401: Bad key.; set `api_key` in [models.b]",
            "✗ mcp.files",
            "no such program",
        ],
    );
}
