//! Tests that whatever the gate doubts, or cannot evaluate, comes before whoever can act on it.

use agent_reach::{Approver, Decision, Request, Status};
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

const GROUNDED: &str = "grounded = ['order_id']\n";

#[tokio::test]
async fn what_the_customer_typed_is_grounded_in_any_case_width_or_accent() {
    for (typed, proposed, is_sent) in [
        ("i am ingrid", "Ingrid", true),
        ("JOSE here", "José", true),
        ("订单ａ－１００１", "A-1001", true),
        ("я ИВАН", "Иван", true),
        ("ann@shop.example", "Ann@Shop.example", true),
        ("i am ingrid", "Ingri", false),
        ("ann@shop.example", "ann@shöp.example", false),
        ("https://s.example/ab", "https://s.example/AB", false),
    ] {
        let world = World::new().await;
        let model = script([call("find", proposed), say("Finished.")]);
        world
            .run(&desk("find", "write", GROUNDED), &model, typed)
            .await;
        assert_eq!(world.server.sent("find").len() == 1, is_sent, "{proposed}");
    }
}

#[tokio::test]
async fn a_doubtful_read_goes_back_to_the_model_and_waits_for_nobody() {
    let world = World::new().await;
    let model = script([call("find", "1001"), call("find", "A-1001"), say("Found.")]);
    let source = desk("find", "read", GROUNDED);
    let outcome = world.run(&source, &model, "Where is A-1001?").await;
    assert_ends(&outcome, Status::Done, "");
    assert_has(&last_results(&model)[0], &["order_id", "ask the customer"]);
    assert_eq!(world.server.bodies("find"), [json!({"order_id": "A-1001"})]);
}

#[tokio::test]
async fn the_customers_yes_does_not_settle_a_doubt() {
    for (keys, doubt) in [
        ("grounded = ['order_id']\nconfirm_when = 'true'", "order_id"),
        (
            "grounded = ['order_id']\napprove_when = 'true'\napprover = 'customer'",
            "order_id",
        ),
        (
            "approve_when = 'args.amount > 1'\napprover = 'customer'",
            "amount",
        ),
    ] {
        let world = World::new().await;
        let model = script([call("refund", "1001"), say("Finished.")]);
        let runtime = world.start(&desk("refund", "write", keys), &model).await;
        for text in ["Refund A-1001", "yes"] {
            runtime
                .run(Request::new(text).conversation("7"))
                .await
                .unwrap();
        }
        assert!(world.server.sent("refund").is_empty(), "{keys}");
        let inbox = runtime.journal().inbox(Default::default()).await.unwrap();
        assert_eq!(inbox[0].approver, Approver::Operator);
        assert_has(&inbox[0].why, &[doubt]);

        let approval = Decision::approve().by("ann");
        runtime.decide(&inbox[0].id, approval).await.unwrap();
        assert_eq!(world.server.sent("refund").len(), 1);
    }
}

#[tokio::test]
async fn a_bind_that_fails_names_its_tool_key_and_cause_but_no_value() {
    for (rule, cause) in [
        ("context.account.iban", "iban"),
        ("context.account.pin + 1", "bind.payee"),
        ("null", "gives null"),
    ] {
        let world = World::new().await;
        let model = script([call("refund", "A-1"), say("Finished.")]);
        let source = desk("refund", "write", &format!("bind.payee = '{rule}'"));
        let request = Request::new("A-1").context("account", json!({"pin": "PRIVATE"}));
        world
            .start(&source, &model)
            .await
            .run(request)
            .await
            .unwrap();
        let told = &last_results(&model)[0];
        assert_has(told, &["`refund`", "`bind.payee`", cause]);
        assert_lacks(told, &["PRIVATE"]);
    }
}

#[tokio::test]
async fn a_confirm_that_fails_names_its_tool_key_and_cause() {
    let world = World::new().await;
    let keys = "confirm_when = 'true'\nconfirm = 'Refund {{ args.note.text }}?'";
    world.topology(&format!("{KEYS}{}", desk("refund", "write", keys)));
    world.serve_scripts([("desk", vec![call("refund", "A-1")])]);
    let node = world.serve().await;
    node.run(json!({"input": "A-1", "conversation": "7"})).await;
    let line = node.log.nth(0, "a template has failed").await.unwrap();
    assert_eq!(line["key"], "tools.refund.confirm");
    assert_has(line["cause"].as_str().unwrap(), &["args.note"]);
}
