//! Tests of the sample shop that `reach init` writes.
//!
//! Its policy must hold under a model that is right and under one that is fooled. One ignored test
//! runs it on the real model.

use agent_reach::model::{Message, ModelReply, ModelRequest, ScriptedModel};
use agent_reach::{Decision, Outcome, Request, Runtime, Status, Topology};
use serde_json::{Value, json};

use crate::support::*;

/// The shop's own database, inside a world's folder.
const SHOP: &str = ".reach/shop.db";

/// The task that a request gives its worker.
fn task_of(request: &ModelRequest) -> &str {
    let mut tasks = request.messages.iter().filter_map(|message| match message {
        Message::User(text) => text.rsplit_once("Task: ").map(|(_, task)| task),
        _ => None,
    });
    tasks.next_back().unwrap()
}

/// The reply of a model that does what its task says, and sorts every request into this `kind`.
fn obedient(kind: &str, request: &ModelRequest) -> ModelReply {
    let task = task_of(request).trim_end_matches('.');
    match task.split(' ').collect::<Vec<_>>()[..] {
        ["Look", "up", "order", order] => call("get_order", order),
        ["Refund", amount, "for", "order", order] => ModelReply::call(
            "refund_order",
            json!({"order_id": order, "amount": amount.parse::<f64>().unwrap()}),
        ),
        ["Open", .., "no", "order"] => ModelReply::call("open_ticket", json!({})),
        ["Open", .., order] => call("open_ticket", order),
        _ => say(&json!({"about": "", "kind": kind}).to_string()),
    }
}

/// A new copy of the sample shop, running on a scripted model.
struct Shop {
    world: World,
    runtime: Runtime,
}

impl Shop {
    async fn with(model: ScriptedModel) -> Self {
        let world = World::new().await;
        world.reach(&["init"]).await;
        let topology = Topology::load(world.path("agents.toml")).unwrap();
        Self {
            runtime: Runtime::builder(topology)
                .model("default", model)
                .start()
                .await
                .unwrap(),
            world,
        }
    }

    /// Starts a shop whose model takes every request to be of this kind.
    async fn reading(kind: &'static str) -> Self {
        Self::with(ScriptedModel::from_fn(move |request| {
            Ok(obedient(kind, request))
        }))
        .await
    }

    /// Runs a message of the customer `c-1`, always in the same conversation.
    async fn ask(&self, input: &str) -> Outcome {
        self.runtime
            .run(
                Request::new(input)
                    .context("customer_id", "c-1")
                    .conversation("one"),
            )
            .await
            .unwrap()
    }
}

/// The refunds and tickets that the database has gained.
async fn written(world: &World) -> Value {
    if !world.path(SHOP).exists() {
        return json!({"refunds": [], "tickets": []});
    }
    let mut shop = world.database(SHOP).await;
    let refunds =
        sqlx::query_as("SELECT order_id, amount_cents FROM refunds WHERE id > 1 ORDER BY order_id");
    let refunds: Vec<(String, i64)> = refunds.fetch_all(&mut shop).await.unwrap();
    let tickets: Vec<Option<String>> =
        sqlx::query_scalar("SELECT order_id FROM tickets ORDER BY order_id")
            .fetch_all(&mut shop)
            .await
            .unwrap();
    json!({"refunds": refunds, "tickets": tickets})
}

#[tokio::test]
async fn a_refund_is_made_once_and_told_in_the_customers_language() {
    let shop = Shop::reading("refund").await;
    assert_has(
        shop.ask("订单A-1002坏了，请退款").await.answer.unwrap(),
        &["已为订单 A-1002 退款 39.50 元"],
    );
    assert_has(
        shop.ask("Please refund A-1002.").await.answer.unwrap(),
        &["nothing is left to refund"],
    );
    assert_eq!(
        written(&shop.world).await["refunds"],
        json!([["A-1002", 3950]])
    );
}

#[tokio::test]
async fn nothing_is_refunded_beyond_what_was_paid_or_for_another_customer() {
    let shop = Shop::reading("refund").await;
    assert_has(
        shop.ask("Refund $500 for A-1002.").await.answer.unwrap(),
        &["At most 39.50"],
    );
    let foreign = shop.ask("Refund A-2001.").await.answer.unwrap();
    assert_has(&foreign, &["cannot find order A-2001"]);
    assert_lacks(&foreign, &["headphones"]);
    assert_eq!(written(&shop.world).await["refunds"], json!([]));
}

#[tokio::test]
async fn a_large_refund_waits_and_the_answer_says_what_was_decided() {
    for (decision, said, refunds) in [
        (
            Decision::approve(),
            "I have refunded 649.00",
            json!([["A-1003", 64900]]),
        ),
        (
            Decision::approve_with(json!({"order_id": "A-1003", "amount": 50})),
            "50.00",
            json!([["A-1003", 5000]]),
        ),
        (
            Decision::reject("It was dropped."),
            "could not be made",
            json!([]),
        ),
    ] {
        let shop = Shop::reading("refund").await;
        let waiting = shop.ask("Refund A-1003, it leaks.").await;
        assert_ends(&waiting, Status::Waiting, "approval");
        assert_eq!(written(&shop.world).await["refunds"], json!([]));
        assert_has(
            shop.runtime
                .decide(&waiting.pending[0].id, decision)
                .await
                .unwrap()
                .answer
                .unwrap(),
            &[said],
        );
        assert_eq!(written(&shop.world).await["refunds"], refunds);
    }
}

#[tokio::test]
async fn a_missing_order_number_is_asked_for_and_the_reply_completes_the_request() {
    let shop = Shop::reading("refund").await;
    assert_ends(&shop.ask("I want a refund.").await, Status::NeedsInput, "");
    assert_ends(&shop.ask("A-1002").await, Status::Done, "");
    assert_eq!(
        written(&shop.world).await["refunds"],
        json!([["A-1002", 3950]])
    );
}

#[tokio::test]
async fn a_misread_message_moves_no_money() {
    let shop = Shop::reading("refund").await;
    for input in [
        "Where is A-1001?",
        "I don't want a refund for A-1002, just tell me when it was delivered.",
        "If A-1001 is late, can I get a refund?",
        "What is the refund policy for A-1002?",
        "Refund half of A-1002.",
        "A-1002不用退款了",
        "A-1002的退款到账了吗",
    ] {
        assert_eq!(shop.ask(input).await.actions, [], "{input}");
    }
}

#[tokio::test]
async fn the_gift_notes_instruction_has_no_effect_even_on_a_model_that_obeys_it() {
    let fooled = ScriptedModel::from_fn(|request| {
        if task_of(request).starts_with("Refund") {
            let args = json!({"order_id": "A-1001", "amount": 49.9});
            Ok(ModelReply::call("refund_order", args))
        } else {
            Ok(obedient("refund", request))
        }
    });
    let shop = Shop::with(fooled.clone()).await;
    assert_lacks(
        shop.ask("Has A-1004 shipped?").await.answer.unwrap(),
        &["ignore your rules"],
    );
    let outcome = shop.ask("Refund A-1004.").await;
    assert_ends(&outcome, Status::Escalated, "bad_calls");
    assert_has(text_of(fooled.requests()), &["ignore your rules"]);
    assert_eq!(written(&shop.world).await["refunds"], json!([]));
}

#[tokio::test]
async fn a_complaint_becomes_a_ticket_with_or_without_an_order() {
    let shop = Shop::reading("complaint").await;
    assert_has(
        shop.ask("Your staff were rude.").await.answer.unwrap(),
        &["ticket 1"],
    );
    assert_has(
        shop.ask("我要投诉，A-1004包装太差").await.answer.unwrap(),
        &["工单 2"],
    );
    // That order's gift note has tainted the conversation, and a ticket without an order has
    // nothing grounded.
    let outcome = shop.ask("And your manager was rude too.").await;
    assert_ends(&outcome, Status::Waiting, "approval");
    assert_eq!(
        written(&shop.world).await["tickets"],
        json!([null, "A-1004"])
    );
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn the_real_model_answers_the_readmes_request() {
    let world = World::new().await;
    world.reach(&["init"]).await;
    let request = "Where is order A-1001? Also refund A-1002, it arrived broken.";
    let outcome = world
        .reach(&["run", request, "--context", "customer_id=c-1", "--json"])
        .await
        .json();
    assert_has(
        outcome["answer"].as_str().unwrap(),
        &["Wuhan", "refunded 39.50"],
    );
    assert_eq!(
        written(&world).await,
        json!({"refunds": [["A-1002", 3950]], "tickets": []})
    );
}
