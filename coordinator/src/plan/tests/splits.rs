//! Which tasks a run begins with.

use reach_shared::journal::event::{Arrival, Ending, Payload};
use reach_shared::journal::outcome::Status;

use super::support::*;
use crate::plan::TAKEN_OVER;

#[test]
fn the_topology_chooses_the_split() {
    let one_worker = "[workers.desk]\ndescription = 'Helps.'\n";
    let two_workers = format!("{one_worker}[workers.billing]\ndescription = 'Refunds.'\n");
    let pipeline = stages(&["worker = 'billing'", "worker = 'desk'"]);
    let cases = [
        (one_worker.to_owned(), vec!["desk"]),
        (format!("{one_worker}[coordinator]\n"), vec!["coordinator"]),
        (two_workers.clone(), vec!["coordinator"]),
        (two_workers + &pipeline, vec!["billing", "desk"]),
    ];
    for (toml, expected) in cases {
        let mut scenario = Scenario::without_workers(&toml, request("Hello"));
        assert_eq!(workers(&scenario.revise()), expected, "{toml}");
        assert_eq!(scenario.run().plan_version, 1);
        assert_eq!(scenario.revise(), [], "{toml}");
    }
}

#[test]
fn a_request_that_names_a_worker_goes_to_that_worker_alone() {
    let toml = "[coordinator]\nreply = 'From the template.'\n".to_owned()
        + &stages(&["worker = 'orders'"]);
    let arrival = Arrival {
        worker: Some("billing".into()),
        ..request("Refund A-1.")
    };
    let mut scenario = Scenario::with_request(&toml, arrival);
    assert_eq!(workers(&scenario.revise()), ["billing"]);

    scenario.finish(1, done("Refunded."));
    assert_eq!(scenario.revise(), []);
    assert_eq!(scenario.answer(), "Refunded.");
}

#[test]
fn a_persons_message_is_the_answer_and_needs_no_worker() {
    let arrival = Arrival {
        reply: Some(("It is on its way.".into(), "ann".into())),
        ..Arrival::default()
    };
    let mut scenario = Scenario::with_request(&stages(&["worker = 'orders'"]), arrival);
    scenario.record(
        None,
        Payload::TakenOver {
            by: Some("ann".into()),
        },
    );

    let resolved = Ending::resolved("It is on its way.");
    assert_eq!(scenario.revise()[0].ended, Some(resolved.clone()));
    assert_eq!(scenario.revise(), []);
    assert_eq!(scenario.gather(), resolved);
}

#[test]
fn a_request_goes_to_the_person_who_has_the_conversation() {
    let arrival = Arrival {
        worker: Some("billing".into()),
        ..request("Hello?")
    };
    let mut scenario = Scenario::with_request("", arrival);
    scenario.record(
        None,
        Payload::TakenOver {
            by: Some("ann".into()),
        },
    );

    let error = "ann has taken this conversation over";
    let escalated = Ending::fault(Status::Escalated, TAKEN_OVER, error);
    assert_eq!(scenario.revise()[0].ended, Some(escalated));
    assert_eq!(scenario.revise(), []);
}
