//! What events do to a run as a whole: its status, time, context, taint and open items.

use serde_json::{Value, json};

use super::support::*;
use crate::id::TaskId;
use crate::journal::event::{
    Arrival, CallResult, Choice, Ending, Inherited, Node, Payload, Recall,
};
use crate::journal::outcome::{ItemKind, Status};
use crate::topology::Untrusted;

#[test]
fn the_status_follows_starts_and_settlements() {
    let waiting = || settled(Status::Waiting);
    let cases = [
        (vec![], Status::Queued),
        (vec![run_started()], Status::Running),
        (
            vec![run_started(), stopping(Status::Cancelled)],
            Status::Running,
        ),
        (vec![run_started(), waiting()], Status::Waiting),
        (
            vec![run_started(), waiting(), run_started()],
            Status::Running,
        ),
        (vec![run_started(), settled(Status::Done)], Status::Done),
    ];
    for (events, status) in cases {
        let mut script = Script::accepted(Arrival::default());
        for payload in events.clone() {
            script.of_run(payload);
        }
        assert_eq!(script.run.status(), status, "after {events:?}");
    }
}

#[test]
fn a_take_over_lasts_until_the_conversation_is_handed_back() {
    let mut script = Script::working();
    let by = Some("ann".to_owned());
    script.of_run(Payload::TakenOver { by: by.clone() });
    assert_eq!(script.run.taken_over_by, by);
    script.of_run(Payload::TakenOver { by: None });
    assert_eq!(script.run.taken_over_by, None);
}

#[test]
fn only_a_first_outcome_that_nobody_decided_is_in_time_for_the_caller() {
    let mut script = Script::working();
    script.of_run(settled(Status::Waiting));
    assert!(!script.run.is_late());
    script.of_run(run_started());
    script.of_run(settled(Status::Done));
    assert!(script.run.is_late());

    assert!(Script::with_call([held(), approved(FIRST)]).run.is_late());

    let unasked = Arrival {
        reply: Some(("It is on its way.".into(), "ann".into())),
        ..Arrival::default()
    };
    assert!(Script::accepted(unasked).run.is_late());
}

#[test]
fn time_spent_queued_waiting_or_dead_is_not_active() {
    const HOUR: i64 = 3_600_000;
    let mut script = Script::accepted(Arrival::default());
    script.now += HOUR;
    script.of_run(run_started());
    assert_eq!(script.run.active_ms, 0);

    script.of_run(settled(Status::Waiting));
    script.now += HOUR;
    script.of_run(Payload::TakenOver { by: None });
    script.of_run(run_started());
    assert_eq!(script.run.active_ms, TICK);

    // The process dies here, so no settlement comes before the next start.
    script.now += HOUR;
    script.of_run(run_started());
    script.of_run(settled(Status::Done));
    assert_eq!(script.run.active_ms, 2 * TICK);
}

#[test]
fn a_clock_that_is_set_back_takes_no_active_time_away() {
    let mut script = Script::working();
    let before = script.run.active_ms;
    script.now -= 1_000;
    script.of_task(1, proposed("look"));
    script.of_task(1, task_finished(Status::Done));
    assert_eq!(script.run.active_ms, before + TICK);
    assert_eq!(script.task(1).active_ms, before..before + TICK);
}

fn sets(context: Value) -> Payload {
    finished(CallResult {
        sets: object(context),
        ..CallResult::default()
    })
}

#[test]
fn context_is_set_once_and_the_hosts_wins() {
    let mut script = Script::working_on(Arrival {
        context: object(json!({"shop": "host"})),
        ..Arrival::default()
    });
    let inherited = Inherited {
        tainted: false,
        sets: object(json!({"tier": "inherited"})),
        ..Inherited::default()
    };
    script.of_run(Payload::RunStarted { inherited });
    script.of_task(
        1,
        sets(json!({"shop": "tool", "tier": "tool", "customer": "first"})),
    );
    script.of_task(1, sets(json!({"customer": "second"})));

    let expected = json!({"shop": "host", "tier": "inherited", "customer": "first"});
    assert_eq!(script.run.context(), object(expected));
}

#[test]
fn untrusted_text_from_any_source_taints_the_run() {
    let result = |untrusted| {
        finished(CallResult {
            untrusted,
            ..CallResult::default()
        })
    };
    let memory = Recall {
        tainted: true,
        ..Recall::default()
    };
    let inherited = Inherited {
        tainted: true,
        ..Inherited::default()
    };
    let cases = [
        (result(Untrusted::Whole(false)), false),
        (result(Untrusted::Whole(true)), true),
        (result(Untrusted::Fields(vec!["note".into()])), true),
        (Payload::Recalled(Recall::default()), false),
        (Payload::Recalled(memory), true),
        (Payload::RunStarted { inherited }, true),
    ];
    for (payload, tainted) in cases {
        let script = Script::with_call([payload.clone()]);
        assert_eq!(script.run.gathered.tainted, tainted, "{payload:?}");
    }

    let untrusted = Arrival {
        untrusted: true,
        ..Arrival::default()
    };
    assert!(Script::working_on(untrusted).run.gathered.tainted);
}

#[test]
fn calls_are_listed_in_the_order_in_which_they_were_proposed() {
    let mut script = Script::working();
    let other = script.add_task(node("billing"));
    script.of_task(other, proposed("first"));
    script.of_task(1, proposed("second"));
    script.of_task(other, proposed("third"));

    let tools: Vec<_> = script.run.calls().map(|(_, call)| &call.tool).collect();
    assert_eq!(tools, ["first", "second", "third"]);
}

#[test]
fn an_item_is_open_until_it_is_decided_and_a_cancel_closes_all_but_unknown_outcomes() {
    let escalated = || task_finished(Status::Escalated);
    let cancel = || stopping(Status::Cancelled);
    let in_doubt = |then: Option<Payload>| {
        let mut events = vec![allowed_write(), sent(), unknown()];
        events.extend(then);
        events
    };
    let approval = Some((FIRST, ItemKind::Approval));
    let unknown_outcome = Some((FIRST + 2, ItemKind::UnknownOutcome));
    let cases = [
        (vec![allowed_write(), sent()], None),
        (vec![held()], approval),
        (vec![held(), approved(FIRST)], None),
        (vec![held(), stopping(Status::Incomplete)], approval),
        (vec![held(), cancel()], None),
        (in_doubt(None), unknown_outcome),
        (in_doubt(Some(cancel())), unknown_outcome),
        (in_doubt(Some(decided(FIRST + 2, Choice::Happened))), None),
        (vec![escalated()], Some((FIRST, ItemKind::Escalation))),
        (vec![escalated(), cancel()], None),
    ];
    for (events, expected) in cases {
        let script = Script::with_call(events.clone());
        let items = script.run.open_items();
        let open: Vec<_> = items.iter().map(|item| (item.seq, item.kind)).collect();
        assert_eq!(open, expected.as_slice(), "after {events:?}");
    }
}

#[test]
fn items_are_listed_oldest_first_and_name_their_task() {
    let mut script = Script::with_call([]);
    let other = script.add_task(node("billing"));
    script.of_task(other, task_finished(Status::Escalated));
    script.of_task(1, held());

    let items = script.run.open_items();
    let kinds: Vec<_> = items.iter().map(|item| item.kind).collect();
    assert_eq!(kinds, [ItemKind::Escalation, ItemKind::Approval]);
    assert_eq!(script.run.task_of_item(items[0].seq), Some(other));
    assert_eq!(script.run.task_of_item(1), None);
}

fn delegate(script: &mut Script, worker: &str) -> TaskId {
    script.add_task(Node {
        parent: Some((1, 1)),
        ..node(worker)
    })
}

#[test]
fn only_a_later_plain_success_of_the_same_worker_makes_up_for_a_task() {
    let done = || Ending::new(Status::Done);
    let cases = [
        ("billing", done(), true),
        ("shipping", done(), false),
        ("billing", done().because("declined"), false),
        ("billing", Ending::new(Status::Failed), false),
    ];
    for (worker, ending, made_up_for) in cases {
        let mut script = Script::working();
        let first = delegate(&mut script, "billing");
        script.of_task(first, task_finished(Status::Escalated));
        let second = delegate(&mut script, worker);
        script.of_task(second, Payload::TaskFinished(ending));

        assert_eq!(script.run.made_up_for(script.task(first)), made_up_for);
        assert_eq!(script.run.open_items().is_empty(), made_up_for);
    }
}

#[test]
fn a_task_that_was_planned_before_another_ended_does_not_make_up_for_it() {
    let mut script = Script::working();
    let first = delegate(&mut script, "billing");
    let second = delegate(&mut script, "billing");
    script.of_task(first, task_finished(Status::Escalated));
    script.of_task(second, task_finished(Status::Done));
    assert!(!script.run.made_up_for(script.task(first)));
}
