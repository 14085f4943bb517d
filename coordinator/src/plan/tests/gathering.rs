//! The status and the answer that a run's tasks come to.

use reach_shared::journal::event::{Ending, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::topology::Approver;
use serde_json::json;

use super::support::*;

const FAILED: &str =
    "Sorry, something went wrong on our side, and I could not finish your request.";

#[test]
fn the_worst_status_wins_whichever_task_has_it() {
    let worst_first = [
        Status::Escalated,
        Status::Failed,
        Status::Incomplete,
        Status::NeedsInput,
        Status::Done,
    ];
    for (index, &worse) in worst_first.iter().enumerate() {
        for &better in &worst_first[index..] {
            for [first, second] in [[worse, better], [better, worse]] {
                let mut scenario = side_by_side("");
                scenario.finish(1, Ending::new(first));
                scenario.finish(2, Ending::new(second));
                scenario.finish(3, Ending::new(Status::Skipped));
                assert_eq!(scenario.gather().status, worse, "{first} and {second}");
            }
        }
    }
}

#[test]
fn a_wait_comes_before_any_ending_and_the_most_urgent_gives_the_reason() {
    let reason = |scenario: &Scenario| {
        let ending = scenario.gather();
        assert_eq!(ending.status, Status::Waiting);
        ending.reason.unwrap()
    };
    let mut scenario = side_by_side("");
    scenario.finish(3, Ending::new(Status::Escalated));
    scenario.join_first_refund(2);
    assert_eq!(reason(&scenario), "joined");

    scenario.draft_refund(1, Approver::Operator);
    assert_eq!(reason(&scenario), "approval");

    let call = scenario.propose(2, &["refund_order"]);
    let error = "Timed out.".into();
    scenario.record(
        Some(2),
        Payload::CallUnknown {
            call,
            error,
            duration_ms: 0,
        },
    );
    assert_eq!(reason(&scenario), "unknown_outcome");
}

#[test]
fn a_cancel_comes_before_everything() {
    let mut scenario = side_by_side("");
    scenario.finish(1, Ending::new(Status::Escalated));
    scenario.draft_refund(2, Approver::Customer);
    scenario.stop(Status::Cancelled, "cancelled");

    let cancelled = Ending::answered(Status::Cancelled, "Your request was cancelled.");
    assert_eq!(scenario.gather(), cancelled.because("cancelled"));
}

#[test]
fn a_limit_ranks_like_a_tasks_ending_and_gives_the_reason() {
    let mut scenario = side_by_side("");
    scenario.finish(1, Ending::new(Status::Incomplete).because("max_steps"));
    scenario.stop(Status::Incomplete, "deadline");
    assert_eq!(scenario.gather().reason.as_deref(), Some("deadline"));

    scenario.finish(2, Ending::new(Status::Escalated));
    assert_eq!(scenario.gather().status, Status::Escalated);
}

#[test]
fn a_stalled_task_fails_the_run() {
    let mut scenario = direct("", "Hello");
    let stalled = Payload::TaskStalled {
        reason: "model_down".into(),
        error: "No reply.".into(),
    };
    scenario.record(Some(1), stalled);

    let expected = Ending {
        answer: Some(FAILED.into()),
        ..Ending::fault(Status::Failed, "model_down", "No reply.")
    };
    assert_eq!(scenario.gather(), expected);
}

#[test]
fn a_run_in_trouble_says_what_was_done_then_the_notice_then_the_questions() {
    let mut scenario = side_by_side("");
    scenario.finish(1, question("Which order?"));
    scenario.finish(2, Ending::answered(Status::Failed, "Not for the customer."));
    scenario.finish(3, done("Noted."));
    assert_eq!(scenario.answer(), format!("Noted.\n{FAILED}\nWhich order?"));
}

#[test]
fn the_same_text_is_said_once() {
    let mut scenario = side_by_side("");
    for task in 1..=3 {
        scenario.finish(task, question("Which order?"));
    }
    assert_eq!(scenario.gather(), question("Which order?"));
}

/// A planner whose only child, task 2, has ended like this.
fn with_child(ending: Ending) -> Scenario {
    let mut scenario = planned("");
    scenario.delegate(&["billing"]);
    scenario.revise();
    scenario.finish(2, ending);
    scenario
}

#[test]
fn the_planner_has_the_last_word_unless_a_child_failed_or_a_person_spoke() {
    let cases = [
        (done("Refunded."), done("All done."), "All done."),
        (
            question("Which order?"),
            question("Which of the two?"),
            "Which of the two?",
        ),
        (question("Which order?"), done("All done."), "Which order?"),
        (Ending::new(Status::Failed), done("All done."), FAILED),
        (
            Ending::resolved("I refunded it."),
            done("All done."),
            "I refunded it.",
        ),
        (
            done("Refunded."),
            Ending::resolved("Sorry for that."),
            "Sorry for that.\nRefunded.",
        ),
    ];
    for (childs, planners, answer) in cases {
        let mut scenario = with_child(childs);
        scenario.finish(1, planners);
        assert_eq!(scenario.answer(), answer);
    }
}

#[test]
fn a_failure_that_a_later_task_made_up_for_does_not_count() {
    let mut scenario = with_child(Ending::new(Status::Failed));
    scenario.delegate(&["billing"]);
    scenario.revise();
    scenario.finish(3, done("Refunded."));
    scenario.finish(1, done("All done."));
    assert_eq!(scenario.gather(), done("All done."));
}

#[test]
fn the_only_tasks_ending_is_the_runs_with_its_output_as_text() {
    let declined = done("I cannot.").because("declined");
    let both = Ending {
        output: Some(json!({"days": 2})),
        ..done("Two days.")
    };
    let cases = [
        (declined.clone(), declined),
        (output(json!({"days": 2})), done(r#"{"days":2}"#)),
        (both, done("Two days.")),
    ];
    for (tasks, runs) in cases {
        let mut scenario = direct("", "Hello");
        scenario.finish(1, tasks);
        assert_eq!(scenario.gather(), runs);
    }
}

fn finished_with_reply(template: &str) -> Scenario {
    let mut scenario = side_by_side(&format!("[coordinator]\nreply = \"{template}\""));
    scenario.finish(1, done("Shipped."));
    scenario.finish(2, output(json!({"sum": 5})));
    scenario.finish(3, done("Noted."));
    scenario
}

#[test]
fn a_pipelines_reply_reads_the_answers_and_the_results() {
    let scenario = finished_with_reply("{{ answers | join(' ') }} {{ results.billing.sum }} paid.");
    assert_eq!(scenario.gather(), done("Shipped. Noted. 5 paid."));
}

#[test]
fn a_reply_that_cannot_be_rendered_fails_the_run_and_hides_nothing() {
    let scenario = finished_with_reply("{{ results.billing.missing }}");
    assert_eq!(scenario.gather().status, Status::Failed);
    assert_eq!(scenario.gather().reason.as_deref(), Some("template_failed"));
    assert_eq!(scenario.answer(), format!("Shipped.\nNoted.\n{FAILED}"));
}
