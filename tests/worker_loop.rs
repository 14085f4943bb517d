//! Tests of the loop that every worker runs: plan, act, observe and verify.

use agent_reach::model::{ModelReply, ScriptedModel, ToolCall};
use agent_reach::{Request, Status};
use serde_json::json;

use crate::support::*;

/// The key by which a worker is done only once a refund has succeeded.
const REFUNDED: &str = "done_when = \"calls.exists(c, c.tool == 'refund' && c.ok)\"\n";

/// A reply with one call, whose arguments are this text and need not be JSON.
fn raw_call(tool: &str, arguments: &str) -> ModelReply {
    let mut reply = ModelReply::default();
    reply.calls.push(ToolCall::new("same-id", tool, arguments));
    reply
}

#[tokio::test]
async fn each_phase_is_in_the_journal() {
    let world = World::new().await;
    let source = desk("track", "read", "");
    let outcome = world
        .run(&source, &script([call("track", "A-1"), say("Done.")]), "Hi")
        .await;
    let events = world.journal().await.trace(&outcome.run).await.unwrap();
    let phases: Vec<_> = events
        .iter()
        .filter_map(|event| Some(event.phase?.as_str()))
        .collect();
    assert_eq!(
        phases,
        ["plan", "act", "act", "observe", "verify", "plan", "verify"]
    );
    assert!(events.iter().zip(1..).all(|(event, seq)| event.seq == seq));
}

#[tokio::test]
async fn bad_calls_go_back_to_the_model_and_never_run() {
    let world = World::new().await;
    let topology = [
        &worker("desk", &["track"], ""),
        &tool("track", "read", ""),
        &tool("refund", "write", ""),
    ]
    .map(String::as_str)
    .concat();
    let model = script([
        call("refund", "A-1").and_call("track", json!({"order_id": 7})),
        ModelReply::call("track", json!({"order_id": "A-1", "client_name": "x"})),
        raw_call("track", r#"{"order_id": "A-"#),
        call("track", "A-1"),
        say("Shipped."),
    ]);
    assert_ends(&world.run(&topology, &model, "Hi").await, Status::Done, "");
    assert_eq!(
        world.server.bodies("track"),
        vec![json!({"order_id": "A-1"})]
    );
    assert!(world.server.bodies("refund").is_empty());
    for (result, cause) in last_results(&model).iter().zip([
        "no tool `refund`",
        "`order_id`",
        "client_name",
        "not a valid JSON object",
    ]) {
        assert_has(result, &[cause]);
    }
}

#[tokio::test]
async fn a_fourth_bad_step_in_a_row_is_handed_over() {
    let world = World::new().await;
    for (bad, more) in [
        (raw_call("track", "[]"), ""),
        (say("prose"), "output = { type = \"object\" }"),
        (say(""), ""),
    ] {
        let model = ScriptedModel::new(vec![bad; 4]);
        let source = worker("desk", &["track"], more) + &tool("track", "read", "");
        let outcome = world.run(&source, &model, "Hi").await;
        assert_ends(&outcome, Status::Escalated, "bad_calls");
        assert_eq!(model.requests().len(), 4);
        assert_eq!(outcome.pending.len(), 1);
    }
}

#[tokio::test]
async fn examples_are_shown_and_bound_arguments_are_not() {
    let world = World::new().await;
    let examples =
        "examples = [{ input = \"SHOWN\", call = \"track\", args = { order_id = \"Z-1\" } }]";
    let topology = worker("desk", &["track"], examples)
        + &tool(
            "track",
            "read",
            "examples = [{ order_id = \"Z-2\" }]\nbind = { note = \"context.customer_id\" }",
        );
    let model = script([
        ModelReply::call("track", json!({"order_id": "A-1", "note": 666})),
        say("Done."),
    ]);
    let runtime = world.start(&topology, &model).await;
    runtime
        .run(Request::new("Hi").context("customer_id", "c-7"))
        .await
        .unwrap();
    runtime
        .run(Request::new("Hi").context("customer_id", ""))
        .await
        .unwrap();
    runtime.run(Request::new("Hi")).await.unwrap();

    assert_eq!(
        world.server.bodies("track"),
        [json!({"order_id": "A-1", "note": "c-7"})]
    );
    assert_has(&last_results(&model)[0], &["needs `note`"]);
    let first = &model.requests()[0];
    assert_has(
        text_of((&first.examples, &first.tools)),
        &["SHOWN", "Z-1", "Z-2"],
    );
    assert_lacks(text_of(first), &["note", "c-7"]);
}

#[tokio::test]
async fn a_long_result_is_cut_for_the_model_readable_on_and_whole_in_the_journal() {
    let world = World::new().await;
    world
        .server
        .replies("track", [(200, json!("已发货".repeat(40) + "THE-END"))]);
    let model = script([
        call("track", "A-1"),
        ModelReply::call("reach_read", json!({"call": 1, "offset": 100})),
        say("Done."),
    ]);
    let source = format!("observation_chars = 100\n{}", desk("track", "read", ""));
    let outcome = world.run(&source, &model, "Hi").await;

    let seen = last_results(&model);
    assert_has(
        &seen[0],
        &[
            "<result from=\"track\">已发货",
            "reach_read with {\"call\": 1, \"offset\": 100}",
        ],
    );
    assert_eq!(
        seen[1],
        format!(
            "<result from=\"track\">发货{}THE-END</result>",
            "已发货".repeat(6)
        )
    );
    assert_lacks(&seen[0], &["THE-END"]);
    assert_has(
        text_of(world.journal().await.trace(&outcome.run).await),
        &[&("已发货".repeat(40) + "THE-END")],
    );
}

#[tokio::test]
async fn the_step_limit_ends_incomplete_with_what_was_done() {
    let world = World::new().await;
    let model = script([
        call("ticket", "A-1"),
        call("ticket", "A-2"),
        call("ticket", "A-3"),
    ]);
    let source = worker("desk", &["ticket"], "max_steps = 2") + &tool("ticket", "write", "");
    let outcome = world.run(&source, &model, "Hi").await;
    assert_ends(&outcome, Status::Incomplete, "max_steps");
    assert_eq!(outcome.actions.len(), 2);
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn a_claim_without_the_call_is_not_passed_on() {
    let model = script([say("Your money has been refunded.")]);
    let source = worker("desk", &["refund"], REFUNDED) + &tool("refund", "write", "");
    let outcome = World::new().await.run(&source, &model, "请退款").await;
    assert_ends(&outcome, Status::Incomplete, "unverified");
    assert_eq!(
        outcome.answer.as_deref(),
        Some("抱歉，我未能处理完您的请求。")
    );
    assert_eq!(model.requests().len(), 2);
    assert!(model.requests()[0].must_call);
}

#[tokio::test]
async fn once_done_when_holds_no_more_calls_run() {
    let world = World::new().await;
    let model = script([
        call("refund", "A-1"),
        call("refund", "A-2"),
        say("Refunded."),
    ]);
    let source = worker("desk", &["refund"], REFUNDED) + &tool("refund", "write", "");
    let outcome = world.run(&source, &model, "Refund A-1 and A-2").await;
    let account = "Done: refund (order_id: A-1)\nNot done: refund (order_id: A-2)";
    assert_eq!(outcome.answer.as_deref(), Some(account));
    assert_eq!(world.server.sent("refund").len(), 1);
    assert!(offered(&model.requests()[1]).is_empty());
}

#[tokio::test]
async fn reply_answers_from_the_result_with_no_model_call() {
    let world = World::new().await;
    world
        .server
        .replies("refund", [(200, json!({"amount": 19.9}))]);
    let more = format!("{REFUNDED}reply = \"Refunded {{{{ calls[-1].result.amount }}}}.\"");
    let model = script([call("refund", "A-1")]);
    let source = worker("desk", &["refund"], &more) + &tool("refund", "write", "");
    let outcome = world.run(&source, &model, "Hi").await;
    assert_eq!(outcome.answer.as_deref(), Some("Refunded 19.9."));
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_model_can_judge_the_answer() {
    let world = World::new().await;
    let topology = worker("desk", &[], "verify = \"model\"");
    let no = || say(r#"{"done": false, "missing": "NO-DATE"}"#);
    let mended = ScriptedModel::new([say("Soon."), no(), say("Friday."), say(r#"{"done": true}"#)]);
    assert_eq!(
        world.run(&topology, &mended, "When?").await.answer.unwrap(),
        "Friday."
    );
    assert_has(text_of(&mended.requests()[2]), &["NO-DATE"]);
    let stubborn = ScriptedModel::new([say("Soon."), no(), say("Soon."), say("Looks fine to me")]);
    let outcome = world.run(&topology, &stubborn, "When?").await;
    assert_ends(&outcome, Status::Incomplete, "unverified");
}

#[tokio::test]
async fn asking_declining_and_handing_over_are_always_open() {
    let world = World::new().await;
    let topology = worker("desk", &[], "done_when = \"false\"");
    // A row holds the model's call and its arguments, and then the run's status, its reason and a
    // part of its answer.
    for (tool, args, status, reason, answer) in [
        (
            "reach_ask",
            json!({"question": "Which order?"}),
            Status::NeedsInput,
            "",
            "Which order?",
        ),
        (
            "reach_decline",
            json!({"reason": "We sell no cars."}),
            Status::Done,
            "declined",
            "We sell no cars.",
        ),
        (
            "reach_hand_over",
            json!({"reason": "A legal threat."}),
            Status::Escalated,
            "handed_over",
            "passed your request to a colleague",
        ),
    ] {
        let outcome = world
            .run(&topology, &script([ModelReply::call(tool, args)]), "Hi")
            .await;
        assert_ends(&outcome, status, reason);
        assert_has(outcome.answer.unwrap(), &[answer]);
    }
}

#[tokio::test]
async fn a_loop_or_cycle_is_warned_of_then_handed_over_but_polling_goes_on() {
    let world = World::new().await;
    let topology = desk("track", "read", "");
    let stuck = script([call("track", "A-1")]);
    let outcome = world.run(&topology, &stuck, "Hi").await;
    assert_ends(&outcome, Status::Escalated, "loop");
    let warned: Vec<_> = last_results(&stuck)
        .iter()
        .map(|seen| seen.contains("Nothing has changed"))
        .collect();
    assert_eq!(warned, [false, true]);

    let cycling = script(
        ["A-1", "A-2"]
            .repeat(5)
            .iter()
            .map(|id| call("track", id))
            .collect::<Vec<_>>(),
    );
    let outcome = world.run(&topology, &cycling, "Hi").await;
    assert_ends(&outcome, Status::Escalated, "loop");
    assert_eq!(cycling.requests().len(), 6);

    world
        .server
        .on("track", |sent| async move { reply(200, json!(sent.turn)) });
    let polling = script([vec![call("track", "A-1"); 5], vec![say("There.")]].concat());
    let outcome = world.run(&topology, &polling, "Hi").await;
    assert_ends(&outcome, Status::Done, "");
}
