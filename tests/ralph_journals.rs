//! The journals of the first Ralph loop, whose nodes were all actions in words.
//!
//! `journals/ralph-actions.db` stays for good. It holds three runs: one that is done, one whose node
//! waits for approval, and one that was cut off with a node still pending.

use agent_reach::{Decision, RunFilter, Standing, Status};
use serde_json::json;

use crate::support::ralph::*;
use crate::support::*;

#[tokio::test]
async fn they_open_replay_and_resume() {
    let world = World::on_sqlite().await;
    std::fs::create_dir(world.path(".reach")).unwrap();
    let store = in_repository("tests/journals/ralph-actions.db");
    std::fs::copy(store, world.path(STORE)).unwrap();
    world.sql("shop.db", "CREATE TABLE refunds (id)").await;
    let model = rounds([
        json!({"answer": answer("Refunded.", "rows_affected")}),
        json!({"verdicts": verdict(2, true, "seen first")}),
        json!({"answer": answer("It was the second.", "seen second")}),
    ]);
    let runtime = world
        .start(include_str!("journals/ralph-actions.toml"), &model)
        .await;
    let journal = runtime.journal();
    let runs = journal.runs(RunFilter::default()).await.unwrap();
    let [cut_off, waiting, done] = &runs[..] else {
        panic!("{runs:?}")
    };

    let outcome = journal.outcome(&done.run).await.unwrap();
    assert_eq!(outcome.answer.unwrap(), "Not the budget.");
    let standings: Vec<_> = outcome.evidence.iter().map(|own| own.standing).collect();
    assert_eq!(
        standings,
        [Some(Standing::Accepted), Some(Standing::Rejected)]
    );
    let frames = world.reach(&["replay", &done.run, "--json"]).await.lines();
    let numbers: Vec<_> = frames.iter().map(|frame| &frame["iteration"]).collect();
    assert_eq!(json!(numbers), json!([1, null, 2, null, 3]));
    assert_has(
        frames[4]["prompt"].as_str().unwrap(),
        &["Node 2 (accepted)", "seen budget"],
    );

    let draft = &journal.outcome(&waiting.run).await.unwrap().pending[0];
    let approved = runtime
        .decide(&draft.id, Decision::approve())
        .await
        .unwrap();
    assert_ends(&approved, Status::Done, "");
    assert_eq!(approved.actions.len(), 1);

    let resumed = runtime.resume(&cut_off.run).await.unwrap();
    assert_eq!(resumed.answer.unwrap(), "It was the second.");
}
