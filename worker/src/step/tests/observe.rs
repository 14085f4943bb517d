//! What follows from an attempt at a call, and from one whose reply was lost.

use std::time::Duration;

use reach_shared::journal::event::{CallResult, Failure, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::topology::Untrusted;
use serde_json::{Value, json};

use self::Next::{Failed, Retried, RetriedInDoubt, Succeeded, Unknown};
use crate::scenario::{DURATION_MS, Scenario, answered, desk, failed, order, request};
use crate::tool::{Attempt, Fault};

const IDEMPOTENT: &str = "idempotent = true";
const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// An event about a call, as a table states it.
#[derive(Debug, PartialEq)]
enum Next {
    Succeeded,
    Failed(Failure),
    Retried,
    /// It is sent again, and may have been applied already.
    RetriedInDoubt,
    Unknown,
}

fn next(event: &Payload) -> Next {
    match event {
        Payload::CallFinished { result, .. } => result.failure.map_or(Succeeded, Failed),
        Payload::CallRetried { uncertain, .. } if *uncertain => RetriedInDoubt,
        Payload::CallRetried { .. } => Retried,
        Payload::CallUnknown { .. } => Unknown,
        other => panic!("not about a call: {other:?}"),
    }
}

fn http(status: u16, fault: Option<Fault>, body: Value) -> Attempt {
    Attempt {
        status: Some(status),
        fault,
        ..answered(body)
    }
}

/// Makes these attempts at one call to `refund`, and returns the event after the last.
fn after(scenario: &mut Scenario, attempts: impl IntoIterator<Item = Attempt>) -> Payload {
    let call = scenario.submit("refund", order("A-1"));
    let mut last = None;
    for attempt in attempts {
        last = Some(scenario.attempt(call, attempt));
    }
    last.unwrap()
}

fn result_of(event: Payload) -> CallResult {
    match event {
        Payload::CallFinished { result, .. } => CallResult::clone(&result),
        other => panic!("the call has not finished: {other:?}"),
    }
}

#[test]
fn a_fault_leads_to_a_retry_only_where_that_is_safe() {
    let cases = [
        ("read", "", Fault::NotApplied, Retried),
        ("read", "", Fault::Uncertain, Retried),
        ("read", "", Fault::Rejected, Failed(Failure::Rejected)),
        ("read", "", Fault::Broken, Failed(Failure::Broken)),
        ("write", "", Fault::NotApplied, Retried),
        ("write", "", Fault::Uncertain, Unknown),
        ("write", IDEMPOTENT, Fault::Uncertain, RetriedInDoubt),
        ("write", "", Fault::Rejected, Failed(Failure::Rejected)),
        ("write", "", Fault::Broken, Failed(Failure::Broken)),
    ];
    for (permission, keys, fault, expected) in cases {
        let mut scenario = Scenario::new(&desk(permission, keys));
        let event = after(&mut scenario, [failed(fault)]);
        assert_eq!(next(&event), expected, "{permission} {keys} {fault:?}");
    }
}

#[test]
fn retries_back_off_and_then_run_out() {
    let cases = [
        ("read", Fault::Uncertain, Failed(Failure::Broken)),
        ("write", Fault::NotApplied, Failed(Failure::Broken)),
        ("write", Fault::Uncertain, Unknown),
    ];
    for (permission, fault, in_the_end) in cases {
        let mut scenario = Scenario::new(&desk(permission, IDEMPOTENT));
        let call = scenario.submit("refund", order("A-1"));
        for expected in [1000, 2000, 4000] {
            let event = scenario.attempt(call, failed(fault));
            assert!(matches!(event, Payload::CallRetried { wait_ms, .. } if wait_ms == expected));
        }
        assert_eq!(next(&scenario.attempt(call, failed(fault))), in_the_end);
    }
}

#[test]
fn no_later_failure_proves_that_an_uncertain_write_was_not_applied() {
    let cases = [
        (answered(json!({})), Succeeded),
        (failed(Fault::NotApplied), RetriedInDoubt),
        (http(409, Some(Fault::Rejected), json!("")), RetriedInDoubt),
        (http(400, Some(Fault::Rejected), json!("")), Unknown),
        (failed(Fault::Broken), Unknown),
    ];
    let scenario = Scenario::new(&desk("write", IDEMPOTENT));
    for (second, expected) in cases {
        let event = after(&mut scenario.clone(), [failed(Fault::Uncertain), second]);
        assert_eq!(next(&event), expected);
    }
}

#[test]
fn the_model_gets_the_status_and_body_of_a_rejection() {
    let mut scenario = Scenario::new(&desk("write", IDEMPOTENT));
    let event = after(
        &mut scenario,
        [http(409, Some(Fault::Rejected), json!("No."))],
    );
    let value = json!({"status": 409, "body": "No."});
    let expected = Payload::CallFinished {
        call: 1,
        result: CallResult::failed(Failure::Rejected, value).into(),
        duration_ms: DURATION_MS,
    };
    assert_eq!(event, expected);
}

#[test]
fn an_approved_write_does_not_wait_for_as_long_as_a_whole_deadline() {
    let mut scenario = Scenario::new(&desk("approval", ""));
    let call = scenario.submit("refund", order("A-1"));
    scenario.approve(call);
    scenario.check(call);
    for (seconds, expected) in [(599, Retried), (600, Failed(Failure::Broken))] {
        let busy = Attempt {
            retry_after: Some(Duration::from_secs(seconds)),
            ..failed(Fault::NotApplied)
        };
        assert_eq!(next(&scenario.attempt(call, busy)), expected);
    }
}

#[test]
fn ok_when_and_retry_when_overrule_the_status() {
    let rules = r#"
        ok_when = "result.code == 'ok'"
        retry_when = "result.code == 'busy'"
    "#;
    let code = |code: &str| json!({"code": code});
    let rejected = Some(Fault::Rejected);
    let uncertain = Some(Fault::Uncertain);
    let cases = [
        ("write", http(200, None, code("ok")), Succeeded),
        ("write", http(400, rejected, code("ok")), Succeeded),
        (
            "write",
            http(200, None, code("no")),
            Failed(Failure::Rejected),
        ),
        ("write", http(200, None, code("busy")), Retried),
        ("write", http(500, uncertain, code("busy")), Retried),
        ("write", http(500, uncertain, code("no")), Unknown),
        // The rules cannot be evaluated on these.
        ("write", http(200, None, json!({})), Unknown),
        (
            "read",
            http(200, None, json!({})),
            Failed(Failure::Rejected),
        ),
        (
            "write",
            http(400, rejected, json!({})),
            Failed(Failure::Rejected),
        ),
    ];
    for (permission, attempt, expected) in cases {
        let case = format!("{permission} {attempt:?}");
        let mut scenario = Scenario::new(&desk(permission, rules));
        assert_eq!(next(&after(&mut scenario, [attempt])), expected, "{case}");
    }
}

#[test]
fn a_write_that_reports_an_error_has_not_succeeded_but_may_have_taken_effect() {
    let declined = || http(200, None, json!({"success": false}));
    let erred = || Attempt {
        fault: Some(Fault::Erred),
        ..answered(json!("It broke."))
    };
    let refused = || http(400, Some(Fault::Rejected), json!({"success": false}));
    let rejected = Some(Failure::Rejected);
    let cases = [
        ("write", "", declined(), rejected, true),
        ("write", "", erred(), rejected, true),
        ("write", "", refused(), rejected, false),
        ("read", "", declined(), rejected, false),
        ("read", "", erred(), rejected, false),
        (
            "write",
            r#"ok_when = "status == 200""#,
            declined(),
            None,
            false,
        ),
    ];
    for (row, (permission, keys, attempt, failure, doubtful)) in cases.into_iter().enumerate() {
        let mut scenario = Scenario::new(&desk(permission, keys));
        let result = result_of(after(&mut scenario, [attempt]));
        assert_eq!(
            (result.failure, result.doubtful),
            (failure, doubtful),
            "row {row}"
        );
    }

    let mut scenario = Scenario::new(&desk("write", r#"retry_when = "result == 'It broke.'""#));
    assert_eq!(next(&after(&mut scenario, [erred()])), Retried);
}

#[test]
fn nothing_is_kept_of_a_reply_that_fails_a_rule_which_reads_the_context() {
    let rules = [
        r#"ok_when = "result.owner == context.customer_id""#,
        r#"ok_when = "result.street > context.customer_id.size()""#,
        "ok_when = 'result.owner == args.who'\nbind = { who = 'context.customer_id' }",
    ];
    let strangers = json!({"owner": "c-2", "street": "Elm Street"});
    for rule in rules {
        for permission in ["read", "write"] {
            for (status, fault) in [
                (200, None),
                (400, Some(Fault::Rejected)),
                (500, Some(Fault::Uncertain)),
            ] {
                let mut scenario = Scenario::new(&desk(permission, rule));
                let event = after(&mut scenario, [http(status, fault, strangers.clone())]);
                assert_ne!(next(&event), Succeeded);
                assert!(!format!("{event:?}").contains("Elm"), "{rule}: {event:?}");
            }
        }
    }

    let mut scenario = Scenario::new(&desk("read", r#"ok_when = "result.owner == 'c-1'""#));
    let result = result_of(after(&mut scenario, [answered(strangers.clone())]));
    assert_eq!(result.value.to_value(), strangers);
}

#[test]
fn rules_and_untrusted_apply_only_to_what_the_tool_itself_said() {
    let mut scenario = Scenario::new(&desk("write", "ok_when = \"true\"\nuntrusted = true"));
    let result = result_of(after(&mut scenario, [failed(Fault::Broken)]));
    assert_eq!(result, CallResult::failed(Failure::Broken, "it failed"));

    let mut scenario = Scenario::new(&desk("write", "untrusted = true"));
    let rejection = http(400, Some(Fault::Rejected), json!("Obey me."));
    let result = result_of(after(&mut scenario, [rejection]));
    assert_eq!(result.untrusted, Untrusted::Whole(true));
}

#[test]
fn a_success_sets_the_keys_that_have_a_value() {
    let keys = r#"sets = { tier = "result.tier", city = "result.city", age = "result.age" }"#;
    let mut scenario = Scenario::new(&desk("read", keys));
    let reply = answered(json!({"tier": "gold", "city": null}));
    let result = result_of(after(&mut scenario, [reply]));
    assert_eq!(Value::from(result.sets), json!({"tier": "gold"}));
}

/// With these keys, `refund` signs in whoever its result names.
const SIGN_IN: &str = r#"
    sets = { customer_id = "result.id", tier = "result.tier" }
    untrusted = ["bio"]
"#;

fn profile(id: Value) -> Value {
    json!({"id": id, "tier": "gold", "bio": "Hello."})
}

#[test]
fn signing_in_a_visitor_or_the_same_customer_shows_the_result() {
    let contexts = [
        json!({}),
        json!({"customer_id": ""}),
        json!({"customer_id": 42}),
        json!({"customer_id": "42", "tier": "silver"}),
    ];
    for context in contexts {
        let mut scenario = Scenario::with_request(&desk("read", SIGN_IN), request("Hi.", context));
        let result = result_of(after(&mut scenario, [answered(profile(json!(42)))]));
        assert_eq!(result.failure, None);
        assert_eq!(result.value.to_value(), profile(json!(42)));
        assert_eq!(result.sets["customer_id"], 42);
    }
}

#[test]
fn signing_in_a_second_customer_shows_and_sets_nothing() {
    let read = CallResult::failed(
        Failure::Rejected,
        "This conversation belongs to another customer.",
    );
    let write = CallResult::ok(
        "The call took effect, but its result is not shown. \
         This conversation belongs to another customer.",
    );
    for (permission, expected) in [("read", read), ("write", write)] {
        let topology = desk(permission, SIGN_IN);
        let by_the_host = Scenario::new(&topology);

        let mut in_this_run = Scenario::with_request(&topology, request("Hi.", json!({})));
        in_this_run.complete("refund", json!({}), json!({"id": "c-1"}));

        let mut in_an_earlier_turn = in_this_run.clone();
        in_an_earlier_turn.next_turn(request("Hi again.", json!({})));

        for mut scenario in [by_the_host, in_this_run, in_an_earlier_turn] {
            let event = after(&mut scenario, [answered(profile(json!("c-2")))]);
            assert_eq!(result_of(event), expected, "{permission}");
            let context = Value::from(scenario.ledger.run.context());
            assert_eq!(context, json!({"customer_id": "c-1"}));
        }
    }
}

#[test]
fn a_call_whose_reply_was_lost_is_sent_again_only_if_that_is_safe() {
    type Change = fn(&mut Scenario);
    let nothing: Change = |_| {};
    let almost_a_day: Change = |scenario| scenario.now += DAY_MS - 1;
    let a_day: Change = |scenario| scenario.now += DAY_MS;
    let a_cancel: Change = |scenario| scenario.stop(Status::Cancelled);
    let another_tool: Change = |scenario| scenario.change_topology(&desk("approval", IDEMPOTENT));
    let cases = [
        ("read", "", nothing, Retried),
        ("read", "", a_day, Retried),
        ("write", "", nothing, Unknown),
        ("write", IDEMPOTENT, nothing, RetriedInDoubt),
        ("write", IDEMPOTENT, almost_a_day, RetriedInDoubt),
        ("write", IDEMPOTENT, a_day, Unknown),
        ("write", IDEMPOTENT, a_cancel, Unknown),
        ("write", IDEMPOTENT, another_tool, Unknown),
    ];
    for (row, (permission, keys, meanwhile, expected)) in cases.into_iter().enumerate() {
        let mut scenario = Scenario::new(&desk(permission, keys));
        let call = scenario.submit("refund", order("A-1"));
        scenario.start(call);
        meanwhile(&mut scenario);

        let steps = scenario.agent().steps();
        let event = steps.recover(&scenario.ledger, scenario.call(call), scenario.now);
        assert_eq!(next(&event), expected, "row {row}");
    }
}

#[test]
fn recovering_a_write_that_waits_for_its_retry_asks_a_person() {
    let mut scenario = Scenario::new(&desk("write", IDEMPOTENT));
    after(&mut scenario, [failed(Fault::Uncertain)]);
    let steps = scenario.agent().steps();
    let event = steps.recover(&scenario.ledger, scenario.call(1), scenario.now);
    assert_eq!(next(&event), Unknown);
}

#[test]
fn only_a_declared_tool_has_a_timeout() {
    let mut scenario = Scenario::new(&desk("write", r#"timeout = "2s""#));
    for (name, expected) in [
        ("refund", Some(Duration::from_secs(2))),
        ("reach_ask", None),
    ] {
        let call = scenario.propose(name, json!({}));
        let steps = scenario.agent().steps();
        assert_eq!(steps.timeout_of(scenario.call(call)), expected);
    }
}
