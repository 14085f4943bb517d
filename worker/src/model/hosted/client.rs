//! Sends a request to a model behind a URL, and reads its reply.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::BoxFuture;
use futures::{Stream, TryStreamExt};
use reach_shared::json;
use reach_shared::model::message::{ModelReply, ModelRequest};
use reach_shared::topology::{self, Protocol};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Body, Response, StatusCode};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use tokio_util::bytes::Bytes;
use url::Url;

use super::protocol::{Encoded, Prompt, Reader};
use super::quirks::{KnownQuirks, Quirk, Quirks};
use super::{address, chat, failure, history, messages, responses, size, unions};
use crate::model::error::{ErrorKind, ModelError};
use crate::model::interface::{BuildRequest, DynModel};
use crate::tool::{Web, describe, read_up_to};
use crate::{backoff, telemetry};

/// The longest reply. It is this large because a stream spends a few hundred bytes on each token.
const MAX_REPLY_BYTES: usize = 32 << 20;
/// How much is read of a response that reports an error.
const MAX_ERROR_BYTES: usize = 64 << 10;
/// The context that Ollama gives a model on most machines.
const OLLAMA_CONTEXT_TOKENS: u32 = 4096;
/// The digits of a digest that serve as a model's mark.
const MARK_LENGTH: usize = 8;

/// A model behind a URL.
pub(in crate::model) struct Hosted {
    /// The table that declares it, such as `models.default`, for errors that name the fix.
    table: String,
    settings: topology::Model,
    protocol: Protocol,
    url: Url,
    headers: HeaderMap,
    /// Is stored with its replies, so that what only this model can read is sent to no other.
    mark: String,
    quirks: KnownQuirks,
    web: Web,
}

impl DynModel for Hosted {
    fn complete<'a>(
        &'a self,
        prompter: BuildRequest<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        Box::pin(async move {
            match self.exchange(prompter).await {
                Ok(reply) => Ok(history::mark_reply(reply, &self.mark)),
                Err(error) => Err(failure::name_table(error, &self.table)),
            }
        })
    }
}

impl Hosted {
    pub(in crate::model) fn new(
        name: &str,
        settings: &topology::Model,
        protocol: Protocol,
        web: Web,
    ) -> Result<Self, String> {
        let url = address::url(settings, protocol);
        let parsed_url = url
            .parse()
            .map_err(|error| format!("`base_url` in [models.{name}] is not a URL: {error}"))?;
        let url_without_query = url.split('?').next();
        let identity = json::digest(&json!([url_without_query, settings.model]));
        Ok(Self {
            table: format!("models.{name}"),
            settings: settings.clone(),
            protocol,
            url: parsed_url,
            headers: address::headers(settings, protocol, &url),
            mark: identity[..MARK_LENGTH].into(),
            quirks: KnownQuirks::new(Quirks::preset(settings)),
            web,
        })
    }

    /// Sends the request and reads the reply.
    ///
    /// Each time that a refusal points to a new quirk, the request is sent again with that quirk.
    /// There are only so many quirks, so the loop ends.
    async fn exchange(&self, prompter: BuildRequest<'_>) -> Result<ModelReply, ModelError> {
        let mut quirks = self.quirks.get();
        loop {
            let Encoded { body, mut reader } = self.encode(prompter(), quirks)?;
            let response = self.post(body).await?;
            if response.status().is_success() {
                // Only success confirms a quirk, since a refusal may have quoted the prompt and
                // meant something else.
                self.quirks.learn(quirks);
                return self.read_reply(response, &mut *reader).await;
            }
            match read_refusal(response, quirks).await {
                Refusal::Quirk(quirk) => quirks = quirks.with(quirk),
                Refusal::CutReply => return Ok(cut_reply(&prompter())),
                Refusal::Error(error) => return Err(error),
            }
        }
    }

    /// Puts the request into the protocol's words.
    fn encode(&self, mut request: ModelRequest, quirks: Quirks) -> Result<Encoded, ModelError> {
        self.check_length(&request, quirks)?;
        if quirks.has(Quirk::BareUnions) {
            for tool in &mut request.tools {
                unions::make_bare(&mut Arc::make_mut(tool).parameters);
            }
        }
        let prompt = Prompt {
            request: &request,
            turns: history::turns(&request, &self.mark, quirks),
            settings: &self.settings,
            quirks,
        };
        let encoded = match self.protocol {
            Protocol::Chat => chat::encode(&prompt),
            Protocol::Responses => responses::encode(&prompt),
            Protocol::Messages => messages::encode(&prompt),
        };
        encoded.map_err(ModelError::fatal)
    }

    /// Refuses a prompt that seems too long for the model's context, where that is known.
    fn check_length(&self, request: &ModelRequest, quirks: Quirks) -> Result<(), ModelError> {
        let most = match self.settings.context_tokens {
            Some(configured) => configured.get(),
            // Ollama would drop the start of a longer prompt without a word.
            None if quirks.has(Quirk::SilentOverflow) => OLLAMA_CONTEXT_TOKENS,
            None => return Ok(()),
        };
        if size::estimate_tokens(request) > most as usize {
            return Err(ModelError::overflow(format!(
                "the prompt has over {most} tokens; give the server a larger context, \
                 and set `context_tokens` in [{}] to it",
                self.table
            )));
        }
        Ok(())
    }

    async fn post(&self, body: Vec<u8>) -> Result<Response, ModelError> {
        let client = self.web.client().map_err(ModelError::fatal)?;
        // reqwest would keep a plain body until the reply, to send it again. A wrapped one is
        // freed once it has left.
        let sending = client
            .post(self.url.clone())
            .headers(self.headers.clone())
            .body(Body::wrap(Body::from(body)))
            .send();
        sending.await.map_err(|error| {
            ModelError::retryable(format!(
                "{}; check that the server is up, and `base_url` in [{}]",
                describe(error),
                self.table
            ))
        })
    }

    /// Reads a successful response. Its content type says whether it is a stream, whatever the
    /// request asked for.
    async fn read_reply(
        &self,
        response: Response,
        reader: &mut dyn Reader,
    ) -> Result<ModelReply, ModelError> {
        let mut is_named = false;
        if !is_event_stream(&response) {
            let body = read_up_to(response, MAX_REPLY_BYTES)
                .await
                .map_err(|error| failure::broken_off(describe(error)))?;
            check_size(body.len())?;
            self.read_event(&body, reader, &mut is_named)?;
            return reader.finish(true);
        }

        let received = AtomicUsize::new(0);
        let mut events = pin!(SseByteStream::new(bounded_chunks(response, &received)));
        let mut ended = false;
        while !ended && let Some(event) = events.try_next().await.map_err(failure::broken_off)? {
            ended = match event.data.as_deref().map(str::trim) {
                None | Some("") => false,
                Some("[DONE]") => true,
                Some(data) => self.read_event(data.as_bytes(), reader, &mut is_named)?,
            };
        }
        check_size(received.load(Ordering::Relaxed))?;
        reader.finish(ended)
    }

    /// Hands one event to the reader, and says whether it marks the end of the reply.
    /// `is_named` says whether the trace has been told which model answers.
    fn read_event(
        &self,
        data: &[u8],
        reader: &mut dyn Reader,
        is_named: &mut bool,
    ) -> Result<bool, ModelError> {
        let data = String::from_utf8_lossy(data);
        if json::end_of_allowed_values(&data).is_some() {
            return Err(too_large(json::TOO_MANY_VALUES));
        }
        // Some servers send a call's arguments as an object, whose numbers must keep their digits.
        let event = json::parse(&data).map_err(|error| {
            ModelError::retryable(format!(
                "the reply is not JSON ({error}); check `base_url` in [{}]",
                self.table
            ))
        })?;
        // Once a stream has begun its status is 200, and some gateways answer so even before.
        if !event["error"].is_null() || !event.is_object() {
            return Err(failure::inside_reply(&event));
        }
        // Ollama never refuses a long prompt, so it has to be recognised by its replies.
        if event["system_fingerprint"] == "fp_ollama" {
            self.quirks.learn(Quirks::of(&[Quirk::SilentOverflow]));
        }
        if !*is_named && let Some(model) = model_named_in(&event) {
            telemetry::chat_answered_by(model);
            *is_named = true;
        }
        reader.add(event)
    }
}

/// What a response that is not a success comes to.
enum Refusal {
    /// The request may be accepted with this further quirk.
    Quirk(Quirk),
    /// The model did reply, but used up its room before it had said anything.
    CutReply,
    Error(ModelError),
}

/// Reads a response that is not a success, to a request that was written with the quirks `tried`.
async fn read_refusal(response: Response, tried: Quirks) -> Refusal {
    let status = response.status();
    let retry_after = backoff::retry_after(response.headers());
    let should_retry = should_retry(response.headers());
    let body = read_up_to(response, MAX_ERROR_BYTES)
        .await
        .unwrap_or_default();
    let text = String::from_utf8_lossy(&body);
    let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(&*text));

    if failure::is_cut_reply(&body) {
        return Refusal::CutReply;
    }
    let mut error = failure::of_response(status, &body, should_retry, tried);
    error.retry_after = retry_after.max(error.retry_after);

    let blames_the_request = matches!(
        status,
        StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY
    );
    if blames_the_request
        && error.kind != ErrorKind::Overflow
        && let Some(quirk) = tried.suggested_by(&text)
    {
        return Refusal::Quirk(quirk);
    }
    Refusal::Error(error)
}

/// Stands for a reply that the provider reported as an error. That has no counts, but the tokens
/// were spent and must count against the run's budget.
fn cut_reply(request: &ModelRequest) -> ModelReply {
    let input_tokens = size::estimate_tokens(request) as u64;
    let mut reply = ModelReply::default().with_usage(input_tokens, request.max_tokens.into());
    reply.cut = true;
    reply
}

/// The provider's own word on whether to try again, if it gives one.
fn should_retry(headers: &HeaderMap) -> Option<bool> {
    headers.get("x-should-retry")?.to_str().ok()?.parse().ok()
}

fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    content_type.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

/// A response's body as a stream, which ends once `received` has passed [`MAX_REPLY_BYTES`].
fn bounded_chunks(
    response: Response,
    received: &AtomicUsize,
) -> impl Stream<Item = std::io::Result<Bytes>> {
    let chunks = response.bytes_stream();
    chunks
        .map_err(|error| std::io::Error::other(describe(error)))
        .try_take_while(move |chunk| {
            let before = received.fetch_add(chunk.len(), Ordering::Relaxed);
            std::future::ready(Ok(before + chunk.len() <= MAX_REPLY_BYTES))
        })
}

fn check_size(bytes: usize) -> Result<(), ModelError> {
    if bytes > MAX_REPLY_BYTES {
        return Err(too_large("it is larger than 32 MiB"));
    }
    Ok(())
}

/// Asking again would only fetch as much again.
fn too_large(cause: &str) -> ModelError {
    ModelError::fatal(format!("the reply was not read, because {cause}"))
}

/// The model that an event names. The streams of Messages and Responses have it one level down.
fn model_named_in(event: &Value) -> Option<&str> {
    let places = [event, &event["message"], &event["response"]];
    let mut names = places
        .into_iter()
        .filter_map(|place| place["model"].as_str());
    names.find(|name| !name.is_empty())
}
