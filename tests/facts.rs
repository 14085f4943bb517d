//! Tests of `facts`: the reads that the runtime makes for a tool's rules.

use agent_reach::model::ScriptedModel;
use agent_reach::{Decision, Outcome, Request, Runtime, Status, Topology};
use serde_json::{Value, json};

use crate::support::*;

const ONLY_IF_PENDING: &str = r#"facts.order = { call = "get_order", args = { order_id = "args.order_id" } }
deny_when = [{ rule = "facts.order.status != 'pending'", message = "NOT-PENDING" }]
"#;

/// The worker `desk` holds `cancel`, which has these further keys, but not `get_order`.
fn shop(keys: &str, keys_of_the_read: &str) -> String {
    desk("cancel", "write", &format!("{ONLY_IF_PENDING}{keys}"))
        + &tool("get_order", "read", keys_of_the_read)
}

fn order(status: &str) -> (u16, Value) {
    (
        200,
        json!({"status": status, "total": 40, "owner": "OWNER"}),
    )
}

fn cancelling() -> ScriptedModel {
    script([call("cancel", "A-1"), say("Finished.")])
}

async fn approve(runtime: &Runtime, waiting: &Outcome) -> Outcome {
    let item = &waiting.pending[0].id;
    runtime.decide(item, Decision::approve()).await.unwrap()
}

#[tokio::test]
async fn a_rule_goes_by_a_read_that_the_model_neither_makes_nor_sees() {
    for (status, cancels) in [("pending", 1), ("shipped", 0)] {
        let world = World::new().await;
        world.server.replies("get_order", [order(status)]);
        let model = cancelling();
        let outcome = world.run(&shop("", ""), &model, "Cancel A-1").await;
        assert_ends(&outcome, Status::Done, "");
        assert_eq!(
            world.server.bodies("get_order"),
            [json!({"order_id": "A-1"})]
        );
        assert_eq!(world.server.sent("cancel").len(), cancels);
        assert_eq!(last_seen(&model).contains("NOT-PENDING"), cancels == 0);
        assert_lacks(text_of(model.requests()), &["OWNER", "get_order"]);
    }
}

#[tokio::test]
async fn the_model_cannot_call_a_tool_that_its_worker_has_only_for_facts() {
    let world = World::new().await;
    let model = script([call("get_order", "A-1"), say("Finished.")]);
    world.run(&shop("", ""), &model, "A-1").await;
    assert!(world.server.sent("get_order").is_empty());
}

#[tokio::test]
async fn an_inbox_item_lists_a_lookup_again_only_if_its_result_has_changed() {
    for (total_by_then, lines) in [(40, 1), (90, 2)] {
        let world = World::new().await;
        let later = json!({"status": "pending", "total": total_by_then, "owner": "OWNER"});
        world
            .server
            .replies("get_order", [order("pending"), (200, later)]);
        let source = shop("confirm_when = 'true'\napprove_when = 'true'", "");
        let runtime = world.start(&source, &cancelling()).await;
        let say = |text: &str| runtime.run(Request::new(text).conversation("7"));
        say("Cancel A-1").await.unwrap();
        say("yes").await.unwrap();

        assert_eq!(world.server.sent("get_order").len(), 2);
        let inbox = runtime.journal().inbox(Default::default()).await.unwrap();
        assert_eq!(inbox[0].tried.len(), lines);
    }
}

#[tokio::test]
async fn facts_are_read_again_after_an_approval_even_across_a_restart() {
    for (status_by_then, cancels) in [("pending", 1), ("shipped", 0)] {
        let world = World::new().await;
        let orders = [order("pending"), order(status_by_then)];
        world.server.replies("get_order", orders);
        let source = shop("approve_when = 'facts.order.total > 10'", "");
        let model = cancelling();
        let runtime = world.start(&source, &model).await;
        let waiting = runtime.run(Request::new("Cancel A-1")).await.unwrap();
        assert_ends(&waiting, Status::Waiting, "approval");
        runtime.shutdown().await;

        approve(&world.start(&source, &model).await, &waiting).await;
        assert_eq!(world.server.sent("get_order").len(), 2);
        assert_eq!(world.server.sent("cancel").len(), cancels);
    }
}

#[tokio::test]
async fn the_customer_is_asked_with_the_facts_and_paid_what_they_agreed_to() {
    let world = World::new().await;
    let dearer = (200, json!({"status": "pending", "total": 90}));
    world
        .server
        .replies("get_order", [order("pending"), dearer]);
    let keys = "confirm_when = 'true'\nbind.refund = 'facts.order.total'\n\
                confirm = 'Cancel it for {{ facts.order.total }}?'";
    let runtime = world.start(&shop(keys, ""), &cancelling()).await;
    let says = |text| runtime.run(Request::new(text).conversation("7"));
    let question = says("Cancel A-1").await.unwrap().answer.unwrap();
    assert_has(question, &["Cancel it for 40?"]);

    says("yes").await.unwrap();
    assert_eq!(world.server.sent("get_order").len(), 2);
    assert_eq!(
        world.server.bodies("cancel"),
        [json!({"order_id": "A-1", "refund": 40})]
    );
}

#[tokio::test]
async fn an_edited_call_is_judged_by_its_own_facts() {
    let world = World::new().await;
    let orders = [order("pending"), order("shipped")];
    world.server.replies("get_order", orders);
    let source = shop("approve_when = 'true'", "");
    let runtime = world.start(&source, &cancelling()).await;
    let waiting = runtime.run(Request::new("A-1 or B-2")).await.unwrap();
    let edit = Decision::approve_with(json!({"order_id": "B-2"}));
    runtime.decide(&waiting.pending[0].id, edit).await.unwrap();
    assert_eq!(world.server.bodies("get_order")[1]["order_id"], "B-2");
    assert!(world.server.sent("cancel").is_empty());
}

#[tokio::test]
async fn a_fact_may_use_those_above_it_and_a_definition_may_use_both() {
    let world = World::new().await;
    world.server.replies("get_order", [order("pending")]);
    world
        .server
        .replies("get_user", [(200, json!({"tier": 3}))]);
    let keys = "facts.user = { call = 'get_user', args = { order_id = 'facts.order.owner' } }\n\
                bind.points = 'points'";
    let source = "[define]\npoints = 'facts.user.tier * facts.order.total'\n".to_owned()
        + &shop(keys, "")
        + &tool("get_user", "read", "grounded = ['order_id']");
    world.run(&source, &cancelling(), "Cancel A-1").await;
    assert_eq!(world.server.bodies("get_user")[0]["order_id"], "OWNER");
    assert_eq!(world.server.bodies("cancel")[0]["points"], 120);
}

#[tokio::test]
async fn a_lookup_passes_the_gate_of_its_own_tool() {
    let guards = "bind.customer = 'context.customer_id'\ngrounded = ['order_id']\n\
                  deny_when = [{ rule = 'args.order_id == \"B-2\"', message = 'OFF-LIMITS' }]";
    for (order_id, told) in [("A-1", ""), ("B-2", "OFF-LIMITS"), ("Q-9", "make it up")] {
        let world = World::new().await;
        world.server.replies("get_order", [order("pending")]);
        let model = script([call("cancel", order_id), say("Finished.")]);
        let runtime = world.start(&shop("", guards), &model).await;
        runtime.run(from_customer("c-1", "A-1, B-2")).await.unwrap();
        let lookups = world.server.bodies("get_order");
        if told.is_empty() {
            assert_eq!(lookups, [json!({"order_id": "A-1", "customer": "c-1"})]);
        } else {
            assert_has(last_seen(&model), &["its fact `order`", told]);
            assert!(lookups.is_empty() && world.server.sent("cancel").is_empty());
        }
    }
}

#[tokio::test]
async fn nothing_is_written_without_the_fact() {
    for (status, ends, reason) in [
        (422, Status::Done, ""),
        (503, Status::Escalated, "tool_failed"),
    ] {
        let world = World::new().await;
        let failure = (status, json!({"error": "NO-SUCH-ORDER"}));
        world.server.replies("get_order", [failure]);
        let model = cancelling();
        let outcome = world.run(&shop("", ""), &model, "Cancel A-1").await;
        assert_ends(&outcome, ends, reason);
        assert!(world.server.sent("cancel").is_empty());
        if ends == Status::Done {
            assert_has(last_seen(&model), &["its fact `order`", "NO-SUCH-ORDER"]);
        }
    }
}

#[tokio::test]
async fn a_lookup_is_journaled_and_a_replay_calls_nothing() {
    let world = World::new().await;
    world.server.replies("get_order", [order("pending")]);
    let run = world.run(&shop("", ""), &cancelling(), "A-1").await.run;
    let requested = world.events(&run, "fact_requested").await;
    assert_eq!(requested[0]["fact"], "order");
    assert_has(world.reach(&["trace", &run]).await.out, &["get_order"]);

    let same = world.reach(&["replay", "--against", "agents.toml"]).await;
    assert_eq!(same.code, Some(0), "{}{}", same.out, same.err);
    world.topology(&shop("approve_when = 'facts.order.total == 40'", ""));
    let stricter = world.reach(&["replay", "--against", "agents.toml"]).await;
    assert_has(stricter.out, &["cancel", "facts.order.total == 40"]);
    assert_eq!(world.server.sent("get_order").len(), 1);
}

#[tokio::test]
async fn a_run_whose_commit_fails_at_any_event_still_goes_by_its_facts() {
    for boundary in 2.. {
        let world = World::on_sqlite().await;
        world.server.replies("get_order", [order("shipped")]);
        let model = cancelling();
        let runtime = world.start(&shop("", ""), &model).await;
        let break_disk = format!(
            "CREATE TRIGGER fail BEFORE INSERT ON events WHEN NEW.seq = {boundary} \
             BEGIN SELECT RAISE(ABORT, 'broken'); END"
        );
        world.in_store(&break_disk).await;
        if runtime.run(Request::new("A-1")).await.is_ok() {
            return assert!(boundary > 7);
        }
        world.in_store("DROP TRIGGER fail").await;
        let runs = runtime.journal().runs(Default::default()).await.unwrap();
        for run in runs {
            let outcome = runtime.resume(&run.run).await.unwrap();
            assert_ends(&outcome, Status::Done, "");
            assert_has(last_seen(&model), &["NOT-PENDING"]);
        }
        assert!(world.server.sent("cancel").is_empty());
    }
}

#[tokio::test]
async fn a_fact_that_cannot_work_fails_the_check() {
    let world = World::new().await;
    world.topology(&shop("", ""));
    let sound = std::fs::read_to_string(world.path("agents.toml")).unwrap();
    for (from, to, complaint) in [
        ("call = \"get_order\"", "call = \"get_ordr\"", "get_order"),
        ("\"read\"", "\"write\"", "gives no fact"),
        ("facts.order.status", "facts.ordr.status", "no fact `ordr`"),
        ("\"args.order_id\"", "\"facts.order.id\"", "above it"),
        ("{ order_id = \"args", "{ order = \"args", "order_id"),
    ] {
        world.write("agents.toml", sound.replace(from, to));
        let problem = Topology::load(world.path("agents.toml")).unwrap_err();
        assert_has(problem.to_string(), &[complaint]);
    }
}
