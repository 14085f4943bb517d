//! Tests of the Ralph loop, in which a worker plans hypotheses and judges them over iterations.
//!
//! The loop's own task is number 1, so the first node of its plan is number 2.

use agent_reach::model::ScriptedModel;
use agent_reach::{Decision, Depth, Outcome, Request, Status};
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

/// What the model was shown in each iteration.
fn iterations(model: &ScriptedModel) -> Vec<String> {
    model
        .requests()
        .iter()
        .filter(|request| is_iteration(request))
        .map(|request| text_of(&request.messages))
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
        &["The verdict on node 2 was dropped", "done, no verdict"],
    );
}

#[tokio::test]
async fn the_outcome_says_why_it_stopped_without_an_answer() {
    let endless = || thinker(|round| plan(&format!("look week-{round}")));
    let reversed = rounds([
        plan("look weeks"),
        json!({
            "verdicts": verdict(2, true, "weeks"),
            "plan": [node("look days", json!({"premise": "look weeks shows it"}))],
        }),
        json!({"verdicts": verdict(3, false, "days")}),
    ]);
    // A row holds the limits, the model, the reason for stopping, and the number of iterations.
    let cases = [
        ("", thinker(|_| plan("look weeks")), "oscillation", 5),
        ("", reversed, "oscillation", 3),
        ("", endless(), "max_iterations", 8),
        ("max_run_tokens = 250", endless(), "token_budget", 3),
    ];
    for (limits, model, reason, count) in cases {
        assert_ends(&run(limits, &model).await.1, Status::Incomplete, reason);
        assert_eq!(iterations(&model).len(), count, "{reason}");
    }
}

#[tokio::test]
async fn each_context_is_rebuilt_with_only_the_latest_observations_whole() {
    let world = World::new().await;
    let model = thinker(|round| plan(&format!("look week-{round}")));
    world.server.on("look", |sent| async move {
        reply(200, json!(format!("{}{}END", sent.turn, "x".repeat(1500))))
    });
    world.run(&analyst(""), &model, "Why did it fall?").await;
    assert!(
        iterations(&model)[1..]
            .iter()
            .all(|seen| seen.matches("END").count() == 1)
    );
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
        json!({"plan": [node("look weeks", json!({"worker": "desk"}))]}),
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
