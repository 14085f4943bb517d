//! Sends one notification, either to a group's chat bot or as a signed webhook.
//!
//! The coordinator keeps the queue of what is to be delivered, and calls [`Notifier::notify`] once
//! for each attempt. Webhooks are signed by the Standard Webhooks rules.

use std::time::Duration;

use reach_shared::topology::{Chat, ChatService, Notify};
use reach_shared::{json, text, time};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};

use crate::backoff;
use crate::tool::{Attempt, ChatTool, RequestKind, Web, exchange, sign};

/// How long one attempt may take.
const TIMEOUT: Duration = Duration::from_secs(20);

/// With this HTTP status a receiver says that it wants no further attempt.
const GONE: u16 = 410;

/// How much of a receiver's reply is quoted as the cause of a failure.
const QUOTED_CHARS: usize = 200;

/// A notification that did not arrive.
#[derive(Debug)]
pub struct Undelivered {
    /// What the receiver said.
    pub cause: String,
    /// How long to wait before the next attempt, unless the receiver is gone for good.
    pub wait: Option<Duration>,
}

impl Undelivered {
    fn new(attempt: &Attempt, retry: Retry) -> Self {
        let reply = json::text(&attempt.value);
        let quoted = text::head(&reply, QUOTED_CHARS);
        let cause = match attempt.status {
            Some(status) => format!("HTTP {status}: {quoted}"),
            None => quoted.to_string(),
        };
        if attempt.status == Some(GONE) {
            return Self { cause, wait: None };
        }
        Self {
            cause,
            wait: Some(retry.wait(attempt.retry_after)),
        }
    }
}

/// What decides how long a notification waits after a failure.
#[derive(Debug, Clone, Copy)]
pub struct Retry {
    /// The wait after the first failure. It doubles with each further one.
    pub backoff: Duration,
    /// How many attempts will have failed if this one does.
    pub failures: u32,
}

impl Retry {
    /// How long to wait, given what the receiver has asked for.
    pub fn wait(self, retry_after: Option<Duration>) -> Duration {
        backoff::wait(self.backoff, self.failures, retry_after, fastrand::f64())
    }
}

/// Sends notifications. It comes from [`Services::notifier`](crate::Services::notifier).
#[derive(Clone)]
pub struct Notifier {
    web: Web,
}

impl Notifier {
    pub(crate) fn new(web: Web) -> Self {
        Self { web }
    }

    /// Makes one attempt to notify `target`. A chat gets `words`, and a webhook gets `payload`.
    ///
    /// `id` must be the same for every attempt, so that a receiver can recognise a repeat.
    pub async fn notify(
        &self,
        target: &Notify,
        id: &str,
        payload: &Value,
        words: &str,
        retry: Retry,
    ) -> Result<(), Undelivered> {
        let send = async {
            match target.service {
                Some(service) => self.post_to_chat(service, target, words).await,
                None => self.post_webhook(target, id, payload).await,
            }
        };
        let attempt = match tokio::time::timeout(TIMEOUT, send).await {
            Ok(attempt) => attempt,
            Err(_) => Attempt::timed_out(TIMEOUT),
        };
        match attempt.fault {
            None => Ok(()),
            Some(_) => Err(Undelivered::new(&attempt, retry)),
        }
    }

    async fn post_to_chat(&self, service: ChatService, target: &Notify, words: &str) -> Attempt {
        let settings = Chat {
            service,
            url: target.url.clone(),
            secret: target.secret.clone(),
            text: None,
        };
        let chat = ChatTool::new(settings, self.web.clone());
        chat.post(&json!({"text": words})).await
    }

    async fn post_webhook(&self, target: &Notify, id: &str, payload: &Value) -> Attempt {
        let client = match self.web.client() {
            Ok(client) => client,
            Err(cause) => return Attempt::not_sent(&cause),
        };
        let body = payload.to_string();
        let seconds = time::now() / 1000;
        let key = target.signing_key().unwrap_or_default();
        let signature = sign(key, &format!("{id}.{seconds}.{body}"));
        let request = client
            .post(target.url.expose())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", format!("v1,{signature}"))
            .body(body);
        exchange(request, RequestKind::WEBHOOK).await
    }
}
