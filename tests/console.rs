//! The console, in a real browser.

use agent_reach::model::ModelReply;
use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_an_operator_sends_a_request_approves_its_refund_and_sees_it_finish() {
    let world = World::new().await;
    let markup = "<img src=x onerror=\"document.title='hit'\"><b id=injected>";
    // JavaScript would round this number.
    let args = json!({"order_id": markup, "amount": 9_007_199_254_740_993_u64});
    let tools = tool("look", "read", "") + &tool("refund", "approval", "");
    world.topology(&(worker("desk", &["look", "refund"], "") + &tools));
    world.serve_scripts([(
        "desk",
        vec![
            call("look", "A-1"),
            ModelReply::call("refund", args.clone()),
            say(&format!("Refunded. {markup}")),
        ],
    )]);
    world
        .server
        .replies("look", [(200, format!("A note: {markup}").into())]);
    let node = world.serve().await;
    let link = node.announcement(0).await;

    let mut browser = world.command("node");
    browser
        .arg(in_repository("tests/peers/console.mjs"))
        .args([link["console"].as_str().unwrap(), markup]);
    let report = finish(browser.spawn().unwrap()).await;
    assert_eq!(report.code, Some(0), "{}{}", report.out, report.err);
    assert_eq!(world.server.bodies("refund"), [args]);
}
