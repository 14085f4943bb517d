//! Tests of the runs that a server starts from `[[schedules]]`.
//!
//! Which tick is due, around daylight saving too, is tested beside its code.

use std::collections::HashSet;

use agent_reach::Status;

use crate::support::node::*;
use crate::support::*;

/// Writes a topology whose schedule starts a run each second, and serves its model.
fn every_second(world: &World) {
    let schedule = r#"
        [[schedules]]
        name = "round"
        cron = "* * * * * *"
        input = "Look."
        context = { site = 3 }
    "#;
    world.topology(&format!(
        "{KEYS}{schedule}{}",
        desk("look", "read", "bind = { site = \"context.site\" }")
    ));
    world.serve_scripts([("desk", vec![call("look", "A-1"), say("Done.")])]);
}

#[tokio::test]
async fn two_servers_start_no_more_runs_than_there_are_ticks() {
    let world = World::new().await;
    let began = std::time::Instant::now();
    every_second(&world);
    let nodes = tokio::join!(world.serve(), world.serve());
    world.server.until_sent("look", 4).await;
    let runs = world
        .journal()
        .await
        .runs(Default::default())
        .await
        .unwrap();
    drop(nodes);
    assert!(runs.len() as u64 <= began.elapsed().as_secs() + 1);
    let clients: HashSet<_> = runs.iter().map(|run| run.client.as_deref()).collect();
    assert_eq!(clients, [Some("schedule:round")].into());
    assert_eq!(world.server.bodies("look")[0]["site"], 3);
}

#[tokio::test]
async fn a_tick_is_skipped_while_the_run_before_is_under_way() {
    let world = World::new().await;
    every_second(&world);
    let release = world.server.hold("look");
    let node = world.serve().await;
    node.log.nth(1, "a tick is skipped").await.unwrap();
    let runs = world
        .journal()
        .await
        .runs(Default::default())
        .await
        .unwrap();
    let statuses: Vec<_> = runs.iter().map(|run| run.status).collect();
    assert_eq!(statuses, [Status::Running]);
    release();
    world.server.until_sent("look", 2).await;
}
