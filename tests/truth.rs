//! What an answer says of writes agrees with the writes that were made, and no hand-over is lost.

use agent_reach::model::ModelReply;
use agent_reach::{Decision, ItemKind, Request, Status};
use serde_json::json;

use crate::support::*;

const LARGE_SUMS_WAIT: &str = r#"approve_when = "args.amount > 100""#;
const DONE_ONCE_PAID: &str = r#"done_when = "calls.exists(c, c.ok)""#;

fn refund(order: &str, amount: u32) -> ModelReply {
    ModelReply::call("refund", json!({"order_id": order, "amount": amount}))
}

fn two_refunds() -> ModelReply {
    refund("A-1", 5).and_call("refund", json!({"order_id": "A-2", "amount": 500}))
}

fn desk_that_replies(template: &str) -> String {
    let keys = format!("{DONE_ONCE_PAID}\nreply = '''{template}'''");
    worker("desk", &["refund"], &keys) + &tool("refund", "write", LARGE_SUMS_WAIT)
}

/// The answer once the run's only draft has been decided.
async fn answer_after(topology: &str, replies: Vec<ModelReply>, decision: Decision) -> String {
    let world = World::new().await;
    let runtime = world.start(topology, &script(replies)).await;
    let waiting = runtime
        .run(Request::new("Refund A-1 and A-2"))
        .await
        .unwrap();
    let outcome = runtime
        .decide(&waiting.pending[0].id, decision)
        .await
        .unwrap();
    assert_ends(&outcome, Status::Done, "");
    outcome.answer.unwrap()
}

#[tokio::test]
async fn neither_a_model_nor_a_careless_template_reports_a_rejected_refund_as_paid() {
    let by_model = desk("refund", "write", LARGE_SUMS_WAIT);
    let by_template = desk_that_replies("Refunded {{ calls[-1].args.amount }}.");
    for topology in [by_model, by_template] {
        let replies = vec![two_refunds(), say("Refunded 505.")];
        assert_eq!(
            answer_after(&topology, replies, Decision::reject("SECRET")).await,
            "Done: refund (order_id: A-1, amount: 5)\nNot done: refund (order_id: A-2, amount: 500)"
        );
    }
}

#[tokio::test]
async fn a_template_that_reads_ok_is_heard_and_the_rejection_is_still_stated() {
    let topology = desk_that_replies("Paid {{ calls | selectattr('ok') | list | length }}.");
    let answer = answer_after(&topology, vec![two_refunds()], Decision::reject("No.")).await;
    assert_has(answer, &["Paid 1.", "Not done: refund (order_id: A-2"]);
}

#[tokio::test]
async fn a_sum_that_an_operator_lowered_is_reported_as_it_was_paid() {
    let keys = format!("{LARGE_SUMS_WAIT}\nsummary = 'a refund of {{{{ args.amount }}}}'");
    let replies = vec![refund("A-1", 500), say("Refunded 500.")];
    let edit = Decision::approve_with(json!({"order_id": "A-1", "amount": 50}));
    let answer = answer_after(&desk("refund", "write", &keys), replies, edit).await;
    assert_eq!(answer, "Done: a refund of 50");
}

#[tokio::test]
async fn an_edit_that_changes_nothing_leaves_the_answer_as_it_is() {
    let topology = desk("refund", "write", LARGE_SUMS_WAIT);
    let replies = vec![refund("A-1", 500), say("Refunded 500.")];
    let edit = Decision::approve_with(json!({"order_id": "A-1", "amount": 500}));
    assert_eq!(
        answer_after(&topology, replies, edit).await,
        "Refunded 500."
    );
}

#[tokio::test]
async fn after_the_customers_no_the_models_claim_does_not_reach_them() {
    let world = World::new().await;
    let topology = desk("cancel", "approval", r#"approver = "customer""#);
    let model = script([call("cancel", "A-1"), say("Your order is cancelled.")]);
    let runtime = world.start(&topology, &model).await;
    let turn = |text| runtime.run(Request::new(text).conversation("one"));
    turn("取消订单 A-1").await.unwrap();
    let answer = turn("不要").await.unwrap().answer.unwrap();
    assert_eq!(answer, "未办理：cancel (order_id: A-1)");
}

#[tokio::test]
async fn a_planner_cannot_report_a_write_that_a_rule_or_the_shop_refused() {
    for (keys, status) in [(r#"deny_when = "true""#, 200), ("", 422)] {
        let world = World::new().await;
        world.server.replies("refund", [(status, json!({}))]);
        let topology = [
            PLANNER,
            &desk("refund", "write", keys),
            &worker("help", &[], ""),
        ]
        .concat();
        let both = ModelReply::call("desk", json!({"task": "Refund."}))
            .and_call("help", json!({"task": "Hours?"}));
        let model = scripts([
            ("coordinator", vec![both, say("Refunded. We open at nine.")]),
            ("desk", vec![refund("A-1", 5), say("Refunded.")]),
            ("help", vec![say("We open at nine.")]),
        ]);
        let outcome = world
            .run(&topology, &model, "Refund A-1. When do you open?")
            .await;
        assert_ends(&outcome, Status::Done, "");
        assert_eq!(
            outcome.answer.unwrap(),
            "We open at nine.\nNot done: refund (order_id: A-1, amount: 5)"
        );
    }
}

#[tokio::test]
async fn a_slip_that_the_model_corrects_leaves_its_answer_as_it_is() {
    let world = World::new().await;
    let slip = ModelReply::call("refund", json!({"order": "A-1"}));
    let model = script([slip, refund("A-1", 5), say("Refunded 5.")]);
    let outcome = world
        .run(&desk("refund", "write", ""), &model, "Refund A-1")
        .await;
    assert_eq!(outcome.answer.unwrap(), "Refunded 5.");
}

#[tokio::test]
async fn a_refund_of_another_order_does_not_make_up_for_a_slip() {
    let world = World::new().await;
    let slip = ModelReply::call("refund", json!({"order_id": "A-2", "amount": "SECRET"}));
    let model = script([slip, refund("A-1", 5), say("Refunded both.")]);
    let topology = desk("refund", "write", "");
    let outcome = world.run(&topology, &model, "Refund A-1 and A-2").await;
    assert_eq!(
        outcome.answer.unwrap(),
        "Done: refund (order_id: A-1, amount: 5)\nNot done: refund (order_id: A-2)"
    );
}

#[tokio::test]
async fn a_worker_that_pays_and_then_declines_does_not_hide_the_payment() {
    let world = World::new().await;
    let decline = ModelReply::call("reach_decline", json!({"reason": "Not A-2."}));
    let model = script([refund("A-1", 5), decline]);
    let topology = desk("refund", "write", "");
    let outcome = world.run(&topology, &model, "Refund A-1 and A-2").await;
    assert_has(
        outcome.answer.unwrap(),
        &["Not A-2.", "Done: refund (order_id: A-1"],
    );
}

#[tokio::test]
async fn a_refund_that_was_asked_for_twice_and_paid_once_counts_once() {
    let world = World::new().await;
    let topology = desk_that_replies("{{ calls | map(attribute='args.amount') | sum }}");
    let twice = refund("A-1", 5).and_call("refund", json!({"order_id": "A-1", "amount": 5}));
    let outcome = world.run(&topology, &script([twice]), "Refund A-1").await;
    assert_eq!(outcome.answer.unwrap(), "5");
}

#[tokio::test]
async fn a_run_that_is_cancelled_after_it_has_paid_says_so() {
    let world = World::new().await;
    let topology = desk("refund", "write", LARGE_SUMS_WAIT);
    let runtime = world.start(&topology, &script([two_refunds()])).await;
    let waiting = runtime
        .run(Request::new("Refund A-1 and A-2"))
        .await
        .unwrap();
    let cancelled = runtime.cancel(&waiting.run).await.unwrap();
    assert_eq!(cancelled.status, Status::Cancelled);
    let answer = cancelled.answer.unwrap();
    assert_has(
        answer,
        &[
            "Done: refund (order_id: A-1",
            "Not done: refund (order_id: A-2",
            "cancelled",
        ],
    );
}

#[tokio::test]
async fn a_write_that_may_have_been_made_is_said_to_be_neither_done_nor_undone() {
    let doubt = "Could not be confirmed: refund (order_id: A-1, amount: 5)";
    for (status, body) in [(500, json!({})), (200, json!({"success": false}))] {
        let world = World::new().await;
        world.server.replies("refund", [(status, body)]);
        let model = script([refund("A-1", 5), say("Refunded.")]);
        let runtime = world.start(&desk("refund", "write", ""), &model).await;
        let mut outcome = runtime.run(Request::new("Refund A-1")).await.unwrap();
        if outcome.status == Status::Waiting {
            outcome = runtime.cancel(&outcome.run).await.unwrap();
        }
        assert_eq!(outcome.answer.unwrap().lines().next(), Some(doubt));
    }
}

#[tokio::test]
async fn an_escalation_stays_open_when_its_worker_then_does_something_else() {
    let hand_over = ModelReply::call("reach_hand_over", json!({"reason": "A fire."}));
    for trouble in [hand_over, call("track", "A-1")] {
        let world = World::new().await;
        world.server.replies("track", [(401, json!({}))]);
        let delegate = |task: &str| ModelReply::call("desk", json!({"task": task}));
        let plan = [delegate("FIRE"), delegate("HOURS"), say("Nine to five.")];
        let model = agent_reach::model::ScriptedModel::from_fn(move |request| {
            Ok(match asker(request) {
                "coordinator" => plan[results(request).len()].clone(),
                _ if text_of(&request.messages).contains("Task: FIRE") => trouble.clone(),
                _ => say("Nine to five."),
            })
        });
        let topology = PLANNER.to_owned() + &desk("track", "read", "");
        let outcome = world
            .run(&topology, &model, "It burns. When do you open?")
            .await;
        assert_eq!(outcome.status, Status::Escalated);
        let inbox = world
            .journal()
            .await
            .inbox(Default::default())
            .await
            .unwrap();
        assert_eq!(inbox[0].kind, ItemKind::Escalation);
    }
}
