//! What chat front ends and MCP clients send besides their users' messages.

use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::*;

/// A server whose one worker refunds A-1, whatever it is asked.
async fn refunding() -> (World, Node) {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", desk("refund", "write", "")));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    let node = world.serve().await;
    (world, node)
}

fn chat(text: &str) -> Value {
    json!({"model": "reach", "messages": [{"role": "user", "content": text}]})
}

#[tokio::test]
async fn open_webuis_own_requests_start_no_run() {
    let (world, node) = refunding().await;
    let history = "<chat_history>\nUSER: Refund A-1.\nASSISTANT: Refunded.\n</chat_history>";
    for (task, key, value) in [
        ("Write a title.", "title", json!("Refund A-1.")),
        ("Give some tags.", "tags", json!([])),
        ("Suggest follow-ups.", "follow_ups", json!([])),
    ] {
        let request = chat(&format!("### Task:\n{task}\n### Chat History:\n{history}"));
        let (status, body) = node.post("/v1/chat/completions", SHOP, request).await;
        assert_eq!(status, 200);
        let content = body["choices"][0]["message"]["content"].as_str().unwrap();
        assert_eq!(content.parse::<Value>().unwrap()[key], value);
    }
    let mut streamed = chat("### Task:\nSum the chat history up.");
    streamed["stream"] = true.into();
    let response = node.posting("/v1/chat/completions", SHOP, streamed).send();
    let events = response.await.unwrap().text().await.unwrap();
    assert_has(events, &["chat.completion.chunk", "data: [DONE]"]);
    assert_eq!(node.get("/v1/runs", SHOP).await.1["items"], json!([]));
    assert_eq!(world.server.sent("v1").len(), 0);

    let about_files = "### Task:\nRespond to the query.\n<context>…</context>\nRefund A-1.";
    let (_, body) = node
        .post("/v1/chat/completions", SHOP, chat(about_files))
        .await;
    assert_eq!(body["reach"]["answer"], "Refunded.");
}

async fn post_to_mcp(node: &Node, message: Value) -> reqwest::Response {
    let request = node
        .posting("/mcp", SHOP, message)
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream");
    request.send().await.unwrap()
}

/// Calls `ask` with a request for progress, and returns the open response once some has come.
async fn ask_until_progress(node: &Node, arguments: &Value) -> reqwest::Response {
    let params = json!({"name": "ask", "arguments": arguments, "_meta": {"progressToken": "p"}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let mut response = post_to_mcp(node, call).await;
    let mut received = String::new();
    while !received.contains("notifications/progress") {
        received += &String::from_utf8_lossy(&response.chunk().await.unwrap().unwrap());
    }
    assert_has(received, &[r#""progressToken":"p""#]);
    response
}

#[tokio::test]
async fn an_ask_that_is_given_up_and_repeated_is_one_run() {
    for arguments in [
        json!({"input": "Refund A-1."}),
        json!({"input": "Refund A-1.", "conversation": "7"}),
    ] {
        let (world, node) = refunding().await;
        let release = world.server.hold("refund");
        let first = ask_until_progress(&node, &arguments).await;
        world.server.until_sent("refund", 1).await;
        drop(first);
        // The server has seen that connection close by the time that it has served two more.
        for _ in 0..2 {
            node.get("/v1/runs", SHOP).await;
        }

        let repeat = ask_until_progress(&node, &arguments).await;
        release();
        assert_has(repeat.text().await.unwrap(), &["Refunded."]);
        let runs = async || {
            node.get("/v1/runs", SHOP).await.1["items"]
                .as_array()
                .unwrap()
                .len()
        };
        assert_eq!(runs().await, 1);
        assert_eq!(world.server.sent("refund").len(), 1);

        // Once an answer has been given, the same words are a new request.
        let again = ask_until_progress(&node, &arguments).await;
        again.text().await.unwrap();
        assert_eq!(runs().await, 2);
    }
}

#[tokio::test]
async fn a_cancelled_ask_leaves_its_answer_to_a_repeat_that_comes_after_its_run_has_ended() {
    let (world, node) = refunding().await;
    let release = world.server.hold("refund");
    let arguments = json!({"input": "Refund A-1."});
    let first = ask_until_progress(&node, &arguments).await;
    world.server.until_sent("refund", 1).await;
    let params = json!({"requestId": 1, "reason": "Request timed out"});
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params});
    assert_eq!(post_to_mcp(&node, cancel).await.status(), 202);
    release();
    assert_lacks(first.text().await.unwrap(), &["Refunded.", "conversation"]);

    let params = json!({"name": "ask", "arguments": arguments});
    let call = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params});
    let repeat = post_to_mcp(&node, call).await;
    assert_has(repeat.text().await.unwrap(), &["Refunded."]);
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn two_visitors_who_ask_the_same_at_once_have_a_run_each() {
    let (world, node) = refunding().await;
    let release = world.server.hold("refund");
    let arguments = json!({"input": "Refund A-1."});
    let first = ask_until_progress(&node, &arguments).await;
    let second = ask_until_progress(&node, &arguments).await;
    world.server.until_sent("refund", 2).await;
    release();
    for response in [first, second] {
        assert_has(response.text().await.unwrap(), &["Refunded."]);
    }
}
