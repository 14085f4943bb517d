//! Identical writes and `once` keys.

use reach_shared::id::{CallId, CallRef};
use reach_shared::journal::event::{Choice, Verdict};
use reach_shared::json;
use reach_shared::model::message::ModelReply;
use serde_json::{Value, json};

use super::verdicts::Outcome::{Allowed, Held, Joined};
use super::verdicts::{FORBIDDEN, outcome, verdict_on};
use crate::gate::OnceKey;
use crate::scenario::{Scenario, answered, desk, failed, order, request, usual_request};
use crate::tool::Fault;

const ONCE: &str = r#"once = { key = "args.order_id", within = "1h" }"#;

/// How far a write has come. Every stage from `Approved` on is reached through an approval.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Progress {
    Drafted,
    Declined,
    Approved,
    Ready,
    Sent,
    Unknown,
    Succeeded,
    Failed,
}

/// Takes a held call to this stage.
fn advance(scenario: &mut Scenario, call: CallId, progress: Progress) {
    match progress {
        Progress::Drafted => return,
        Progress::Declined => return scenario.decide(call, Choice::Withdrawn),
        Progress::Approved => return scenario.approve(call),
        _ => {}
    }
    scenario.approve(call);
    scenario.check(call);
    let attempt = match progress {
        Progress::Sent => return scenario.start(call),
        Progress::Unknown => failed(Fault::Uncertain),
        Progress::Succeeded => answered(json!({})),
        Progress::Failed => failed(Fault::Rejected),
        _ => return,
    };
    scenario.attempt(call, attempt);
}

#[test]
fn a_write_joins_an_identical_one_that_is_open_or_has_succeeded_in_its_run() {
    // The outcomes are those of a second call in the same run, and of one in the next turn.
    let cases = [
        (Progress::Drafted, Joined, Joined),
        (Progress::Approved, Joined, Joined),
        (Progress::Ready, Joined, Joined),
        (Progress::Sent, Joined, Joined),
        (Progress::Unknown, Joined, Joined),
        (Progress::Succeeded, Joined, Held),
        (Progress::Declined, Held, Held),
        (Progress::Failed, Held, Held),
    ];
    let mut scenario = Scenario::new(&desk("approval", ""));
    for (progress, in_same_run, in_next_turn) in cases {
        scenario.restart(usual_request());
        let first = scenario.submit("refund", order("A-1"));
        advance(&mut scenario, first, progress);

        scenario.start_task("desk");
        let verdict = verdict_on(&mut scenario, "refund", order("A-1"));
        assert_eq!(outcome(&verdict), in_same_run, "{progress:?}");
        scenario.next_turn(usual_request());
        let verdict = verdict_on(&mut scenario, "refund", order("A-1"));
        assert_eq!(outcome(&verdict), in_next_turn, "{progress:?}");
    }
}

#[test]
fn writes_are_identical_if_all_their_arguments_are_with_ids_compared_as_text() {
    let cases = [
        (json!({"order_id": 42, "amount": 5}), Joined),
        (json!({"amount": 5.0, "order_id": 42}), Joined),
        (json!({"order_id": "42", "amount": 5}), Joined),
        (json!({"order_id": "042", "amount": 5}), Allowed),
        (json!({"order_id": 42, "amount": 30}), Allowed),
        (json!({"order_id": 42}), Allowed),
    ];
    let mut scenario = Scenario::new(&desk("write", ""));
    scenario.complete("refund", json!({"order_id": 42, "amount": 5}), json!({}));
    for (args, expected) in cases {
        let verdict = verdict_on(&mut scenario, "refund", args.clone());
        assert_eq!(outcome(&verdict), expected, "{args}");
    }
}

#[test]
fn writes_that_differ_in_a_bound_argument_are_not_identical() {
    let topology = desk("approval", r#"bind = { customer = "context.customer_id" }"#);
    let mut scenario = Scenario::new(&topology);
    scenario.submit("refund", order("A-1"));
    scenario.next_turn(request("Again.", json!({"customer_id": "c-2"})));
    let verdict = verdict_on(&mut scenario, "refund", order("A-1"));
    assert_eq!(outcome(&verdict), Held);
}

#[test]
fn a_write_joins_an_identical_one_of_its_reply_even_if_that_has_failed() {
    let mut scenario = Scenario::new(&desk("write", ""));
    scenario.reply(ModelReply::call("refund", order("A-1")).and_call("refund", order("A-1")));
    scenario.check(1);
    scenario.attempt(1, failed(Fault::Rejected));
    assert_eq!(outcome(&scenario.check(2).verdict), Joined);
}

#[test]
fn reads_and_repeatable_writes_are_never_joined() {
    let mut scenario = Scenario::new(&desk("write", "repeatable = true"));
    for name in ["lookup", "refund"] {
        scenario.complete(name, order("A-1"), json!({}));
        let verdict = verdict_on(&mut scenario, name, order("A-1"));
        assert_eq!(outcome(&verdict), Allowed, "{name}");
    }
}

#[test]
fn a_joined_write_names_the_first_and_asks_for_no_once_key() {
    let mut scenario = Scenario::new(&desk("write", ONCE));
    let call = scenario.submit("refund", order("A-1"));
    let expected = CallRef {
        run: scenario.ledger.run.id.clone(),
        task: scenario.task_id,
        call,
    };
    scenario.submit("refund", order("A-1"));

    let third = scenario.propose("refund", order("A-1"));
    let gated = scenario.ask_gate(third);
    assert!(matches!(gated.verdict, Verdict::Joined { first, .. } if first == expected));
    assert_eq!(gated.once, None);
}

fn once_key(scenario: &mut Scenario, args: Value) -> OnceKey {
    let call = scenario.propose("refund", args);
    scenario.ask_gate(call).once.unwrap()
}

#[test]
fn a_once_key_counts_ids_as_text_and_also_gives_the_digest_of_older_stores() {
    let mut scenario = Scenario::new(&desk("write", ONCE));
    let of_text = json::digest(&json!(["refund", "42"]));
    for id in [json!(42), json!("42")] {
        let expected = OnceKey {
            key: of_text.clone(),
            key_as_given: json::digest(&json!(["refund", id])),
            within_ms: 3_600_000,
        };
        assert_eq!(once_key(&mut scenario, order(id)), expected);
    }
    assert_ne!(once_key(&mut scenario, order("042")).key, of_text);
}

#[test]
fn a_write_whose_once_key_cannot_be_evaluated_is_refused() {
    let mut scenario = Scenario::new(&desk("write", ONCE));
    let verdict = verdict_on(&mut scenario, "refund", json!({}));
    assert_eq!(outcome(&verdict), FORBIDDEN);
}
