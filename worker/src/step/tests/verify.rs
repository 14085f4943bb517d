//! How a task of the plain loop goes on or ends after a step.

use reach_shared::journal::event::{Ending, Finding, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::model::message::ModelReply;
use serde_json::{Value, json};

use crate::gate::Release;
use crate::scenario::{Scenario, failed, order, tool, usual_request, worker};
use crate::tool::Fault;
use crate::verify::reply::judged_missing;

const DONE_WHEN: &str = r#"done_when = "calls.exists(c, c.ok)""#;
const OUTPUT: &str = r#"
    output = { type = "object", properties = { n = { type = "integer" } }, required = ["n"] }
"#;

/// Starts a task of a worker that has these keys and the tool `lookup`.
fn desk_with(keys: &str) -> Scenario {
    Scenario::new(&(worker("desk", &["lookup"], keys) + &tool("lookup", "read", "")))
}

/// Verifies the last step, and names its finding or how the task ended.
fn verified(scenario: &mut Scenario) -> String {
    match scenario.verify().as_slice() {
        [Payload::StepVerified(Finding::Continue)] => "continue".into(),
        [Payload::StepVerified(Finding::GoalMet)] => "goal met".into(),
        [Payload::StepVerified(Finding::Malformed { .. })] => "malformed".into(),
        [Payload::StepVerified(Finding::Unverified { .. })] => "unverified".into(),
        [Payload::TaskFinished(ending)] => match &ending.reason {
            Some(reason) => format!("{} / {reason}", ending.status),
            None => ending.status.to_string(),
        },
        other => panic!("not the events of one step: {other:?}"),
    }
}

fn answer(scenario: &mut Scenario, text: &str) -> String {
    scenario.reply(ModelReply::text(text));
    verified(scenario)
}

fn look_up(scenario: &mut Scenario, id: impl Into<Value>, result: Value) -> String {
    scenario.complete("lookup", order(id), result);
    verified(scenario)
}

fn bad_call(scenario: &mut Scenario) -> String {
    scenario.submit("no_such_tool", json!({}));
    verified(scenario)
}

fn ending(scenario: &Scenario) -> &Ending {
    scenario.task().ending.as_ref().unwrap()
}

#[test]
fn an_answer_ends_the_task_unless_it_is_malformed() {
    let cases = [
        ("", "It has shipped.", "done"),
        ("", " \n", "malformed"),
        ("", "<tool_call>{\"name\": \"lookup\"", "malformed"),
        (OUTPUT, r#"{"n": 1}"#, "done"),
        (OUTPUT, "```json\n{\"n\": 1}\n```", "done"),
        (OUTPUT, r#"{"n": "one"}"#, "malformed"),
        (OUTPUT, r#"Here: {"n": 1}"#, "malformed"),
    ];
    for (keys, text, expected) in cases {
        assert_eq!(answer(&mut desk_with(keys), text), expected, "{text}");
    }
}

#[test]
fn a_reply_is_malformed_if_it_was_cut_off_or_its_reasoning_ends_in_a_call() {
    let cases = [
        (true, "", "malformed"),
        (false, "<tool_call>{}</tool_call>\n", "malformed"),
        (false, "I need no <tool_call> here.", "done"),
    ];
    for (cut, reasoning, expected) in cases {
        let mut reply = ModelReply::text("It has shipped.");
        reply.cut = cut;
        reply.reasoning = reasoning.into();
        let mut scenario = desk_with("");
        scenario.reply(reply);
        assert_eq!(verified(&mut scenario), expected, "{reasoning}");
    }
}

#[test]
fn an_ending_has_the_answer_the_output_or_the_text_of_the_template() {
    let with_reply = |template: &str| format!("{OUTPUT}\nreply = \"{template}\"");
    let output = Some(json!({"n": 1}));
    let cases = [
        (String::new(), Some(r#"{"n": 1}"#), None),
        (OUTPUT.to_owned(), None, output.clone()),
        (
            with_reply("Got {{ output.n }}."),
            Some("Got 1."),
            output.clone(),
        ),
        (
            with_reply("{% if output.n > 1 %}Many.{% endif %}"),
            None,
            output,
        ),
    ];
    for (keys, expected_answer, expected_output) in cases {
        let mut scenario = desk_with(&keys);
        assert_eq!(answer(&mut scenario, " {\"n\": 1}\n"), "done");
        assert_eq!(ending(&scenario).answer.as_deref(), expected_answer);
        assert_eq!(ending(&scenario).output, expected_output);
    }
}

#[test]
fn an_answer_before_the_work_is_done_is_sent_back_once() {
    let mut scenario = desk_with(DONE_WHEN);
    assert_eq!(answer(&mut scenario, "Done."), "unverified");
    assert_eq!(
        answer(&mut scenario.clone(), "Done!"),
        "incomplete / unverified"
    );
    assert_eq!(look_up(&mut scenario, "A-1", json!({})), "goal met");
    assert_eq!(answer(&mut scenario, "Done."), "done");
}

#[test]
fn the_work_of_an_earlier_turn_does_not_meet_the_goal() {
    let mut scenario = desk_with(DONE_WHEN);
    scenario.complete("lookup", order("A-1"), json!({}));
    scenario.next_turn(usual_request());
    assert_eq!(answer(&mut scenario, "Done."), "unverified");
}

#[test]
fn a_template_answers_as_soon_as_the_goal_is_met() {
    let keys = format!("{DONE_WHEN}\nreply = \"It is {{{{ calls[-1].result.state }}}}.\"");
    let mut scenario = desk_with(&keys);
    let without_the_field = look_up(&mut scenario.clone(), "A-1", json!({}));
    assert_eq!(without_the_field, "failed / template_failed");

    look_up(&mut scenario, "A-1", json!({"state": "paid"}));
    assert_eq!(
        ending(&scenario),
        &Ending::answered(Status::Done, "It is paid.")
    );
}

#[test]
fn an_answer_that_needs_a_judge_waits_for_its_verdict() {
    let cases = [
        (r#"{"done": true, "missing": ""}"#, "done"),
        (r#"{"done": false, "missing": "the refund"}"#, "unverified"),
        (r#"{"done": "true"}"#, "unverified"),
        ("Yes.", "unverified"),
    ];
    for (verdict, expected) in cases {
        let mut scenario = desk_with(r#"verify = "model""#);
        scenario.reply(ModelReply::text("Refunded."));
        assert_eq!(scenario.verify(), []);
        let steps = scenario.agent().steps();
        let unjudged = steps.unjudged(&scenario.ledger, scenario.task(), scenario.now);
        assert_eq!(unjudged.as_deref(), Some("Refunded."));

        scenario.record(Payload::AnswerJudged {
            model: "default".into(),
            missing: judged_missing(verdict),
            usage: Default::default(),
        });
        assert_eq!(verified(&mut scenario), expected, "{verdict}");
    }
}

#[test]
fn three_built_ins_end_the_task() {
    let cases = [
        (
            "reach_ask",
            "question",
            Ending::answered(Status::NeedsInput, "Text."),
        ),
        (
            "reach_decline",
            "reason",
            Ending::answered(Status::Done, "Text.").because("declined"),
        ),
        (
            "reach_hand_over",
            "reason",
            Ending::fault(Status::Escalated, "handed_over", "Text."),
        ),
    ];
    for (name, argument, expected) in cases {
        let mut scenario = desk_with(DONE_WHEN);
        let call = scenario.submit(name, json!({argument: "Text."}));
        scenario.start(call);
        let Release::Result(result) = scenario.release(call) else {
            panic!("a built-in needs no permit");
        };
        scenario.record(Payload::CallFinished {
            call,
            result: result.into(),
            duration_ms: 0,
        });
        assert_eq!(scenario.verify(), [Payload::TaskFinished(expected)]);
    }
}

#[test]
fn a_broken_tool_escalates_once_its_alternatives_have_broken_too() {
    let topology = worker("desk", &["first", "second"], "")
        + &tool("first", "read", "")
        + &tool("second", "read", r#"alternatives = ["first"]"#);
    let mut scenario = Scenario::new(&topology);
    let steps = [
        ("second", Fault::Rejected, "continue"),
        ("first", Fault::Broken, "continue"),
        ("second", Fault::Broken, "escalated / tool_failed"),
    ];
    for (name, fault, expected) in steps {
        let call = scenario.submit(name, json!({}));
        scenario.attempt(call, failed(fault));
        assert_eq!(verified(&mut scenario), expected);
    }
}

#[test]
fn the_fourth_bad_step_in_a_row_escalates() {
    let mut scenario = desk_with("");
    // The same refused call three times is no loop, and a good step starts the count afresh.
    for _ in 0..3 {
        assert_eq!(bad_call(&mut scenario), "continue");
    }
    assert_eq!(look_up(&mut scenario, "A-1", json!({})), "continue");

    assert_eq!(bad_call(&mut scenario), "continue");
    assert_eq!(answer(&mut scenario, ""), "malformed");
    assert_eq!(bad_call(&mut scenario), "continue");
    assert_eq!(answer(&mut scenario.clone(), ""), "escalated / bad_calls");
    assert_eq!(bad_call(&mut scenario), "escalated / bad_calls");
}

#[test]
fn the_third_round_of_a_cycle_escalates() {
    // Each character is one step's order, and the one below it is that call's result.
    let cases = [
        ("aaa", "111", "escalated / loop"),
        ("baaa", "1111", "escalated / loop"),
        ("ababab", "121212", "escalated / loop"),
        ("abcabcabc", "111111111", "escalated / loop"),
        ("aaa", "112", "continue"),
        ("aaba", "1111", "continue"),
        ("ababa", "11111", "continue"),
    ];
    for (orders, results, expected) in cases {
        let mut scenario = desk_with("");
        let mut last = "continue".to_owned();
        for (id, result) in orders.chars().zip(results.chars()) {
            assert_eq!(last, "continue", "{orders} ended early");
            last = look_up(&mut scenario, id.to_string(), json!(result));
        }
        assert_eq!(last, expected, "{orders} with {results}");
    }
}

#[test]
fn the_last_step_may_answer_but_not_go_on() {
    let mut scenario = desk_with("max_steps = 2");
    assert_eq!(look_up(&mut scenario, 1, json!({})), "continue");
    assert_eq!(answer(&mut scenario.clone(), "Done."), "done");
    assert_eq!(
        look_up(&mut scenario, 2, json!({})),
        "incomplete / max_steps"
    );
}
