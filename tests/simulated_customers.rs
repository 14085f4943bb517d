//! Tests of the cases of `reach eval` in which a model plays the customer.

use serde_json::json;

use crate::support::*;

const STOP: &str = "###STOP###";

/// All that a route has been sent.
fn seen(world: &World, route: &str) -> String {
    let sent = world.server.sent(route).into_iter();
    sent.map(|sent| sent.text).collect()
}

#[tokio::test]
async fn a_customer_answers_questions_confirms_and_sees_only_the_answers() {
    let world = World::new().await;
    let tools = tool("look", "read", "") + &tool("refund", "write", "confirm_when = 'true'");
    world.topology(&(worker("desk", &["look", "refund"], "") + &tools + CUSTOMER_MODEL));
    world.server.replies("look", [(200, json!("TEAM-ONLY"))]);
    world.serve_in_turn(
        "customer",
        ["I want a refund.", "A-1.", "Yes.", "Thanks! ###STOP###"].map(say),
    );
    world.serve_in_turn(
        "v1",
        [
            call("look", "all"),
            say("WHICH-ORDER?"),
            call("refund", "A-1"),
            say("Refunded."),
        ],
    );
    world.cases(&[json!({
        "customer": "PERSONA",
        "context": {"customer_id": "HOSTS-ID"},
        "expect": "turns == 3 && answers[0] == 'WHICH-ORDER?' && answer == answers[2] \
            && status == 'done' && pending == [] && calls.map(c, c.tool) == ['look', 'refund'] \
            && actions.map(a, a.args.order_id) == ['A-1']",
    })]);

    let report = world.eval_passes(&["--json"]).await.json();
    assert_has(seen(&world, "customer"), &["PERSONA", "WHICH-ORDER?"]);
    assert_lacks(
        seen(&world, "customer"),
        &["TEAM-ONLY", "HOSTS-ID", "INSTRUCTIONS"],
    );
    assert_lacks(seen(&world, "v1"), &["PERSONA", "Thanks!"]);
    assert_eq!(world.server.sent("refund").len(), 0);
    // The run that the yes carried on counts once, and the customer's tokens count apart.
    let asked = world.server.sent("v1").len() as f64;
    assert_eq!(report["tokens_per_trial"], asked * 1100.0);
    assert_eq!(report["customer_tokens_per_trial"], 4400.0);
}

#[tokio::test]
async fn a_customer_who_never_stops_has_ten_turns_or_those_of_the_case() {
    let world = World::new().await;
    world.topology(&(worker("desk", &[], "") + CUSTOMER_MODEL));
    world.serve_in_turn("customer", [say("And?")]);
    world.serve_in_turn("v1", [say("Well.")]);
    world.cases(&[
        json!({"customer": "Talkative.", "expect": "turns == 10"}),
        json!({"customer": "Talkative.", "max_turns": 2, "expect": "turns == 2"}),
    ]);
    world.eval_passes(&[]).await;
    assert_eq!(world.server.sent("customer").len(), 12);
}

#[tokio::test]
async fn a_customer_carries_on_from_their_own_fixed_lines() {
    let world = World::new().await;
    world.topology(&(worker("desk", &[], "") + CUSTOMER_MODEL));
    world.serve_in_turn("customer", ["More.", STOP].map(say));
    world.serve_in_turn("v1", ["FOR-ANOTHER", "FOR-ADA", "Bye."].map(say));
    let line = |key: &str, id: &str, expect: &str| json!({key: "Hi.", "conversation": "7", "context": {"customer_id": id}, "expect": expect});
    world.cases(&[
        line("input", "c-2", "turns == 1"),
        line("input", "c-1", "turns == 1"),
        line("customer", "c-1", "answers == ['FOR-ADA', 'Bye.']"),
    ]);
    world.eval_passes(&[]).await;
    assert_has(&world.server.sent("customer")[0].text, &["FOR-ADA"]);
    assert_lacks(seen(&world, "customer"), &["FOR-ANOTHER"]);
}

#[tokio::test]
async fn a_customer_who_cannot_write_fails_the_trial_whatever_it_expects() {
    let world = World::new().await;
    world.topology(&(worker("desk", &[], "") + CUSTOMER_MODEL));
    world.cases(&[json!({"customer": "Shy.", "expect": "true"})]);
    let refusal = json!({"error": {"message": "WRONG-KEY"}});
    for (status, body, cause) in [
        (200, completion(&say(STOP)), "without a message"),
        (401, refusal, "WRONG-KEY"),
        (200, completion(&say(" ")), "the simulated customer cannot"),
    ] {
        world.server.replies("customer", [(status, body)]);
        assert_has(world.eval(&[]).await.out, &["✗ 0/1", cause]);
    }
    assert_eq!(world.server.sent("v1").len(), 0);
}

#[tokio::test]
async fn the_customers_model_is_shown_no_masked_value() {
    let world = World::new().await;
    let privacy = "[privacy]\nmask = ['email']\nmask_fields = ['street']\n";
    let source = worker("desk", &["look"], "") + &tool("look", "read", "");
    world.topology(&(source + CUSTOMER_MODEL + privacy));
    let record = json!({"street": "Mill Lane"});
    world.server.replies("look", [(200, record)]);
    world.serve_in_turn("customer", ["What do you know?", STOP].map(say));
    let answer = say("KNOWN: ada@example.com, Mill Lane, Elm Road");
    world.serve_in_turn("v1", [call("look", "A-1"), answer]);
    world.cases(&[json!({"customer": "Ada.", "context": {"street": "Elm Road"}, "expect": "answer.contains('Mill Lane')"})]);
    world.eval_passes(&[]).await;
    assert_has(seen(&world, "customer"), &["KNOWN: [email-"]);
    assert_lacks(
        seen(&world, "customer"),
        &["ada@example.com", "Mill Lane", "Elm Road"],
    );
}

#[tokio::test]
async fn a_spreadsheet_can_hold_customers_and_canned_results() {
    let world = World::new().await;
    world.topology(&(desk("look", "read", "") + CUSTOMER_MODEL));
    world.serve_in_turn("customer", [say("我的订单呢？")]);
    world.serve_scripts([("desk", vec![call("look", "A-1"), say("到了。")])]);
    for table in [
        "\u{feff}Customer;Max turns;Canned;Expect\r\n\
         小林;2;\"{\"\"look\"\": 7}\";turns == 2 && calls[0].result == 7\r\n",
        // Beside an `input`, the column is a value of the context, as it is in a batch.
        "input,customer,expect\nHi,Ada,context.customer == 'Ada'\n",
    ] {
        world.write("cases.csv", table);
        let args = ["eval", "cases.csv", "--fail-under", "100"];
        let finished = world.reach(&args).await;
        assert_eq!(finished.code, Some(0), "{}{}", finished.out, finished.err);
    }
    assert_eq!(world.server.sent("customer").len(), 2);
}

#[tokio::test]
async fn a_case_that_cannot_be_simulated_is_refused_with_its_line() {
    let world = World::new().await;
    world.topology(&worker("desk", &[], ""));
    for (mut case, cause) in [
        (json!({"customer": "Ada."}), "add `[models.customer]`"),
        (json!({"customer": "Ada.", "input": "Hi"}), "not both"),
        (json!({"input": "Hi", "max_turns": 2}), "needs `customer`"),
        (json!({}), "no `input`"),
    ] {
        case["expect"] = "true".into();
        world.cases(&[case]);
        let refused = world.eval(&[]).await;
        assert_eq!(refused.code, Some(2));
        assert_has(refused.err, &["line 1", cause]);
    }

    // A batch would send for real what such a line takes to be canned.
    world.cases(&[json!({"input": "Hi", "canned": {}})]);
    let refused = world.reach(&["run", "--batch", "cases.jsonl"]).await;
    assert_has(refused.err, &["only for `reach eval`"]);
    assert_eq!(world.server.sent("v1").len(), 0);
}
