//! Doubt stops a write: a guard that did not pass, a call from long ago, and another topology's
//! run.

use agent_reach::model::ModelReply;
use agent_reach::{Decision, Error, Request, Runtime, Status, Topology};
use serde_json::json;

use crate::support::*;

const REFUND_AFTER_GUARD: &str = r#"
[[coordinator.pipeline]]
worker = "desk"
after = ["guard"]
"#;

#[tokio::test]
async fn a_guard_whose_rule_cannot_be_evaluated_stops_what_follows() {
    for rule in [
        r#"when = "!context.verified""#,
        r#"for_each = "context.doubts""#,
    ] {
        let world = World::new().await;
        let guard = format!("[[coordinator.pipeline]]\nname = 'guard'\nask = 'Sign in.'\n{rule}\n");
        let topology = [&guard, REFUND_AFTER_GUARD, &desk("refund", "write", "")].concat();
        let model = script([call("refund", "A-1"), say("Done.")]);
        let outcome = world.run(&topology, &model, "Refund A-1").await;
        assert_ends(&outcome, Status::Failed, "rule_failed");
        assert_has(outcome.error.unwrap(), &["stage `guard`", "context."]);
        assert!(world.server.sent("refund").is_empty());
    }
}

#[tokio::test]
async fn a_guard_that_declines_stops_what_follows_and_is_the_answer() {
    let world = World::new().await;
    let stages =
        "[coordinator]\nreply = '{{ results.desk }}'\n[[coordinator.pipeline]]\nworker = 'guard'\n";
    let workers = worker("guard", &[], "") + &desk("refund", "write", "");
    let decline = ModelReply::call("reach_decline", json!({"reason": "It is too late."}));
    let model = scripts([
        ("guard", vec![decline]),
        ("desk", vec![call("refund", "A-1")]),
    ]);
    let topology = [stages, REFUND_AFTER_GUARD, &workers].concat();
    let outcome = world.run(&topology, &model, "Refund A-1").await;
    assert_eq!(outcome.status, Status::Done);
    assert_eq!(outcome.answer.unwrap(), "It is too late.");
    assert!(world.server.sent("refund").is_empty());
}

#[tokio::test]
async fn a_rule_remembers_calls_and_messages_from_before_the_history() {
    for rule in [
        "calls.exists(c, c.tool == 'track')",
        "messages.exists(m, m == 'OLD')",
    ] {
        let world = World::new().await;
        let tools = tool("track", "read", "")
            + &tool("refund", "write", &format!("deny_when = \"{rule}\""));
        let topology = [
            "history = 2\n",
            &worker("desk", &["track", "refund"], ""),
            &tools,
        ]
        .concat();
        let turn = async |text: &str, replies: Vec<ModelReply>| {
            let model = script(replies);
            let runtime = world.start(&topology, &model).await;
            runtime
                .run(Request::new(text).conversation("one"))
                .await
                .unwrap();
            last_seen(&model)
        };
        turn("OLD", vec![call("track", "A-1"), say("Here.")]).await;
        for _ in 0..3 {
            turn("Hm", vec![say("Yes?")]).await;
        }
        let seen = turn("Refund A-1", vec![call("refund", "A-1"), say("No.")]).await;
        assert_has(&seen, &["The policy forbids"]);
        assert_lacks(&seen, &["Customer: OLD"]);
        assert!(world.server.sent("refund").is_empty());
    }
}

#[tokio::test]
async fn only_a_topology_of_the_same_name_carries_a_run_on() {
    let world = World::on_sqlite().await;
    let model = script([call("track", "A-1"), call("refund", "A-1"), say("Done.")]);
    let tools = tool("track", "read", "") + &tool("refund", "approval", "");
    let live = world.topology(&(worker("desk", &["track", "refund"], "") + &tools));
    let source = std::fs::read_to_string(world.path("agents.toml")).unwrap();
    let staging = Topology::parse(&source, world.path("my staging.toml")).unwrap();
    let renamed = Topology::parse(
        &format!("name = 'my staging'\n{source}"),
        world.path("new.toml"),
    )
    .unwrap();
    let start = |topology| {
        Runtime::builder(topology)
            .model("default", model.clone())
            .start()
    };

    let release = world.server.hold("track");
    let first = start(staging).await.unwrap();
    let run = first.submit(Request::new("Refund A-1")).await.unwrap();
    world.server.until_sent("track", 1).await;
    first.shutdown().await;
    release();

    let live = start(live).await.unwrap();
    assert!(live.resume_all().await.unwrap().is_empty());
    let refusal = live.resume(run.id()).await.unwrap_err();
    assert_has(refusal.to_string(), &["staging"]);

    let renamed = start(renamed).await.unwrap();
    let waiting = renamed.resume(run.id()).await.unwrap();
    let draft = &waiting.pending[0].id;
    let refusal = live.decide(draft, Decision::approve()).await.unwrap_err();
    assert!(matches!(refusal, Error::Invalid(_)), "{refusal}");
    assert!(world.server.sent("refund").is_empty());
    renamed.decide(draft, Decision::approve()).await.unwrap();
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_guard_that_was_skipped_is_asked_again_once_its_context_has_changed() {
    let world = World::new().await;
    let guard =
        "[[coordinator.pipeline]]\nname = 'guard'\nask = 'Sign in.'\nwhen = '!context.verified'\n";
    let topology = [guard, REFUND_AFTER_GUARD, &desk("refund", "write", "")].concat();
    let ask = ModelReply::call("reach_ask", json!({"question": "Which order?"}));
    let model = script([ask, call("refund", "A-1"), say("Done.")]);
    let runtime = world.start(&topology, &model).await;
    let turn = |text, verified: bool| {
        let request = Request::new(text).conversation("one");
        runtime.run(request.context("verified", verified))
    };
    turn("A refund, please", true).await.unwrap();
    let outcome = turn("A-1", false).await.unwrap();
    assert_eq!(outcome.answer.unwrap(), "Sign in.");
    assert!(world.server.sent("refund").is_empty());
}
