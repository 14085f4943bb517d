//! Tests that a number which no float can hold keeps its digits on every way in and out.

use agent_reach::Status;
use agent_reach::model::ModelReply;
use axum::response::IntoResponse;
use reqwest::Method;
use serde_json::json;

use crate::support::node::{KEYS, SHOP};
use crate::support::*;

const ID: &str = "4200001234202612261357";
const SUM: &str = "12345678901234567.89";

/// `id` and `sums` are numbers, and `text` is not.
const PARAMETERS: &str = r#"{"type": "object", "properties": {
    "id": {"type": "integer", "minimum": 1},
    "text": {"type": "string"},
    "sums": {"type": "array", "items": {"anyOf": [{"type": "number"}, {"type": "null"}]}}
}}"#;

/// The arguments of [`pay`], as they must reach a tool.
fn arguments() -> String {
    format!(r#"{{"id":{ID},"text":"{ID}","sums":[{SUM}]}}"#)
}

fn pay(tool: &str) -> ModelReply {
    let mut reply = ModelReply::call(tool, json!({}));
    reply.calls[0].arguments = arguments();
    reply
}

/// A topology whose tool `pay` has these keys, and the same parameters as [`PARAMETERS`].
fn paying(keys: &str) -> String {
    let desk = worker("desk", &["pay"], "");
    format!(
        r#"{desk}[tools.pay]
        permission = "write"
        parameters.properties.id = {{ type = "integer", minimum = 1 }}
        parameters.properties.text.type = "string"
        parameters.properties.sums.items.anyOf = [{{ type = "number" }}, {{ type = "null" }}]
        {keys}
        "#
    )
}

const POST: &str = r#"http = { method = "POST", url = "$WORLD/pay" }"#;

#[tokio::test]
async fn an_http_tool_gets_a_number_where_its_schema_has_one() {
    let template = r#"body = { n = "{id}", note = "For {id}" } }"#;
    for (keys, expected) in [
        (POST.to_owned(), format!("/pay {}", arguments())),
        (
            POST.replace(" }", &format!(", {template}")),
            format!(r#"/pay {{"n":{ID},"note":"For {ID}"}}"#),
        ),
        (
            r#"http = { method = "GET", url = "$WORLD/pay/{id}" }"#.to_owned(),
            format!("/pay/{ID}?text={ID}&sums={SUM} "),
        ),
    ] {
        let world = World::new().await;
        let model = script([pay("pay"), say("Done.")]);
        world.run(&paying(&keys), &model, "Hi").await;
        let sent = &world.server.sent("pay")[0];
        assert_eq!(format!("{} {}", sent.target, sent.text), expected);
    }
}

#[tokio::test]
async fn a_schema_and_a_rule_judge_a_long_number_as_a_number() {
    let world = World::new().await;
    let model = calls([
        ("pay", json!({"id": format!("-{ID}")})),
        ("pay", json!({"id": SUM})),
        ("pay", json!({"id": ID, "sums": [SUM]})),
    ]);
    let source = paying(&format!("{POST}\ndeny_when = \"sum(args.sums) > 200\""));
    world.run(&source, &model, "Hi").await;
    assert!(world.server.sent("pay").is_empty());
    assert_has(
        last_results(&model).concat(),
        &["minimum", "integer", "forbids"],
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_gets_the_digits_in_its_words_and_on_its_input() {
    let world = World::new().await;
    let source = paying(r#"command = ["sh", "-c", "echo $0 > got; cat >> got", "{id}"]"#);
    world
        .run(&source, &script([pay("pay"), say("Done.")]), "Hi")
        .await;
    let got = std::fs::read_to_string(world.path("got")).unwrap();
    assert_eq!(got, format!("{ID}\n{}\n", arguments()));
}

/// What the MCP servers of these tests answer to a method, if they know it.
fn mcp_result(method: &str) -> Option<String> {
    let result = match method {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        })
        .to_string(),
        "tools/list" => format!(r#"{{"tools": [{{"name": "pay", "inputSchema": {PARAMETERS}}}]}}"#),
        "tools/call" => {
            format!(r#"{{"content": [], "structuredContent": {{"id": {ID}, "cut": "\ud83d"}}}}"#)
        }
        _ => return None,
    };
    Some(result.replace('\n', ""))
}

/// Calls `pay` on the MCP server that `server` locates, and checks what the model is shown.
async fn pay_by_mcp(world: &World, server: &str) {
    let desk = worker("desk", &["s_pay"], "");
    let source = format!("{desk}[mcp.s]\npermission = \"write\"\n{server}");
    let model = script([pay("s_pay"), say("Done.")]);
    assert_ends(&world.run(&source, &model, "Hi").await, Status::Done, "");
    let result = json!({"id": ID, "cut": "\u{fffd}"}).to_string();
    assert_has(&last_results(&model)[0], &[result.as_str()]);
}

#[tokio::test]
async fn an_mcp_server_over_http_gets_and_gives_the_digits() {
    for media_type in ["application/json", "text/event-stream"] {
        let world = World::new().await;
        world.server.on("mcp", move |sent| async move {
            let Some(id) = sent.body.get("id") else {
                return reply(if sent.text.is_empty() { 405 } else { 202 }, json!({}));
            };
            let Some(result) = mcp_result(sent.body["method"].as_str().unwrap()) else {
                return reply(400, json!({}));
            };
            let mut body = format!(r#"{{"jsonrpc": "2.0", "id": {id}, "result": {result}}}"#);
            if media_type == "text/event-stream" {
                body = format!("data: {body}\n\n");
            }
            ([("content-type", media_type)], body).into_response()
        });
        pay_by_mcp(&world, "url = \"$WORLD/mcp\"").await;
        let sent = world.server.sent("mcp");
        assert!(sent.iter().any(|sent| sent.text.contains(&arguments())));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn an_mcp_program_gets_and_gives_the_digits() {
    let world = World::new().await;
    let mut cases = String::new();
    for method in ["initialize", "tools/list", "tools/call"] {
        let result = mcp_result(method).unwrap();
        cases += &format!("*'\"{method}\"'*) result='{result}';;\n");
    }
    let server = format!(
        r#"while read -r line; do
            printf '%s\n' "$line" >> got
            case $line in {cases} *notifications*) continue;; *) exit;; esac
            id=${{line#*'"id":'}}
            printf '{{"jsonrpc": "2.0", "id": %s, "result": %s}}\n' "${{id%%,*}}" "$result"
        done"#
    );
    world.write("server.sh", server);
    pay_by_mcp(&world, r#"command = ["sh", "server.sh"]"#).await;
    let got = std::fs::read_to_string(world.path("got")).unwrap();
    assert_has(got, &[arguments().as_str()]);
}

#[tokio::test]
async fn a_workers_output_keeps_the_digits() {
    let keys = "output.properties.id.type = \"integer\"\nreply = \"Paid {{ output.id }}.\"";
    let model = script([say(&format!(r#"{{"id": {ID}}}"#))]);
    let world = World::new().await;
    let outcome = world.run(&worker("desk", &[], keys), &model, "Hi").await;
    assert_eq!(outcome.answer.unwrap(), format!("Paid {ID}."));
}

#[tokio::test]
async fn the_context_keeps_the_digits_however_it_comes() {
    let world = World::new().await;
    let replies = vec![ModelReply::call("pay", json!({})), say("Done.")];
    world.serve_scripts([("desk", replies)]);
    let keys =
        format!("{POST}\nbind.id = \"context.payment\"\ndeny_when = \"context.payment < 1\"");
    world.topology(&format!("{KEYS}{}", paying(&keys)));
    let context = format!(r#"{{"payment": {ID}}}"#);
    let request = format!(r#"{{"input": "Hi", "context": {context}"#);

    world.write("rows.jsonl", format!("{request}}}"));
    let cell = context.replace('"', "\"\"");
    world.write("rows.csv", format!("input,context\nHello,\"{cell}\"\n"));
    world.reach(&["run", "--batch", "rows.jsonl"]).await;
    world.reach(&["run", "--batch", "rows.csv"]).await;
    world
        .reach(&["run", "Hi", "--context", &format!("payment={ID}")])
        .await;

    let node = world.serve().await;
    let post = |path| node.request(Method::POST, path, SHOP);
    let messages = json!([{"role": "user", "content": "Hi"}]);
    let completion = json!({"messages": messages, "metadata": {"context": context}});
    let params = json!({"name": "ask", "arguments": {"input": "Hi"}});
    let ask = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    for request in [
        post("/v1/runs").body(format!(r#"{request}, "wait": true}}"#)),
        post("/v1/chat/completions").body(completion.to_string()),
        post("/mcp")
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("reach-context", &context)
            .body(ask.to_string()),
    ] {
        request.send().await.unwrap().text().await.unwrap();
    }
    let bodies: Vec<String> = world
        .server
        .sent("pay")
        .into_iter()
        .map(|sent| sent.text)
        .collect();
    assert_eq!(bodies, vec![format!(r#"{{"id":{ID}}}"#); 6]);
}

#[tokio::test]
async fn an_approvers_edit_keeps_the_digits() {
    let world = World::new().await;
    let replies = vec![ModelReply::call("pay", json!({"id": 1})), say("Done.")];
    world.serve_scripts([("desk", replies)]);
    world.topology(&paying(&format!("{POST}\napprove_when = \"true\"")));
    let outcome = world.reach(&["run", "Hi", "--json"]).await.json();
    let item = outcome["pending"][0]["id"].as_str().unwrap();
    world
        .reach(&["approve", item, "--args", &arguments()])
        .await;
    assert_eq!(world.server.sent("pay")[0].text, arguments());
}
