//! Tests of the clock that a test can set.

use std::time::{Duration, SystemTime};

use agent_reach::model::ScriptedModel;
use agent_reach::{Clock, Decision, Error, EventKind, Request, Runtime, Status};
use futures::TryStreamExt;
use serde_json::json;

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

/// Noon in UTC on 1 January 2020.
fn new_year() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_577_880_000)
}

fn refunding() -> ScriptedModel {
    script([call("refund", "A-1"), say("Done.")])
}

async fn start(world: &World, source: &str, model: &ScriptedModel) -> (Runtime, Clock) {
    let clock = Clock::starting_at(new_year());
    let builder = world.builder(source, model).clock(clock.clone());
    (builder.start().await.unwrap(), clock)
}

#[tokio::test]
async fn prompts_rules_and_events_go_by_it_and_other_runtimes_do_not() {
    let source = desk(
        "refund",
        "write",
        r#"deny_when = "now < timestamp('2020-01-02T00:00:00Z')""#,
    );
    let world = World::new().await;
    let model = refunding();
    let (runtime, _) = start(&world, &source, &model).await;
    let outcome = runtime.run(Request::new("Hi")).await.unwrap();
    assert_eq!(outcome.actions, []);
    assert_has(last_seen(&model), &["2020-01-01"]);
    for event in runtime.journal().trace(&outcome.run).await.unwrap() {
        assert!((new_year()..new_year() + HOUR).contains(&event.at));
    }

    let other = World::new().await;
    assert_eq!(
        other.run(&source, &refunding(), "Hi").await.actions.len(),
        1
    );
}

#[tokio::test]
async fn a_draft_expires_by_it() {
    let world = World::new().await;
    let source = desk("refund", "approval", "expires_after = '24h'");
    let (runtime, clock) = start(&world, &source, &refunding()).await;
    let waiting = runtime.run(Request::new("Hi")).await.unwrap();
    clock.advance(23 * HOUR);
    assert!(runtime.resume_all().await.unwrap().is_empty());
    clock.advance(2 * HOUR);
    let late = runtime
        .decide(&waiting.pending[0].id, Decision::approve())
        .await;
    assert!(
        matches!(late, Err(Error::AlreadyDecided { .. })),
        "{late:?}"
    );
    assert_eq!(world.server.sent("refund").len(), 0);
}

#[tokio::test]
async fn once_keys_and_caps_lapse_by_it() {
    for policy in [
        "once = { key = 'args.order_id', within = '24h' }",
        "caps = [{ name = 'day', most = 1, within = '24h', then = 'deny' }]",
    ] {
        let world = World::new().await;
        let (runtime, clock) = start(&world, &desk("refund", "write", policy), &refunding()).await;
        for (hours, sent) in [(0, 1), (23, 1), (2, 2)] {
            clock.advance(hours * HOUR);
            runtime.run(Request::new("Hi")).await.unwrap();
            assert_eq!(world.server.sent("refund").len(), sent, "{policy}");
        }
    }
}

#[tokio::test]
async fn a_wait_for_a_retry_ends_when_it_is_put_forward() {
    let world = World::new().await;
    world
        .server
        .replies("refund", [(429, json!({})), (200, json!({}))]);
    let desk = worker("desk", &["refund"], "backoff = '1h'") + &tool("refund", "write", "");
    let (runtime, clock) = start(&world, &format!("deadline = '9h'\n{desk}"), &refunding()).await;
    let run = runtime.submit(Request::new("Hi")).await.unwrap();
    let mut events = run.events();
    while let Some(event) = events.try_next().await.unwrap() {
        if let EventKind::CallRetried { .. } = event.kind {
            clock.advance(3 * HOUR);
        }
    }
    assert_ends(&run.outcome().await.unwrap(), Status::Done, "");
    assert_eq!(world.server.sent("refund").len(), 2);
}

#[tokio::test]
async fn schedules_tick_by_it() {
    let world = World::new().await;
    let schedule = "[[schedules]]\nname = 'noon'\ncron = '0 12 * * *'\ninput = 'Refund A-1.'\n";
    let source = format!(
        "deadline = '365d'\n{}{schedule}",
        desk("refund", "write", "")
    );
    let (runtime, clock) = start(&world, &source, &refunding()).await;
    // Nothing tells when the schedule has first been looked at, so the days go by until one ticks.
    let days = async {
        let mut interval = tokio::time::interval(Duration::from_secs(1));
        loop {
            interval.tick().await;
            clock.advance(24 * HOUR);
        }
    };
    tokio::select! {
        () = runtime.keep_up() => panic!("it has stopped"),
        _ = days => {}
        () = world.server.until_sent("refund", 1) => {}
    }
    let runs = runtime.journal().runs(Default::default()).await.unwrap();
    assert_eq!(runs[0].input.as_deref(), Some("Refund A-1."));
}
