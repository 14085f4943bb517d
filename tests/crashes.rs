//! Crashes a run of two workers, with writes and an approval, at every point that it can.
//!
//! After each recovery the run is checked against the backend's own record of what it was sent.

use std::time::Instant;

use agent_reach::model::ModelReply;
use agent_reach::{Decision, InboxItem, ItemKind, Request, RunFilter, Runtime, Status};
use fastrand::Rng;
use serde_json::json;

use crate::support::*;

/// The run's writes. Only `credit` has idempotency keys, and `refund` needs approval.
const WRITES: [&str; 3] = ["ticket", "credit", "refund"];

/// Each write is bound to the request's `case`, by which the backend's record tells runs apart.
fn topology() -> String {
    let bound = "bind = { note = \"context.case\" }\n";
    let keyed = format!("{bound}http.idempotency_header = \"Idempotency-Key\"");
    let tools = [
        tool("track", "read", ""),
        tool("ticket", "write", bound),
        tool("credit", "write", &keyed),
        tool("refund", "approval", bound),
    ];
    [
        PLANNER,
        &worker("a", &["track", "ticket"], ""),
        &worker("b", &["credit", "refund"], ""),
        &tools.concat(),
    ]
    .concat()
}

/// The scripts: the coordinator gives `a` and `b` a task each, and together they make all
/// [`WRITES`].
fn plot() -> [(&'static str, Vec<ModelReply>); 3] {
    let split = ModelReply::call("a", json!({"task": "x"})).and_call("b", json!({"task": "y"}));
    [
        ("coordinator", vec![split, say("All done.")]),
        (
            "a",
            vec![call("track", "A-1"), call("ticket", "A-1"), say("Filed.")],
        ),
        (
            "b",
            vec![
                call("credit", "A-1").and_call("refund", json!({"order_id": "A-1"})),
                say("Refunded."),
            ],
        ),
    ]
}

/// How often the backend applied a case's write. Repeats under one idempotency key count once.
fn applied(world: &World, tool: &str, case: &str) -> usize {
    let sent = world
        .server
        .sent(tool)
        .into_iter()
        .filter(|sent| sent.body["note"] == case);
    let mut keys: Vec<_> = sent
        .map(|sent| {
            sent.headers
                .get("idempotency-key")
                .map_or(sent.turn.to_string(), text_of)
        })
        .collect();
    keys.dedup();
    keys.len()
}

/// Whether the write of an `unknown_outcome` item happened, as a person would find by looking at
/// the backend.
fn happened(world: &World, item: &InboxItem) -> bool {
    applied(
        world,
        item.tool.as_ref().unwrap(),
        item.context["case"].as_str().unwrap(),
    ) > 0
}

/// Resumes and decides until nothing is left, and returns the number of drafts approved.
async fn see_through(
    runtime: &Runtime,
    happened: impl Fn(&InboxItem) -> bool,
) -> Result<usize, agent_reach::Error> {
    for run in runtime.resume_all().await? {
        run.outcome().await?;
    }
    let mut approvals = 0;
    while let Some(item) = runtime.journal().inbox(Default::default()).await?.pop() {
        let decision = match item.kind {
            ItemKind::Approval => Decision::approve(),
            _ if happened(&item) => Decision::happened(),
            _ => Decision::not_happened(),
        };
        approvals += usize::from(item.kind == ItemKind::Approval);
        runtime.decide(&item.id, decision).await?;
    }
    Ok(approvals)
}

/// The outcome of the store's one run.
async fn only_run(runtime: &Runtime) -> agent_reach::Outcome {
    let [run] = &runtime.journal().runs(RunFilter::default()).await.unwrap()[..] else {
        panic!("one run")
    };
    runtime.journal().outcome(&run.run).await.unwrap()
}

/// Cuts a finished run's journal back to each of its events, which is all that a crash there would
/// have left.
#[tokio::test]
async fn a_run_recovers_from_every_journal_boundary() {
    let mut rng = Rng::with_seed(3);
    for boundary in 1.. {
        let world = World::on_sqlite().await;
        let runtime = world.start(&topology(), &scripts(plot())).await;
        let run = runtime
            .run(Request::new("Hi").context("case", "1"))
            .await
            .unwrap()
            .run;
        see_through(&runtime, |_| unreachable!()).await.unwrap();
        let events = runtime.journal().trace(&run).await.unwrap();
        if boundary == events.len() {
            return assert!(boundary > 35);
        }
        let kept = &events[..boundary];
        let has = |kind: &str, (task, call): (u32, u32)| {
            kept.iter().any(|event| {
                event.kind == kind && event.task == Some(task) && event.data["call"] == call
            })
        };
        // These are the task and the call number of each of `WRITES`.
        let calls = [(2, 2), (3, 1), (3, 2)];
        // A write that was under way may or may not have reached the backend.
        let before = calls
            .map(|call| has("call_finished", call) || (has("call_started", call) && rng.bool()));
        let decided = kept.iter().any(|event| event.kind == "item_decided");
        let draft = kept
            .iter()
            .find(|event| event.data["verdict"]["held"].is_object());
        let inbox = match draft {
            Some(draft) if !decided => {
                format!("INSERT INTO inbox (run, seq) VALUES (1, {});", draft.seq)
            }
            _ => String::new(),
        };
        let cut_back = format!(
            "DELETE FROM events WHERE seq > {boundary}; \
             UPDATE runs SET seq = {boundary}, status = 'running', owner = 'dead'; {inbox}"
        );
        world.in_store(&cut_back).await;

        let position = |item: &InboxItem| {
            WRITES
                .iter()
                .position(|tool| item.tool.as_deref() == Some(tool))
                .unwrap()
        };
        let approvals = see_through(&runtime, |item| before[position(item)])
            .await
            .unwrap();
        let outcome = only_run(&runtime).await;
        assert_eq!(outcome.status, Status::Done, "boundary {boundary}");
        assert_eq!(outcome.actions.len(), 3, "boundary {boundary}");
        assert_eq!(approvals, usize::from(!decided), "boundary {boundary}");
        // A write without an idempotency key is sent again only if it had not reached the backend.
        for index in [0, 2] {
            let since = world.server.sent(WRITES[index]).len() - 1;
            assert_eq!(
                since,
                usize::from(!before[index]),
                "{} at boundary {boundary}",
                WRITES[index]
            );
        }
        let resent = world.server.sent("credit").len() - 1;
        assert_eq!(applied(&world, "credit", "1"), 1, "boundary {boundary}");
        assert_eq!(
            resent,
            usize::from(!has("call_finished", calls[1])),
            "boundary {boundary}"
        );
    }
}

/// Makes the store fail at each event in turn, while the run is live and its calls are really under
/// way.
#[tokio::test]
async fn a_run_recovers_from_a_failed_commit_at_every_event() {
    for boundary in 2.. {
        let world = World::on_sqlite().await;
        let runtime = world.start(&topology(), &scripts(plot())).await;
        let break_disk = format!(
            "CREATE TRIGGER fail BEFORE INSERT ON events WHEN NEW.seq = {boundary} \
             BEGIN SELECT RAISE(ABORT, 'BROKEN-DISK'); END"
        );
        world.in_store(&break_disk).await;
        let attempt = async {
            runtime.run(Request::new("Hi").context("case", "1")).await?;
            see_through(&runtime, |_| unreachable!()).await
        };
        let Err(error) = attempt.await else {
            return assert!(boundary > 35);
        };
        assert_has(error.to_string(), &["BROKEN-DISK"]);
        world.in_store("DROP TRIGGER fail").await;
        world.server.catch_up().await;
        see_through(&runtime, |item| happened(&world, item))
            .await
            .unwrap();
        assert_eq!(
            only_run(&runtime).await.status,
            Status::Done,
            "boundary {boundary}"
        );
        assert_eq!(
            WRITES.map(|tool| applied(&world, tool, "1")),
            [1; 3],
            "boundary {boundary}"
        );
    }
}

#[tokio::test]
async fn the_real_process_can_be_killed_at_any_moment() {
    let world = World::new().await;
    let mut rng = Rng::with_seed(7);
    world.topology(&topology());
    world.serve_scripts(plot());
    let journal = world.journal().await;
    let all = async || {
        let mut filter = RunFilter::default();
        filter.limit = Some(u32::MAX);
        journal.runs(filter).await.unwrap()
    };
    // One undisturbed run shows how long a process lives, so that the kills can be spread over
    // that.
    let began = Instant::now();
    world.reach(&["run", "Hi", "--context", "case=0"]).await;
    let lifetime = began.elapsed();

    let mut kills = 0;
    let mut cases = 1;
    let mut decided = Vec::new();
    loop {
        // Each round starts the command that an operator would run next, and kills it at a random
        // moment.
        let runs = all().await;
        let item = journal.inbox(Default::default()).await.unwrap().pop();
        let case = format!("case={cases}");
        let args = match &item {
            Some(item) if item.kind == ItemKind::Approval => vec!["approve", &item.id],
            Some(item) => {
                let finding = if happened(&world, item) {
                    "happened"
                } else {
                    "not-happened"
                };
                vec!["resolve", &item.id, "--as", finding]
            }
            None if runs.iter().any(|run| run.status != Status::Done) => vec!["resume"],
            None if kills >= 200 => break,
            None => {
                cases += 1;
                vec!["run", "Hi", "--context", &case]
            }
        };
        assert!(
            item.as_ref().is_none_or(|item| !decided.contains(&item.id)),
            "a decision was lost: {item:?}"
        );
        let mut child = world.spawn(&args);
        match tokio::time::timeout(lifetime.mul_f64(rng.f64() * 1.2), child.wait()).await {
            Ok(status) => {
                assert!(
                    matches!(status.unwrap().code(), Some(0 | 3)),
                    "{args:?}: {}",
                    finish(child).await.err
                )
            }
            Err(_) => {
                child.kill().await.unwrap();
                kills += 1;
            }
        }
        // A request that the dead process had written may still be on its way into the backend's
        // record.
        world.server.catch_up().await;
        let open = journal.inbox(Default::default()).await.unwrap();
        if let Some(item) = item
            && open.iter().all(|other| other.id != item.id)
        {
            decided.push(item.id);
        }
    }

    let audit = journal.audit(Default::default()).await.unwrap();
    assert_eq!(audit.len(), 3 * all().await.len());
    for entry in &audit {
        let case = entry.context["case"].as_str().unwrap();
        assert_eq!(applied(&world, &entry.tool, case), 1, "{entry:#?}");
        assert_eq!(entry.status.as_str(), "applied", "{entry:#?}");
        assert_eq!(entry.approved_by.is_some(), entry.tool == "refund");
    }
    let sent: usize = WRITES
        .iter()
        .map(|tool| {
            (0..cases)
                .map(|case| applied(&world, tool, &case.to_string()))
                .sum::<usize>()
        })
        .sum();
    assert_eq!(
        sent,
        audit.len(),
        "the backend has a write that the journal lacks"
    );
}
