//! Tests of the choices that the runtime makes from a task and from what it has recorded: how
//! deeply to think, and which of two tools to prefer.

use agent_reach::model::ScriptedModel;
use agent_reach::{Depth, Request, Status};
use serde_json::json;

use crate::support::ralph::is_iteration;
use crate::support::*;

#[tokio::test]
async fn auto_picks_a_depth_by_uncertainty_and_journals_why() {
    let world = World::new().await;
    let model = ScriptedModel::from_fn(|request| {
        let reply = if is_iteration(request) {
            r#"{"answer": {"kind": "decline", "text": "No."}}"#
        } else {
            r#"{"goal_met": true}"#
        };
        Ok(say(reply))
    });
    let source = worker("desk", &["look"], "depth = \"auto\"") + &tool("look", "read", "");
    let runtime = world.start(&source, &model).await;
    let lookup = || Request::new("Where is A-1?");
    // A row holds a request, the depth chosen for it, and a part of the reason. The order matters,
    // because each run adds to the record that the next choice reads.
    let cases = [
        (lookup(), "reflect", "too few tasks"),
        (lookup(), "reflect", "too few tasks"),
        (lookup(), "reflect", "too few tasks"),
        (lookup(), "react", "100%"),
        (Request::new("新用户为什么下降？"), "ralph", "open question"),
        (lookup().depth(Depth::Reflect), "reflect", "the request"),
    ];
    for (request, depth, why) in cases {
        let outcome = run_and_learn(&runtime, request).await;
        let chosen = world.events(&outcome.run, "depth_chosen").await;
        assert_eq!(chosen[0]["depth"], depth);
        assert_has(chosen[0]["why"].as_str().unwrap(), &[why]);
    }
}

#[tokio::test]
async fn an_alternative_stands_in_for_a_broken_tool_and_is_then_preferred() {
    let world = World::new().await;
    let model = script([call("old", "A-1"), call("new", "A-1"), say("Here.")]);
    world.server.replies("old", [(503, json!({}))]);
    let tools = tool("old", "read", "alternatives = [\"new\"]") + &tool("new", "read", "");
    let runtime = world
        .start(&(worker("desk", &["old", "new"], "") + &tools), &model)
        .await;
    let outcome = run_and_learn(&runtime, Request::new("A-1?")).await;
    assert_ends(&outcome, Status::Done, "");
    assert_has(&last_results(&model)[0], &["Use new instead"]);
    assert_lacks(last_seen(&model), &["prefer"]);

    world.server.replies("new", [(503, json!({}))]);
    let outcome = run_and_learn(&runtime, Request::new("A-1?")).await;
    assert_ends(&outcome, Status::Escalated, "tool_failed");
    assert_has(
        last_seen(&model),
        &["prefer new", "new: 100% succeeded", "old: 0% succeeded"],
    );
}
