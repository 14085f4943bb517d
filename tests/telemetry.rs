//! Tests of what the binary reports of itself: metrics, traces and logs.

use serde_json::json;

use crate::support::node::*;
use crate::support::*;

/// A world whose model tracks an order and answers. What is private begins with `PRIVATE-`.
async fn tracking() -> World {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", desk("track", "read", "")));
    world.serve_scripts([(
        "desk",
        vec![call("track", "PRIVATE-ORDER"), say("PRIVATE-ANSWER")],
    )]);
    world
}

#[tokio::test]
async fn metrics_count_and_logs_name_the_run() {
    let world = tracking().await;
    let node = world.serve().await;
    let outcome = node.run(json!({"input": "PRIVATE-REQUEST"})).await;
    let line = node.log.nth(0, "has ended").await.unwrap();
    assert_eq!(&line["span"]["run"], &outcome["run"]);
    assert_eq!(line["status"], json!("done"));
    let metrics = node.get("/metrics", DESK).await.1;
    let wanted = [
        "reach_ready 1",
        "reach_runs{status=\"done\"} 1",
        "reach_input_tokens_total{worker=\"desk\"} 2000",
        "reach_tool_calls_total{tool=\"track\"} 1",
        "# EOF",
    ];
    assert_has(metrics.as_str().unwrap(), &wanted);
}

#[tokio::test]
async fn metrics_show_what_waits_for_the_team_and_not_what_waits_for_a_customer() {
    let world = World::new().await;
    let refund = desk("refund", "approval", "confirm_when = 'true'");
    world.topology(&format!("{KEYS}{refund}"));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Done.")])]);
    let node = world.serve().await;
    let gauge = async |name: &str| -> f64 {
        let metrics = node.get("/metrics", DESK).await.1;
        let mut lines = metrics.as_str().unwrap().lines();
        let value = lines.find_map(|line| line.strip_prefix(name)).unwrap();
        value.trim().parse().unwrap()
    };
    let write = async |input: &str| node.run(json!({"input": input, "conversation": "7"})).await;

    assert_eq!(write("Refund A-1").await["status"], "waiting");
    assert_eq!(gauge("reach_inbox_unclaimed").await, 0.0);
    assert_eq!(gauge("reach_inbox_longest_wait_seconds").await, 0.0);

    let confirmed = write("yes").await;
    assert_eq!(gauge("reach_inbox_unclaimed").await, 1.0);
    assert!(gauge("reach_inbox_longest_wait_seconds").await > 0.0);

    assert_eq!(node.approve(&confirmed, DESK).await.1["status"], "done");
    assert_eq!(gauge("reach_inbox_unclaimed").await, 0.0);
    assert_eq!(gauge("reach_inbox_longest_wait_seconds").await, 0.0);
}

#[tokio::test]
async fn traces_follow_the_genai_conventions_and_hold_content_only_on_request() {
    for captures in ["false", "true"] {
        let world = tracking().await;
        let mut command = world.command(REACH);
        command.env(
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            format!("{}/otlp", world.server.url),
        );
        command.env(
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
            captures,
        );
        assert_eq!(
            finish(command.args(["run", "PRIVATE-REQUEST"]).spawn().unwrap())
                .await
                .code,
            Some(0)
        );
        let sent = world.server.sent("otlp");
        assert_eq!(sent[0].target, "/otlp/v1/traces");
        assert_eq!(
            sent[0].headers["content-type"].to_str().unwrap(),
            "application/x-protobuf"
        );
        let spans: String = sent.into_iter().map(|sent| sent.text).collect();
        assert_has(
            &spans,
            &[
                "invoke_agent desk",
                "chat test",
                "execute_tool track",
                "gen_ai.usage.input_tokens",
            ],
        );
        let check = if captures == "true" {
            assert_has
        } else {
            assert_lacks
        };
        check(
            &spans,
            &["PRIVATE-REQUEST", "PRIVATE-ORDER", "PRIVATE-ANSWER"],
        );
    }
}
