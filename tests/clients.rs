//! Other people's clients against the server.

use agent_reach::Status;
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

/// A server whose one worker refunds A-1, which for the customer c-2 needs approval.
async fn refunding() -> (World, Node) {
    let world = World::new().await;
    let policy = "bind = { customer_id = \"context.customer_id\" }\n\
                  approve_when = \"args.customer_id == 'c-2'\"";
    world.topology(&format!("{KEYS}{}", desk("refund", "write", policy)));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("已退款。")])]);
    let node = world.serve().await;
    (world, node)
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_the_official_openai_and_mcp_clients_get_answers() {
    let (world, node) = refunding().await;
    let mut python = world.command(&service("PYTHON"));
    python.arg(in_repository("tests/peers/clients.py"));
    python.args([&node.url, SHOP]);
    let said = finish(python.spawn().unwrap()).await;
    let answer = "已退款。";
    let wanted = json!({
        "models": ["reach"],
        "whole": answer,
        "streamed": answer,
        "tokens": 2200,
        "wrong_key": 401,
        "mcp_tools": ["ask"],
        "mcp": answer,
    });
    assert_eq!(said.json(), wanted);
    let refunds = world.server.bodies("refund");
    let customers: Vec<_> = refunds.iter().map(|body| &body["customer_id"]).collect();
    assert_eq!(customers, ["c-1", "c-3", "c-4"]);
    assert_has(&world.server.sent("v1")[0].text, &["An earlier question"]);
}

#[tokio::test]
async fn another_topology_uses_this_one_as_an_mcp_tool() {
    let (_inner, node) = refunding().await;
    let outer = World::new().await;
    let headers = format!(
        "{{ Authorization = \"Bearer {SHOP}\", Reach-Context = '{{\"customer_id\": \"c-1\"}}' }}"
    );
    let server = format!(
        "[mcp.shop]\nurl = \"{}/mcp\"\npermission = \"write\"\nheaders = {headers}\n",
        node.url
    );
    let model = calls([("shop_ask", json!({"input": "Refund A-1."}))]);
    let topology = worker("desk", &["shop_*"], "") + &server;
    assert_ends(&outer.run(&topology, &model, "Hi").await, Status::Done, "");
    assert_has(&last_results(&model)[0], &["已退款。"]);
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_schemathesis_finds_no_fault() {
    let (world, node) = refunding().await;
    node.run(
        json!({"input": "Refund A-1.", "conversation": "7", "context": {"customer_id": "c-2"}}),
    )
    .await;
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
                  response_schema_conformance";
    let mut command = world.command(&service("PYTHON").replace("bin/python", "bin/schemathesis"));
    command.args([
        "run",
        &format!("{}/openapi.json", node.url),
        "-H",
        &format!("Authorization: Bearer {DESK}"),
    ]);
    command.args([
        "--checks",
        checks,
        "--seed",
        "1",
        "--max-examples",
        "20",
        "--phases",
        "coverage,fuzzing",
    ]);
    let report = finish(command.spawn().unwrap()).await;
    assert_eq!(report.code, Some(0), "{}{}", report.out, report.err);
}
