//! The HTTP client by which the adapters reach their services, and how its failures are sorted.

use std::error::Error;
use std::time::Duration;

use agent_reach::channel::{Channel, Failure};
use agent_reach::photo::MAX_PHOTO_BYTES;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{IntoUrl, Method, RequestBuilder, StatusCode};
use serde_json::Value;

pub(super) type Result<T> = std::result::Result<T, Failure>;

const TIMEOUT: Duration = Duration::from_secs(20);
/// How much of a reply is quoted as the cause of a failure.
const QUOTED_CHARS: usize = 200;
/// How long a node waits before it fetches messages again, after that has failed.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// An adapter's connections.
pub(super) struct Client {
    /// It follows no redirect, which could carry a token elsewhere.
    api: Result<reqwest::Client>,
    /// It follows them, since a service keeps its files elsewhere, and sends no header of ours.
    files: Result<reqwest::Client>,
}

/// What a service has answered.
pub(super) struct Reply {
    pub status: StatusCode,
    /// It is a little longer than any photo at most.
    pub body: Vec<u8>,
    retry_after: Option<Duration>,
}

impl Client {
    pub(super) fn new() -> Self {
        let build = |policy| {
            let builder = reqwest::Client::builder()
                .user_agent(concat!("agent-reach/", env!("CARGO_PKG_VERSION")))
                .redirect(policy)
                .referer(false)
                .timeout(TIMEOUT);
            builder.build().map_err(unanswered)
        };
        Self {
            api: build(Policy::none()),
            files: build(Policy::default()),
        }
    }

    pub(super) fn get(&self, url: impl IntoUrl) -> Result<RequestBuilder> {
        Ok(self.api.clone()?.request(Method::GET, url))
    }

    pub(super) fn post(&self, url: impl IntoUrl, body: &Value) -> Result<RequestBuilder> {
        let request = self.api.clone()?.request(Method::POST, url);
        Ok(request
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string()))
    }

    pub(super) async fn download(&self, url: &str) -> Result<Vec<u8>> {
        let request = self.files.clone()?.get(url);
        Ok(send(request).await?.successful()?.body)
    }
}

/// Sends a request, and reads the reply whatever its status.
pub(super) async fn send(request: RequestBuilder) -> Result<Reply> {
    let mut response = request.send().await.map_err(unanswered)?;
    let seconds = response.headers().get(RETRY_AFTER);
    let seconds = seconds.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    let mut body = Vec::new();
    while body.len() <= MAX_PHOTO_BYTES
        && let Some(chunk) = response.chunk().await.map_err(unanswered)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(Reply {
        status: response.status(),
        body,
        retry_after: seconds.map(Duration::from_secs),
    })
}

impl Reply {
    /// Its body, or null if that is not JSON.
    pub(super) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(super) fn successful(self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        let text: String = String::from_utf8_lossy(&self.body)
            .chars()
            .take(QUOTED_CHARS)
            .collect();
        let cause = format!("HTTP {}: {text}", self.status.as_u16());
        let is_busy = matches!(
            self.status,
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS
        );
        if is_busy || self.status.is_server_error() {
            Err(Failure::passing(cause, self.retry_after))
        } else {
            Err(Failure::lasting(cause))
        }
    }
}

/// Words an error with all its causes, and without the URL, which holds a token.
fn unanswered(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let mut text = error.to_string();
    let mut source = error.source();
    while let Some(cause) = source {
        text += &format!(": {cause}");
        source = cause.source();
    }
    Failure::passing(text, None)
}

/// A failure of the store, in the middle of fetching messages.
pub(super) fn not_stored(error: agent_reach::Error) -> Failure {
    Failure::passing(error.to_string(), None)
}

/// Paces a loop that fetches a channel's messages, and logs each outage once.
#[derive(Default)]
pub(super) struct Outage {
    is_failing: bool,
}

impl Outage {
    /// Notes how a round has gone. After a failure it waits.
    pub(super) async fn note(&mut self, channel: &Channel, result: Result<()>) {
        let Err(failure) = result else {
            self.is_failing = false;
            return;
        };
        let cause = channel.redacted(failure.to_string());
        if !self.is_failing {
            tracing::warn!(
                channel = channel.name(),
                cause,
                "messages cannot be fetched, which is tried again until it works"
            );
        }
        self.is_failing = true;
        tokio::time::sleep(failure.retry_after().unwrap_or(PAUSE_AFTER_FAILURE)).await;
    }
}
