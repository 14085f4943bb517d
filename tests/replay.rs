//! Tests of `reach replay`, which reads the journal and must never call a model or a tool.

use agent_reach::model::ModelReply;
use serde_json::json;

use crate::support::ralph::*;
use crate::support::*;

#[tokio::test]
async fn frames_show_what_each_iteration_saw_and_a_diff_what_changed() {
    let world = World::new().await;
    world.server.replies(
        "look",
        [
            (200, json!({"ads": "fell"})),
            (200, json!({"note": "budget ran out"})),
        ],
    );
    let model = rounds([
        plan("look weeks"),
        json!({
            "verdicts": verdict(2, true, "fell"),
            "reflection": {"goal_met": false, "missing": "The cause."},
            "plan": [node("look notes", json!({"cites": 2}))],
        }),
        json!({
            "reflection": {"goal_met": true},
            "answer": answer("The budget.", "budget ran out"),
        }),
    ]);
    let source = worker("desk", &["look"], "depth = \"ralph\"") + &tool("look", "read", "");
    let runtime = world.start(&source, &model).await;
    let run = run_and_learn(&runtime, agent_reach::Request::new("Why?"))
        .await
        .run;

    let frames = world.reach(&["replay", &run, "--json"]).await.lines();
    let iterations: Vec<_> = frames.iter().map(|frame| &frame["iteration"]).collect();
    assert_eq!(json!(iterations), json!([1, null, 2, null, 3]));
    assert_eq!(frames[1]["calls"][0]["result"], json!({"ads": "fell"}));
    for (frame, request) in frames.iter().step_by(2).zip(model.requests()) {
        let [agent_reach::model::Message::User(seen)] = &request.messages[..] else {
            panic!("{request:?}")
        };
        assert_eq!(frame["prompt"], format!("[user]\n{seen}"));
    }
    assert_has(
        world.reach(&["replay", &run]).await.out,
        &["iteration 3", "accepted", "The budget."],
    );

    let diff = world
        .reach(&["replay", &run, "--diff", "2", "3", "--json"])
        .await
        .json();
    assert_has(
        diff["prompt"].as_str().unwrap(),
        &["+Node 3", "budget ran out"],
    );
    assert_has(
        diff["plan"].as_str().unwrap(),
        &["-desk#3 pending", "+desk#3 done"],
    );
    assert_has(
        diff["reflection"].as_str().unwrap(),
        &["-Goal not met. The cause.", "+Goal met."],
    );
    assert_has(
        world.reach(&["replay", &run, "--diff", "1", "4"]).await.err,
        &["no iteration 4", "has 3"],
    );
    assert_eq!(world.server.sent("look").len(), 2);
    assert_eq!(world.server.sent("v1").len(), 0);
}

#[tokio::test]
async fn against_lists_the_calls_that_another_topology_would_decide_differently() {
    let world = World::new().await;
    for amount in [20, 200, 2000] {
        let model = script([
            ModelReply::call("refund", json!({"order_id": "A-1", "amount": amount})),
            say("Done."),
        ]);
        world
            .run(&desk("refund", "write", ""), &model, "Refund A-1.")
            .await;
    }
    let stricter = "approve_when = \"args.amount > 100\"\ndeny_when = \"args.amount > 1000\"";
    world.write(
        "new.toml",
        std::fs::read_to_string(world.path("agents.toml")).unwrap() + stricter,
    );

    let found = world
        .reach(&["replay", "--against", "new.toml", "--json"])
        .await
        .json();
    let changes: Vec<_> = found["divergences"]
        .as_array()
        .unwrap()
        .iter()
        .map(|call| [&call["args"]["amount"], &call["now"]])
        .collect();
    assert_eq!(json!(changes), json!([[200, "held"], [2000, "refused"]]));
    assert_has(
        world
            .reach(&["replay", "--against", "agents.toml"])
            .await
            .out,
        &["Calls: 3. Decided differently: 0."],
    );
    assert_eq!(world.server.sent("refund").len(), 3);
}
