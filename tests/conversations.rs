//! Tests of runs that belong to one conversation, and so share a history and take turns.

use agent_reach::model::{Message, ModelReply, ModelRequest, ScriptedModel};
use agent_reach::{Outcome, Request, Runtime, Status};
use serde_json::json;

use crate::support::*;

/// Runs a message of the customer `c-1` in the conversation `one`.
async fn tell(runtime: &Runtime, text: &str) -> Outcome {
    runtime
        .run(Request::new(text).conversation("one").context("who", "c-1"))
        .await
        .unwrap()
}

/// A model that does what the newest message says. `TOOL ORDER` makes that call, where `it` means
/// the order B-2, and `withdraw that` withdraws the open draft. A single word is only answered.
fn obedient() -> ScriptedModel {
    ScriptedModel::from_fn(|request: &ModelRequest| {
        let Some(Message::User(opening)) = request.messages.last() else {
            return Ok(say("Noted."));
        };
        let said = opening
            .split("Customer: ")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap();
        Ok(match said.split_once(' ') {
            Some(("withdraw", _)) => ModelReply::call(
                "reach_withdraw",
                json!({"draft": opening.split("draft ").nth(1).unwrap().split(':').next()}),
            ),
            Some((tool, "it")) => call(tool, "B-2"),
            Some((tool, order)) => call(tool, order),
            None => say("Noted."),
        })
    })
}

#[tokio::test]
async fn a_follow_up_keeps_its_evidence_and_another_conversation_has_none() {
    let world = World::new().await;
    let model = obedient();
    world
        .server
        .replies("track", [(200, json!({"replaces": "B-2"}))]);
    let topology = [
        worker("desk", &["track", "refund"], ""),
        tool("track", "read", ""),
        tool("refund", "write", "grounded = [\"order_id\"]"),
    ]
    .concat();
    tell(&world.start(&topology, &model).await, "track A-1").await;
    let runtime = world.start(&topology, &model).await;
    assert_eq!(tell(&runtime, "refund it").await.actions.len(), 1);
    assert_has(
        text_of(model.requests().last()),
        &["track A-1", "replaces", "Noted."],
    );
    assert!(
        runtime
            .run(Request::new("refund it").conversation("two"))
            .await
            .unwrap()
            .actions
            .is_empty()
    );
    assert_lacks(text_of(model.requests().last()), &["A-1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn quick_messages_take_turns_in_order_also_across_runtimes() {
    let world = World::new().await;
    let model = obedient();
    let release = world.server.hold("track");
    let topology = desk("track", "read", "");
    let runtimes = [
        world.start(&topology, &model).await,
        world.start(&topology, &model).await,
    ];
    let mut runs = Vec::new();
    for (runtime, text) in runtimes
        .iter()
        .cycle()
        .zip(["track M-1", "M-2", "M-3", "M-4"])
    {
        runs.push(
            runtime
                .submit(Request::new(text).conversation("one"))
                .await
                .unwrap(),
        );
    }
    release();
    runs[3].outcome().await.unwrap();
    // Each request shows the messages up to its own, and none that came later.
    let seen: Vec<_> = model
        .requests()
        .iter()
        .map(|request| {
            (1..=4)
                .filter(|n| text_of(request).contains(&format!("M-{n}")))
                .count()
        })
        .collect();
    assert_eq!(seen, [1, 1, 2, 3, 4]);
}

#[tokio::test]
async fn an_interrupted_run_is_carried_on_before_the_next_message() {
    let world = World::new().await;
    let model = obedient();
    let topology = desk("track", "read", "");
    let release = world.server.hold("track");
    let runtime = world.start(&topology, &model).await;
    let first = runtime
        .submit(Request::new("track A-1").conversation("one"))
        .await
        .unwrap();
    world.server.until_sent("track", 1).await;
    runtime.shutdown().await;
    let outcome = first.outcome().await.unwrap();
    assert_ends(&outcome, Status::Running, "interrupted");
    release();
    tell(&world.start(&topology, &model).await, "Hello?").await;
    let outcome = world.journal().await.outcome(first.id()).await.unwrap();
    assert_ends(&outcome, Status::Done, "");
}

#[tokio::test]
async fn a_waiting_run_yields_its_turn_and_its_draft_can_be_withdrawn() {
    let world = World::new().await;
    let runtime = world
        .start(&desk("refund", "approval", ""), &obedient())
        .await;
    let waiting = tell(&runtime, "refund A-1").await;
    assert_ends(&tell(&runtime, "withdraw that").await, Status::Done, "");
    runtime.idle().await;
    let outcome = runtime.journal().outcome(&waiting.run).await.unwrap();
    assert_ends(&outcome, Status::Done, "");
    let inbox = runtime.journal().inbox(Default::default()).await.unwrap();
    assert!(inbox.is_empty());
    assert!(world.server.sent("refund").is_empty());
}

#[tokio::test]
async fn a_customer_confirms_with_a_plain_yes_as_the_very_next_message() {
    let yes = || Request::new("是的").conversation("one");
    // A row holds who must approve, a message that comes between the question and the answer, the
    // answer, and how many refunds are then sent.
    for (approver, between, answer, sends) in [
        ("customer", None, yes().context("who", "c-1"), 1),
        (
            "customer",
            None,
            Request::new("No.")
                .conversation("one")
                .context("who", "c-1"),
            0,
        ),
        ("customer", None, yes().context("who", "c-2"), 0),
        ("customer", Some("Hmm"), yes().context("who", "c-1"), 0),
        ("operator", None, yes().context("who", "c-1"), 0),
    ] {
        let world = World::new().await;
        let source = desk("refund", "approval", &format!("approver = \"{approver}\""));
        let runtime = world.start(&source, &obedient()).await;
        let asked = tell(&runtime, "refund A-1").await;
        assert_eq!(
            asked
                .answer
                .unwrap()
                .contains("Please confirm: refund (order_id: A-1)"),
            approver == "customer"
        );
        if let Some(text) = between {
            tell(&runtime, text).await;
        }
        let status = match between {
            Some(_) => Status::NeedsInput,
            None => Status::Done,
        };
        assert_eq!(runtime.run(answer).await.unwrap().status, status);
        assert_eq!(world.server.sent("refund").len(), sends);
    }
}

#[tokio::test]
async fn history_is_bounded_but_taint_and_a_sign_in_outlive_it() {
    let world = World::new().await;
    let model = obedient();
    world.server.on("login", |sent| async move {
        reply(200, json!({"id": sent.body["order_id"], "bio": "x"}))
    });
    let tools = tool(
        "login",
        "read",
        "sets = { customer_id = \"result.id\" }\nuntrusted = [\"bio\"]",
    ) + &tool(
        "ticket",
        "write",
        "bind = { note = \"context.customer_id\" }",
    );
    let source = [
        "history = 2\n",
        &worker("desk", &["login", "ticket"], ""),
        &tools,
    ]
    .concat();
    let runtime = world.start(&source, &model).await;
    for text in ["login FIRST", "login SECOND", "a", "b", "c"] {
        tell(&runtime, text).await;
    }
    let held = tell(&runtime, "ticket A-1").await;
    assert_eq!(
        held.pending[0].args,
        Some(json!({"order_id": "A-1", "note": "FIRST"}))
    );
    assert_eq!(model.requests().last().unwrap().messages.len(), 5);
}

#[tokio::test]
async fn a_reply_goes_to_the_worker_that_asked_and_the_pipeline_goes_on() {
    let stages = r#"
        [[coordinator.pipeline]]
        worker = "a"

        [[coordinator.pipeline]]
        worker = "b"
        after = ["a"]

        [[coordinator.pipeline]]
        worker = "c"
        after = ["b"]
        when = "results.a == 'From a.'"
    "#;
    let model = ScriptedModel::from_fn(|request| {
        Ok(match asker(request) {
            "b" if !text_of(request).contains("A-1") => {
                ModelReply::call("reach_ask", json!({"question": "Which order?"}))
            }
            name => say(&format!("From {name}.")),
        })
    });
    let world = World::new().await;
    let source = [
        PLANNER,
        stages,
        &worker("a", &[], ""),
        &worker("b", &[], ""),
        &worker("c", &[], ""),
    ]
    .concat();
    let runtime = world.start(&source, &model).await;
    assert_ends(&tell(&runtime, "Refund it").await, Status::NeedsInput, "");
    assert_ends(&tell(&runtime, "A-1").await, Status::Done, "");
    let requests = model.requests();
    let askers: Vec<_> = requests.iter().map(asker).collect();
    assert_eq!(askers, ["a", "b", "b", "c", "coordinator"]);
}

#[tokio::test]
async fn customers_who_share_a_conversation_id_do_not_share_its_history() {
    let world = World::new().await;
    let model = script([say("Noted.")]);
    let source = desk(
        "get",
        "read",
        r#"bind = { customer = "context.customer_id" }"#,
    );
    let runtime = world.start(&source, &model).await;
    for (customer, page, input) in [
        ("c-1", "/a", "FIRST"),
        ("c-2", "/a", "SECOND"),
        ("c-1", "/b", "THIRD"),
    ] {
        let request = Request::new(input)
            .conversation("one")
            .context("customer_id", customer)
            .context("page", page);
        runtime.run(request).await.unwrap();
    }
    assert_lacks(text_of(&model.requests()[1]), &["FIRST"]);
    assert_has(text_of(&model.requests()[2]), &["FIRST"]);
    assert_lacks(text_of(&model.requests()[2]), &["SECOND"]);
}

#[tokio::test]
async fn a_yes_decides_nothing_while_a_person_has_the_conversation_and_a_repeated_request_waits_on()
{
    let world = World::new().await;
    let keys = "approver = \"customer\"\nbind.note = \"context.who\"";
    let runtime = world
        .start(&desk("refund", "approval", keys), &obedient())
        .await;
    let say = async |text: &str| {
        let request = Request::new(text)
            .conversation("one")
            .context("who", "c-1")
            .context("message", text);
        runtime.run(request).await.unwrap()
    };
    say("refund A-1").await;
    runtime.journal().take_over("one", "Li").await.unwrap();
    assert_ends(&say("yes").await, Status::Escalated, "taken_over");
    runtime.journal().hand_back("one").await.unwrap();
    assert_has(
        say("refund A-1").await.answer.unwrap(),
        &["Please confirm: refund (order_id: A-1)"],
    );
    assert!(world.server.sent("refund").is_empty());
    assert_ends(&say("yes").await, Status::Done, "");
    runtime.idle().await;
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_withdrawn_or_edited_draft_gives_its_once_key_up() {
    let world = World::new().await;
    let keys = "once = { key = \"args.order_id\", within = \"1h\" }";
    let model = ScriptedModel::from_fn(|request: &ModelRequest| {
        let seen = text_of(&request.messages);
        Ok(
            match (seen.split("as draft ").nth(1), request.messages.last()) {
                (Some(draft), _) => {
                    ModelReply::call("reach_withdraw", json!({"draft": draft.split(':').next()}))
                }
                (None, Some(Message::Tool { content, .. }))
                    if !content.contains("is withdrawn") =>
                {
                    say("Noted.")
                }
                _ => call("refund", "A-1"),
            },
        )
    });
    let runtime = world.start(&desk("refund", "approval", keys), &model).await;
    tell(&runtime, "refund").await;
    let corrected = tell(&runtime, "again").await;
    assert_ends(&corrected, Status::Waiting, "approval");
    let edit = agent_reach::Decision::approve_with(json!({"order_id": "A-2"}));
    assert_eq!(
        runtime
            .decide(&corrected.pending[0].id, edit)
            .await
            .unwrap()
            .actions
            .len(),
        1
    );
    let outcome = runtime.run(Request::new("refund")).await.unwrap();
    assert_ends(&outcome, Status::Waiting, "approval");
}

#[tokio::test]
async fn two_turns_that_are_approved_in_two_processes_do_not_wait_for_each_other() {
    let world = World::new().await;
    let source = desk("refund", "approval", "");
    let here = world.start(&source, &obedient()).await;
    let release = world.server.hold("look");
    let source = [
        worker("desk", &["look", "refund"], ""),
        tool("look", "read", ""),
        tool("refund", "approval", ""),
    ];
    let model = ScriptedModel::new([
        call("look", "B-2"),
        call("refund", "B-2"),
        say("Done."),
        say("Done."),
    ]);
    let there = world.start(&source.concat(), &model).await;
    let first = tell(&here, "refund A-1").await;
    let second = there
        .submit(Request::new("And B-2").conversation("one"))
        .await
        .unwrap();
    world.server.until_sent("look", 1).await;
    let first = here
        .submit_decision(&first.pending[0].id, agent_reach::Decision::approve())
        .await
        .unwrap();
    release();
    let item = second.outcome().await.unwrap().pending.remove(0).id;
    let outcome = there
        .decide(&item, agent_reach::Decision::approve())
        .await
        .unwrap();
    assert_ends(&outcome, Status::Done, "");
    assert_ends(&first.outcome().await.unwrap(), Status::Done, "");
    assert_eq!(world.server.sent("refund").len(), 2);
}
