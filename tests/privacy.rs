//! Tests that what is the shop's stays the shop's: its keys, its files and the inside of its runs.

use std::fs;
use std::path::Path;

use agent_reach::{Request, Topology};
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

#[test]
fn a_default_or_a_published_text_is_no_secret() {
    let key = |text: &str| {
        format!("[server]\nkeys = [{{ name = 'desk', key = '{text}', role = 'operator' }}]\n")
    };
    let hook =
        |text: &str| format!("[notify.shop]\nurl = 'http://127.0.0.1/'\nsecret = '{text}'\n");
    let published_secret = "whsec_bm90IGEgcmVhbCBzZWNyZXQsIG9ubHkgYW4gZXhhbXBsZQ==";
    for (source, cause) in [
        (
            key("${REACH_TEST_UNSET:-a-default-that-is-long}"),
            "no default",
        ),
        (key("at-least-16-characters"), "published example"),
        (key("another-long-random-key"), "published example"),
        (
            hook("${REACH_TEST_UNSET:-whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz}"),
            "no default",
        ),
        (hook(published_secret), "published example"),
    ] {
        let whole = source + "[models.default]\nprovider = 'custom'\n[workers.desk]\n";
        let error = Topology::parse(&whole, "agents.toml").unwrap_err();
        assert_has(error.to_string(), &[cause, "help:"]);
    }
}

#[tokio::test]
async fn a_client_is_not_called_forbidden_when_the_store_fails() {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", worker("desk", &[], "")));
    let node = world.serve().await;
    let approve = async || {
        node.post("/v1/inbox/run_1-2/approve", SHOP, json!({}))
            .await
    };
    assert_refused(approve().await, 403, "forbidden");
    world.in_store("ALTER TABLE events RENAME TO lost").await;
    assert_refused(approve().await, 500, "internal");
}

#[tokio::test]
async fn the_mcp_and_openai_routes_give_only_what_a_customer_may_see() {
    let world = World::new().await;
    world
        .server
        .replies("track", [(200, json!({"risk": "INTERNAL"}))]);
    let tools = tool("track", "read", "")
        + &tool("refund", "write", "approve_when = \"context.spent > 100\"");
    world.topology(&format!(
        "{KEYS}{}{tools}",
        worker("desk", &["track", "refund"], "")
    ));
    world.serve_scripts([("desk", vec![call("track", "A-1"), call("refund", "A-1")])]);
    let node = world.serve().await;

    let accepted = json!({"session": "INTERNAL", "spent": 150});
    let refused = json!({"spent": "INTERNAL"});
    for (context, said) in [(accepted, "waiting"), (refused, "the server's log")] {
        let mut replies = vec![node.ask(json!({"input": "Refund A-1."}), &context).await];
        for stream in [false, true] {
            let messages = json!([{"role": "user", "content": "Refund A-1."}]);
            let body = json!({"messages": messages, "metadata": context, "stream": stream});
            replies.push(node.post("/v1/chat/completions", SHOP, body).await.1);
        }
        for reply in replies {
            assert_has(reply.to_string(), &[said]);
            assert_lacks(reply.to_string(), &["INTERNAL", "spent", "pending"]);
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_a_store_and_git_leaves_it_alone() {
    use std::os::unix::fs::PermissionsExt;

    for folder in [".reach", "data"] {
        let world = World::on_sqlite().await;
        let store = format!("[store]\nurl = \"sqlite://{folder}/reach.db\"\n");
        let source = worker("desk", &[], "") + &store;
        let runtime = world.start(&source, &script([say("Hello.")])).await;
        runtime.run(Request::new("Hi")).await.unwrap();
        let mut paths = Vec::new();
        for suffix in ["", "-wal", "-shm", "-locks"] {
            paths.push(world.path(&format!("{folder}/reach.db{suffix}")));
        }
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode();
        let is_private = |path: &Path| mode(path) & 0o077 == 0;
        assert!(is_private(&world.path(folder)));
        assert!(paths.iter().all(|path| is_private(path)));
        let ignored = fs::read_to_string(world.path(folder).join(".gitignore"));
        assert_eq!(ignored.unwrap(), "*\n");

        for path in &paths {
            fs::set_permissions(path, fs::Permissions::from_mode(mode(path) | 0o044)).unwrap();
        }
        world.journal().await;
        assert!(paths.iter().all(|path| is_private(path)));
    }
}
