//! Tests that thumbs, `drop`, `export` and `keep` reach what channels store.

use base64::prelude::*;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::channels::*;
use crate::support::node::*;
use crate::support::*;

async fn shop(world: &World) -> Node {
    let url = world.store.as_deref().unwrap_or("sqlite://.reach/reach.db");
    let store = format!("[store]\nurl = '{url}'\nkeep = '90d'\n[privacy]\ndrop = ['card']\n");
    world.topology(&format!(
        "{store}{KEYS}{}{}",
        site(""),
        worker("desk", &[], "")
    ));
    world.serve_scripts([("desk", vec![say("Hello.")])]);
    world.serve().await
}

async fn send_photo(node: &Node, token: &str, text: &str, photo: &str) {
    let request = node.request(Method::POST, MESSAGES, token);
    let (status, _) = answer(with_form(request, &[("text", text)], &[png(photo)])).await;
    assert_eq!(status, 202);
}

#[tokio::test]
async fn a_visitor_rates_only_the_answers_of_their_own_chat() {
    let world = World::new().await;
    let node = shop(&world).await;
    let token = token_of("c-1");
    let own_message = node.write(&token, "Hi").await;
    let answer = node.heard(&token, 1).await.remove(0);
    let path = |item: &Value| format!("{MESSAGES}/{}/feedback", item["id"].as_str().unwrap());
    let down = json!({"rating": "down", "comment": "No use"});

    assert_eq!(
        node.post(&path(&answer), "forged", down.clone()).await.0,
        401
    );
    assert_eq!(
        node.post(&path(&answer), &token_of("c-2"), down.clone())
            .await
            .0,
        404
    );
    assert_eq!(
        node.post(&path(&own_message), &token, down.clone()).await.0,
        404
    );
    assert_eq!(
        node.post(&path(&answer), &token, down).await.1["rating"],
        "down"
    );

    let ratings: Vec<Value> = node
        .chat(&token)
        .await
        .iter()
        .map(|item| item["rating"].clone())
        .collect();
    assert_eq!(ratings, [Value::Null, json!("down")]);
    let (_, groups) = node.get("/v1/unanswered", DESK).await;
    assert_eq!(groups["items"][0]["questions"][0]["run"], answer["run"]);
}

#[tokio::test]
async fn an_export_has_the_customers_messages_and_photos_without_what_was_dropped() {
    let world = World::new().await;
    let node = shop(&world).await;
    for (customer, text, photo) in [
        ("c-1", "Card 4111 1111 1111 1111", "OWN-PHOTO"),
        ("c-2", "OTHERS-WORDS", "OTHERS-PHOTO"),
    ] {
        send_photo(&node, &token_of(customer), text, photo).await;
        node.heard(&token_of(customer), 1).await;
    }

    let text = world.reach(&["export", "customer_id=c-1"]).await.out;
    assert_lacks(&text, &["OTHERS-WORDS"]);
    let held: Value = text.parse().unwrap();
    let messages = held["chats"][0]["messages"].as_array().unwrap();
    assert_eq!(texts(messages), ["Card [card removed]", "Hello."]);
    let photo = json!({
        "id": messages[0]["photos"][0]["id"],
        "media_type": "image/png",
        "base64": BASE64_STANDARD.encode(png("OWN-PHOTO")),
    });
    assert_eq!(held["photos"], json!([photo]));
    assert_lacks(world.stored().await, &["4111 1111"]);
}

#[tokio::test]
async fn keep_deletes_the_old_turns_of_a_chat_that_goes_on() {
    let world = World::new().await;
    let node = shop(&world).await;
    let token = token_of("c-1");
    send_photo(&node, &token, "OLD-WORDS", "OLD-PHOTO").await;
    node.heard(&token, 1).await;
    world
        .in_store(
            "UPDATE runs SET updated_at = updated_at - 7862400000;
             UPDATE messages SET at = at - 7862400000;
             UPDATE photos SET at = at - 7862400000",
        )
        .await;
    node.write(&token, "NEW-WORDS").await;
    node.heard(&token, 2).await;

    world.journal().await.apply_keep().await.unwrap();
    assert_lacks(world.stored().await, &["OLD-WORDS", "OLD-PHOTO"]);
    node.write(&token, "And now?").await;
    node.heard(&token, 2).await;
    assert_eq!(
        texts(&node.chat(&token).await),
        ["NEW-WORDS", "Hello.", "And now?", "Hello."]
    );
    assert_has(text_of(world.server.bodies("v1").last()), &["NEW-WORDS"]);
}
