//! Sends one notification: to a group's bot, or as a signed webhook by the Standard Webhooks rules.

use std::time::Duration;

use reach_shared::topology::{Chat, Notify};
use reach_shared::{json, text, time};
use serde_json::{Value, json};

use crate::backoff;
use crate::tool::{Attempt, ChatTool, Web, exchange, sign};

const TIMEOUT: Duration = Duration::from_secs(20);

/// A notification that did not arrive.
#[derive(Debug)]
pub struct Undelivered {
    /// What the receiver said.
    pub cause: String,
    /// How long to wait before the next attempt, unless the receiver is gone for good.
    pub wait: Option<Duration>,
}

/// What decides how long a notification waits after a failure.
#[derive(Debug, Clone, Copy)]
pub struct Retry {
    /// The wait after the first failure. It doubles with each further one.
    pub backoff: Duration,
    /// How many attempts will have failed if this one does.
    pub failures: u32,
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

    /// `id` is the same for every attempt. A chat gets `words`, and a webhook `payload`.
    pub async fn notify(
        &self,
        target: &Notify,
        id: &str,
        payload: &Value,
        words: &str,
        retry: Retry,
    ) -> Result<(), Undelivered> {
        let send = async {
            if let Some(service) = target.service {
                let settings = Chat {
                    service,
                    url: target.url.clone(),
                    secret: target.secret.clone(),
                    text: None,
                };
                return Ok(ChatTool {
                    settings,
                    web: self.web.clone(),
                }
                .post(&json!({"text": words}))
                .await);
            }
            let (body, seconds) = (payload.to_string(), time::now() / 1000);
            let signature = sign(
                target.signing_key().unwrap_or_default(),
                &format!("{id}.{seconds}.{body}"),
            );
            let post = self
                .web
                .client()?
                .post(target.url.expose())
                .header("content-type", "application/json");
            let post = post
                .header("webhook-id", id)
                .header("webhook-timestamp", seconds)
                .header("webhook-signature", format!("v1,{signature}"));
            Ok::<_, String>(exchange(post.body(body), true, true).await)
        };
        let attempt = tokio::time::timeout(TIMEOUT, send)
            .await
            .unwrap_or_else(|_| Err(format!("no reply within {TIMEOUT:?}")));
        let Attempt {
            fault,
            status,
            value,
            retry_after,
            ..
        } = attempt.unwrap_or_else(|cause| Attempt::not_sent(&cause));
        let wait = (status != Some(410))
            .then(|| backoff::wait(retry.backoff, retry.failures, retry_after, fastrand::f64()));
        let heading = status
            .map(|status| format!("HTTP {status}: "))
            .unwrap_or_default();
        fault.map_or(Ok(()), |_| {
            Err(Undelivered {
                cause: format!("{heading}{}", text::head(&json::text(&value), 200)),
                wait,
            })
        })
    }
}
