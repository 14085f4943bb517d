//! Tests of how long a customer's records are kept, and of handing them out.

use agent_reach::Request;
use agent_reach::desk::Rating;
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::*;

const REMEMBERS: &str = "memory = { scope = 'customer_id' }";

/// Makes everything that is stored 91 days older.
const AGE: &str = "UPDATE runs SET updated_at = updated_at - 7862400000;
                   UPDATE memories SET created_at = created_at - 7862400000";

fn keeping_90_days(world: &World) -> String {
    let url = world.store.as_deref().unwrap_or("sqlite://.reach/reach.db");
    format!("[store]\nurl = '{url}'\nkeep = '90d'\n{KEYS}")
        + &worker("desk", &["refund"], REMEMBERS)
        + &tool("refund", "write", "approve_when = \"request == 'WAITS'\"")
}

#[tokio::test]
async fn keep_deletes_old_runs_and_memories_in_a_server_and_after_a_command() {
    for is_served in [true, false] {
        let world = World::new().await;
        let replies = vec![call("refund", "A-1"), say("Done.")];
        world.serve_scripts([("desk", replies.clone())]);
        let runtime = world
            .start(&keeping_90_days(&world), &script(replies))
            .await;
        let old = run_and_learn(&runtime, from_customer("c-1", "OLD-WORDS")).await;
        let desk = runtime.journal().desk();
        desk.rate(&old.run, Rating::Down, Some("OLD-COMMENT"))
            .await
            .unwrap();
        run_and_learn(&runtime, from_customer("c-2", "WAITS")).await;
        world.in_store(AGE).await;
        run_and_learn(&runtime, from_customer("c-3", "NEW-WORDS")).await;
        runtime.shutdown().await;

        if is_served {
            let node = world.serve_with(&[("REACH_LOG", "info")]).await;
            node.log.nth(0, "older than `keep`").await.unwrap();
        } else {
            world.reach(&["run", "Hi"]).await;
        }
        assert_has(world.stored().await, &["WAITS", "NEW-WORDS"]);
        assert_lacks(world.stored().await, &["OLD-WORDS", "OLD-COMMENT"]);
    }
}

#[tokio::test]
async fn export_gives_all_that_forget_erases_and_nothing_of_anyone_else() {
    let world = World::new().await;
    let source =
        worker("desk", &["refund"], REMEMBERS) + &tool("refund", "write", "repeatable = true");
    let runtime = world
        .start(&source, &script([call("refund", "A-1"), say("Done.")]))
        .await;
    run_and_learn(&runtime, Request::new("BEFORE-SIGN-IN").conversation("7")).await;
    let own = run_and_learn(
        &runtime,
        from_customer("c-1", "OWN-WORDS").conversation("7"),
    )
    .await;
    run_and_learn(
        &runtime,
        from_customer("c-2", "OTHERS-WORDS").conversation("7"),
    )
    .await;
    let desk = runtime.journal().desk();
    desk.rate(&own.run, Rating::Up, Some("OWN-COMMENT"))
        .await
        .unwrap();

    let text = world.reach(&["export", "customer_id=c-1"]).await.out;
    assert_lacks(&text, &["OTHERS-WORDS", "c-2"]);
    let held: Value = text.parse().unwrap();
    assert_eq!(held["runs"][0]["messages"][0]["text"], "BEFORE-SIGN-IN");
    assert_eq!(held["runs"][1]["feedback"]["comment"], "OWN-COMMENT");
    assert_eq!(
        held["runs"][1]["writes"][0]["args"],
        json!({"order_id": "A-1"})
    );
    assert_eq!(
        held["runs"][1]["events"],
        json!(runtime.journal().trace(&own.run).await.unwrap())
    );
    assert_has(held["memories"].to_string(), &["OWN-WORDS"]);

    let erased = runtime
        .journal()
        .forget("customer_id", "c-1")
        .await
        .unwrap();
    assert_eq!(erased.runs as usize, held["runs"].as_array().unwrap().len());
    assert_eq!(
        erased.memories as usize,
        held["memories"].as_array().unwrap().len()
    );
    assert_lacks(world.stored().await, &["OWN-COMMENT"]);
    assert_has(
        world.reach(&["export", "customer_id=c-1"]).await.err,
        &["Nothing is stored"],
    );
}
