//! Tests of a run's typed events.

use agent_reach::{Decision, Error, EventKind, EventStream, Request, RunEvent};
use futures::{StreamExt, TryStreamExt};
use serde_json::json;

use crate::support::*;

/// A line for each event that has a type of its own.
async fn lines(stream: EventStream) -> Vec<String> {
    let events: Vec<RunEvent> = stream.try_collect().await.unwrap();
    let mut lines = Vec::new();
    for event in events {
        lines.push(match event.kind {
            EventKind::Accepted { input, .. } => format!("accepted {input}"),
            EventKind::Started => "started".into(),
            EventKind::TaskStarted { name, .. } => format!("{name} began"),
            EventKind::ModelReplied { .. } => format!("{} thought", event.worker.unwrap()),
            EventKind::CallRefused { call, .. } => format!("{} refused", call.tool),
            EventKind::CallHeld { call, item, .. } => format!("{} held: {}", call.tool, item.kind),
            EventKind::Decided { by, .. } => format!("{by} decided"),
            EventKind::CallStarted { call, .. } => format!("sent {}", call.args["order_id"]),
            EventKind::CallRetried { call, .. } => format!("{} again", call.tool),
            EventKind::CallUnknown { item, .. } => item.kind.to_string(),
            EventKind::CallFinished { ok, result, .. } => format!("{ok} {result}"),
            EventKind::TaskFinished { name, status, .. } => format!("{name} {status}"),
            EventKind::Settled { status, .. } => status.to_string(),
            _ => continue,
        });
    }
    lines
}

#[tokio::test]
async fn a_stream_tells_a_run_from_its_request_to_its_answer() {
    let world = World::new().await;
    world
        .server
        .replies("refund", [(429, json!({})), (200, json!(7))]);
    let model = script([call("steal", "A-1"), call("refund", "A-1"), say("Done.")]);
    let runtime = world.start(&desk("refund", "approval", ""), &model).await;
    let run = runtime.submit(Request::new("Hi")).await.unwrap();
    let first = lines(run.events()).await;
    assert_eq!(
        first,
        [
            "accepted Hi",
            "started",
            "desk began",
            "desk thought",
            "steal refused",
            "desk thought",
            "refund held: approval",
            "waiting",
        ]
    );

    let journal = runtime.journal();
    let seen = journal.trace(run.id()).await.unwrap().len() as u32;
    let item = &run.outcome().await.unwrap().pending[0].id;
    let decided = runtime.submit_decision(item, Decision::approve().by("Lin"));
    let whole = lines(decided.await.unwrap().events()).await;
    let rest = [
        "started",
        "Lin decided",
        r#"sent "A-1""#,
        "refund again",
        r#"sent "A-1""#,
        "true 7",
        "desk thought",
        "desk done",
        "done",
    ];
    assert_eq!(whole[first.len()..], rest);
    assert_eq!(lines(journal.stream(run.id(), seen)).await, rest);
}

#[tokio::test]
async fn events_arrive_while_the_run_is_under_way_and_a_dropped_stream_cancels_nothing() {
    let world = World::new().await;
    let release = world.server.hold("refund");
    let model = script([call("refund", "A-1"), say("Done.")]);
    let runtime = world.start(&desk("refund", "write", ""), &model).await;
    let run = runtime.submit(Request::new("Hi")).await.unwrap();
    let mut events = run.events();
    let reader = tokio::spawn(async move {
        loop {
            if let EventKind::CallStarted { call, .. } = events.next().await.unwrap().unwrap().kind
            {
                return call;
            }
        }
    });
    assert!(reader.await.unwrap().write);
    release();
    assert_eq!(run.outcome().await.unwrap().actions.len(), 1);
}

#[tokio::test]
async fn an_erased_run_streams_nothing_of_its_content_and_a_missing_one_is_an_error() {
    let world = World::new().await;
    world.server.replies("refund", [(500, json!({}))]);
    let model = script([call("refund", "A-1"), say("Done.")]);
    let runtime = world.start(&desk("refund", "write", ""), &model).await;
    let outcome = runtime.run(from_customer("c-1", "Hi")).await.unwrap();
    let journal = runtime.journal();
    let told = lines(journal.stream(&outcome.run, 0)).await;
    assert_eq!(told[told.len() - 2..], ["unknown_outcome", "waiting"]);

    runtime
        .decide(&outcome.pending[0].id, Decision::happened())
        .await
        .unwrap();
    runtime.idle().await;
    journal.forget("customer_id", "c-1").await.unwrap();
    assert_eq!(lines(journal.stream(&outcome.run, 0)).await, [""; 0]);

    let mut missing = journal.stream("run_0", 0);
    assert!(matches!(
        missing.next().await,
        Some(Err(Error::NotFound(_)))
    ));
    assert!(missing.next().await.is_none());
}
