//! Tests of the hooks around calls of models and tools.

use std::sync::{Arc, Mutex};

use agent_reach::model::{Message, ModelError, ModelReply, ModelRequest, ScriptedModel};
use agent_reach::{
    Decision, Hook, ItemKind, Outcome, Request, Runtime, Status, ToolError, ToolReply, ToolUse,
};
use serde_json::json;
use tokio::sync::Notify;

use crate::support::*;

/// Writes down each of its calls.
#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    fn note(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

impl Hook for Diary {
    async fn before_model(&self, request: &mut ModelRequest) -> Result<(), ModelError> {
        self.note(format!("ask {}", request.worker.as_ref().unwrap()));
        Ok(())
    }

    async fn after_model(
        &self,
        _: &ModelRequest,
        reply: &mut ModelReply,
    ) -> Result<(), ModelError> {
        self.note(format!("{} calls", reply.calls.len()));
        Ok(())
    }

    async fn before_tool(&self, call: &ToolUse) -> Result<(), ToolError> {
        self.note(format!(
            "{} {} #{}",
            call.tool, call.args["who"], call.attempt
        ));
        Ok(())
    }

    async fn after_tool(&self, _: &ToolUse, reply: &mut ToolReply) -> Result<(), ToolError> {
        self.note(format!("ok: {}", reply.ok));
        Ok(())
    }
}

/// A hook that has only one method, which is this function.
struct BeforeModel(fn(&mut ModelRequest) -> Result<(), ModelError>);
struct AfterModel(fn(&mut ModelReply) -> Result<(), ModelError>);
struct BeforeTool(fn() -> Result<(), ToolError>);
struct AfterTool(fn(&mut ToolReply) -> Result<(), ToolError>);

impl Hook for BeforeModel {
    async fn before_model(&self, request: &mut ModelRequest) -> Result<(), ModelError> {
        self.0(request)
    }
}

impl Hook for AfterModel {
    async fn after_model(
        &self,
        _: &ModelRequest,
        reply: &mut ModelReply,
    ) -> Result<(), ModelError> {
        self.0(reply)
    }
}

impl Hook for BeforeTool {
    async fn before_tool(&self, _: &ToolUse) -> Result<(), ToolError> {
        self.0()
    }
}

impl Hook for AfterTool {
    async fn after_tool(&self, _: &ToolUse, reply: &mut ToolReply) -> Result<(), ToolError> {
        self.0(reply)
    }
}

/// Says that a call has reached it, and never lets it go on.
struct Stuck(Arc<Notify>);

impl Hook for Stuck {
    async fn before_tool(&self, _: &ToolUse) -> Result<(), ToolError> {
        self.0.notify_one();
        std::future::pending().await
    }
}

fn acting() -> ScriptedModel {
    script([
        call("act", "A-1").with_usage(10, 1),
        say("Done.").with_usage(10, 1),
    ])
}

async fn start(world: &World, source: &str, model: &ScriptedModel, hook: impl Hook) -> Runtime {
    world
        .builder(source, model)
        .hook(hook)
        .start()
        .await
        .unwrap()
}

async fn run(world: &World, source: &str, model: &ScriptedModel, hook: impl Hook) -> Outcome {
    let runtime = start(world, source, model, hook).await;
    runtime.run(Request::new("Hi")).await.unwrap()
}

#[tokio::test]
async fn hooks_see_each_attempt_after_the_gate_and_nothing_of_a_replay() {
    let world = World::new().await;
    world
        .server
        .replies("act", [(429, json!({})), (200, json!({}))]);
    let diary = Diary::default();
    let source = desk("act", "approval", "bind.who = 'context.customer_id'");
    let runtime = start(&world, &source, &acting(), diary.clone()).await;
    let waiting = runtime.run(from_customer("c-1", "Hi")).await.unwrap();
    assert_eq!(diary.lines(), ["ask desk", "1 calls"]);

    runtime
        .decide(&waiting.pending[0].id, Decision::approve())
        .await
        .unwrap();
    let journal = runtime.journal();
    journal.replay(&waiting.run).await.unwrap();
    journal
        .replay_against(runtime.topology(), None)
        .await
        .unwrap();
    let after = [
        r#"act "c-1" #1"#,
        "ok: false",
        r#"act "c-1" #2"#,
        "ok: true",
        "ask desk",
        "0 calls",
    ];
    assert_eq!(diary.lines()[2..], after);
}

#[tokio::test]
async fn every_request_names_its_run_task_and_worker_and_passes_the_hooks() {
    let world = World::new().await;
    let models = "[models.default]\nprovider = 'custom'\ntool_calls = 'text'\n";
    let source = worker("desk", &[], "depth = 'reflect'\nverify = 'model'") + models;
    let model = ScriptedModel::from_fn(|_| Ok(say(r#"{"done": true, "missing": ""}"#)));
    let diary = Diary::default();
    let runtime = start(&world, &source, &model, diary.clone()).await;
    let outcome = run_and_learn(&runtime, Request::new("Hi").conversation("chat")).await;
    let requests = model.requests();
    assert!(requests.iter().any(is_reflection));
    assert_eq!(diary.lines().len(), 2 * requests.len());
    for request in requests {
        assert_eq!(request.run.as_ref(), Some(&outcome.run));
        assert_eq!(request.task, Some(1));
        assert_eq!(request.worker.as_deref(), Some("desk"));
        assert_eq!(request.conversation.as_deref(), Some("chat"));
    }
}

#[tokio::test]
async fn what_a_hook_adds_to_a_request_is_masked_and_hooks_run_in_order() {
    let world = World::new().await;
    let source = desk("act", "read", "") + "[privacy]\nmask = ['email']\n";
    let model = script([say("Done.")]);
    let first = BeforeModel(|request| {
        request
            .messages
            .push(Message::User("FIRST ada@example.com".into()));
        Ok(())
    });
    let second = BeforeModel(|request| {
        request.max_tokens = request.messages.len() as u32;
        Ok(())
    });
    let builder = world.builder(&source, &model).hook(first).hook(second);
    let runtime = builder.start().await.unwrap();
    runtime.run(Request::new("Hi")).await.unwrap();
    assert_has(last_seen(&model), &["FIRST [email-"]);
    assert_eq!(model.requests()[0].max_tokens, 2);
}

#[tokio::test]
async fn a_call_that_a_hook_puts_into_a_reply_still_passes_the_gate() {
    let world = World::new().await;
    let hook = AfterModel(|reply| {
        *reply = call("act", "B-2");
        Ok(())
    });
    let outcome = run(&world, &desk("act", "approval", ""), &acting(), hook).await;
    assert_eq!(outcome.pending[0].args, Some(json!({"order_id": "B-2"})));
    assert_eq!(world.server.sent("act").len(), 0);
    assert_eq!(outcome.usage.tokens(), 11);
}

#[tokio::test]
async fn a_hook_that_stops_a_model_fails_the_run_until_it_is_resumed() {
    let world = World::new().await;
    let source = desk("act", "write", "");
    let model = acting();
    let before = BeforeModel(|_| Err(ModelError::fatal("OVER-BUDGET")));
    let outcome = run(&world, &source, &model, before).await;
    assert_ends(&outcome, Status::Failed, "model_failed");
    assert_has(outcome.error.unwrap(), &["hook", "OVER-BUDGET"]);
    assert_eq!(model.requests().len(), 0);

    let outcome = run(&world, &source, &model, AfterModel(|_| panic!("BUG"))).await;
    assert_ends(&outcome, Status::Failed, "model_failed");
    assert_eq!(outcome.usage.tokens(), 11);
    assert_eq!(world.server.sent("act").len(), 0);

    let mended = world.start(&source, &model).await;
    assert_eq!(mended.resume(&outcome.run).await.unwrap().actions.len(), 1);
}

#[tokio::test]
async fn a_write_that_a_hook_stops_is_not_sent_and_not_in_doubt() {
    for (hook, status) in [
        (BeforeTool(|| Err(ToolError::rejected("x"))), Status::Done),
        (
            BeforeTool(|| Err(ToolError::retryable("x"))),
            Status::Escalated,
        ),
        (
            BeforeTool(|| Err(ToolError::unknown("x"))),
            Status::Escalated,
        ),
        (BeforeTool(|| panic!("x")), Status::Escalated),
    ] {
        let world = World::new().await;
        let source = desk("act", "write", "ok_when = 'true'");
        let outcome = run(&world, &source, &acting(), hook).await;
        assert_eq!(outcome.status, status);
        assert_eq!(outcome.actions, []);
        assert_eq!(world.server.sent("act").len(), 0);
    }

    let world = World::new().await;
    let source = desk("act", "write", "timeout = '10ms'");
    let outcome = run(&world, &source, &acting(), Stuck(Arc::default())).await;
    assert_eq!(outcome.status, Status::Escalated);
    assert_eq!(world.server.sent("act").len(), 0);
}

#[tokio::test]
async fn a_shutdown_during_a_slow_hook_leaves_no_write_in_doubt() {
    let world = World::new().await;
    let source = desk("act", "write", "timeout = '1h'");
    let reached = Arc::new(Notify::new());
    let first = start(&world, &source, &acting(), Stuck(reached.clone())).await;
    let run = first.submit(Request::new("Hi")).await.unwrap();
    reached.notified().await;
    first.shutdown().await;

    let second = world.start(&source, &acting()).await;
    assert_eq!(second.resume(run.id()).await.unwrap().status, Status::Done);
    assert_eq!(world.server.sent("act").len(), 1);
}

#[tokio::test]
async fn a_result_is_recorded_as_a_hook_leaves_it() {
    let world = World::new().await;
    world.server.replies(
        "act",
        [(200, json!({"cost": "INTERNAL", "state": "SHIPPED"}))],
    );
    let hook = AfterTool(|reply| {
        reply.value["cost"].take();
        Ok(())
    });
    let model = acting();
    run(&world, &desk("act", "read", ""), &model, hook).await;
    assert_has(last_seen(&model), &["SHIPPED"]);
    assert_lacks(world.stored().await + &last_seen(&model), &["INTERNAL"]);
}

#[tokio::test]
async fn a_hook_that_fails_after_a_write_leaves_it_to_a_person_and_never_repeats_it() {
    for hook in [
        AfterTool(|_| Err(ToolError::retryable("x"))),
        AfterTool(|_| Err(ToolError::rejected("x"))),
        AfterTool(|_| panic!("x")),
    ] {
        let world = World::new().await;
        world
            .server
            .replies("act", [(200, json!({"cost": "INTERNAL"}))]);
        let outcome = run(&world, &desk("act", "write", ""), &acting(), hook).await;
        assert_eq!(outcome.pending[0].kind, ItemKind::UnknownOutcome);
        assert_eq!(world.server.sent("act").len(), 1);
        assert_lacks(world.stored().await, &["INTERNAL"]);
    }
}
