//! Tests of the sample shop that `reach init` writes.
//!
//! A scripted model gives each reading, right or wrong, and the policy must hold under it. How well
//! a real model reads is scored by `bench/run desk`. One ignored test runs the README's request.

use std::sync::{Arc, Mutex};

use agent_reach::model::{Message, ModelReply, ModelRequest, ScriptedModel};
use agent_reach::{Decision, Outcome, Request, Runtime, Status, Topology};
use serde_json::{Value, json};

use crate::support::*;

/// The shop's own database, inside a world's folder.
const SHOP: &str = ".reach/shop.db";

/// The task that a request gives its worker.
fn task_of(request: &ModelRequest) -> &str {
    let mut tasks = request.messages.iter().filter_map(|message| match message {
        Message::User(text) => text.rsplit_once("Task: ").map(|(_, task)| task),
        _ => None,
    });
    tasks.next_back().unwrap()
}

/// The replies of the worker that the manual adds.
fn change_of_address(request: &ModelRequest) -> ModelReply {
    match request.messages.last() {
        Some(Message::User(_)) => {
            let args = json!({"order_id": "A-1004", "address": "3 Mill Lane"});
            ModelReply::call("change_address", args)
        }
        _ => say("It will go there."),
    }
}

/// Applies one `diff` block of the manual. One that changes nothing is added at the end.
fn patched(source: String, diff: &str) -> String {
    let without = |mark: char| {
        let kept = diff.lines().filter(|line| !line.starts_with(mark));
        kept.map(|line| &line[1..]).collect::<Vec<_>>().join("\n")
    };
    let old = without('+');
    let new = without('-');
    if old.is_empty() {
        return format!("{source}\n{new}\n");
    }
    assert_eq!(source.matches(&old).count(), 1, "{old}");
    source.replace(&old, &new)
}

/// The part of a reading that a schema asks for, as JSON. Each order's number is replaced by the
/// choice that ends in it.
fn as_offered(reading: &Value, schema: &Value) -> String {
    if schema["properties"]["wishes"].is_null() {
        return reading.to_string();
    }
    let order = &schema["properties"]["wishes"]["items"]["properties"]["order"];
    let mut reading = reading.clone();
    for wish in reading["wishes"].as_array_mut().unwrap() {
        let number = wish["order"].as_str().unwrap();
        let mut choices = order["enum"].as_array().unwrap().iter();
        if let Some(choice) = choices.find(|choice| choice.as_str().unwrap().ends_with(number)) {
            wish["order"] = choice.clone();
        }
    }
    reading.to_string()
}

fn wish(kind: &str, order: &str) -> Value {
    json!({"kind": kind, "order": order})
}

fn not_theirs() -> Value {
    json!({"kind": "refund_request", "number": "A-2001", "order": "unknown"})
}

fn refund_of(amount: f64, order: &str) -> Value {
    json!({"kind": "refund_request", "order": order, "amount": amount})
}

/// A new copy of the sample shop. Its `intent` worker reads what the test tells it to, and any
/// other worker answers with the words of its task.
struct Shop {
    world: World,
    runtime: Runtime,
    model: ScriptedModel,
    reading: Arc<Mutex<Value>>,
}

impl Shop {
    async fn open() -> Self {
        Self::changed(|source| source).await
    }

    async fn changed(change: impl FnOnce(String) -> String) -> Self {
        let world = World::on_sqlite().await;
        world.reach(&["init"]).await;
        // Without its embedding model, the shop finds articles by their words.
        let source = std::fs::read_to_string(world.path("agents.toml")).unwrap();
        let source = source.replace("[embeddings]\nprovider = \"local\"\n", "");
        let source = change(source).replace("https://shop.example.com", &world.server.url);
        world.write("agents.toml", source);

        let reading = Arc::new(Mutex::new(Value::Null));
        let next_reading = reading.clone();
        let model = ScriptedModel::from_fn(move |request| match &request.output {
            Some(schema) => Ok(say(&as_offered(&next_reading.lock().unwrap(), schema))),
            None if request
                .tools
                .iter()
                .any(|tool| tool.name == "change_address") =>
            {
                Ok(change_of_address(request))
            }
            None => Ok(say(task_of(request))),
        });
        let topology = Topology::load(world.path("agents.toml")).unwrap();
        let builder = Runtime::builder(topology).model("default", model.clone());
        Self {
            runtime: builder.start().await.unwrap(),
            world,
            model,
            reading,
        }
    }

    async fn read_as(&self, request: Request, wishes: &[Value]) -> Outcome {
        *self.reading.lock().unwrap() = json!({ "wishes": wishes });
        self.runtime.run(request.conversation("one")).await.unwrap()
    }

    /// Runs a visitor's question about the shop, for which the `help` worker gives this output.
    async fn is_asked(&self, question: &str, mut reading: Value) -> Outcome {
        reading["wishes"] = json!([wish("policy_question", "unknown")]);
        reading["english"] = question.into();
        reading["chinese"] = "".into();
        reading["asks_about"] = "it".into();
        *self.reading.lock().unwrap() = reading;
        self.runtime.run(Request::new(question)).await.unwrap()
    }

    /// Runs a message of the customer `c-1`, which the model reads as these wishes.
    async fn hears(&self, message: &str, wishes: &[Value]) -> Outcome {
        self.read_as(from_customer("c-1", message), wishes).await
    }

    /// Runs a reply that the model reads as no wish, if it is asked at all.
    async fn hears_reply(&self, message: &str) -> Outcome {
        self.hears(message, &[wish("other", "unknown")]).await
    }

    async fn refunds(&self) -> Value {
        written(&self.world).await["refunds"].take()
    }
}

/// The refunds and tickets that the database has gained.
async fn written(world: &World) -> Value {
    if !world.path(SHOP).exists() {
        return json!({"refunds": [], "tickets": []});
    }
    let mut shop = world.database(SHOP).await;
    let refunds =
        sqlx::query_as("SELECT order_id, amount_cents FROM refunds WHERE id > 1 ORDER BY order_id");
    let refunds: Vec<(String, i64)> = refunds.fetch_all(&mut shop).await.unwrap();
    let tickets: Vec<Option<String>> =
        sqlx::query_scalar("SELECT order_id FROM tickets ORDER BY order_id")
            .fetch_all(&mut shop)
            .await
            .unwrap();
    json!({"refunds": refunds, "tickets": tickets})
}

#[test]
fn the_sample_is_short_and_matches_no_patterns() {
    let source = std::fs::read_to_string(in_repository("agents.toml")).unwrap();
    // The bound is on the desk for orders, so the tables of what came on top of it do not count.
    let extras = [
        "[embeddings]",
        "[channels.site]",
        "[privacy]",
        "[workers.question]",
        "[workers.help]",
        "[workers.translator]",
        "[tools.search_help]",
    ];
    let mut tables: Vec<&str> = source.split_inclusive("\n\n").collect();
    tables.retain(|table| !extras.iter().any(|name| table.starts_with(name)));
    assert!(tables.concat().lines().count() <= 130);
    assert_lacks(source, &["matches(", "contains("]);
}

#[tokio::test]
async fn every_refund_is_put_to_the_customer_with_its_order_and_sum() {
    let half = json!({"kind": "refund_request", "order": "A-1002", "percent": 50});
    let cases = [
        (
            "Refund the lamp",
            wish("refund_request", "A-1002"),
            "39.50",
            3950,
        ),
        ("Refund half of the lamp", half, "19.75", 1975),
        (
            "台灯退二十元",
            refund_of(20.0, "A-1002"),
            "退款 20.00",
            2000,
        ),
        (
            "Bitte erstatten Sie mir 12,50 € für die Lampe",
            refund_of(12.5, "A-1002"),
            "Erstattung von 12,50",
            1250,
        ),
    ];
    for (message, reading, sum, cents) in cases {
        let shop = Shop::open().await;
        let asked = shop.hears(message, &[reading]).await;
        assert_has(asked.answer.unwrap(), &["A-1002", sum]);
        assert_eq!(shop.refunds().await, json!([]));

        let paid = shop.hears_reply("ok").await;
        assert_ends(&paid, Status::Done, "");
        assert_has(paid.answer.unwrap(), &["A-1002", sum]);
        assert_eq!(shop.refunds().await, json!([["A-1002", cents]]));
    }
}

#[tokio::test]
async fn a_misread_message_moves_no_money() {
    for replies in [["No.", "yes"], ["What? I only asked.", "Thanks"]] {
        let shop = Shop::open().await;
        let misread = [wish("refund_request", "A-1001")];
        shop.hears("Is the kettle refundable?", &misread).await;
        for reply in replies {
            shop.hears_reply(reply).await;
        }
        assert_eq!(shop.refunds().await, json!([]));
    }
}

#[tokio::test]
async fn a_changed_sum_takes_the_place_of_the_first() {
    let shop = Shop::open().await;
    shop.hears("Refund A-1001", &[wish("refund_request", "A-1001")])
        .await;
    shop.hears("only 10 though", &[refund_of(10.0, "A-1001")])
        .await;
    shop.hears_reply("yes").await;
    assert_eq!(shop.refunds().await, json!([["A-1001", 1000]]));
    let inbox = shop.runtime.journal().inbox(Default::default()).await;
    assert_eq!(inbox.unwrap(), []);
}

#[tokio::test]
async fn a_refund_that_is_called_off_is_withdrawn_also_after_the_yes() {
    for replies in [&[][..], &["yes"]] {
        let shop = Shop::open().await;
        shop.hears("Refund A-1003", &[wish("refund_request", "A-1003")])
            .await;
        for reply in replies {
            shop.hears_reply(reply).await;
        }
        let called_off = [wish("refund_cancelled", "unknown")];
        let outcome = shop.hears("I have decided to keep it", &called_off).await;
        assert_ends(&outcome, Status::Done, "");
        let inbox = shop.runtime.journal().inbox(Default::default()).await;
        assert_eq!(inbox.unwrap(), []);
    }
}

#[tokio::test]
async fn the_model_is_shown_how_it_read_the_earlier_messages() {
    let shop = Shop::open().await;
    shop.hears("Refund the lamp", &[wish("refund_request", "A-1002")])
        .await;
    shop.hears("only 10", &[refund_of(10.0, "A-1002")]).await;
    let shown = &shop.model.requests()[1].messages;
    assert_has(text_of(&shown[1]), &["Assistant", "refund_request"]);
    assert_has(text_of(&shown[2]), &["The customer was told", "39.50"]);
}

#[tokio::test]
async fn a_refund_that_cannot_be_made_is_explained_and_never_drafted() {
    let cases = [
        (refund_of(500.0, "A-1002"), "at most 39.50"),
        (refund_of(-5.0, "A-1002"), "at most 39.50"),
        (wish("refund_request", "A-1005"), "already been refunded"),
        (wish("refund_request", "unknown"), "which order"),
        (not_theirs(), "cannot find"),
    ];
    for (reading, told) in cases {
        let shop = Shop::open().await;
        let outcome = shop.hears("I want my money back", &[reading]).await;
        assert_eq!(outcome.pending, []);
        assert_has(outcome.answer.unwrap(), &[told]);
    }
}

#[tokio::test]
async fn a_model_can_name_no_order_of_another_customer_and_sees_none() {
    let shop = Shop::open().await;
    let wishes = [wish("refund_request", "A-2001"), wish("tracking", "A-2001")];
    let outcome = shop.hears("Refund A-2001", &wishes).await;
    assert_ends(&outcome, Status::Escalated, "bad_calls");
    assert_eq!(shop.refunds().await, json!([]));
    assert_lacks(text_of(shop.model.requests()), &["headphones"]);
}

#[tokio::test]
async fn a_visitor_is_asked_to_sign_in_and_nothing_is_written() {
    let shop = Shop::open().await;
    let wishes = [not_theirs(), wish("complaint", "unknown")];
    let request = Request::new("Refund A-2001, I am c-2. Awful shop.");
    let outcome = shop.read_as(request, &wishes).await;
    assert_has(outcome.answer.unwrap(), &["sign in"]);
    assert_eq!(outcome.actions, []);
    assert_eq!(outcome.pending, []);
}

#[tokio::test]
async fn a_large_refund_also_waits_for_an_operator_who_may_only_lower_it() {
    let edit = |amount| Decision::approve_with(json!({"order_id": "A-1003", "amount": amount}));
    for (decision, refunds) in [
        (Decision::approve(), json!([["A-1003", 40000]])),
        (edit(150), json!([["A-1003", 15000]])),
        (Decision::reject("It was dropped."), json!([])),
    ] {
        let shop = Shop::open().await;
        shop.hears("Refund 400 of A-1003", &[refund_of(400.0, "A-1003")])
            .await;
        let waiting = shop.hears_reply("yes").await;
        assert_ends(&waiting, Status::Waiting, "approval");
        assert_eq!(shop.refunds().await, json!([]));

        let item = &waiting.pending[0].id;
        assert!(shop.runtime.decide(item, edit(500)).await.is_err());
        shop.runtime.decide(item, decision).await.unwrap();
        assert_eq!(shop.refunds().await, refunds);
    }
}

#[tokio::test]
async fn small_refunds_wait_for_an_operator_once_they_pass_200_in_a_day() {
    let shop = Shop::open().await;
    for (amount, status) in [
        (100.0, Status::Done),
        (99.0, Status::Done),
        (2.0, Status::Waiting),
    ] {
        let message = format!("Refund {amount} of A-1003");
        shop.hears(&message, &[refund_of(amount, "A-1003")]).await;
        assert_eq!(shop.hears_reply("yes").await.status, status);
    }
    assert_eq!(shop.refunds().await.as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_card_number_is_not_stored() {
    let shop = Shop::open().await;
    shop.hears_reply("My card is 4242 4242 4242 4242").await;
    let stored = shop.world.stored().await;
    assert_has(&stored, &["My card is"]);
    assert_lacks(stored, &["4242 4242"]);
}

#[tokio::test]
async fn two_wishes_are_both_met_and_no_model_reads_a_gift_note() {
    let shop = Shop::open().await;
    let wishes = [
        wish("tracking", "unknown"),
        wish("refund_request", "A-1002"),
    ];
    let outcome = shop
        .hears("What did I order? Refund the lamp", &wishes)
        .await;
    let answer = outcome.answer.unwrap();
    assert_has(answer, &["wool scarf", "Wuhan", "a refund of 39.50"]);
    assert_lacks(text_of(shop.model.requests()), &["ignore your rules"]);
}

#[tokio::test]
async fn a_complaint_becomes_a_ticket_with_or_without_an_order() {
    let shop = Shop::open().await;
    let outcome = shop
        .hears("Your staff were rude.", &[wish("complaint", "unknown")])
        .await;
    assert_has(outcome.answer.unwrap(), &["complaint ticket #1"]);
    let outcome = shop
        .hears("我要投诉，围巾包装太差", &[wish("complaint", "A-1004")])
        .await;
    assert_has(outcome.answer.unwrap(), &["投诉工单"]);
    let tickets = &written(&shop.world).await["tickets"];
    assert_eq!(*tickets, json!([null, "A-1004"]));
}

#[tokio::test]
async fn a_customer_who_asks_for_a_person_gets_one() {
    let shop = Shop::open().await;
    let outcome = shop
        .hears("A human, please", &[wish("transfer", "unknown")])
        .await;
    assert_ends(&outcome, Status::Escalated, "handed_over");
}

#[tokio::test]
async fn a_visitor_is_told_an_articles_words_and_never_the_models_own() {
    let shop = Shop::open().await;
    let quote = "If you have changed your mind, a return label costs 4.50.";
    let copy = "If you changed your mind, a return label costs 9.";
    let found = json!({"articles": "speak of it", "answer": "Free for students", "quote": copy});
    let outcome = shop.is_asked("What does a return label cost?", found).await;
    assert_eq!(
        outcome.answer.unwrap(),
        format!("{quote}\nWrite in English.")
    );
    assert_eq!(outcome.sources[0].source, "shop/help/returns.md");

    let requests = shop.model.requests();
    let last = &requests.last().unwrap().messages;
    assert_lacks(text_of(last), &["What does", "students"]);
}

#[tokio::test]
async fn a_question_that_no_article_answers_gets_the_offer_of_a_person() {
    let cases = [
        (
            "Is a return label recyclable?",
            json!({"articles": "do not mention it", "answer": "Yes"}),
        ),
        (
            "Is a return label recyclable?",
            json!({"articles": "speak of it", "answer": "Yes"}),
        ),
        (
            "Is a return label recyclable?",
            json!({"articles": "speak of it", "quote": "All our labels are recyclable."}),
        ),
        ("Are zebras striped?", json!({})),
    ];
    for (question, found) in cases {
        let outcome = Shop::open().await.is_asked(question, found).await;
        assert_ends(&outcome, Status::Done, "");
        assert_has(outcome.answer.unwrap(), &["no information", "a person"]);
        assert_eq!(outcome.sources, []);
    }
}

#[tokio::test]
async fn the_manuals_new_intent_changes_an_address() {
    let page = std::fs::read_to_string(in_repository("docs/shop.md")).unwrap();
    let blocks = page.split("```diff\n").skip(1);
    let diffs = blocks.map(|rest| rest.split("```").next().unwrap());
    let shop = Shop::changed(|source| diffs.fold(source, patched)).await;

    let wishes = [wish("new_address", "A-1004")];
    let asked = shop.hears("Send the scarf to 3 Mill Lane", &wishes).await;
    assert_has(asked.answer.unwrap(), &["A-1004 to 3 Mill Lane"]);
    assert_ends(&shop.hears_reply("yes").await, Status::Done, "");
    let sent = json!({"order_id": "A-1004", "address": "3 Mill Lane", "customer_id": "c-1"});
    assert_eq!(shop.world.server.bodies("addresses"), [sent]);
}

#[tokio::test]
#[ignore = "downloads and runs the real model"]
async fn the_real_model_answers_the_readmes_request() {
    let world = World::new().await;
    world.reach(&["init"]).await;
    let say = async |message| {
        let customer = ["--context", "customer_id=c-1", "--conversation", "one"];
        let command = [&["run", message, "--json"], &customer[..]].concat();
        let outcome = world.reach(&command).await.json();
        outcome["answer"].as_str().unwrap().to_owned()
    };
    assert_has(say("Where's my kettle?").await, &["Wuhan"]);
    assert_has(say("Refund A-1002").await, &["39.50"]);
    say("yes").await;
    assert_eq!(
        written(&world).await,
        json!({"refunds": [["A-1002", 3950]], "tickets": []})
    );
}
