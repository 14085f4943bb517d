//! Tests of the Chatwoot channel against a stand-in, and through it of the outbox.

use agent_reach::model::ModelReply;
use axum::response::{IntoResponse, Redirect};
use serde_json::{Value, json};

use crate::support::channels::*;
use crate::support::node::*;
use crate::support::*;

const CONVERSATION: &str = "/api/v1/accounts/1/conversations/7";

async fn bot(world: &World, tools: &str, script: Vec<ModelReply>) -> Node {
    world.topology(&format!("{KEYS}{}{tools}", chatwoot("")));
    world.serve_scripts([("desk", script)]);
    world.serve().await
}

async fn talking(world: &World) -> Node {
    bot(world, &worker("desk", &[], ""), vec![say("Hello.")]).await
}

/// The bodies that the API has been sent, once they are at least `count`.
async fn posted(world: &World, count: usize) -> Vec<Value> {
    world.server.until_sent("api", count).await;
    world.server.bodies("api")
}

fn contents(bodies: &[Value]) -> Vec<&str> {
    bodies
        .iter()
        .map(|body| body["content"].as_str().unwrap())
        .collect()
}

async fn staff_reply(node: &Node, text: &str) {
    let path = "/v1/conversations/channel.desk:1-7/reply";
    assert_eq!(node.post(path, DESK, json!({"text": text})).await.0, 200);
}

#[tokio::test]
async fn only_a_signed_incoming_message_of_a_pending_conversation_is_answered_and_only_once() {
    let world = World::new().await;
    let node = talking(&world).await;
    let message = chatwoot_message(7, 1, "Hi");
    assert_eq!(
        node.signed_by_chatwoot(&message, "another secret", unix_time())
            .await,
        401
    );
    assert_eq!(
        node.signed_by_chatwoot(&message, SECRET, unix_time() - 600)
            .await,
        401
    );
    for (field, value) in [
        ("/message_type", json!("outgoing")),
        ("/message_type", json!("template")),
        ("/private", json!(true)),
        ("/conversation/status", json!("open")),
        ("/event", json!("message_updated")),
        ("/event", json!("webwidget_triggered")),
    ] {
        let mut other = chatwoot_message(7, 2, "IGNORED");
        *other.pointer_mut(field).unwrap() = value;
        node.hook(&other).await;
    }
    node.hook(&message).await;
    assert_eq!(
        posted(&world, 1).await,
        [json!({"content": "Hello.", "message_type": "outgoing"})]
    );
    node.hook(&message).await;
    node.hook(&chatwoot_message(7, 3, "Again")).await;
    posted(&world, 2).await;

    let sent = &world.server.sent("api")[0];
    assert_eq!(sent.target, format!("{CONVERSATION}/messages"));
    assert_eq!(sent.headers["api_access_token"], "the-token-of-the-bot");
    let inputs: Vec<Value> = node
        .runs()
        .await
        .iter()
        .map(|run| run["input"].clone())
        .collect();
    assert_eq!(inputs, ["Again", "Hi"]);
}

#[tokio::test]
async fn only_a_contact_whom_chatwoot_has_verified_gets_context() {
    let world = World::new().await;
    let node = talking(&world).await;
    let mut claimed = chatwoot_message(8, 1, "Hi");
    claimed["conversation"]["contact_inbox"]["hmac_verified"] = false.into();
    node.hook(&claimed).await;
    posted(&world, 1).await;
    node.hook(&chatwoot_message(7, 2, "Hi")).await;
    posted(&world, 2).await;
    let contexts: Vec<Value> = node
        .runs()
        .await
        .iter()
        .map(|run| run["context"].clone())
        .collect();
    assert_eq!(contexts, [json!({"customer_id": "c-1"}), json!({})]);
}

#[tokio::test]
async fn a_button_confirms_its_draft_for_the_customer_who_was_asked() {
    let world = World::new().await;
    let tools = desk("refund", "write", "confirm_when = \"true\"");
    let node = bot(
        &world,
        &tools,
        vec![call("refund", "A-1"), say("Refunded.")],
    )
    .await;
    node.hook(&chatwoot_message(7, 1, "Refund A-1")).await;
    let question = posted(&world, 1).await.remove(0);
    assert_eq!(question["content_type"], "input_select");

    let mut pressed = chatwoot_message(7, 2, "");
    pressed["event"] = "message_updated".into();
    pressed["message_type"] = "outgoing".into();
    pressed["sender"] = json!({"id": 1, "type": "agent_bot"});
    for choice in [
        json!({"value": "reach-yes-1"}),
        question["content_attributes"]["items"][0].clone(),
    ] {
        pressed["content_attributes"] = json!({"submitted_values": [choice]});
        node.hook(&pressed).await;
    }
    assert_eq!(posted(&world, 2).await[1]["content"], "Refunded.");
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_hand_over_opens_the_conversation_with_a_note_until_its_agents_resolve_it() {
    let world = World::new().await;
    let hand_over = ModelReply::call("reach_hand_over", json!({"reason": "Wants a person."}));
    let node = bot(
        &world,
        &desk("track", "read", ""),
        vec![call("track", "A-1"), hand_over],
    )
    .await;
    let fine = (200, json!({"id": 1}));
    world
        .server
        .replies("api", [fine.clone(), (503, json!({})), fine]);
    node.hook(&chatwoot_message(7, 1, "A-1 is late {{contact.email}}"))
        .await;

    let bodies = posted(&world, 4).await;
    assert_has(contents(&bodies[..1])[0], &["colleague"]);
    assert_eq!(bodies[1], bodies[2]);
    assert_eq!(bodies[2]["private"], true);
    assert_has(
        contents(&bodies[2..3])[0],
        &["Wants a person.", "A-1 is late", "✓ track"],
    );
    assert_lacks(contents(&bodies[2..3])[0], &["{{"]);
    assert_eq!(bodies[3], json!({"status": "open"}));
    assert_eq!(
        world.server.sent("api")[3].target,
        format!("{CONVERSATION}/toggle_status")
    );

    let mut resolved = chatwoot_message(7, 0, "")["conversation"].take();
    resolved["event"] = "conversation_resolved".into();
    resolved["status"] = "resolved".into();
    node.hook(&resolved).await;
    assert_eq!(node.get("/v1/inbox", DESK).await.1["items"], json!([]));
    world.serve_scripts([("desk", vec![say("Welcome back.")])]);
    node.hook(&chatwoot_message(7, 2, "Another thing")).await;
    assert_eq!(posted(&world, 5).await[4]["content"], "Welcome back.");
}

#[tokio::test]
async fn an_escalation_closes_when_an_agent_replies_or_the_conversation_is_the_bots_again() {
    for is_given_back in [false, true] {
        let world = World::new().await;
        let hand_over = ModelReply::call("reach_hand_over", json!({"reason": "Wants a person."}));
        let node = bot(&world, &desk("track", "read", ""), vec![hand_over]).await;
        node.hook(&chatwoot_message(7, 1, "A person, please")).await;
        posted(&world, 3).await;
        // The chat's next message leaves only once the hand-over is complete.
        let mut too_long = chatwoot_message(7, 2, "");
        too_long["content"] = "long ".repeat(5000).into();
        node.hook(&too_long).await;
        assert_has(
            posted(&world, 4).await[3]["content"].as_str().unwrap(),
            &["too long"],
        );

        world.serve_scripts([("desk", vec![say("Welcome back.")])]);
        let mut next = chatwoot_message(7, 3, "Hello");
        if !is_given_back {
            next["message_type"] = "outgoing".into();
            next["sender"] = json!({"id": 9, "type": "user"});
            next["conversation"]["status"] = "open".into();
        }
        node.hook(&next).await;
        if is_given_back {
            assert_eq!(posted(&world, 5).await[4]["content"], "Welcome back.");
        }
        assert_eq!(node.get("/v1/inbox", DESK).await.1["items"], json!([]));
    }
}

#[tokio::test]
async fn a_hand_over_reaches_the_agents_although_the_shop_has_emptied_its_notice() {
    let world = World::new().await;
    let hand_over = ModelReply::call("reach_hand_over", json!({"reason": "Wants a person."}));
    let tools = desk("track", "read", "") + "[notices]\nescalated = \"\"\n";
    let node = bot(&world, &tools, vec![hand_over]).await;
    node.hook(&chatwoot_message(7, 1, "A person, please")).await;

    let bodies = posted(&world, 2).await;
    assert_eq!(bodies[0]["private"], true);
    assert_eq!(bodies[1], json!({"status": "open"}));
}

#[tokio::test]
async fn an_answer_that_an_agent_has_come_before_is_a_note_and_its_question_is_put_again() {
    let world = World::new().await;
    let tools = worker("desk", &["track", "refund"], "")
        + &tool("track", "read", "")
        + &tool("refund", "write", "confirm_when = \"true\"");
    let script = vec![
        call("track", "A-1"),
        call("refund", "A-1"),
        say("Refunded."),
    ];
    let node = bot(&world, &tools, script).await;
    let release = world.server.hold("track");
    node.hook(&chatwoot_message(7, 1, "Refund A-1")).await;
    world.server.until_sent("track", 1).await;
    let mut opened = chatwoot_message(7, 0, "")["conversation"].take();
    opened["event"] = "conversation_opened".into();
    opened["status"] = "open".into();
    node.hook(&opened).await;
    release();

    let note = posted(&world, 1).await.remove(0);
    assert_eq!(note["private"], true);
    assert_eq!(note["content_type"], Value::Null);
    node.hook(&chatwoot_message(7, 2, "yes")).await;
    let question = posted(&world, 2).await.remove(1);
    assert_eq!(question["private"], Value::Null);
    assert_eq!(question["content_type"], "input_select");
    assert!(world.server.sent("refund").is_empty());
}

#[tokio::test]
async fn the_outcome_of_an_approval_reaches_the_customer_while_agents_have_the_conversation() {
    let world = World::new().await;
    let script = vec![call("refund", "A-1"), say("Refunded.")];
    let node = bot(&world, &desk("refund", "approval", ""), script).await;
    node.hook(&chatwoot_message(7, 1, "Refund A-1")).await;
    posted(&world, 1).await;
    let mut to_an_agent = chatwoot_message(7, 2, "Any news?");
    to_an_agent["conversation"]["status"] = "open".into();
    node.hook(&to_an_agent).await;

    node.rule(&node.item("approval").await, "approve").await;
    assert_eq!(
        posted(&world, 2).await[1],
        json!({"content": "Refunded.", "message_type": "outgoing"})
    );
}

#[tokio::test]
async fn a_photo_is_fetched_without_the_token_and_a_voice_message_gets_a_polite_answer() {
    let world = World::new().await;
    let node = talking(&world).await;
    world.server.on("moved", async |_| {
        Redirect::temporary("/file").into_response()
    });
    world
        .server
        .on("file", async |_| png("lamp").into_response());
    let mut photo = chatwoot_message(7, 1, "");
    photo["content"] = Value::Null;
    photo["attachments"] =
        json!([{"file_type": "image", "data_url": format!("{}/moved", world.server.url)}]);
    node.hook(&photo).await;
    posted(&world, 1).await;
    assert_has(&world.server.sent("v1")[0].text, &["attached a photo"]);
    assert!(
        !world.server.sent("moved")[0]
            .headers
            .contains_key("api_access_token")
    );

    node.hook(&chatwoot_message(7, 2, "我的台灯坏了")).await;
    posted(&world, 2).await;
    let mut voice = chatwoot_message(7, 3, "");
    voice["attachments"] =
        json!([{"file_type": "audio", "data_url": format!("{}/file", world.server.url)}]);
    node.hook(&voice).await;
    assert_has(contents(&posted(&world, 3).await)[2], &["无法打开"]);

    world.server.replies("file", [(404, json!({}))]);
    photo["id"] = 4.into();
    node.hook(&photo).await;
    assert_has(contents(&posted(&world, 4).await)[3], &["无法打开"]);
    assert_eq!(node.runs().await.len(), 2);
}

#[tokio::test]
async fn a_sender_who_is_too_fast_is_told_so() {
    let world = World::new().await;
    world.topology(&format!(
        "{KEYS}{}{}",
        chatwoot("messages_per_minute = 1"),
        worker("desk", &[], "")
    ));
    world.serve_scripts([("desk", vec![say("Hello.")])]);
    let node = world.serve().await;
    node.hook(&chatwoot_message(7, 1, "Hi")).await;
    posted(&world, 1).await;
    node.hook(&chatwoot_message(7, 2, "Hi")).await;
    assert_has(
        contents(&posted(&world, 2).await)[1],
        &["too many messages"],
    );
}

#[tokio::test]
async fn messages_keep_their_order_through_failures_and_a_kill_and_hold_no_other_chat_up() {
    let world = World::on_sqlite().await;
    let mut node = talking(&world).await;
    world.server.on("api", async |sent: Sent| {
        if sent.target.contains("/7/") {
            std::future::pending::<()>().await;
        }
        reply(200, json!({}))
    });
    node.hook(&chatwoot_message(7, 1, "Hi")).await;
    posted(&world, 1).await;
    staff_reply(&node, "First.").await;
    staff_reply(&node, "Second.").await;
    node.hook(&chatwoot_message(8, 2, "Hi")).await;
    posted(&world, 2).await;
    node.child.kill().await.unwrap();

    world.server.replies(
        "api",
        [
            (500, json!({})),
            (200, json!({})),
            (429, json!({})),
            (200, json!({})),
        ],
    );
    world.server.on("v1", async |_| reply(500, json!({})));
    let _node = world.serve().await;
    let order = until(async || {
        let mut sent = world.server.sent("api");
        sent.retain(|sent| sent.target.contains("/7/"));
        let mut order: Vec<Value> = sent
            .iter()
            .map(|sent| sent.body["content"].clone())
            .collect();
        order.dedup();
        order.contains(&json!("Second.")).then_some(order)
    });
    assert_eq!(order.await, ["Hello.", "First.", "Second."]);
}

#[tokio::test]
async fn a_message_that_fails_for_good_is_in_the_inbox_and_can_be_sent_again_or_given_up() {
    let world = World::new().await;
    let node = talking(&world).await;
    world.server.replies(
        "api",
        [(
            401,
            json!({"error": "Invalid Access Token the-token-of-the-bot"}),
        )],
    );
    node.hook(&chatwoot_message(7, 1, "Hi")).await;
    let item = node.item("undelivered").await;
    assert_eq!(
        item["undelivered"],
        json!({"to": "channels.desk", "text": "Hello."})
    );
    assert_has(item["why"].as_str().unwrap(), &["HTTP 401", "[secret]"]);
    assert_eq!(
        node.get("/v1/threads", DESK).await.1["items"][0]["items"],
        json!([item])
    );
    let path = format!("/v1/inbox/{}", item["id"].as_str().unwrap());
    assert_eq!(node.get(&path, DESK).await.1["open"], true);
    assert_eq!(
        node.post(&format!("{path}/approve"), SHOP, json!({}))
            .await
            .0,
        403
    );
    assert_has(
        world.reach(&["inbox"]).await.out,
        &["undelivered to channels.desk", "Hello."],
    );
    world.reach(&["prune", "--older-than", "0s"]).await;

    world
        .server
        .replies("api", [(200, json!({})), (500, json!({}))]);
    assert_eq!(node.rule(&item, "approve").await, 200);
    assert_eq!(contents(&posted(&world, 2).await), ["Hello.", "Hello."]);
    staff_reply(&node, "Anyone?").await;
    let item = node.item("undelivered").await;
    assert_eq!(world.server.sent("api").len(), 2 + 20);
    assert_eq!(node.rule(&item, "reject").await, 200);
    assert_eq!(node.rule(&item, "approve").await, 404);
}

#[tokio::test]
async fn a_live_check_tells_a_bots_token_from_a_wrong_one() {
    let world = World::new().await;
    world.topology(&format!("{}{}", chatwoot(""), worker("desk", &[], "")));
    world
        .server
        .replies("v1", [(200, completion(&say("Hello.")))]);
    for (error, code) in [
        ("Access to this endpoint is not authorized for bots", 0),
        ("Invalid Access Token", 1),
    ] {
        world
            .server
            .replies("api", [(401, json!({"error": error}))]);
        let checked = world.reach(&["check", "--live"]).await;
        assert_eq!(checked.code, Some(code), "{}", checked.out);
        assert_has(checked.out, &["channels.desk"]);
    }
}
