//! Tests of what the store keeps: the audit, erasing, pruning and the store's version.

use std::time::Duration;

use agent_reach::model::ModelReply;
use agent_reach::{Decision, Error, Journal, Request, Status};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_audit_lists_writes_with_their_reasoning_and_approver() {
    let world = World::new().await;
    world.topology(
        &[
            worker("desk", &["track", "refund"], ""),
            tool("track", "read", ""),
            tool("refund", "approval", ""),
        ]
        .concat(),
    );
    let mut refund = call("refund", "A-1");
    refund.text = "=HYPERLINK(\"x\"), 因为损坏".into();
    world.serve_scripts([("desk", vec![call("track", "A-1"), refund, say("Finished.")])]);
    let waiting = world
        .reach(&["run", "Hi", "--context", "who=c-1", "--json"])
        .await
        .json();
    world
        .reach(&[
            "approve",
            waiting["pending"][0]["id"].as_str().unwrap(),
            "--by",
            "lead",
        ])
        .await;
    world.reach(&["run", "Hi", "--context", "who=c-2"]).await;

    let entries = world.reach(&["audit", "--json"]).await.lines();
    let seen: Vec<_> = entries
        .iter()
        .map(|entry| {
            json!([
                entry["tool"],
                entry["status"],
                entry["approved_by"],
                entry["result"]
            ])
        })
        .collect();
    assert_eq!(
        seen,
        [
            json!(["refund", "applied", "lead", {"ok": true}]),
            json!(["refund", "pending", null, null])
        ]
    );
    for (filter, count) in [
        (["--context", "who=c-2"], 1),
        (["--status", "applied"], 1),
        (["--tool", "track"], 0),
        (["--since", "1h"], 2),
        (["--until", "2001-01-01"], 0),
    ] {
        assert_eq!(
            world
                .reach(&["audit", "--json", filter[0], filter[1]])
                .await
                .lines()
                .len(),
            count,
            "{filter:?}"
        );
    }
    let csv = world.reach(&["audit", "--csv"]).await.out;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    assert!(
        reader
            .headers()
            .unwrap()
            .iter()
            .eq(entries[0].as_object().unwrap().keys())
    );
    assert_eq!(
        &reader.records().next().unwrap().unwrap()[10],
        "'=HYPERLINK(\"x\"), 因为损坏"
    );
}

#[tokio::test]
async fn forgetting_erases_one_customer_from_the_files_and_spares_the_others() {
    let world = World::new().await;
    world
        .server
        .replies("login", [(200, json!({"id": "GONE-id"}))]);
    let tools = tool("login", "read", "sets = { customer_id = \"result.id\" }")
        + &tool("refund", "approval", "");
    let model = agent_reach::model::ScriptedModel::from_fn(|request| {
        Ok(match text_of(request.messages.last()) {
            said if said.contains("sign me in") => call("login", "x"),
            said if said.contains("refund") => {
                ModelReply::call("refund", json!({"order_id": "A-1"}))
            }
            _ => say("Noted."),
        })
    });
    let runtime = world
        .start(&(worker("desk", &["login", "refund"], "") + &tools), &model)
        .await;
    let mut runs = Vec::new();
    for request in [
        Request::new("GONE-before-signing-in").conversation("GONE-chat"),
        Request::new("sign me in").conversation("GONE-chat"),
        Request::new("GONE-refund").context("customer_id", "GONE-id"),
        Request::new("KEPT-refund").context("customer_id", "other"),
    ] {
        runs.push(runtime.run(request).await.unwrap().run);
    }
    let journal = runtime.journal();
    assert_eq!(
        journal.forget("customer_id", "GONE-id").await.unwrap().runs,
        3
    );
    assert!(!world.stored().await.contains("GONE") && world.stored().await.contains("KEPT-refund"));
    assert_eq!(
        journal.outcome(&runs[2]).await.unwrap().status,
        Status::Erased
    );
    assert_eq!(journal.inbox(Default::default()).await.unwrap().len(), 1);
    assert_eq!(journal.audit(Default::default()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn pruning_frees_finished_runs_and_keeps_what_is_still_needed() {
    let world = World::new().await;
    let tools = tool("refund", "approval", "")
        + &tool(
            "ticket",
            "write",
            "once = { key = \"'k'\", within = \"1h\" }",
        );
    let model = scripts([
        ("a", vec![say("Hello.")]),
        ("b", vec![call("refund", "A-1")]),
        ("c", vec![call("ticket", "A-1"), say("Filed.")]),
    ]);
    let source = [
        worker("a", &[], ""),
        worker("b", &["refund"], ""),
        worker("c", &["ticket"], ""),
        tools,
    ]
    .concat();
    let runtime = world.start(&source, &model).await;
    let ask = |text: &str, worker: &str| Request::new(text).worker(worker);
    for request in [
        ask("finished", "a"),
        ask("history", "a").conversation("one"),
        ask("waiting", "b").conversation("one"),
        ask("once", "c"),
    ] {
        runtime.run(request).await.unwrap();
    }
    let journal = runtime.journal();
    assert_eq!(journal.prune(Duration::from_secs(3600)).await.unwrap(), 0);
    assert_eq!(journal.prune(Duration::ZERO).await.unwrap(), 1);
    let left: Vec<_> = journal
        .runs(Default::default())
        .await
        .unwrap()
        .into_iter()
        .filter_map(|run| run.input)
        .collect();
    assert_eq!(left, ["once", "waiting", "history"]);
}

#[tokio::test]
async fn a_store_from_a_newer_release_is_refused() {
    let world = World::new().await;
    let topology = world.topology(&worker("desk", &[], ""));
    Journal::open(&topology).await.unwrap();
    world
        .in_store(if world.store.is_some() {
            "INSERT INTO migrations SELECT generate_series(100, 999)"
        } else {
            "PRAGMA user_version = 999"
        })
        .await;
    assert_has(
        Journal::open(&topology).await.unwrap_err().to_string(),
        &["a newer release"],
    );
}

#[tokio::test]
async fn a_stale_owner_can_neither_append_nor_send() {
    let world = World::new().await;
    let release = world.server.hold("track");
    let topology = [
        worker("desk", &["track", "refund"], ""),
        tool("track", "read", ""),
        tool("refund", "write", ""),
    ]
    .concat();
    let runtime = world
        .start(
            &topology,
            &script([call("track", "A-1"), call("refund", "A-1"), say("Done.")]),
        )
        .await;
    let run = runtime.submit(Request::new("Hi")).await.unwrap();
    world.server.until_sent("track", 1).await;
    world.in_store("UPDATE runs SET epoch = epoch + 1").await;
    release();
    assert!(matches!(run.outcome().await, Err(Error::Store(error)) if error.is_transient()));
    assert!(world.server.sent("refund").is_empty());
    assert_lacks(
        text_of(runtime.journal().trace(run.id()).await),
        &["call_finished"],
    );
}

#[tokio::test]
async fn after_a_command_the_stores_file_alone_is_whole_and_can_be_put_back() {
    let world = World::on_sqlite().await;
    world.topology(&desk("refund", "write", ""));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    let card = [
        "cards",
        "add",
        "--scene",
        "refunds",
        "--rule",
        "Ask first.",
        "--counterexample",
        "Never.",
    ];
    for command in [&["run", "Hi"][..], &card] {
        world.reach(command).await;
        assert_eq!(
            std::fs::metadata(world.path(&format!("{STORE}-wal"))).map_or(0, |log| log.len()),
            0
        );
    }
    let backup = std::fs::read(world.path(STORE)).unwrap();
    world.reach(&["run", "Again"]).await;
    world.write(STORE, backup);
    assert_eq!(world.reach(&["audit", "--json"]).await.lines().len(), 1);
}

#[tokio::test]
async fn forgetting_waits_until_an_unknown_outcome_is_resolved() {
    let world = World::new().await;
    world.server.replies("refund", [(500, json!({}))]);
    let source = desk("refund", "write", "");
    let runtime = world.start(&source, &script([call("refund", "A-1")])).await;
    let waiting = runtime
        .run(Request::new("Hi").context("customer_id", 42.0))
        .await
        .unwrap();
    let journal = runtime.journal();
    for _before_and_after_a_cancel in 0..2 {
        assert_has(
            journal
                .forget("customer_id", "42")
                .await
                .unwrap_err()
                .to_string(),
            &[&waiting.run, "unknown"],
        );
        runtime.cancel(&waiting.run).await.unwrap();
    }
    runtime
        .decide(&waiting.pending[0].id, Decision::not_happened())
        .await
        .unwrap();
    assert_has(
        journal.audit(Default::default()).await.unwrap()[0]
            .result
            .to_string(),
        &["was tried"],
    );
    assert_eq!(
        world
            .reach(&["forget", "customer_id=42", "--json"])
            .await
            .json(),
        json!({"runs": 1, "memories": 0, "cards": 0, "chats": 0, "exports": []})
    );
}
