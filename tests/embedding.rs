//! Tests of the library as a Rust program uses it, with tools and models of its own.

use agent_reach::eval::Case;
use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{Error, Permission, Request, Status, Tool, ToolError};
use serde_json::json;

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reserve {
    sku: String,
    units: u8,
}

/// A topology with the write `reserve`, whose code the test supplies. `policy` holds further keys.
fn reserving(policy: &str) -> String {
    worker("desk", &["reserve"], "")
        + &format!("[tools.reserve]\npermission = \"write\"\n{policy}\n")
}

/// A reply that reserves this many units of K-1.
fn reserve(units: i32) -> ModelReply {
    ModelReply::call("reserve", json!({"sku": "K-1", "units": units}))
}

#[tokio::test]
async fn a_rust_tool_gets_typed_arguments_through_the_same_gate() {
    let tool = Tool::new(
        "reserve",
        "Reserves stock.",
        Permission::Write,
        |args: Reserve, call| async move {
            Ok(json!([
                args.sku,
                args.units,
                call.bound("who"),
                call.idempotency_key().starts_with(call.run())
            ]))
        },
    );
    let world = World::new().await;
    let model = script([reserve(-1), reserve(50), reserve(2), say("Done.")]);
    let topology = reserving("deny_when = \"args.units > 9\"\nbind = { who = \"context.who\" }");
    let runtime = world
        .builder(&topology, &model)
        .tool(tool)
        .start()
        .await
        .unwrap();
    let outcome = runtime
        .run(Request::new("Hi").context("who", 7))
        .await
        .unwrap();
    let results: Vec<_> = outcome
        .actions
        .into_iter()
        .map(|action| action.result)
        .collect();
    assert_eq!(results, [json!(["K-1", 2, 7, true])]);
    assert_has(
        text_of(last_results(&model)),
        &["`units`", "policy forbids"],
    );
    assert_eq!(model.requests()[0].tools[0].description, "Reserves stock.");
}

#[tokio::test]
async fn a_rust_tools_error_says_what_happens_next() {
    for (error, ends, tries) in [
        (ToolError::retryable("x"), Status::Escalated, 4),
        (ToolError::rejected("x"), Status::Done, 1),
        (ToolError::fatal("x"), Status::Escalated, 1),
        (ToolError::unknown("x"), Status::Waiting, 1),
    ] {
        let tool = Tool::new("reserve", "", Permission::Write, move |_: Reserve, _| {
            std::future::ready(Err::<(), _>(error.clone()))
        });
        let world = World::new().await;
        let runtime = world
            .builder(&reserving(""), &script([reserve(1), say("Done.")]))
            .tool(tool)
            .start()
            .await
            .unwrap();
        let status = runtime.run(Request::new("Hi")).await.unwrap().status;
        assert_eq!(status, ends);
        assert_eq!(
            runtime.journal().audit(Default::default()).await.unwrap()[0].attempts,
            tries
        );
    }
}

#[tokio::test]
async fn what_is_supplied_must_match_what_is_declared() {
    let tool =
        |name: &str, permission| Tool::new(name, "", permission, |_: Reserve, _| async { Ok(()) });
    let world = World::new().await;
    for (policy, supplied, fix) in [
        ("", None, "has no backend"),
        (
            "",
            Some(tool("other", Permission::Read)),
            "add `[tools.other]`",
        ),
        (
            "",
            Some(tool("reserve", Permission::Approval)),
            "needs the permission `approval`",
        ),
        (
            "grounded = [\"skew\"]",
            Some(tool("reserve", Permission::Write)),
            "no argument `skew`",
        ),
    ] {
        let builder = supplied.into_iter().fold(
            world.builder(&reserving(policy), &script([])),
            |builder, tool| builder.tool(tool),
        );
        assert_has(builder.start().await.unwrap_err().to_string(), &[fix]);
    }
}

#[tokio::test]
async fn two_runtimes_in_one_process_do_not_interfere() {
    let one = World::new().await;
    let two = World::new().await;
    let release = two.server.hold("track");
    let model = |answer| script([call("track", "A-1"), say(answer)]);
    let first = one.start(&desk("track", "read", ""), &model("One.")).await;
    let second = two.start(&desk("track", "read", ""), &model("Two.")).await;
    let slow = second.submit(Request::new("Hi")).await.unwrap();
    assert_eq!(
        first.run(Request::new("Hi")).await.unwrap().answer.unwrap(),
        "One."
    );
    first.shutdown().await;
    assert!(matches!(
        first.run(Request::new("Hi")).await,
        Err(Error::ShuttingDown)
    ));
    release();
    assert_eq!(slow.outcome().await.unwrap().answer.unwrap(), "Two.");
    assert!(matches!(
        first.journal().outcome(slow.id()).await,
        Err(Error::NotFound(_))
    ));
}

#[tokio::test]
async fn dropping_the_future_does_not_cancel_the_run() {
    let world = World::new().await;
    let release = world.server.hold("track");
    let source = desk("track", "read", "");
    let runtime = world
        .start(&source, &script([call("track", "A-1"), say("Done.")]))
        .await;
    tokio::select! {
        _ = runtime.run(Request::new("Hi")) => panic!("the tool has not answered"),
        () = world.server.until_sent("track", 1) => release(),
    }
    runtime.idle().await;
    assert_eq!(
        runtime.journal().runs(Default::default()).await.unwrap()[0].status,
        Status::Done
    );
}

#[tokio::test]
async fn a_rust_tool_is_told_when_its_call_is_given_up() {
    let (told, mut heard) = tokio::sync::mpsc::unbounded_channel();
    let tool = Tool::new("reserve", "", Permission::Read, move |_: Reserve, call| {
        let told = told.clone();
        tokio::spawn(async move {
            call.cancelled().await;
            told.send(())
        });
        std::future::pending::<Result<(), _>>()
    });
    let world = World::new().await;
    let runtime = world
        .builder(&reserving("timeout = \"1ms\""), &script([reserve(1)]))
        .tool(tool)
        .start()
        .await
        .unwrap();
    runtime.run(Request::new("Hi")).await.unwrap();
    assert_eq!(heard.recv().await, Some(()));
}

#[tokio::test]
async fn each_phase_is_a_span_inside_its_task_and_run() {
    let world = World::new().await;
    world.topology(&desk("track", "read", ""));
    world.serve_scripts([("desk", vec![call("track", "A-1"), say("Done.")])]);
    let logs = finish(
        world
            .command(REACH)
            .env("REACH_LOG", "info")
            .args(["run", "Hi"])
            .spawn()
            .unwrap(),
    )
    .await
    .err;
    for phase in ["plan", "act", "observe", "verify"] {
        assert!(
            logs.lines().any(|line| line.contains("run{run=run_")
                && line.contains("agent.name=\"desk\"")
                && line.contains(&format!("}}:{phase}{{step=1"))),
            "{phase} in {logs}"
        );
    }
}

#[tokio::test]
async fn a_probe_asks_the_models_that_the_program_supplies() {
    let world = World::new().await;
    let models =
        "[models.default]\nprovider = \"custom\"\n[models.absent]\nprovider = \"custom\"\n";
    let probes = world
        .builder(&(worker("desk", &[], "") + models), &ScriptedModel::new([]))
        .probe()
        .await
        .unwrap();
    let probed: Vec<_> = probes
        .iter()
        .map(|probe| (&*probe.table, probe.ok))
        .collect();
    assert_eq!(probed, [("models.default", false)]);
}

/// Programs may come to rely on this, and only the compiler would notice its loss.
#[tokio::test]
async fn handles_are_shared_between_threads_and_futures_can_be_spawned() {
    fn shared<T: Send + Sync + 'static>(handle: T) -> T {
        handle
    }
    let world = World::new().await;
    let builder = shared(world.builder(&worker("desk", &[], ""), &script([say("Hello.")])));
    let other = world.builder(&worker("desk", &[], ""), &script([say("Hello.")]));
    let work = tokio::spawn(async move {
        let runtime = shared(builder.start().await?);
        let journal = shared(runtime.journal());
        let run = shared(runtime.submit(shared(Request::new("Hi"))).await?);
        let frames = (run.outcome().await?, journal.replay(run.id()).await?).1;
        shared(journal.events(run.id(), 0)).next().await?;
        journal.replay_against(runtime.topology(), None).await?;
        journal.to_cases(run.id()).await?;
        journal.inbox(Default::default()).await?;
        journal.audit(Default::default()).await?;
        journal.add_cards([]).await?;
        journal.forget("customer_id", "c-1").await?;
        journal.prune(std::time::Duration::MAX).await?;
        runtime.resume_all().await?;
        let case = Case::new(runtime.topology(), Request::new("Hi"), "answer == 'Hello.'")?;
        let report = other.evaluate(&[case], Default::default(), |_| ()).await?;
        runtime.shutdown().await;
        Ok::<_, Error>((frames.len(), report.completion_rate))
    });
    assert_eq!(work.await.unwrap().unwrap(), (1, 1.0));
}
