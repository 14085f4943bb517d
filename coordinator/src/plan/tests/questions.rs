//! Where the customer's reply to a question goes.

use reach_shared::journal::event::{Arrival, Ending};
use reach_shared::journal::outcome::Status;

use super::support::*;

/// A planner that has delegated task 2 to `billing`, which has asked a question.
fn billing_asked() -> Scenario {
    let mut scenario = planned("");
    scenario.delegate(&["billing"]);
    scenario.revise();
    scenario.finish(2, question("Which order?"));
    scenario
}

#[test]
fn a_reply_goes_straight_to_the_worker_that_asked() {
    let mut scenario = billing_asked();
    scenario.finish(1, done("Billing has a question."));
    scenario.next_turn("A-1");

    let nodes = scenario.revise();
    assert_eq!(workers(&nodes), ["billing"]);
    assert_eq!(nodes[0].id, 1);
    assert_eq!(nodes[0].parent, None);
    assert_eq!(nodes[0].ended, None);
    assert_eq!(nodes[0].text.as_deref(), Some("A task for billing."));
}

#[test]
fn a_reply_is_split_afresh_if_the_planner_asked_or_the_run_ended_otherwise() {
    for planners_ending in [question("Which one?"), Ending::new(Status::Failed)] {
        let mut scenario = billing_asked();
        scenario.finish(1, planners_ending);
        scenario.next_turn("A-1");
        assert_eq!(workers(&scenario.revise()), ["coordinator"]);
    }
}

#[test]
fn a_reply_is_split_afresh_if_the_worker_that_asked_is_gone() {
    let mut before = direct("", "Refund it.");
    before.finish(1, question("Which order?"));
    before.next_turn("A-1");

    let mut after = Scenario::new("");
    after.ledger.earlier = before.ledger.earlier;
    assert_eq!(workers(&after.revise()), ["coordinator"]);
}

#[test]
fn a_reply_to_an_ask_stage_runs_the_pipeline_again() {
    let ask = "ask = 'Which order?'\nafter = ['orders']";
    let mut scenario = Scenario::new(&stages(&["worker = 'orders'", ask]));
    scenario.revise();
    scenario.finish(1, done("There are two."));
    scenario.revise();
    scenario.next_turn("A-1");

    let nodes = scenario.revise();
    assert_eq!(workers(&nodes), ["orders"]);
    assert!(!nodes[0].carried);
}

#[test]
fn a_pipeline_carries_over_what_was_done_and_goes_on_after_the_question() {
    // The stage that the question blocks is task 3, and is not kept, so later numbers shift.
    let mut scenario = Scenario::new(&stages(&[
        "worker = 'orders'",
        "name = 'asks'\nworker = 'billing'",
        "name = 'blocked'\nworker = 'support'\nafter = ['asks']",
        "name = 'second'\nworker = 'orders'\nafter = ['orders']",
        "name = 'third'\nworker = 'billing'\nafter = ['second']",
    ]));
    scenario.revise();
    scenario.finish(1, done("Shipped."));
    scenario.finish(2, question("Which order?"));
    scenario.revise();
    scenario.finish(4, done("Tracked."));
    scenario.revise();
    scenario.finish(5, question("How much?"));
    scenario.next_turn("A-1, all of it.");

    let nodes = scenario.revise();
    let carried: Vec<_> = nodes.iter().map(|node| node.carried).collect();
    assert_eq!(carried, [true, false, true, false]);
    assert_eq!(nodes[0].ended, Some(done("Shipped.")));
    assert_eq!(nodes[3].after, [3]);

    scenario.finish(2, done("Refunded."));
    scenario.finish(4, done("Refunded."));
    assert_eq!(workers(&scenario.revise()), ["support"]);

    // The customer has already heard what the carried tasks said.
    scenario.finish(5, Ending::new(Status::Done));
    assert_eq!(scenario.revise(), []);
    assert_eq!(scenario.answer(), "Refunded.");
}

#[test]
fn a_reply_to_a_probes_question_goes_to_its_ralph_task() {
    let arrival = Arrival {
        worker: Some("orders".into()),
        ..request("Why are sales down?")
    };
    let mut scenario = Scenario::with_request("", arrival);
    scenario.revise();
    scenario.plan_probes(&[2]);
    scenario.finish(2, question("Which month?"));
    scenario.finish(1, Ending::new(Status::Cancelled).because("blocked"));
    scenario.next_turn("May");

    let nodes = scenario.revise();
    assert_eq!(workers(&nodes), ["orders"]);
    assert!(!nodes[0].probe);
}
