//! `examples/ops-analyst`.

use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{Request, Runtime, Topology};
use serde_json::json;

use crate::support::ralph::*;
use crate::support::*;

#[tokio::test]
async fn the_analyst_explains_the_fall_and_its_cards_name_real_traps() {
    let world = World::new().await;
    world.write("sales.sql", include_str!("../examples/ops-analyst/sales.sql"));
    let topology = Topology::parse(include_str!("../examples/ops-analyst/agents.toml"), world.path("agents.toml"));
    let think = |thought: serde_json::Value| say(&thought.to_string());
    let one_day = |metric, day| json!({"metric": metric, "channel": "ads", "day": day});
    let model = ScriptedModel::new([
        think(plan("Compare the weeks.")),
        ModelReply::call("week_by_channel", json!({"metric": "signups", "weeks_ago": 0})),
        think(
            json!({"verdicts": verdict(2, true, "\"total\": 252"), "plan": [node("Read the notes.", json!({"cites": 2}))]}),
        ),
        ModelReply::call("channel_notes", json!({"channel": "ads"})),
        think(json!({"answer": answer("The ads budget ran out.", "The monthly ads budget ran out")})),
        ModelReply::call("one_day", one_day("new users", "2026/11/25"))
            .and_call("one_day", one_day("signups", "2026-11-25"))
            .and_call("one_day", one_day("signups", "2026/11/25")),
        say("21."),
    ]);
    let runtime = Runtime::builder(topology.unwrap()).model("default", model.clone()).start().await.unwrap();
    let why = run_and_learn(&runtime, Request::new("Why did new users fall this week?").conversation("1")).await;
    assert_eq!(why.answer.unwrap(), "The ads budget ran out.");
    assert_eq!(last_seen(&model).matches("(verified)").count(), 3);

    run_and_learn(&runtime, Request::new("And ads on November 25?").conversation("1")).await;
    let [.., alias, dashes, right] = &last_results(&model)[..] else { panic!() };
    assert_has(alias, &["[]"]);
    assert_has(dashes, &["[]"]);
    assert_has(right, &["\"value\":21"]);
}
