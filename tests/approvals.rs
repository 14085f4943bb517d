//! Tests of drafts, which are calls held for approval, and of what people decide about them.

use agent_reach::model::ModelReply;
use agent_reach::{Decision, Error, ItemKind, Request, Status};
use serde_json::json;

use crate::support::*;

/// The arguments of a call of `refund`.
fn refund(order_id: &str, amount: f64) -> serde_json::Value {
    json!({"order_id": order_id, "amount": amount})
}

/// A model that refunds this amount for the order A-1, and then answers.
fn refunding(amount: f64) -> agent_reach::model::ScriptedModel {
    script([
        ModelReply::call("refund", refund("A-1", amount)),
        say("Finished."),
    ])
}

#[tokio::test]
async fn parallel_drafts_have_their_own_ids_survive_restarts_and_lose_no_result() {
    let world = World::new().await;
    world.server.replies("track", [(200, json!("FREE-RESULT"))]);
    let topology = [
        worker("desk", &["track", "refund"], ""),
        tool("track", "read", ""),
        tool("refund", "write", "approve_when = \"args.amount > 100\""),
    ]
    .concat();
    let batch = [("A-1", 100.5), ("A-2", 200.0), ("A-3", 100.0)]
        .iter()
        .fold(call("track", "A-1"), |reply, (id, amount)| {
            reply.and_call("refund", refund(id, *amount))
        });
    let model = script([batch, say("Finished.")]);
    let waiting = world.run(&topology, &model, "Hi").await;
    assert_ends(&waiting, Status::Waiting, "approval");
    assert_eq!(world.server.bodies("refund"), [refund("A-3", 100.0)]);

    let inbox = world
        .journal()
        .await
        .inbox(Default::default())
        .await
        .unwrap();
    assert_eq!(inbox, waiting.pending);
    let id = |order: &str| {
        inbox
            .iter()
            .find(|item| item.args.as_ref().unwrap()["order_id"] == order)
            .unwrap()
            .id
            .clone()
    };
    let restarted = async || world.start(&topology, &model).await;
    let outcome = restarted()
        .await
        .decide(&id("A-1"), Decision::reject("TOO-LATE"))
        .await
        .unwrap();
    assert_ends(&outcome, Status::Waiting, "approval");
    let outcome = restarted()
        .await
        .decide(&id("A-2"), Decision::approve())
        .await
        .unwrap();
    assert_ends(&outcome, Status::Done, "");

    assert_eq!(
        world.server.bodies("refund"),
        vec![refund("A-3", 100.0), refund("A-2", 200.0)]
    );
    assert_eq!(world.server.sent("track").len(), 1);
    let seen = last_results(&model);
    assert!(
        seen.len() == 4 && seen[0].contains("FREE-RESULT") && seen[1].contains("TOO-LATE"),
        "{seen:?}"
    );
    assert_eq!(
        world
            .journal()
            .await
            .inbox(Default::default())
            .await
            .unwrap(),
        []
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn of_many_decisions_at_once_exactly_one_counts() {
    let world = World::new().await;
    let topology = desk("refund", "approval", "");
    let model = refunding(5.0);
    let id = world
        .run(&topology, &model, "Hi")
        .await
        .pending
        .remove(0)
        .id;
    let mut runtimes = Vec::new();
    for _ in 0..6 {
        runtimes.push(world.start(&topology, &model).await);
    }
    let decided = futures::future::join_all(
        runtimes
            .iter()
            .map(|runtime| runtime.decide(&id, Decision::approve())),
    )
    .await;
    assert_eq!(
        decided
            .iter()
            .filter(|result| matches!(result, Err(Error::AlreadyDecided { .. })))
            .count(),
        5,
        "{decided:?}"
    );
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_decision_reaches_a_run_that_is_active_elsewhere() {
    let world = World::new().await;
    let release = world.server.hold("track");
    let topology = [
        PLANNER.to_owned(),
        desk("refund", "approval", ""),
        worker("tracker", &["track"], ""),
        tool("track", "read", ""),
    ]
    .concat();
    let task = json!({"task": "See to A-1."});
    let both = ModelReply::call("desk", task.clone()).and_call("tracker", task);
    let model = scripts([
        ("coordinator", vec![both, say("Finished.")]),
        ("desk", vec![call("refund", "A-1"), say("Refunded.")]),
        ("tracker", vec![call("track", "A-1"), say("On its way.")]),
    ]);
    let owner = world.start(&topology, &model).await;
    let other = world.start(&topology, &model).await;
    let run = owner.submit(Request::new("Hi")).await.unwrap();
    let mut events = owner.journal().events(run.id(), 0);
    while !text_of(events.next().await.unwrap().unwrap()).contains("held") {}

    let id = other
        .journal()
        .inbox(Default::default())
        .await
        .unwrap()
        .remove(0)
        .id;
    let (decided, ()) = tokio::join!(other.decide(&id, Decision::approve()), async {
        world.server.until_sent("refund", 1).await;
        release();
    });
    assert_eq!(decided.unwrap(), run.outcome().await.unwrap());
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn edited_arguments_pass_the_gate_and_a_bad_edit_leaves_the_draft() {
    let world = World::new().await;
    let model = refunding(900.0);
    let rules = r#"
        deny_when = [{ rule = "args.amount > 5000", message = "TOO-MUCH" }]
        bind = { note = "context.who" }
    "#;
    let runtime = world
        .start(&desk("refund", "approval", rules), &model)
        .await;
    let id = runtime
        .run(Request::new("Hi").context("who", "c-1"))
        .await
        .unwrap()
        .pending
        .remove(0)
        .id;
    for (bad, cause) in [
        (json!({"order_id": 1}), "`order_id`"),
        (refund("A-1", 6000.0), "TOO-MUCH"),
        (json!([]), "object"),
    ] {
        assert_has(
            runtime
                .decide(&id, Decision::approve_with(bad))
                .await
                .unwrap_err()
                .to_string(),
            &[cause],
        );
    }
    assert_has(
        runtime
            .decide(&id, Decision::happened())
            .await
            .unwrap_err()
            .to_string(),
        &["approve or reject"],
    );
    runtime
        .decide(
            &id,
            Decision::approve_with(json!({"order_id": "A-1", "amount": 90, "note": "c-2"}))
                .by("lead"),
        )
        .await
        .unwrap();

    assert_eq!(
        world.server.bodies("refund"),
        [json!({"order_id": "A-1", "amount": 90, "note": "c-1"})]
    );
    assert_has(&last_results(&model)[0], &["changed the arguments"]);
    assert_lacks(&last_results(&model)[0], &["note"]);
    let [entry] = &runtime.journal().audit(Default::default()).await.unwrap()[..] else {
        panic!("one write")
    };
    assert_eq!(entry.approved_by.as_deref(), Some("lead"));
    assert_eq!(entry.proposed_args.clone(), Some(refund("A-1", 900.0)));
    let replayed = runtime
        .journal()
        .replay(&entry.run)
        .await
        .unwrap()
        .remove(0)
        .calls
        .remove(0);
    assert_eq!(&replayed.approved_by, &entry.approved_by);
    assert_eq!(&replayed.proposed_args, &entry.proposed_args);
}

#[tokio::test]
async fn an_approved_draft_meets_the_topology_of_the_day() {
    let world = World::on_sqlite().await;
    let model = refunding(5.0);
    let topology = desk("refund", "approval", "");
    let approve_under = async |changed: String| {
        let id = world
            .run(&topology, &model, "Hi")
            .await
            .pending
            .remove(0)
            .id;
        world
            .start(&changed, &model)
            .await
            .decide(&id, Decision::approve())
            .await
            .unwrap()
    };
    let outcome = approve_under(desk("refund", "approval", "deny_when = \"true\"")).await;
    assert_ends(&outcome, Status::Done, "");
    let outcome = approve_under(worker("desk", &[], "")).await;
    assert_ends(&outcome, Status::Done, "");
    let moved = approve_under(topology.replace("$WORLD/refund", "$WORLD/refund/v2")).await;
    assert_has(&moved.pending[0].why, &["has changed"]);
    assert!(world.server.sent("refund").is_empty());
    assert_eq!(
        approve_under(desk("refund", "approval", "description = \"Reworded.\""))
            .await
            .actions
            .len(),
        1
    );
}

#[tokio::test]
async fn a_rule_that_cannot_be_evaluated_lets_nothing_through() {
    let world = World::new().await;
    let model = script([call("refund", "A-1"), say("Finished.")]);
    let source = desk("refund", "write", "approve_when = \"args.amount > 1\"");
    let outcome = world.run(&source, &model, "Hi").await;
    assert_ends(&outcome, Status::Waiting, "approval");
    let source = desk("refund", "approval", "deny_when = \"args.amount > 1\"");
    let outcome = world.run(&source, &model, "Hi").await;
    assert_ends(&outcome, Status::Done, "");
    assert_has(&last_results(&model)[0], &["cannot be evaluated"]);
    assert!(world.server.sent("refund").is_empty());
}

#[tokio::test]
async fn an_expired_draft_cannot_be_approved_and_the_model_hears_of_it() {
    let world = World::new().await;
    let model = refunding(5.0);
    let source = desk("refund", "approval", "expires_after = \"0s\"");
    let runtime = world.start(&source, &model).await;
    let id = runtime
        .run(Request::new("Hi"))
        .await
        .unwrap()
        .pending
        .remove(0)
        .id;
    assert_has(
        runtime
            .decide(&id, Decision::approve())
            .await
            .unwrap_err()
            .to_string(),
        &["expired"],
    );
    runtime.run(Request::new("Hi")).await.unwrap();
    let [lapsed] = &runtime.resume_all().await.unwrap()[..] else {
        panic!("one run has an expired draft")
    };
    assert_ends(&lapsed.outcome().await.unwrap(), Status::Done, "");
    assert_has(&last_results(&model)[0], &["expired"]);
    assert!(world.server.sent("refund").is_empty());
}

#[tokio::test]
async fn cancelling_voids_drafts() {
    let world = World::new().await;
    let model = refunding(5.0);
    let runtime = world.start(&desk("refund", "approval", ""), &model).await;
    let waiting = runtime.run(Request::new("Hi")).await.unwrap();
    let outcome = runtime.cancel(&waiting.run).await.unwrap();
    assert_ends(&outcome, Status::Cancelled, "cancelled");
    assert_has(
        runtime
            .decide(&waiting.pending[0].id, Decision::approve())
            .await
            .unwrap_err()
            .to_string(),
        &["void"],
    );
    assert!(
        world.server.sent("refund").is_empty()
            && runtime
                .journal()
                .inbox(Default::default())
                .await
                .unwrap()
                .is_empty()
    );
}

#[tokio::test]
async fn an_escalation_carries_what_was_tried_and_takes_an_answer() {
    let world = World::new().await;
    world.server.replies("track", [(403, json!("KEY-REVOKED"))]);
    let runtime = world
        .start(&desk("track", "read", ""), &script([call("track", "A-1")]))
        .await;
    let item = runtime
        .run(Request::new("Where is A-1?"))
        .await
        .unwrap()
        .pending
        .remove(0);
    assert_eq!(item.kind, ItemKind::Escalation);
    assert_eq!(item.input, "Where is A-1?");
    assert_eq!(item.tried.len(), 1);
    assert_eq!(item.tool.as_deref(), Some("track"));
    assert_has(&item.why, &["403", "KEY-REVOKED"]);
    let resolved = runtime
        .decide(&item.id, Decision::answer("It is in Wuhan."))
        .await
        .unwrap();
    assert_eq!(resolved.status, Status::Done);
    assert_eq!(resolved.answer.as_deref(), Some("It is in Wuhan."));
    assert_eq!(resolved.pending.len(), 0);
}

#[tokio::test]
async fn a_draft_suspends_its_planner_while_other_tasks_go_on() {
    let world = World::new().await;
    let topology = [
        PLANNER,
        &worker("a", &["refund"], ""),
        &worker("b", &[], ""),
        &tool("refund", "approval", ""),
    ]
    .concat();
    let split = ModelReply::call("a", json!({"task": "x"})).and_call("b", json!({"task": "y"}));
    let model = scripts([
        ("coordinator", vec![split, say("All done.")]),
        ("a", vec![call("refund", "A-1"), say("Refunded.")]),
        ("b", vec![say("Found it.")]),
    ]);
    let waiting = world.run(&topology, &model, "Hi").await;
    assert_has(waiting.answer.unwrap(), &["Found it.", "needs to confirm"]);
    let done = world
        .start(&topology, &model)
        .await
        .decide(&waiting.pending[0].id, Decision::approve())
        .await
        .unwrap();
    assert_eq!(done.answer.as_deref(), Some("All done."));
    assert_eq!(requests_of(&model, "b").len(), 1);
}

#[tokio::test]
async fn an_approved_write_that_is_put_off_past_the_deadline_goes_to_a_person() {
    let world = World::new().await;
    let status = axum::http::StatusCode::TOO_MANY_REQUESTS;
    world.server.on("refund", move |_| async move {
        axum::response::IntoResponse::into_response((status, [("retry-after", "3600")]))
    });
    let runtime = world
        .start(&desk("refund", "approval", ""), &refunding(5.0))
        .await;
    let id = runtime
        .run(Request::new("Hi"))
        .await
        .unwrap()
        .pending
        .remove(0)
        .id;
    let outcome = runtime.decide(&id, Decision::approve()).await.unwrap();
    assert_ends(&outcome, Status::Escalated, "tool_failed");
}
