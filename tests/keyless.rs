//! A server whose topology has no keys: the key that it makes, and the console's one-time link.

use std::os::unix::fs::PermissionsExt;

use reach_server::Server;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::node::{KEYS, Node, SHOP, answer, assert_refused};
use crate::support::{World, assert_has, assert_lacks, call, desk, say, script, worker};

const KEY_FILE: &str = ".reach/reach-serve.key";

/// A world whose one worker drafts a refund. `more` goes at the top of its topology.
async fn refunding(more: &str) -> World {
    let world = World::new().await;
    write_topology(&world, more);
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    world
}

fn write_topology(world: &World, more: &str) {
    world.topology(&format!("{more}{}", desk("refund", "approval", "")));
}

/// What a server printed after this many reloads.
struct Printed {
    key: String,
    /// The code of the console's link.
    code: String,
}

async fn printed(node: &Node, reloads: usize) -> Printed {
    let line = node.announcement(reloads).await;
    let (_, code) = line["console"]
        .as_str()
        .unwrap()
        .split_once("#code=")
        .unwrap();
    Printed {
        key: line["key"].as_str().unwrap().to_owned(),
        code: code.to_owned(),
    }
}

async fn redeem(node: &Node, code: &str) -> (u16, Value) {
    node.post("/v1/session", "", json!({"code": code})).await
}

#[tokio::test]
async fn it_listens_on_loopback_only() {
    let world = refunding("").await;
    let exposed = world.reach(&["serve", "--listen", "0.0.0.0:0"]).await;
    assert_eq!(exposed.code, Some(2));
    assert_has(exposed.err, &["needs `keys`"]);
}

#[tokio::test]
async fn only_its_own_key_gets_in_and_only_as_the_client_local() {
    let world = refunding("").await;
    let node = world.serve().await;
    let key = printed(&node, 0).await.key;

    for wrong in ["", SHOP, &key[1..], &format!("{key}0")] {
        for path in ["/v1/runs", "/v1/chat/completions", "/mcp"] {
            let refused = node.post(path, wrong, json!({"input": "Hi"})).await;
            assert_has(refused.1.to_string(), &[KEY_FILE]);
            assert_refused(refused, 401, "unauthorized");
        }
    }
    // Neither a proxy's request nor a page's has the key, whatever its other headers say.
    for (name, value) in [
        ("host", "localhost"),
        ("host", "evil.example"),
        ("origin", "http://evil.example"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
    ] {
        let request = node.without_key(Method::POST, "/v1/runs");
        let request = request.header(name, value).body(r#"{"input": "Hi"}"#);
        assert_refused(answer(request).await, 401, "unauthorized");
    }
    assert!(world.server.sent("v1").is_empty());

    let me = node.get("/v1/me", &key).await.1;
    assert_eq!(me, json!({"name": "local", "role": "client"}));
    assert_refused(node.get("/v1/inbox", &key).await, 403, "forbidden");
}

#[tokio::test]
async fn the_link_signs_the_operator_in_once_and_only_with_its_code() {
    let world = refunding("").await;
    let node = world.serve().await;
    let Printed { key, code } = printed(&node, 0).await;
    let request = json!({"input": "Refund A-1.", "wait": true});
    let waiting = node.post("/v1/runs", &key, request).await.1;
    assert_refused(node.approve(&waiting, &key).await, 403, "forbidden");

    for wrong in ["", &code[1..], &key] {
        assert_refused(redeem(&node, wrong).await, 401, "unauthorized");
    }
    assert_refused(
        node.post("/v1/session", &key, json!({})).await,
        422,
        "invalid",
    );
    assert_refused(node.get("/v1/me", &code).await, 401, "unauthorized");

    let session = redeem(&node, &code).await.1;
    assert_refused(redeem(&node, &code).await, 401, "unauthorized");
    let operator = session["key"].as_str().unwrap();
    assert_eq!(node.approve(&waiting, operator).await.1["status"], "done");

    node.signal("HUP");
    let new_code = printed(&node, 1).await.code;
    assert_eq!(node.get("/v1/inbox", operator).await.0, 200);
    assert_eq!(redeem(&node, &new_code).await.0, 200);
}

#[tokio::test]
async fn the_key_is_in_a_private_file_and_outlasts_reloads_and_restarts() {
    let world = refunding("").await;
    let mut node = world.serve().await;
    let key = printed(&node, 0).await.key;
    let file = world.path(KEY_FILE).canonicalize().unwrap();
    assert_eq!(node.announcement(0).await["key_file"], json!(file));
    assert_eq!(std::fs::read_to_string(&file).unwrap().trim(), key);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let request = json!({"input": "Refund A-1.", "conversation": "7", "wait": true});
    assert_eq!(node.post("/v1/runs", &key, request).await.0, 200);

    node.signal("HUP");
    assert_eq!(printed(&node, 1).await.key, key);
    node.child.kill().await.unwrap();
    let node = world.serve().await;
    assert_eq!(printed(&node, 0).await.key, key);

    // Deleting the file replaces the key, and the new one has the old one's conversations.
    std::fs::remove_file(&file).unwrap();
    node.signal("HUP");
    let new_key = printed(&node, 1).await.key;
    assert_refused(node.get("/v1/me", &key).await, 401, "unauthorized");
    assert_eq!(node.get("/v1/conversations/7", &new_key).await.0, 200);
}

#[tokio::test]
async fn the_key_is_beside_a_sqlite_store_or_else_beside_the_topology() {
    let world = World::on_sqlite().await;
    for (url, folder) in [
        ("sqlite://data/store.db", "data"),
        ("postgres://reach@127.0.0.1/reach", ".reach"),
    ] {
        let source = format!("[store]\nurl = \"{url}\"\n{}", worker("desk", &[], ""));
        assert_eq!(world.topology(&source).state_folder(), world.path(folder));
    }
}

#[tokio::test]
async fn an_empty_or_damaged_key_file_opens_nothing() {
    let world = refunding("").await;
    let node = world.serve().await;
    let key = printed(&node, 0).await.key;

    let damaged: [&[u8]; 4] = [b"", b" \n", &key.as_bytes()[..8], &[0xff; 48]];
    for (earlier, content) in damaged.into_iter().enumerate() {
        world.write(KEY_FILE, content);
        let refused = world.reach(&["serve", "--listen", "127.0.0.1:0"]).await;
        assert_eq!(refused.code, Some(1));
        assert_has(refused.err, &[KEY_FILE, "empty or damaged"]);

        node.signal("HUP");
        node.log.nth(earlier, "empty or damaged").await.unwrap();
        for wrong in ["", &key[..8]] {
            assert_refused(node.get("/v1/me", wrong).await, 401, "unauthorized");
        }
        assert_eq!(node.get("/v1/me", &key).await.0, 200);
    }
}

#[tokio::test]
async fn once_the_topology_has_keys_the_servers_own_open_nothing() {
    let world = refunding("").await;
    let node = world.serve().await;
    let Printed { key, code } = printed(&node, 0).await;
    let session = redeem(&node, &code).await.1;

    write_topology(&world, KEYS);
    node.signal("HUP");
    assert_lacks(node.announcement(1).await.to_string(), &["key", "#code="]);
    for own in [&key, session["key"].as_str().unwrap()] {
        assert_refused(node.get("/v1/me", own).await, 401, "unauthorized");
    }
    assert_eq!(node.get("/v1/me", SHOP).await.0, 200);
}

#[tokio::test]
async fn a_program_opens_its_server_and_is_given_the_key() {
    let world = World::new().await;
    let runtime = world
        .start(&worker("desk", &[], ""), &script([say("Hello.")]))
        .await;
    let server = Server::new(runtime);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/me", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, server.router()).into_future());
    let http = reqwest::Client::builder().no_proxy().build().unwrap();

    assert!(server.own_key().is_none());
    assert_refused(answer(http.get(&url)).await, 401, "unauthorized");
    server.open_locally().unwrap();
    assert_refused(answer(http.get(&url)).await, 401, "unauthorized");
    let request = http
        .get(&url)
        .bearer_auth(server.own_key().unwrap().expose());
    assert_eq!(answer(request).await.1["name"], "local");
}
