//! What a run is shown of a shelf that several customers share, or that has grown large.

use agent_reach::{NewCard, Request};
use serde_json::{Value, json};

use crate::support::*;

const BY_TENANT: &str = r#"memory = { scope = "tenant" }"#;
const QUESTION: &str = "How are my parcels shipped?";

fn from_tenant(input: &str) -> Request {
    Request::new(input).context("tenant", "t")
}

#[tokio::test]
async fn the_members_of_a_tenant_do_not_share_memories() {
    let world = World::new().await;
    let model = script([say("Noted.")]);
    // Every text means the same, so a search by meaning finds whatever it is allowed to.
    world.server.on("vectors", |_| async {
        reply(200, json!({"data": [{"embedding": [1.0, 0.0]}]}))
    });
    let source = worker("desk", &[], BY_TENANT)
        + r#"
            [customer]
            keys = ["tenant", "member"]

            [embeddings]
            provider = "openai"
            base_url = "$WORLD/vectors"
            model = "small"
        "#;
    let runtime = world.start(&source, &model).await;
    let first = from_tenant("Ship my parcels by SF Express.").context("member", 42.0);
    run_and_learn(&runtime, first).await;

    for stranger in [
        from_tenant(QUESTION).context("member", 43),
        from_tenant(QUESTION),
    ] {
        run_and_learn(&runtime, stranger).await;
        assert_lacks(last_seen(&model), &["SF Express"]);
    }
    run_and_learn(&runtime, from_tenant("Which one?").context("member", "42")).await;
    assert_has(last_seen(&model), &["SF Express"]);
}

#[tokio::test]
async fn a_run_that_names_only_the_tenant_is_not_shown_a_members_memory() {
    let world = World::new().await;
    let model = script([say("Noted.")]);
    let runtime = world.start(&worker("desk", &[], BY_TENANT), &model).await;
    for request in [
        from_tenant("Ship my parcels by SF Express.").context("customer_id", "c-1"),
        from_tenant("Ship our parcels by DHL.").context("customer_id", Value::Null),
        from_tenant(QUESTION),
    ] {
        run_and_learn(&runtime, request).await;
    }
    assert_has(last_seen(&model), &["DHL"]);
    assert_lacks(last_seen(&model), &["SF Express"]);

    run_and_learn(
        &runtime,
        from_tenant(QUESTION).context("customer_id", "c-1"),
    )
    .await;
    assert_has(last_seen(&model), &["SF Express"]);
    assert_lacks(last_seen(&model), &["DHL"]);
}

#[tokio::test]
async fn the_best_memory_is_recalled_under_ten_thousand_newer_ones() {
    let world = World::new().await;
    let model = script([say("Noted.")]);
    let source = worker("desk", &[], r#"memory = { scope = "customer_id" }"#);
    let runtime = world.start(&source, &model).await;
    run_and_learn(
        &runtime,
        from_customer("c-1", "Ship my parcels by SF Express."),
    )
    .await;
    world
        .in_store(
            "WITH RECURSIVE copies (n) AS (
                 SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 10000
             )
             INSERT INTO memories (shelf, worker, context, marks, run, text, tainted, created_at)
             SELECT shelf, worker, context, marks, run, 'Other.', tainted, created_at
             FROM memories, copies;
             INSERT INTO memory_terms
             SELECT shelf, CASE id % 2 WHEN 0 THEN 'ship' ELSE 'parcel' END, id
             FROM memories WHERE text = 'Other.'",
        )
        .await;
    run_and_learn(&runtime, from_customer("c-1", QUESTION)).await;
    assert_has(last_seen(&model), &["SF Express"]);
}

#[tokio::test]
async fn the_best_card_is_recalled_under_many_newer_ones() {
    let world = World::new().await;
    let model = script([say("Noted.")]);
    let runtime = world.start(&worker("desk", &[], ""), &model).await;
    let card = |scene: &str, rule: &str| {
        let mut card = NewCard::new(scene, rule, "-");
        card.worker = Some("desk".into());
        card
    };
    let mut cards = vec![card("shipped parcels", "Use SF Express.")];
    for number in 0..120 {
        let scene = ["shipped", "parcels"][number % 2];
        cards.push(card(scene, &format!("a{number} b{number} c{number}")));
    }
    runtime.journal().add_cards(cards).await.unwrap();
    run_and_learn(&runtime, Request::new(QUESTION)).await;
    assert_has(last_seen(&model), &["SF Express"]);
}
