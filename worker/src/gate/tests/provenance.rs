//! Grounded arguments, untrusted results and tainted conversations.

use reach_shared::journal::event::Arrival;
use reach_shared::topology::Untrusted;
use serde_json::json;

use super::verdicts::Outcome::{Allowed, Held};
use super::verdicts::{MISTAKE, hold_of, outcome, verdict_on};
use crate::gate::untrusted;
use crate::scenario::{Scenario, answered, desk, order, request, usual_request};
use crate::tool::{Attempt, Fault};

fn grounded_desk() -> Scenario {
    Scenario::new(&desk("write", r#"grounded = ["order_id"]"#))
}

#[cfg(feature = "email")]
#[test]
fn an_email_goes_only_to_addresses_that_the_model_did_not_make_up() {
    let with_a_copy = "email.to = 'desk@shop.example, {{ args.to }}'";
    let in_the_shop = "email.to = '{{ args.to }}@shop.example'";
    let cases = [
        ("", "li@home.example", Allowed),
        ("", "Li <li@home.example>", Allowed),
        ("", "eve@else.example", MISTAKE),
        ("", "li@home.example, eve@else.example", MISTAKE),
        ("", r#""li@home.example" <eve@else.example>"#, MISTAKE),
        ("", "i@home.example", Held),
        (with_a_copy, "li@home.example", Allowed),
        (with_a_copy, "eve@else.example", MISTAKE),
        (in_the_shop, "eve", MISTAKE),
        (
            "email.to = 'desk@shop.example'",
            "eve@else.example",
            Allowed,
        ),
        (
            r#"email.to = "{{ args['to'] }}""#,
            "eve@else.example",
            MISTAKE,
        ),
        (
            r#"bind.to = "'desk@shop.example'""#,
            "eve@else.example",
            Allowed,
        ),
        ("bind.to = 'args.text'", "", MISTAKE),
        (
            "parameters.properties.to.enum = ['a@shop.example']",
            "a@shop.example",
            Allowed,
        ),
    ];
    for (keys, to, expected) in cases {
        let topology = format!(
            r#"
            [workers.desk]
            instructions = "Help."
            tools = ["mail"]
            [tools.mail]
            permission = "write"
            parameters.properties.to.type = "string"
            parameters.properties.text.type = "string"
            email.url = "smtps://mail.example"
            email.from = "shop@shop.example"
            email.subject = "Hello"
            {keys}
            "#
        );
        let arrival = request("Write to li@home.example.", json!({}));
        let mut scenario = Scenario::with_request(&topology, arrival);
        let args = json!({"to": to, "text": "eve@else.example"});
        let verdict = verdict_on(&mut scenario, "mail", args);
        assert_eq!(outcome(&verdict), expected, "{keys} {to}: {verdict:?}");
    }
}

#[test]
fn a_message_grounds_its_whole_words() {
    let cases = [
        ("Refund A-1001.", json!("A-1001"), Allowed),
        ("Refund A-1001.", json!("1001"), Held),
        ("Refund A-1001.", json!("A-100"), Held),
        ("Refund A-1001.", json!("A-1002"), MISTAKE),
        ("Refund A-1001.", json!(""), MISTAKE),
        ("订单A-1001退款", json!("A-1001"), Allowed),
        ("订单A-1001退款", json!("1001"), Held),
        ("It cost 19.90 then.", json!(19.9), Allowed),
        ("Refund 007 now.", json!("7"), Held),
        ("Refund A-1 and A-2.", json!(["A-1", "A-2"]), Allowed),
        // An invented value weighs more than a doubtful one before it.
        ("Refund A-1001.", json!(["1001", "B-2"]), MISTAKE),
    ];
    let mut scenario = grounded_desk();
    for (message, id, expected) in cases {
        scenario.restart(request(message, json!({})));
        let verdict = verdict_on(&mut scenario, "refund", order(id.clone()));
        assert_eq!(outcome(&verdict), expected, "{id} in {message}");
    }
}

#[test]
fn the_context_grounds_its_values_at_any_depth() {
    let cases = [
        (json!("B-7"), Allowed),
        (json!("42"), Allowed),
        (json!("B"), Held),
        (json!("open"), Held),
        (json!("B-8"), MISTAKE),
    ];
    let mut scenario = grounded_desk();
    scenario.restart(request("Hi.", json!({"orders": {"open": ["B-7", 42]}})));
    for (id, expected) in cases {
        let verdict = verdict_on(&mut scenario, "refund", order(id.clone()));
        assert_eq!(outcome(&verdict), expected, "{id}");
    }
}

#[test]
fn a_result_grounds_its_whole_trusted_values_that_are_no_echo() {
    let cases = [
        (json!({}), json!({"rows": [{"id": "B-7"}]}), Allowed),
        (json!({}), json!({"id": "B-7", "note": "Hi."}), Allowed),
        (json!({}), json!({"text": "See B-7."}), Held),
        (json!({}), json!({"B-7": "open"}), Held),
        (json!({}), json!({"note": "B-7"}), Held),
        (json!({}), json!({"note": {"id": "B-7"}}), Held),
        (json!({}), json!("B-7"), Held),
        (order("B-7"), json!({"id": "B-7"}), Held),
        (order("B-7"), json!({"id": "B-8"}), MISTAKE),
    ];
    let mut scenario = grounded_desk();
    for (args, result, expected) in cases {
        scenario.restart(usual_request());
        scenario.complete("lookup", args.clone(), result.clone());
        let verdict = verdict_on(&mut scenario, "refund", order("B-7"));
        assert_eq!(outcome(&verdict), expected, "{args} gave {result}");
    }
}

#[test]
fn a_failed_call_and_a_refusal_ground_nothing() {
    let mut scenario = grounded_desk();
    let lookup = scenario.submit("lookup", json!({}));
    let rejection = Attempt {
        fault: Some(Fault::Rejected),
        ..answered(json!({"id": "B-7"}))
    };
    scenario.attempt(lookup, rejection);
    let verdict = verdict_on(&mut scenario, "refund", order("B-7"));
    assert_eq!(outcome(&verdict), Held);

    // The first refusal repeats the invented value, which must not make it known.
    scenario.submit("refund", order("C-9"));
    let verdict = verdict_on(&mut scenario, "refund", order("C-9"));
    assert_eq!(outcome(&verdict), MISTAKE);
}

#[test]
fn earlier_turns_ground_values_and_pass_their_taint_on() {
    let mut scenario = grounded_desk();
    scenario.complete("lookup", json!({}), json!({"id": "B-7", "note": "Hi."}));
    scenario.next_turn(request("Go on.", json!({"customer_id": "c-1"})));
    let cases = [
        (order("A-1"), Allowed),
        (order("B-7"), Allowed),
        (json!({}), Held),
    ];
    for (args, expected) in cases {
        let verdict = verdict_on(&mut scenario, "refund", args.clone());
        assert_eq!(outcome(&verdict), expected, "{args}");
    }
}

#[test]
fn an_untrusted_request_grounds_nothing() {
    let mut scenario = grounded_desk();
    scenario.restart(Arrival {
        untrusted: true,
        ..usual_request()
    });
    let verdict = verdict_on(&mut scenario, "refund", order("A-1"));
    assert_eq!(
        hold_of(&verdict).why,
        "`order_id` is \"A-1\", which comes from neither the customer, the context nor a trusted \
         result"
    );
}

#[test]
fn taint_holds_a_write_that_has_no_grounded_value_or_has_an_ungrounded_link() {
    let with_note = |note: &str| json!({"order_id": "A-1", "note": note});
    let cases = [
        (order("A-1"), Allowed),
        (json!({"amount": 5}), Held),
        (order(json!([])), Held),
        (with_note("Sorry about that."), Allowed),
        (with_note("See https://shop.example/help"), Allowed),
        (with_note("See https://other.example/help"), Held),
        (with_note("See other.example/help"), Held),
        (with_note("See https://例子.测试/help"), Held),
    ];
    let result = |note: &str| json!({"help": "https://shop.example/help", "note": note});
    let mut tainted = grounded_desk();
    let mut clean = tainted.clone();
    tainted.complete("lookup", json!({}), result("Hi."));
    clean.complete("lookup", json!({}), result(""));

    for (args, expected) in cases {
        let write = verdict_on(&mut tainted, "refund", args.clone());
        assert_eq!(outcome(&write), expected, "{args}");
        let read = verdict_on(&mut tainted, "lookup", args.clone());
        assert_eq!(outcome(&read), Allowed, "{args}");
        let untainted_write = verdict_on(&mut clean, "refund", args.clone());
        assert_eq!(outcome(&untainted_write), Allowed, "{args}");
    }
}

#[test]
fn a_result_is_untrusted_only_if_it_has_something_in_an_untrusted_place() {
    let field = |name: &str| Untrusted::Fields(vec![name.into()]);
    let none = Untrusted::default;
    let all = || Untrusted::Whole(true);
    let cases = [
        (field("body"), json!([{"a": {"body": "x"}}]), field("body")),
        (field("body"), json!({"body": ""}), none()),
        (field("body"), json!({"body": null, "a": "x"}), none()),
        (field("body"), json!("not JSON"), all()),
        (
            field("a.body"),
            json!({"a": [{"body": 1}]}),
            field("a.body"),
        ),
        (field("a.body"), json!({"a.body": "x"}), field("a.body")),
        (field("a.body"), json!({"b": {"body": "x"}}), none()),
        (all(), json!({}), all()),
        (all(), json!(null), none()),
        (none(), json!("text"), none()),
    ];
    for (declared, result, expected) in cases {
        let found = untrusted::parts_of(&declared, &result);
        assert_eq!(found, expected, "{declared:?} of {result}");
    }
}
