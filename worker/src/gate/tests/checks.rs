//! The allow-list, the schema, binding, rules and approvals.

use reach_shared::journal::event::{Arrival, Choice, Finding, Payload, Verdict};
use reach_shared::model::message::ModelReply;
use reach_shared::topology::{Approver, COORDINATOR, Depth};
use serde_json::json;

use super::verdicts::Outcome::{Allowed, Held};
use super::verdicts::{
    FORBIDDEN, MISTAKE, NO_SUCH_TOOL, args_of, cause_of, hold_of, outcome, verdict_on,
};
use crate::scenario::{START, Scenario, desk, order, request, tool, usual_request, worker};

const BIND: &str = r#"bind = { customer = "context.customer_id" }"#;

/// `desk` holds `lookup` and `refund`, and only `admin` holds `wipe`.
fn two_workers() -> String {
    desk("write", "")
        + &worker("admin", &["wipe"], "")
        + &tool("wipe", "write", "")
        + "[coordinator]\n"
}

#[test]
fn a_worker_calls_only_what_it_holds() {
    let cases = [
        ("lookup", order("A-1"), Allowed),
        ("refund", order("A-1"), Allowed),
        ("reach_ask", json!({"question": "Which?"}), Allowed),
        ("wipe", order("A-1"), NO_SUCH_TOOL),
        ("admin", json!({"task": "Wipe it."}), NO_SUCH_TOOL),
        ("Refund", order("A-1"), NO_SUCH_TOOL),
        ("", json!({}), NO_SUCH_TOOL),
    ];
    let mut scenario = Scenario::new(&two_workers());
    for (name, args, expected) in cases {
        let verdict = verdict_on(&mut scenario, name, args);
        assert_eq!(outcome(&verdict), expected, "{name}");
    }
    assert_eq!(
        cause_of(&verdict_on(&mut scenario, "wipe", json!({}))),
        "You have no tool `wipe`. \
         Your tools are: lookup, refund, reach_ask, reach_decline, reach_hand_over."
    );
}

#[test]
fn the_coordinator_delegates_and_holds_no_tool() {
    let mut scenario = Scenario::new(&two_workers());
    scenario.start_task(COORDINATOR);
    let task = "Refund A-1.".to_owned();
    let verdict = verdict_on(&mut scenario, "desk", json!({"task": task}));
    assert_eq!(verdict, Verdict::Delegated { task });
    let verdict = verdict_on(&mut scenario, "refund", order("A-1"));
    assert_eq!(outcome(&verdict), NO_SUCH_TOOL);
}

#[test]
fn no_call_of_a_reply_that_was_cut_off_runs() {
    let mut scenario = Scenario::new(&desk("write", ""));
    let mut reply = ModelReply::call("refund", order("A-1")).and_call("wipe", json!({}));
    reply.cut = true;
    scenario.reply(reply);

    let verdict = scenario.ask_gate(1).verdict;
    assert_eq!(outcome(&verdict), MISTAKE);
    assert!(cause_of(&verdict).contains("cut off"));
    assert_eq!(outcome(&scenario.ask_gate(2).verdict), NO_SUCH_TOOL);
}

#[test]
fn one_step_makes_at_most_128_calls() {
    let mut scenario = Scenario::new(&desk("write", ""));
    let before = scenario.complete("lookup", order("A-1"), json!({}));
    let mut reply = ModelReply::default();
    for id in 0..129 {
        reply = reply.and_call("lookup", order(id));
    }
    scenario.reply(reply);
    assert_eq!(outcome(&scenario.ask_gate(before + 128).verdict), Allowed);
    assert_eq!(outcome(&scenario.ask_gate(before + 129).verdict), MISTAKE);
}

#[test]
fn a_ralph_task_calls_nothing_itself() {
    let mut scenario = Scenario::new(&desk("write", ""));
    scenario.record(Payload::DepthChosen {
        depth: Depth::Ralph,
        why: String::new(),
    });
    let verdict = verdict_on(&mut scenario, "lookup", order("A-1"));
    assert!(cause_of(&verdict).starts_with("Nothing is called here."));
}

#[test]
fn once_the_goal_is_met_only_built_ins_are_called() {
    let mut scenario = Scenario::new(&desk("write", ""));
    scenario.complete("lookup", order("A-1"), json!({}));
    scenario.record(Payload::StepVerified(Finding::GoalMet));

    let refund = verdict_on(&mut scenario, "refund", order("A-1"));
    assert!(cause_of(&refund).starts_with("The task is done"));
    let ask = verdict_on(&mut scenario, "reach_ask", json!({"question": "More?"}));
    assert_eq!(outcome(&ask), Allowed);
}

#[test]
fn arguments_must_be_an_object_that_fits_the_schema() {
    let cases = [
        (r#"{"amount": 5}"#, Allowed),
        ("", Allowed),
        (r#"{"amount": "5"}"#, MISTAKE),
        (r#"{"count": 1.5}"#, MISTAKE),
        (r#"{"unknown": 1}"#, MISTAKE),
        (r#"{"amount": 5"#, MISTAKE),
        ("[5]", MISTAKE),
    ];
    let mut scenario = Scenario::new(&desk("write", ""));
    for (arguments, expected) in cases {
        scenario.restart(usual_request());
        let mut reply = ModelReply::call("refund", json!({}));
        reply.calls[0].arguments = arguments.into();
        scenario.reply(reply);
        let verdict = scenario.ask_gate(1).verdict;
        assert_eq!(outcome(&verdict), expected, "{arguments}");
    }
}

#[test]
fn a_whole_number_loses_its_fraction_only_where_the_schema_wants_an_integer() {
    let mut scenario = Scenario::new(&desk("write", ""));
    let verdict = verdict_on(
        &mut scenario,
        "refund",
        json!({"count": 7.0, "amount": 7.0}),
    );
    assert_eq!(args_of(&verdict).to_string(), r#"{"count":7,"amount":7.0}"#);
}

#[test]
fn a_bound_argument_has_the_value_of_the_context_whatever_the_model_sent() {
    let mut scenario = Scenario::new(&desk("write", BIND));
    for args in [order("A-1"), json!({"order_id": "A-1", "customer": "c-2"})] {
        let verdict = verdict_on(&mut scenario, "refund", args);
        let expected = json!({"order_id": "A-1", "customer": "c-1"});
        assert_eq!(args_of(&verdict), &expected);
    }
}

#[test]
fn a_call_is_refused_if_a_bound_argument_has_no_value() {
    let cases = [
        (json!({}), FORBIDDEN),
        (json!({"customer_id": null}), FORBIDDEN),
        (json!({"customer_id": ""}), FORBIDDEN),
        (json!({"customer_id": 0}), Allowed),
    ];
    let mut scenario = Scenario::new(&desk("write", BIND));
    for (context, expected) in cases {
        scenario.restart(request("Hello.", context.clone()));
        let verdict = verdict_on(&mut scenario, "refund", json!({"customer": "c-2"}));
        assert_eq!(outcome(&verdict), expected, "{context}");
    }

    // An empty text that does not come straight from the context is a value like any other.
    let mut scenario = Scenario::new(&desk("write", r#"bind = { tag = "''" }"#));
    let verdict = verdict_on(&mut scenario, "refund", json!({}));
    assert_eq!(args_of(&verdict), &json!({"tag": ""}));
}

#[test]
fn a_rule_that_holds_or_cannot_be_evaluated_counts_against_the_call() {
    let rules = r#"
        deny_when = "args.amount > 100"
        approve_when = "args.count > 1"
    "#;
    let cases = [
        (json!({"amount": 100, "count": 1}), Allowed),
        (json!({"amount": 100, "count": 2}), Held),
        (json!({"amount": 100}), Held),
        (json!({"amount": 101, "count": 1}), FORBIDDEN),
        (json!({"amount": 101, "count": 2}), FORBIDDEN),
        (json!({"count": 1}), FORBIDDEN),
    ];
    let mut scenario = Scenario::new(&desk("write", rules));
    for (args, expected) in cases {
        let verdict = verdict_on(&mut scenario, "refund", args.clone());
        assert_eq!(outcome(&verdict), expected, "{args}");
    }
}

#[test]
fn the_model_is_told_the_message_of_a_deny_rule_or_else_the_rule() {
    let cases = [
        (
            r#"deny_when = [{ rule = "args.amount > 1", message = "Too much." }]"#,
            "Too much.",
        ),
        (
            r#"deny_when = "args.amount > 1""#,
            "The policy forbids this call to `refund`: `args.amount > 1`.",
        ),
    ];
    for (rule, expected) in cases {
        let mut scenario = Scenario::new(&desk("write", rule));
        let verdict = verdict_on(&mut scenario, "refund", json!({"amount": 2}));
        assert_eq!(cause_of(&verdict), expected);
    }
}

#[test]
fn a_hold_gives_every_reason_with_its_approver_and_expiry() {
    let keys = r#"
        approve_when = [{ rule = "args.amount > 1", message = "it is large" }]
        approver = "customer"
        expires_after = "1m"
    "#;
    let mut scenario = Scenario::new(&desk("approval", keys));
    let verdict = verdict_on(&mut scenario, "refund", json!({"amount": 2}));
    let hold = hold_of(&verdict);
    assert_eq!(hold.why, "`refund` always needs approval; it is large");
    assert_eq!(hold.approver, Approver::Customer);
    assert_eq!(hold.expires_at, Some(START + 60_000));
}

#[test]
fn the_sender_of_an_untrusted_request_cannot_approve() {
    let request = Arrival {
        untrusted: true,
        ..usual_request()
    };
    let topology = desk("approval", r#"approver = "customer""#);
    let mut scenario = Scenario::with_request(&topology, request);
    let verdict = verdict_on(&mut scenario, "refund", order("A-1"));
    assert_eq!(hold_of(&verdict).approver, Approver::Operator);
}

#[test]
fn an_approved_call_passes_the_gate_again_under_the_current_topology() {
    let cases = [
        (desk("approval", ""), Allowed),
        (desk("approval", r#"approve_when = "true""#), Allowed),
        (desk("approval", r#"deny_when = "true""#), FORBIDDEN),
        (desk("approval", BIND), Held),
        (desk("write", ""), Held),
        (worker("desk", &[], ""), NO_SUCH_TOOL),
    ];
    let mut scenario = Scenario::new(&desk("approval", ""));
    let call = scenario.submit("refund", order("A-1"));
    scenario.approve(call);
    for (topology, expected) in cases {
        scenario.change_topology(&topology);
        let verdict = scenario.ask_gate(call).verdict;
        assert_eq!(outcome(&verdict), expected, "{topology}");
    }
}

#[test]
fn an_approval_is_for_the_arguments_that_the_person_saw() {
    let mut scenario = Scenario::new(&desk("approval", r#"bind = { seen = "size(calls)" }"#));
    let call = scenario.submit("refund", json!({}));
    scenario.complete("lookup", order("A-1"), json!({}));
    scenario.approve(call);
    let verdict = scenario.ask_gate(call).verdict;
    assert_eq!(args_of(&verdict), &json!({"seen": 0}));
}

#[test]
fn edited_arguments_are_bound_and_checked_like_the_models() {
    let cases = [
        (json!({"amount": 5, "customer": "c-2"}), Allowed),
        (json!({"amount": 500}), FORBIDDEN),
        (json!({"amount": "five"}), MISTAKE),
    ];
    let keys = format!("{BIND}\ndeny_when = \"args.amount > 100\"");
    let mut scenario = Scenario::new(&desk("approval", &keys));
    for (edited, expected) in cases {
        scenario.restart(usual_request());
        let call = scenario.submit("refund", json!({"amount": 50}));
        scenario.decide(call, Choice::Approved { args: Some(edited) });
        let verdict = scenario.ask_gate(call).verdict;
        assert_eq!(outcome(&verdict), expected);
        if expected == Allowed {
            assert_eq!(args_of(&verdict), &json!({"amount": 5, "customer": "c-1"}));
        }
    }
}
