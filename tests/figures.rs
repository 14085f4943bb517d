//! Tests that the statistics say what happened, on the clock of whoever asks.

use agent_reach::stats::{Filter, Period, Stats};
use agent_reach::{Decision, Journal, Request, Status};
use chrono::DateTime;
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::*;

async fn stats_of(journal: &Journal) -> Stats {
    journal.stats(Filter::default()).await.unwrap()
}

/// A store with one run for each of these moments, none of which has been counted.
async fn with_runs_at(locale: &str, moments: &[&str]) -> World {
    let world = World::new().await;
    let source = format!("{KEYS}{locale}{}", worker("desk", &[], ""));
    let runtime = world.start(&source, &script([say("Hello.")])).await;
    let mut moves = String::from("DELETE FROM figures;");
    for moment in moments {
        let run = runtime.run(Request::new("Hi")).await.unwrap().run;
        let at = DateTime::parse_from_rfc3339(moment).unwrap();
        let at = at.timestamp_millis();
        moves += &format!("UPDATE runs SET counted = 0, created_at = {at} WHERE id = '{run}';");
    }
    runtime.shutdown().await;
    world.in_store(&moves).await;
    world
}

/// Each period's name with its number of runs.
fn counts(stats: &Value) -> Value {
    let periods = stats["periods"].as_object().unwrap().iter();
    Value::Object(
        periods
            .map(|(name, figures)| (name.clone(), figures["count"].clone()))
            .collect(),
    )
}

#[tokio::test]
async fn a_write_that_is_answered_with_500_has_failed_whatever_a_person_then_finds() {
    let world = World::new().await;
    world.server.replies("refund", [(500, Value::Null)]);
    let model = calls([("refund", json!({"order_id": "A-1"}))]);
    let source = format!("{KEYS}{}", desk("refund", "write", ""));
    let runtime = world.start(&source, &model).await;
    let waiting = runtime.run(Request::new("Refund A-1.")).await.unwrap();
    let before = stats_of(&runtime.journal()).await;
    let found = runtime.decide(&waiting.pending[0].id, Decision::happened());
    found.await.unwrap();
    for stats in [before, stats_of(&runtime.journal()).await] {
        for calls in [&stats.total.calls, &stats.tools["refund"]] {
            assert_eq!(calls.failure_rate, Some(1.0));
            assert_eq!([calls.sent, calls.failures, calls.unknown_outcomes], [1; 3]);
        }
        assert_eq!(stats.total.interventions, 1);
    }

    world.serve_scripts([("desk", vec![say("Hello.")])]);
    let metrics = world.serve().await.get("/metrics", DESK).await.1;
    let wanted = [
        r#"reach_tool_failures_total{tool="refund"} 1"#,
        r#"reach_tool_unknown_outcomes_total{tool="refund"} 1"#,
    ];
    assert_has(metrics.as_str().unwrap(), &wanted);
}

#[tokio::test]
async fn a_run_needs_a_person_once_however_many_decisions_and_a_customer_is_no_such_person() {
    for (approver, runs, drafts) in [("operator", 1, 2), ("customer", 0, 0)] {
        let world = World::new().await;
        let source = desk("refund", "approval", &format!("approver = '{approver}'"));
        let both = call("refund", "A-1").and_call("refund", json!({"order_id": "A-2"}));
        let runtime = world.start(&source, &script([both, say("Done.")])).await;
        let turn = |text: &str| runtime.run(Request::new(text).conversation("one"));
        let waiting = turn("Refund A-1 and A-2.").await.unwrap();
        let before = stats_of(&runtime.journal()).await;
        if approver == "customer" {
            turn("yes").await.unwrap();
        } else {
            for item in &waiting.pending {
                runtime.decide(&item.id, Decision::approve()).await.unwrap();
            }
        }
        assert_eq!(world.server.sent("refund").len(), 2);
        for stats in [before, stats_of(&runtime.journal()).await] {
            assert_eq!(stats.total.interventions, runs, "{approver}");
            assert_eq!(stats.workers["desk"].interventions, runs, "{approver}");
            assert_eq!(stats.tools["refund"].interventions, drafts, "{approver}");
        }
    }
}

#[tokio::test]
async fn a_persons_own_message_is_no_run_that_failed() {
    let world = World::new().await;
    let model = script([say("Hello.")]);
    let runtime = world.start(&worker("desk", &[], ""), &model).await;
    let request = Request::new("Hi").conversation("one");
    runtime.run(request).await.unwrap();
    runtime
        .reply("one", "ann", "It has shipped.")
        .await
        .unwrap();
    let total = stats_of(&runtime.journal()).await.total;
    assert_eq!((total.count, total.success_rate), (1, Some(1.0)));
    assert_eq!(total.interventions, 0);
}

#[tokio::test]
async fn a_message_that_waited_for_a_person_is_no_success_once_they_have_answered() {
    let world = World::new().await;
    let model = calls([("reach_hand_over", json!({"reason": "Asked for a person."}))]);
    let runtime = world.start(&worker("desk", &[], ""), &model).await;
    let turn = |text: &str| runtime.run(Request::new(text).conversation("one"));
    let asked = turn("A person, please").await.unwrap();
    let joined = turn("Hello?").await.unwrap();
    let answered = runtime.decide(&asked.pending[0].id, Decision::answer("I am here."));
    answered.await.unwrap();
    runtime.resume_all().await.unwrap();
    runtime.idle().await;
    let journal = runtime.journal();
    assert_ends(
        &journal.outcome(&joined.run).await.unwrap(),
        Status::Done,
        "with_a_person",
    );
    let total = stats_of(&journal).await.total;
    assert_eq!((total.interventions, total.success_rate), (2, Some(0.0)));
}

#[tokio::test]
async fn a_stages_call_is_neither_a_models_call_nor_a_request_to_one() {
    let world = World::new().await;
    let pipeline = r#"
        [coordinator]
        pipeline = [{ worker = "desk", call = "look", args = { order_id = "'A-1'" } }]
    "#;
    let source = format!("{pipeline}{}", desk("look", "read", ""));
    world.run(&source, &script([say("Unused.")]), "Hi").await;
    let total = stats_of(&world.journal().await).await.total;
    assert_eq!(total.calls.sent, 1);
    assert_eq!(total.calls.argument_error_rate, None);
    assert_eq!(total.model_retry_rate, None);
}

#[tokio::test]
async fn periods_go_by_the_zone_that_is_asked_for_also_when_its_clocks_change() {
    // Berlin's clocks go back at 01:00 UTC, so its 26 October lasts from 22:00 until 23:00 UTC.
    let moments = [
        "2025-10-25T18:14:59Z",
        "2025-10-25T18:15:00Z",
        "2025-10-25T18:30:00Z",
        "2025-10-25T22:00:00Z",
        "2025-10-26T22:59:59Z",
        "2025-10-26T23:00:00Z",
    ];
    let world = with_runs_at("", &moments).await;
    world.serve_scripts([("desk", vec![say("Hello.")])]);
    let node = world.serve().await;
    for (query, expected) in [
        ("", json!({"2025-10-25": 4, "2025-10-26": 2})),
        (
            "timezone=Europe/Berlin",
            json!({"2025-10-25": 3, "2025-10-26": 2, "2025-10-27": 1}),
        ),
        (
            "timezone=Europe/Berlin&period=week",
            json!({"2025-W43": 5, "2025-W44": 1}),
        ),
        (
            "timezone=Asia/Kathmandu",
            json!({"2025-10-25": 1, "2025-10-26": 3, "2025-10-27": 2}),
        ),
        (
            "timezone=Asia/Kolkata&period=hour&until=2025-10-25T18:31:00Z",
            json!({"2025-10-25T23": 2, "2025-10-26T00": 1}),
        ),
        (
            "timezone=Asia/Kolkata&period=month&since=2025-10-25T19:29:00Z",
            json!({"2025-10": 4}),
        ),
        (
            "since=2025-10-27T00:00:00Z&until=2025-10-25T00:00:00Z",
            json!({}),
        ),
    ] {
        let (_, stats) = node.get(&format!("/v1/stats?{query}"), DESK).await;
        assert_eq!(counts(&stats), expected, "{query}");
    }
    let (status, refusal) = node.get("/v1/stats?timezone=Asia/Shangai", DESK).await;
    assert_eq!(status, 422);
    assert_has(refusal.to_string(), &["Asia/Shanghai"]);
}

#[tokio::test]
async fn the_command_goes_by_the_shops_zone_for_its_periods_and_its_dates() {
    let moments = ["2025-01-01T15:59:00Z", "2025-01-01T16:00:00Z"];
    let world = with_runs_at("[locale]\ntimezone = 'Asia/Shanghai'\n", &moments).await;
    let stats = world.reach(&["stats", "--json"]).await.json();
    assert_eq!(counts(&stats), json!({"2025-01-01": 1, "2025-01-02": 1}));
    assert_eq!(stats["timezone"], "Asia/Shanghai");
    assert_eq!(stats["utc_offset_minutes"], 480);
    let since = ["stats", "--json", "--since", "2025-01-02"];
    let stats = world.reach(&since).await.json();
    assert_eq!(counts(&stats), json!({"2025-01-02": 1}));
}

#[tokio::test]
async fn a_released_stores_hour_is_counted_again_unless_some_of_its_runs_are_gone() {
    let moments = ["2025-01-01T00:10:00Z", "2025-01-01T01:10:00Z"];
    let world = with_runs_at("", &moments).await;
    let sums = |count: u32| json!({"runs": {"count": count, "interventions": 7}, "workers": {}, "tools": {}});
    let released = format!(
        "UPDATE runs SET counted = seq;
         INSERT INTO figures VALUES
             ('hour', 1735689600000, '{}'), ('hour', 1735693200000, '{}'),
             ('day', 1735689600000, '{}');",
        sums(1),
        sums(3),
        sums(4)
    );
    world.in_store(&released).await;
    let journal = world.journal().await;
    let mut filter = Filter::default();
    filter.period = Period::Hour;
    let stats = journal.stats(filter).await.unwrap();
    let hours = stats.periods.values();
    let hours: Vec<_> = hours.map(|hour| [hour.count, hour.interventions]).collect();
    assert_eq!(hours, [[1, 0], [3, 7]]);
    assert_eq!(stats_of(&journal).await.total, stats.total);
}
