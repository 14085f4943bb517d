//! Tests of the Telegram channel, against a stand-in of the Bot API and against an emulator.

use std::sync::{Arc, Mutex};

use agent_reach::model::ModelReply;
use axum::response::IntoResponse;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::channels::*;
use crate::support::node::*;
use crate::support::*;

/// The route of the world's server that the bot's calls go to.
const BOT: &str = "bot7:the-bots-token";

fn topology(world: &World, url: &str, more: &str) {
    world.topology(&format!(
        r#"{KEYS}[channels.tg]
kind = "telegram"
url = "{url}"
token = "7:the-bots-token"
context = {{ customer_id = "sender.id" }}
settle = "1ms"
{more}
{}"#,
        desk("refund", "write", "confirm_when = \"true\"")
    ));
}

/// Has the world's server act as the Bot API, which gives out the returned updates until they are
/// acknowledged.
fn stand_in(world: &World) -> Arc<Mutex<Vec<Value>>> {
    let updates = Arc::new(Mutex::new(Vec::<Value>::new()));
    let waiting = updates.clone();
    world.server.on(BOT, move |sent| {
        let mut waiting = waiting.lock().unwrap();
        let result = match sent.target.rsplit('/').next().unwrap() {
            "getUpdates" => {
                waiting
                    .retain(|update| update["update_id"].as_i64() >= sent.body["offset"].as_i64());
                json!(*waiting)
            }
            "getFile" => {
                json!({"file_path": format!("photos/{}", sent.body["file_id"].as_str().unwrap())})
            }
            "getMe" => json!({"username": "shop_bot"}),
            "getWebhookInfo" => json!({"url": ""}),
            _ => json!(true),
        };
        std::future::ready(reply(200, json!({"ok": true, "result": result})))
    });
    updates
}

/// The bodies of the calls of one method, once they are at least `count`.
async fn calls_of(world: &World, method: &str, count: usize) -> Vec<Value> {
    until(async || {
        let mut sent = world.server.sent(BOT);
        sent.retain(|sent| sent.target.ends_with(method));
        let bodies: Vec<Value> = sent.into_iter().map(|sent| sent.body).collect();
        (bodies.len() >= count).then_some(bodies)
    })
    .await
}

/// An update with a message of the user 5000000001, which has this content.
fn update(id: i64, mut message: Value) -> Value {
    message["message_id"] = id.into();
    message["from"] = json!({"id": 5_000_000_001_i64, "is_bot": false, "language_code": "de"});
    message["chat"] = json!({"id": 5_000_000_001_i64, "type": "private"});
    json!({"update_id": id, "message": message})
}

fn press(id: i64, question: &Value) -> Value {
    let message = update(0, json!({}))["message"].take();
    let data = &question["reply_markup"]["inline_keyboard"][0][0]["callback_data"];
    let query = json!({"id": "q-1", "from": message["from"], "message": message, "data": data});
    json!({"update_id": id, "callback_query": query})
}

async fn hook(node: &Node, secret: &str, update: &Value) -> (u16, Value) {
    let request = node.without_key(Method::POST, "/channels/tg");
    answer(
        request
            .header("x-telegram-bot-api-secret-token", secret)
            .body(update.to_string()),
    )
    .await
}

async fn hooked(world: &World, script: Vec<ModelReply>) -> Node {
    stand_in(world);
    let keys = format!("secret = \"{SECRET}\"\nwebhook = \"https://reach.example/channels/tg\"");
    topology(world, "$WORLD", &keys);
    world.serve_scripts([("desk", script)]);
    world.serve().await
}

#[tokio::test]
async fn a_polling_bot_asks_with_buttons_and_acknowledges_what_it_has_stored() {
    let world = World::new().await;
    let updates = stand_in(&world);
    topology(&world, "$WORLD", "");
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    let node = world.serve().await;
    assert_eq!(
        hook(&node, "", &update(1, json!({"text": "FORGED"})))
            .await
            .0,
        401
    );

    updates
        .lock()
        .unwrap()
        .push(update(90, json!({"text": "Refund A-1"})));
    let question = calls_of(&world, "sendMessage", 1).await.remove(0);
    assert_eq!(question["chat_id"], 5_000_000_001_i64);
    until(async || updates.lock().unwrap().is_empty().then_some(())).await;
    // After a quiet week, Telegram's numbers may start lower.
    let polls = calls_of(&world, "getUpdates", 1).await.len();
    calls_of(&world, "getUpdates", polls + 1).await;
    updates.lock().unwrap().push(press(3, &question));

    assert_eq!(
        calls_of(&world, "sendMessage", 2).await[1]["text"],
        "Refunded."
    );
    assert_eq!(
        calls_of(&world, "answerCallbackQuery", 1).await[0]["callback_query_id"],
        "q-1"
    );
    assert_eq!(
        node.runs().await[0]["context"],
        json!({"customer_id": 5_000_000_001_i64})
    );
}

#[tokio::test]
async fn a_webhook_is_registered_and_needs_its_secret() {
    let world = World::new().await;
    let node = hooked(&world, vec![call("refund", "A-1"), say("Refunded.")]).await;
    let registered = calls_of(&world, "setWebhook", 1).await.remove(0);
    assert_eq!(registered["url"], "https://reach.example/channels/tg");
    assert_eq!(registered["secret_token"], SECRET);

    let message = update(1, json!({"text": "Refund A-1"}));
    let mut in_a_group = update(2, json!({"text": "IGNORED"}));
    in_a_group["message"]["chat"] = json!({"id": -4, "type": "group"});
    assert_eq!(hook(&node, "another-secret", &message).await.0, 401);
    for update in [&in_a_group, &message, &message] {
        assert_eq!(hook(&node, SECRET, update).await.0, 200);
    }
    let question = calls_of(&world, "sendMessage", 1).await.remove(0);
    let (_, call) = hook(&node, SECRET, &press(3, &question)).await;
    assert_eq!(
        call,
        json!({"callback_query_id": "q-1", "method": "answerCallbackQuery"})
    );
    calls_of(&world, "sendMessage", 2).await;
    assert_eq!(node.runs().await.len(), 1);
    assert!(calls_of(&world, "getUpdates", 0).await.is_empty());
}

#[tokio::test]
async fn the_messages_of_another_bot_are_not_taken_for_repeats_of_the_first_ones() {
    let world = World::on_sqlite().await;
    let mut node = hooked(&world, vec![say("Hello.")]).await;
    hook(&node, SECRET, &update(1, json!({"text": "To the first"}))).await;
    calls_of(&world, "sendMessage", 1).await;
    node.child.kill().await.unwrap();

    let channel = format!("kind = 'telegram'\nurl = '$WORLD'\nsecret = '{SECRET}'");
    let desk = worker("desk", &[], "");
    world.topology(&format!(
        "{KEYS}[channels.tg]\n{channel}\ntoken = '8:another-token'\nsettle = '1ms'\n{desk}"
    ));
    let node = world.serve().await;
    hook(&node, SECRET, &update(1, json!({"text": "To the second"}))).await;
    let runs = until(async || Some(node.runs().await).filter(|runs| runs.len() == 2)).await;
    assert_eq!(runs[0]["input"], "To the second");
}

#[tokio::test]
async fn a_start_a_sticker_and_a_photo_each_get_their_answer() {
    let world = World::new().await;
    let node = hooked(&world, vec![say("Danke.")]).await;
    world
        .server
        .on("file", async |_| png("lamp").into_response());
    let sizes = json!([{"file_id": "small", "width": 90}, {"file_id": "large", "width": 1280}]);
    for (id, content, answer) in [
        (1, json!({"text": "/start"}), "Guten Tag"),
        (2, json!({"sticker": {"file_id": "s"}}), "nicht öffnen"),
        (3, json!({"photo": sizes, "caption": "Kaputt"}), "Danke."),
    ] {
        hook(&node, SECRET, &update(id, content)).await;
        let sent = calls_of(&world, "sendMessage", id as usize).await;
        assert_has(texts(&sent)[id as usize - 1], &[answer]);
    }
    assert_eq!(
        world.server.sent("file")[0].target,
        format!("/file/{BOT}/photos/large")
    );
    assert_has(
        &world.server.sent("v1")[0].text,
        &["Kaputt", "attached a photo"],
    );
}

#[tokio::test]
async fn a_long_answer_is_cut_at_a_sentence_and_waits_as_long_as_telegram_asks() {
    let world = World::new().await;
    let long = "A 😀 sentence. ".repeat(300);
    let node = hooked(&world, vec![say(&long)]).await;
    calls_of(&world, "setWebhook", 1).await;
    let fine = (200, json!({"ok": true}));
    let slow_down = (429, json!({"ok": false, "parameters": {"retry_after": 1}}));
    world.server.replies(BOT, [fine.clone(), slow_down, fine]);
    let began = std::time::Instant::now();
    hook(&node, SECRET, &update(1, json!({"text": "Hi"}))).await;

    let sent = calls_of(&world, "sendMessage", 3).await;
    assert!(began.elapsed().as_secs() >= 1);
    let pieces = texts(&sent);
    assert!(pieces[0].encode_utf16().count() <= 4096 && pieces[0].ends_with('.'));
    assert_eq!(pieces[1], pieces[2]);
    assert_eq!(format!("{} {}", pieces[0], pieces[2]), long.trim());
}

#[tokio::test]
async fn a_live_check_names_the_bot_or_says_what_is_wrong_without_its_token() {
    let world = World::new().await;
    stand_in(&world);
    topology(&world, "$WORLD", "");
    world
        .server
        .replies("v1", [(200, completion(&say("Hello.")))]);
    assert_has(
        world.reach(&["check", "--live"]).await.out,
        &["channels.tg: is the bot @shop_bot"],
    );
    world.server.replies(
        BOT,
        [(
            401,
            json!({"ok": false, "description": format!("Unauthorized {BOT}")}),
        )],
    );
    let checked = world.reach(&["check", "--live"]).await;
    assert_eq!(checked.code, Some(1));
    assert_has(&checked.out, &["Unauthorized"]);
    assert_lacks(&checked.out, &["the-bots-token"]);
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_only_one_node_polls_and_another_takes_over_when_it_dies() {
    let world = World::on_postgres().await;
    let updates = stand_in(&world);
    // Each node has a path of its own to the API, by which its calls can be told from the other's.
    let store = format!(
        "[store]\nurl = \"{}\"\nlease = \"2s\"",
        world.store.as_ref().unwrap()
    );
    topology(&world, "$WORLD${DETOUR:-}", &store);
    world
        .server
        .replies("detour", [(200, json!({"ok": true, "result": []}))]);
    world.serve_scripts([("desk", vec![say("Hello.")])]);
    let mut first = world.serve_with(&[("DETOUR", "/detour")]).await;
    world.server.until_sent("detour", 1).await;
    let _second = world.serve().await;
    let polls = world.server.sent("detour").len();
    world.server.until_sent("detour", polls + 4).await;
    assert!(world.server.sent(BOT).is_empty());

    first.child.kill().await.unwrap();
    updates
        .lock()
        .unwrap()
        .push(update(1, json!({"text": "Hi"})));
    assert_eq!(texts(&calls_of(&world, "sendMessage", 1).await), ["Hello."]);
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_user_of_the_emulator_confirms_a_refund_with_a_button() {
    let world = World::new().await;
    let mut user = world
        .command("node")
        .arg(in_repository("tests/peers/telegram.mjs"))
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(user.stdout.take().unwrap()).lines();
    topology(&world, &lines.next_line().await.unwrap().unwrap(), "");
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    let _node = world.serve().await;
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "Refunded.");
    assert_eq!(world.server.sent("refund").len(), 1);
}
