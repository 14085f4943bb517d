//! A Telegram bot.
//!
//! With a `secret`, Telegram posts its updates to the channel's route. Without one, a single node
//! asks for them by long polling. Only private chats are answered, since a group has no one customer.

use std::time::Duration;

use agent_reach::channel::{
    Channel, Chat, Choice, Failure, Incoming, Outgoing, Pending, Service, Settings,
};
use agent_reach::keys_match;
use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::client::{self, Client, Outage, not_stored};
use super::lookup::{bad_signature, for_outsiders};
use super::text;
use crate::error::{Refusal, Result};

/// The longest message, in UTF-16 units.
const MAX_TEXT: usize = 4096;
/// How long Telegram holds a poll open. It is less than the client's time limit.
const POLL_SECONDS: u64 = 15;
/// The least time between two polls that find nothing, and between two looks at who polls.
const PAUSE: Duration = Duration::from_millis(500);
const UPDATES: [&str; 2] = ["message", "callback_query"];
/// The fields of a message that hold something from the customer which cannot be read. A message
/// with none of these and no text is Telegram's own, such as the news that one was pinned.
const UNREADABLE: [&str; 13] = [
    "animation",
    "audio",
    "checklist",
    "contact",
    "dice",
    "document",
    "location",
    "poll",
    "sticker",
    "story",
    "video",
    "video_note",
    "voice",
];

/// Takes in one update. The answer to a webhook may itself be a call to the API.
pub(super) async fn webhook(
    channel: &Channel,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Response> {
    let secret = channel.settings().secret.expose();
    let given = headers.get("x-telegram-bot-api-secret-token");
    let given = given.and_then(|value| value.to_str().ok()).unwrap_or("");
    if secret.is_empty() || !keys_match(secret, given) {
        return Err(bad_signature());
    }
    let Ok(update) = serde_json::from_slice::<Value>(body) else {
        return Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            "the body is not JSON",
        ));
    };
    take_in(channel, &update).await.map_err(for_outsiders)?;
    let Some(mut call) = answer_to_press(&update) else {
        return Ok(StatusCode::OK.into_response());
    };
    call["method"] = "answerCallbackQuery".into();
    Ok(Json(call).into_response())
}

/// A button spins until its press has been answered.
fn answer_to_press(update: &Value) -> Option<Value> {
    let id = update["callback_query"].get("id")?;
    Some(json!({"callback_query_id": id}))
}

async fn take_in(channel: &Channel, update: &Value) -> std::result::Result<(), agent_reach::Error> {
    let press = &update["callback_query"];
    if let Some(chat) = chat_of(channel, &press["message"]["chat"], &press["from"]) {
        let mut incoming = Incoming::default();
        incoming.choice = press["data"].as_str().and_then(Choice::parse);
        chat.receive(incoming).await?;
    }
    let sent = &update["message"];
    if let Some(chat) = chat_of(channel, &sent["chat"], &sent["from"]) {
        let incoming = message(channel.settings(), sent);
        // The app sends this when the chat is first opened, with any parameter of its link.
        if incoming.text.split(' ').next() == Some("/start") {
            chat.greet(incoming.language.as_deref()).await?;
        } else {
            chat.receive(incoming).await?;
        }
    }
    Ok(())
}

fn chat_of(channel: &Channel, chat: &Value, sender: &Value) -> Option<Chat> {
    let id = chat["id"].as_i64()?;
    if chat["type"].as_str().is_some_and(|kind| kind != "private") {
        return None;
    }
    Some(channel.contact(&id.to_string(), &id.into(), Some(sender)))
}

fn message(settings: &Settings, sent: &Value) -> Incoming {
    let mut incoming = Incoming::default();
    // Unlike an update's id, a message's starts afresh only with another bot. A token begins with
    // its bot's id, which is public.
    let (bot, _secret) = settings.token.expose().split_once(':').unwrap_or_default();
    incoming.id = sent["message_id"].as_i64().map(|id| format!("{bot}:{id}"));
    incoming.text = sent["text"]
        .as_str()
        .or(sent["caption"].as_str())
        .unwrap_or("")
        .into();
    incoming.language = sent["from"]["language_code"].as_str().map(String::from);

    let sizes = sent["photo"].as_array().into_iter().flatten();
    let mut photo = sizes.max_by_key(|size| size["width"].as_u64());
    // A photo that is sent without compression comes as a document.
    if sent["document"]["mime_type"]
        .as_str()
        .is_some_and(|kind| kind.starts_with("image/"))
    {
        photo = Some(&sent["document"]);
    }
    match photo.and_then(|photo| photo["file_id"].as_str()) {
        Some(file) => incoming.remote_photos.push(file.into()),
        None => incoming.is_unreadable = UNREADABLE.iter().any(|field| sent.get(field).is_some()),
    }
    incoming
}

/// The Bot API.
pub(super) struct Telegram<'a> {
    settings: &'a Settings,
    client: Client,
}

impl<'a> Telegram<'a> {
    pub(super) fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            client: Client::new(),
        }
    }

    fn polls(&self) -> bool {
        self.settings.secret.expose().is_empty()
    }

    async fn call(&self, method: &str, body: &Value) -> client::Result<Value> {
        let url = format!(
            "{}/bot{}/{method}",
            self.settings.api(),
            self.settings.token.expose()
        );
        let request = self.client.post(url, body)?;
        let reply = client::send(request).await?;
        let mut said = reply.json();
        if let Some(seconds) = said["parameters"]["retry_after"].as_u64() {
            let wait = Some(Duration::from_secs(seconds));
            return Err(Failure::passing("Telegram asks to slow down", wait));
        }
        reply.successful()?;
        if said["ok"] != true {
            let cause = said["description"]
                .as_str()
                .unwrap_or("the reply is not Telegram's");
            return Err(Failure::lasting(cause));
        }
        Ok(said["result"].take())
    }

    /// Polls for ever, or else registers the channel's `webhook` if it has one.
    pub(super) async fn listen(&self, channel: &Channel) {
        let mut outage = Outage::default();
        let mut offset = None;
        while self.polls() {
            let polled = self.poll(channel, &mut offset).await;
            outage.note(channel, polled).await;
        }
        let Some(url) = &self.settings.webhook else {
            return;
        };
        let webhook = json!({
            "url": url,
            "secret_token": self.settings.secret.expose(),
            "allowed_updates": UPDATES,
            // Over several connections, a customer's messages could overtake each other.
            "max_connections": 1,
        });
        while let Err(failure) = self.call("setWebhook", &webhook).await {
            outage.note(channel, Err(failure)).await;
        }
    }

    /// Fetches and stores some updates. The `offset` of the next poll acknowledges them.
    async fn poll(&self, channel: &Channel, offset: &mut Option<i64>) -> client::Result<()> {
        let pause = tokio::time::sleep(PAUSE);
        if !channel.is_reader().await.map_err(not_stored)? {
            pause.await;
            return Ok(());
        }
        let mut wanted = json!({"timeout": POLL_SECONDS, "allowed_updates": UPDATES});
        if let Some(offset) = *offset {
            wanted["offset"] = offset.into();
        }
        let updates = self.call("getUpdates", &wanted).await?;
        // The offset has done its work. After a quiet week Telegram's numbers start afresh, and an
        // old one could then skip new messages.
        *offset = None;
        for update in updates.as_array().into_iter().flatten() {
            take_in(channel, update).await.map_err(not_stored)?;
            *offset = update["update_id"].as_i64().map(|id| id + 1);
            if let Some(answer) = answer_to_press(update) {
                // Telegram refuses this for an old press, which is stored all the same.
                let _ = self.call("answerCallbackQuery", &answer).await;
            }
        }
        if offset.is_none() {
            pause.await;
        }
        Ok(())
    }

    pub(super) async fn probe(&self) -> client::Result<String> {
        let bot = self.call("getMe", &json!({})).await?;
        let name = bot["username"].as_str().unwrap_or("");
        let webhook = self.call("getWebhookInfo", &json!({})).await?;
        let has_webhook = webhook["url"].as_str().is_some_and(|url| !url.is_empty());
        if self.polls() && has_webhook {
            return Err(Failure::lasting(format!(
                "@{name} has a webhook, so it cannot be polled; set `secret`, or call the Bot API's `deleteWebhook`"
            )));
        }
        if !self.polls() && !has_webhook && self.settings.webhook.is_none() {
            return Err(Failure::lasting(format!(
                "@{name} has no webhook; set `webhook` to this channel's address, or remove `secret` to poll"
            )));
        }
        Ok(format!("is the bot @{name}"))
    }
}

impl Service for Telegram<'_> {
    fn parts(&self, outgoing: &Outgoing) -> Vec<Value> {
        let whole = text::with_links(&outgoing.message);
        let mut parts = Vec::new();
        // Without a `parse_mode`, Telegram shows a text as it is.
        for piece in text::pieces(&whole, MAX_TEXT, char::len_utf16) {
            parts.push(json!({"chat_id": outgoing.address, "text": piece}));
        }
        let mut row = Vec::new();
        for button in text::buttons(&outgoing.message) {
            row.push(json!({"text": button.label, "callback_data": button.value}));
        }
        if !row.is_empty()
            && let Some(last) = parts.last_mut()
        {
            last["reply_markup"] = json!({"inline_keyboard": [row]});
        }
        parts
    }

    fn send<'a>(&'a self, part: &'a Value) -> Pending<'a, ()> {
        Box::pin(async move {
            self.call("sendMessage", part).await?;
            Ok(())
        })
    }

    fn fetch<'a>(&'a self, photo: &'a str) -> Pending<'a, Vec<u8>> {
        Box::pin(async move {
            let file = self.call("getFile", &json!({"file_id": photo})).await?;
            let path = file["file_path"].as_str().unwrap_or("");
            let url = format!(
                "{}/file/bot{}/{path}",
                self.settings.api(),
                self.settings.token.expose()
            );
            self.client.download(&url).await
        })
    }
}
