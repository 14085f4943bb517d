//! Tests of a conversation that is a person's: because the customer asked for one, or one took it.

use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{Decision, InboxItem, Outcome, Runtime, Status};
use serde_json::json;

use crate::support::*;

const PASSED_ON: &str = "I have passed your request to a colleague, who will get back to you.";
const HAND_OVER: &str = "hand_over = 'Asked.'\nwhen = \"request.contains('human')\"";
const REFUND: &str = r#"
    worker = "desk"
    call = "refund"
    when = "request.contains('Refund')"
    args.order_id = "'A-1'""#;

async fn tell(runtime: &Runtime, text: &str) -> Outcome {
    run_and_learn(runtime, from_customer("c-1", text).conversation("7")).await
}

async fn inbox(runtime: &Runtime) -> Vec<InboxItem> {
    runtime.journal().inbox(Default::default()).await.unwrap()
}

/// A model that hands its first request over, and answers all others.
fn hands_over_once() -> ScriptedModel {
    let is_first = std::sync::atomic::AtomicBool::new(true);
    ScriptedModel::from_fn(move |_| {
        if is_first.swap(false, std::sync::atomic::Ordering::Relaxed) {
            Ok(ModelReply::call(
                "reach_hand_over",
                json!({"reason": "Asked."}),
            ))
        } else {
            Ok(say("The model."))
        }
    })
}

#[tokio::test]
async fn messages_join_the_hand_over_until_a_person_answers_also_beyond_the_history() {
    let world = World::new().await;
    let model = hands_over_once();
    let source = format!("history = 1\n{}", worker("desk", &[], ""));
    let runtime = world.start(&source, &model).await;
    let first = tell(&runtime, "A human, please").await;
    assert_eq!(first.answer.unwrap(), PASSED_ON);

    let messages = ["Hello?", "Anyone?", "ok"];
    let mut joined = Vec::new();
    for message in messages {
        let outcome = tell(&runtime, message).await;
        assert_ends(&outcome, Status::Escalated, "with_a_person");
        assert_eq!(outcome.answer.unwrap(), "");
        assert_eq!(outcome.pending[0].id, first.pending[0].id);
        joined.push(outcome.run);
    }
    assert_eq!(model.requests().len(), 1);
    let items = inbox(&runtime).await;
    assert_eq!(items.len(), 1);
    assert_eq!(items[0].later_messages, messages);
    assert_has(world.reach(&["inbox"]).await.out, &["Anyone?"]);

    let other = from_customer("c-2", "Hi").conversation("7");
    assert_eq!(
        runtime.run(other).await.unwrap().answer.unwrap(),
        "The model."
    );

    runtime
        .decide(&items[0].id, Decision::answer("Ann here."))
        .await
        .unwrap();
    runtime.idle().await;
    for run in joined {
        let outcome = runtime.journal().outcome(&run).await.unwrap();
        assert_ends(&outcome, Status::Done, "with_a_person");
    }
    assert_eq!(tell(&runtime, "Thanks").await.answer.unwrap(), "The model.");
}

#[tokio::test]
async fn workers_answer_again_when_nobody_has_come_in_time() {
    let world = World::new().await;
    let source = format!("wait_for_person = '0s'\n{}", worker("desk", &[], ""));
    let runtime = world.start(&source, &hands_over_once()).await;
    tell(&runtime, "A human, please").await;
    assert_eq!(tell(&runtime, "Hello?").await.answer.unwrap(), "The model.");

    runtime.journal().take_over("7", "Li").await.unwrap();
    assert_ends(
        &tell(&runtime, "Well?").await,
        Status::Escalated,
        "with_a_person",
    );
    assert_eq!(inbox(&runtime).await.len(), 1);
}

#[tokio::test]
async fn an_escalation_that_asked_for_nobody_leaves_the_workers_answering() {
    let world = World::new().await;
    world.server.replies("look", [(401, json!({}))]);
    let runtime = world
        .start(&desk("look", "read", ""), &script([call("look", "A-1")]))
        .await;
    assert_ends(
        &tell(&runtime, "A-1?").await,
        Status::Escalated,
        "tool_failed",
    );
    let runtime = world
        .start(&desk("look", "read", ""), &script([say("Hello.")]))
        .await;
    assert_eq!(tell(&runtime, "Hi").await.answer.unwrap(), "Hello.");
}

#[tokio::test]
async fn a_refund_that_came_with_the_wish_for_a_person_can_still_be_confirmed() {
    let question = "Please confirm: the refund\nPlease answer yes or no.";
    for between in ["nothing", "a message", "a reply"] {
        let world = World::new().await;
        let model = script([say("The model.")]);
        let policy = "confirm_when = 'true'\nsummary = 'the refund'";
        let source = stage(REFUND) + &stage(HAND_OVER) + &desk("refund", "write", policy);
        let runtime = world.start(&source, &model).await;
        let asked = tell(&runtime, "Refund it, and get me a human").await;
        assert_eq!(asked.answer.unwrap(), format!("{PASSED_ON}\n{question}"));

        if between == "a message" {
            let joined = tell(&runtime, "Only half though").await.answer.unwrap();
            assert_eq!(joined, "Not done, as you have not confirmed it: the refund");
            assert_eq!(tell(&runtime, "ok").await.answer.unwrap(), question);
        } else if between == "a reply" {
            let replied = runtime.reply("7", "ann", "Ann here.").await.unwrap();
            assert_eq!(replied.answer.unwrap(), format!("Ann here.\n{question}"));
        }
        assert!(world.server.sent("refund").is_empty());
        assert_eq!(
            tell(&runtime, "yes").await.answer.unwrap(),
            "Done: the refund"
        );
        assert_eq!(world.server.sent("refund").len(), 1);
        assert_eq!(
            inbox(&runtime).await.len(),
            usize::from(between != "a reply")
        );
        assert!(model.requests().is_empty());
    }
}

#[tokio::test]
async fn a_decision_in_a_conversation_that_was_taken_over_is_told_plainly() {
    let other = worker("other", &[], "");
    let beside = stage("worker = 'desk'") + &stage("worker = 'other'") + &other;
    let before = stage("worker = 'desk'") + &stage("worker = 'other'\nafter = ['desk']") + &other;
    // A row holds a split, and how many escalations the work that is left over opens.
    for (split, escalations) in [
        (String::new(), 0),
        (format!("{PLANNER}{other}"), 0),
        (beside, 0),
        (before, 1),
    ] {
        for (decision, told) in [
            (Decision::approve(), "Done: the refund"),
            (Decision::reject("No."), "Not done: the refund"),
        ] {
            let world = World::new().await;
            let model = ScriptedModel::from_fn(|request| {
                Ok(match asker(request) {
                    "coordinator" => ModelReply::call("desk", json!({"task": "Refund."})),
                    "desk" => call("refund", "A-1"),
                    _ => say("It is in Lyon."),
                })
            });
            let source = split.clone() + &desk("refund", "approval", "summary = 'the refund'");
            let runtime = world.start(&source, &model).await;
            let waiting = tell(&runtime, "Refund A-1").await;
            let asked = model.requests().len();

            runtime.journal().take_over("7", "Li").await.unwrap();
            let outcome = runtime
                .decide(&waiting.pending[0].id, decision)
                .await
                .unwrap();
            assert_eq!(outcome.answer.unwrap(), told, "{split}");
            assert_eq!(inbox(&runtime).await.len(), escalations, "{split}");
            let replied = runtime.reply("7", "Li", "Li here.").await.unwrap();
            assert_eq!(replied.answer.unwrap(), "Li here.");
            assert!(inbox(&runtime).await.is_empty());
            assert_eq!(model.requests().len(), asked);
        }
    }
}

#[tokio::test]
async fn work_that_a_take_over_cuts_short_opens_one_escalation() {
    let world = World::new().await;
    let model = ScriptedModel::from_fn(|request| {
        Ok(match asker(request) {
            "coordinator" => ModelReply::call("desk", json!({"task": "Look."})),
            _ => call("look", "A-1"),
        })
    });
    let source = [
        PLANNER,
        &worker("other", &[], ""),
        &desk("look", "read", "approve_when = 'true'"),
    ]
    .concat();
    let runtime = world.start(&source, &model).await;
    let waiting = tell(&runtime, "A-1?").await;
    runtime.journal().take_over("7", "Li").await.unwrap();
    let outcome = runtime
        .decide(&waiting.pending[0].id, Decision::approve())
        .await
        .unwrap();
    assert_ends(&outcome, Status::Escalated, "taken_over");
    assert_eq!(inbox(&runtime).await.len(), 1);
}
