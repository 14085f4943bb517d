//! What each event does to a task.

use serde_json::json;

use super::support::*;
use crate::id::TaskId;
use crate::journal::event::{Choice, Ending, Finding, Node, Payload, Recall};
use crate::journal::outcome::Status;
use crate::journal::state::TaskState;
use crate::journal::thought::{Iteration, Tested};
use crate::model::message::ModelReply;
use crate::topology::Depth;

fn restarted() -> Payload {
    let error = "It panicked.".into();
    Payload::TaskRestarted { error }
}

fn folded() -> Payload {
    Payload::ContextFolded {
        model: "default".into(),
        error: "Too long.".into(),
    }
}

fn judged(missing: Option<&str>) -> Payload {
    Payload::AnswerJudged {
        model: "default".into(),
        missing: missing.map(str::to_owned),
        usage: tokens(1),
    }
}

fn chose_ralph() -> Payload {
    Payload::DepthChosen {
        depth: Depth::Ralph,
        why: String::new(),
    }
}

fn iterated(node: TaskId, accepted: bool) -> Payload {
    let tested = Tested {
        node,
        accepted,
        ..Tested::default()
    };
    Payload::Iterated(Box::new(Iteration {
        tested: vec![tested],
        ..Iteration::default()
    }))
}

#[test]
fn each_event_leaves_its_mark_on_its_own_task_only() {
    type Mark = fn(&TaskState) -> bool;
    let model_retried = Payload::ModelRetried {
        model: "default".into(),
        error: "Busy.".into(),
        usage: tokens(3),
    };
    let reflected = Payload::Reflected {
        reflection: Some(Box::default()),
        dropped: Vec::new(),
        usage: tokens(0),
    };
    let learned = Payload::Learned {
        findings: Vec::new(),
        memory: None,
        cards: Vec::new(),
    };
    let cases: Vec<(Payload, Mark)> = vec![
        (Payload::TaskStarted {}, |task| task.started),
        (restarted(), |task| task.restarts == 1),
        (stalled(), |task| task.stalled.is_some()),
        (task_finished(Status::Done), |task| {
            task.ended_as(Status::Done)
        }),
        (Payload::Recalled(Recall::default()), |task| {
            task.recall.is_some()
        }),
        (chose_ralph(), TaskState::is_ralph),
        (folded(), |task| task.overflows == 1),
        (model_retried.clone(), |task| task.model_retries == 1),
        (model_retried, |task| task.usage == tokens(3)),
        (proposed("look"), |task| task.steps.len() == 1),
        (iterated(3, true), |task| task.iterated_seq > 0),
        (reflected, |task| task.reflections().count() == 1),
        (learned, |task| task.learned),
    ];
    for (payload, has_mark) in cases {
        let mut script = Script::working();
        let own = script.add_task(node("billing"));
        let other = script.add_task(node("billing"));
        script.of_task(own, payload.clone());
        assert!(has_mark(script.task(own)), "{payload:?}");
        assert!(!has_mark(script.task(other)), "{payload:?}");
    }
}

#[test]
fn calls_are_numbered_on_through_the_steps() {
    let two_calls = ModelReply::call("look", json!({})).and_call("track", json!({}));
    let mut script = Script::working();
    script.all_of_task(1, [replied(two_calls), proposed("refund")]);

    let task = script.task(1);
    let refund = task.call(3).unwrap();
    assert_eq!(refund.tool, "refund");
    assert_eq!(task.calls_of(&task.steps[0]).len(), 2);
    assert_eq!(task.step_of(refund).unwrap().calls, 2..3);
    assert!(task.call(0).is_none());
    assert!(task.call(4).is_none());
}

#[test]
fn a_judgement_and_a_finding_belong_to_the_latest_step() {
    let answer = || replied(ModelReply::text("Done."));
    let mut script = Script::working();
    script.all_of_task(
        1,
        [
            answer(),
            judged(Some("The refund.")),
            answer(),
            judged(None),
        ],
    );
    assert!(!script.task(1).goal_met());
    script.of_task(1, Payload::StepVerified(Finding::GoalMet));

    let task = script.task(1);
    assert_eq!(task.steps[0].judged, Some(Err("The refund.".into())));
    assert_eq!(task.steps[0].finding, None);
    assert_eq!(task.steps[1].judged, Some(Ok(())));
    assert!(task.goal_met());
}

#[test]
fn only_a_task_that_is_done_has_a_result_and_its_output_comes_first() {
    let with_output = Ending {
        output: Some(json!({"kind": "refund"})),
        ..Ending::answered(Status::Done, "Yes.")
    };
    let cases = [
        (with_output, Some(json!({"kind": "refund"}))),
        (Ending::answered(Status::Done, "Yes."), Some(json!("Yes."))),
        (Ending::new(Status::Done), None),
        (Ending::answered(Status::NeedsInput, "Which?"), None),
    ];
    for (ending, result) in cases {
        let mut script = Script::working();
        script.of_task(1, Payload::TaskFinished(ending));
        assert_eq!(script.task(1).result(), result);
    }
}

#[test]
fn a_persons_answer_takes_the_place_of_an_escalation() {
    let mut script = Script::working();
    script.of_task(1, task_finished(Status::Escalated));
    let answer = "It is on its way.".to_owned();
    script.of_task(1, decided(script.run.seq, Choice::Answered { answer }));

    let resolved = Ending::answered(Status::Done, "It is on its way.").because("resolved");
    assert_eq!(script.task(1).ending, Some(resolved));
    assert!(script.run.open_items().is_empty());
}

#[test]
fn a_new_turn_forgets_restarts_and_a_stalled_tasks_overflows() {
    let mut script = Script::working();
    let other = script.add_task(node("billing"));
    script.all_of_task(1, [restarted(), folded(), stalled()]);
    script.all_of_task(other, [restarted(), folded()]);
    script.of_run(run_started());

    assert_eq!(script.task(1).stalled, None);
    assert_eq!(script.task(1).overflows, 0);
    assert_eq!(script.task(other).overflows, 1);
    assert_eq!(script.task(other).restarts, 0);
}

fn ralph_revision(added: Vec<Node>, aborted: &[TaskId], frontier: &[TaskId]) -> Payload {
    Payload::PlanRevised {
        version: 2,
        added,
        aborted: aborted.to_vec(),
        frontier: frontier.to_vec(),
    }
}

#[test]
fn only_the_frontier_of_a_ralph_plan_may_run() {
    let nodes = vec![probe(2, 1), probe(3, 1), probe(4, 1)];
    let mut script = Script::working();
    script.all_of_task(1, [chose_ralph(), ralph_revision(nodes, &[], &[2])]);
    assert!(!script.task(2).held_back);
    assert!(script.task(3).held_back);
    assert!(script.run.awaits_nodes(script.task(1)));
    assert_eq!(script.run.principal(script.task(2)).node.id, 1);

    script.of_task(2, task_finished(Status::Done));
    assert!(!script.run.awaits_nodes(script.task(1)));

    script.of_task(1, ralph_revision(Vec::new(), &[2, 3], &[4]));
    assert!(script.task(2).ended_as(Status::Done));
    assert!(script.task(3).ended_as(Status::Aborted));
    assert!(!script.task(4).held_back);
}

#[test]
fn one_ralph_tasks_revision_leaves_anothers_frontier_alone() {
    let mut script = Script::working();
    let other = script.add_task(node("desk"));
    script.of_task(1, ralph_revision(vec![probe(3, 1)], &[], &[3]));
    script.of_task(other, ralph_revision(vec![probe(4, other)], &[], &[4]));
    assert!(!script.task(3).held_back);
}

#[test]
fn the_latest_word_on_a_hypothesis_counts() {
    let mut script = Script::working();
    script.all_of_task(
        1,
        [iterated(2, true), iterated(2, false), iterated(3, true)],
    );
    assert_eq!(script.task(1).accepted(2), Some(false));
    assert_eq!(script.task(1).accepted(3), Some(true));
    assert_eq!(script.task(1).accepted(4), None);
}
