//! How a Ralph task and its nodes end each other. The Ralph task is 1, and its probes are 2 and 3.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, Payload};
use reach_shared::journal::outcome::Status;

use super::support::*;
use crate::plan;

fn with_frontier(frontier: &[TaskId]) -> Scenario {
    let mut scenario = direct("", "Why are sales down?");
    scenario.plan_probes(frontier);
    scenario
}

fn cut_short(scenario: &Scenario, task: TaskId) -> Option<Payload> {
    plan::cut_short(scenario.run(), scenario.run().task(task).unwrap())
}

fn blocked() -> Option<Payload> {
    Some(Payload::TaskFinished(
        Ending::new(Status::Cancelled).because("blocked"),
    ))
}

#[test]
fn a_node_that_is_held_back_is_aborted_when_its_ralph_task_ends() {
    let mut scenario = with_frontier(&[2]);
    assert_eq!(cut_short(&scenario, 3), None);

    scenario.finish(1, done("It is the season."));
    let aborted = Payload::TaskFinished(Ending::new(Status::Aborted));
    assert_eq!(cut_short(&scenario, 3), Some(aborted));
    assert_eq!(cut_short(&scenario, 2), None);
}

#[test]
fn a_ralph_task_ends_when_a_node_needs_the_customer_or_a_person() {
    let cases = [
        (Status::NeedsInput, blocked()),
        (Status::Escalated, blocked()),
        (Status::Failed, None),
        (Status::Done, None),
    ];
    for (status, expected) in cases {
        let mut scenario = with_frontier(&[2]);
        scenario.finish(2, Ending::new(status));
        assert_eq!(cut_short(&scenario, 1), expected, "{status}");
    }
}

#[test]
fn the_rest_of_the_frontier_finishes_first_and_the_run_then_asks_the_nodes_question() {
    let mut scenario = with_frontier(&[2, 3]);
    scenario.finish(2, question("Which month?"));
    assert_eq!(cut_short(&scenario, 1), None);

    scenario.finish(3, done("An observation, for the Ralph task only."));
    let ending = cut_short(&scenario, 1);
    assert_eq!(ending, blocked());

    scenario.record(Some(1), ending.unwrap());
    assert_eq!(scenario.gather(), question("Which month?"));
}

#[test]
fn a_ralph_tasks_answer_is_the_runs() {
    let mut scenario = with_frontier(&[2, 3]);
    scenario.finish(2, done("One observation."));
    scenario.finish(3, done("Another."));
    let ending = done("I cannot tell.").because("declined");
    scenario.finish(1, ending.clone());
    assert_eq!(scenario.gather(), ending);
}
