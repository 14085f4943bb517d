//! Tests of the Ralph loop, in which a worker plans hypotheses and judges them over iterations.
//!
//! The loop's own task is number 1, so the first node of its plan is number 2.

use agent_reach::model::ScriptedModel;
use agent_reach::{Decision, Depth, Outcome, Request, Standing, Status};
use serde_json::{Value, json};

use crate::support::ralph::*;
use crate::support::*;

/// A topology whose worker has the depth `ralph`, under these keys of `[limits]`.
fn analyst(limits: &str) -> String {
    let tools = tool("look", "read", "") + &tool("refund", "approval", "");
    format!(
        "{limits}\n{}{tools}",
        worker("desk", &["look", "refund"], "depth = \"ralph\"")
    )
}

/// A world whose `look` gives back the order that it was asked for, so that a test can quote it.
async fn world() -> World {
    let world = World::new().await;
    world.server.on("look", |sent| async move {
        reply(200, json!({"fact": sent.body["order_id"]}))
    });
    world
}

/// Asks the analyst one question, in a new world.
async fn run(limits: &str, model: &ScriptedModel) -> (World, Outcome) {
    let world = world().await;
    let outcome = world.run(&analyst(limits), model, "Why did it fall?").await;
    (world, outcome)
}

/// The orders that were looked up, oldest first.
fn looked(world: &World) -> Vec<Value> {
    world
        .server
        .bodies("look")
        .into_iter()
        .map(|body| body["order_id"].clone())
        .collect()
}

#[tokio::test]
async fn hypotheses_are_recorded_first_and_judged_on_their_observation() {
    let model = rounds([
        plan("look weeks"),
        json!({
            "verdicts": verdict(2, true, "weeks"),
            "plan": [node("look budget", json!({"cites": 2}))],
        }),
        json!({
            "verdicts": verdict(3, false, "budget"),
            "answer": answer("Not the budget.", "budget"),
        }),
    ]);
    let (world, outcome) = run("", &model).await;
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(outcome.answer.unwrap(), "Not the budget.");

    let journal = world.journal().await;
    let tasks = journal.tasks(&outcome.run).await.unwrap();
    let mut nodes = Vec::new();
    for task in &tasks[1..] {
        let hypothesis = task.hypothesis.clone().unwrap();
        nodes.push((task.plan_version, hypothesis.cites, hypothesis.accepted));
    }
    assert_eq!(nodes, [(2, None, Some(true)), (3, Some(2), Some(false))]);
    let trace = journal.trace(&outcome.run).await.unwrap();
    let planned = trace
        .iter()
        .position(|event| event.kind == "plan_revised" && text_of(&event.data).contains("A fall"));
    let started = trace.iter().position(|event| event.kind == "call_started");
    assert!(planned.unwrap() < started.unwrap());
}

#[tokio::test]
async fn a_model_that_keeps_finding_new_questions_stops_when_it_has_answered() {
    let model = thinker(|round| {
        let curiosity = node(&format!("look question-{round}"), json!({"key": round > 0}));
        json!({
            "plan": [curiosity],
            "answer": (round > 0).then(|| answer("The budget.", "question-0")),
        })
    });
    let (world, outcome) = run("", &model).await;
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(iterations(&model).len(), 2);
    assert_eq!(looked(&world), [json!("question-0")]);
}

#[tokio::test]
async fn an_open_key_hypothesis_buys_one_more_round_and_no_second() {
    let model = thinker(|round| {
        let plan = ["first", "second", "third"].iter().enumerate();
        let plan = plan.map(|(after, name)| {
            node(
                &format!("look {name}"),
                json!({"after": after, "key": true}),
            )
        });
        json!({
            "plan": plan.collect::<Vec<_>>(),
            "answer": (round > 0).then(|| answer("The budget.", "first")),
        })
    });
    let (world, outcome) = run("", &model).await;
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(iterations(&model).len(), 3);
    assert_eq!(looked(&world), [json!("first"), json!("second")]);
}

#[tokio::test]
async fn a_node_of_a_stale_plan_version_never_runs() {
    let branches = [("look root", 0), ("look stale", 1), ("look below-stale", 2)];
    let branches =
        json!({"plan": branches.map(|(action, after)| node(action, json!({"after": after})))});
    for mut revision in [
        json!({"abort": [3]}),
        json!({"verdicts": verdict(2, false, "root")}),
    ] {
        revision["plan"] = json!([node("look fresh", json!({"cites": 2}))]);
        let model = rounds([
            branches.clone(),
            revision,
            json!({"answer": answer("Found.", "fresh")}),
        ]);
        let (world, outcome) = run("", &model).await;
        assert_eq!(looked(&world), ["root", "fresh"]);
        let tasks = world.journal().await.tasks(&outcome.run).await.unwrap();
        let statuses: Vec<_> = tasks[1..].iter().map(|task| task.status).collect();
        assert_eq!(
            statuses,
            [Status::Done, Status::Aborted, Status::Aborted, Status::Done]
        );
    }
}

#[tokio::test]
async fn what_quotes_no_observation_is_dropped_and_the_model_is_told() {
    let model = rounds([
        json!({
            "answer": answer("A guess.", "invented"),
            "plan": [node("look weeks", json!({})), node("look x", json!({"cites": 9}))],
        }),
        json!({
            "verdicts": verdict(2, true, "made up"),
            "answer": answer("Another guess.", "made up"),
        }),
        json!({"answer": answer("Found.", "\"fact\": \"weeks\"")}),
    ]);
    let (world, outcome) = run("", &model).await;
    assert_eq!(outcome.answer.unwrap(), "Found.");
    assert_eq!(looked(&world), [json!("weeks")]);
    assert_has(
        &iterations(&model)[1],
        &[
            "it quotes no observation",
            "`cites` a node that has no observation",
        ],
    );
    assert_has(
        &iterations(&model)[2],
        &["The verdict on node 2 was dropped", "Node 2 (no verdict)"],
    );
}

#[tokio::test]
async fn the_outcome_says_why_it_stopped_without_an_answer() {
    let endless = || thinker(|round| plan(&format!("look week-{round}")));
    let back_and_forth = rounds([
        plan("look weeks"),
        json!({
            "verdicts": verdict(2, true, "weeks"),
            "plan": [node("look days", json!({"premise": "look weeks shows it"}))],
        }),
        json!({"verdicts": verdict(3, false, "days")}),
        json!({"verdicts": verdict(3, true, "weeks")}),
    ]);
    // A row holds the limits, the model, the reason for stopping, and the number of iterations.
    let cases = [
        ("", thinker(|_| plan("look weeks")), "oscillation", 5),
        ("", back_and_forth, "oscillation", 4),
        ("", endless(), "max_iterations", 8),
        ("max_run_tokens = 250", endless(), "token_budget", 3),
    ];
    for (limits, model, reason, count) in cases {
        assert_ends(&run(limits, &model).await.1, Status::Incomplete, reason);
        let prompts = iterations(&model);
        assert_eq!(prompts.len(), count, "{reason}");
        assert_lacks(&prompts[0], &["last round"]);
        // Only a change of mind cannot be seen coming.
        assert_eq!(
            prompts[count - 1].contains("last round"),
            count != 4,
            "{reason}"
        );
    }
}

#[tokio::test]
async fn a_round_is_one_model_call_with_room_for_a_long_plan_and_sees_whole_schemas() {
    let plan: Vec<Value> = ('a'..='j')
        .map(|name| node(&format!("look {name}"), Value::Null))
        .collect();
    let model = rounds([
        json!({"plan": plan}),
        json!({"answer": answer("Found.", "a")}),
    ]);
    let (world, outcome) = run("", &model).await;
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(looked(&world).len(), 8);
    assert_has(&iterations(&model)[1], &["Only the first 8 entries"]);

    let requests = model.requests();
    assert_eq!(requests.len(), 2);
    assert_eq!(requests[0].max_tokens, 2000);
    assert_has(
        &requests[0].instructions,
        &[
            r#""amount":{"type":"number"}"#,
            r#""required":["order_id"]"#,
        ],
    );
    let stats = world
        .journal()
        .await
        .stats(Default::default())
        .await
        .unwrap();
    assert_eq!(stats.total.iterations_per_task, Some(2.0));
}

#[tokio::test]
async fn an_action_in_words_goes_to_the_workers_model() {
    let model = rounds([
        json!({"plan": [action("look weeks", "")]}),
        json!({"answer": answer("Found.", "weeks")}),
    ]);
    let (world, outcome) = run("", &model).await;
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(looked(&world), ["weeks"]);
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn a_wrong_entry_costs_only_itself_and_a_repeated_read_is_not_sent() {
    let model = rounds([
        json!({"plan": [
            node("look weeks", json!({})),
            node("look days", json!({"args": {"order_id": 7}})),
            node("look below", json!({"after": 2})),
            node("look x", json!({"key": "very"})),
            node("reach_hand_over now", json!({})),
            node("steal all", json!({})),
        ]}),
        plan("look weeks"),
        json!({"answer": answer("Found.", "weeks")}),
    ]);
    let (world, outcome) = run("", &model).await;
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(looked(&world), ["weeks"]);
    let prompts = iterations(&model);
    assert_has(
        &prompts[1],
        &[
            "Not run. The arguments for `look`",
            "Entry 4",
            "Entry 5",
            "no tool `steal`",
        ],
    );
    assert_has(&prompts[2], &["node 2 is the same"]);
    let stats = world
        .journal()
        .await
        .stats(Default::default())
        .await
        .unwrap();
    assert_eq!(stats.total.calls.argument_errors, 2);
}

#[tokio::test]
async fn a_write_whose_slip_a_later_node_corrects_leaves_the_answer_as_it_is() {
    let model = rounds([
        json!({"plan": [node("send A-1", json!({"args": {"order_id": "A-1", "amount": "ten"}}))]}),
        json!({"plan": [node("send A-1", json!({"args": {"order_id": "A-1", "amount": 10}}))]}),
        json!({"answer": answer("Sent.", "\"ok\": true")}),
    ]);
    let source = worker("desk", &["send"], "depth = \"ralph\"") + &tool("send", "write", "");
    let outcome = World::new().await.run(&source, &model, "Send A-1.").await;
    assert_eq!(outcome.answer.unwrap(), "Sent.");
    assert_eq!(outcome.actions.len(), 1);
}

#[tokio::test]
async fn of_a_long_result_the_quoted_rows_are_kept_and_the_rest_can_be_read() {
    let world = World::new().await;
    let rows: Vec<Value> = (100..400)
        .map(|day| json!({"day": day, "heads": day * 31}))
        .collect();
    world.server.replies("look", [(200, rows.into())]);
    let read = |offset| json!({"tool": "reach_read", "args": {"call": 2, "offset": offset}});
    let model = rounds([
        plan("look days"),
        json!({"verdicts": verdict(2, true, r#"{"day": 101, "heads": 3131} ... 103 | 3193"#)}),
        json!({"plan": [read(1999)]}),
        json!({"answer": answer("It rose from 3131 to 12369.", "399|12369")}),
    ]);
    let outcome = world.run(&analyst(""), &model, "Why?").await;
    assert_ends(&outcome, Status::Done, "");

    let prompts = iterations(&model);
    assert_has(
        &prompts[1],
        &[
            "day|heads\n100|3100\n",
            "320|9920\n</result>",
            r#"{"call":2,"offset":1999}"#,
        ],
    );
    assert_has(
        &prompts[2],
        &[
            "(accepted)",
            ">day|heads\n101|3131\n103|3193</result>",
            r#""offset":0"#,
        ],
    );
    assert_has(
        &prompts[3],
        &["101|3131", ">321|9951\n", "399|12369</result>"],
    );
    assert_eq!(world.server.sent("look").len(), 1);
}

#[tokio::test]
async fn an_empty_result_or_an_error_leaves_a_premise_inconclusive() {
    let results = [
        (200, json!([])),
        (200, json!([{"total": null}])),
        (200, json!([{"count": 0, "sum": "0.00"}])),
        (200, json!({"items": [], "total": 0, "page": 1})),
        (400, json!("No such metric.")),
    ];
    for result in results {
        let world = World::new().await;
        let quote = result.1.to_string();
        world.server.replies("look", [result]);
        let model = rounds([
            plan("look users"),
            json!({"verdicts": verdict(2, false, &quote)}),
        ]);
        let outcome = world
            .run(&analyst("max_iterations = 2"), &model, "Why?")
            .await;
        assert_eq!(
            outcome.evidence[0].standing,
            Some(Standing::Inconclusive),
            "{quote}"
        );
        assert_has(
            outcome.answer.unwrap(),
            &["Still open:\n- look users shows it"],
        );
    }
}

#[tokio::test]
async fn one_correction_on_better_evidence_keeps_the_answer() {
    let model = rounds([
        plan("look weeks"),
        json!({"verdicts": verdict(2, true, "weeks"), "plan": [node("look days", Value::Null)]}),
        json!({"verdicts": verdict(2, false, "days"), "answer": {"text": "It was the days."}}),
    ]);
    let (_world, outcome) = run("", &model).await;
    assert_ends(&outcome, Status::Done, "");
    let corrected = &outcome.evidence[0];
    assert_eq!(corrected.standing, Some(Standing::Rejected));
    assert_eq!(corrected.args, Some(json!({"order_id": "days"})));
}

#[tokio::test]
async fn a_node_passes_the_gate_and_its_approval_survives_a_restart() {
    let model = rounds([
        plan("refund A-1"),
        json!({"answer": answer("Refunded.", "\"ok\": true")}),
    ]);
    let (world, waiting) = run("", &model).await;
    assert_ends(&waiting, Status::Waiting, "approval");
    let restarted = world.start(&analyst(""), &model).await;
    let outcome = restarted
        .decide(&waiting.pending[0].id, Decision::approve())
        .await
        .unwrap();
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(outcome.actions.len(), 1);
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_planners_nodes_are_other_workers_tasks() {
    let model = rounds([
        json!({"plan": [action("look weeks", "desk")]}),
        json!({"answer": answer("The desk knows.", "Looked it up")}),
    ]);
    let world = world().await;
    let runtime = world
        .start(&(desk("look", "read", "") + PLANNER), &model)
        .await;
    let outcome = runtime
        .run(Request::new("Why?").depth(Depth::Ralph))
        .await
        .unwrap();
    assert_eq!(outcome.answer.unwrap(), "The desk knows.");
    assert_eq!(looked(&world), [json!("weeks")]);
    assert_lacks(&iterations(&model)[1], &["fact"]);
}
