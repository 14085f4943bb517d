//! Models behind a URL. A protocol says how requests and replies look, `address` where they go, and `quirks` how one
//! server or model departs from its protocol.

mod address;
mod chat;
pub(super) mod failure;
mod history;
mod messages;
mod quirks;
mod responses;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use reach_shared::json;
use reach_shared::model::message::{ModelReply, ModelRequest};
use reach_shared::topology::{self, Protocol};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

pub(super) use self::address::route_url;
use self::history::Turn;
use self::quirks::{Quirk, Quirks};
use super::{DEFAULT_TEMPERATURE, DynModel, ModelError, Prompter};
use crate::backoff;
use crate::tool::{Web, describe, read_up_to};

/// A stream spends a few hundred bytes on each token.
const MAX_REPLY_BYTES: usize = 32 << 20;
/// What Ollama gives a model on most machines. It drops the start of a longer prompt without a word.
const OLLAMA_CONTEXT: u32 = 4096;

pub(super) struct Hosted {
    /// Where the topology declares it, for errors that name the fix.
    table: String,
    settings: topology::Model,
    protocol: Protocol,
    url: Url,
    headers: HeaderMap,
    /// Marks its replies, so that what only this model can read is sent to no other.
    source: String,
    quirks: AtomicU32,
    web: Web,
}

/// One request, ready to be put into a protocol's words.
struct Prompt<'a> {
    request: &'a ModelRequest,
    turns: Vec<Turn<'a>>,
    settings: &'a topology::Model,
    quirks: Quirks,
}

impl Prompt<'_> {
    fn temperature(&self) -> Option<f64> {
        self.request
            .temperature
            .or((!self.quirks.has(Quirk::NoTemperature)).then_some(DEFAULT_TEMPERATURE))
    }

    fn streams(&self) -> bool {
        self.settings.stream || self.quirks.has(Quirk::StreamOnly)
    }

    fn encode(&self, body: &impl Serialize) -> serde_json::Result<Vec<u8>> {
        if self.settings.extra_body.is_empty() {
            // Growing it step by step would copy it several times.
            let mut bytes = Vec::with_capacity(history::text_bytes(self.request) * 3 / 2 + 2048);
            return serde_json::to_writer(&mut bytes, body).map(|()| bytes);
        }
        let mut body = serde_json::to_value(body)?;
        body.as_object_mut()
            .into_iter()
            .for_each(|fields| fields.extend(self.settings.extra_body.clone()));
        serde_json::to_vec(&body)
    }
}

/// Puts one protocol's reply together. A whole reply is read like a stream of one event.
trait Reader: Send {
    /// Says whether the event marks the end.
    fn add(&mut self, event: Value) -> Result<bool, ModelError>;

    /// `ended` says whether the server marked the end, as opposed to the body just stopping. The reply's `opaque` is
    /// in the protocol's own form.
    fn finish(&mut self, ended: bool) -> Result<ModelReply, ModelError>;
}

fn broken_off(cause: impl std::fmt::Display) -> ModelError {
    ModelError::retryable(format!("the reply broke off: {cause}"))
}

fn filtered() -> ModelError {
    ModelError::fatal("the provider's content filter stopped the reply")
}

impl Hosted {
    pub(super) fn new(
        name: &str,
        settings: &topology::Model,
        protocol: Protocol,
        web: Web,
    ) -> Result<Self, String> {
        let url = address::url(settings, protocol);
        Ok(Self {
            table: format!("models.{name}"),
            headers: address::headers(settings, protocol, &url),
            source: json::digest(&json!([url.split('?').next(), settings.model]))[..8].into(),
            quirks: Quirks::known(settings).0.into(),
            settings: settings.clone(),
            protocol,
            url: url
                .parse()
                .map_err(|error| format!("`base_url` in [models.{name}] is not a URL: {error}"))?,
            web,
        })
    }

    fn check_length(&self, request: &ModelRequest, quirks: Quirks) -> Result<(), ModelError> {
        let assumed = quirks.has(Quirk::SilentOverflow).then_some(OLLAMA_CONTEXT);
        match self.settings.context_tokens.map(u32::from).or(assumed) {
            Some(most) if history::estimate_tokens(request) > most as usize => {
                Err(ModelError::overflow(format!(
                    "the prompt has over {most} tokens; give the server a larger context, and set `context_tokens` in [{}] to it",
                    self.table
                )))
            }
            _ => Ok(()),
        }
    }

    fn write(
        &self,
        request: &ModelRequest,
        quirks: Quirks,
    ) -> Result<(Vec<u8>, Box<dyn Reader>), ModelError> {
        self.check_length(request, quirks)?;
        let prompt = Prompt {
            request,
            turns: history::turns(request, &self.source, quirks),
            settings: &self.settings,
            quirks,
        };
        let written = match self.protocol {
            Protocol::Chat => chat::write(&prompt),
            Protocol::Responses => responses::write(&prompt),
            Protocol::Messages => messages::write(&prompt),
        };
        written.map_err(ModelError::fatal)
    }

    /// Sends the request until the server has no more quirks to teach.
    async fn ask(
        &self,
        request: Prompter<'_>,
    ) -> Result<(reqwest::Response, Box<dyn Reader>), ModelError> {
        let mut quirks = Quirks(self.quirks.load(Relaxed));
        loop {
            let (body, reader) = self.write(&request(), quirks)?;
            let post = self
                .web
                .client()
                .map_err(ModelError::fatal)?
                .post(self.url.clone())
                .headers(self.headers.clone());
            // reqwest would keep a plain body until the reply, to send it again. A wrapped one is freed once it has left.
            let response = post
                .body(reqwest::Body::wrap(reqwest::Body::from(body)))
                .send()
                .await
                .map_err(|error| {
                    ModelError::retryable(format!(
                        "{}; check that the server is up, and `base_url` in [{}]",
                        describe(error),
                        self.table
                    ))
                })?;
            if response.status().is_success() {
                // Only now, since a refusal may have quoted the prompt and meant something else.
                self.quirks.fetch_or(quirks.lasting().0, Relaxed);
                return Ok((response, reader));
            }
            let (status, retry_after) = (
                response.status().as_u16(),
                backoff::retry_after(response.headers()),
            );
            let should_retry = response
                .headers()
                .get("x-should-retry")
                .and_then(|said| said.to_str().ok()?.parse().ok());
            let said = read_up_to(response, 1 << 16).await.unwrap_or_default();
            let said = String::from_utf8_lossy(&said);
            let body = serde_json::from_str(&said).unwrap_or_else(|_| Value::from(&*said));
            let error = ModelError {
                retry_after,
                ..failure::sort(Some(status), &body, should_retry)
            };
            let lesson = matches!(status, 400 | 422)
                .then(|| quirks.taught_by(&said))
                .flatten();
            quirks = quirks.with(lesson.filter(|_| !error.overflowed).ok_or(error)?);
        }
    }

    async fn read(
        &self,
        response: reqwest::Response,
        reader: &mut dyn Reader,
    ) -> Result<ModelReply, ModelError> {
        let mut add = |event: &[u8]| {
            let event: Value = serde_json::from_slice(event).map_err(|error| {
                ModelError::retryable(format!(
                    "the reply is not JSON ({error}); check `base_url` in [{}]",
                    self.table
                ))
            })?;
            // Once a stream has begun its status is 200, and some gateways answer so even before.
            if !event["error"].is_null() || !event.is_object() {
                return Err(failure::sort(None, &event, None));
            }
            if event["system_fingerprint"] == "fp_ollama" {
                self.quirks
                    .fetch_or(Quirks::default().with(Quirk::SilentOverflow).0, Relaxed);
            }
            reader.add(event)
        };
        if !response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
        {
            add(&read_up_to(response, MAX_REPLY_BYTES)
                .await
                .map_err(|error| broken_off(describe(error)))?)?;
            return reader.finish(true);
        }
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
        let (mut events, mut ended) = (
            std::pin::pin!(sse_stream::SseByteStream::new(chunks)),
            false,
        );
        while !ended && let Some(event) = events.try_next().await.map_err(broken_off)? {
            ended = match event.data.as_deref().map(str::trim) {
                None | Some("") => false,
                Some("[DONE]") => true,
                Some(event) => add(event.as_bytes())?,
            };
        }
        reader.finish(ended)
    }
}

impl DynModel for Hosted {
    fn complete<'a>(
        &'a self,
        request: Prompter<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        Box::pin(async move {
            let placed = |error| failure::placed(error, &self.table);
            let (response, mut reader) = self.ask(request).await.map_err(placed)?;
            Ok(history::sign(
                self.read(response, &mut *reader).await.map_err(placed)?,
                &self.source,
            ))
        })
    }
}
