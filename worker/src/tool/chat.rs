//! Messages to a group through its bot's webhook.

use base64::Engine;
use futures::future::BoxFuture;
use hmac::{Hmac, Mac};
use reach_shared::time::{self, Millis};
use reach_shared::topology::{Chat, ChatService};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use url::Url;

use super::attempt::{Attempt, Fault};
use super::backend::ToolBackend;
use super::http::exchange;
use super::message::message_part;
use super::web::Web;
use crate::tool::invocation::Invocation;

pub(crate) struct ChatTool {
    pub settings: Chat,
    pub web: Web,
}

/// HMAC-SHA256, in base64.
pub(crate) fn sign(key: impl AsRef<[u8]>, message: &str) -> String {
    let mac =
        Hmac::<sha2::Sha256>::new_from_slice(key.as_ref()).expect("HMAC takes a key of any length");
    base64::prelude::BASE64_STANDARD.encode(mac.chain_update(message).finalize().into_bytes())
}

/// The text as the service shows it unchanged: it can mention nobody and hide no link.
fn escaped(service: ChatService, text: &str) -> String {
    match service {
        ChatService::Slack => text
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;"),
        // These have no escapes, so a tag's bracket becomes a full-width one.
        ChatService::Feishu | ChatService::Wecom => {
            let mut parts = text.split('<');
            let first = parts.next().unwrap_or_default().to_owned();
            let opens_tag = |rest: &str| {
                rest.starts_with(|c: char| c.is_ascii_alphabetic() || "@/".contains(c))
            };
            parts.fold(first, |text, rest| {
                text + if opens_tag(rest) { "＜" } else { "<" } + rest
            })
        }
        ChatService::Dingtalk => text.into(),
    }
}

fn message(settings: &Chat, text: &str, now: Millis) -> Result<(Url, Value), String> {
    let (text, secret) = (escaped(settings.service, text), settings.secret.expose());
    let mut url = Url::parse(settings.url.expose()).map_err(|error| error.to_string())?;
    let (mut body, most_bytes) = match settings.service {
        ChatService::Slack => (json!({"text": text}), 40_000),
        ChatService::Feishu => (
            json!({"msg_type": "text", "content": {"text": text}}),
            18_000,
        ),
        ChatService::Dingtalk => (
            json!({"msgtype": "text", "text": {"content": text}}),
            18_000,
        ),
        ChatService::Wecom => (json!({"msgtype": "text", "text": {"content": text}}), 2048),
    };
    if text.len() > most_bytes {
        return Err(format!(
            "The message has {} bytes, and this service takes at most {most_bytes}. Shorten it.",
            text.len()
        ));
    }
    match settings.service {
        _ if secret.is_empty() => {}
        ChatService::Feishu => {
            let seconds = now / 1000;
            (body["timestamp"], body["sign"]) = (
                seconds.to_string().into(),
                sign(format!("{seconds}\n{secret}"), "").into(),
            );
        }
        ChatService::Dingtalk => {
            let signature = sign(secret, &format!("{now}\n{secret}"));
            url.query_pairs_mut()
                .append_pair("timestamp", &now.to_string())
                .append_pair("sign", &signature);
        }
        ChatService::Slack | ChatService::Wecom => {}
    }
    Ok((url, body))
}

/// All but Slack report a failure inside a 200.
fn fault(service: ChatService, attempt: &Attempt) -> Option<Fault> {
    let code = ["code", "errcode", "StatusCode"]
        .into_iter()
        .find_map(|key| attempt.value[key].as_i64());
    match (service, code, attempt.fault) {
        (ChatService::Feishu, Some(11232), _)
        | (ChatService::Dingtalk, Some(130101 | 410100), _)
        | (ChatService::Wecom, Some(45009 | 45033), _) => Some(Fault::NotApplied),
        (_, _, Some(Fault::Rejected)) => Some(Fault::Broken),
        (ChatService::Slack, ..) | (_, _, Some(_)) => attempt.fault,
        (_, Some(0), None) => None,
        // "The system is busy", or a reply that is not the service's.
        (_, Some(-1) | None, None) => Some(Fault::Uncertain),
        (_, Some(_), None) => Some(Fault::Broken),
    }
}

impl ChatTool {
    pub(crate) async fn post(&self, args: &Value) -> Attempt {
        let post = self.compose(args).and_then(|(url, body)| {
            Ok(self
                .web
                .client()?
                .post(url)
                .header(CONTENT_TYPE, "application/json")
                .body(body.to_string()))
        });
        let attempt = match post {
            Ok(post) => exchange(post, true, true).await,
            Err(cause) => return Attempt::failed(Fault::Broken, cause),
        };
        Attempt {
            fault: fault(self.settings.service, &attempt),
            ..attempt
        }
    }

    fn compose(&self, args: &Value) -> Result<(Url, Value), String> {
        message(
            &self.settings,
            &message_part("text", self.settings.text.as_ref(), args)?,
            time::now(),
        )
    }
}

impl ToolBackend for ChatTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.compose(args).map(drop)
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(self.post(&invocation.args))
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
            message(&settings.unwrap(), "Hi", 1_700_000_000_000).unwrap()
        };
        let (_, feishu) = signed("feishu");
        assert_eq!(
            [&feishu["timestamp"], &feishu["sign"]],
            ["1700000000", "8oT2n3SMKFfEnDoiwer8BUM/SjKLwe9SqoEIHlhDTKo="]
        );
        let (dingtalk, _) = signed("dingtalk");
        assert_eq!(
            dingtalk.query(),
            Some("a=1&timestamp=1700000000000&sign=xfnlAuOK5y01v9a1lNRpnLkBRS0dfla0aOWLQMANQuE%3D")
        );
    }
}
