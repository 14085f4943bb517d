//! Tests of the WeCom channel against a stand-in of its API.

use agent_reach::model::ModelReply;
use aws_lc_rs::cipher::{AES_256, EncryptingKey, EncryptionContext, UnboundCipherKey};
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use axum::response::IntoResponse;
use base64::prelude::*;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::support::channels::*;
use crate::support::node::*;
use crate::support::*;

// These three are the keys of WeCom's published sample.
const TOKEN: &str = "QDG6eK";
const CORP_ID: &str = "wx5823bf96d3bd56c7";
const AES_KEY: &str = "jWmYm7qr5nMoAUwZRjGtBxmz3KA1tkAj3ykkR6q2B2C";

/// WeCom as one test sees it, with a node that is connected to it.
struct Wecom {
    world: World,
    node: Node,
    /// All of the account's messages. A cursor is the number of those that have been read.
    messages: watch::Sender<Vec<Value>>,
}

impl Wecom {
    async fn start(script: Vec<ModelReply>) -> Self {
        let world = World::on_sqlite().await;
        world.topology(&format!(
            r#"{KEYS}[channels.kf]
kind = "wecom"
url = "$WORLD"
corp_id = "{CORP_ID}"
secret = "the-secret-of-the-app"
token = "{TOKEN}"
aes_key = "{AES_KEY}"
context = {{ customer_id = "sender.external_userid" }}
settle = "1ms"
{}"#,
            desk("refund", "write", "confirm_when = \"true\"")
        ));
        world.serve_scripts([("desk", script)]);
        let messages = watch::Sender::new(Vec::new());
        let all = messages.subscribe();
        world.server.on("cgi-bin", move |sent| {
            std::future::ready(api(&sent, &all.borrow()))
        });
        let node = world.serve().await;
        Self {
            world,
            node,
            messages,
        }
    }

    /// Adds a message of the customer `wm-1`, unless it says otherwise.
    fn add(&self, content: Value) {
        self.messages.send_modify(|all| {
            let mut message = json!({
                "msgid": format!("m-{}", all.len()),
                "open_kfid": "wk-1",
                "external_userid": "wm-1",
                "send_time": unix_time(),
                "origin": 3,
            });
            message
                .as_object_mut()
                .unwrap()
                .extend(content.as_object().unwrap().clone());
            all.push(message);
        });
    }

    /// Adds a message, and tells the node that there is news.
    async fn send(&self, content: Value) {
        self.add(content);
        assert_eq!(self.call_back(TOKEN, CORP_ID).await, 200);
    }

    async fn call_back(&self, token: &str, receiver: &str) -> u16 {
        let event = "<xml><MsgType><![CDATA[event]]></MsgType><Event><![CDATA[kf_msg_or_event]]></Event>\n\
            <Token><![CDATA[SYNC]]></Token><OpenKfId>wk-1</OpenKfId></xml>";
        let sealed = seal(event, receiver);
        let mut signed = [token, "1700000000", "42", &sealed];
        signed.sort();
        let signature = hex(digest(&SHA1_FOR_LEGACY_USE_ONLY, signed.concat().as_bytes()).as_ref());
        let path = format!("/channels/kf?msg_signature={signature}&timestamp=1700000000&nonce=42");
        let body = format!(
            "<xml><ToUserName>{CORP_ID}</ToUserName><Encrypt><![CDATA[{sealed}]]></Encrypt></xml>"
        );
        answer(self.node.without_key(Method::POST, &path).body(body))
            .await
            .0
    }

    /// The bodies of the calls of one path that had a valid token, once they are at least `count`.
    async fn calls_of(&self, path: &str, count: usize) -> Vec<Value> {
        until(async || {
            let mut sent = self.world.server.sent("cgi-bin");
            sent.retain(|sent| {
                sent.target.contains(path) && sent.target.contains("access_token=fresh")
            });
            let bodies: Vec<Value> = sent.into_iter().map(|sent| sent.body).collect();
            (bodies.len() >= count).then_some(bodies)
        })
        .await
    }
}

fn seal(message: &str, receiver: &str) -> String {
    // The last character of the key has two bits too many, which are cleared here.
    let key = BASE64_STANDARD
        .decode(format!("{}A=", &AES_KEY[..42]))
        .unwrap();
    let length = (message.len() as u32).to_be_bytes();
    let mut bytes = [
        b"0123456789abcdef",
        &length[..],
        message.as_bytes(),
        receiver.as_bytes(),
    ]
    .concat();
    let padding = 32 - bytes.len() % 32;
    bytes.resize(bytes.len() + padding, padding as u8);
    let iv: [u8; 16] = key[..16].try_into().unwrap();
    let cipher = EncryptingKey::cbc(UnboundCipherKey::new(&AES_256, &key).unwrap()).unwrap();
    cipher
        .less_safe_encrypt(&mut bytes, EncryptionContext::Iv128(iv.into()))
        .unwrap();
    BASE64_STANDARD.encode(bytes)
}

/// Answers one call. The first access token has expired by the time it is used, and a page of
/// messages has only one.
fn api(sent: &Sent, messages: &[Value]) -> axum::response::Response {
    let (path, query) = sent.target.split_once('?').unwrap();
    let said = match path.trim_start_matches("/cgi-bin/") {
        "gettoken" if !query.contains("corpsecret=the-secret-of-the-app") => {
            json!({"errcode": 40001})
        }
        "gettoken" => {
            json!({"errcode": 0, "access_token": if sent.turn == 0 { "stale" } else { "fresh" }})
        }
        _ if !query.contains("access_token=fresh") => json!({"errcode": 42001}),
        "kf/sync_msg" => {
            let read: usize = sent.body["cursor"].as_str().unwrap_or("0").parse().unwrap();
            let page = Vec::from_iter(messages.get(read));
            let next = read + page.len();
            let has_more = u8::from(next < messages.len());
            json!({"errcode": 0, "msg_list": page, "next_cursor": next.to_string(), "has_more": has_more})
        }
        "kf/service_state/get" => {
            json!({"errcode": 0, "service_state": if sent.body["external_userid"] == "wm-served" { 3 } else { 1 }})
        }
        "kf/send_msg" if sent.body["touser"] == "wm-full" => {
            json!({"errcode": 95001, "errmsg": "send msg count limit"})
        }
        "kf/account/list" => json!({"errcode": 0, "account_list": [{"open_kfid": "wk-1"}]}),
        "media/get" => return png("lamp").into_response(),
        _ => json!({"errcode": 0}),
    };
    reply(200, said)
}

fn text(content: &str) -> Value {
    json!({"msgtype": "text", "text": {"content": content}})
}

#[tokio::test]
async fn the_published_sample_verifies_the_address_and_nothing_forged_does() {
    let wecom = Wecom::start(vec![]).await;
    let echo = "P9nAzCzyDtyTWESHep1vC5X9xho%2FqYX3Zpb4yKa9SKld1DsH3Iyt3tP3zNdtp%2B4RPcs8TgAE7OaBO%2BFZXvnaqQ%3D%3D";
    let verify = async |nonce: &str| {
        let signature = "5c45ff5e21c57e6ad56bac8758b79b1d9ac89fd3";
        let path = format!(
            "/channels/kf?msg_signature={signature}&timestamp=1409659589&nonce={nonce}&echostr={echo}"
        );
        let response = wecom
            .node
            .without_key(Method::GET, &path)
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    };
    assert_eq!(
        verify("263014780").await,
        (200, "1616140317555161061".into())
    );
    assert_eq!(verify("263014781").await.0, 401);
    assert_eq!(wecom.call_back("another token", CORP_ID).await, 401);
    assert_eq!(wecom.call_back(TOKEN, "another company").await, 401);
}

#[tokio::test]
async fn only_new_messages_of_customers_are_answered_and_a_menu_confirms() {
    let wecom = Wecom::start(vec![call("refund", "A-1"), say("已退款。")]).await;
    wecom.add(json!({"text": {"content": "OLD"}, "send_time": unix_time() - 86_400}));
    wecom.add(json!({"text": {"content": "STAFF"}, "origin": 5}));
    wecom.add(json!({"text": {"content": "THEIRS"}, "external_userid": "wm-served"}));
    wecom.send(text("请给订单 A-1 退款")).await;

    let question = wecom.calls_of("kf/send_msg", 1).await.remove(0);
    assert_eq!(
        (&question["touser"], &question["open_kfid"]),
        (&json!("wm-1"), &json!("wk-1"))
    );
    assert_has(
        question["msgmenu"]["head_content"].as_str().unwrap(),
        &["请确认"],
    );
    assert!(question["msgid"].as_str().unwrap().len() <= 32);
    let yes = &question["msgmenu"]["list"][0]["click"];
    wecom
        .send(json!({"msgtype": "text", "text": {"content": yes["content"], "menu_id": yes["id"]}}))
        .await;
    assert_eq!(
        wecom.calls_of("kf/send_msg", 2).await[1]["text"]["content"],
        "已退款。"
    );
    // The first read may be the one that a node makes at its start, which has no token.
    let reads = wecom.calls_of("kf/sync_msg", 2).await;
    assert!(reads.iter().any(|read| read["token"] == "SYNC"));
    let runs = wecom.node.runs().await;
    assert_eq!(
        (runs.len(), &runs[0]["context"]),
        (1, &json!({"customer_id": "wm-1"}))
    );
}

#[tokio::test]
async fn what_was_written_while_no_server_ran_is_read_from_the_cursor() {
    let mut wecom = Wecom::start(vec![say("您好。")]).await;
    wecom.send(text("你好")).await;
    wecom.calls_of("kf/send_msg", 1).await;
    wecom.node.child.kill().await.unwrap();
    wecom.add(json!({"msgtype": "image", "image": {"media_id": "media-1"}}));
    wecom.node = wecom.world.serve().await;

    wecom.world.server.until_sent("v1", 2).await;
    assert_has(
        &wecom.world.server.sent("v1")[1].text,
        &["attached a photo"],
    );
    assert_eq!(wecom.calls_of("media_id=media-1", 1).await.len(), 1);
    assert_eq!(wecom.node.runs().await.len(), 2);
}

#[tokio::test]
async fn a_long_answer_keeps_to_the_size_and_a_voice_message_is_answered() {
    let long = "这是一句很长的话。".repeat(100);
    let wecom = Wecom::start(vec![say(&long)]).await;
    wecom.send(text("你好")).await;
    wecom.calls_of("kf/send_msg", 2).await;
    wecom
        .send(json!({"msgtype": "voice", "voice": {"media_id": "v"}}))
        .await;

    let sent = wecom.calls_of("kf/send_msg", 3).await;
    let said: Vec<&str> = sent
        .iter()
        .map(|body| body["text"]["content"].as_str().unwrap())
        .collect();
    assert!(said[0].len() <= 2048 && said[0].ends_with('。'));
    assert_eq!(said[..2].concat(), long);
    assert_ne!(sent[0]["msgid"], sent[1]["msgid"]);
    assert_has(said[2], &["无法打开"]);
}

#[tokio::test]
async fn a_message_that_wecom_refuses_at_once_or_later_is_in_the_inbox() {
    let wecom = Wecom::start(vec![say("您好。")]).await;
    wecom
        .send(json!({"text": {"content": "你好"}, "external_userid": "wm-full"}))
        .await;
    let item = wecom.node.item("undelivered").await;
    assert_has(item["why"].as_str().unwrap(), &["95001", "5 messages"]);
    wecom.node.rule(&item, "reject").await;

    wecom.send(text("你好")).await;
    let msgid = wecom.calls_of("kf/send_msg", 2).await[1]["msgid"].clone();
    let event = json!({"event_type": "msg_send_fail", "external_userid": "wm-1", "fail_msgid": msgid, "fail_type": 10});
    wecom
        .send(json!({"origin": 4, "msgtype": "event", "event": event}))
        .await;
    let item = wecom.node.item("undelivered").await;
    assert_eq!(item["undelivered"]["text"], "您好。");
    wecom.node.rule(&item, "approve").await;
    assert_ne!(wecom.calls_of("kf/send_msg", 3).await[2]["msgid"], msgid);
}

#[tokio::test]
async fn a_live_check_counts_the_accounts() {
    let wecom = Wecom::start(vec![]).await;
    wecom
        .world
        .server
        .replies("v1", [(200, completion(&say("Hello.")))]);
    let checked = wecom.world.reach(&["check", "--live"]).await;
    assert_has(
        checked.out,
        &["channels.kf: has 1 customer service account"],
    );
}
