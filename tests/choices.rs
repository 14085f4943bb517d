//! Tests of `choices`: a model is told the values that it may pick, and is held to them.

use agent_reach::{Decision, Request, Status};
use serde_json::json;

use crate::support::*;

const OWN_ORDERS: &str = "choices = { order_id = 'context.orders' }";

/// The keys of a worker that answers with a list of wishes, each for an order.
const WISHES: &str = r#"
    output.type = "array"
    output.items = { type = "object", properties = { order_id = { type = "string" } } }
"#;

fn with_orders() -> Request {
    Request::new("Refund B-9").context("orders", json!(["A-1", "A-2"]))
}

#[tokio::test]
async fn a_tools_choices_are_offered_and_enforced() {
    let world = World::new().await;
    let model = script([call("refund", "B-9"), call("refund", "A-2"), say("Done.")]);
    let topology = desk("refund", "write", OWN_ORDERS);
    let runtime = world.start(&topology, &model).await;
    runtime.run(with_orders()).await.unwrap();

    assert_eq!(world.server.bodies("refund"), [json!({"order_id": "A-2"})]);
    assert_has(&last_results(&model)[0], &[r#"one of ["A-1","A-2"]"#]);
    let request = &model.requests()[0];
    let property = &request.tools[0].parameters["properties"]["order_id"];
    assert_eq!(property["enum"], json!(["A-1", "A-2"]));
    assert_lacks(text_of(request.before_choices.as_ref().unwrap()), &["A-2"]);
}

#[tokio::test]
async fn an_outputs_choices_are_offered_and_enforced_at_any_depth() {
    let world = World::new().await;
    let right = r#"[{"order_id":"A-2"}]"#;
    let model = script([say(r#"[{"order_id":"B-9"}]"#), say(right)]);
    let topology = worker("desk", &[], &format!("{WISHES}{OWN_ORDERS}"));
    let runtime = world.start(&topology, &model).await;
    let outcome = runtime.run(with_orders()).await.unwrap();

    assert_eq!(outcome.answer.as_deref(), Some(right));
    let request = &model.requests()[0];
    let property = &request.output.as_ref().unwrap()["items"]["properties"]["order_id"];
    assert_eq!(property["enum"], json!(["A-1", "A-2"]));
    assert_has(&request.instructions, &[r#""enum":["A-1","A-2"]"#]);
    assert_lacks(text_of(request.before_choices.as_ref().unwrap()), &["A-2"]);
}

#[tokio::test]
async fn choices_that_are_unknown_or_empty_let_nothing_through() {
    for orders in [None, Some(json!([])), Some(json!("A-1"))] {
        let world = World::new().await;
        let mut request = Request::new("Refund A-1");
        if let Some(orders) = orders {
            request = request.context("orders", orders);
        }
        let model = script([call("refund", "A-1"), say("Done.")]);
        let topology = desk("refund", "write", OWN_ORDERS);
        let runtime = world.start(&topology, &model).await;
        runtime.run(request).await.unwrap();
        assert!(world.server.sent("refund").is_empty());
    }

    let world = World::new().await;
    let topology = worker("desk", &[], &format!("{WISHES}{OWN_ORDERS}"));
    let model = script([say(r#"[{"order_id":"A-1"}]"#)]);
    let outcome = world.run(&topology, &model, "Refund A-1").await;
    assert_ends(&outcome, Status::Failed, "rule_failed");
}

#[tokio::test]
async fn an_approver_cannot_edit_a_draft_to_a_value_outside_the_choices() {
    let world = World::new().await;
    let model = script([call("refund", "A-1"), say("Done.")]);
    let topology = desk("refund", "approval", OWN_ORDERS);
    let runtime = world.start(&topology, &model).await;
    let waiting = runtime.run(with_orders()).await.unwrap();

    let edit = Decision::approve_with(json!({"order_id": "B-9"}));
    let refusal = runtime.decide(&waiting.pending[0].id, edit).await;
    assert_has(refusal.unwrap_err().to_string(), &["must be one of"]);
    assert!(world.server.sent("refund").is_empty());
}
