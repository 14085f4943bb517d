//! Tests of `facts`: the reads that the runtime makes for a tool's rules.

use agent_reach::model::ScriptedModel;
use agent_reach::{Decision, Outcome, Request, Runtime, Status, Topology};
use serde_json::{Value, json};

use crate::support::ralph::{answer, iterations, plan, rounds};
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

fn order_of(total: u32, is_flagged: bool) -> (u16, Value) {
    let order = json!({"status": "pending", "total": total, "flagged": is_flagged});
    (200, order)
}

const LARGE_OR_FLAGGED: &str = "approve_when = [\
    { rule = 'facts.order.total > 10', message = 'LARGE' }, \
    { rule = 'facts.order.flagged', message = 'FLAGGED' }]\n";

#[tokio::test]
async fn a_reason_that_has_come_up_since_an_approval_needs_another() {
    let world = World::new().await;
    let orders = [order_of(40, false), order_of(40, true)];
    world.server.replies("get_order", orders);
    let runtime = world
        .start(&shop(LARGE_OR_FLAGGED, ""), &cancelling())
        .await;
    let first = runtime.run(Request::new("Cancel A-1")).await.unwrap();
    let second = approve(&runtime, &first).await;
    assert_ends(&second, Status::Waiting, "approval");
    assert_has(&second.pending[0].why, &["LARGE", "FLAGGED"]);
    assert!(world.server.sent("cancel").is_empty());

    assert_ends(&approve(&runtime, &second).await, Status::Done, "");
    assert_eq!(world.server.sent("cancel").len(), 1);
}

#[tokio::test]
async fn a_second_approver_cannot_approve_a_new_reason_from_the_old_item() {
    let world = World::new().await;
    let orders = [order_of(40, false), order_of(40, true)];
    world.server.replies("get_order", orders);
    let keys = format!("{LARGE_OR_FLAGGED}approvals = 'facts.order.total > 30 ? 2 : 1'");
    let runtime = world.start(&shop(&keys, ""), &cancelling()).await;
    let by = |name| Decision::approve().by(name);
    let first = runtime.run(Request::new("Cancel A-1")).await.unwrap();
    let old_item = &first.pending[0].id;
    let second = runtime.decide(old_item, by("ana")).await.unwrap();
    assert!(runtime.decide(old_item, by("bo")).await.is_err());
    assert!(world.server.sent("cancel").is_empty());

    let last = runtime.decide(&second.pending[0].id, by("bo")).await;
    assert_ends(&last.unwrap(), Status::Done, "");
    assert_eq!(world.server.sent("cancel").len(), 1);
}

#[tokio::test]
async fn an_edit_pays_no_bound_sum_that_the_operator_has_not_seen() {
    let world = World::new().await;
    let orders = [40, 9000, 9999].map(|total| order_of(total, false));
    world.server.replies("get_order", orders);
    let keys = "approve_when = 'true'\nbind.refund = 'facts.order.total'";
    let source = shop(keys, "grounded = ['order_id']");
    let runtime = world.start(&source, &cancelling()).await;
    let first = runtime.run(Request::new("Cancel A-1")).await.unwrap();

    // The customer has never named this order, but an operator's word needs no source.
    let edit = Decision::approve_with(json!({"order_id": "B-2"}));
    let second = runtime.decide(&first.pending[0].id, edit).await.unwrap();
    assert_ends(&second, Status::Waiting, "approval");
    assert_has(&second.pending[0].why, &["`refund` would now be 9000"]);

    approve(&runtime, &second).await;
    assert_eq!(
        world.server.bodies("cancel"),
        [json!({"order_id": "B-2", "refund": 9000})]
    );
}

#[tokio::test]
async fn a_write_that_did_not_happen_is_sent_again_only_on_fresh_facts() {
    for (status_by_then, attempts) in [("pending", 2), ("shipped", 1)] {
        let world = World::new().await;
        let orders = [order("pending"), order(status_by_then)];
        world.server.replies("get_order", orders);
        let replies = [(500, json!({})), (200, json!({}))];
        world.server.replies("cancel", replies);
        let runtime = world.start(&shop("", ""), &cancelling()).await;
        let waiting = runtime.run(Request::new("Cancel A-1")).await.unwrap();
        assert_ends(&waiting, Status::Waiting, "unknown_outcome");

        let finding = runtime.decide(&waiting.pending[0].id, Decision::not_happened());
        assert_ends(&finding.await.unwrap(), Status::Done, "");
        assert_eq!(world.server.sent("get_order").len(), 2);
        assert_eq!(world.server.sent("cancel").len(), attempts);
    }
}

#[tokio::test]
async fn a_cap_sums_what_was_looked_up() {
    let world = World::new().await;
    world.server.replies("get_order", [order("pending")]);
    let keys = "caps = [{ name = 'day', sum = 'facts.order.total', most = 100, within = '24h', \
                per = 'facts.order.owner' }]";
    let runtime = world.start(&shop(keys, ""), &cancelling()).await;
    for status in [Status::Done, Status::Done, Status::Waiting] {
        let outcome = runtime.run(Request::new("Cancel A-1")).await.unwrap();
        assert_eq!(outcome.status, status);
    }
    assert_eq!(world.server.sent("cancel").len(), 2);
}

#[tokio::test]
async fn what_a_question_quotes_from_a_fact_is_masked_in_later_prompts() {
    let world = World::new().await;
    let order = json!({"status": "pending", "address": "12 Rope Walk"});
    world.server.replies("get_order", [(200, order)]);
    let keys = "confirm_when = 'true'\nconfirm = 'Stop the parcel to {{ facts.order.address }}?'";
    let source = "[privacy]\nmask_fields = ['address']\n".to_owned() + &shop(keys, "");
    let model = cancelling();
    let runtime = world.start(&source, &model).await;
    let says = |text| runtime.run(Request::new(text).conversation("7"));
    let question = says("Cancel A-1").await.unwrap().answer.unwrap();
    assert_has(question, &["12 Rope Walk"]);

    says("How long would that take?").await.unwrap();
    let prompts = text_of(model.requests());
    assert_has(&prompts, &["Stop the parcel to [address-"]);
    assert_lacks(&prompts, &["Rope Walk"]);
}

#[tokio::test]
async fn no_error_tells_the_model_what_was_looked_up() {
    for (keys, keys_of_the_read, told) in [
        (
            "once = { key = 'facts.order.owner * 2', within = '1h' }",
            "",
            "cannot be evaluated",
        ),
        (
            "once = { key = 'doubled', within = '1h' }",
            "",
            "cannot be evaluated",
        ),
        ("", "ok_when = 'result.total > 50'", "nothing usable"),
    ] {
        let world = World::new().await;
        world.server.replies("get_order", [order("pending")]);
        let source = "[define]\ndoubled = 'facts.order.owner * 2'\n".to_owned()
            + &shop(keys, keys_of_the_read);
        let model = cancelling();
        world.run(&source, &model, "Cancel A-1").await;
        assert_has(last_seen(&model), &[told]);
        assert_lacks(text_of(model.requests()), &["OWNER"]);
    }
}

#[tokio::test]
async fn a_key_that_a_fact_is_looked_up_by_says_who_the_customer_is() {
    let world = World::new().await;
    let keys = "facts.account = { call = 'get_order', args = { order_id = 'context.member' } }";
    let model = script([say("Hello.")]);
    let runtime = world.start(&shop(keys, ""), &model).await;
    for (member, text) in [("m-1", "FIRST-MEMBERS-WORDS"), ("m-2", "Hi")] {
        let request = Request::new(text).conversation("7");
        runtime
            .run(request.context("member", member))
            .await
            .unwrap();
    }
    assert_lacks(text_of(model.requests().last()), &["FIRST-MEMBERS-WORDS"]);
}

#[tokio::test]
async fn a_node_of_the_ralph_loop_goes_by_its_facts() {
    let world = World::new().await;
    let orders = [order("shipped"), order("pending")];
    world.server.replies("get_order", orders);
    world
        .server
        .replies("cancel", [(200, json!({"state": "CANCELLED"}))]);
    let source = worker("desk", &["cancel"], "depth = 'ralph'")
        + &tool("cancel", "write", ONLY_IF_PENDING)
        + &tool("get_order", "read", "");
    let done = json!({"answer": answer("It is cancelled.", "CANCELLED")});
    let model = rounds([plan("cancel A-1"), plan("cancel B-2"), done]);
    let outcome = world.run(&source, &model, "Cancel A-1 or B-2").await;
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(world.server.bodies("cancel"), [json!({"order_id": "B-2"})]);
    assert_has(&iterations(&model)[1], &["NOT-PENDING"]);
    assert_lacks(text_of(model.requests()), &["OWNER"]);
}

#[tokio::test]
async fn a_server_that_only_facts_use_is_asked_for_its_tools_at_the_start() {
    let world = World::new().await;
    world.server.replies("orders", [(500, json!({}))]);
    let source = desk("cancel", "write", "facts.order.call = 'orders_get'")
        + "[mcp.orders]\nurl = '$WORLD/orders'\npermission = 'read'\n";
    let started = world.builder(&source, &cancelling()).start().await;
    assert_has(
        started.unwrap_err().to_string(),
        &["the MCP server `orders`"],
    );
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

    world.topology(&desk("cancel", "write", ""));
    let without = world.reach(&["replay", "--against", "agents.toml"]).await;
    assert_eq!(without.code, Some(0), "{}", without.out);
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
        (
            &*format!(
                "http.method = \"POST\"\nhttp.url = \"{}/get_order\"",
                world.server.url
            ),
            "sql = { url = 'sqlite:shop.db', tables = ['orders'] }",
            "runs any query",
        ),
        ("facts.order.status", "facts.ordr.status", "no fact `ordr`"),
        ("\"args.order_id\"", "\"facts.order.id\"", "above it"),
        ("{ order_id = \"args", "{ order = \"args", "order_id"),
    ] {
        world.write("agents.toml", sound.replace(from, to));
        let problem = Topology::load(world.path("agents.toml")).unwrap_err();
        assert_has(problem.to_string(), &[complaint]);
    }
}
