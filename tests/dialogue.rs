//! Tests that what was said stays as it was said: whole, in order, and a yes for what was asked.

use agent_reach::model::{ModelError, ModelReply, ScriptedModel};
use agent_reach::{Request, RunFilter};
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::*;

/// Sends messages, each a role and a text, to the OpenAI route, and returns the answer.
async fn chat(node: &Node, messages: &[(&str, &str)], metadata: Value) -> String {
    let messages: Vec<Value> = messages
        .iter()
        .map(|(role, text)| json!({"role": role, "content": text}))
        .collect();
    let body = json!({"messages": messages, "metadata": metadata});
    let (status, completion) = node.post("/v1/chat/completions", SHOP, body).await;
    assert_eq!(status, 200, "{completion}");
    completion["reach"]["answer"].as_str().unwrap().into()
}

#[tokio::test]
async fn every_message_of_a_client_reaches_the_model() {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", worker("desk", &[], "")));
    world.serve_scripts([("desk", vec![say("Noted.")])]);
    let node = world.serve().await;
    let messages = [
        ("assistant", "OPENING"),
        ("user", "ONE"),
        ("user", "TWO"),
        ("assistant", "FIRST"),
        ("assistant", "SECOND"),
        ("user", "Go on."),
    ];
    chat(&node, &messages, json!({})).await;
    chat(&node, &messages[..2], json!({"conversation": "7"})).await;
    let sent = world.server.sent("v1");
    assert_has(&sent[0].text, &["OPENING", r"ONE\nTWO", r"FIRST\nSECOND"]);
    assert_has(&sent[1].text, &["OPENING", "ONE"]);
}

#[tokio::test]
async fn earlier_text_is_whole_while_it_fits_and_a_cut_is_announced() {
    let long = |end: &str| format!("{} {end}", "word ".repeat(2000));
    for (most, shown) in [
        (usize::MAX, ["MESSAGE-END", "ANSWER-END"]),
        (8000, ["word word", "The rest of this message is left out"]),
        (
            1000,
            [
                "Go on.",
                "Earlier messages of this conversation are left out",
            ],
        ),
    ] {
        let model = ScriptedModel::from_fn(move |request| {
            if text_of(&request.messages).len() > most {
                Err(ModelError::overflow("too long"))
            } else {
                Ok(say("Noted."))
            }
        });
        let world = World::new().await;
        let runtime = world.start(&worker("desk", &[], ""), &model).await;
        let request = Request::new("Go on.").earlier(long("MESSAGE-END"), long("ANSWER-END"));
        runtime.run(request).await.unwrap();
        assert_has(last_seen(&model), &shown);
    }
}

#[tokio::test]
async fn a_long_turn_of_a_conversation_stays_whole() {
    let world = World::new().await;
    let model = script([say(&format!("{} ANSWER-END", "word ".repeat(2000)))]);
    let runtime = world.start(&worker("desk", &[], ""), &model).await;
    for input in [
        format!("{} MESSAGE-END", "word ".repeat(2000)),
        "Go on.".into(),
    ] {
        runtime
            .run(Request::new(input).conversation("7"))
            .await
            .unwrap();
    }
    assert_has(last_seen(&model), &["MESSAGE-END", "ANSWER-END"]);
}

const CONFIRMED: &str = "approver = \"customer\"\nconfirm = \"Shall I?\"";

/// A yes or no of `c-1`, after these turns.
fn after(turns: &[(&str, &str)], input: &str) -> Request {
    let mut request = from_customer("c-1", input).client("shop");
    for (message, answer) in turns {
        request = request.earlier(*message, *answer);
    }
    request
}

#[tokio::test]
async fn a_yes_with_its_history_confirms_once_and_only_what_was_asked() {
    let world = World::new().await;
    let model = script([call("refund", "A-1"), call("refund", "A-2"), say("Done.")]);
    let runtime = world
        .start(&desk("refund", "approval", CONFIRMED), &model)
        .await;
    // The customer has sent the request twice, and answers only once.
    runtime.run(after(&[], "Refund both.")).await.unwrap();
    let asking = runtime.run(after(&[], "Refund both.")).await.unwrap();
    let question = asking.answer.unwrap();
    let asked = ("Refund both.", question.as_str());

    for stranger in [
        after(&[asked], "yes").context("customer_id", "c-2"),
        after(&[asked], "yes").client("rival"),
        after(&[asked], "yes").untrusted(),
        after(&[("Refund both.", "Do you like tea?")], "yes"),
        after(&[("Refund", &question)], "yes"),
        after(&[asked, ("Wait.", "Do you like tea?")], "yes"),
        after(&[], "yes"),
    ] {
        runtime.run(stranger).await.unwrap();
        assert!(world.server.sent("refund").is_empty());
    }

    let confirmed = runtime.run(after(&[asked], "yes")).await.unwrap();
    assert_eq!(confirmed.run, asking.run);
    let next_question = confirmed.answer.unwrap();
    let second = [asked, ("yes", &next_question)];
    let refused = runtime.run(after(&second, "no")).await.unwrap();
    assert_eq!(refused.run, asking.run);
    assert!(refused.pending.is_empty());

    runtime.run(after(&[asked], "yes")).await.unwrap();
    assert_eq!(world.server.bodies("refund"), [json!({"order_id": "A-1"})]);
}

#[tokio::test]
async fn a_yes_that_is_sent_again_does_not_confirm_the_next_draft() {
    let world = World::new().await;
    let model = script([call("refund", "A-1"), call("refund", "A-2"), say("Done.")]);
    let runtime = world
        .start(&desk("refund", "approval", CONFIRMED), &model)
        .await;
    let asking = runtime.run(after(&[], "Refund both.")).await.unwrap();
    let question = asking.answer.unwrap();
    for _ in 0..2 {
        runtime
            .run(after(&[("Refund both.", &question)], "yes"))
            .await
            .unwrap();
    }
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_yes_confirms_on_the_openai_and_mcp_routes() {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", desk("refund", "approval", CONFIRMED)));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Done.")])]);
    let node = world.serve().await;

    let request = ("user", "Refund A-1.");
    let question = chat(&node, &[request], json!({"session": "a"})).await;
    let messages = [request, ("assistant", &question), ("user", "Yes")];
    assert_eq!(
        chat(&node, &messages, json!({"session": "b"})).await,
        question
    );
    assert_eq!(
        chat(&node, &messages, json!({"session": "a"})).await,
        "Done."
    );

    let asking = node.ask(json!({"input": "Refund A-1."}), &json!({})).await;
    let conversation = &asking["structuredContent"]["conversation"];
    let yes = json!({"input": "yes", "conversation": conversation});
    assert_eq!(
        node.ask(yes, &json!({})).await["content"][0]["text"],
        "Done."
    );
    assert_eq!(world.server.sent("refund").len(), 2);
}

#[tokio::test]
async fn quick_replies_keep_their_order_however_many_escalations_are_open() {
    for escalations in 1..=3 {
        let world = World::new().await;
        let hand_over = ModelReply::call("reach_hand_over", json!({"reason": "Hard."}));
        let runtime = world
            .start(&desk("look", "read", ""), &script([hand_over]))
            .await;
        for number in 0..escalations {
            let request = Request::new(format!("Help {number}.")).conversation("7");
            runtime.run(request).await.unwrap();
        }
        let texts = ["First.", "Second.", "Third."];
        let replies = texts.map(|text| runtime.reply("7", "ann", text));
        futures::future::try_join_all(replies).await.unwrap();

        let journal = runtime.journal();
        let mut said = Vec::new();
        for turn in journal
            .runs(RunFilter::default())
            .await
            .unwrap()
            .iter()
            .rev()
        {
            said.extend(journal.outcome(&turn.run).await.unwrap().answer);
        }
        said.retain(|answer| !answer.is_empty());
        assert_eq!(said, texts);
    }
}

#[tokio::test]
async fn a_reply_does_not_overtake_one_whose_notification_is_tried_again() {
    let world = World::new().await;
    let hook = "[notify.shop]\nurl = \"$WORLD/hook\"\n\
                secret = \"whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz\"\n";
    world
        .server
        .replies("hook", [(503, json!({})), (200, json!({}))]);
    let source = worker("desk", &[], "") + hook;
    let runtime = world.start(&source, &script([say("Hello.")])).await;
    runtime
        .run(Request::new("Hi").conversation("7"))
        .await
        .unwrap();
    for text in ["First.", "Second."] {
        runtime.reply("7", "ann", text).await.unwrap();
    }
    tokio::select! {
        _ = runtime.keep_up() => {}
        () = world.server.until_sent("hook", 3) => {}
    }
    let bodies = world.server.bodies("hook");
    let sent: Vec<&Value> = bodies.iter().map(|body| &body["data"]["answer"]).collect();
    assert_eq!(sent, ["First.", "First.", "Second."]);
}
