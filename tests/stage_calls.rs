//! Tests of the stages that need no model: those that call a tool, and those that hand over.

use agent_reach::model::ModelReply;
use agent_reach::{Decision, ItemKind, Request, Status};
use serde_json::json;

use crate::support::*;

/// A stage `orders` in which the worker `order` calls `track`, with more keys for that tool.
fn fetch(more: &str) -> String {
    let keys = r#"
        name = "orders"
        worker = "order"
        call = "track"
        args = { order_id = "request", amount = "null" }"#;
    stage(keys) + &worker("order", &["track"], "") + &tool("track", "read", more)
}

/// A stage `paid` that refunds 5 and then 500, with more keys for the tool.
fn pay(more: &str) -> String {
    let keys = r#"
        name = "paid"
        worker = "sales"
        call = "refund"
        for_each = "[5, 500]"
        args = { order_id = "'A-' + string(item)", amount = "item" }"#;
    let summary = format!("summary = '{{{{ args.amount }}}} back'\n{more}");
    stage(keys) + &worker("sales", &["refund"], "") + &tool("refund", "write", &summary)
}

fn then_desk(keys: &str) -> String {
    stage(&format!("worker = 'desk'\n{keys}")) + &worker("desk", &[], "")
}

#[tokio::test]
async fn a_stage_calls_a_tool_with_no_model_and_later_stages_get_the_result() {
    let world = World::new().await;
    let result = json!({"item": "KETTLE", "note": "NOTE"});
    world.server.replies("track", [(200, result.clone())]);
    let policy = "bind = { customer = 'context.customer_id' }\nuntrusted = ['note']";
    let desk = then_desk("after = ['orders']\ntask = 'Find the {{ results.orders.item }}.'");
    let model = script([say("Found.")]);
    let runtime = world.start(&(fetch(policy) + &desk), &model).await;
    let outcome = runtime.run(from_customer("c-77", "A-1")).await.unwrap();

    assert_eq!(outcome.answer.as_deref(), Some("Found."));
    let sent = json!({"order_id": "A-1", "customer": "c-77"});
    assert_eq!(world.server.bodies("track"), [sent]);
    assert_eq!(model.requests().len(), 1);
    let marked = r#"from=\"orders\" untrusted=\"note\""#;
    assert_has(last_seen(&model), &[marked, "NOTE", "Find the KETTLE."]);
    assert_lacks(last_seen(&model), &["c-77"]);

    let frames = runtime.journal().replay(&outcome.run).await.unwrap();
    assert_eq!(frames[0].calls[0].result, result);
}

#[tokio::test]
async fn a_stage_sees_only_the_results_that_it_names() {
    for (sees, is_shown) in [("[]", false), ("['orders']", true)] {
        let world = World::new().await;
        world.server.replies("track", [(200, json!("KETTLE"))]);
        let skipped = stage("ask = 'Why?'\nwhen = 'false'\nafter = ['orders']");
        let desk = then_desk(&format!("after = ['ask']\nsees = {sees}"));
        let model = script([say("Found.")]);
        world
            .run(&(fetch("") + &skipped + &desk), &model, "A-1")
            .await;
        assert_eq!(last_seen(&model).contains("KETTLE"), is_shown, "{sees}");
    }
}

#[tokio::test]
async fn a_result_is_still_there_when_the_customer_answers_a_question() {
    let world = World::new().await;
    world.server.replies("track", [(200, json!("KETTLE"))]);
    let model = script([ModelReply::call("reach_ask", json!({"question": "Which?"}))]);
    let topology = fetch("") + &then_desk("after = ['orders']");
    let runtime = world.start(&topology, &model).await;
    for message in ["A-1", "The red one"] {
        let request = Request::new(message).conversation("one");
        assert_ends(&runtime.run(request).await.unwrap(), Status::NeedsInput, "");
    }
    assert_has(last_seen(&model), &["The red one", "KETTLE"]);
    assert_eq!(world.server.sent("track").len(), 1);
}

#[tokio::test]
async fn a_read_that_fails_stops_the_stages_after_it() {
    let cases = [
        (200, "deny_when = 'true'", Status::Failed, "call_failed"),
        (422, "", Status::Failed, "call_failed"),
        (401, "", Status::Escalated, "tool_failed"),
    ];
    for (code, policy, status, reason) in cases {
        let world = World::new().await;
        world.server.replies("track", [(code, json!("INTERNAL"))]);
        let model = script([say("Found.")]);
        let topology = fetch(policy) + &then_desk("after = ['orders']");
        let outcome = world.run(&topology, &model, "A-1").await;
        assert_ends(&outcome, status, reason);
        assert_lacks(outcome.answer.unwrap(), &["INTERNAL"]);
        assert!(model.requests().is_empty());
    }
}

#[tokio::test]
async fn an_argument_that_cannot_be_worked_out_sends_nothing() {
    let world = World::new().await;
    let topology = pay("").replace("amount = \"item\"", "amount = \"context.missing\"");
    let outcome = world.run(&topology, &script([say("Paid.")]), "Hi").await;
    assert_ends(&outcome, Status::Failed, "rule_failed");
    assert!(world.server.sent("refund").is_empty());
}

#[tokio::test]
async fn a_stages_writes_pass_the_gate_and_the_runtime_says_what_became_of_them() {
    let cases = [
        (Decision::approve(), "Done: 5 back\nDone: 500 back", 2),
        (
            Decision::reject("No."),
            "Done: 5 back\nNot done: 500 back",
            1,
        ),
    ];
    for (decision, answer, sent) in cases {
        let world = World::new().await;
        let model = script([say("Paid.")]);
        let topology = pay("approve_when = 'args.amount > 100'");
        let waiting = world.run(&topology, &model, "Hi").await;
        assert_ends(&waiting, Status::Waiting, "approval");
        assert_eq!(world.server.sent("refund").len(), 1);

        let restarted = world.start(&topology, &model).await;
        let item = &waiting.pending[0].id;
        let outcome = restarted.decide(item, decision).await.unwrap();
        assert_eq!(outcome.answer.as_deref(), Some(answer));
        assert_eq!(world.server.sent("refund").len(), sent);
        assert!(model.requests().is_empty());
    }
}

#[tokio::test]
async fn a_stages_write_is_told_beside_the_other_answers() {
    for coordinator in [
        "",
        "[coordinator]\nreply = \"{{ answers | join('\\n') }}\"\n",
    ] {
        let world = World::new().await;
        let topology = [coordinator, &pay(""), &then_desk("")].concat();
        let outcome = world.run(&topology, &script([say("Hello.")]), "Hi").await;
        let told = "Hello.\nDone: 5 back\nDone: 500 back";
        assert_eq!(outcome.answer.as_deref(), Some(told));
    }
}

#[tokio::test]
async fn a_summary_reads_the_result_of_a_call_that_succeeded() {
    let world = World::new().await;
    let replies = [(200, json!({"id": 77})), (422, json!({"id": 78}))];
    world.server.replies("ticket", replies);
    let summary = "summary = 'a ticket{% if result %}, number {{ result.id }}{% endif %}'";
    let keys = "worker = 'desk'\ncall = 'ticket'\nargs.order_id = 'request'";
    let topology = stage(keys) + &desk("ticket", "write", summary);
    for told in ["Done: a ticket, number 77", "Not done: a ticket"] {
        let outcome = world.run(&topology, &script([say("No.")]), "A-1").await;
        assert_eq!(outcome.answer.as_deref(), Some(told));
    }
}

#[tokio::test]
async fn a_write_that_is_refused_stops_the_stages_after_it() {
    let world = World::new().await;
    let model = script([say("Paid in full.")]);
    let topology = pay("deny_when = 'args.amount > 100'") + &then_desk("after = ['paid']");
    let outcome = world.run(&topology, &model, "Hi").await;
    let told = "Done: 5 back\nNot done: 500 back";
    assert_eq!(outcome.answer.as_deref(), Some(told));
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_stage_hands_over_with_its_reason_for_the_team_alone() {
    let world = World::new().await;
    let model = script([say("The model.")]);
    let topology =
        stage("hand_over = 'REASON {{ request }}'") + &then_desk("after = ['hand_over']");
    let outcome = world.run(&topology, &model, "Help").await;
    assert_ends(&outcome, Status::Escalated, "handed_over");
    assert_eq!(outcome.pending[0].kind, ItemKind::Escalation);
    assert_has(text_of(&outcome.pending[0]), &["REASON Help"]);
    assert_lacks(outcome.answer.unwrap(), &["REASON"]);
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_worker_has_only_the_ways_out_that_it_may_take() {
    let world = World::new().await;
    let ask = ModelReply::call("reach_ask", json!({"question": "Which?"}));
    let model = script([ask, say("Answered.")]);
    let topology = worker("desk", &[], "may = ['hand_over']");
    let outcome = world.run(&topology, &model, "Hi").await;
    assert_eq!(outcome.answer.as_deref(), Some("Answered."));
    let offered = &model.requests()[0].tools;
    assert_eq!(offered.len(), 1);
    assert_eq!(offered[0].name, "reach_hand_over");
}

#[tokio::test]
async fn a_task_only_worker_is_shown_nothing_of_the_conversation() {
    let world = World::new().await;
    let topology = r#"
        [coordinator]
        pipeline = [{ worker = "desk", task = "Greet them." }]
        [workers.desk]
        task_only = true
    "#;
    let model = script([say("FIRST-ANSWER"), say("Hello.")]);
    let runtime = world.start(topology, &model).await;
    for message in ["FIRST-MESSAGE", "SECOND-MESSAGE"] {
        runtime
            .run(Request::new(message).conversation("one"))
            .await
            .unwrap();
    }
    let shown = text_of(&model.requests()[1].messages);
    assert_has(&shown, &["Task: Greet them."]);
    assert_lacks(shown, &["FIRST", "SECOND", "left out"]);
}
