//! Tests that hosted models see stand-ins, while tools, customers and the journal get real values.

use std::sync::{Arc, Mutex};

use agent_reach::model::{Message, ModelReply, ModelRequest, ScriptedModel};
use agent_reach::{Request, Status};
use serde_json::json;

use crate::support::ralph::*;
use crate::support::*;

const MASK: &str = "[privacy]\nmask = ['email', 'phone']\nmask_fields = ['address']\n";
const EMAIL: &str = "kim@example.org";

/// The stand-ins with this label that a request shows, in order.
fn stand_ins(request: &ModelRequest, label: &str) -> Vec<String> {
    let text = text_of((&request.messages, &request.tools));
    let opening = format!("[{label}-");
    let starts = text.match_indices(&opening).map(|(at, _)| at);
    starts
        .map(|at| text[at..at + label.len() + 11].to_owned())
        .collect()
}

fn has_results(request: &ModelRequest) -> bool {
    matches!(request.messages.last(), Some(Message::Tool { .. }))
}

/// A model that passes the first stand-in of an email to `look`, and then repeats it.
fn copying() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let stand_in = stand_ins(request, "email").remove(0);
        if has_results(request) {
            return Ok(say(&format!("Sent to {stand_in}.")));
        }
        Ok(call("look", &stand_in))
    })
}

#[tokio::test]
async fn a_stand_in_is_stable_in_its_conversation_and_grounds_like_its_value() {
    let world = World::new().await;
    world.server.replies(
        "look",
        [(200, json!({"to": EMAIL, "note": "Ring\n13812345678"}))],
    );
    let source = MASK.to_owned()
        + &worker("desk", &["look"], "grounded_answer = true")
        + &tool("look", "read", "grounded = ['order_id']");
    let model = copying();
    let first = Request::new(format!("I am {EMAIL}, order 1002340077")).conversation("7");
    let outcome = world.start(&source, &model).await.run(first).await.unwrap();
    assert_eq!(outcome.answer.unwrap(), format!("Sent to {EMAIL}."));
    assert_eq!(world.server.bodies("look"), [json!({"order_id": EMAIL})]);

    // Another runtime carries the conversation on.
    let runtime = world.start(&source, &model).await;
    runtime
        .run(Request::new("Again").conversation("7"))
        .await
        .unwrap();
    let requests = model.requests();
    assert_lacks(text_of(&requests), &[EMAIL, "13812345678"]);
    assert_has(text_of(&requests), &["1002340077"]);
    let mut all: Vec<String> = requests
        .iter()
        .flat_map(|one| stand_ins(one, "email"))
        .collect();
    all.dedup();
    assert_eq!(all.len(), 1);
    assert_lacks(world.stored().await, &[&all[0]]);

    // Each step's prompt begins with the one before, which is what a provider caches.
    assert!(requests[1].messages.starts_with(&requests[0].messages));
    assert!(requests[3].messages.starts_with(&requests[2].messages));
}

#[tokio::test]
async fn a_stand_in_of_another_conversation_gives_nothing() {
    let world = World::new().await;
    let source = MASK.to_owned() + &desk("look", "read", "");
    let model = copying();
    let runtime = world.start(&source, &model).await;
    for conversation in ["7", "8"] {
        runtime
            .run(Request::new(EMAIL).conversation(conversation))
            .await
            .unwrap();
    }
    let theirs = stand_ins(&model.requests()[0], "email").remove(0);
    assert_ne!(theirs, stand_ins(&model.requests()[2], "email")[0]);

    let thief = script([call("look", &theirs), say(&theirs)]);
    let request = Request::new(format!("I am bo@example.org. Who is {theirs}?")).conversation("9");
    let outcome = world
        .start(&source, &thief)
        .await
        .run(request)
        .await
        .unwrap();
    assert_eq!(outcome.answer, Some(theirs));
    assert_has(&last_results(&thief)[0], &["stands for nothing"]);
    assert_eq!(world.server.sent("look").len(), 2);
}

#[tokio::test]
async fn a_named_field_is_masked_in_every_part_and_comes_back_with_its_quotes() {
    let world = World::new().await;
    let street = "Flat \"B\"\n12 Rose Lane";
    let address = json!({"street": street, "city": "杭州", "floor": 7, "country": "CN"});
    world
        .server
        .replies("look", [(200, json!({"address": address, "items": 7}))]);
    let source = MASK.to_owned()
        + &worker("desk", &["look", "ship"], "")
        + &tool("look", "read", "")
        + &tool("ship", "write", "");
    let model = ScriptedModel::from_fn(|request| {
        Ok(
            match (
                results(request).len(),
                stand_ins(request, "address").first(),
            ) {
                (1, Some(street)) => call("ship", street),
                (2, Some(street)) => say(&format!(
                    "On its way to {}",
                    street.trim_matches(['[', ']'])
                )),
                _ => call("look", "A-1"),
            },
        )
    });
    let outcome = world.run(&source, &model, "Send it again").await;
    assert_eq!(outcome.answer.unwrap(), format!("On its way to {street}"));
    assert_eq!(world.server.bodies("ship"), [json!({"order_id": street})]);
    assert_lacks(text_of(model.requests()), &["Rose", "杭州", "CN"]);
    assert_has(
        &last_results(&model)[0],
        &[r#""floor":[address-"#, r#""items":7"#],
    );
}

#[tokio::test]
async fn a_value_that_a_page_cuts_in_two_is_masked_on_both_pages() {
    let world = World::new().await;
    let result = json!({"address": "Flat 9, Rosewood Gardens, Whitby Crescent"});
    world.server.replies("look", [(200, result)]);
    let source = format!("observation_chars = 30\n{MASK}") + &desk("look", "read", "");
    let read_on = ModelReply::call("reach_read", json!({"call": 1, "offset": 30}));
    let model = script([call("look", "A-1"), read_on, say("Done.")]);
    assert_ends(&world.run(&source, &model, "Hi").await, Status::Done, "");
    assert_eq!(last_results(&model).len(), 2);
    assert_lacks(text_of(model.requests()), &["Rosewood", "Whitby"]);
}

#[tokio::test]
async fn what_a_stage_has_looked_up_is_masked_in_tasks_and_choices() {
    let world = World::new().await;
    world.server.replies(
        "look",
        [(200, json!({"address": "12 Rose Lane", "email": EMAIL}))],
    );
    let source = MASK.to_owned()
        + "[coordinator]\nreply = '{{ answers | join }}'\n"
        + &stage(
            "name = 'account'\nworker = 'clerk'\ncall = 'look'\nargs = { order_id = '\"A-1\"' }",
        )
        + &stage(
            "worker = 'desk'\nafter = ['account']\nsees = []\ntask = 'To {{ results.account.address }}'",
        )
        + &worker("clerk", &["look"], "")
        + &worker("desk", &["mail"], "")
        + &tool("look", "read", "")
        + &tool(
            "mail",
            "write",
            "choices = { order_id = '[results.account.email]' }",
        );
    let model = ScriptedModel::from_fn(|request| {
        if has_results(request) {
            return Ok(say("Done."));
        }
        Ok(call("mail", &stand_ins(request, "email")[0]))
    });
    world.run(&source, &model, "Hi").await;
    assert_eq!(world.server.bodies("mail"), [json!({"order_id": EMAIL})]);
    assert_lacks(text_of(model.requests()), &[EMAIL, "Rose"]);
}

#[tokio::test]
async fn memories_reflections_and_embeddings_are_masked() {
    let world = World::new().await;
    world
        .server
        .replies("look", [(200, json!({"address": "12 Rose Lane"}))]);
    let vector = json!({"data": [{"index": 0, "embedding": [1.0, 0.0]}]});
    world.server.replies("embed", [(200, vector)]);
    let source = MASK.to_owned()
        + "[embeddings]\nprovider = 'openai'\nbase_url = '$WORLD/embed'\nmodel = 'test'\n"
        + &worker(
            "desk",
            &["look"],
            "memory = { scope = 'customer_id' }\ndepth = 'reflect'",
        )
        + &tool("look", "read", "");
    let is_first_run = Arc::new(Mutex::new(true));
    let looks = is_first_run.clone();
    let model = ScriptedModel::from_fn(move |request| {
        Ok(match stand_ins(request, "address").first() {
            Some(address) => say(&format!("The kettle goes to {address}.")),
            None if *looks.lock().unwrap() => call("look", "A-1"),
            None => say("Hello again."),
        })
    });
    let runtime = world.start(&source, &model).await;
    run_and_learn(
        &runtime,
        from_customer("c-1", &format!("My kettle, for {EMAIL}")),
    )
    .await;
    *is_first_run.lock().unwrap() = false;
    run_and_learn(&runtime, from_customer("c-1", "My kettle again")).await;

    assert!(model.requests().iter().any(is_reflection));
    assert_has(
        last_seen(&model),
        &["My kettle, for [email-", "goes to [address]"],
    );
    let embedded = text_of(world.server.bodies("embed"));
    assert_has(&embedded, &["My kettle, for"]);
    assert_lacks(embedded + &text_of(model.requests()), &[EMAIL, "Rose"]);
}

#[tokio::test]
async fn a_word_with_which_an_email_begins_stays_a_word() {
    let world = World::new().await;
    let result = json!({"order_id": "A-1", "from": "orders@example.org"});
    world.server.replies("look", [(200, result)]);
    let source = MASK.to_owned() + &desk("look", "read", "");
    let model = script([call("look", "A-1"), say("Done.")]);
    world.run(&source, &model, "Where is my order").await;
    assert_has(last_seen(&model), &["Where is my order"]);
    assert_has(&last_results(&model)[0], &[r#""order_id""#, "[email-"]);
}

#[tokio::test]
async fn a_value_stays_masked_when_the_turn_that_looked_it_up_has_left_the_history() {
    let world = World::new().await;
    let result = json!({"address": "12 Rose Lane", "phone": "5550132"});
    world.server.replies("look", [(200, result)]);
    let source = format!("history = 1\n{MASK}") + &desk("look", "read", "");
    let model = ScriptedModel::from_fn(|request| {
        let (address, phone) = (stand_ins(request, "address"), stand_ins(request, "phone"));
        Ok(match (address.first(), phone.first()) {
            (Some(address), Some(phone)) => say(&format!("{address}, {phone}.")),
            _ => call("look", "A-1"),
        })
    });
    let runtime = world.start(&source, &model).await;
    for _ in 0..4 {
        let request = Request::new("Where to?").conversation("7");
        let answer = runtime.run(request).await.unwrap().answer;
        assert_eq!(answer.unwrap(), "12 Rose Lane, 5550132.");
    }
    assert_eq!(world.server.sent("look").len(), 1);
    assert_lacks(text_of(model.requests()), &["Rose", "5550132"]);
}

#[tokio::test]
async fn what_a_template_quotes_from_a_fact_or_the_context_is_masked_in_the_next_turn() {
    let world = World::new().await;
    let result = json!({"address": "12 Rose Lane"});
    world.server.replies("look", [(200, result)]);
    let policy = r#"facts.order = { call = "look", args = { order_id = "args.order_id" } }
confirm_when = "true"
summary = "a parcel from {{ facts.order.address }} to {{ context.address }}""#;
    let source = MASK.to_owned() + &desk("ship", "write", policy) + &tool("look", "read", "");
    let model = ScriptedModel::from_fn(|request| match request.messages.len() {
        1 => Ok(call("ship", "A-1")),
        _ => Ok(say("Two days.")),
    });
    let runtime = world.start(&source, &model).await;
    let turn = |input| {
        let request = Request::new(input).conversation("7");
        runtime.run(request.context("address", "3 Elm Walk"))
    };
    let question = turn("Ship A-1").await.unwrap().answer.unwrap();
    assert_has(question, &["from 12 Rose Lane to 3 Elm Walk"]);
    turn("How long does that take?").await.unwrap();
    assert_has(last_seen(&model), &["a parcel from [address-"]);
    assert_lacks(text_of(model.requests()), &["Rose", "Elm"]);
}

#[tokio::test]
async fn a_memory_keeps_no_number_that_only_its_key_gave_away() {
    let world = World::new().await;
    let result = json!({"phone": "5550132"});
    world.server.replies("look", [(200, result)]);
    let source = "[privacy]\nmask = ['phone']\n".to_owned()
        + &worker("desk", &["look"], "memory = { scope = 'customer_id' }")
        + &tool("look", "read", "");
    let model = ScriptedModel::from_fn(|request| match stand_ins(request, "phone").first() {
        Some(phone) => Ok(say(&format!("The kettle's courier has {phone}."))),
        None => Ok(call("look", "A-1")),
    });
    let runtime = world.start(&source, &model).await;
    run_and_learn(&runtime, from_customer("c-1", "My kettle")).await;

    let later = script([say("Hello again.")]);
    let runtime = world.start(&source, &later).await;
    run_and_learn(&runtime, from_customer("c-1", "My kettle again")).await;
    assert_has(last_seen(&later), &["courier has [phone]."]);
}

#[tokio::test]
async fn the_embedding_model_gets_no_field_in_a_search_or_in_an_answer() {
    let world = World::new().await;
    world.article("abroad.md", "# Shipping\n\nWe ship to Norway by air.");
    world.serve_embeddings();
    let result = json!({"address": "12 Rose Lane"});
    world.server.replies("look", [(200, result)]);
    let source = MASK.to_owned()
        + EMBEDDINGS
        + &worker("desk", &["look", "help"], "")
        + HELP
        + &tool("look", "read", "");
    let model = ScriptedModel::from_fn(|request| {
        let Some(address) = stand_ins(request, "address").pop() else {
            return Ok(call("look", "A-1"));
        };
        let query = json!({"query": format!("ship Norway air {address}")});
        Ok(match results(request).len() {
            1 => ModelReply::call("help", query),
            _ => say(&format!("我们可以用飞机把包裹寄到这个地址：{address}。")),
        })
    });
    world.run(&source, &model, "可以寄过来吗？").await;
    let embedded = text_of(world.embedded());
    assert_has(&embedded, &["air [address]", "地址：[address]"]);
    assert_lacks(embedded, &["Rose"]);
}

#[tokio::test]
async fn choices_are_masked_in_the_schema_of_a_round() {
    let world = World::new().await;
    let source = MASK.to_owned()
        + &worker("desk", &["look"], "depth = 'ralph'")
        + &tool("look", "read", "choices = { order_id = '[context.email]' }");
    let model = thinker(|_| json!({"answer": {"text": "Nothing to look up."}}));
    let runtime = world.start(&source, &model).await;
    let request = Request::new("Why?").context("email", EMAIL);
    runtime.run(request).await.unwrap();
    assert_has(text_of(&model.requests()[0].output), &["[email-"]);
    assert_lacks(text_of(model.requests()), &[EMAIL]);
}

#[tokio::test]
async fn the_local_model_sees_the_values() {
    let world = World::new().await;
    let source = format!("[models.default]\nprovider = 'local'\n{MASK}") + &worker("desk", &[], "");
    let model = script([say("Noted.")]);
    world.run(&source, &model, EMAIL).await;
    assert_has(last_seen(&model), &[EMAIL]);
}

#[tokio::test]
async fn a_long_request_is_masked_whatever_it_is_made_of() {
    let world = World::new().await;
    let source = format!("max_run_tokens = 100000000\n{MASK}") + &worker("desk", &[], "");
    let model = script([say("Noted.")]);
    let runtime = world.start(&source, &model).await;
    for filler in ["1 ", "12 345 ", "\n", "\">", "a@", "de12 ", "１"] {
        let input = format!("{EMAIL} {} {EMAIL}", filler.repeat(100_000 / filler.len()));
        assert_ends(
            &runtime.run(Request::new(input)).await.unwrap(),
            Status::Done,
            "",
        );
        assert!(!last_seen(&model).contains(EMAIL), "{filler:?}");
    }
}
