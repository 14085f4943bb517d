//! Tests that tools have the effects that were meant and no others, and that no value is lost
//! between a call and its backend.

use agent_reach::model::ModelReply;
use agent_reach::{Status, Topology};
use serde_json::json;

use crate::support::*;

#[cfg(unix)]
#[tokio::test]
async fn an_evaluation_sends_no_write_unless_it_is_told_to() {
    let world = World::new().await;
    let others = r#"
        [tools.touch]
        permission = "write"
        command = ["touch", "touched"]
        [tools.tell]
        permission = "write"
        chat = { service = "slack", url = "$WORLD/hook" }
    "#;
    world.topology(
        &(worker("desk", &["look", "refund", "touch", "tell"], "")
            + &tool("look", "read", "")
            + &tool("refund", "write", "ok_when = \"result.ok\"")
            + others),
    );
    world.server.replies("hook", [(200, json!("ok"))]);
    let steps = vec![
        call("look", "A-1"),
        call("refund", "A-1"),
        ModelReply::call("touch", json!({})),
        ModelReply::call("tell", json!({"text": "Refunded."})),
        say("Done."),
    ];
    world.serve_scripts([("desk", steps)]);
    let case = json!({"input": "Refund A-1.", "expect": "status == 'done' && size(actions) == 3"});
    world.write("cases.jsonl", case.to_string());
    let sent = || ["look", "refund", "hook"].map(|route| world.server.sent(route).len());

    let withheld = world.reach(&["eval", "cases.jsonl", "--json"]).await;
    assert_eq!(withheld.json()["completion_rate"], 1.0);
    assert_has(withheld.err, &["are not sent", "refund, tell, touch"]);
    assert_eq!(sent(), [1, 0, 0]);
    assert!(!world.path("touched").exists());

    world.reach(&["eval", "cases.jsonl", "--send-writes"]).await;
    assert_eq!(sent(), [2, 1, 1]);
    assert!(world.path("touched").exists());
}

#[test]
fn a_bound_argument_that_would_be_dropped_is_refused_at_load() {
    let load = |keys: &str| {
        let source = format!(
            "[models.default]\nprovider = \"custom\"\n{}[tools.t]\npermission = \"write\"\n\
             parameters = {ORDER}\nbind.who = \"context.customer_id\"\n{keys}",
            worker("desk", &["t"], "")
        );
        Topology::parse(&source, "agents.toml").map_err(|error| error.to_string())
    };
    let http = |rest: &str| format!("http = {{ method = \"POST\", url = \"http://h/{rest} }}\n");
    let sql = |query: &str| format!("sql = {{ url = \"sqlite://a.db\", query = \"{query}\" }}");
    let chat = |text: &str| {
        format!("chat = {{ service = \"slack\", url = \"http://h\", text = \"{text}\" }}")
    };
    let without = http(r#"", body = { order = "{order_id}" }"#);

    for (keys, fix) in [
        (without.clone(), "put `{who}` in its `body`"),
        (
            sql("DELETE FROM a WHERE id = :order_id -- :who"),
            "use `:who`",
        ),
        (
            r#"command = ["refund", "{order_id}"]"#.into(),
            "among its words",
        ),
        (chat("For who? {{ args.order_id }}"), "use `args.who`"),
    ] {
        assert_has(load(&keys).unwrap_err(), &["`who` is bound", fix]);
    }
    for keys in [
        http("\""),
        http(r#"", body = { for = ["customer {who}"] }"#),
        http(r#"{who}", body = { order = "{order_id}" }"#),
        without + "deny_when = \"!args.order_id.startsWith(args.who)\"",
        sql("DELETE FROM a WHERE who = :who"),
        r#"command = ["refund"]"#.into(),
        chat("{{ args.who }}"),
        chat("{{ args }}"),
    ] {
        load(&keys).unwrap();
    }
}
