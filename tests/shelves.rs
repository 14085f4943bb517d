//! Whose memories a run is shown when several customers share the value of their scope.

use agent_reach::Request;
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
