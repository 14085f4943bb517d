//! Tests that what was said stays as it was said: whole, in order, and a yes for what was asked.

use agent_reach::Request;
use agent_reach::model::{ModelError, ScriptedModel};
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
