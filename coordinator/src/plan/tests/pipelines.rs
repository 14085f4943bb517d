//! How the stages of a pipeline become tasks.

use reach_shared::journal::event::{Ending, Node};
use reach_shared::journal::outcome::Status;
use serde_json::{Value, json};

use super::support::*;

/// The nodes of a second stage with these keys, once the first has given `output`.
fn second_stage(toml: &str, keys: &str, first_output: Value) -> Vec<Node> {
    let second = format!("after = ['orders']\n{keys}");
    let stages = stages(&["worker = 'orders'", &second]);
    let mut scenario = Scenario::new(&format!("{toml}\n{stages}"));
    scenario.revise();
    scenario.finish(1, output(first_output));
    scenario.revise()
}

/// The ending of a stage that has one node, which needs no worker.
#[track_caller]
fn only_ending(nodes: &[Node]) -> &Ending {
    assert_eq!(nodes.len(), 1, "{nodes:?}");
    nodes[0].ended.as_ref().unwrap()
}

fn items(nodes: &[Node]) -> Value {
    nodes.iter().map(|node| node.item.clone()).collect()
}

#[test]
fn a_stage_waits_for_all_that_it_follows_and_sees_their_results() {
    let last = "worker = 'support'\nafter = ['orders', 'billing']";
    let mut scenario = Scenario::new(&stages(&["worker = 'orders'", "worker = 'billing'", last]));
    assert_eq!(workers(&scenario.revise()), ["orders", "billing"]);

    scenario.finish(1, done("Shipped."));
    assert_eq!(scenario.revise(), []);

    scenario.finish(2, done("Refunded."));
    let nodes = scenario.revise();
    assert_eq!(workers(&nodes), ["support"]);
    assert_eq!(nodes[0].id, 3);
    assert_eq!(nodes[0].after, [1, 2]);
    assert_eq!(scenario.run().plan_version, 2);
}

#[test]
fn stages_of_one_name_are_told_apart_by_their_place() {
    let mut scenario = Scenario::new(&stages(&["worker = 'orders'", "worker = 'orders'"]));
    let nodes = scenario.revise();
    let places: Vec<_> = nodes
        .iter()
        .map(|node| node.stage.as_ref().unwrap().nth)
        .collect();
    assert_eq!(places, [0, 1]);
}

#[test]
fn a_stage_is_blocked_unless_those_before_it_are_done_or_skipped() {
    let blocked = Some(Ending::new(Status::Cancelled).because("blocked"));
    let cases = [
        (Status::Done, None),
        (Status::Skipped, None),
        (Status::Failed, blocked.clone()),
        (Status::Escalated, blocked.clone()),
        (Status::NeedsInput, blocked.clone()),
        (Status::Cancelled, blocked),
    ];
    for (status, ended) in cases {
        let second = "worker = 'billing'\nafter = ['orders']";
        let mut scenario = Scenario::new(&stages(&["worker = 'orders'", second]));
        scenario.revise();
        scenario.finish(1, Ending::new(status));
        assert_eq!(scenario.revise()[0].ended, ended, "after {status}");
    }
}

#[test]
fn when_decides_for_the_whole_stage() {
    let keys = "worker = 'billing'\nwhen = 'results.orders.refund'";
    let nodes = |output| second_stage("", keys, output);
    assert_eq!(nodes(json!({"refund": true}))[0].ended, None);
    assert_eq!(
        *only_ending(&nodes(json!({"refund": false}))),
        Ending::new(Status::Skipped)
    );
}

#[test]
fn for_each_makes_a_task_of_each_element() {
    let keys = "worker = 'billing'\nfor_each = 'results.orders'";
    let nodes = second_stage("", keys, json!(["A-1", "A-2"]));
    assert_eq!(items(&nodes), json!(["A-1", "A-2"]));
    assert_eq!(nodes[1].id, 3);
    assert_eq!(
        nodes[1].text.as_deref(),
        Some("Deal with this part of the request: \"A-2\"")
    );

    let keys = format!("{keys}\ntask = 'Refund {{{{ item }}}}.'");
    let nodes = second_stage("", &keys, json!(["A-1"]));
    assert_eq!(nodes[0].text.as_deref(), Some("Refund A-1."));
}

#[test]
fn a_when_that_reads_item_chooses_among_the_elements() {
    let define = "[define]\nlarge = 'item > 10'";
    for when in ["item > 10", "large"] {
        let keys = format!("worker = 'billing'\nfor_each = 'results.orders'\nwhen = '{when}'");
        let nodes = |output| second_stage(define, &keys, output);
        assert_eq!(items(&nodes(json!([50, 5, 20]))), json!([50, 20]), "{when}");
        assert_eq!(
            *only_ending(&nodes(json!([5]))),
            Ending::new(Status::Skipped)
        );
    }
}

#[test]
fn a_stage_that_gets_no_tasks_has_one_node_that_says_why() {
    let cases = [
        ("for_each = 'results.orders.none'", Status::Skipped, None),
        (
            "when = 'false'\nfor_each = 'results.orders.missing'",
            Status::Skipped,
            None,
        ),
        (
            "when = 'results.orders.missing'",
            Status::Failed,
            Some("rule_failed"),
        ),
        (
            "for_each = 'results.orders.missing'",
            Status::Failed,
            Some("rule_failed"),
        ),
        (
            "for_each = 'results.orders'",
            Status::Failed,
            Some("rule_failed"),
        ),
        (
            "task = '{{ results.orders.missing }}'",
            Status::Failed,
            Some("template_failed"),
        ),
    ];
    for (keys, status, reason) in cases {
        let nodes = second_stage(
            "",
            &format!("worker = 'billing'\n{keys}"),
            json!({"none": []}),
        );
        let ending = only_ending(&nodes);
        assert_eq!(ending.status, status, "{keys}");
        assert_eq!(ending.reason.as_deref(), reason, "{keys}");
    }
}

#[test]
fn an_ask_stage_ends_at_once_with_its_question() {
    let nodes = second_stage("", "ask = 'Is it {{ results.orders }}?'", json!("A-1"));
    assert_eq!(*only_ending(&nodes), question("Is it A-1?"));
}

#[test]
fn a_stage_that_would_exceed_max_tasks_starts_none() {
    let keys = "worker = 'billing'\nfor_each = 'results.orders'";
    let nodes = |output| second_stage("[limits]\nmax_tasks = 3", keys, output);
    assert_eq!(items(&nodes(json!([1, 2]))), json!([1, 2]));

    let error = "`billing` would exceed `max_tasks` under [limits]";
    let too_many = Ending::fault(Status::Incomplete, "max_tasks", error);
    assert_eq!(*only_ending(&nodes(json!([1, 2, 3]))), too_many);
}

#[test]
fn stages_that_are_due_together_share_the_room() {
    let stages = stages(&["worker = 'orders'", "worker = 'billing'"]);
    let nodes = Scenario::new(&format!("[limits]\nmax_tasks = 1\n{stages}")).revise();
    assert_eq!(nodes[0].ended, None);
    assert_eq!(
        only_ending(&nodes[1..]).reason.as_deref(),
        Some("max_tasks")
    );
}

#[test]
fn a_model_writes_the_answer_only_if_nothing_else_can_stand_as_it() {
    let with_reply = "[coordinator]\nreply = 'Done.'";
    let cases = [
        ("", done("Shipped."), done("Refunded."), true),
        ("", output(json!(1)), output(json!(2)), true),
        ("", done("Shipped."), output(json!(2)), false),
        ("", done("Shipped."), done("Shipped."), false),
        ("", done("Shipped."), Ending::resolved("Refunded."), false),
        ("", output(json!(1)), Ending::new(Status::Failed), false),
        (with_reply, done("Shipped."), done("Refunded."), false),
    ];
    for (toml, first, second, is_written) in cases {
        let case = format!("{first:?} and {second:?}");
        let mut scenario = side_by_side(toml);
        scenario.finish(1, first);
        scenario.finish(2, second);
        scenario.finish(3, Ending::new(Status::Skipped));
        assert_eq!(scenario.revise().len(), usize::from(is_written), "{case}");
    }
}

#[test]
fn the_writer_sees_all_tasks_and_its_answer_is_the_runs() {
    let mut scenario = side_by_side("");
    for (task, answer) in [(1, "Shipped."), (2, "Refunded."), (3, "Noted.")] {
        scenario.finish(task, done(answer));
    }
    let nodes = scenario.revise();
    assert_eq!(workers(&nodes), ["coordinator"]);
    assert_eq!(nodes[0].after, [1, 2, 3]);

    scenario.finish(4, done("All three are done."));
    assert_eq!(scenario.revise(), []);
    assert_eq!(scenario.gather(), done("All three are done."));
}
