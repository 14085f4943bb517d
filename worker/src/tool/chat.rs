//! Messages to a group in Slack, Feishu, DingTalk or WeCom, through the webhook of its bot.
//!
//! This is the `chat` backend, and notifications to a group use it too. The services differ in how
//! a message is escaped, wrapped and signed, and in how they report a failure.

use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::BoxFuture;
use hmac::{Hmac, KeyInit, Mac};
use reach_shared::time::{self, Millis};
use reach_shared::topology::{Chat, ChatService};
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use sha2::Sha256;
use url::Url;

use super::attempt::{Attempt, Fault};
use super::backend::ToolBackend;
use super::dingtalk;
use super::http::{RequestKind, exchange};
use super::invocation::Invocation;
use super::message::message_part;
use super::web::Web;

/// The code with which a service says that it has taken the message.
const SUCCESS: i64 = 0;

/// The code for "the system is busy", which leaves open whether the message was taken.
const BUSY: i64 = -1;

/// The backend that posts to one group.
pub(crate) struct ChatTool {
    settings: Chat,
    web: Web,
}

impl ChatTool {
    pub(crate) fn new(settings: Chat, web: Web) -> Self {
        Self { settings, web }
    }

    /// Makes one attempt to post the message that `args` make.
    pub(crate) async fn post(&self, args: &Value) -> Attempt {
        let request = match self.request(args) {
            Ok(request) => request,
            Err(cause) => return Attempt::failed(Fault::Broken, cause),
        };
        let service = self.settings.service;
        let bot = self.settings.url.expose();
        if service == ChatService::Dingtalk
            && let Err(wait) = self.web.dingtalk.admit(bot, Instant::now())
        {
            let cause = format!("DingTalk takes no message from this bot for {wait:.0?}");
            return Attempt::not_sent(&cause).throttled(Some(wait));
        }

        let mut attempt = exchange(request, RequestKind::WEBHOOK).await;
        if !code_of(&attempt).is_some_and(|code| is_throttled(service, code)) {
            attempt.fault = fault(service, &attempt);
            return attempt;
        }
        if service == ChatService::Dingtalk {
            self.web.dingtalk.note_block(bot, Instant::now());
            return attempt.throttled(Some(dingtalk::BLOCK));
        }
        attempt.throttled(None)
    }

    fn request(&self, args: &Value) -> Result<RequestBuilder, String> {
        let post = self.compose(args)?;
        let request = self.web.client()?.post(post.url);
        Ok(request
            .header(CONTENT_TYPE, "application/json")
            .body(post.body.to_string()))
    }

    fn compose(&self, args: &Value) -> Result<Post, String> {
        let text = message_part("text", self.settings.text.as_ref(), args)?;
        Post::new(&self.settings, &text, time::now())
    }
}

impl ToolBackend for ChatTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.compose(args)?;
        Ok(())
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(self.post(&invocation.args))
    }
}

/// One message in the form that its service takes.
struct Post {
    url: Url,
    body: Value,
}

impl Post {
    /// Escapes, wraps and signs `text`. The error is worded for the model.
    fn new(settings: &Chat, text: &str, now: Millis) -> Result<Self, String> {
        let service = settings.service;
        let url = Url::parse(settings.url.expose()).map_err(|error| error.to_string())?;
        let text = escape(service, text);
        let most_bytes = most_bytes(service);
        if text.len() > most_bytes {
            return Err(format!(
                "The message has {} bytes, and this service takes at most {most_bytes}. \
                 Shorten it.",
                text.len()
            ));
        }
        let body = match service {
            ChatService::Slack => json!({"text": text}),
            ChatService::Feishu => json!({"msg_type": "text", "content": {"text": text}}),
            ChatService::Dingtalk | ChatService::Wecom => {
                json!({"msgtype": "text", "text": {"content": text}})
            }
        };
        let mut post = Self { url, body };
        let secret = settings.secret.expose();
        if !secret.is_empty() {
            post.add_signature(service, secret, now);
        }
        Ok(post)
    }

    fn add_signature(&mut self, service: ChatService, secret: &str, now: Millis) {
        match service {
            // Feishu makes the time and the secret the key, and signs an empty message with it.
            ChatService::Feishu => {
                let seconds = now / 1000;
                self.body["timestamp"] = seconds.to_string().into();
                self.body["sign"] = sign(format!("{seconds}\n{secret}"), "").into();
            }
            ChatService::Dingtalk => {
                let signature = sign(secret, &format!("{now}\n{secret}"));
                self.url
                    .query_pairs_mut()
                    .append_pair("timestamp", &now.to_string())
                    .append_pair("sign", &signature);
            }
            ChatService::Slack | ChatService::Wecom => {}
        }
    }
}

/// Returns the HMAC-SHA256 of `message`, in base64.
pub(crate) fn sign(key: impl AsRef<[u8]>, message: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key.as_ref()).expect("HMAC takes a key of any length");
    BASE64_STANDARD.encode(mac.chain_update(message).finalize().into_bytes())
}

/// Returns the length of the longest text that a service takes.
fn most_bytes(service: ChatService) -> usize {
    match service {
        ChatService::Slack => 40_000,
        ChatService::Feishu | ChatService::Dingtalk => 18_000,
        ChatService::Wecom => 2048,
    }
}

/// Makes the service show `text` as it is, so that it can mention nobody and hide no link.
fn escape(service: ChatService, text: &str) -> String {
    match service {
        ChatService::Slack => text
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;"),
        ChatService::Feishu | ChatService::Wecom => without_tags(text),
        ChatService::Dingtalk => text.into(),
    }
}

/// Replaces each bracket that opens a tag with a full-width one, for services that have no escapes.
fn without_tags(text: &str) -> String {
    let starts_tag = |next: &char| next.is_ascii_alphabetic() || matches!(next, '@' | '/');
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '<' && characters.peek().is_some_and(starts_tag) {
            plain.push('＜');
        } else {
            plain.push(character);
        }
    }
    plain
}

/// All services but Slack report a failure as a code inside a 200.
fn code_of(attempt: &Attempt) -> Option<i64> {
    ["code", "errcode", "StatusCode"]
        .into_iter()
        .find_map(|key| attempt.value[key].as_i64())
}

/// Says how a post went wrong that was not throttled.
fn fault(service: ChatService, attempt: &Attempt) -> Option<Fault> {
    match attempt.fault {
        // The text has been vetted, so other arguments would be refused too.
        Some(Fault::Rejected) => Some(Fault::Broken),
        Some(fault) => Some(fault),
        None if service == ChatService::Slack => None,
        None => match code_of(attempt) {
            Some(SUCCESS) => None,
            // A reply without a code is not the service's own.
            Some(BUSY) | None => Some(Fault::Uncertain),
            Some(_) => Some(Fault::Broken),
        },
    }
}

/// Says whether `code` means that the service dropped the message because too many have come.
fn is_throttled(service: ChatService, code: i64) -> bool {
    match service {
        ChatService::Slack => false,
        ChatService::Feishu => code == 11232,
        ChatService::Dingtalk => matches!(code, 130101 | 410100),
        ChatService::Wecom => matches!(code, 45009 | 45033),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_match_the_services_rules() {
        let signed = |service: &str| {
            let settings = serde_json::from_value(
                json!({"service": service, "url": "https://example.com/?a=1", "secret": "demo"}),
            );
            Post::new(&settings.unwrap(), "Hi", 1_700_000_000_000).unwrap()
        };
        let feishu = signed("feishu").body;
        assert_eq!(
            [&feishu["timestamp"], &feishu["sign"]],
            ["1700000000", "8oT2n3SMKFfEnDoiwer8BUM/SjKLwe9SqoEIHlhDTKo="]
        );
        let dingtalk = signed("dingtalk").url;
        assert_eq!(
            dingtalk.query(),
            Some("a=1&timestamp=1700000000000&sign=xfnlAuOK5y01v9a1lNRpnLkBRS0dfla0aOWLQMANQuE%3D")
        );
    }
}
