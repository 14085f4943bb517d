//! How a planner's calls become tasks, and what it is told of them.

use reach_shared::journal::event::{CallResult, Ending, Failure, Payload, Verdict};
use reach_shared::journal::outcome::Status;
use serde_json::json;

use super::support::*;
use crate::plan;

/// What the planner is told next, if anything.
fn report(scenario: &Scenario) -> Option<Payload> {
    let run = scenario.run();
    plan::report_back(scenario.file(), run, &run.tasks[0])
}

fn result_of_call(call: u32, result: CallResult) -> Option<Payload> {
    Some(Payload::CallFinished {
        call,
        result: result.into(),
        duration_ms: 0,
    })
}

#[test]
fn the_calls_of_one_reply_make_one_version_of_the_plan() {
    let delegated = |task: &str| Verdict::Delegated { task: task.into() };
    let mut scenario = planned("");
    scenario.propose(1, &["orders", "billing"]);
    scenario.check(1, 1, delegated("Track A-1."));
    assert_eq!(scenario.revise(), []);

    scenario.check(1, 2, delegated("Refund A-2."));
    let nodes = scenario.revise();
    assert_eq!(workers(&nodes), ["orders", "billing"]);
    assert_eq!(nodes[1].parent, Some((1, 2)));
    assert_eq!(nodes[1].text.as_deref(), Some("Refund A-2."));
    assert_eq!(scenario.revise(), []);
}

#[test]
fn the_planner_is_told_how_a_child_ended() {
    let failed = |report| CallResult::failed(Failure::Rejected, report);
    let cases = [
        (done("Shipped."), CallResult::ok("Shipped.")),
        (
            output(json!({"days": 2})),
            CallResult::ok(json!({"days": 2})),
        ),
        (Ending::new(Status::Done), CallResult::ok("Done.")),
        (
            done("I cannot.").because("declined"),
            CallResult::ok(json!({"status": "declined", "answer": "I cannot."})),
        ),
        (
            question("Which order?"),
            failed(json!({"status": "needs_input", "reason": null, "question": "Which order?"})),
        ),
        (
            Ending::fault(Status::Failed, "model_down", "For the team only."),
            failed(json!({"status": "failed", "reason": "model_down", "question": null})),
        ),
    ];
    for (ending, result) in cases {
        let mut scenario = planned("");
        scenario.delegate(&["orders"]);
        assert_eq!(report(&scenario), None);
        scenario.revise();
        assert_eq!(report(&scenario), None);

        scenario.finish(2, ending);
        assert_eq!(report(&scenario), result_of_call(1, result));
    }
}

#[test]
fn a_child_is_reported_once_and_need_not_wait_for_an_earlier_one() {
    let mut scenario = planned("");
    scenario.delegate(&["orders", "billing"]);
    scenario.revise();
    scenario.finish(3, done("Refunded."));

    let told = report(&scenario);
    assert_eq!(told, result_of_call(2, CallResult::ok("Refunded.")));
    scenario.record(Some(1), told.unwrap());
    assert_eq!(report(&scenario), None);
}

#[test]
fn a_delegation_beyond_max_tasks_is_refused() {
    let mut scenario = planned("[limits]\nmax_tasks = 2");
    scenario.delegate(&["orders", "billing"]);
    assert_eq!(workers(&scenario.revise()), ["orders"]);
    assert_eq!(scenario.revise(), []);

    let refused = CallResult::failed(Failure::Refused, "This run may have no more tasks.");
    assert_eq!(report(&scenario), result_of_call(2, refused));
}
