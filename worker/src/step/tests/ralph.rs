//! How a Ralph task and the nodes of its plan take turns, and how the task ends.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Finding, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::model::message::ModelReply;
use reach_shared::topology::Depth;
use serde_json::{Value, json};

use crate::scenario::{Scenario, tool, worker};
use crate::step::Effect;

/// The id of the Ralph task. Its nodes are numbered from 2.
const RALPH: TaskId = 1;

fn ralph_task(keys: &str) -> Scenario {
    let topology = worker("desk", &["lookup"], keys) + &tool("lookup", "read", "");
    let mut scenario = Scenario::new(&topology);
    scenario.record(Payload::DepthChosen {
        depth: Depth::Ralph,
        why: String::new(),
    });
    scenario
}

/// An entry of a plan that waits for the entry at the position `after`, unless that is 0.
fn entry(premise: &str, after: usize, key: bool) -> Value {
    let action = format!("Check whether {premise}");
    json!({"premise": premise, "action": action, "expected": "Yes", "after": after, "key": key})
}

fn verdict(node: TaskId, holds: bool, quote: &str) -> Value {
    json!({"node": node, "holds": holds, "quote": quote})
}

fn answer(quote: &str) -> Value {
    json!({"text": "The parcel was lost.", "quotes": [quote]})
}

fn iterate(scenario: &mut Scenario, thought: Value) -> Vec<Payload> {
    scenario.reply(ModelReply::text(thought.to_string()));
    scenario.verify()
}

/// Has a node make its one call, which observes this text.
fn probe(scenario: &mut Scenario, node: TaskId, observed: &str) {
    scenario.task_id = node;
    assert_eq!(scenario.effects(), [Effect::Plan]);
    scenario.record(Payload::TaskStarted {});
    scenario.complete("lookup", json!({}), json!({"state": observed}));
    scenario.verify();
    assert!(scenario.task().ended_as(Status::Done));
    scenario.task_id = RALPH;
}

fn reason(scenario: &Scenario) -> Option<&str> {
    scenario.task().ending.as_ref()?.reason.as_deref()
}

fn dropped(scenario: &Scenario) -> &[String] {
    &scenario.task().iterations.last().unwrap().dropped
}

#[test]
fn only_the_frontier_runs_and_a_rejected_premise_aborts_its_branch() {
    let mut scenario = ralph_task("");
    let plan = [entry("it shipped", 0, false), entry("it arrived", 1, false)];
    iterate(&mut scenario, json!({"plan": plan}));
    for waiting in [3, RALPH] {
        scenario.task_id = waiting;
        assert_eq!(scenario.effects(), []);
    }

    probe(&mut scenario, 2, "in stock");
    assert_eq!(scenario.effects(), [Effect::Plan]);
    iterate(
        &mut scenario,
        json!({"verdicts": [verdict(2, false, "in stock")]}),
    );
    let branch = scenario.ledger.run.task(3).unwrap();
    assert!(branch.ended_as(Status::Aborted));
}

#[test]
fn an_entry_that_is_not_in_order_is_dropped_with_the_reason() {
    let mut cites_nothing = entry("it was paid", 0, false);
    cites_nothing["cites"] = json!(9);
    let cases = [
        (entry("", 0, false), "it needs a `premise`"),
        (entry("it shipped", 0, false), "node 2 is the same"),
        (
            entry("it was paid", 2, false),
            "its `after` is no earlier entry",
        ),
        (cites_nothing, "it `cites` a node that has no observation"),
    ];
    for (second, why) in cases {
        let mut scenario = ralph_task("");
        let plan = [entry("it shipped", 0, false), second];
        iterate(&mut scenario, json!({"plan": plan}));
        assert_eq!(scenario.ledger.run.nodes_of(scenario.task()).count(), 1);
        assert!(dropped(&scenario)[0].contains(why), "{why}");
    }
}

#[test]
fn an_answer_counts_only_if_it_quotes_an_observation() {
    let mut scenario = ralph_task("");
    iterate(
        &mut scenario,
        json!({"plan": [entry("it shipped", 0, false)]}),
    );
    probe(&mut scenario, 2, "lost in transit");

    let events = iterate(&mut scenario, json!({"answer": answer("stolen")}));
    assert_eq!(
        events.last(),
        Some(&Payload::StepVerified(Finding::Continue))
    );
    assert!(dropped(&scenario)[1].ends_with("it quotes no observation"));

    iterate(&mut scenario, json!({"answer": answer("lost in transit")}));
    assert_eq!(
        scenario.task().result(),
        Some(json!("The parcel was lost."))
    );
}

#[test]
fn an_open_key_hypothesis_buys_an_answer_one_more_round() {
    let mut scenario = ralph_task("");
    iterate(
        &mut scenario,
        json!({"plan": [entry("it shipped", 0, true)]}),
    );
    probe(&mut scenario, 2, "lost in transit");
    iterate(&mut scenario, json!({"answer": answer("lost")}));
    assert_eq!(scenario.task().ending, None);

    let mut confirmed = scenario.clone();
    iterate(
        &mut confirmed,
        json!({"verdicts": [verdict(2, true, "lost")]}),
    );
    assert!(confirmed.task().ended_as(Status::Done));

    iterate(
        &mut scenario,
        json!({"verdicts": [verdict(2, false, "lost")]}),
    );
    // The answer has lost its footing, so the search goes on.
    assert_eq!(scenario.task().ending, None);
}

#[test]
fn a_premise_may_be_corrected_once_but_not_twice() {
    let mut scenario = ralph_task("");
    let plan = [entry("the parcel shipped", 0, false)];
    iterate(&mut scenario, json!({"plan": plan}));
    probe(&mut scenario, 2, "shipped");
    let accepted = [verdict(2, true, "shipped")];
    iterate(&mut scenario, json!({"verdicts": accepted, "plan": plan}));
    probe(&mut scenario, 3, "in stock");
    iterate(
        &mut scenario,
        json!({"verdicts": [verdict(3, false, "in stock")]}),
    );
    assert_eq!(scenario.task().ending, None);
    iterate(&mut scenario, json!({"verdicts": accepted}));
    assert_eq!(reason(&scenario), Some("oscillation"));
}

#[test]
fn a_task_without_an_answer_ends_at_its_first_limit() {
    let cases = [
        ("", 4, "oscillation"),
        ("max_iterations = 2", 2, "max_iterations"),
        ("max_steps = 3", 3, "max_steps"),
    ];
    for (keys, rounds, expected) in cases {
        let mut scenario = ralph_task(keys);
        for _ in 0..rounds {
            assert_eq!(reason(&scenario), None, "{keys}");
            iterate(&mut scenario, json!({}));
        }
        assert_eq!(reason(&scenario), Some(expected), "{keys}");
    }
}

#[test]
fn the_last_step_adds_no_nodes() {
    let mut scenario = ralph_task("max_steps = 1");
    iterate(
        &mut scenario,
        json!({"plan": [entry("it shipped", 0, false)]}),
    );
    assert_eq!(scenario.ledger.run.tasks.len(), 1);
}
