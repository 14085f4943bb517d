//! The life of a server: reloading, stopping, starting again.

use serde_json::json;

use crate::support::node::*;
use crate::support::*;

/// A server whose one worker refunds A-1 and says so.
async fn refunding(world: &World, permission: &str) -> Node {
    world.topology(&format!("{KEYS}{}", desk("refund", permission, "")));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    world.serve().await
}

#[tokio::test]
async fn a_reload_takes_a_sound_topology_and_lets_runs_finish_under_the_old() {
    let world = World::new().await;
    let node = refunding(&world, "write").await;
    let release = world.server.hold("refund");
    let under_way = node.submit(json!({"input": "Refund A-1."})).await;
    world.server.until_sent("refund", 1).await;

    world.write("agents.toml", "[workers");
    node.signal("HUP");
    node.log.nth(0, "the old topology stays").await.unwrap();
    assert_eq!(
        node.get("/v1/topology", DESK).await.1["workers"][0]["tools"][0]["permission"],
        "write"
    );

    world.topology(&format!("{KEYS}{}", desk("refund", "approval", "")));
    node.signal("HUP");
    node.announcement(1).await;
    assert_eq!(
        node.run(json!({"input": "Refund A-1."})).await["status"],
        "waiting"
    );
    release();
    assert_eq!(node.settled(&under_way).await["status"], "done");
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn an_event_stream_outlasts_the_death_of_its_runs_owner() {
    let world = World::on_sqlite().await;
    let mut owner = refunding(&world, "write").await;
    let _held = world.server.hold("refund");
    let other = world.serve().await;
    let run = owner.submit(json!({"input": "Refund A-1."})).await;
    world.server.until_sent("refund", 1).await;
    let (events, _) = tokio::join!(other.events(&run, 0), owner.child.kill());
    assert_eq!(events.last().unwrap()["reason"], "unknown_outcome");
}

#[tokio::test]
async fn sigterm_lets_a_run_under_way_end() {
    let world = World::on_sqlite().await;
    let mut node = refunding(&world, "write").await;
    let release = world.server.hold("refund");
    let stop = async {
        world.server.until_sent("refund", 1).await;
        node.signal("TERM");
        until(async || match node.get("/healthz", "").await {
            (200, _) => None,
            (status, _) => Some(status),
        })
        .await;
        release();
    };
    let (outcome, ()) = tokio::join!(node.run(json!({"input": "Refund A-1."})), stop);
    assert_eq!(outcome["answer"], "Refunded.");
    assert!(node.child.wait().await.unwrap().success());
}

#[tokio::test]
async fn after_a_crash_it_carries_runs_on_by_itself_and_repeats_no_write() {
    let world = World::on_sqlite().await;
    let mut node = refunding(&world, "write").await;
    let _held = world.server.hold("refund");
    let run = node.submit(json!({"input": "Refund A-1."})).await;
    world.server.until_sent("refund", 1).await;
    node.child.kill().await.unwrap();

    let node = world.serve().await;
    let item = &node.settled(&run).await["pending"][0];
    assert_eq!(item["kind"], "unknown_outcome");
    let path = format!("/v1/inbox/{}/resolve", item["id"].as_str().unwrap());
    assert_eq!(
        node.post(&path, DESK, json!({"as": "happened"})).await.1["status"],
        "done"
    );
    assert_eq!(world.server.sent("refund").len(), 1);
}
