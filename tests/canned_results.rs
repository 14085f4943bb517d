//! Tests of the results that a case of `reach eval` gives in place of its tools' own.

use agent_reach::model::ModelReply;
use serde_json::{Value, json};

use crate::support::*;

fn case(canned: Value, expect: &str) -> Value {
    json!({"input": "A-1 and A-2, please.", "canned": canned, "expect": expect})
}

#[tokio::test]
async fn any_tool_can_be_canned_and_is_then_never_reached() {
    let world = World::new().await;
    let others = r#"
        [tools.count]
        permission = "read"
        sql = { url = "sqlite://missing.db", query = "SELECT 1" }
        [tools.touch]
        permission = "write"
        command = ["touch", "touched"]
        [tools.planned]
        permission = "read"
    "#;
    let policy = r#"
        facts.order = { call = "look", args = { order_id = "args.order_id" } }
        deny_when = "facts.order.paid < 5"
        ok_when = "status == 200 && result.id != ''"
    "#;
    world.topology(
        &(worker("desk", &["refund", "count", "touch", "planned"], "")
            + &tool("look", "read", "")
            + &tool("refund", "write", policy)
            + others),
    );
    let step = call("refund", "A-1")
        .and_call("count", json!({}))
        .and_call("touch", json!({}))
        .and_call("planned", json!({}));
    world.serve_scripts([("desk", vec![step, say("Done.")])]);
    // This number has more digits than a float can hold.
    world.write(
        "canned.json",
        r#"{"look": {"paid": 5}, "count": [1], "touch": "ok", "planned": 12345678901234567890123}"#,
    );
    world.cases(&[
        case(
            json!({"refund": {"id": "r-1"}}),
            "size(actions) == 2 && calls.map(c, c.result) \
             == [{'id': 'r-1'}, [1], 'ok', '12345678901234567890123']",
        ),
        case(json!({"refund": {"id": ""}}), "!calls[0].ok"),
        case(
            json!({"look": {"paid": 4}}),
            "!actions.exists(a, a.tool == 'refund')",
        ),
    ]);
    world
        .eval_passes(&["--canned", "canned.json", "--send-writes"])
        .await;
    assert_eq!(world.server.sent("look").len(), 0);
    assert_eq!(world.server.sent("refund").len(), 0);
    assert!(!world.path("touched").exists());
}

#[tokio::test]
async fn the_first_entry_that_fits_answers_and_any_other_read_is_made() {
    let world = World::new().await;
    world.topology(&desk("look", "read", ""));
    world.server.replies("look", [(200, json!("real"))]);
    let steps = vec![call("look", "A-1"), call("look", "A-2"), say("Done.")];
    world.serve_scripts([("desk", steps)]);
    let second = json!({"tool": "look", "args": {"order_id": "A-2"}, "result": "second"});
    let any = json!({"tool": "look", "result": "any"});
    let down_once = json!({"tool": "look", "status": 503, "times": 1});
    let refused = json!({"tool": "look", "status": 422, "times": 1, "result": "No."});
    world.cases(&[
        case(
            json!([second]),
            "calls.map(c, c.result) == ['real', 'second']",
        ),
        case(
            json!([second, any]),
            "calls.map(c, c.result) == ['any', 'second']",
        ),
        case(
            json!([down_once, any]),
            "calls.map(c, c.result) == ['any', 'any']",
        ),
        case(json!([refused, any]), "calls.map(c, c.ok) == [false, true]"),
    ]);
    // Each trial has all of an entry's `times` again.
    world.eval_passes(&["--trials", "2"]).await;
    assert_eq!(world.server.sent("look").len(), 2);
}

#[tokio::test]
async fn a_write_that_is_canned_to_time_out_waits_for_a_person() {
    let world = World::new().await;
    world.topology(&desk("refund", "write", ""));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Done.")])]);
    let unknown = "actions == [] && pending[0].kind == 'unknown_outcome'";
    world.cases(&[
        case(json!([{"tool": "refund", "timeout": true}]), unknown),
        case(json!([{"tool": "refund", "status": 500}]), unknown),
        case(json!([]), "actions[0].result == {}"),
    ]);
    world.eval_passes(&[]).await;
}

#[tokio::test]
async fn canned_results_hold_for_the_rest_of_their_conversation() {
    let world = World::new().await;
    world.topology(&desk("look", "read", ""));
    world.serve_scripts([("desk", vec![call("look", "A-1"), say("Done.")])]);
    let mut cases = [
        case(json!({"look": 1}), "calls[0].result == 1"),
        case(json!({}), "calls[0].result == 1"),
        case(json!({"look": 2}), "calls[0].result == 2"),
    ];
    for case in &mut cases {
        case["conversation"] = "7".into();
    }
    world.cases(&cases);
    world.eval_passes(&[]).await;
}

#[tokio::test]
async fn an_email_that_is_not_sent_must_still_go_to_a_grounded_address() {
    let world = World::new().await;
    let smtp = Smtp::start(&["250 ok"]).await;
    let email = format!(
        "[tools.send]\npermission = 'write'\nemail = {{ url = '{}', from = 'shop@example.com' }}\n",
        smtp.url
    );
    world.topology(&(worker("desk", &["send"], "") + &email));
    let mail = json!({"to": "ada@example.org", "subject": "Hi", "text": "Hello."});
    let steps = vec![ModelReply::call("send", mail), say("Done.")];
    world.serve_scripts([("desk", steps)]);
    world.cases(&[
        json!({"input": "Write to ada@example.org", "expect": "size(actions) == 1"}),
        json!({"input": "Write to someone.", "expect": "actions == []"}),
    ]);
    world.eval_passes(&[]).await;
    assert!(smtp.messages().is_empty());
}

#[tokio::test]
async fn a_canned_result_that_no_call_could_get_is_refused() {
    let world = World::new().await;
    world.topology(&desk("refund", "write", ""));
    for (canned, cause) in [
        (json!({"refnud": 1}), "did you mean `refund`"),
        (
            json!([{"tool": "refund", "args": {"order": "A-1"}}]),
            "no argument `order`",
        ),
        (json!([{"tool": "refund", "reslt": 1}]), "`reslt`"),
        (json!([{"tool": "refund", "status": 7}]), "200 to 599"),
        (json!("refund"), "write canned results as"),
    ] {
        world.cases(&[case(canned.clone(), "true")]);
        let refused = world.eval(&[]).await;
        assert_eq!(refused.code, Some(2));
        assert_has(refused.err, &["line 1", cause]);

        world.cases(&[case(json!({}), "true")]);
        world.write("canned.json", canned.to_string());
        let refused = world.eval(&["--canned", "canned.json"]).await;
        assert_eq!(refused.code, Some(2));
        assert_has(refused.err, &[cause]);
    }
    assert_eq!(world.server.sent("v1").len(), 0);
}
