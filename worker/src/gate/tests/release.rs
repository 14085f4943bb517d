//! Which calls get a permit, and what the built-ins return without one.

use reach_shared::id::{CallId, ItemId};
use reach_shared::journal::event::{CallResult, Failure};
use reach_shared::topology::COORDINATOR;
use serde_json::{Value, json};

use crate::gate::Release;
use crate::scenario::{Scenario, answered, desk, order, tool, usual_request, worker};

fn is_refused(release: Release) -> bool {
    matches!(release, Release::Result(result) if result.failure == Some(Failure::Refused))
}

fn started(scenario: &mut Scenario, tool: &str, args: Value) -> CallId {
    let call = scenario.submit(tool, args);
    scenario.start(call);
    call
}

#[test]
fn a_permit_carries_the_arguments_of_the_verdict() {
    let topology = desk("write", r#"bind = { customer = "context.customer_id" }"#);
    let mut scenario = Scenario::new(&topology);
    let call = started(&mut scenario, "refund", json!({"customer": "c-2"}));
    let Release::Tool(permit) = scenario.release(call) else {
        panic!("the call got no permit");
    };
    assert_eq!(permit.tool_name(), "refund");
    assert_eq!(permit.args(), &json!({"customer": "c-1"}));
}

#[test]
fn only_a_call_that_is_journaled_as_started_gets_a_permit() {
    let mut scenario = Scenario::new(&desk("approval", ""));
    let call = scenario.propose("refund", order("A-1"));
    assert!(is_refused(scenario.release(call)), "proposed");
    scenario.check(call);
    assert!(is_refused(scenario.release(call)), "held");
    scenario.approve(call);
    assert!(is_refused(scenario.release(call)), "approved");
    scenario.check(call);
    assert!(is_refused(scenario.release(call)), "ready");
    scenario.attempt(call, answered(json!({})));
    assert!(is_refused(scenario.release(call)), "settled");
}

#[test]
fn a_call_gets_no_permit_once_its_tool_has_changed_or_gone() {
    let mut scenario = Scenario::new(&desk("write", ""));
    let call = started(&mut scenario, "refund", order("A-1"));
    for topology in [desk("approval", ""), worker("desk", &[], "")] {
        scenario.change_topology(&topology);
        assert!(is_refused(scenario.release(call)), "{topology}");
    }
}

#[test]
fn a_draft_is_withdrawn_only_by_its_worker_or_the_coordinator() {
    let topology = desk("approval", "") + &worker("other", &[], "") + "[coordinator]\n";
    let mut scenario = Scenario::new(&topology);
    let call = scenario.submit("refund", order("A-1"));
    let draft = ItemId {
        run: scenario.ledger.run.id.clone(),
        seq: scenario.call(call).item().unwrap(),
    };
    scenario.next_turn(usual_request());

    let args = json!({"draft": draft.to_string()});
    for name in ["desk", COORDINATOR] {
        scenario.start_task(name);
        let call = started(&mut scenario, "reach_withdraw", args.clone());
        assert!(matches!(scenario.release(call), Release::Withdraw(id) if id == draft));
    }
    scenario.start_task("other");
    let call = started(&mut scenario, "reach_withdraw", args);
    assert!(is_refused(scenario.release(call)));
}

#[test]
fn a_result_is_read_in_pages_of_characters() {
    let topology = worker("desk", &["lookup"], "observation_chars = 200");
    let mut scenario = Scenario::new(&(topology + &tool("lookup", "read", "")));
    let source = scenario.complete("lookup", json!({}), json!("é".repeat(450)));

    let cases = [
        (json!(200), 200, json!(400)),
        (json!(250), 200, json!(null)),
        (json!(400), 50, json!(null)),
        (json!(u64::MAX), 0, json!(null)),
    ];
    for (offset, chars, next) in cases {
        let args = json!({"call": source, "offset": offset});
        let call = started(&mut scenario, "reach_read", args);
        let Release::Result(result) = scenario.release(call) else {
            panic!("a built-in needs no permit");
        };
        let text = "é".repeat(chars);
        let page = json!({"from": "lookup", "call": source, "text": text, "next": next});
        assert_eq!(result, CallResult::ok(page), "{offset}");
    }

    let call = started(
        &mut scenario,
        "reach_read",
        json!({"call": 99, "offset": 0}),
    );
    assert!(is_refused(scenario.release(call)));
}
