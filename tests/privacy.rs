//! Tests that what is the shop's stays the shop's: its keys, its files and the inside of its runs.

use std::fs;
use std::path::Path;
use std::time::Duration;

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

#[tokio::test]
async fn forgetting_names_the_customers_exports() {
    let world = World::new().await;
    let export = "[tools.save]\npermission = \"write\"\n\
                  export = { folder = \"out\", from = [\"look\"] }\n";
    let source = worker("desk", &["look", "save"], "") + &tool("look", "read", "") + export;
    let model = calls([
        ("look", json!({"order_id": "A-1"})),
        ("save", json!({"name": "orders"})),
    ]);
    let runtime = world.start(&source, &model).await;
    for customer in ["c-1", "c-2"] {
        run_and_learn(&runtime, from_customer(customer, "Save my orders.")).await;
    }
    let file = world.path("out/orders.csv");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&fs::metadata(&file).unwrap()) & 0o077,
        0
    );

    let erased = runtime
        .journal()
        .forget("customer_id", "c-1")
        .await
        .unwrap();
    assert_eq!(erased.exports, [file.display().to_string()]);
    assert_has(
        world.reach(&["forget", "customer_id=c-2"]).await.out,
        &["orders.csv"],
    );
}

#[tokio::test]
async fn a_prune_that_finds_nothing_still_removes_what_an_earlier_one_left() {
    let world = World::on_sqlite().await;
    let runtime = world
        .start(&worker("desk", &[], ""), &script([say("Hello.")]))
        .await;
    run_and_learn(&runtime, Request::new("GONE")).await;
    // This is how the store stands after a prune that could not rewrite it.
    world.in_store("DELETE FROM runs").await;
    assert_eq!(runtime.journal().prune(Duration::ZERO).await.unwrap(), 0);
    assert!(!world.stored().await.contains("GONE"));
}

#[tokio::test]
async fn the_once_key_of_a_forgotten_write_holds_until_its_time_is_up() {
    let world = World::new().await;
    let once = "once = { key = \"args.order_id\", within = \"1h\" }\n\
                approve_when = \"context.customer_id == 'drafting'\"";
    let model = script([call("refund", "A-1"), say("Done.")]);
    let runtime = world.start(&desk("refund", "write", once), &model).await;
    let journal = runtime.journal();
    // A draft that is forgotten will never be sent, so its key is free.
    for customer in ["drafting", "c-1"] {
        run_and_learn(&runtime, from_customer(customer, "Refund A-1.")).await;
        journal.forget("customer_id", customer).await.unwrap();
    }
    journal.prune(Duration::ZERO).await.unwrap();
    for customer in ["c-1", "c-2"] {
        run_and_learn(&runtime, from_customer(customer, "Refund A-1.")).await;
        assert_has(&last_results(&model)[0], &["only once"]);
    }
    assert_eq!(world.server.sent("refund").len(), 1);

    world
        .in_store("UPDATE runs SET updated_at = updated_at - 3600000")
        .await;
    run_and_learn(&runtime, from_customer("c-1", "Refund A-1.")).await;
    assert_eq!(world.server.sent("refund").len(), 2);
}
