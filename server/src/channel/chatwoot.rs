//! A Chatwoot agent bot.
//!
//! Chatwoot keeps a conversation `pending` while the bot has it, and `open` while its own agents do.
//! It signs each webhook, waits five seconds for the answer, and takes replies through its API.

use agent_reach::channel::{
    Channel, Chat, Choice, Failure, Incoming, Outgoing, Pending, Service, Settings,
};
use agent_reach::keys_match;
use aws_lc_rs::hmac;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::client::{self, Client};
use super::lookup::{bad_signature, for_outsiders};
use super::text;
use crate::error::{Refusal, Result};

/// How old a signature may be, so that a webhook which was overheard cannot be sent again later.
const TOLERANCE_SECONDS: u64 = 300;
const TOKEN_HEADER: &str = "api_access_token";

/// Takes in one webhook.
pub(super) async fn webhook(channel: &Channel, headers: &HeaderMap, body: &[u8]) -> Result<()> {
    if !is_signed(channel.settings(), headers, body) {
        return Err(bad_signature());
    }
    let Ok(event) = serde_json::from_slice::<Value>(body) else {
        return Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            "the body is not JSON",
        ));
    };
    take_in(channel, &event).await.map_err(|error| {
        // Chatwoot sends a webhook again after a 500, and not after a 503.
        Refusal::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            for_outsiders(error).message,
        )
    })
}

fn is_signed(settings: &Settings, headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name| {
        headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or("")
    };
    let timestamp = header("x-chatwoot-timestamp");
    let now = chrono::Utc::now().timestamp();
    let is_fresh = timestamp
        .parse()
        .is_ok_and(|at| now.abs_diff(at) <= TOLERANCE_SECONDS);
    let key = hmac::Key::new(hmac::HMAC_SHA256, settings.secret.expose().as_bytes());
    let tag = hmac::sign(&key, &[timestamp.as_bytes(), b".", body].concat());
    let expected = format!("sha256={}", hex::encode(tag.as_ref()));
    is_fresh && keys_match(&expected, header("x-chatwoot-signature"))
}

async fn take_in(channel: &Channel, event: &Value) -> std::result::Result<(), agent_reach::Error> {
    // An event about a conversation is that conversation, and one about a message has it inside.
    let conversation = event.get("conversation").unwrap_or(event);
    let Some(chat) = chat_of(channel, event, conversation) else {
        return Ok(());
    };
    if conversation["status"] == "open" {
        chat.hand_over().await?;
    }
    let is_the_bots = conversation["status"] == "pending";
    let is_public = event["private"] != true;
    let is_incoming = event["message_type"] == "incoming";
    match event["event"].as_str().unwrap_or("") {
        "message_created" if is_incoming && is_public && is_the_bots => {
            chat.receive(message(event)).await?;
        }
        // A press comes back as a change to the bot's own question.
        "message_updated" if !is_incoming && is_the_bots => {
            let value = event["content_attributes"]["submitted_values"][0]["value"].as_str();
            let mut press = Incoming::default();
            press.choice = value.and_then(Choice::parse);
            if press.choice.is_some() {
                chat.receive(press).await?;
            }
        }
        "message_created" if is_public && event["sender"]["type"] == "user" => {
            chat.hand_back().await?
        }
        "conversation_resolved" => chat.hand_back().await?,
        _ => {}
    }
    Ok(())
}

fn chat_of(channel: &Channel, event: &Value, conversation: &Value) -> Option<Chat> {
    let id = conversation["id"].as_u64()?;
    let account = event["account"]["id"].as_u64();
    let account = account.or(conversation["messages"][0]["account_id"].as_u64())?;
    let contact = if event["message_type"] == "incoming" {
        &event["sender"]
    } else {
        &conversation["meta"]["sender"]
    };
    // Without this, a contact's identifier and email are only what the visitor has typed.
    let is_verified = conversation["contact_inbox"]["hmac_verified"] == true;
    let sender = if is_verified { Some(contact) } else { None };
    let address = json!({"account": account, "conversation": id});
    Some(channel.contact(&format!("{account}-{id}"), &address, sender))
}

fn message(event: &Value) -> Incoming {
    let mut incoming = Incoming::default();
    incoming.id = event["id"].as_u64().map(|id| id.to_string());
    incoming.text = event["content"].as_str().unwrap_or("").into();
    // Some of Chatwoot's own channels send a button's value as the customer's message.
    incoming.choice = Choice::parse(&incoming.text);
    for attachment in event["attachments"].as_array().into_iter().flatten() {
        match attachment["data_url"].as_str() {
            Some(url) if attachment["file_type"] == "image" => {
                incoming.remote_photos.push(url.into())
            }
            _ => incoming.is_unreadable = true,
        }
    }
    if incoming.text.trim().is_empty() && incoming.remote_photos.is_empty() {
        incoming.is_unreadable = true;
    }
    incoming
}

/// Chatwoot reads an outgoing text as a Liquid template, and a `mention://` link as a call for an
/// agent. A word joiner, which nobody sees, keeps both as the text that they are.
fn inert(text: &str) -> String {
    let mut inert = text
        .replace("mention://", "mention\u{2060}://")
        .replace("{%", "{\u{2060}%");
    while inert.contains("{{") {
        inert = inert.replace("{{", "{\u{2060}{");
    }
    inert
}

/// Chatwoot's API, as the bot.
pub(super) struct Chatwoot<'a> {
    settings: &'a Settings,
    client: Client,
}

impl<'a> Chatwoot<'a> {
    pub(super) fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            client: Client::new(),
        }
    }

    async fn send_as_bot(&self, request: reqwest::RequestBuilder) -> client::Result<client::Reply> {
        let token = self.settings.token.expose();
        let request = request.header(TOKEN_HEADER, token);
        client::send(request).await
    }

    /// A bot's token can read nothing, but Chatwoot tells it apart from a wrong one as it refuses.
    pub(super) async fn probe(&self) -> client::Result<String> {
        let request = self
            .client
            .get(format!("{}/api/v1/profile", self.settings.api()))?;
        let reply = self.send_as_bot(request).await?;
        let said = reply.json();
        if said["error"]
            .as_str()
            .is_some_and(|error| error.contains("not authorized for bots"))
        {
            return Ok("Chatwoot knows the token as a bot's".into());
        }
        if reply.status == StatusCode::UNAUTHORIZED {
            return Err(Failure::lasting(
                "Chatwoot does not know the `token`; copy the bot's access token, and let any proxy pass headers with underscores",
            ));
        }
        reply.successful()?;
        Ok("Chatwoot takes the token".into())
    }
}

impl Service for Chatwoot<'_> {
    fn parts(&self, outgoing: &Outgoing) -> Vec<Value> {
        let Outgoing {
            address, message, ..
        } = outgoing;
        let part = |action: &str, body: Value| {
            let (account, conversation) = (&address["account"], &address["conversation"]);
            let path = format!("/api/v1/accounts/{account}/conversations/{conversation}/{action}");
            json!({"path": path, "body": body})
        };
        let content = inert(&text::with_links(message));
        let mut reply = json!({"content": content, "message_type": "outgoing"});
        let mut items = Vec::new();
        for button in text::buttons(message) {
            items.push(json!({"title": button.label, "value": button.value}));
        }
        if outgoing.is_withheld {
            reply["private"] = true.into();
        } else if !items.is_empty() {
            reply["content_type"] = "input_select".into();
            reply["content_attributes"] = json!({"items": items});
        }
        let mut parts = Vec::new();
        if !content.trim().is_empty() {
            parts.push(part("messages", reply));
        }
        if let Some(summary) = &outgoing.hand_over {
            let note =
                json!({"content": inert(summary), "message_type": "outgoing", "private": true});
            parts.push(part("messages", note));
            parts.push(part("toggle_status", json!({"status": "open"})));
        }
        parts
    }

    fn send<'a>(&'a self, part: &'a Value) -> Pending<'a, ()> {
        Box::pin(async move {
            let url = format!(
                "{}{}",
                self.settings.api(),
                part["path"].as_str().unwrap_or("")
            );
            let request = self.client.post(url, &part["body"])?;
            self.send_as_bot(request).await?.successful()?;
            Ok(())
        })
    }

    fn fetch<'a>(&'a self, photo: &'a str) -> Pending<'a, Vec<u8>> {
        Box::pin(self.client.download(photo))
    }
}
