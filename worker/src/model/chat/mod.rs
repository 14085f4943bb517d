//! OpenAI's Chat Completions, which many other servers speak too.

pub(super) mod failure;
mod reply;
mod request;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt};
use reach_shared::message::{ModelReply, ModelRequest};
use reach_shared::topology;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::{Model, ModelError};
use crate::backoff;
use crate::tool::{Web, describe, read_up_to};

const OPENAI: &str = "https://api.openai.com/v1";

/// A stream spends a few hundred bytes on each token.
const MAX_REPLY_BYTES: usize = 32 << 20;

pub(super) struct Chat {
    /// Where the topology declares it, for errors that name the fix.
    table: String,
    settings: topology::Model,
    url: String,
    web: Web,
    quirks: Quirks,
}

/// What this model has said that it needs. Learning it from its refusals spares users a table of model names.
#[derive(Default)]
struct Quirks {
    max_completion_tokens: AtomicBool,
    no_temperature: AtomicBool,
    wants_reasoning_back: AtomicBool,
}

/// A route's URL, also if `base` is empty, has a query, or names the route already.
pub(super) fn route_url(base: &str, route: &str) -> String {
    let base = if base.is_empty() { OPENAI } else { base };
    let (path, query) = base.split_at(base.find('?').unwrap_or(base.len()));
    format!("{}{route}{query}", path.trim_end_matches('/').trim_end_matches(route))
}

impl Chat {
    pub(super) fn new(name: &str, settings: &topology::Model, web: Web) -> Self {
        let url = route_url(settings.base_url.expose(), "/chat/completions");
        Self { table: format!("models.{name}"), settings: settings.clone(), url, web, quirks: Quirks::default() }
    }

    async fn send(&self, body: &request::Body<'_>) -> Result<reqwest::Response, ModelError> {
        let body = serde_json::to_vec(body).map_err(ModelError::fatal)?;
        let mut post =
            self.web.client().map_err(ModelError::fatal)?.post(&self.url).header(CONTENT_TYPE, "application/json");
        if let Some(key) = Some(self.settings.api_key.expose().trim()).filter(|key| !key.is_empty()) {
            post = post.bearer_auth(key);
        }
        post.body(body).send().await.map_err(|error| {
            ModelError::retryable(format!(
                "{}; check that the server is up, and `base_url` in [{}]",
                describe(error),
                self.table
            ))
        })
    }

    /// The quirk that a refusal of this body points to.
    fn quirk(&self, refusal: &str, sent: &request::Body<'_>, request: &ModelRequest) -> Option<&AtomicBool> {
        let known = [
            ("max_completion_tokens", sent.max_tokens.is_some(), &self.quirks.max_completion_tokens),
            ("temperature", sent.temperature.is_some() && request.temperature.is_none(), &self.quirks.no_temperature),
            ("reasoning_content", !sent.has_reasoning, &self.quirks.wants_reasoning_back),
        ];
        known.into_iter().find(|(word, applies, _)| *applies && refusal.contains(word)).map(|(_, _, quirk)| quirk)
    }
}

fn broken_off(cause: impl std::fmt::Display) -> ModelError {
    ModelError::retryable(format!("the reply broke off: {cause}"))
}

impl Model for Chat {
    async fn complete(&self, request: &ModelRequest) -> Result<ModelReply, ModelError> {
        let response = loop {
            let body = request::Body::new(request, &self.settings, &self.quirks);
            let response = self.send(&body).await?;
            if response.status().is_success() {
                break response;
            }
            let (status, retry_after) = (response.status().as_u16(), backoff::retry_after(response.headers()));
            let said = read_up_to(response, 1 << 16).await.unwrap_or_default();
            let said = String::from_utf8_lossy(&said);
            // Each quirk applies only to a body made without it, so this ends.
            match self.quirk(&said, &body, request).filter(|_| status == 400) {
                Some(quirk) => quirk.store(true, Relaxed),
                None => {
                    let said = serde_json::from_str(&said).unwrap_or_else(|_| Value::from(said));
                    return Err(ModelError { retry_after, ..failure::sort(Some(status), &said, &self.table) });
                }
            }
        };

        let mut reply = reply::Reply::new(&self.table);
        if response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            let mut received = 0;
            let chunks = response.bytes_stream().map(move |chunk| {
                let chunk = chunk.map_err(|error| std::io::Error::other(describe(error)))?;
                received += chunk.len();
                if received > MAX_REPLY_BYTES {
                    Err(std::io::Error::other("it is larger than 32 MiB"))
                } else {
                    Ok(chunk)
                }
            });
            let mut events = std::pin::pin!(sse_stream::SseByteStream::new(chunks));
            while let Some(event) = events.try_next().await.map_err(broken_off)? {
                match event.data.as_deref().map(str::trim) {
                    None | Some("") => {}
                    Some("[DONE]") => return reply.finish(true),
                    Some(chunk) => reply.add(chunk.as_bytes())?,
                }
            }
            reply.finish(false)
        } else {
            reply.add(&read_up_to(response, MAX_REPLY_BYTES).await.map_err(|error| broken_off(describe(error)))?)?;
            reply.finish(true)
        }
    }
}
