//! Tests of several nodes on one PostgreSQL.
//!
//! What a single node does there is tested by the rest of this suite, with `REACH_TEST_STORE`.

use agent_reach::{Decision, Request, Status};
use serde_json::json;

use crate::support::node::*;
use crate::support::postgres::*;
use crate::support::*;

/// A world on PostgreSQL whose model looks an order up and refunds it. The variable `STORE` gives a
/// node another way to the store.
async fn cluster(source: &str) -> World {
    let world = World::on_postgres().await;
    let url = world.store.as_ref().unwrap();
    world.topology(&format!(
        "[store]\nurl = \"${{STORE:-{url}}}\"\nlease = \"2s\"\n{KEYS}{source}"
    ));
    world.serve_scripts([(
        "desk",
        vec![call("look", "A-1"), call("refund", "A-1"), say("Refunded.")],
    )]);
    world
}

/// A topology with `look` and `refund`. The permission and the further keys are those of `refund`.
fn looks_and_refunds(permission: &str, more: &str) -> String {
    worker("desk", &["look", "refund"], "")
        + &tool("look", "read", "timeout = \"2m\"")
        + &tool("refund", permission, more)
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_nodes_start_together_over_tls_and_each_acts_on_the_others_runs() {
    let world = cluster(&looks_and_refunds("approval", "")).await;
    let url = format!("{}&sslmode=verify-full", world.store.as_ref().unwrap());
    assert_has(
        text_of(
            world
                .try_serve("agents.toml", &[("STORE", &url)])
                .await
                .err(),
        ),
        &["cannot open the store"],
    );
    let url = format!("{url}&sslrootcert={}", service("CA"));
    let nodes =
        futures::future::join_all((0..4).map(async |_| world.serve_with(&[("STORE", &url)]).await))
            .await;

    let run = nodes[0].submit(json!({"input": "Refund A-1."})).await;
    let waiting = nodes[1].events(&run, 0).await.pop().unwrap();
    let (one, other) = tokio::join!(
        nodes[2].approve(&waiting, DESK),
        nodes[3].approve(&waiting, DESK)
    );
    assert_eq!(one.0.min(other.0), 200);
    assert_eq!(one.0.max(other.0), 409);
    assert_eq!(world.server.sent("refund").len(), 1);

    let _held = world.server.hold("look");
    let run = nodes[0].submit(json!({"input": "Refund A-1."})).await;
    world.server.until_sent("look", 2).await;
    assert_eq!(
        nodes[1]
            .post(&format!("/v1/runs/{run}/cancel"), SHOP, json!({}))
            .await
            .1["status"],
        "cancelled"
    );
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_conversations_keep_their_order_and_once_holds_across_nodes() {
    let world = cluster(&looks_and_refunds(
        "write",
        "once = { key = \"args.order_id\", within = \"1h\" }",
    ))
    .await;
    let nodes = [world.serve().await, world.serve().await];
    let release = world.server.hold("look");
    let mut runs = Vec::new();
    for turn in 0..4 {
        runs.push(
            nodes[turn % 2]
                .submit(json!({"input": format!("turn-{turn}"), "conversation": "7"}))
                .await,
        );
        runs.push(
            nodes[1 - turn % 2]
                .submit(json!({"input": "Refund A-1."}))
                .await,
        );
    }
    release();
    for run in &runs {
        assert_eq!(nodes[0].settled(run).await["status"], "done");
    }
    assert_eq!(world.server.sent("refund").len(), 1);
    let seen = world
        .server
        .sent("v1")
        .into_iter()
        .map(|sent| sent.text.matches("Customer: turn-").count());
    assert_eq!(
        seen.filter(|turns| *turns > 0).collect::<Vec<_>>(),
        [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4]
    );
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_stopped_nodes_run_goes_on_elsewhere_and_writes_once() {
    for signal in ["KILL", "TERM", "STOP"] {
        let world = cluster(&looks_and_refunds("write", "")).await;
        let first = world.serve().await;
        let second = world.serve().await;
        let release = world.server.hold("look");
        let run = first.submit(json!({"input": "Refund A-1."})).await;
        world.server.until_sent("look", 1).await;
        first.signal(signal);
        world.server.until_sent("look", 2).await;
        release();
        assert_eq!(second.settled(&run).await["status"], "done");
        if signal == "STOP" {
            let journal = second.events(&run, 0).await;
            first.signal("CONT");
            first.log.nth(0, "no longer owns the run").await.unwrap();
            assert_eq!(first.events(&run, 0).await, journal);
        }
        assert_eq!(world.server.sent("refund").len(), 1, "{signal}");
    }
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_write_that_outlasts_the_lease_is_not_started_again() {
    let world = cluster(&looks_and_refunds(
        "write",
        "idempotent = true\ntimeout = \"2m\"",
    ))
    .await;
    let first = world.serve().await;
    let second = world.serve().await;
    let release = world.server.hold("refund");
    let run = first.submit(json!({"input": "Refund A-1."})).await;
    world.server.until_sent("refund", 1).await;
    let two_leases = "SELECT pg_sleep_until(max(expires_at) + interval '2s') FROM owners";
    sqlx::raw_sql(two_leases)
        .execute(&mut connect(world.store.as_ref().unwrap()).await)
        .await
        .unwrap();
    release();
    assert_eq!(second.settled(&run).await["status"], "done");
    assert_eq!(world.server.sent("refund").len(), 1);
    assert_eq!(world.events(&run, "run_started").await.len(), 1);
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_node_takes_only_runs_that_its_topology_can_serve() {
    let world = cluster(&looks_and_refunds("write", "")).await;
    let source = std::fs::read_to_string(world.path("agents.toml")).unwrap();
    world.write(
        "other.toml",
        source.replace("[workers.desk]", "[workers.till]"),
    );
    let mut first = world.serve().await;
    let release = world.server.hold("look");
    let run = first.submit(json!({"input": "Refund A-1."})).await;
    world.server.until_sent("look", 1).await;
    first.signal("TERM");
    first.child.wait().await.unwrap();
    release();
    assert_eq!(
        world
            .reach(&["resume", "-c", "other.toml", "--json"])
            .await
            .out,
        ""
    );
    assert_has(
        world.reach(&["resume", "-c", "other.toml", &run]).await.err,
        &["has all of `desk"],
    );
    assert_eq!(world.serve().await.settled(&run).await["status"], "done");
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_node_without_its_database_sends_no_write_and_recovers() {
    let world = cluster(&looks_and_refunds("write", "")).await;
    let line = Line::to(world.store.as_ref().unwrap()).await;
    let node = world.serve_with(&[("STORE", &line.url)]).await;
    let release = world.server.hold("look");
    let run = node.submit(json!({"input": "Refund A-1."})).await;
    world.server.until_sent("look", 1).await;
    line.is_cut.send_replace(true);
    release();
    until(async || (node.get("/healthz", "").await.0 == 503).then_some(())).await;
    assert_eq!(
        node.post("/v1/runs", SHOP, json!({"input": "Hi"})).await.0,
        503
    );
    assert!(world.server.sent("refund").is_empty());

    line.is_cut.send_replace(false);
    until(async || (node.get("/healthz", "").await.0 == 200).then_some(())).await;
    assert_eq!(node.settled(&run).await["status"], "done");
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_store_moves_to_postgres_whole() {
    let world = World::on_sqlite().await;
    let url = fresh_store().await;
    let card = r#"
        [[cards]]
        scene = "refunds"
        rule = "Refund in full."
        counterexample = "It is used."
    "#;
    let policy = "approve_when = \"has(context.large)\"";
    let source = worker("desk", &["refund"], "memory = { scope = \"customer_id\" }")
        + &tool("refund", "write", policy)
        + card;
    let model = script([call("refund", "A-1"), say("Refunded.")]);
    let runtime = world.start(&source, &model).await;
    run_and_learn(&runtime, from_customer("c-1", "Refund the kettle 壶.")).await;
    let waiting = run_and_learn(&runtime, Request::new("Refund A-1.").context("large", true)).await;
    let everything = async |journal: agent_reach::Journal| {
        text_of((
            journal.runs(Default::default()).await.unwrap(),
            journal.trace(&waiting.run).await.unwrap(),
            journal.inbox(Default::default()).await.unwrap(),
            journal.audit(Default::default()).await.unwrap(),
            journal.memories(Default::default()).await.unwrap(),
            journal.cards(Default::default()).await.unwrap(),
            journal.stats(Default::default()).await.unwrap(),
        ))
    };
    let before = everything(runtime.journal()).await;
    assert_has(
        world.reach(&["migrate", "--to", &url]).await.err,
        &["another process"],
    );
    runtime.shutdown().await;
    assert_eq!(world.reach(&["migrate", "--to", &url]).await.code, Some(0));
    assert_has(world.reach(&["resume"]).await.err, &["moved to PostgreSQL"]);

    let runtime = world
        .start(&format!("[store]\nurl = \"{url}\"\n{source}"), &model)
        .await;
    assert_eq!(everything(runtime.journal()).await, before);
    let outcome = runtime
        .decide(&waiting.pending[0].id, Decision::approve())
        .await
        .unwrap();
    assert_ends(&outcome, Status::Done, "");
    run_and_learn(&runtime, from_customer("c-1", "About my kettle")).await;
    assert_has(last_seen(&model), &["Refund the kettle 壶."]);
}
