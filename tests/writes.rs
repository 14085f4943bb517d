//! Tests that a write is never silently repeated, and never silently lost.

use agent_reach::model::ModelReply;
use agent_reach::{Decision, ItemKind, Request, Status};
use serde_json::json;

use crate::support::*;

/// The key that gives a tool's calls idempotency keys.
const KEYED: &str = "http.idempotency_header = \"Idempotency-Key\"\n";

/// A model that refunds the order A-1, and then answers.
fn refunding() -> agent_reach::model::ScriptedModel {
    script([call("refund", "A-1"), say("Finished.")])
}

/// The idempotency key of each refund that the backend got, oldest first.
fn keys(world: &World) -> Vec<String> {
    world
        .server
        .sent("refund")
        .iter()
        .map(|sent| sent.headers["idempotency-key"].to_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn a_write_with_an_unknown_outcome_waits_for_a_person() {
    for (decision, sends) in [(Decision::happened(), 1), (Decision::not_happened(), 2)] {
        let world = World::new().await;
        world
            .server
            .replies("refund", [(502, json!("bad gateway")), (200, json!({}))]);
        let runtime = world
            .start(&desk("refund", "write", ""), &refunding())
            .await;
        let waiting = runtime.run(Request::new("Hi")).await.unwrap();
        assert_eq!(waiting.status, Status::Waiting);
        assert_eq!(waiting.pending[0].kind, ItemKind::UnknownOutcome);
        assert_eq!(waiting.actions.len(), 0);
        let done = runtime
            .decide(&waiting.pending[0].id, decision)
            .await
            .unwrap();
        assert_eq!(done.status, Status::Done);
        assert_eq!(done.actions.len(), 1);
        assert_eq!(world.server.sent("refund").len(), sends);
    }
}

#[tokio::test]
async fn a_write_that_times_out_is_unknown_and_one_that_provably_failed_is_retried() {
    let world = World::new().await;
    world
        .server
        .replies("refund", [(429, json!({})), (200, json!({}))]);
    assert_eq!(
        world
            .run(&desk("refund", "write", ""), &refunding(), "Hi")
            .await
            .actions
            .len(),
        1
    );
    let _never = world.server.hold("refund");
    let source = desk("refund", "write", "timeout = \"20ms\"");
    let outcome = world.run(&source, &refunding(), "Hi").await;
    assert_ends(&outcome, Status::Waiting, "unknown_outcome");
}

#[tokio::test]
async fn a_keyed_write_is_sent_again_under_its_key_until_that_fails_too() {
    let world = World::new().await;
    world.server.replies(
        "refund",
        [(500, json!({})), (409, json!({})), (200, json!({}))],
    );
    let outcome = world
        .run(&desk("refund", "write", KEYED), &refunding(), "Hi")
        .await;
    assert_ends(&outcome, Status::Done, "");
    world
        .server
        .replies("refund", [(500, json!({})), (422, json!({}))]);
    let outcome = world
        .run(&desk("refund", "write", KEYED), &refunding(), "Hi")
        .await;
    assert_ends(&outcome, Status::Waiting, "unknown_outcome");
    let keys = keys(&world);
    assert!(
        keys.len() == 5 && keys[0] == keys[2] && keys[2] != keys[3] && keys[3] == keys[4],
        "{keys:?}"
    );
}

#[tokio::test]
async fn a_key_older_than_a_day_is_not_trusted() {
    let world = World::on_sqlite().await;
    let _never = world.server.hold("refund");
    world.topology(&desk("refund", "write", KEYED));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Finished.")])]);
    let mut child = world.spawn(&["run", "Hi"]);
    world.server.until_sent("refund", 1).await;
    child.kill().await.unwrap();
    world
        .in_store("UPDATE events SET at = at - 25 * 3600 * 1000")
        .await;
    assert_eq!(
        world.reach(&["resume", "--json"]).await.json()["reason"],
        "unknown_outcome"
    );
    assert_eq!(keys(&world).len(), 1);
}

#[tokio::test]
async fn asking_again_for_a_write_that_worked_sends_nothing() {
    let again = || {
        script([
            ModelReply::call("refund", json!({"order_id": "A-1", "amount": 5})),
            ModelReply::call("refund", json!({"amount": 5.0, "order_id": "A-1"})),
            say("Done."),
        ])
    };
    for (policy, sends) in [("", 1), ("repeatable = true", 2)] {
        let world = World::new().await;
        let model = again();
        world.server.replies("refund", [(200, json!("R-77"))]);
        let outcome = world
            .run(&desk("refund", "write", policy), &model, "Hi")
            .await;
        assert_eq!(world.server.sent("refund").len(), sends);
        assert_eq!(outcome.actions.len(), sends);
        assert_has(&last_results(&model)[1], &["R-77"]);
    }
}

#[tokio::test]
async fn a_retried_or_twin_task_does_not_repeat_a_write() {
    let world = World::new().await;
    let task = || json!({"task": "Refund"});
    let planner = vec![
        ModelReply::call("a", task()).and_call("b", task()),
        ModelReply::call("a", task()),
        say("Done."),
    ];
    let refund = || vec![call("refund", "A-1"), say("Refunded.")];
    let topology = [
        PLANNER,
        &worker("a", &["refund"], ""),
        &worker("b", &["refund"], ""),
        &tool("refund", "write", ""),
    ]
    .concat();
    let outcome = world
        .run(
            &topology,
            &scripts([("coordinator", planner), ("a", refund()), ("b", refund())]),
            "Hi",
        )
        .await;
    assert_eq!(outcome.status, Status::Done);
    assert_eq!(outcome.actions.len(), 1);
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_later_run_joins_a_draft_of_its_conversation_and_ends_with_it() {
    let world = World::new().await;
    let runtime = world
        .start(&desk("refund", "approval", ""), &refunding())
        .await;
    let ask = async || {
        runtime
            .run(Request::new("Refund it").conversation("one"))
            .await
            .unwrap()
    };
    let first = ask().await;
    let second = ask().await;
    assert_eq!(second.status, Status::Waiting);
    assert_eq!(&second.pending[0].id, &first.pending[0].id);
    assert_eq!(
        runtime
            .journal()
            .inbox(Default::default())
            .await
            .unwrap()
            .len(),
        1
    );
    runtime
        .decide(&first.pending[0].id, Decision::approve())
        .await
        .unwrap();
    runtime.idle().await;
    let outcome = runtime.journal().outcome(&second.run).await.unwrap();
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn once_holds_across_runs_and_runtimes_until_its_time_is_up() {
    let world = World::new().await;
    world
        .server
        .replies("refund", [(422, json!("no")), (200, json!("R-77"))]);
    let topology = desk(
        "refund",
        "write",
        "once = { key = \"args.order_id\", within = \"1h\" }",
    );
    let model = refunding();
    assert!(
        world
            .run(&topology, &model, "A failure does not count")
            .await
            .actions
            .is_empty()
    );
    let runtimes = [
        world.start(&topology, &model).await,
        world.start(&topology, &model).await,
    ];
    let outcomes = futures::future::join_all(
        runtimes
            .iter()
            .cycle()
            .take(8)
            .map(|runtime| runtime.run(Request::new("Hi"))),
    )
    .await;
    assert!(
        outcomes
            .iter()
            .all(|outcome| outcome.as_ref().unwrap().status == Status::Done),
        "{outcomes:?}"
    );
    assert_eq!(world.server.sent("refund").len(), 2);
    world
        .in_store("UPDATE events SET at = at - 3600 * 1000")
        .await;
    assert_eq!(
        world
            .run(&topology, &model, "An hour on")
            .await
            .actions
            .len(),
        1
    );
}

#[tokio::test]
async fn a_cancel_drops_reads_but_sees_a_sent_write_through() {
    let world = World::new().await;
    let release = world.server.hold("refund");
    let _never = world.server.hold("track");
    let topology = [
        worker("desk", &["refund", "track"], ""),
        tool("refund", "write", ""),
        tool("track", "read", "timeout = \"1h\""),
    ]
    .concat();
    let runtime = world
        .start(
            &topology,
            &script([call("refund", "A-1").and_call("track", json!({"order_id": "A-1"}))]),
        )
        .await;
    let run = runtime.submit(Request::new("Hi")).await.unwrap();
    world.server.until_sent("refund", 1).await;
    let (cancelled, ()) = tokio::join!(runtime.cancel(run.id()), async {
        let mut events = runtime.journal().events(run.id(), 0);
        while events.next().await.unwrap().unwrap().kind != "run_stopping" {}
        release();
    });
    let cancelled = cancelled.unwrap();
    assert_eq!(cancelled.status, Status::Cancelled);
    assert_eq!(cancelled.actions.len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_lets_a_sent_write_settle_and_leaves_the_run_resumable() {
    use tokio::io::AsyncReadExt;
    for signal in ["-INT", "-TERM"] {
        let world = World::new().await;
        let release = world.server.hold("refund");
        world.topology(&desk("refund", "write", ""));
        world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Finished.")])]);
        let mut child = world.spawn(&["run", "Hi", "--json"]);
        world.server.until_sent("refund", 1).await;
        finish(
            world
                .command("sh")
                .args(["-c", &format!("kill {signal} {}", child.id().unwrap())])
                .spawn()
                .unwrap(),
        )
        .await;
        child.stderr.as_mut().unwrap().read_u8().await.unwrap();
        release();
        let stopped = finish(child).await;
        assert_eq!(stopped.json()["actions"].as_array().unwrap().len(), 1);
        // The reply to the write may let the run finish just before it sees the signal.
        if stopped.code != Some(0) {
            assert_eq!(stopped.code, Some(130));
            assert_eq!(stopped.json()["reason"], json!("interrupted"));
            assert_eq!(
                world.reach(&["resume", "--json"]).await.json()["status"],
                "done"
            );
        }
        assert_eq!(world.server.sent("refund").len(), 1);
    }
}

#[tokio::test]
async fn of_two_processes_that_resume_one_run_only_one_does() {
    let world = World::on_sqlite().await;
    let release = world.server.hold("refund");
    world.topology(&desk("refund", "write", KEYED));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Finished.")])]);
    let mut crashing = world.spawn(&["run", "Hi"]);
    world.server.until_sent("refund", 1).await;
    assert_eq!(
        world.reach(&["resume", "--json"]).await.out,
        "",
        "a live owner keeps its run"
    );
    crashing.kill().await.unwrap();

    let racers = [0, 1].map(|_| Box::pin(finish(world.spawn(&["resume", "--json"]))));
    let (loser, _, mut rest) = futures::future::select_all(racers).await;
    release();
    assert_eq!(loser.out, "");
    assert_eq!(rest.remove(0).await.json()["status"], json!("done"));
    assert_eq!(keys(&world), [keys(&world)[0].as_str(); 2]);
}
