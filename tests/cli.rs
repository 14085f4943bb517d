//! The command line's own behaviour.

use std::process::Stdio;

use agent_reach::model::ModelReply;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::support::*;

#[tokio::test]
async fn init_writes_a_topology_that_checks_and_overwrites_nothing() {
    let world = World::new().await;
    let missing = world.reach(&["check"]).await;
    assert_eq!(missing.code, Some(2));
    assert_has(missing.err, &["reach init"]);
    assert_eq!(world.reach(&["init"]).await.code, Some(0));
    let articles = |folder| std::fs::read_dir(folder).unwrap().count();
    let written = articles(world.path("shop/help"));
    assert_eq!(written, articles(in_repository("shop/help")));
    assert_has(
        world.reach(&["check"]).await.out,
        &[
            "intent",
            "no tools",
            "my_orders     read",
            "refund_order  write",
        ],
    );
    world.write("agents.toml", "mine");
    assert_eq!(world.reach(&["init"]).await.code, Some(2));
    let broken = world.reach(&["run", "Hi"]).await;
    assert_eq!(broken.code, Some(2));
    assert_has(broken.err, &["agents.toml:1:"]);
}

#[tokio::test]
async fn init_writes_a_sample_that_loads_for_every_provider() {
    let schema = agent_reach::Topology::json_schema();
    let providers = schema["definitions"]["Provider"]["oneOf"]
        .as_array()
        .unwrap();
    let (_, rest) = include_str!("../agents.toml")
        .split_once("[models.default]")
        .unwrap();
    let (_, rest) = rest.split_once("\n\n").unwrap();
    for provider in providers {
        let provider = provider["const"].as_str().unwrap();
        if provider == "custom" {
            continue;
        }
        let world = World::new().await;
        let mut args = vec!["init", "--json", "--provider", provider];
        if ["azure", "vllm"].contains(&provider) {
            let refused = world.reach(&args).await;
            assert_eq!(refused.code, Some(2));
            assert!(!world.path("agents.toml").exists());
            args.extend(["--model", "my \"own\""]);
        }
        let report = world.reach(&args).await.json();
        let written = std::fs::read_to_string(world.path("agents.toml")).unwrap();
        assert_has(&written, &[&format!("provider = \"{provider}\"\n"), rest]);

        let mut check = world.command(REACH);
        for variable in report["variables"].as_array().unwrap() {
            let variable = variable.as_str().unwrap();
            let is_key = variable.ends_with("KEY");
            check.env(
                variable,
                if is_key {
                    "sk-4f9a1c77e2"
                } else {
                    "https://shop.example.com"
                },
            );
        }
        let checked = finish(check.arg("check").spawn().unwrap()).await;
        assert_eq!(checked.code, Some(0), "{provider}: {}", checked.err);
    }

    let world = World::new().await;
    let told = world
        .reach(&["init", "--provider", "ollama", "--model", "mine"])
        .await;
    assert_has(told.out, &["ollama pull mine", "reach check --live"]);
}

#[tokio::test]
async fn check_says_who_the_customer_is() {
    let world = World::new().await;
    let desk = desk("track", "read", "bind = { member = \"context.member\" }");
    world.topology(&format!(
        "[customer]\nkeys = [\"tenant\", \"member\"]\n{desk}"
    ));
    let text = world.reach(&["check"]).await.out;
    assert_has(text, &["The customer is identified by: member, tenant."]);

    world.topology(&worker("desk", &[], ""));
    let report = world.reach(&["check", "--json"]).await.json();
    assert_eq!(report["customer"], json!(["customer_id"]));
}

#[tokio::test]
async fn check_shows_a_tools_caps_and_names_the_tools_that_nothing_can_call() {
    let world = World::new().await;
    let policy = "facts.order = { call = 'get_order', args = { order_id = 'args.order_id' } }\n\
                  approve_when = 'true'\n\
                  approvals = 2\n\
                  caps = [{ name = 'day', most = 5, within = '24h' }]";
    let used = desk("refund", "write", policy) + &tool("get_order", "read", "");
    world.topology(&used);
    let text = world.reach(&["check"]).await.out;
    assert_has(&text, &["facts, approve_when, approvals, caps"]);
    assert_lacks(&text, &["No worker can call"]);

    world.topology(&(used + &tool("forgotten", "read", "")));
    let check = world.reach(&["check"]).await;
    assert_eq!(check.code, Some(0));
    assert_has(check.out, &["No worker can call forgotten."]);
    let report = world.reach(&["check", "--json"]).await.json();
    assert_eq!(report["unused"], json!(["forgotten"]));
}

#[tokio::test]
async fn a_command_that_asks_no_model_does_without_a_key_that_is_empty() {
    let world = World::on_sqlite().await;
    for key in ["${UNSET_KEY:-}", "${EMPTY_KEY:-}", "${EMPTY_KEY}"] {
        let model = format!("provider = 'deepseek'\nmodel = 'any'\napi_key = '{key}'");
        world.write(
            "agents.toml",
            format!("[models.default]\n{model}\n[workers.desk]"),
        );
        for (command, code) in [("runs", 0), ("check", 2)] {
            let mut reach = world.command(REACH);
            reach.arg(command).env("EMPTY_KEY", "");
            let finished = finish(reach.spawn().unwrap()).await;
            assert_eq!(finished.code, Some(code), "{key}: {}", finished.err);
        }
    }
}

#[tokio::test]
async fn the_exit_code_follows_the_status() {
    let world = World::new().await;
    world.topology(&format!(
        "max_steps = 1\n{}",
        desk("refund", "approval", "")
    ));
    for (reply, code, status) in [
        (say("Hello."), 0, "done"),
        (
            ModelReply::call("reach_ask", json!({"question": "Which?"})),
            0,
            "needs_input",
        ),
        (call("refund", "A-1"), 3, "waiting"),
        (call("nothing", "A-1"), 4, "incomplete"),
    ] {
        world.serve_scripts([("desk", vec![reply])]);
        let run = world
            .reach(&["--json", "run", "Hi", "-c", "agents.toml"])
            .await;
        assert_eq!(run.code, Some(code));
        assert_eq!(run.json()["status"], status);
    }
    world.server.replies("v1", [(401, json!({}))]);
    assert_eq!(world.reach(&["run", "Hi"]).await.code, Some(1));
    for wrong in [
        &["run"][..],
        &["run", "Hi", "--context", "novalue"],
        &["trace", "run_0"],
        &["approve", "nothing"],
        &["cards", "--worker", "desk", "export"],
    ] {
        assert_eq!(world.reach(wrong).await.code, Some(2), "{wrong:?}");
    }
}

#[tokio::test]
async fn a_run_shows_its_answer_and_writes_as_text_and_can_be_looked_up() {
    let world = World::new().await;
    world.topology(&desk("refund", "approval", ""));
    world.serve_scripts([(
        "desk",
        vec![call("refund", "A-1"), say("Refunded.\u{1b}[2J")],
    )]);
    assert_has(
        world.reach(&["run", "Refund A-1"]).await.out,
        &["needs to confirm", "reach approve run_"],
    );
    let item = &world.reach(&["inbox", "--json"]).await.json()[0];
    let id = item["id"].as_str().unwrap();
    let run = item["run"].as_str().unwrap();
    assert_eq!(
        world.reach(&["approve", id]).await.out,
        "Refunded.\u{fffd}[2J\n\nWrites made:\n  ✓ refund {\"order_id\":\"A-1\"}\n"
    );
    assert_has(
        world.reach(&["reject", id, "--reason", "x"]).await.err,
        &["already approved", "nothing was changed"],
    );
    assert_has(
        world.reach(&["runs"]).await.out,
        &[run, "done", "Refund A-1"],
    );
    assert_has(
        world.reach(&["trace", run]).await.out,
        &["desk#1", "observe", "held", "approved"],
    );
    let events = world.reach(&["trace", run, "--json"]).await.lines();
    assert_eq!(events[0]["v"], 1);
    assert_eq!(events[0]["seq"], 1);
    assert_eq!(events[0]["type"], "run_accepted");
    assert_eq!(
        events[0]["data"],
        json!({"input": "Refund A-1", "topology": "agents"})
    );
}

#[tokio::test]
async fn chat_is_one_conversation() {
    let world = World::new().await;
    world.topology(&desk(
        "refund",
        "approval",
        "approver = \"customer\"\nconfirm = \"Refund {{ args.order_id }}?\"",
    ));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    let mut chat = world
        .command(REACH)
        .args(["chat", "--json"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    chat.stdin
        .take()
        .unwrap()
        .write_all(b"Refund A-1\n\nyes\n")
        .await
        .unwrap();
    let outcomes = finish(chat).await.lines();
    let answers: Vec<_> = outcomes.iter().map(|outcome| &outcome["answer"]).collect();
    assert_eq!(
        answers,
        ["Refund A-1?\nPlease answer yes or no.", "Refunded."]
    );
}
