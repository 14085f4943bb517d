//! Writes that need a person because of another call in their conversation.

use reach_shared::id::CallId;
use reach_shared::journal::event::{Choice, Payload, Ruling, Verdict};
use reach_shared::topology::Approver::{self, Customer, Operator};
use serde_json::{Value, json};

use super::verdicts::{hold_of, verdict_on};
use crate::scenario::{Scenario, desk, failed, tool, usual_request, worker};
use crate::tool::Fault;

const LIMITED: &str = "approve_when = 'args.amount > 100'\n";

fn refund(order: &str, amount: u32) -> Value {
    json!({"order_id": order, "amount": amount})
}

/// For whom a refund is held, or `None` if it is allowed.
fn waits_for(scenario: &mut Scenario, args: Value) -> Option<Approver> {
    match verdict_on(scenario, "refund", args) {
        Verdict::Allowed(_) => None,
        other => Some(hold_of(&other).approver),
    }
}

fn reject(scenario: &mut Scenario, call: CallId, by: &str) {
    let item = scenario.call(call).item().unwrap();
    let ruling = Ruling::new(
        Choice::Rejected {
            reason: "No.".into(),
        },
        by,
    );
    scenario.record(Payload::ItemDecided { item, ruling });
}

#[test]
fn the_same_write_in_a_later_turn_needs_an_operator() {
    let cases = [
        ("", 5, Some(Operator)),
        (
            "approver = 'customer'\napprove_when = 'args.amount > 9'",
            5,
            Some(Operator),
        ),
        ("", 6, None),
        ("repeatable = true", 5, None),
        ("idempotent = true", 5, None),
    ];
    for (keys, amount, expected) in cases {
        let mut scenario = Scenario::new(&desk("write", keys));
        scenario.complete("refund", refund("A-1", 5), json!({}));
        scenario.next_turn(usual_request());
        assert_eq!(
            waits_for(&mut scenario, refund("A-1", amount)),
            expected,
            "{keys}"
        );
    }
}

#[test]
fn a_draft_that_was_not_approved_as_it_stood_holds_the_writes_after_it() {
    type Fate = fn(&mut Scenario);
    let waits: Fate = |_| {};
    let rejected: Fate = |scenario| reject(scenario, 1, "ann");
    let declined: Fate = |scenario| reject(scenario, 1, "customer");
    let declined_in_the_shop: Fate = |scenario| reject(scenario, 1, "customer of shop");
    let expired: Fate = |scenario| scenario.decide(1, Choice::Expired);
    let withdrawn: Fate = |scenario| scenario.decide(1, Choice::Withdrawn);
    let approved: Fate = |scenario| scenario.approve(1);
    let lowered: Fate = |scenario| {
        let args = Some(refund("A-1", 60));
        scenario.decide(1, Choice::Approved { args });
        scenario.check(1);
    };
    // The last columns are for a part of the same order, and for another order.
    let cases = [
        ("operator", waits, Some(Operator), None),
        ("operator", rejected, Some(Operator), Some(Operator)),
        ("operator", expired, Some(Operator), Some(Operator)),
        ("operator", lowered, Some(Operator), None),
        ("operator", approved, None, None),
        ("operator", withdrawn, None, None),
        ("customer", waits, Some(Customer), None),
        ("customer", declined, Some(Customer), Some(Customer)),
        (
            "customer",
            declined_in_the_shop,
            Some(Customer),
            Some(Customer),
        ),
        ("customer", expired, Some(Customer), Some(Customer)),
        ("customer", rejected, Some(Operator), Some(Operator)),
    ];
    for (row, (approver, fate, part, other_order)) in cases.into_iter().enumerate() {
        let keys =
            format!("{LIMITED}approver = '{approver}'\nbind.customer_id = 'context.customer_id'");
        let mut scenario = Scenario::new(&desk("write", &keys));
        scenario.submit("refund", refund("A-1", 150));
        fate(&mut scenario);

        scenario.start_task("desk");
        assert_eq!(
            waits_for(&mut scenario, refund("A-1", 90)),
            part,
            "row {row}"
        );
        scenario.next_turn(usual_request());
        assert_eq!(
            waits_for(&mut scenario, refund("a1", 90)),
            part,
            "row {row}"
        );
        assert_eq!(
            waits_for(&mut scenario, json!({"amount": 90})),
            part,
            "row {row}"
        );
        assert_eq!(
            waits_for(&mut scenario, refund("A-2", 90)),
            other_order,
            "row {row}"
        );
    }
}

#[test]
fn a_rejection_also_holds_a_tool_that_does_the_same_job() {
    let topology = worker("desk", &["refund", "credit"], "")
        + &tool("refund", "write", "")
        + &tool("credit", "approval", "alternatives = ['refund']");
    let mut scenario = Scenario::new(&topology);
    let call = scenario.submit("credit", refund("A-1", 150));
    reject(&mut scenario, call, "ann");
    assert_eq!(waits_for(&mut scenario, refund("A-1", 150)), Some(Operator));
}

#[test]
fn a_write_that_may_have_taken_effect_is_tried_again_only_by_an_operator() {
    let reworded = json!({"order_id": "A-1", "amount": 50, "note": "Again."});
    let cases = [
        ("", Fault::Erred, refund("A-1", 50), Some(Operator)),
        ("", Fault::Erred, refund("A-1", 25), Some(Operator)),
        ("", Fault::Erred, reworded.clone(), Some(Operator)),
        ("", Fault::Uncertain, reworded, Some(Operator)),
        (
            "repeatable = true",
            Fault::Erred,
            refund("A-1", 50),
            Some(Operator),
        ),
        ("", Fault::Erred, refund("A-2", 50), None),
        ("", Fault::Rejected, refund("A-1", 50), None),
        ("idempotent = true", Fault::Erred, refund("A-1", 50), None),
    ];
    for (keys, fault, again, expected) in cases {
        let mut scenario = Scenario::new(&desk("write", keys));
        let call = scenario.submit("refund", refund("A-1", 50));
        scenario.attempt(call, failed(fault));
        scenario.start_task("desk");
        let case = format!("{keys} {fault:?} {again}");
        assert_eq!(waits_for(&mut scenario, again), expected, "{case}");
    }
}

#[test]
fn a_call_of_an_untrusted_request_is_held_for_an_operator_again_when_its_tool_changes() {
    let mut request = usual_request();
    request.untrusted = true;
    let keys = "approver = 'customer'\napprove_when = 'args.amount > 1'";
    let mut scenario = Scenario::with_request(&desk("write", keys), request);
    let call = scenario.submit("refund", refund("A-1", 5));
    scenario.approve(call);
    scenario.change_topology(&desk("approval", "approver = 'customer'"));
    assert_eq!(hold_of(&scenario.check(call).verdict).approver, Operator);
}
