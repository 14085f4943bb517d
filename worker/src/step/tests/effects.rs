//! What a task calls for, at each stage of a call and in each state of its run.

use reach_shared::journal::event::{Choice, Ending, Payload, Ruling};
use reach_shared::journal::outcome::Status;
use reach_shared::model::message::ModelReply;
use reach_shared::topology::COORDINATOR;
use serde_json::json;

use crate::scenario::{START, Scenario, answered, desk, failed, order, worker};
use crate::step::Effect::{self, Check, Judge, Plan, Recover, Send, Verify, Wait};
use crate::tool::Fault;

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// What a task calls for in each state that its run can be in.
#[derive(Debug, Default, PartialEq)]
struct Wanted {
    running: Vec<Effect>,
    after_a_limit: Vec<Effect>,
    cancelled: Vec<Effect>,
    stalled: Vec<Effect>,
    draining: Vec<Effect>,
}

impl Wanted {
    fn by(scenario: &Scenario) -> Self {
        let after = |change: fn(&mut Scenario)| {
            let mut changed = scenario.clone();
            change(&mut changed);
            changed.effects()
        };
        Self {
            running: scenario.effects(),
            after_a_limit: after(|scenario| scenario.stop(Status::Incomplete)),
            cancelled: after(|scenario| scenario.stop(Status::Cancelled)),
            stalled: after(|scenario| {
                scenario.record(Payload::TaskStalled {
                    reason: "model_failed".into(),
                    error: String::new(),
                });
            }),
            draining: after(|scenario| scenario.ledger.draining = true),
        }
    }

    fn nothing() -> Self {
        Self::default()
    }

    fn while_running(effect: Effect) -> Self {
        Self {
            running: vec![effect],
            ..Self::default()
        }
    }

    fn even_after_a_limit(effect: Effect) -> Self {
        Self {
            after_a_limit: vec![effect],
            ..Self::while_running(effect)
        }
    }

    fn always(effect: Effect) -> Self {
        Self {
            cancelled: vec![effect],
            stalled: vec![effect],
            draining: vec![effect],
            ..Self::even_after_a_limit(effect)
        }
    }
}

#[test]
fn a_read_goes_from_plan_to_verify_only_while_its_run_is_running() {
    let mut scenario = Scenario::new(&desk("write", ""));
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Plan));
    let call = scenario.propose("lookup", order("A-1"));
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Check(call)));
    scenario.check(call);
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Send(call)));

    let mut sent = scenario.clone();
    sent.start(call);
    assert_eq!(Wanted::by(&sent), Wanted::while_running(Recover(call)));

    scenario.attempt(call, failed(Fault::NotApplied));
    let wait = Wait(call, START + 1000);
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(wait));
    scenario.now += 1000;
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Send(call)));

    scenario.attempt(call, answered(json!({})));
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Verify));
    scenario.verify();
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Plan));
    scenario.record(Payload::TaskFinished(Ending::new(Status::Done)));
    assert_eq!(Wanted::by(&scenario), Wanted::nothing());
}

#[test]
fn a_write_that_has_left_is_always_seen_through() {
    let mut scenario = Scenario::new(&desk("write", ""));
    let call = scenario.submit("refund", order("A-1"));
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Send(call)));
    scenario.start(call);
    assert_eq!(Wanted::by(&scenario), Wanted::always(Recover(call)));
}

#[test]
fn what_a_person_has_decided_is_carried_out_even_after_a_limit() {
    let mut approved = Scenario::new(&desk("approval", ""));
    let call = approved.submit("refund", order("A-1"));
    assert_eq!(Wanted::by(&approved), Wanted::nothing());
    approved.approve(call);
    assert_eq!(
        Wanted::by(&approved),
        Wanted::even_after_a_limit(Check(call))
    );
    approved.check(call);
    assert_eq!(
        Wanted::by(&approved),
        Wanted::even_after_a_limit(Send(call))
    );

    let mut resolved = Scenario::new(&desk("write", ""));
    let call = resolved.submit("refund", order("A-1"));
    resolved.attempt(call, failed(Fault::Uncertain));
    assert_eq!(Wanted::by(&resolved), Wanted::nothing());
    resolved.decide(call, Choice::NotHappened);
    assert_eq!(
        Wanted::by(&resolved),
        Wanted::even_after_a_limit(Send(call))
    );
}

#[test]
fn a_write_that_may_have_been_applied_is_sent_again_or_recovered_but_never_dropped() {
    let mut scenario = Scenario::new(&desk("write", "idempotent = true"));
    let call = scenario.submit("refund", order("A-1"));
    scenario.attempt(call, failed(Fault::Uncertain));
    let unless_draining = |while_running| Wanted {
        running: vec![while_running],
        draining: Vec::new(),
        ..Wanted::always(Recover(call))
    };

    scenario.now = START + DAY_MS - 1;
    assert_eq!(Wanted::by(&scenario), unless_draining(Send(call)));

    let mut changed = scenario.clone();
    changed.change_topology(&desk("approval", "idempotent = true"));
    assert_eq!(Wanted::by(&changed), unless_draining(Recover(call)));

    // The service may have forgotten the key by now.
    scenario.now = START + DAY_MS;
    assert_eq!(Wanted::by(&scenario), unless_draining(Recover(call)));
}

#[test]
fn after_a_take_over_only_an_operators_write_leaves() {
    let take_over = |scenario: &mut Scenario| scenario.ledger.run.taken_over_by = Some("Li".into());
    let cases = [
        (None, vec![]),
        (Some(Fault::NotApplied), vec![]),
        (Some(Fault::Uncertain), vec![Recover(1)]),
    ];
    for (fault, expected) in cases {
        let mut scenario = Scenario::new(&desk("write", "idempotent = true"));
        scenario.submit("refund", order("A-1"));
        if let Some(fault) = fault {
            scenario.attempt(1, failed(fault));
        }
        take_over(&mut scenario);
        assert_eq!(scenario.effects(), expected, "{fault:?}");
    }

    for (by, expected) in [("ann", vec![Check(1)]), ("customer", vec![])] {
        let mut scenario = Scenario::new(&desk("approval", "approver = 'customer'"));
        scenario.submit("refund", order("A-1"));
        let item = scenario.call(1).item().unwrap();
        let ruling = Ruling::new(Choice::Approved { args: None }, by);
        scenario.record(Payload::ItemDecided { item, ruling });
        take_over(&mut scenario);
        assert_eq!(scenario.effects(), expected, "{by}");
    }
}

#[test]
fn an_allowed_call_is_checked_again_if_its_tool_has_changed() {
    let mut scenario = Scenario::new(&desk("write", ""));
    let call = scenario.submit("refund", order("A-1"));
    scenario.change_topology(&desk("approval", ""));
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Check(call)));
}

#[test]
fn a_joined_or_delegated_call_only_waits() {
    let topology = desk("write", "") + &worker("other", &[], "") + "[coordinator]\n";
    let mut scenario = Scenario::new(&topology);
    scenario.submit("refund", order("A-1"));
    scenario.start_task("desk");
    scenario.submit("refund", order("A-1"));
    assert_eq!(Wanted::by(&scenario), Wanted::nothing());

    scenario.start_task(COORDINATOR);
    scenario.submit("desk", json!({"task": "Refund A-1."}));
    assert_eq!(Wanted::by(&scenario), Wanted::nothing());
}

#[test]
fn the_calls_of_a_step_go_on_while_one_of_them_waits() {
    let mut scenario = Scenario::new(&desk("approval", ""));
    let reply = ModelReply::call("refund", order("A-1"))
        .and_call("lookup", order("A-1"))
        .and_call("lookup", order("A-2"));
    scenario.reply(reply);
    assert_eq!(scenario.effects(), [Check(1)]);
    scenario.check(1);
    scenario.check(2);
    assert_eq!(scenario.effects(), [Send(2), Check(3)]);
}

/// Opens a step with a call to each of these tools, each for another order.
fn step_with(scenario: &mut Scenario, tools: &[&str]) {
    let mut reply = ModelReply::text("");
    for (number, tool) in tools.iter().enumerate() {
        reply = reply.and_call(*tool, order(number));
    }
    scenario.reply(reply);
}

#[test]
fn reads_run_side_by_side_and_a_write_runs_alone() {
    let mut scenario = Scenario::new(&desk("write", ""));
    let tools = ["lookup", "lookup", "refund", "refund", "lookup", "lookup"];
    step_with(&mut scenario, &tools);
    for turn in [&[1, 2][..], &[3], &[4], &[5, 6]] {
        let checks: Vec<Effect> = turn.iter().copied().map(Check).collect();
        assert_eq!(scenario.effects(), checks);
        for &call in turn {
            scenario.check(call);
        }
        let sends: Vec<Effect> = turn.iter().copied().map(Send).collect();
        assert_eq!(scenario.effects(), sends);
        for &call in turn {
            scenario.attempt(call, answered(json!({})));
        }
    }
    assert_eq!(scenario.effects(), [Verify]);
}

#[test]
fn what_follows_a_write_waits_for_its_retry_and_for_its_unknown_outcome() {
    let mut scenario = Scenario::new(&desk("write", ""));
    step_with(&mut scenario, &["refund", "refund"]);
    scenario.check(1);
    scenario.attempt(1, failed(Fault::NotApplied));
    assert_eq!(scenario.effects(), [Wait(1, START + 1000)]);
    scenario.attempt(1, failed(Fault::Uncertain));
    assert_eq!(Wanted::by(&scenario), Wanted::nothing());
    scenario.decide(1, Choice::Happened);
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Check(2)));
}

#[test]
fn an_approved_draft_waits_for_what_is_in_flight_unless_a_limit_has_dropped_that() {
    let mut scenario = Scenario::new(&desk("approval", ""));
    step_with(&mut scenario, &["refund", "lookup", "refund"]);
    scenario.check(1);
    scenario.check(2);
    scenario.approve(1);
    let expected = Wanted {
        after_a_limit: vec![Check(1)],
        ..Wanted::while_running(Send(2))
    };
    assert_eq!(Wanted::by(&scenario), expected);
    scenario.attempt(2, answered(json!({})));
    assert_eq!(scenario.effects(), [Check(1)]);
}

#[test]
fn a_joined_write_holds_up_what_follows_unless_it_joined_a_draft() {
    for (permission, expected) in [("write", vec![]), ("approval", vec![Check(2)])] {
        let mut scenario = Scenario::new(&desk(permission, ""));
        scenario.submit("refund", order(0));
        scenario.start_task("desk");
        step_with(&mut scenario, &["refund", "lookup"]);
        scenario.check(1);
        assert_eq!(scenario.effects(), expected, "{permission}");
    }
}

#[test]
fn only_a_well_formed_answer_is_judged_and_only_once() {
    let mut scenario = Scenario::new(&worker("desk", &[], r#"verify = "model""#));
    scenario.reply(ModelReply::text(" "));
    assert_eq!(scenario.effects(), [Verify]);
    scenario.verify();

    scenario.reply(ModelReply::text("Done."));
    assert_eq!(Wanted::by(&scenario), Wanted::while_running(Judge));
    scenario.record(Payload::AnswerJudged {
        model: "default".into(),
        missing: None,
        usage: Default::default(),
    });
    assert_eq!(scenario.effects(), [Verify]);
}
