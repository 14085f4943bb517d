//! Which result an export writes.

use reach_shared::id::CallId;
use reach_shared::model::message::ModelReply;
use serde_json::{Value, json};

use super::verdicts::Outcome::{Allowed, Joined};
use super::verdicts::{MISTAKE, cause_of, outcome, verdict_on};
use crate::gate::export;
use crate::scenario::{Scenario, answered, order, tool, usual_request, worker};

fn exporting() -> Scenario {
    let save = r#"
        [tools.save]
        description = "Saves."
        permission = "write"
        parameters = { type = "object", properties = { name = { type = "string" } } }
        export = { folder = "out", from = ["lookup"] }
    "#;
    Scenario::new(&(worker("desk", &["lookup", "save"], "") + &tool("lookup", "read", "") + save))
}

fn named(name: &str) -> Value {
    json!({"name": name})
}

/// The rows that an export of the current task would write.
fn rows(scenario: &Scenario, call: CallId) -> Option<Value> {
    let save = scenario.agent().gate().toolbox.declared("save").unwrap();
    let settings = save.policy.export.as_ref().unwrap();
    let source = export::source(
        settings,
        &scenario.ledger,
        scenario.task(),
        scenario.call(call),
    );
    source.ok().map(|result| result.value.to_value())
}

#[test]
fn an_export_needs_a_result_and_a_name_that_its_backend_takes() {
    let mut scenario = exporting();
    let too_early = verdict_on(&mut scenario, "save", named("rows"));
    assert!(cause_of(&too_early).starts_with("There is no result to export yet."));

    scenario.complete("lookup", order("A-1"), json!([1]));
    scenario.next_turn(usual_request());
    for (name, expected) in [("rows", Allowed), ("../rows", MISTAKE)] {
        let verdict = verdict_on(&mut scenario, "save", named(name));
        assert_eq!(outcome(&verdict), expected, "{name}");
    }
}

#[test]
fn each_export_of_a_reply_writes_the_result_before_it_even_under_one_name() {
    let mut scenario = exporting();
    let reply = ModelReply::call("lookup", order("A-1"))
        .and_call("save", named("rows"))
        .and_call("save", named("rows"))
        .and_call("lookup", order("A-2"))
        .and_call("save", named("rows"));
    scenario.reply(reply);
    for (call, expected) in [
        (1, Allowed),
        (2, Allowed),
        (3, Joined),
        (4, Allowed),
        (5, Allowed),
    ] {
        assert_eq!(outcome(&scenario.check(call).verdict), expected, "{call}");
        if expected == Allowed {
            scenario.attempt(call, answered(json!([call])));
        }
    }
    assert_eq!(rows(&scenario, 2), Some(json!([1])));
    assert_eq!(rows(&scenario, 5), Some(json!([4])));
}

#[test]
fn among_tasks_side_by_side_an_export_writes_its_own_result_or_none() {
    let mut scenario = exporting();
    scenario.complete("lookup", order("A-1"), json!([1]));
    scenario.start_task("desk");
    scenario.complete("lookup", order("A-2"), json!([2]));

    scenario.task_id = 1;
    let call = scenario.propose("save", named("own"));
    assert_eq!(rows(&scenario, call), Some(json!([1])));

    // The third task comes after the first, so the last row reaches the first by way of it.
    let cases = [
        (&[1][..], Some(json!([1]))),
        (&[2], Some(json!([2]))),
        (&[1, 2], None),
        (&[], None),
        (&[3], Some(json!([1]))),
    ];
    for (after, expected) in cases {
        scenario.start_task_after("desk", after);
        let call = scenario.propose("save", named("rows"));
        assert_eq!(rows(&scenario, call), expected, "after {after:?}");
    }
}
