//! Tests of what an operator asks of the store: lists by their filters, and the audit.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::*;

/// A server whose worker refunds two orders in each run.
async fn refunding(world: &World) -> Node {
    world.topology(&format!("{KEYS}{}", desk("refund", "write", "")));
    let replies = vec![call("refund", "A-1"), call("refund", "A-2"), say("Done.")];
    world.serve_scripts([("desk", replies)]);
    world.serve().await
}

async fn run_for(node: &Node, customer: &str) -> Value {
    node.run(json!({"input": "Hi", "context": {"customer_id": customer}}))
        .await
}

#[tokio::test]
async fn the_audit_route_pages_through_the_writes_of_one_customer() {
    let world = World::new().await;
    let node = refunding(&world).await;
    for customer in ["c-1", "c-2", "c-1"] {
        run_for(&node, customer).await;
    }
    let path = "/v1/audit?context=customer_id%3Dc-1&tool=refund&limit=3";
    let first = node.get(path, DESK).await.1;
    let cursor = first["next"].as_str().unwrap();
    let second = node.get(&format!("{path}&cursor={cursor}"), DESK).await.1;
    assert_eq!(second["next"], Value::Null);

    let pages = [&first, &second].map(|page| page["items"].as_array().unwrap().clone());
    let command = ["audit", "--context", "customer_id=c-1", "--json"];
    assert_eq!(pages.concat(), world.reach(&command).await.lines());
    assert_eq!(pages.map(|page| page.len()), [3, 1]);
    assert_eq!(node.get(path, SHOP).await.0, 403);
    assert_eq!(node.get("/v1/audit?cursor=pruned.1", DESK).await.0, 422);
}

#[tokio::test]
async fn runs_are_listed_by_their_reason() {
    let world = World::new().await;
    let node = refunding(&world).await;
    run_for(&node, "c-1").await;
    world.server.replies("v1", [(401, json!({}))]);
    let failed = run_for(&node, "c-2").await;
    let reason = failed["reason"].as_str().unwrap();

    let page = node.get(&format!("/v1/runs?reason={reason}"), DESK).await.1;
    let listed = world.reach(&["runs", "--reason", reason, "--json"]).await;
    for runs in [&page["items"], &listed.json()] {
        assert_eq!(runs.as_array().unwrap().len(), 1);
        assert_eq!(runs[0]["run"], failed["run"]);
        assert_eq!(runs[0]["reason"], reason);
    }
}

#[tokio::test]
async fn an_unknown_query_key_is_refused_with_those_that_are_known() {
    let world = World::new().await;
    let node = refunding(&world).await;
    for (path, told) in [
        ("/v1/runs?staus=failed", "`status`"),
        ("/v1/inbox?limit=1&staus=x", "`limit`"),
        ("/v1/audit?staus=x", "`status`"),
        ("/v1/runs/r_1?staus", "none"),
    ] {
        let (status, refusal) = node.get(path, DESK).await;
        assert_eq!(status, 400, "{path}");
        assert_has(refusal.to_string(), &["`staus`", told]);
    }
    for path in ["/healthz?probe=1", "/v1/models?api-version=1"] {
        assert_eq!(node.get(path, DESK).await.0, 200);
    }
}

#[tokio::test]
async fn commands_on_the_store_need_no_secret_but_a_run_does() {
    let world = World::new().await;
    let keys = "http.headers.authorization = 'Bearer SECRET'";
    let model = calls([("refund", json!({"order_id": "A-1"}))]);
    let source = format!("{KEYS}{}", desk("refund", "write", keys));
    let run = world.run(&source, &model, "A-1").await.run;
    let written = std::fs::read_to_string(world.path("agents.toml")).unwrap();
    let with_variables = written
        .replace("SECRET", "${UNSET_TOKEN}")
        .replace(SHOP, "${UNSET_KEY}")
        .replace(&world.server.url, "${UNSET_URL}");
    world.write("agents.toml", with_variables);

    for command in [
        &["runs"][..],
        &["audit"],
        &["trace", &run],
        &["replay", &run],
        &["replay", "--against", "agents.toml"],
        &["inbox"],
        &["stats"],
    ] {
        let finished = world.reach(command).await;
        assert_eq!(finished.code, Some(0), "{command:?}: {}", finished.err);
    }
    assert_has(world.reach(&["run", "Hi"]).await.err, &["is not set"]);
}

#[tokio::test]
async fn a_schedule_that_is_moved_into_the_past_has_missed_nothing() {
    let world = World::new().await;
    let schedules = |moved_minutes_ago: i64| {
        let mut source = KEYS.to_owned();
        for (name, minutes_ago) in [("moved", moved_minutes_ago), ("kept", 10)] {
            let time = Utc::now() - TimeDelta::minutes(minutes_ago);
            let cron = time.format("%M %H * * *");
            source += &format!(
                "[[schedules]]\nname = '{name}'\ncron = '{cron}'\ntimezone = 'UTC'\ninput = 'Hi'\n"
            );
        }
        source + &worker("desk", &[], "")
    };
    let (before, after) = (schedules(20), schedules(5));
    world.serve_scripts([("desk", vec![say("Done.")])]);
    // The first run of this one shows that the server has taken its schedules up.
    let each_second = "[[schedules]]\nname = 'clock'\ncron = '* * * * * *'\ninput = 'Hi'\n";
    world.topology(&(before + each_second));
    let mut node = world.serve().await;
    node.log.nth(0, "has ended").await.unwrap();
    node.signal("TERM");
    node.child.wait().await.unwrap();

    // Both have last been looked at a quarter of an hour ago.
    world
        .in_store("UPDATE schedules SET tick = tick - 900000")
        .await;
    world.topology(&after);
    let node = world.serve().await;
    let has_run = async || {
        let runs = node.get("/v1/runs?status=done", DESK).await.1.to_string();
        runs.contains("schedule:kept").then_some(())
    };
    until(has_run).await;
    let runs = node.get("/v1/runs", DESK).await.1;
    assert_lacks(runs.to_string(), &["schedule:moved"]);
}

#[tokio::test]
async fn traces_name_the_answering_model_the_call_and_the_conversation() {
    let world = World::new().await;
    world.topology(&desk("track", "read", ""));
    let mut tracks = completion(&call("track", "A-1"));
    tracks["model"] = "THE-VERSION".into();
    tracks["choices"][0]["message"]["tool_calls"][0]["id"] = "THE-CALL".into();
    let replies = [(200, tracks), (200, completion(&say("Done.")))];
    world.server.replies("v1", replies);

    let mut command = world.command(REACH);
    let endpoint = format!("{}/otlp", world.server.url);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    command.args(["run", "A-1", "--conversation", "THE-CONVERSATION"]);
    assert_eq!(finish(command.spawn().unwrap()).await.code, Some(0));
    let sent = world.server.sent("otlp");
    let spans: String = sent.into_iter().map(|sent| sent.text).collect();
    for (key, value) in [
        ("gen_ai.response.model", "THE-VERSION"),
        ("gen_ai.tool.call.id", "THE-CALL"),
        ("gen_ai.conversation.id", "THE-CONVERSATION"),
    ] {
        // In protobuf, four bytes of tags and lengths stand between a key and its text.
        let (_, after_the_key) = spans.split_once(key).unwrap();
        assert!(after_the_key[4..].starts_with(value), "{key}");
    }
}
