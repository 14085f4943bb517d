//! Tests that a write is judged knowing what came before it, and does not leave against a person.

use agent_reach::model::ModelReply;
use agent_reach::{Decision, ItemKind, Request, Status, WriteStatus};
use serde_json::{Value, json};

use crate::support::*;

fn refund(order: &str, amount: u32) -> Value {
    json!({"order_id": order, "amount": amount})
}

fn in_conversation(input: &str) -> Request {
    Request::new(input).conversation("one")
}

#[tokio::test]
async fn the_second_write_of_a_reply_is_judged_knowing_the_first() {
    let world = World::new().await;
    let only_one = "deny_when = \"calls.exists(c, c.tool == 'refund' && c.ok)\"";
    let both = ModelReply::call("refund", refund("A-1", 5)).and_call("refund", refund("A-2", 5));
    let model = script([both, say("Done.")]);
    world
        .run(&desk("refund", "write", only_one), &model, "Hi")
        .await;
    assert_eq!(world.server.bodies("refund"), [refund("A-1", 5)]);
}

#[tokio::test]
async fn a_message_sent_twice_is_paid_once_even_beyond_the_history() {
    let world = World::new().await;
    let source = format!("history = 1\n{}", desk("refund", "write", ""));
    let paying = world
        .start(&source, &calls([("refund", refund("A-1", 5))]))
        .await;
    let chatting = world.start(&source, &script([say("Hello.")])).await;
    paying.run(in_conversation("Refund A-1")).await.unwrap();
    for _ in 0..3 {
        chatting.run(in_conversation("Hi")).await.unwrap();
    }
    let again = paying.run(in_conversation("Refund A-1")).await.unwrap();
    assert_ends(&again, Status::Waiting, "approval");
    assert_has(&again.pending[0].why, &["was made already"]);
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_rejected_sum_is_not_paid_in_parts_even_beyond_the_history() {
    let world = World::new().await;
    let limited = desk("refund", "write", "approve_when = 'args.amount > 100'");
    let source = format!("history = 1\n{limited}");
    let whole = world
        .start(&source, &calls([("refund", refund("A-1", 150))]))
        .await;
    let waiting = whole.run(in_conversation("Refund A-1")).await.unwrap();
    whole
        .decide(&waiting.pending[0].id, Decision::reject("No."))
        .await
        .unwrap();

    let chatting = world.start(&source, &script([say("Hello.")])).await;
    for _ in 0..3 {
        chatting.run(in_conversation("Hi")).await.unwrap();
    }
    let part = world
        .start(&source, &calls([("refund", refund("A-1", 100))]))
        .await;
    let outcome = part.run(in_conversation("Refund A-1")).await.unwrap();
    assert_ends(&outcome, Status::Waiting, "approval");
    assert!(world.server.sent("refund").is_empty());
}

#[tokio::test]
async fn a_command_that_fails_after_writing_is_not_run_again_without_a_person() {
    let world = World::new().await;
    let source = format!(
        r#"{}[tools.refund]
permission = "write"
parameters = {ORDER}
command = ["/bin/sh", "-c", "echo paid >> paid; exit 1"]
"#,
        worker("desk", &["refund"], "")
    );
    let model = calls([("refund", refund("A-1", 50)), ("refund", refund("A-1", 25))]);
    let runtime = world.start(&source, &model).await;
    let waiting = runtime.run(from_customer("c-1", "Hi")).await.unwrap();
    assert_ends(&waiting, Status::Waiting, "approval");
    assert_has(
        &last_results(&model)[0],
        &["exit_code", "may have taken effect"],
    );
    assert_eq!(
        std::fs::read_to_string(world.path("paid")).unwrap(),
        "paid\n"
    );

    runtime
        .decide(&waiting.pending[0].id, Decision::reject("No."))
        .await
        .unwrap();
    runtime.idle().await;
    let audit = world
        .reach(&["audit", "--status", "doubtful", "--json"])
        .await;
    assert_eq!(audit.json()["status"], WriteStatus::Doubtful.as_str());
    assert_eq!(
        world.reach(&["forget", "customer_id=c-1"]).await.code,
        Some(0)
    );
}

#[tokio::test]
async fn a_write_is_not_retried_after_another_process_has_stored_a_take_over() {
    let cases = [(429, ItemKind::Escalation), (500, ItemKind::UnknownOutcome)];
    for (status, kind) in cases {
        let world = World::new().await;
        let model = calls([("refund", refund("A-1", 5))]);
        let runtime = world
            .start(&desk("refund", "write", "idempotent = true"), &model)
            .await;
        let elsewhere = world.journal().await;
        world.server.on("refund", move |_| {
            let elsewhere = elsewhere.clone();
            async move {
                elsewhere.take_over("one", "Li").await.unwrap();
                reply(status, json!({}))
            }
        });
        let outcome = runtime.run(in_conversation("Refund A-1")).await.unwrap();
        assert_eq!(world.server.sent("refund").len(), 1);
        assert_eq!(outcome.pending[0].kind, kind);
        assert_eq!(outcome.pending[0].args, Some(refund("A-1", 5)));
    }
}
