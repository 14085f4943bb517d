//! What real HTTP APIs and MCP servers expect of a request.

use agent_reach::{Status, Topology};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::support::*;

/// A worker that holds the operations of a payment API. `keys` go in its `[openapi]` table.
fn payments(world: &World, keys: &str) -> String {
    let list = json!({"type": "array", "items": {"type": "string"}});
    let form = json!({
        "schema": {"type": "object", "properties": {"expand": list, "tags": list, "ids": list}},
        "encoding": {
            "expand": {"style": "deepObject", "explode": true},
            "ids": {"explode": false},
        },
    });
    let expand = json!({"name": "expand", "in": "query", "style": "deepObject", "schema": list});
    let optional_body = json!({"content": {"application/json": {"schema": list}}});
    let document = json!({
        "openapi": "3.0.0",
        "security": [{"account": [], "app": []}],
        "components": {"securitySchemes": {
            "account": {"type": "apiKey", "in": "header", "name": "X-Account"},
            "app": {"type": "apiKey", "in": "query", "name": "app"},
            "admin": {"type": "apiKey", "in": "header", "name": "X-Admin"},
        }},
        "paths": {
            "/charges": {
                "get": {"operationId": "list", "parameters": [expand]},
                "post": {
                    "operationId": "charge",
                    "requestBody": {"content": {"application/x-www-form-urlencoded": form}},
                },
            },
            "/capture": {
                "post": {"operationId": "capture"},
                "put": {"operationId": "amend", "requestBody": optional_body},
            },
        },
    });
    world.write("pay.json", document.to_string());
    let mut source = worker("desk", &["pay_*"], "");
    source += &format!("[openapi.pay]\nspec = \"pay.json\"\nbase_url = \"$WORLD/api\"\n{keys}\n");
    for name in ["charge", "capture", "amend"] {
        source += &format!("[tools.pay_{name}]\npermission = \"write\"\n");
    }
    source
}

#[tokio::test]
async fn a_request_without_a_body_says_that_it_is_empty() {
    let world = World::new().await;
    let model = calls([("pay_capture", json!({})), ("pay_amend", json!({}))]);
    world.run(&payments(&world, ""), &model, "Hi").await;
    let sent = world.server.sent("api");
    assert_eq!(sent.len(), 2);
    for request in sent {
        assert_eq!(request.headers["content-length"], "0");
        assert_eq!(request.headers.get("content-type"), None);
    }
}

#[tokio::test]
async fn a_list_is_written_in_its_own_style_in_a_query_and_in_a_form() {
    let world = World::new().await;
    let both = json!(["a", "b"]);
    let model = calls([
        ("pay_list", json!({"expand": both})),
        (
            "pay_charge",
            json!({"expand": both, "tags": both, "ids": both}),
        ),
    ]);
    world.run(&payments(&world, ""), &model, "Hi").await;
    let sent = world.server.sent("api");
    let indexed = "expand%5B0%5D=a&expand%5B1%5D=b";
    assert_eq!(sent[0].target, format!("/api/charges?{indexed}"));
    assert_has(&sent[1].text, &[indexed, "tags=a&tags=b", "ids=a%2Cb"]);
}

#[tokio::test]
async fn an_api_gets_each_of_the_keys_that_it_asks_for() {
    for keys in [
        r#"api_keys = { account = "ACCOUNT-1", app = "APP-12345", admin = "ADMIN-123" }"#,
        "api_key = \"APP-12345\"\napi_keys.account = \"ACCOUNT-1\"",
        "api_key = \"APP-12345\"\nheaders.x-account = \"ACCOUNT-1\"",
    ] {
        let world = World::new().await;
        world
            .server
            .on("api", |sent| async move { reply(200, json!(sent.target)) });
        let model = calls([("pay_list", json!({}))]);
        world.run(&payments(&world, keys), &model, "Hi").await;
        let sent = &world.server.sent("api")[0];
        assert_eq!(sent.target, "/api/charges?app=APP-12345");
        assert_eq!(sent.headers["x-account"], "ACCOUNT-1");
        assert_eq!(sent.headers.get("x-admin"), None);
        assert_lacks(world.stored().await, &["APP-12345"]);
    }

    let world = World::new().await;
    let source = payments(&world, "api_keys.acount = \"ACCOUNT-1\"");
    let error = Topology::parse(&source, world.path("agents.toml")).unwrap_err();
    assert_has(error.to_string(), &["did you mean `account`"]);
}

#[tokio::test]
async fn a_token_is_asked_for_with_its_audience() {
    let world = World::new().await;
    let grant = json!({"access_token": "TOKEN-12345"});
    world.server.replies("token", [(200, grant)]);
    let oauth = r#"
        http.oauth.client_id = "me"
        http.oauth.client_secret = "SECRET-1"
        http.oauth.token_url = "$WORLD/token"
        http.oauth.audience = "orders"
        http.oauth.resource = "shop"
    "#;
    let model = script([call("track", "A-1"), say("Done.")]);
    world.run(&desk("track", "read", oauth), &model, "Hi").await;
    assert_eq!(
        world.server.sent("token")[0].text,
        "grant_type=client_credentials&audience=orders&resource=shop"
    );
}

#[tokio::test]
async fn a_404_is_the_models_to_deal_with_if_its_arguments_were_in_the_query() {
    for (args, status) in [
        (json!({"expand": ["a"]}), Status::Done),
        (json!({}), Status::Escalated),
    ] {
        let world = World::new().await;
        world.server.replies("api", [(404, json!("Not found."))]);
        let source = payments(&world, "api_keys.app = \"APP-12345\"");
        let outcome = world.run(&source, &calls([("pay_list", args)]), "Hi").await;
        assert_eq!(outcome.status, status);
    }

    let world = World::new().await;
    world
        .server
        .replies("track", [(404, json!("No such order."))]);
    let source = desk("track", "read", "").replace("POST", "GET");
    let model = script([call("track", "A-1"), say("There is none.")]);
    assert_ends(&world.run(&source, &model, "Hi").await, Status::Done, "");
    assert_has(&last_results(&model)[0], &["404", "No such order."]);
}

/// What a server of the newest generation answers, whose one tool wants `region` in a header.
fn mcp_reply(request: &Value) -> Value {
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let schema = json!({"type": "object", "properties": {"region": region}});
    let mut result = match request["method"].as_str().unwrap() {
        "server/discover" => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
        }
        "tools/list" => json!({"tools": [{"name": "stock", "inputSchema": schema}]}),
        _ => json!({"content": [{"type": "text", "text": "In stock."}]}),
    };
    result["resultType"] = "complete".into();
    if result.get("content").is_none() {
        result["ttlMs"] = 60_000.into();
        result["cacheScope"] = "public".into();
    }
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

/// Runs one call on that server, which answers its first attempt with `status` and a wait.
async fn call_mcp_after(status: u16, retry_after: &'static str) -> (Status, Vec<Sent>) {
    let world = World::new().await;
    world.server.on("mcp", move |sent| async move {
        // The first two requests discover the server and list its tools.
        if sent.turn == 2 {
            return ([("retry-after", retry_after)], reply(status, json!({}))).into_response();
        }
        reply(200, mcp_reply(&sent.body))
    });
    let source =
        worker("desk", &["s_*"], "") + "[mcp.s]\nurl = \"$WORLD/mcp\"\npermission = \"read\"";
    let model = calls([("s_stock", json!({"region": "eu"}))]);
    let outcome = world.run(&source, &model, "Hi").await;
    let mut sent = world.server.sent("mcp");
    sent.retain(|request| request.body["method"] == "tools/call");
    (outcome.status, sent)
}

#[tokio::test]
async fn an_argument_is_repeated_in_its_header_also_after_a_reconnect() {
    let (status, calls) = call_mcp_after(503, "0").await;
    assert_eq!(status, Status::Done);
    assert_eq!(calls.len(), 2);
    for call in calls {
        assert_eq!(call.headers["mcp-param-region"], "eu");
    }
}

#[tokio::test]
async fn an_mcp_servers_retry_after_counts() {
    let (status, calls) = call_mcp_after(429, "3600").await;
    assert_eq!(status, Status::Escalated);
    assert_eq!(calls.len(), 1);
}

#[tokio::test]
async fn a_server_with_more_tools_than_the_model_takes_stops_the_start() {
    let world = World::new().await;
    world.server.on("mcp", |sent| async move {
        let mut answer = mcp_reply(&sent.body);
        if let Some(tools) = answer.pointer_mut("/result/tools") {
            let tool =
                |number| json!({"name": format!("t{number}"), "inputSchema": {"type": "object"}});
            *tools = (0..130).map(tool).collect();
        }
        reply(200, answer)
    });
    let source = worker("desk", &["s_*"], "") + "[mcp.s]\nurl = \"$WORLD/mcp\"";
    let started = world.builder(&source, &script([])).start().await;
    assert_has(started.unwrap_err().to_string(), &["holds 130 tools"]);
}
