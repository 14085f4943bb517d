//! Tests of the webhooks and chat messages by which a server tells of inbox items and outcomes.

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

const SECRET: &[u8] = b"thirty-two bytes that sign hooks";

/// Starts a node whose runs wait for approval, and which notifies the server's route `hook`.
/// `target` holds further keys of that notification.
async fn notifying(world: &World, target: &str) -> Node {
    let keys = format!("{KEYS}console_url = \"https://reach.example/\"\n");
    world.topology(&format!(
        "{keys}[notify.team]\nurl = \"$WORLD/hook\"\n{target}\n{}",
        desk("refund", "approval", "")
    ));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    world.serve().await
}

/// The key that has webhooks signed with [`SECRET`].
fn signed() -> String {
    format!("secret = \"whsec_{}\"", BASE64_STANDARD.encode(SECRET))
}

#[tokio::test]
async fn an_item_and_its_late_outcome_arrive_signed_after_failures() {
    let world = World::new().await;
    world.server.replies(
        "hook",
        [(500, json!({})), (400, json!({})), (200, json!({}))],
    );
    let node = notifying(&world, &signed()).await;
    let waiting = node
        .run(json!({"input": "Refund A-1.", "conversation": "7"}))
        .await;
    world.server.until_sent("hook", 3).await;
    node.approve(&waiting, DESK).await;
    world.server.until_sent("hook", 4).await;

    let sent = world.server.sent("hook");
    let header = |turn: usize, name: &str| {
        sent[turn].headers[format!("webhook-{name}")]
            .to_str()
            .unwrap()
    };
    for (turn, hook) in sent.iter().enumerate() {
        let content = format!(
            "{}.{}.{}",
            header(turn, "id"),
            header(turn, "timestamp"),
            hook.text
        );
        let signature = Hmac::<sha2::Sha256>::new_from_slice(SECRET)
            .unwrap()
            .chain_update(content)
            .finalize();
        assert_eq!(
            header(turn, "signature"),
            format!("v1,{}", BASE64_STANDARD.encode(signature.into_bytes()))
        );
    }
    assert_eq!(header(0, "id"), header(2, "id"));
    assert_ne!(header(2, "id"), header(3, "id"));
    assert_eq!(sent[2].body["type"], json!("inbox.item"));
    assert_eq!(&sent[2].body["data"]["id"], &waiting["pending"][0]["id"]);
    assert_eq!(sent[3].body["type"], json!("run.outcome"));
    assert_eq!(sent[3].body["data"]["answer"], json!("Refunded."));
}

#[tokio::test]
async fn what_happened_while_no_server_ran_is_told_by_the_next() {
    let world = World::new().await;
    notifying(&world, &signed())
        .await
        .child
        .kill()
        .await
        .unwrap();
    let outcome = world.reach(&["run", "Refund A-1.", "--json"]).await.json();
    assert!(world.server.sent("hook").is_empty());
    let _node = world.serve().await;
    world.server.until_sent("hook", 1).await;
    assert_eq!(
        world.server.bodies("hook")[0]["data"]["run"],
        outcome["run"]
    );
}

#[tokio::test]
async fn a_group_is_told_in_words_with_a_link_and_nobody_is_mentioned() {
    let world = World::new().await;
    let node = notifying(&world, "service = \"slack\"").await;
    let waiting = node.run(json!({"input": "<!channel> 请给订单退款"})).await;
    world.server.until_sent("hook", 1).await;
    let link = format!(
        "https://reach.example/#/runs/{}",
        waiting["run"].as_str().unwrap()
    );
    assert_has(
        &world.server.sent("hook")[0].text,
        &["等待人工处理", "refund", &link],
    );
    assert_lacks(&world.server.sent("hook")[0].text, &["<!channel>"]);
}

#[tokio::test]
async fn a_client_is_told_of_a_persons_reply_under_its_own_name_for_the_conversation() {
    let world = World::new().await;
    let node = notifying(
        &world,
        &format!(
            "{}\nclient = \"shop\"\nevents = [\"late_outcome\"]",
            signed()
        ),
    )
    .await;
    world.serve_scripts([("desk", vec![say("Hello.")])]);
    let act = async |action: &str, body| {
        node.post(&format!("/v1/conversations/shop:7/{action}"), DESK, body)
            .await
            .1
    };
    node.run(json!({"input": "Hello", "conversation": "7"}))
        .await;
    node.post(
        "/v1/runs",
        DESK,
        json!({"input": "A note.", "conversation": "shop:7", "wait": true}),
    )
    .await;
    act("reply", json!({"text": "Unasked."})).await;
    act("take-over", json!({})).await;
    for input in ["Anyone?", "Hello?"] {
        node.run(json!({"input": input, "conversation": "7"})).await;
    }
    act("reply", json!({"text": "I am here."})).await;
    world.server.until_sent("hook", 2).await;
    let told: Vec<_> = world
        .server
        .bodies("hook")
        .into_iter()
        .map(|body| json!([body["data"]["conversation"], body["data"]["answer"]]))
        .collect();
    assert_eq!(told, [json!(["7", "Unasked."]), json!(["7", "I am here."])]);
}

#[tokio::test]
async fn a_late_outcome_does_not_overtake_an_earlier_notification_that_is_being_tried_again() {
    let world = World::new().await;
    let node = notifying(&world, &signed()).await;
    let first = node
        .run(json!({"input": "Refund A-1.", "conversation": "7"}))
        .await;
    world.server.until_sent("hook", 1).await;
    let (open, gate) = tokio::sync::watch::channel(false);
    world.server.on("hook", move |sent| {
        let mut gate = gate.clone();
        async move {
            let _ = gate.wait_for(|open| *open).await;
            reply(if sent.turn == 1 { 500 } else { 200 }, json!({}))
        }
    });
    world.serve_scripts([("desk", vec![call("refund", "A-2"), say("Refunded.")])]);
    node.run(json!({"input": "Refund A-2.", "conversation": "7"}))
        .await;
    world.server.until_sent("hook", 2).await;
    node.approve(&first, DESK).await;
    open.send_replace(true);

    world.server.until_sent("hook", 4).await;
    let types: Vec<_> = world
        .server
        .bodies("hook")
        .iter()
        .map(|body| body["type"].clone())
        .collect();
    assert_eq!(
        types,
        ["inbox.item", "inbox.item", "inbox.item", "run.outcome"]
    );
}

#[tokio::test]
async fn a_notification_that_fails_for_good_is_in_the_inbox_and_can_be_sent_again() {
    let world = World::new().await;
    world
        .server
        .replies("hook", [(410, json!({})), (200, json!({}))]);
    let node = notifying(&world, &signed()).await;
    node.run(json!({"input": "Refund A-1."})).await;
    let item = node.item("undelivered").await;
    assert_eq!(item["undelivered"]["to"], "notify.team");

    let (_, first_page) = node.get("/v1/inbox?limit=1", DESK).await;
    let next = first_page["next"].as_str().unwrap();
    let (_, second_page) = node
        .get(&format!("/v1/inbox?limit=1&cursor={next}"), DESK)
        .await;
    assert_eq!(second_page, json!({"items": [item], "next": null}));
    assert_eq!(
        node.get("/v1/threads", DESK).await.1["counts"]["waiting"],
        1
    );
    node.rule(&item, "approve").await;
    world.server.until_sent("hook", 2).await;
    let sent = world.server.sent("hook");
    assert_eq!(sent[0].headers["webhook-id"], sent[1].headers["webhook-id"]);
}

#[tokio::test]
async fn a_notification_that_the_first_release_had_queued_is_sent_after_the_upgrade() {
    let world = World::on_sqlite().await;
    std::fs::create_dir(world.path(".reach")).unwrap();
    std::fs::copy(in_repository("tests/stores/0.1.0.db"), world.path(STORE)).unwrap();
    let queue =
        "INSERT INTO deliveries (run, seq, target) SELECT run, seq, 'team' FROM inbox LIMIT 1";
    world.sql(STORE, queue).await;
    let _node = notifying(&world, &signed()).await;
    world.server.until_sent("hook", 1).await;
    assert_eq!(world.server.bodies("hook")[0]["type"], "inbox.item");
}
