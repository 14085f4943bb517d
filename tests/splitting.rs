//! Tests of how a planner or a pipeline splits a request into tasks, and gathers their answers.

use std::sync::Arc;

use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{Request, Status};
use serde_json::json;
use tokio::sync::Barrier;

use crate::support::*;

/// The keys of a worker that answers with a list of intents.
const INTENTS: &str = r#"
    output.type = "object"
    output.properties.intents = { type = "array", items = { type = "string" } }
    output.required = ["intents"]
"#;

/// A reply in which the coordinator gives a worker a task.
fn delegate(worker: &str) -> ModelReply {
    ModelReply::call(worker, json!({"task": format!("TASK-{worker}")}))
}

/// Has these routes answer only once this many calls are waiting, so that a test ends only if its
/// calls run side by side.
fn meet_at_the_backend(world: &World, routes: &[&'static str], callers: usize) {
    let barrier = Arc::new(Barrier::new(callers));
    for route in routes.iter().copied() {
        let barrier = barrier.clone();
        world.server.on(route, move |_| {
            let barrier = barrier.clone();
            async move {
                barrier.wait().await;
                reply(200, json!(format!("RAW-{route}")))
            }
        });
    }
}

#[tokio::test]
async fn a_planned_split_runs_workers_side_by_side_and_apart() {
    let world = World::new().await;
    meet_at_the_backend(&world, &["track", "ticket"], 2);
    let topology = [
        PLANNER,
        &worker("order", &["track"], ""),
        &worker("sales", &["ticket"], ""),
        &tool("track", "read", ""),
        &tool("ticket", "write", ""),
    ];
    let model = scripts([
        (
            "coordinator",
            vec![
                delegate("order")
                    .and_call("sales", json!({"task": "File it"}))
                    .with_usage(5, 1),
                say("Both done."),
            ],
        ),
        (
            "order",
            vec![call("track", "A-1").with_usage(7, 2), say("In Wuhan.")],
        ),
        ("sales", vec![call("ticket", "A-1"), say("Filed.")]),
    ]);
    let outcome = world.run(&topology.concat(), &model, "Help with A-1").await;

    assert_eq!(outcome.status, Status::Done);
    assert_eq!(outcome.answer.as_deref(), Some("Both done."));
    assert_eq!(outcome.usage.tokens(), 15);
    let actions: Vec<_> = outcome
        .actions
        .iter()
        .map(|action| (&*action.worker, &*action.tool))
        .collect();
    assert_eq!(actions, [("sales", "ticket")]);
    let planner = requests_of(&model, "coordinator");
    let order = requests_of(&model, "order");
    assert_eq!(offered(&planner[0]), ["order", "sales"]);
    assert_eq!(offered(&order[0]), ["track"]);
    assert_has(
        text_of(&order),
        &["TASK-order", "Help with A-1", "RAW-track"],
    );
    assert_lacks(
        text_of(&order),
        &[
            "RAW-ticket",
            "INSTRUCTIONS-sales",
            "INSTRUCTIONS-coordinator",
        ],
    );
    assert_has(text_of(&planner[1]), &["In Wuhan.", "Filed."]);
    assert_lacks(text_of(&planner), &["RAW-"]);
    let tasks = world.journal().await.tasks(&outcome.run).await.unwrap();
    let tree: Vec<_> = tasks
        .iter()
        .map(|task| (&*task.name, task.parent, task.plan_version))
        .collect();
    assert_eq!(
        tree,
        [
            ("coordinator", None, 1),
            ("order", Some(1), 2),
            ("sales", Some(1), 2)
        ]
    );
}

#[tokio::test]
async fn the_calls_of_one_reply_run_side_by_side() {
    let world = World::new().await;
    meet_at_the_backend(&world, &["track"], 2);
    let model = script([
        call("track", "A-1").and_call("track", json!({"order_id": "A-2"})),
        say("Done."),
    ]);
    let outcome = world.run(&desk("track", "read", ""), &model, "Hi").await;
    assert_ends(&outcome, Status::Done, "");
}

#[tokio::test]
async fn a_pipeline_routes_on_output_and_passes_a_single_text_on() {
    let routed = |name: &str| {
        stage(&format!(
            r#"
            worker = "{name}"
            after = ["intent"]
            when = "'{name}' in results.intent.intents"
            "#
        ))
    };
    let topology = [
        stage("worker = \"intent\""),
        routed("order"),
        routed("refund"),
        worker("intent", &[], INTENTS),
        worker("order", &[], ""),
        worker("refund", &[], ""),
    ];
    let model = scripts([
        (
            "intent",
            vec![
                say(r#"{"intents": "order"}"#),
                say("```json\n{\"intents\": [\"order\"]}\n```"),
            ],
        ),
        ("order", vec![say("订单已发货。")]),
    ]);
    let outcome = World::new()
        .await
        .run(&topology.concat(), &model, "我的订单到哪了？")
        .await;

    assert_eq!(outcome.status, Status::Done);
    assert_eq!(outcome.answer.as_deref(), Some("订单已发货。"));
    let requests = model.requests();
    let askers: Vec<_> = requests.iter().map(asker).collect();
    assert_eq!(askers, ["intent", "intent", "order"]);
    assert_has(
        text_of(&model.requests()[1]),
        &["`intents`", "does not fit"],
    );
    assert_has(
        text_of(&model.requests()[2]),
        &["result from=\\\"intent\\\""],
    );
}

#[tokio::test]
async fn for_each_makes_a_task_per_element_and_several_texts_are_written_up() {
    let world = World::new().await;
    meet_at_the_backend(&world, &["track"], 2);
    let each = stage(
        r#"
        worker = "order"
        for_each = "words.filter(w, w.startsWith('A-'))"
        when = "item != 'A-3'"
        task = "Track {{ item }}"
        "#,
    );
    let model = ScriptedModel::from_fn(|request| {
        let id = text_of(request)
            .split("Task: Track ")
            .nth(1)
            .map(|rest| rest[..3].to_owned());
        Ok(match id {
            Some(id) if results(request).is_empty() => call("track", &id),
            Some(id) => say(&format!("Found {id}.")),
            None => say("Both found."),
        })
    });
    let source = [
        PLANNER,
        &each,
        &worker("order", &["track"], ""),
        &tool("track", "read", ""),
    ]
    .concat();
    let outcome = world.run(&source, &model, "A-1, A-2 and A-3").await;

    assert_eq!(outcome.answer.as_deref(), Some("Both found."));
    let [writing] = &requests_of(&model, "coordinator")[..] else {
        panic!("one call writes the answer")
    };
    assert_has(text_of(writing), &["Found A-1.", "Found A-2."]);
    assert!(writing.tools.is_empty());
    assert_eq!(world.server.sent("track").len(), 2);
}

#[tokio::test]
async fn a_reply_template_and_a_question_need_no_model() {
    let ask = stage("ask = \"Which order?\"\nwhen = \"!request.contains('A-')\"");
    let topology = [
        "[coordinator]\nreply = \"{{ answers | join(' + ') }}!\"\n",
        &stage("worker = \"a\""),
        &stage("worker = \"b\""),
        &ask,
        &worker("a", &[], ""),
        &worker("b", &[], ""),
    ];
    let world = World::new().await;
    let model = scripts([("a", vec![say("One")]), ("b", vec![say("{{ two }}")])]);
    assert_eq!(
        world
            .run(&topology.concat(), &model, "A-1")
            .await
            .answer
            .unwrap(),
        "One + {{ two }}!"
    );
    let asked = world.run(&topology.concat(), &model, "Hi").await;
    assert_eq!(asked.status, Status::NeedsInput);
    assert_eq!(
        asked.answer.as_deref(),
        Some("One\n{{ two }}\nWhich order?")
    );
}

#[tokio::test]
async fn a_task_that_fails_blocks_those_after_it_and_is_not_hidden() {
    let stages = [
        stage("worker = \"a\""),
        stage("worker = \"b\"\nafter = [\"a\"]"),
        stage("worker = \"c\"\nafter = [\"b\"]"),
        stage("worker = \"d\""),
    ];
    let workers = [
        worker("a", &[], "done_when = \"false\""),
        worker("b", &[], ""),
        worker("c", &[], ""),
        worker("d", &[], ""),
    ];
    let model = scripts([("a", vec![say("CLAIM")]), ("d", vec![say("D is done.")])]);
    let outcome = World::new()
        .await
        .run(&(stages.concat() + &workers.concat()), &model, "Hi")
        .await;
    assert_ends(&outcome, Status::Incomplete, "unverified");
    assert_eq!(
        outcome.answer.unwrap(),
        "D is done.\nSorry, I could not finish your request."
    );
}

#[tokio::test]
async fn a_planner_cannot_hide_a_failure_but_can_make_up_for_it() {
    let topology = [
        PLANNER,
        &worker("a", &["track"], "done_when = \"calls.size() > 0\""),
        &tool("track", "read", ""),
    ]
    .concat();
    let model = |second_try: ModelReply| {
        ScriptedModel::from_fn(move |request| {
            Ok(match (asker(request), results(request).len()) {
                ("coordinator", 0) => delegate("a"),
                ("coordinator", 1) => second_try.clone(),
                ("a", 0) if text_of(request).contains("AGAIN") => call("track", "A-1"),
                _ => say("All is well."),
            })
        })
    };
    let world = World::new().await;
    let hidden = world
        .run(&topology, &model(say("All is well.")), "Hi")
        .await;
    assert_ends(&hidden, Status::Incomplete, "unverified");
    assert_lacks(hidden.answer.unwrap(), &["All is well"]);
    let outcome = world
        .run(
            &topology,
            &model(ModelReply::call("a", json!({"task": "AGAIN"}))),
            "Hi",
        )
        .await;
    assert_ends(&outcome, Status::Done, "");
}

#[tokio::test]
async fn a_request_can_name_its_worker() {
    let model = scripts([("b", vec![say("From b.")])]);
    let world = World::new().await;
    let source = [PLANNER, &worker("a", &[], ""), &worker("b", &[], "")].concat();
    let runtime = world.start(&source, &model).await;
    assert_eq!(
        runtime
            .run(Request::new("Hi").worker("b"))
            .await
            .unwrap()
            .answer
            .unwrap(),
        "From b."
    );
    assert_has(
        runtime
            .run(Request::new("Hi").worker("zz"))
            .await
            .unwrap_err()
            .to_string(),
        &["no worker `zz`", "`a`, `b`"],
    );
}

#[tokio::test]
async fn for_each_is_bounded() {
    let topology = [
        "max_tasks = 2\n",
        &stage("worker = \"a\"\nfor_each = \"[1, 2, 3]\""),
        &worker("a", &[], ""),
    ]
    .concat();
    let outcome = World::new().await.run(&topology, &scripts([]), "Hi").await;
    assert_ends(&outcome, Status::Incomplete, "max_tasks");
}
