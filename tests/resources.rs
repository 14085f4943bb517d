//! Tests of runs that strain the machine: full disks, huge replies and long conversations.

use agent_reach::Request;
use axum::body::{Body, Bytes};
use axum::response::Response;
use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "needs REACH_TEST_SMALL_DISK, a folder on a file system of a few megabytes"]
async fn with_the_disk_full_nothing_is_sent_and_with_space_back_the_run_resumes() {
    let disk = tempfile::tempdir_in(std::env::var("REACH_TEST_SMALL_DISK").unwrap()).unwrap();
    let world = World::new().await;
    let ballast = disk.path().join("ballast");
    world.topology(&format!(
        "[store]\nurl = \"sqlite://{}/reach.db\"\n{}",
        disk.path().display(),
        desk("refund", "write", "")
    ));
    let fill = ballast.clone();
    world.server.on("v1", move |_| {
        assert!(
            std::fs::write(&fill, vec![1; 64 << 20]).is_err(),
            "the disk is not small"
        );
        std::future::ready(reply(200, completion(&call("refund", "A-1"))))
    });
    let full = world.reach(&["run", "Hi"]).await;
    assert_eq!(full.code, Some(1));
    assert_eq!(world.server.sent("refund").len(), 0);
    assert_has(full.err, &["disk is full", "reach resume"]);

    std::fs::remove_file(ballast).unwrap();
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Finished.")])]);
    assert_eq!(
        world.reach(&["resume", "--json"]).await.json()["status"],
        "done"
    );
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_gigabyte_reply_is_cut_at_the_limit_under_a_memory_cap() {
    let world = World::new().await;
    world.server.on("track", |_| async {
        let megabytes = std::iter::repeat_n(Bytes::from(vec![b'x'; 1 << 20]), 1024)
            .map(Ok::<_, std::io::Error>);
        Response::new(Body::from_stream(futures::stream::iter(megabytes)))
    });
    world.topology(&desk("track", "read", ""));
    world.serve_scripts([("desk", vec![call("track", "A-1"), say("Finished.")])]);
    let mut capped = world.command("sh");
    capped.env("TOKIO_WORKER_THREADS", "2").args([
        "-c",
        "ulimit -d 524288 && exec \"$0\" run Hi --json",
        REACH,
    ]);
    let outcome = finish(capped.spawn().unwrap()).await.json();
    assert_eq!(outcome["status"], json!("done"));

    let events = world
        .journal()
        .await
        .trace(outcome["run"].as_str().unwrap())
        .await
        .unwrap();
    let kept = events
        .iter()
        .find_map(|event| event.data["result"]["value"].as_str())
        .unwrap();
    assert_eq!(
        kept.split_once('\n')
            .map(|(start, note)| (start.len(), note.contains("8 MiB"))),
        Some((8 << 20, true))
    );
}

#[tokio::test]
async fn a_thousand_turns_grow_the_store_linearly() {
    let world = World::on_sqlite().await;
    let model = script([say("Noted.")]);
    let runtime = world
        .start(&format!("history = 3\n{}", worker("desk", &[], "")), &model)
        .await;
    let mut sizes = Vec::new();
    for _half in 0..2 {
        for _turn in 0..500 {
            runtime
                .run(Request::new("One more thing, please.").conversation("one"))
                .await
                .unwrap();
        }
        let pages: i64 = sqlx::query_scalar("PRAGMA page_count")
            .fetch_one(&mut world.database(STORE).await)
            .await
            .unwrap();
        sizes.push(pages as f64);
    }
    assert!(sizes[1] < 2.05 * sizes[0], "{sizes:?}");
    assert_eq!(model.requests()[999].messages.len(), 7);
}
