//! Tests of what a run does when a tool or a model fails, a limit is reached, or code panics.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use agent_reach::model::{ModelError, ModelReply, ScriptedModel};
use agent_reach::{Error, Permission, Request, Status, Tool};
use serde_json::{Value, json};

use crate::support::*;

/// A model that tracks the order A-1, and then answers.
fn tracking() -> ScriptedModel {
    script([call("track", "A-1"), say("Finished.")])
}

#[tokio::test]
async fn a_status_decides_whether_a_read_is_retried_escalated_or_shown() {
    // A row holds the backend's status, what follows the tool's URL, how often the call is sent,
    // and how the run ends.
    for (status, path, tries, ends) in [
        (503, "", 4, Status::Escalated),
        (408, "", 4, Status::Escalated),
        (429, "", 10, Status::Escalated),
        (401, "", 1, Status::Escalated),
        (302, "", 1, Status::Escalated),
        (404, "", 1, Status::Escalated),
        (404, "/{order_id}", 1, Status::Done),
        (422, "", 1, Status::Done),
    ] {
        let world = World::new().await;
        let model = tracking();
        world.server.replies("track", [(status, json!("THE-BODY"))]);
        let source = desk("track", "read", "").replace("/track", &format!("/track{path}"));
        let outcome = world.run(&source, &model, "Hi").await;
        assert_eq!(outcome.status, ends, "{status}");
        assert_eq!(world.server.sent("track").len(), tries, "{status}");
        if ends == Status::Done {
            assert_has(&last_results(&model)[0], &[&status.to_string(), "THE-BODY"]);
        }
    }
}

#[tokio::test]
async fn ok_when_and_retry_when_override_the_status() {
    let rules = "ok_when = \"result.errcode == 0\"\nretry_when = \"result.errcode == -1\"";
    let code = |errcode: i32| (200, json!({ "errcode": errcode }));
    // A row holds the backend's replies, how the run ends, how many actions it reports, and how
    // often the call is sent.
    for (replies, ends, actions, sends) in [
        ([code(-1), code(0)], Status::Done, 1, 2),
        ([code(7), code(0)], Status::Done, 0, 1),
        ([(409, json!({"errcode": 0})), code(7)], Status::Done, 1, 1),
        ([(200, json!("<html>")), code(0)], Status::Waiting, 0, 1),
    ] {
        let world = World::new().await;
        world.server.replies("track", replies);
        let outcome = world
            .run(&desk("track", "write", rules), &tracking(), "Hi")
            .await;
        assert_eq!(outcome.status, ends);
        assert_eq!(outcome.actions.len(), actions);
        assert_eq!(world.server.sent("track").len(), sends);
    }
}

#[tokio::test]
async fn many_runs_do_not_hammer_a_dead_service() {
    let world = World::new().await;
    world.server.replies("track", [(503, json!({}))]);
    world.topology(&(worker("desk", &["track"], "backoff = \"1ms\"") + &tool("track", "read", "")));
    let slow_probes = std::fs::read_to_string(world.path("agents.toml"))
        .unwrap()
        .replacen("\"1ms\"", "\"1h\"", 1);
    let topology = agent_reach::Topology::parse(&slow_probes, world.path("agents.toml")).unwrap();
    let runtime = agent_reach::Runtime::builder(topology)
        .model("default", tracking())
        .start()
        .await
        .unwrap();
    for _ in 0..8 {
        let outcome = runtime.run(Request::new("Hi")).await.unwrap();
        assert_ends(&outcome, Status::Escalated, "tool_failed");
    }
    assert_eq!(world.server.sent("track").len(), 10);
}

#[tokio::test]
async fn nested_workers_spend_the_runs_budget_and_are_priced() {
    let world = World::new().await;
    world
        .server
        .on("track", |sent| async move { reply(200, json!(sent.turn)) });
    let head = r#"
        max_run_tokens = 5000

        [models.default]
        provider = "custom"
        price = { input = 2.0, output = 10.0 }
    "#;
    let spend = |reply: ModelReply| vec![reply.with_usage(1000, 100)];
    let model = scripts([
        (
            "coordinator",
            spend(ModelReply::call("a", json!({"task": "Go"}))),
        ),
        ("a", spend(call("track", "A-1"))),
    ]);
    let source = [
        head,
        PLANNER,
        &worker("a", &["track"], ""),
        &tool("track", "read", ""),
    ]
    .concat();
    let outcome = world.run(&source, &model, "Hi").await;
    assert_ends(&outcome, Status::Incomplete, "token_budget");
    assert_eq!(outcome.usage.tokens(), 5500);
    assert_eq!(model.requests().len(), 5);
    assert!((outcome.usage.cost.unwrap() - 0.015).abs() < 1e-9);
}

#[tokio::test]
async fn a_panicking_read_is_retried_and_a_panicking_write_is_unknown() {
    for (permission, ends, tries) in [
        (Permission::Read, Status::Done, 2),
        (Permission::Write, Status::Waiting, 1),
    ] {
        let calls = std::sync::Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        let track = Tool::new(
            "track",
            "",
            permission,
            move |_: serde_json::Map<String, Value>, _| {
                let first = counted.fetch_add(1, SeqCst) == 0;
                async move {
                    if first {
                        panic!("a bug in the tool")
                    } else {
                        Ok("fine")
                    }
                }
            },
        );
        let world = World::new().await;
        let topology = worker("desk", &["track"], "")
            + &format!("[tools.track]\npermission = \"{permission}\"");
        let runtime = world
            .builder(&topology, &tracking())
            .tool(track)
            .start()
            .await
            .unwrap();
        assert_eq!(runtime.run(Request::new("Hi")).await.unwrap().status, ends);
        assert_eq!(calls.load(SeqCst), tries);
    }
}

#[tokio::test]
async fn a_panicking_worker_is_restarted_from_the_journal_and_harms_no_other() {
    let world = World::new().await;
    let panics = AtomicUsize::new(0);
    let model =
        ScriptedModel::from_fn(
            move |request| match (asker(request), results(request).len()) {
                ("flaky", 0) => Ok(call("refund", "A-1")),
                ("flaky", _) if panics.fetch_add(1, SeqCst) < 2 => panic!("a passing bug"),
                ("doomed", _) => panic!("a lasting bug"),
                (name, _) => Ok(say(&format!("{name} is done."))),
            },
        );
    let names = ["flaky", "doomed", "sound"];
    let topology = names
        .map(|name| {
            format!("[[coordinator.pipeline]]\nworker = \"{name}\"\n")
                + &worker(name, &["refund"], "")
        })
        .concat();
    let outcome = world
        .run(&(topology + &tool("refund", "write", "")), &model, "Hi")
        .await;
    assert_ends(&outcome, Status::Failed, "panicked");
    assert_has(
        outcome.answer.unwrap(),
        &["flaky is done.", "sound is done."],
    );
    assert_eq!(world.server.sent("refund").len(), 1);
    assert_eq!(requests_of(&model, "doomed").len(), 4);
    assert_eq!(requests_of(&model, "sound").len(), 1);
}

#[tokio::test]
async fn a_model_that_stays_down_gives_way_to_its_fallback_but_a_fatal_error_does_not() {
    let models = r#"
        [models.default]
        provider = "custom"
        fallback = ["spare"]

        [models.spare]
        provider = "custom"
    "#;
    let world = World::new().await;
    for (error, ends, tries) in [
        (ModelError::retryable("down"), Status::Done, 4),
        (ModelError::fatal("no money"), Status::Failed, 1),
    ] {
        let down = ScriptedModel::from_fn(move |_| Err(error.clone()));
        let runtime = world
            .builder(&(models.to_owned() + &worker("desk", &[], "")), &down)
            .model("spare", script([say("Hello.")]))
            .start()
            .await
            .unwrap();
        assert_eq!(runtime.run(Request::new("Hi")).await.unwrap().status, ends);
        assert_eq!(down.requests().len(), tries);
    }
}

#[tokio::test]
async fn a_run_whose_model_failed_is_resumed_by_its_id_without_repeating_a_write() {
    let world = World::new().await;
    let topology = desk("refund", "write", "");
    let failed = world
        .run(
            &topology,
            &ScriptedModel::new([call("refund", "A-1")]),
            "Hi",
        )
        .await;
    assert_ends(&failed, Status::Failed, "model_failed");
    let runtime = world
        .start(&topology, &ScriptedModel::new([say("Refunded.")]))
        .await;
    assert!(runtime.resume_all().await.unwrap().is_empty());
    assert_eq!(
        runtime.resume(&failed.run).await.unwrap().answer.unwrap(),
        "Refunded."
    );
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn the_queue_is_bounded_and_a_queued_run_can_be_cancelled() {
    let world = World::new().await;
    let release = world.server.hold("track");
    let source = format!(
        "max_active_runs = 1\nmax_queued_runs = 1\n{}",
        desk("track", "read", "")
    );
    let runtime = world.start(&source, &tracking()).await;
    let active = runtime.submit(Request::new("One")).await.unwrap();
    world.server.until_sent("track", 1).await;
    let queued = runtime.submit(Request::new("Two")).await.unwrap();
    assert!(matches!(
        runtime.submit(Request::new("Three")).await,
        Err(Error::Overloaded)
    ));
    let outcome = runtime.cancel(queued.id()).await.unwrap();
    assert_ends(&outcome, Status::Cancelled, "cancelled");
    release();
    assert_ends(&active.outcome().await.unwrap(), Status::Done, "");
    assert_eq!(world.server.sent("track").len(), 1);
}
