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
