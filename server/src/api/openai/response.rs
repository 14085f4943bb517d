//! Answers with a run's outcome as OpenAI does: in one body, or as a stream of chunks.
//!
//! Either way what a customer may see of the run is under the extra field `reach`.

use std::convert::Infallible;
use std::time::SystemTime;

use agent_reach::model::Usage;
use axum::Json;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::api::relayed::{Answered, RelayedRun};
use crate::event_stream;

/// The name of the one model that the server offers.
pub(super) const MODEL: &str = "reach";
/// This header keeps OpenAI's clients from sending a request again, and so starting a second run.
const NO_RETRY: (&str, &str) = ("x-should-retry", "false");
const END_OF_STREAM: &str = "[DONE]";

/// Waits for the run, and answers with one completion.
pub(super) async fn whole(run: &RelayedRun) -> Response {
    let envelope = Envelope::new(run.id());
    let answered = run.answer().await;
    let body = answered.map(|answered| Json(envelope.completion(&answered)));
    ([NO_RETRY], body).into_response()
}

/// Sends an empty first chunk at once, and the rest when the run has its answer.
///
/// An answer is checked before anyone is given it, so it comes in one piece.
pub(super) fn streamed(run: RelayedRun, with_usage: bool) -> Response {
    let envelope = Envelope::new(run.id());
    let first = envelope.chunk(json!({"role": "assistant", "content": ""}), None);
    let rest = async move {
        let chunks = match run.answer().await {
            Ok(answered) => envelope.answer_chunks(&answered, with_usage),
            Err(refusal) => vec![json!(refusal.into_body())],
        };
        stream::iter(chunks)
    };
    let events = stream::iter([first])
        .chain(stream::once(rest).flatten())
        .map(|chunk| Event::default().data(chunk.to_string()))
        .chain(stream::iter([Event::default().data(END_OF_STREAM)]))
        .map(Ok::<_, Infallible>);
    event_stream::live(events)
}

/// Answers with a text that no run has given, and so without `reach`.
pub(super) fn without_a_run(text: &str, as_stream: bool) -> Response {
    let envelope = Envelope::new("no-run");
    let message = json!({"role": "assistant", "content": text});
    if as_stream {
        let chunk = envelope.chunk(message, Some("stop")).to_string();
        let events = [chunk, END_OF_STREAM.into()].map(|data| Event::default().data(data));
        return Sse::new(stream::iter(events).map(Ok::<_, Infallible>)).into_response();
    }
    let choices = json!([{"index": 0, "message": message, "finish_reason": "stop"}]);
    let mut completion = envelope.wrap("chat.completion", choices);
    completion["usage"] = usage(&Usage::default());
    Json(completion).into_response()
}

/// The fields that a completion and each of its chunks start with.
struct Envelope {
    /// The run's id serves as the completion's.
    id: String,
    /// Seconds since the Unix epoch.
    created: u64,
}

impl Envelope {
    fn new(id: &str) -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            id: id.to_owned(),
            created: since_epoch.as_secs(),
        }
    }

    fn completion(&self, answered: &Answered) -> Value {
        let message = json!({"role": "assistant", "content": answered.view.answer});
        let choices = json!([{"index": 0, "message": message, "finish_reason": "stop"}]);
        let mut completion = self.wrap("chat.completion", choices);
        completion["usage"] = usage(&answered.usage);
        completion["reach"] = json!(answered.view);
        completion
    }

    /// The chunk with the answer, the one that ends it, and if wanted one with the tokens used.
    fn answer_chunks(&self, answered: &Answered, with_usage: bool) -> Vec<Value> {
        let answer = self.chunk(json!({"content": answered.view.answer}), None);
        let mut end = self.chunk(json!({}), Some("stop"));
        end["reach"] = json!(answered.view);
        let mut chunks = vec![answer, end];
        if with_usage {
            let mut tokens = self.wrap("chat.completion.chunk", json!([]));
            tokens["usage"] = usage(&answered.usage);
            chunks.push(tokens);
        }
        chunks
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Value {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        self.wrap("chat.completion.chunk", choices)
    }

    fn wrap(&self, object: &str, choices: Value) -> Value {
        json!({
            "id": self.id,
            "object": object,
            "created": self.created,
            "model": MODEL,
            "choices": choices,
        })
    }
}

fn usage(usage: &Usage) -> Value {
    json!({
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens(),
    })
}
