//! What each event does to a call.

use std::sync::Arc;

use serde_json::{Value, json};

use super::support::*;
use crate::journal::event::{CallResult, Choice, Failure, Ground, Payload};
use crate::journal::outcome::Status;
use crate::journal::state::CallStage;
use crate::model::message::{ModelReply, ToolCall};

fn failed(failure: Failure, cause: &str) -> CallStage {
    CallStage::Settled(Arc::new(CallResult::failed(failure, cause)))
}

fn ok(value: Value) -> CallStage {
    CallStage::Settled(Arc::new(CallResult::ok(value)))
}

#[track_caller]
fn assert_stages(cases: Vec<(Vec<Payload>, CallStage)>) {
    for (events, stage) in cases {
        let script = Script::with_call(events.clone());
        assert_eq!(script.call().stage, stage, "after {events:?}");
    }
}

#[test]
fn the_gates_verdict_sets_the_stage() {
    let draft = CallStage::Held {
        item: FIRST,
        at: time_of(FIRST),
        hold: hold(),
    };
    let task = "Refund A-1.".to_owned();
    assert_stages(vec![
        (vec![], CallStage::Proposed),
        (vec![allowed_write()], CallStage::Ready { not_before: 0 }),
        (vec![refused()], failed(Failure::Refused, "Not yours.")),
        (vec![held()], draft),
        (vec![joined()], CallStage::Joined),
        (vec![delegated()], CallStage::Delegated { task }),
    ]);
}

#[test]
fn an_attempt_ends_in_a_result_a_retry_or_an_unknown_outcome() {
    let reply = FIRST + 2;
    let backing_off = CallStage::Ready {
        not_before: time_of(reply) + 500,
    };
    let in_doubt = CallStage::Unknown {
        item: reply,
        at: time_of(reply),
        error: "timed out".into(),
    };
    let attempt = |reply| vec![allowed_write(), sent(), reply];
    assert_stages(vec![
        (vec![allowed_write(), sent()], CallStage::Sent),
        (attempt(succeeded()), ok(json!("refunded"))),
        (attempt(retried(false)), backing_off),
        (attempt(unknown()), in_doubt),
    ]);
}

#[test]
fn a_decision_moves_the_call_that_waits_for_it() {
    let draft = |choice| vec![held(), decided(FIRST, choice)];
    let doubt = |choice| {
        vec![
            allowed_write(),
            sent(),
            unknown(),
            decided(FIRST + 2, choice),
        ]
    };
    let declined = |cause| failed(Failure::Declined, cause);
    let rejected = Choice::Rejected {
        reason: "Too much.".into(),
    };
    let confirmed = "A person confirmed that this call took effect. Its reply was lost.";
    assert_stages(vec![
        (draft(Choice::Approved { args: None }), CallStage::Approved),
        (
            draft(rejected),
            declined("A person rejected this call: Too much."),
        ),
        (
            draft(Choice::Expired),
            declined("The approval expired before anyone confirmed this call."),
        ),
        (
            draft(Choice::Withdrawn),
            declined("The customer withdrew this call."),
        ),
        (doubt(Choice::Happened), ok(json!({"confirmed": confirmed}))),
        (
            doubt(Choice::NotHappened),
            CallStage::Ready { not_before: 0 },
        ),
    ]);
}

#[test]
fn a_decision_on_another_item_leaves_a_draft_waiting() {
    let script = Script::with_call([held(), approved(FIRST + 1)]);
    assert_eq!(script.call().item(), Some(FIRST));
    assert_eq!(script.call().approved_by, None);
}

#[test]
fn a_task_that_ends_declines_only_its_calls_without_a_result() {
    let end = || task_finished(Status::Cancelled);
    let never_made = failed(
        Failure::Declined,
        "The run stopped before this call was made.",
    );
    let tried = failed(
        Failure::Declined,
        "This call was tried without a result, and the run stopped before it could be tried again.",
    );
    assert_stages(vec![
        (vec![end()], never_made.clone()),
        (vec![held(), end()], never_made),
        (vec![allowed_write(), sent(), retried(false), end()], tried),
        (
            vec![allowed_write(), sent(), succeeded(), end()],
            ok(json!("refunded")),
        ),
    ]);
}

#[test]
fn a_call_remembers_what_the_gate_made_of_it() {
    let after = |verdict| Script::with_call([verdict]).call().clone();
    assert_eq!(after(refused()).refused, Some(Ground::Policy));
    assert_eq!(*after(refused()).args(), json!({"order": "A-1"}));
    assert_eq!(*after(allowed_read()).args(), final_args());
    assert_eq!(after(held()).drafted_at, Some(time_of(FIRST)));
    assert_eq!(after(joined()).joined, Some(earlier_write()));
    assert!(after(delegated()).delegated);

    assert!(after(allowed_write()).is_write());
    assert!(!after(allowed_read()).is_write());
    assert!(!after(joined()).is_write());
}

#[test]
fn attempts_are_counted_and_timed() {
    let script = Script::with_call([allowed_write(), sent(), retried(true), sent(), succeeded()]);
    let call = script.call();
    assert_eq!(call.attempts, 2);
    assert_eq!(call.first_sent_at, Some(time_of(FIRST + 1)));
    assert_eq!(call.last_sent_at, time_of(FIRST + 3));
    assert_eq!(call.settled_at, Some(time_of(FIRST + 4)));
    assert_eq!(call.duration_ms, 7);
    assert_eq!(call.round.attempts, 2);
    assert_eq!(call.round.began_at, call.first_sent_at);
    assert!(call.round.uncertain);
}

#[test]
fn a_write_that_did_not_happen_starts_a_new_round() {
    let mut script = Script::with_call([allowed_write(), sent(), retried(true), sent(), unknown()]);
    script.of_task(1, decided(script.run.seq, Choice::NotHappened));
    script.of_task(1, sent());

    let call = script.call();
    assert_eq!(call.attempts, 3);
    assert_eq!(call.decided_by.as_deref(), Some("ann"));
    assert_eq!(call.round.number, 1);
    assert_eq!(call.round.attempts, 1);
    assert_eq!(call.round.began_at, Some(script.now));
    assert!(!call.round.uncertain);
}

#[test]
fn a_draft_that_is_held_again_loses_its_approval_and_keeps_its_edit() {
    let edit = json!({"order": "A-2"});
    let args = Some(edit.clone());
    let mut script = Script::with_call([held(), decided(FIRST, Choice::Approved { args })]);
    assert_eq!(script.call().approved_by.as_deref(), Some("ann"));

    script.of_task(1, held());
    assert_eq!(script.call().approved_by, None);

    script.of_task(1, approved(script.run.seq));
    assert_eq!(script.call().edited.as_deref(), Some(&edit));
    assert_eq!(script.call().before_edit(), Some(&json!({"order": "A-1"})));
}

#[test]
fn arguments_must_be_a_json_object_of_bounded_depth() {
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(70), "]".repeat(70));
    let cases = [
        (r#"{"a": 1}"#, Ok(json!({"a": 1}))),
        (" ", Ok(json!({}))),
        ("[1]", Err("they are not an object")),
        ("{", Err("EOF while parsing an object at line 1 column 1")),
        (deep.as_str(), Err("they nest deeper than 64 levels")),
    ];
    for (text, expected) in cases {
        let mut reply = ModelReply::default();
        reply.calls.push(ToolCall::new("", "look", text));
        let mut script = Script::working();
        script.of_task(1, replied(reply));

        let expected = expected.map(Arc::new).map_err(str::to_owned);
        assert_eq!(script.call().proposed, expected, "{text}");
    }
}
