//! How long a run waits for a model or a service that turns it away, and who takes over.

use std::time::Instant;

use agent_reach::model::{ModelError, ModelReply, ScriptedModel};
use agent_reach::{Outcome, Request, Runtime, Status};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::*;

/// A model on the route `v1` and its fallback on the route `spare`.
fn with_fallback(provider: &str) -> String {
    format!(
        r#"
        [models.default]
        provider = "{provider}"
        base_url = "$WORLD/v1"
        model = "m"
        fallback = ["spare"]

        [models.spare]
        provider = "openai"
        base_url = "$WORLD/spare"
        model = "m"

        {}"#,
        worker("desk", &[], "")
    )
}

async fn run(world: &World, source: &str) -> Outcome {
    let runtime = Runtime::builder(world.topology(source)).start().await;
    runtime.unwrap().run(Request::new("Hi")).await.unwrap()
}

fn answer(text: &str) -> (u16, Value) {
    (200, completion(&say(text)))
}

fn come_back_in(seconds: &str) -> Response {
    ([("retry-after", seconds)], reply(429, json!({}))).into_response()
}

/// Gemini's 429, which has no `Retry-After`.
fn resource_exhausted(delay: &str) -> Value {
    let details = json!([
        {"@type": "type.googleapis.com/google.rpc.Help"},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]);
    json!([{"error": {"code": 429, "message": "Slow down.", "details": details}}])
}

#[tokio::test]
async fn a_long_wait_or_an_empty_balance_goes_to_the_fallback_at_once() {
    let refusals: [fn() -> Response; 6] = [
        || ([("x-should-retry", "false")], reply(429, json!({}))).into_response(),
        || come_back_in("3600"),
        || come_back_in("45"),
        || reply(429, resource_exhausted("37s")),
        || reply(402, json!({"error": {"message": "No credit."}})),
        || reply(429, json!({"error": {"code": "insufficient_quota"}})),
    ];
    for refusal in refusals {
        let world = World::new().await;
        world.server.on("v1", move |_| async move { refusal() });
        world.server.replies("spare", [answer("From the spare.")]);
        let outcome = run(&world, &with_fallback("openai")).await;
        assert_eq!(outcome.answer.as_deref(), Some("From the spare."));
        assert_eq!(world.server.sent("v1").len(), 1);
    }
}

#[tokio::test]
async fn a_throttled_model_is_waited_for_if_its_fallback_fails_too() {
    for status in [401, 402, 503] {
        let world = World::new().await;
        world.server.on("v1", |sent| async move {
            if sent.turn < 7 {
                return reply(429, json!({}));
            }
            reply(200, answer("At last.").1)
        });
        world.server.replies("spare", [(status, json!({}))]);
        let outcome = run(&world, &with_fallback("openai")).await;
        assert_eq!(outcome.answer.as_deref(), Some("At last."), "{status}");
        assert!(!world.server.sent("spare").is_empty());
    }
}

#[tokio::test]
async fn without_a_fallback_a_wait_past_the_deadline_fails_the_run_and_says_why() {
    let world = World::new().await;
    world.server.on("v1", |_| async { come_back_in("3600") });
    let outcome = run(&world, &worker("desk", &[], "")).await;
    assert_ends(&outcome, Status::Failed, "model_failed");
    assert_has(outcome.error.unwrap(), &["a wait of 3600s"]);
}

#[tokio::test]
async fn a_wait_in_the_body_is_kept() {
    let world = World::new().await;
    let throttled = (429, resource_exhausted("0.4s"));
    world.server.replies("v1", [throttled, answer("Hello.")]);
    let began = Instant::now();
    let outcome = run(&world, &worker("desk", &[], "")).await;
    assert_ends(&outcome, Status::Done, "");
    assert!(began.elapsed().as_millis() >= 400);
}

#[tokio::test]
async fn alibabas_insufficient_quota_is_throttling_unless_the_free_quota_is_gone() {
    let with_link = "No. See https://help.aliyun.com/zh/model-studio/error-code#token-limit";
    for (provider, message, answered) in [
        ("qwen", "You exceeded your current quota.", "Waited."),
        ("openai", with_link, "Waited."),
        ("qwen", "Free allocated quota exceeded.", "From the spare."),
    ] {
        let world = World::new().await;
        let error = json!({"error": {"code": "insufficient_quota", "message": message}});
        world
            .server
            .replies("v1", [(429, error), answer("Waited.")]);
        world.server.replies("spare", [answer("From the spare.")]);
        let outcome = run(&world, &with_fallback(provider)).await;
        assert_eq!(outcome.answer.as_deref(), Some(answered), "{message}");
    }
}

#[tokio::test]
async fn no_retries_means_none_for_a_throttled_model_either() {
    let model = ScriptedModel::from_fn(|_| Err(ModelError::throttled("busy", None)));
    let source = format!("retries = 0\n{}", worker("desk", &[], ""));
    let outcome = World::new().await.run(&source, &model, "Hi").await;
    assert_ends(&outcome, Status::Failed, "model_failed");
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_call_that_is_put_off_past_the_deadline_goes_to_a_person_at_once() {
    let refusals: [fn() -> Response; 2] = [
        || come_back_in("3600"),
        || reply(429, json!({"parameters": {"retry_after": 3600}})),
    ];
    for permission in ["read", "write"] {
        for refusal in refusals {
            let world = World::new().await;
            world.server.on("track", move |_| async move { refusal() });
            let model = script([call("track", "A-1")]);
            let outcome = world
                .run(&desk("track", permission, ""), &model, "Hi")
                .await;
            assert_ends(&outcome, Status::Escalated, "tool_failed");
            assert_eq!(world.server.sent("track").len(), 1);
        }
    }
}

#[tokio::test]
async fn a_wait_that_fits_the_deadline_is_journaled_and_kept() {
    let world = World::new().await;
    world.server.on("track", |sent| async move {
        if sent.turn == 0 {
            return come_back_in("0.05");
        }
        reply(200, json!({}))
    });
    let model = script([call("track", "A-1"), say("Done.")]);
    let outcome = world.run(&desk("track", "read", ""), &model, "Hi").await;
    assert_ends(&outcome, Status::Done, "");
    let retried = world.events(&outcome.run, "call_retried").await;
    assert_eq!(retried[0]["wait_ms"], 50);
}

fn dingtalk(limits: &str) -> String {
    let chat = r#"chat = { service = "dingtalk", url = "$WORLD/hook" }"#;
    let worker = worker("desk", &["send"], "");
    format!("{limits}\n{worker}[tools.send]\npermission = \"write\"\n{chat}")
}

fn posting() -> ScriptedModel {
    let post = ModelReply::call("send", json!({"text": "News."}));
    script([post, say("Done.")])
}

#[tokio::test]
async fn a_bot_that_dingtalk_has_blocked_is_left_alone() {
    let world = World::new().await;
    let blocked = (200, json!({"errcode": 130101}));
    world.server.replies("hook", [blocked]);
    let runtime = world
        .start(&dingtalk("deadline = \"5m\""), &posting())
        .await;
    for _ in 0..2 {
        let outcome = runtime.run(Request::new("Hi")).await.unwrap();
        assert_ends(&outcome, Status::Escalated, "tool_failed");
    }
    assert_eq!(world.server.sent("hook").len(), 1);
}

#[tokio::test]
async fn dingtalk_is_not_sent_the_message_that_would_have_the_bot_blocked() {
    let world = World::new().await;
    world.server.replies("hook", [(200, json!({"errcode": 0}))]);
    let runtime = world.start(&dingtalk("retries = 0"), &posting()).await;
    let runs = (0..21).map(|_| runtime.run(Request::new("Hi")));
    let outcomes = futures::future::try_join_all(runs).await.unwrap();
    assert_eq!(world.server.sent("hook").len(), 20);
    assert_has(text_of(outcomes), &["DingTalk takes no message"]);
}
