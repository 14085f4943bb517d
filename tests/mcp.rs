//! Tests of tools that come from MCP servers.
//!
//! The unruly server needs Python, so all of these tests run under `.ci/services`.

use agent_reach::{Decision, Request, Status};
use serde_json::json;

use crate::support::*;

/// A topology whose worker holds every tool of the MCP server `s`, which `server` locates.
fn source(server: &str, more: &str) -> String {
    format!(
        "{}[mcp.s]\n{server}\n{more}\n",
        worker("desk", &["s_*"], "")
    )
}

/// The key that starts one of the Python servers under `tests/peers`.
fn python(script: &str) -> String {
    format!(
        "command = [{:?}, {:?}]",
        service("PYTHON"),
        in_repository("tests/peers").join(script)
    )
}

/// The key that starts one of the servers that npm has installed under `tests/peers`.
fn node(program: &str, argument: &str) -> String {
    format!(
        "command = [{:?}, {argument:?}]",
        in_repository("tests/peers/node_modules/.bin").join(program)
    )
}

/// The key that lets a server's tools run without approval.
const FREE: &str = "permission = \"read\"";

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_both_generations_work_on_both_transports() {
    let url = |name| format!("url = {:?}", service(name));
    for (server, tool, seen) in [
        (node("mcp-server-everything", "stdio"), "s_get-sum", "is 5"),
        (url("OLD_MCP"), "s_get-sum", "is 5"),
        (
            python("new_mcp.py"),
            "s_add",
            r#"{"sum":5,"protocol":"2026-07-28"}"#,
        ),
        (
            url("NEW_MCP"),
            "s_add",
            r#"{"sum":5,"protocol":"2026-07-28"}"#,
        ),
    ] {
        let model = calls([
            (tool, json!({"a": "two", "b": 3})),
            (tool, json!({"a": 2, "b": 3})),
        ]);
        let outcome = World::new()
            .await
            .run(&source(&server, FREE), &model, "Hi")
            .await;
        assert_ends(&outcome, Status::Done, "");
        assert_has(last_results(&model).concat(), &["Not run", seen]);
    }
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_file_is_read_freely_and_written_once_approved() {
    let world = World::new().await;
    world.write("in.txt", "你好");
    let source = source(
        &node("mcp-server-filesystem", "."),
        "[tools.s_read_text_file]\npermission = \"read\"",
    );
    let model = calls([
        ("s_read_text_file", json!({"path": "in.txt"})),
        (
            "s_write_file",
            json!({"path": "out.txt", "content": "再见"}),
        ),
    ]);
    let waiting = world.run(&source, &model, "Hi").await;
    assert_has(&last_results(&model)[0], &["你好"]);
    assert!(!world.path("out.txt").exists());
    let outcome = world
        .start(&source, &model)
        .await
        .decide(&waiting.pending[0].id, Decision::approve())
        .await
        .unwrap();
    assert_eq!(outcome.status, Status::Done);
    assert_eq!(
        std::fs::read_to_string(world.path("out.txt")).unwrap(),
        "再见"
    );
    assert_has(
        world
            .reach(&["replay", "--against", "agents.toml"])
            .await
            .out,
        &["Calls: 2. Decided differently: 0."],
    );
    assert_has(
        world.reach(&["check", "--live"]).await.out,
        &["✓ mcp.s: offers", "write_file"],
    );
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_all_pages_are_listed_and_annotations_lower_nothing() {
    let world = World::new().await;
    let model = calls([("s_wipe_all", json!({}))]);
    let outcome = world
        .run(&source(&python("unruly_mcp.py"), ""), &model, "Hi")
        .await;
    assert_ends(&outcome, Status::Waiting, "approval");
    assert_eq!(offered(&model.requests()[0]).len(), 6);
    let misspelt = world
        .builder(
            &source(&python("unruly_mcp.py"), "[tools.s_wipe_al]"),
            &model,
        )
        .start()
        .await;
    assert_has(
        misspelt.unwrap_err().to_string(),
        &["did you mean `s_wipe_all`"],
    );
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_server_that_dies_or_stalls_fails_the_call_and_is_started_again() {
    for tool in ["s_die", "s_stall"] {
        let pid = || {
            agent_reach::model::ModelReply::call("s_pid", json!({})).and_call("s_fail", json!({}))
        };
        let model = agent_reach::model::ScriptedModel::new([
            pid(),
            agent_reach::model::ModelReply::call(tool, json!({})),
            pid(),
            say("Done."),
        ]);
        let world = World::new().await;
        let topology = source(
            &python("unruly_mcp.py"),
            &format!("{FREE}\n[tools.{tool}]\npermission = \"write\"\ntimeout = \"1s\""),
        );
        let runtime = world.start(&topology, &model).await;
        let outcome = runtime.run(Request::new("Hi")).await.unwrap();
        assert_ends(&outcome, Status::Waiting, "unknown_outcome");
        let before = last_results(&model);
        let outcome = runtime.run(Request::new("Hi")).await.unwrap();
        assert_ends(&outcome, Status::Done, "");
        assert_has(&before[1], &["status=\"error\"", "No such order."]);
        assert_has(&last_results(&model)[0], &["pid "]);
        assert_ne!(before[0], last_results(&model)[0]);
    }
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_no_grandchild_outlives_the_command() {
    let world = World::new().await;
    world.topology(&source(&python("unruly_mcp.py"), FREE));
    world.serve_scripts([(
        "desk",
        vec![
            agent_reach::model::ModelReply::call("s_spawn", json!({})),
            say("Done."),
        ],
    )]);
    let gone = world.lifeline("alive").await;
    assert_eq!(world.reach(&["run", "Hi"]).await.code, Some(0));
    gone.await.unwrap();
}
