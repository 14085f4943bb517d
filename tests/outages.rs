//! Tests of a store that can be read but not written to.

use serde_json::{Value, json};
use sqlx::Connection;

use crate::support::node::*;
use crate::support::*;

async fn refunding(world: &World) -> Node {
    let refund = desk("refund", "write", "timeout = '2m'");
    world.topology(&format!("{KEYS}{refund}"));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    world.serve().await
}

/// The body of `/healthz`, once it has this status.
async fn health(node: &Node, status: u16) -> Value {
    until(async || {
        let (given, body) = node.get("/healthz", DESK).await;
        (given == status).then_some(body)
    })
    .await
}

#[tokio::test]
async fn a_server_is_not_ready_while_its_store_takes_no_run() {
    let world = World::on_sqlite().await;
    let node = refunding(&world).await;
    health(&node, 200).await;
    let break_disk = "CREATE TRIGGER fail BEFORE INSERT ON events \
                      BEGIN SELECT RAISE(ABORT, 'BROKEN-DISK'); END";
    world.in_store(break_disk).await;
    let refusal = health(&node, 503).await;
    assert_eq!(refusal["error"]["reason"], "store");
    assert_has(refusal.to_string(), &["BROKEN-DISK"]);
    let metrics = node.get("/metrics", DESK).await.1;
    assert_has(metrics.as_str().unwrap(), &["reach_ready 0"]);

    world.in_store("DROP TRIGGER fail").await;
    health(&node, 200).await;
    assert_eq!(node.get("/v1/runs", DESK).await.1["items"], json!([]));
}

#[tokio::test]
async fn a_write_that_is_answered_while_the_store_is_locked_is_recorded_afterwards() {
    let world = World::on_sqlite().await;
    let release = world.server.hold("refund");
    let node = refunding(&world).await;
    let run = node.submit(json!({"input": "A-1"})).await;
    world.server.until_sent("refund", 1).await;

    let mut other_program = world.database(STORE).await;
    let lock = other_program.begin_with("BEGIN IMMEDIATE").await.unwrap();
    release();
    assert_has(health(&node, 503).await.to_string(), &["locked"]);
    node.log
        .nth(0, "the answer to a write is kept")
        .await
        .unwrap();
    lock.rollback().await.unwrap();

    let outcome = node.settled(&run).await;
    assert_eq!(outcome["answer"], "Refunded.", "{outcome}");
    assert_eq!(world.server.sent("refund").len(), 1);
    health(&node, 200).await;
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_write_that_is_answered_while_postgres_is_full_is_recorded_afterwards() {
    let world = World::on_postgres().await;
    let release = world.server.hold("refund");
    let node = refunding(&world).await;
    let run = node.submit(json!({"input": "A-1"})).await;
    world.server.until_sent("refund", 1).await;

    let fill_disk = "
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN RAISE 'NO-SPACE' USING ERRCODE = 'disk_full'; END $$;
        CREATE TRIGGER fail BEFORE INSERT ON events EXECUTE FUNCTION fail()";
    world.in_store(fill_disk).await;
    release();
    assert_has(health(&node, 503).await.to_string(), &["NO-SPACE"]);
    node.log
        .nth(0, "the answer to a write is kept")
        .await
        .unwrap();
    world.in_store("DROP TRIGGER fail ON events").await;

    let outcome = node.settled(&run).await;
    assert_eq!(outcome["answer"], "Refunded.", "{outcome}");
    assert_eq!(world.server.sent("refund").len(), 1);
}
