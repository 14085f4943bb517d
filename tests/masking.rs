//! Tests that masking hides credentials, and changes neither an id nor a call.

use agent_reach::model::ModelReply;
use serde_json::json;

use crate::support::*;

/// Runs one request through the binary, with these variables set.
async fn run_with(world: &World, environment: &[(&str, &str)]) -> Finished {
    let mut command = world.command(REACH);
    command.envs(environment.iter().copied());
    finish(command.args(["run", "Hi"]).spawn().unwrap()).await
}

#[tokio::test]
async fn an_id_from_the_environment_is_cut_out_of_nothing() {
    let world = World::new().await;
    let said = "Refunded 1002340077 at shop 100234 in eu-west-1.";
    world.server.replies("refund", [(200, json!(said))]);
    world.serve_scripts([("desk", vec![call("refund", "1002340077"), say(said)])]);
    let url = "/refund/${SHOP_ID:-}/${AT:-}?pin=${PIN:-}";
    world.topology(&desk("refund", "write", "").replace("/refund", url));
    let environment = [
        ("SHOP_ID", "100234"),
        ("AT", "eu-west-1"),
        ("PIN", "234007"),
    ];
    let run = run_with(&world, &environment).await;

    assert_eq!(world.server.bodies("refund")[0]["order_id"], "1002340077");
    assert_has(text_of(world.server.bodies("v1")), &[said]);
    assert_has(run.out, &[said]);
}

#[tokio::test]
async fn a_call_with_a_secret_is_refused_and_the_secret_is_not_stored() {
    for note in ["TOKEN-123456", r"TOKEN-\u003123456", "[secret]"] {
        let world = World::new().await;
        let mut reply = call("refund", "A-1");
        reply.calls[0].arguments = format!(r#"{{"order_id": "A-1", "note": "{note}"}}"#);
        let model = script([reply, say("Done.")]);
        let source = desk("refund", "write", "http.headers.X-Token = \"TOKEN-123456\"");
        world.run(&source, &model, "Hi").await;

        assert!(world.server.sent("refund").is_empty(), "{note}");
        assert_has(&last_results(&model)[0], &["no call may carry"]);
        assert_lacks(world.stored().await, &["TOKEN-123456"]);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_credential_in_a_commands_words_or_environment_is_masked() {
    let world = World::new().await;
    let replies = vec![ModelReply::call("show", json!({})), say("Done.")];
    world.serve_scripts([("desk", replies)]);
    let show = r#"[tools.show]
        permission = "read"
        command = ["sh", "-c", "echo $* $DB", "sh", "--token", "${A:-}", "--key=${B:-}", "${C:-}"]
        env = { DB = "${DB_PASSWORD:-}" }
    "#;
    world.topology(&(worker("desk", &["show"], "") + show));
    let environment = [
        ("A", "first-one"),
        ("B", "second-one"),
        ("C", "100234"),
        ("DB_PASSWORD", "third-one"),
    ];
    run_with(&world, &environment).await;

    let seen = text_of(world.server.bodies("v1"));
    assert_has(seen, &["--token [secret] --key=[secret] 100234 [secret]"]);
    assert_lacks(
        world.stored().await,
        &["first-one", "second-one", "third-one"],
    );
}
