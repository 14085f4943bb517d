//! What callers see of a run: its actions, inbox items, task tree and audit.

use serde_json::json;

use super::support::*;
use crate::journal::event::{CallResult, Choice, Ending, Failure, Payload};
use crate::journal::outcome::{Action, Status, WriteStatus};
use crate::model::message::ModelReply;
use crate::time;
use crate::topology::Approver;

fn rejected_by_the_tool() -> Payload {
    finished(CallResult::failed(Failure::Rejected, "No such order."))
}

#[test]
fn only_a_write_of_its_own_that_succeeded_is_an_action() {
    let refund = Action {
        worker: "desk".into(),
        tool: "refund".into(),
        args: final_args(),
        result: json!("refunded"),
    };
    let cases = [
        (vec![allowed_write(), sent(), succeeded()], vec![refund]),
        (vec![allowed_write(), sent()], vec![]),
        (
            vec![allowed_write(), sent(), rejected_by_the_tool()],
            vec![],
        ),
        (vec![allowed_read(), sent(), succeeded()], vec![]),
        (vec![joined(), succeeded()], vec![]),
    ];
    for (events, actions) in cases {
        let outcome = Script::with_call(events.clone()).run.outcome();
        assert_eq!(outcome.actions, actions, "after {events:?}");
    }
}

#[test]
fn the_audit_says_what_became_of_each_write_that_was_sent_or_drafted() {
    let attempt = |reply| vec![allowed_write(), sent(), reply];
    let cases = [
        (vec![refused()], None),
        (vec![allowed_write()], None),
        (vec![allowed_read(), sent(), succeeded()], None),
        (vec![joined(), succeeded()], None),
        (vec![held()], Some(WriteStatus::Pending)),
        (
            vec![held(), decided(FIRST, Choice::Expired)],
            Some(WriteStatus::NotSent),
        ),
        (vec![allowed_write(), sent()], Some(WriteStatus::Unknown)),
        (attempt(retried(false)), Some(WriteStatus::Pending)),
        (attempt(retried(true)), Some(WriteStatus::Unknown)),
        (attempt(unknown()), Some(WriteStatus::Unknown)),
        (attempt(rejected_by_the_tool()), Some(WriteStatus::Failed)),
        (attempt(succeeded()), Some(WriteStatus::Applied)),
    ];
    for (events, expected) in cases {
        let audit = Script::with_call(events.clone()).run.audit();
        let statuses: Vec<_> = audit.iter().map(|entry| entry.status).collect();
        assert_eq!(statuses, expected.as_slice(), "after {events:?}");
    }
}

#[test]
fn an_audit_entry_has_the_models_reasons_and_the_approvers_edit() {
    let mut reply = ModelReply::call("refund", json!({"order": "A-9"}));
    reply.reasoning = "It arrived broken.".into();
    let args = Some(json!({"order": "A-1"}));
    let mut script = Script::working();
    script.all_of_task(
        1,
        [
            replied(reply),
            held(),
            decided(FIRST, Choice::Approved { args }),
        ],
    );
    script.all_of_task(1, [allowed_write(), sent(), succeeded()]);

    let entry = &script.run.audit()[0];
    assert_eq!(entry.at, time::to_system(time_of(FIRST + 3)));
    assert_eq!(entry.reasoning, "It arrived broken.");
    assert_eq!(entry.args, final_args());
    assert_eq!(entry.proposed_args, Some(json!({"order": "A-9"})));
    assert_eq!(entry.approved_by.as_deref(), Some("ann"));
    assert_eq!(entry.decided_by, None);
}

#[test]
fn a_drafts_item_has_the_terms_of_its_hold() {
    let item = &Script::with_call([held()]).run.outcome().pending[0];
    assert_eq!(item.id, format!("run_1-{FIRST}"));
    assert_eq!(item.why, "It is a large sum.");
    assert_eq!(item.approver, Approver::Customer);
    assert_eq!(item.args, Some(final_args()));
    assert_eq!(item.opened_at, time::to_system(time_of(FIRST)));
    assert_eq!(item.expires_at, Some(time::to_system(EXPIRY)));
    assert!(item.tried.is_empty());
}

#[test]
fn an_escalations_item_shows_the_last_call_and_the_start_of_its_result() {
    let long_result = finished(CallResult::ok("x".repeat(400)));
    let ending = Ending::fault(Status::Escalated, "handed_over", "I cannot tell.");
    let script = Script::with_call([
        allowed_read(),
        sent(),
        long_result,
        Payload::TaskFinished(ending),
    ]);

    let item = &script.run.outcome().pending[0];
    assert_eq!(item.why, "I cannot tell.");
    assert_eq!(item.approver, Approver::Operator);
    assert_eq!(item.tool.as_deref(), Some("refund"));
    assert_eq!(item.opened_at, time::to_system(script.now));
    assert_eq!(item.tried[0].excerpt, Some("x".repeat(300)));
}

#[test]
fn the_tree_says_where_each_task_stands() {
    let started = || Payload::TaskStarted {};
    let cases = [
        (vec![], Status::Queued),
        (vec![started()], Status::Running),
        (vec![started(), proposed("refund"), held()], Status::Waiting),
        (vec![started(), settled(Status::Waiting)], Status::Waiting),
        (vec![started(), stalled()], Status::Failed),
        (vec![started(), task_finished(Status::Done)], Status::Done),
    ];
    for (events, status) in cases {
        let mut script = Script::working();
        let task = script.add_task(node("billing"));
        script.all_of_task(task, events.clone());
        assert_eq!(script.run.tree()[1].status, status, "after {events:?}");
    }
}

#[test]
fn the_tree_does_not_list_a_delegation_among_the_calls() {
    assert!(
        Script::with_call([delegated()]).run.tree()[0]
            .calls
            .is_empty()
    );
    assert_eq!(Script::with_call([refused()]).run.tree()[0].calls.len(), 1);
}
