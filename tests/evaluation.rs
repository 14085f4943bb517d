//! Tests of `reach eval`, which scores a topology on cases, and of `reach stats`.

use agent_reach::model::ModelReply;
use agent_reach::{Decision, Request};
use serde_json::{Value, json};

use crate::support::*;

/// A tool that writes to a SQLite database.
const BOOKING: &str = r#"
[tools.book]
permission = "write"
parameters = { properties = { order_id = { type = "string" }, amount = { type = "number" } } }
sql = { url = "sqlite://seats.db", query = "INSERT INTO seats VALUES (:order_id)" }
"#;

/// One line of a file of cases.
fn case(input: &str, expect: &str) -> String {
    format!("{}\n", json!({"input": input, "expect": expect}))
}

#[tokio::test]
async fn pass_k_is_the_chance_that_k_trials_all_pass() {
    let world = World::new().await;
    world.topology(&worker("desk", &[], ""));
    world.server.on("v1", |sent| async move {
        reply(
            200,
            completion(&say(if sent.turn < 4 { "yes" } else { "no" })),
        )
    });
    world.write(
        "cases.jsonl",
        case("a", "answer == 'yes'") + &case("b", "status == 'done' && calls == []"),
    );
    let report = world
        .reach(&["eval", "cases.jsonl", "--trials", "4", "--json"])
        .await
        .json();
    // The first case passes 2 trials of 4, and the second all.
    assert_eq!(
        report["pass_k"],
        json!({"1": 0.75, "2": (1.0 / 6.0 + 1.0) / 2.0, "3": 0.5, "4": 0.5})
    );
    assert_eq!(
        [
            &report["completion_rate"],
            &report["tokens_per_trial"],
            &report["steps_per_trial"]
        ],
        [0.75, 1100.0, 1.0]
    );
}

#[tokio::test]
async fn each_trial_has_fresh_fixtures_and_leaves_the_real_store_alone() {
    let world = World::new().await;
    world
        .sql("seats.db", "CREATE TABLE seats (id TEXT PRIMARY KEY)")
        .await;
    world.topology(&(worker("desk", &["book"], "") + BOOKING));
    world.serve_scripts([(
        "desk",
        vec![
            ModelReply::call("book", json!({"order_id": "A-1", "amount": 5.0})),
            say("Booked."),
        ],
    )]);
    world.write("cases.jsonl", case("Book A-1.", "size(actions) == 1"));
    assert_eq!(
        world
            .reach(&["eval", "cases.jsonl", "--trials", "3", "--json"])
            .await
            .json()["pass_k"]["3"],
        1.0
    );
    assert!(!world.path(".reach").exists());

    let real = world.reach(&["run", "Book A-1.", "--json"]).await.json();
    assert_eq!(
        real["actions"].as_array().unwrap().len(),
        1,
        "the seat was still free"
    );
    world.write(
        "recorded.jsonl",
        world
            .reach(&["eval", "--from-run", real["run"].as_str().unwrap()])
            .await
            .out,
    );
    let completion = async || {
        world
            .reach(&["eval", "recorded.jsonl", "--json"])
            .await
            .json()["completion_rate"]
            .clone()
    };
    assert_eq!(completion().await, 0.0, "the seat is taken now");
    world.sql("seats.db", "DELETE FROM seats").await;
    assert_eq!(completion().await, 1.0);
}

#[tokio::test]
async fn a_case_from_a_yes_that_decided_nothing_can_be_run() {
    let world = World::new().await;
    world.topology(&worker("desk", &[], ""));
    world.serve_scripts([("desk", vec![say("Anything else?")])]);
    let words = ["run", "ok", "--conversation=7", "--json"];
    let real = world.reach(&words).await.json();
    let words = ["eval", "--from-run", real["run"].as_str().unwrap()];
    world.write("recorded.jsonl", world.reach(&words).await.out);

    let report = world.reach(&["eval", "recorded.jsonl", "--json"]).await;
    assert_eq!(report.json()["completion_rate"], 1.0);
}

#[tokio::test]
async fn a_baseline_fails_on_lower_completion_or_higher_cost_with_no_gain() {
    let world = World::new().await;
    world.topology(&worker("desk", &[], ""));
    world.serve_scripts([("desk", vec![say("yes")])]);
    world.write(
        "cases.jsonl",
        case("a", "answer == 'yes'") + &case("b", "answer == 'no'"),
    );
    let report = world.reach(&["eval", "cases.jsonl", "--json"]).await.json();
    for (completion, tokens, complaint) in [
        (0.5, 1001.0, ""),
        (0.4, 100.0, ""),
        (0.6, 1100.0, "completion dropped"),
        (0.5, 900.0, "rose by 22%"),
    ] {
        let mut baseline = report.clone();
        (baseline["completion_rate"], baseline["tokens_per_trial"]) =
            (completion.into(), tokens.into());
        world.write("baseline.json", baseline.to_string());
        let compared = world
            .reach(&["eval", "cases.jsonl", "--baseline", "baseline.json"])
            .await;
        assert_eq!(compared.code, Some(i32::from(!complaint.is_empty())));
        assert_has(compared.err, &[complaint]);
    }
}

#[tokio::test]
async fn a_wrong_case_is_named_before_anything_runs() {
    let world = World::new().await;
    world.topology(&worker("desk", &[], ""));
    for (wrong, cause) in [
        (case("b", "anwser == ''"), "did you mean `answer`"),
        (r#"{"input": "b"}"#.into(), "needs `expect`"),
    ] {
        world.write("cases.jsonl", case("a", "true") + &wrong);
        let refused = world.reach(&["eval", "cases.jsonl"]).await;
        assert_eq!(refused.code, Some(2));
        assert_has(refused.err, &["line 2", cause]);
    }
    assert_eq!(world.server.sent("v1").len(), 0);
}

#[tokio::test]
async fn a_failed_case_shows_its_dialogue_and_the_parts_that_failed() {
    let world = World::new().await;
    world.topology(&desk("refund", "write", "confirm_when = 'true'"));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    let expect = "status == 'done' && (size(actions) == 2 && answer != 'a && b') \
                  && answer.contains('退款') && actions[0].args.amount > 1";
    world.cases(&[
        json!({"input": "Refund A-1.", "conversation": "7", "expect": "true"}),
        json!({"input": "Yes", "conversation": "7", "expect": expect}),
    ]);
    let shown = world.eval(&[]).await;
    assert_eq!(shown.code, Some(0));
    let mut rest = shown.out.as_str();
    for line in [
        "✓ 1/1  Refund A-1.\n✗ 0/1  Yes\n  customer Refund A-1.\n",
        "called   refund {\"order_id\":\"A-1\"} → waits for the customer\n  desk     ",
        "customer Yes\n  called   refund {\"order_id\":\"A-1\"} → {}\n",
        "ended    done\n  failed   size(actions) == 2\n           size(actions) is 1\n",
        "failed   answer.contains('退款')\n           answer is \"",
        "failed   actions[0].args.amount > 1\n",
        "cannot be evaluated",
    ] {
        assert_has(rest, &[line]);
        rest = rest.split_once(line).unwrap().1;
    }
    assert_eq!(shown.out.matches("  failed ").count(), 3);

    for (least, code) in [("50", 0), ("50.1%", 1), ("101", 2)] {
        assert_eq!(world.eval(&["--fail-under", least]).await.code, Some(code));
    }
}

#[tokio::test]
async fn junit_has_a_test_for_each_case_and_keeps_text_as_text() {
    let world = World::new().await;
    world.topology(&(worker("desk", &[], "") + CUSTOMER_MODEL));
    world.serve_scripts([("desk", vec![say("</failure> & ]]> \u{1b}[31m\u{ffff}好")])]);
    world.serve_in_turn("customer", [say("###STOP###")]);
    world.cases(&[
        json!({"id": "passes", "input": "Hi", "expect": "true"}),
        json!({"id": "a \"<b>\"", "input": "Hi", "expect": "size(answer) < 2"}),
        json!({"id": "silent", "customer": "Shy.", "expect": "true"}),
    ]);
    // The second time, the report replaces the first.
    for trials in ["1", "2"] {
        world
            .eval(&["--junit", "out/report.xml", "--trials", trials])
            .await;
    }
    let xml = std::fs::read_to_string(world.path("out/report.xml")).unwrap();
    assert_has(
        &xml,
        &[
            r#"<testsuite name="cases.jsonl" tests="3" failures="1" errors="1""#,
            r#"<testcase name="a &quot;&lt;b&gt;&quot;" classname="cases.jsonl""#,
            r#"<failure message="2 of 2 trials: size(answer) &lt; 2">customer Hi"#,
            "&lt;/failure&gt; &amp; ]]&gt; \u{fffd}[31m\u{fffd}好",
            r#"<error message="2 of 2 trials: the simulated customer ended"#,
        ],
    );
    assert_lacks(xml, &["\u{1b}", "\u{ffff}"]);
}

#[tokio::test]
async fn stats_count_by_worker_tool_and_period() {
    let world = World::new().await;
    let source = worker("desk", &["look", "refund"], "")
        + &tool("look", "read", "")
        + &tool("refund", "approval", "");
    world.server.replies(
        "look",
        [(503, Value::Null), (200, json!("ok")), (401, Value::Null)],
    );
    let steps = [
        ModelReply::call("look", json!({})),
        call("look", "A-1"),
        call("refund", "A-1"),
        say("Done."),
    ];
    let runtime = world
        .start(&source, &script(steps.map(|reply| reply.with_usage(10, 0))))
        .await;
    let waiting = runtime.run(Request::new("Refund A-1.")).await.unwrap();
    runtime
        .decide(&waiting.pending[0].id, Decision::approve())
        .await
        .unwrap();
    runtime.run(Request::new("Refund A-1.")).await.unwrap();

    let stats = world.reach(&["stats", "--json"]).await.json();
    for figures in [&stats["total"], &stats["workers"]["desk"]] {
        let wanted = ["count", "success_rate", "interventions", "tokens_per_task"]
            .map(|name| &figures[name]);
        assert_eq!(json!(wanted), json!([2, 0.5, 2, 30.0]));
    }
    let look = ["count", "argument_error_rate", "failure_rate", "retry_rate"]
        .map(|name| &stats["tools"]["look"][name]);
    assert_eq!(json!(look), json!([4, 0.5, 0.5, 0.5]));
    let in_periods = stats["periods"]
        .as_object()
        .unwrap()
        .values()
        .map(|period| period["count"].as_u64().unwrap());
    assert_eq!(in_periods.sum::<u64>(), 2);
    assert_eq!(
        world
            .reach(&["stats", "--until", "2020-01-01"])
            .await
            .out
            .trim(),
        "No runs."
    );
}

#[tokio::test]
async fn stats_tell_a_rules_refusal_from_a_models_mistake_and_a_waiting_task_from_a_running_one() {
    let world = World::new().await;
    let source = desk(
        "refund",
        "approval",
        "deny_when = \"args.order_id == 'A-1'\"",
    );
    let steps = [
        call("refund", "A-1")
            .and_call("refund", json!({}))
            .and_call("made_up", json!({})),
        call("refund", "A-2"),
    ];
    world.run(&source, &script(steps), "Refund A-2.").await;
    let stats = world
        .journal()
        .await
        .stats(Default::default())
        .await
        .unwrap();
    assert_eq!(stats.total.calls.denial_rate, Some(0.25));
    assert_eq!(stats.total.calls.argument_error_rate, Some(0.5));
    let tools: Vec<_> = stats.tools.keys().collect();
    assert_eq!(tools, ["(unknown)", "refund"]);
    assert_eq!(
        stats.workers["desk"].statuses,
        [("waiting".into(), 1)].into()
    );
}
