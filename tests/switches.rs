//! Tests of the switch that holds every write, or one tool's.

use agent_reach::{Decision, Status};
use serde_json::json;

use crate::caps::{decide, refund, refunding, sent};
use crate::support::node::*;
use crate::support::*;

#[tokio::test]
async fn a_hold_from_the_command_line_stops_a_run_that_is_under_way_in_a_server() {
    let world = World::new().await;
    let source = worker("desk", &["look", "refund"], "")
        + &tool("look", "read", "")
        + &tool("refund", "write", "");
    world.topology(&format!("{KEYS}{source}"));
    let script = vec![call("look", "A-1"), call("refund", "A-1"), say("Done.")];
    world.serve_scripts([("desk", script)]);
    let node = world.serve().await;
    let answer_the_read = world.server.hold("look");
    let run = node.submit(json!({"input": "Refund A-1"})).await;
    world.server.until_sent("look", 1).await;

    let hold = world
        .reach(&["hold", "--by", "ana", "--reason", "prices are wrong"])
        .await;
    assert_has(hold.out, &["ana holds every write (prices are wrong)"]);
    answer_the_read();
    let held = node.settled(&run).await;
    assert_eq!(
        held["pending"][0]["why"],
        "ana holds every write (prices are wrong)"
    );
    assert_eq!(
        node.get("/v1/switches", DESK).await.1["items"][0],
        held["pending"][0]["switch"]
    );

    // Reads go on. A release sends nothing by itself, and lets new writes through.
    assert_eq!(
        node.run(json!({"input": "Again"})).await["status"],
        "waiting"
    );
    assert_refused(
        node.post("/v1/switches/release", SHOP, json!({})).await,
        403,
        "forbidden",
    );
    let (_, still_on) = node.post("/v1/switches/release", DESK, json!({})).await;
    assert_eq!(still_on["items"], json!([]));
    assert_eq!(
        node.run(json!({"input": "Once more"})).await["status"],
        "done"
    );
    assert_eq!(world.server.sent("look").len(), 3);
    assert_eq!(world.server.sent("refund").len(), 1);
    assert_eq!(node.approve(&held, DESK).await.1["status"], "done");
}

#[tokio::test]
async fn one_tools_switch_holds_no_other_and_a_wrong_name_is_refused() {
    let world = World::new().await;
    let source =
        desk("refund", "write", "") + &tool("note", "write", "") + &tool("look", "read", "");
    let runtime = world.start(&source, &refunding()).await;
    world.reach(&["hold", "note"]).await;
    assert_eq!(refund(&runtime, "c-1", 1).await.status, Status::Done);
    world.reach(&["hold", "refund"]).await;
    assert_eq!(refund(&runtime, "c-1", 2).await.status, Status::Waiting);

    // What is still on is shown after a release.
    assert_has(world.reach(&["release"]).await.out, &["`note`", "`refund`"]);
    for name in ["refnud", "look"] {
        let refused = world.reach(&["hold", name]).await;
        assert_eq!(refused.code, Some(2));
        assert_has(refused.err, &["writes;", "`refund`"]);
    }
}

#[tokio::test]
async fn only_an_operator_who_was_shown_the_switch_can_send_a_write_past_it() {
    let world = World::new().await;
    let runtime = world
        .start(&desk("refund", "approval", ""), &refunding())
        .await;
    let before = refund(&runtime, "c-1", 1).await;
    runtime
        .journal()
        .switches()
        .hold(None, "ana", None)
        .await
        .unwrap();
    let again = decide(&runtime, &before, Decision::approve()).await;
    assert_eq!(again.pending[0].why, "ana holds every write");
    assert!(sent(&world).is_empty());

    let during = refund(&runtime, "c-1", 2).await;
    for waiting in [again, during] {
        decide(&runtime, &waiting, Decision::approve()).await;
    }
    assert_eq!(sent(&world), [1.0, 2.0]);
}

#[tokio::test]
async fn a_replay_takes_the_switch_for_no_change_of_policy() {
    let world = World::new().await;
    let cap = r#"caps = [{ name = "hour", most = 5, within = "1h" }]"#;
    let source = desk("refund", "write", cap);
    let runtime = world.start(&source, &refunding()).await;
    let journal = runtime.journal();
    journal.switches().hold(None, "ana", None).await.unwrap();
    assert_eq!(refund(&runtime, "c-1", 1).await.status, Status::Waiting);

    let same = journal.replay_against(runtime.topology(), None).await;
    assert_eq!(same.unwrap().divergences, []);
}

#[tokio::test]
async fn a_retry_is_held_too_and_one_that_may_have_been_applied_goes_to_a_person() {
    for (status, reason) in [(429, "approval"), (500, "unknown_outcome")] {
        let world = World::new().await;
        let source = desk("refund", "write", "idempotent = true");
        let runtime = world.start(&source, &refunding()).await;
        let switches = runtime.journal().switches();
        world.server.on("refund", move |_| {
            let switches = switches.clone();
            async move {
                switches.hold(None, "ana", None).await.unwrap();
                reply(status, json!({}))
            }
        });
        let outcome = refund(&runtime, "c-1", 1).await;
        assert_ends(&outcome, Status::Waiting, reason);
        assert_has(&outcome.pending[0].why, &["ana holds every write"]);
        assert_eq!(sent(&world), [1.0]);
    }
}
