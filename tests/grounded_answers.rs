//! Tests of `grounded_answer`: a value without a source never reaches the customer.

use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{Outcome, Request, Status};
use serde_json::{Value, json};

use crate::support::*;

const GROUNDED: &str = "grounded_answer = true";

/// A grounded worker `desk` that holds `track`, each with more keys.
fn tracker(worker_keys: &str, tool_keys: &str) -> String {
    let keys = format!("{GROUNDED}\n{worker_keys}");
    worker("desk", &["track"], &keys) + &tool("track", "read", tool_keys)
}

/// Runs a model that tracks with these arguments, and then gives the same reply twice.
async fn insist(topology: &str, args: Value, result: Value, reply: ModelReply) -> Outcome {
    let world = World::new().await;
    world.server.replies("track", [(200, result)]);
    let model = script([ModelReply::call("track", args), reply.clone(), reply]);
    world.run(topology, &model, "Where is A-1?").await
}

fn a_1() -> Value {
    json!({"order_id": "A-1"})
}

#[tokio::test]
async fn a_model_is_told_once_which_values_have_no_source() {
    let world = World::new().await;
    let result = json!({"paid": 39.5, "due": "2027-01-02"});
    world.server.replies("track", [(200, result)]);
    let right = "A-1 : 39,50 €, le 2 janvier.";
    let model = script([
        call("track", "A-1"),
        say("You paid 45.00 for A-1."),
        say(right),
    ]);
    let outcome = world.run(&tracker("", ""), &model, "Where is A-1?").await;

    assert_eq!(outcome.answer.as_deref(), Some(right));
    assert_has(last_seen(&model), &["has: 45.00. Reply again"]);
}

#[tokio::test]
async fn a_claim_reaches_the_customer_in_no_form() {
    let output = "output = { type = 'object' }\nreply = 'It is {{ output }}.'";
    let question = json!({"question": "Is it SF99?"});
    for (keys, reply) in [
        ("", say("It is SF99.")),
        ("", ModelReply::call("reach_ask", question)),
        (
            "",
            ModelReply::call("reach_decline", json!({"reason": "SF99 is lost."})),
        ),
        (output, say(r#"{"tracking": "SF99"}"#)),
        (
            "examples = [{ input = 'Hi', output = 'SF99' }]",
            say("It is SF99."),
        ),
    ] {
        let outcome = insist(
            &tracker(keys, ""),
            a_1(),
            json!({"tracking": "SF11"}),
            reply,
        )
        .await;
        assert_ends(&outcome, Status::Incomplete, "unverified");
        assert_lacks(text_of((outcome.answer, outcome.error)), &["SF99"]);
    }
}

#[tokio::test]
async fn a_reply_answers_only_in_place_of_a_claim() {
    let topology = tracker("reply = 'I am not sure.'", "");
    for (said, answer) in [
        ("It is SF11.", "It is SF11."),
        ("It is SF99.", "I am not sure."),
    ] {
        let outcome = insist(&topology, a_1(), json!({"tracking": "SF11"}), say(said)).await;
        assert_eq!(outcome.status, Status::Done);
        assert_eq!(outcome.answer.as_deref(), Some(answer));
    }
}

#[tokio::test]
async fn an_outsiders_text_and_an_echo_are_no_source() {
    let topology = tracker("", "untrusted = ['note']");
    let asked = json!({"order_id": "A-1", "note": "45 days"});
    let article = format!("{} within 45 days.", "You may return it. ".repeat(10));
    for (args, result, status) in [
        (a_1(), json!({"policy": "45 days"}), Status::Done),
        (a_1(), json!({"note": "45 days"}), Status::Incomplete),
        (
            asked.clone(),
            json!("Nothing for 45 days"),
            Status::Incomplete,
        ),
        (asked, json!({"text": article}), Status::Done),
    ] {
        let outcome = insist(&topology, args, result.clone(), say("You have 45 days.")).await;
        assert_eq!(outcome.status, status, "{result}");
    }
}

#[tokio::test]
async fn the_instructions_the_context_and_earlier_messages_are_sources() {
    let world = World::new().await;
    let topology = format!("[workers.desk]\ninstructions = 'Returns take 30 days.'\n{GROUNDED}");
    let answer = "B-7 can go back within thirty days, for 120 points.";
    let model = ScriptedModel::from_fn(move |_| Ok(say(answer)));
    let runtime = world.start(&topology, &model).await;
    for (conversation, message, status) in [
        ("one", "Can I return B-7?", Status::Done),
        ("one", "Really?", Status::Done),
        ("two", "Really?", Status::Incomplete),
    ] {
        let request = Request::new(message).conversation(conversation);
        let outcome = runtime.run(request.context("points", 120)).await.unwrap();
        assert_eq!(outcome.status, status, "{conversation}");
    }
}

#[tokio::test]
async fn a_write_that_was_made_is_a_source() {
    let world = World::new().await;
    let topology = worker("desk", &["refund"], GROUNDED) + &tool("refund", "write", "");
    let refund = ModelReply::call("refund", json!({"order_id": "A-1", "amount": 19.75}));
    let model = script([refund, say("I refunded 19.75.")]);
    let outcome = world.run(&topology, &model, "Refund half of A-1").await;
    assert_eq!(outcome.answer.as_deref(), Some("I refunded 19.75."));
}

#[tokio::test]
async fn a_stages_task_is_a_source_but_not_for_what_it_took_from_a_model() {
    let topology = "[coordinator]\nreply = '{{ answers }}'\n".to_owned()
        + &stage("worker = 'guess'")
        + &stage("worker = 'desk'\nafter = ['guess']\ntask = '{{ 6 * 7 }}; {{ results.guess }}'")
        + &worker("guess", &[], "")
        + &worker("desk", &[], GROUNDED);
    for (said, status) in [
        ("It is 42.", Status::Done),
        ("It is 77.", Status::Incomplete),
    ] {
        let world = World::new().await;
        let model = scripts([
            ("guess", vec![say("77")]),
            ("desk", vec![say(said), say(said)]),
        ]);
        let outcome = world.run(&topology, &model, "How much?").await;
        assert_eq!(outcome.status, status, "{said}");
    }
}
