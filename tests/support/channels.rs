//! A visitor of the web channel, Chatwoot's webhooks, and photos.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use super::node::{DESK, Node, answer, until};

pub(crate) const SECRET: &str = "a-secret-that-signs-for-the-channel";
pub(crate) const MESSAGES: &str = "/channels/site/messages";

/// The web channel `site`, with these further keys.
pub(crate) fn site(more: &str) -> String {
    let settle = if more.contains("settle") {
        ""
    } else {
        "settle = \"1ms\""
    };
    format!(
        r#"[channels.site]
kind = "web"
origins = ["https://shop.example"]
secret = "{SECRET}"
context = {{ customer_id = "sender.sub" }}
{settle}
{more}
"#
    )
}

/// The Chatwoot channel `desk`, whose API is the world's route `api`.
pub(crate) fn chatwoot(more: &str) -> String {
    format!(
        r#"[channels.desk]
kind = "chatwoot"
url = "$WORLD"
token = "the-token-of-the-bot"
secret = "{SECRET}"
context = {{ customer_id = "sender.identifier" }}
settle = "1ms"
{more}
"#
    )
}

pub(crate) fn unix_time() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs()
}

fn hmac(secret: &str, text: &str) -> Vec<u8> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A JWT, made without the library that checks it.
pub(crate) fn jwt(header: Value, claims: Value, secret: &str) -> String {
    let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let signed = format!("{}.{}", encode(header), encode(claims));
    format!(
        "{signed}.{}",
        BASE64_URL_SAFE_NO_PAD.encode(hmac(secret, &signed))
    )
}

/// The token that the shop gives a customer who has signed in.
pub(crate) fn token_of(customer: &str) -> String {
    jwt(
        json!({"alg": "HS256"}),
        json!({"sub": customer, "exp": unix_time() + 3600}),
        SECRET,
    )
}

/// A file that begins as a PNG does, and has this text in it.
pub(crate) fn png(text: &str) -> Vec<u8> {
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01",
        text.as_bytes(),
    ]
    .concat()
}

/// Makes a request a form with these fields and photos.
pub(crate) fn with_form(
    request: RequestBuilder,
    fields: &[(&str, &str)],
    photos: &[Vec<u8>],
) -> RequestBuilder {
    let mut body = Vec::new();
    for (name, value) in fields {
        let part =
            format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
        body.extend(part.bytes());
    }
    for photo in photos {
        body.extend(
            b"--cut\r\nContent-Disposition: form-data; name=\"photo\"; filename=\"a.jpg\"\r\n\r\n",
        );
        body.extend(photo);
        body.extend(b"\r\n");
    }
    body.extend(b"--cut--\r\n");
    request
        .header("content-type", "multipart/form-data; boundary=cut")
        .body(body)
}

/// The `text` of each of these items.
pub(crate) fn texts(items: &[Value]) -> Vec<&str> {
    items
        .iter()
        .map(|item| item["text"].as_str().unwrap())
        .collect()
}

/// A `message_created` webhook from the verified customer `c-1`, in a conversation that the bot has.
pub(crate) fn chatwoot_message(conversation: u64, id: u64, content: &str) -> Value {
    let contact = json!({"id": 3, "identifier": "c-1", "name": "Ada"});
    json!({
        "event": "message_created",
        "id": id,
        "content": content,
        "content_type": "text",
        "content_attributes": {},
        "message_type": "incoming",
        "private": false,
        "sender": contact,
        "account": {"id": 1, "name": "Shop"},
        "inbox": {"id": 1, "name": "Site"},
        "conversation": {
            "id": conversation,
            "status": "pending",
            "contact_inbox": {"hmac_verified": true},
            "meta": {"sender": contact},
            "messages": [{"account_id": 1}],
        },
    })
}

impl Node {
    /// Sends a visitor's message, and returns it as it was stored.
    pub(crate) async fn write(&self, token: &str, text: &str) -> Value {
        let (status, item) = self.post(MESSAGES, token, json!({"text": text})).await;
        assert_eq!(status, 202, "{item}");
        item
    }

    /// A visitor's messages so far.
    pub(crate) async fn chat(&self, token: &str) -> Vec<Value> {
        let (status, page) = self.get(MESSAGES, token).await;
        assert_eq!(status, 200, "{page}");
        page["items"].as_array().unwrap().clone()
    }

    /// What a visitor has been told, once that is at least `count` messages.
    pub(crate) async fn heard(&self, token: &str, count: usize) -> Vec<Value> {
        until(async || {
            let mut items = self.chat(token).await;
            items.retain(|item| item["from"] != "customer");
            (items.len() >= count).then_some(items)
        })
        .await
    }

    pub(crate) async fn new_visitor(&self) -> String {
        let (_, body) = self.post("/channels/site/visitors", "", json!({})).await;
        body["token"].as_str().unwrap().into()
    }

    /// Opens a visitor's stream.
    pub(crate) async fn stream(&self, token: &str, query: &str) -> Stream {
        let request = self.request(Method::GET, &format!("/channels/site/stream{query}"), token);
        Stream::of(request).await
    }

    /// The first inbox item of this kind, once there is one.
    pub(crate) async fn item(&self, kind: &str) -> Value {
        until(async || {
            let (_, inbox) = self.get("/v1/inbox", DESK).await;
            let mut items = inbox["items"].as_array()?.iter();
            items.find(|item| item["kind"] == kind).cloned()
        })
        .await
    }

    /// Approves or rejects an inbox item as the operator.
    pub(crate) async fn rule(&self, item: &Value, action: &str) -> u16 {
        let path = format!("/v1/inbox/{}/{action}", item["id"].as_str().unwrap());
        self.post(&path, DESK, json!({})).await.0
    }

    /// The latest runs, newest first.
    pub(crate) async fn runs(&self) -> Vec<Value> {
        let (_, page) = self.get("/v1/runs", DESK).await;
        page["items"].as_array().unwrap().clone()
    }

    /// Posts a webhook as Chatwoot signs it at this time, and returns the status.
    pub(crate) async fn signed_by_chatwoot(&self, event: &Value, secret: &str, at: u64) -> u16 {
        let signature = hex(&hmac(secret, &format!("{at}.{event}")));
        let request = self
            .without_key(Method::POST, "/channels/desk")
            .header("x-chatwoot-timestamp", at)
            .header("x-chatwoot-signature", format!("sha256={signature}"));
        answer(request.body(event.to_string())).await.0
    }

    pub(crate) async fn hook(&self, event: &Value) {
        assert_eq!(
            self.signed_by_chatwoot(event, SECRET, unix_time()).await,
            200
        );
    }
}

/// A visitor's server-sent events.
pub(crate) struct Stream {
    response: Response,
    unread: Vec<u8>,
}

impl Stream {
    pub(crate) async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["x-accel-buffering"], "no");
        Self {
            response,
            unread: Vec::new(),
        }
    }

    /// The data of the next event, or `None` once the stream has ended.
    pub(crate) async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                if let Some(data) = line.strip_prefix(b"data: ") {
                    return Some(serde_json::from_slice(data).unwrap());
                }
            }
            self.unread.extend(self.response.chunk().await.ok()??);
        }
    }

    /// Skips to the first event of which this holds.
    pub(crate) async fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let event = self.next().await.unwrap();
            if is_wanted(&event) {
                return event;
            }
        }
    }
}
