//! Tests that what is too large is bounded or refused, with its true cause.

use agent_reach::model::{ModelReply, ScriptedModel, ToolCall};
use agent_reach::{Decision, Request, Runtime, Status};
use axum::response::IntoResponse;
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

#[tokio::test]
async fn a_result_is_json_up_to_its_limit_of_values_and_cut_beyond() {
    for (items, is_whole) in [(499_999, true), (500_000, false)] {
        let world = World::new().await;
        let list = format!("[{}0]", "0,".repeat(items - 1));
        world.server.on("list", move |_| {
            std::future::ready(list.clone().into_response())
        });
        let model = script([call("list", "A-1"), say("Finished.")]);
        let source = desk("list", "read", "ok_when = 'size(result) == 499999'");
        let outcome = world.run(&source, &model, "A-1").await;
        let journal = text_of(world.journal().await.trace(&outcome.run).await.unwrap());
        let is_cut = journal.contains("500,000 values");
        assert_eq!(is_cut, !is_whole, "{items}");
    }
}

#[tokio::test]
async fn a_reply_with_too_many_calls_makes_the_first_and_is_told_once() {
    let world = World::new().await;
    let mut flood = ModelReply::text("");
    for number in 0..50_000 {
        let args = json!({"order_id": number.to_string()}).to_string();
        flood
            .calls
            .push(ToolCall::new(format!("c{number}"), "track", args));
    }
    let model = script([flood, say("Finished.")]);
    let outcome = world.run(&desk("track", "read", ""), &model, "Hi").await;
    assert!(world.server.sent("track").len() <= 128);
    assert_eq!(world.events(&outcome.run, "call_checked").await.len(), 129);
}

#[tokio::test]
async fn the_same_holds_for_a_stream_that_numbers_its_calls() {
    let mut stream = String::new();
    for index in 0..50_000 {
        let function = json!({"name": "track", "arguments": r#"{"order_id": "A-1"}"#});
        let call = json!({"index": index, "id": format!("c{index}"), "function": function});
        let event = json!({"choices": [{"delta": {"tool_calls": [call]}}]});
        stream += &format!("data: {event}\n\n");
    }
    stream += "data: [DONE]\n\n";
    let world = World::new().await;
    world.server.on("v1", move |_| {
        let kind = [("content-type", "text/event-stream")];
        std::future::ready((kind, stream.clone()).into_response())
    });
    let topology = world.topology(&format!("max_steps = 1\n{}", desk("track", "read", "")));
    let runtime = Runtime::builder(topology).start().await.unwrap();
    let outcome = runtime.run(Request::new("Hi")).await.unwrap();
    assert_eq!(world.events(&outcome.run, "call_checked").await.len(), 129);
}

#[tokio::test]
async fn a_reply_over_the_size_limit_is_refused_once_and_as_such() {
    let text = "x".repeat(1 << 20);
    let event = json!({"choices": [{"delta": {"content": text}}]});
    for (kind, body) in [
        (
            "application/json",
            completion(&say(&text.repeat(33))).to_string(),
        ),
        ("text/event-stream", format!("data: {event}\n\n").repeat(33)),
    ] {
        let world = World::new().await;
        world.server.on("v1", move |_| {
            std::future::ready(([("content-type", kind)], body.clone()).into_response())
        });
        let topology = world.topology(&worker("desk", &[], ""));
        let runtime = Runtime::builder(topology).start().await.unwrap();
        let outcome = text_of(runtime.run(Request::new("Hi")).await.unwrap());
        assert_has(&outcome, &["larger than 32 MiB"]);
        assert_lacks(&outcome, &["base_url"]);
        assert_eq!(world.server.sent("v1").len(), 1);
    }
}

#[tokio::test]
async fn a_search_that_is_too_long_is_refused_with_its_limit() {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", worker("desk", &[], "")));
    let node = world.serve().await;
    for list in ["runs", "memories"] {
        let path = format!("/v1/{list}?search={}", "x".repeat(60_000));
        let (status, refusal) = node.get(&path, DESK).await;
        assert_eq!(status, 422, "{refusal}");
        assert_has(refusal.to_string(), &["200"]);
    }
}

#[tokio::test]
async fn a_prompt_stops_growing_with_the_drafts_that_wait_and_none_is_forgotten() {
    let world = World::new().await;
    let model = ScriptedModel::from_fn(|request| {
        let opening = text_of(request.messages.last());
        Ok(match opening.rsplit_once("Refund ") {
            Some((_, rest)) => call("refund", &rest[..5]),
            None => say("Finished."),
        })
    });
    let source = desk("refund", "write", "approve_when = 'true'");
    let runtime = world.start(&source, &model).await;
    let mut outcomes = Vec::new();
    let mut sizes = Vec::new();
    for number in (100..145).chain([100]) {
        let request = Request::new(format!("Refund A-{number}")).conversation("7");
        outcomes.push(runtime.run(request).await.unwrap());
        sizes.push(model.requests().last().unwrap().messages.len());
    }
    assert_eq!(sizes[30], sizes[44]);
    assert_has(last_seen(&model), &["Older drafts that still wait"]);

    // The first order was asked for again, long after its draft had left the prompt.
    let inbox = runtime.journal().inbox(Default::default()).await.unwrap();
    assert_eq!(inbox.len(), 45);
    let first = &outcomes[0].pending[0].id;
    let outcome = runtime.decide(first, Decision::approve()).await.unwrap();
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(world.server.sent("refund").len(), 1);
}
