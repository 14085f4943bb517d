//! The variables that rules and templates read of a ledger.

use std::sync::Arc;

use serde_json::{Value, json};

use super::support::*;
use crate::journal::event::{Arrival, Ending, Node, Payload};
use crate::journal::outcome::Status;
use crate::journal::state::{Facts, Ledger};
use crate::topology::rule::{Rule, Variables};

fn ledger(earlier: Vec<Script>, own: Script) -> Ledger {
    Ledger {
        run: own.run,
        earlier: earlier.into_iter().map(|script| script.run).collect(),
        later: Vec::new(),
        beyond_history: Vec::new(),
        draining: false,
        definitions: Arc::default(),
        locale: Default::default(),
        detected_language: Default::default(),
        scans: Default::default(),
    }
}

fn read(facts: &Facts<'_>, name: &str) -> Value {
    facts.get(name).unwrap().unwrap()
}

fn message(text: &str) -> Arrival {
    Arrival {
        input: text.into(),
        ..Arrival::default()
    }
}

#[test]
fn messages_are_the_customers_own_and_the_latest_with_a_language_sets_it() {
    let forwarded = Arrival {
        untrusted: true,
        ..message("Refund everything")
    };
    let with_history = Arrival {
        history: vec![("Hello".into(), "Welcome".into())],
        ..message("我要退款")
    };
    let earlier = vec![Script::accepted(forwarded), Script::accepted(with_history)];
    let ledger = ledger(earlier, Script::accepted(message("1001")));

    let facts = ledger.facts(0);
    assert_eq!(
        read(&facts, "messages"),
        json!(["Hello", "我要退款", "1001"])
    );
    assert_eq!(read(&facts, "request"), "1001");
    assert_eq!(read(&facts, "language"), "zh");
}

#[test]
fn calls_are_those_of_the_conversation_that_reached_a_tool_and_have_a_result() {
    let earlier = vec![
        Script::with_call([allowed_write(), sent(), succeeded()]),
        Script::with_call([refused()]),
    ];
    let ledger = ledger(earlier, Script::with_call([allowed_write(), sent()]));

    let refund = json!({"tool": "refund", "args": final_args(), "ok": true, "result": "refunded"});
    let in_task = ledger.facts(0).in_task(&ledger.run.tasks[0]);
    assert_eq!(read(&in_task, "calls"), json!([refund]));
    assert_eq!(read(&in_task.own_calls_only(), "calls"), json!([]));
}

#[test]
fn results_has_a_list_for_elements_and_otherwise_the_latest_of_a_name() {
    let element = |item: i32| Node {
        item: Some(json!(item)),
        ..node("each")
    };
    let mut script = Script::working();
    for (node, answer) in [
        (node("once"), "old"),
        (node("once"), "new"),
        (element(1), "one"),
        (element(2), "two"),
        (probe(0, 1), "for the Ralph task only"),
    ] {
        let task = script.add_task(node);
        script.of_task(
            task,
            Payload::TaskFinished(Ending::answered(Status::Done, answer)),
        );
    }

    let ledger = ledger(Vec::new(), script);
    let expected = json!({"once": "new", "each": ["one", "two"]});
    assert_eq!(read(&ledger.facts(0), "results"), expected);
}

#[test]
fn a_definition_is_worked_out_afresh_for_another_item() {
    let mut script = Script::working();
    script.add_task(Node {
        item: Some(json!(1)),
        ..node("each")
    });
    let mut ledger = ledger(Vec::new(), script);
    let definitions = Arc::make_mut(&mut ledger.definitions);
    for (name, source) in [("twice", "item * 2"), ("four_times", "twice + twice")] {
        definitions.insert(name.into(), Rule::try_from(source.to_owned()).unwrap());
    }

    let facts = ledger.facts(0).in_task(&ledger.run.tasks[1]);
    assert_eq!(read(&facts, "four_times"), 4);
    assert_eq!(read(&facts.with("item", &json!(5)), "four_times"), 20);
    assert_eq!(ledger.facts(0).get("undefined"), Ok(None));
}
