//! The topology as one OpenAI-compatible chat model.

use std::time::SystemTime;

use agent_reach::{Outcome, Request, RunHandle};
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::StreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::runs::{NewRun, REDELIVERY, shown};
use crate::Server;
use crate::auth::{Access, Caller};
use crate::error::{Refusal, Result};
use crate::extract::Body;
use crate::routes::Routes;

const MODEL: &str = "reach";

pub(super) fn add(routes: &mut Routes) {
    routes
        .add(
            "GET /v1/models listModels",
            Access::AnyKey,
            "Lists the one model, as OpenAI does.",
            models,
        )
        .gives::<Map<String, Value>>(200, "The list.");
    routes
        .add(
            "POST /v1/chat/completions createChatCompletion",
            Access::AnyKey,
            "Runs the last message, and answers as OpenAI does.",
            complete,
        )
        .body::<Completion>()
        .header("Idempotency-Key", REDELIVERY)
        .gives_media(200, "", "text/event-stream", json!({}))
        .gives::<Map<String, Value>>(200, "A completion, with the run's outcome under `reach`.");
}

async fn models() -> Json<Value> {
    Json(
        json!({"object": "list", "data": [{"id": MODEL, "object": "model", "created": 0, "owned_by": "agent-reach"}]}),
    )
}

/// Other fields are ignored: the topology sets its own instructions, tools and sampling.
#[derive(Deserialize, JsonSchema)]
struct Completion {
    messages: Vec<Message>,
    /// `conversation`, `untrusted`, and `context` as an object or its JSON. Any other key is a context value.
    metadata: Option<Map<String, Value>>,
    stream: Option<bool>,
    stream_options: Option<Map<String, Value>>,
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    role: String,
    /// Text, or a list of parts of text.
    #[serde(default)]
    content: Value,
}

impl Message {
    fn text(&self) -> Result<String> {
        let parts = match &self.content {
            Value::Array(parts) => parts.iter().map(|part| part["text"].as_str()).collect(),
            Value::Null => Some(Vec::new()),
            other => other.as_str().map(|text| vec![text]),
        };
        parts
            .map(|parts| parts.join("\n"))
            .ok_or_else(|| Refusal::invalid("a message's `content` must be text"))
    }
}

fn request(completion: Completion, caller: &Caller, headers: &HeaderMap) -> Result<Request> {
    // What the user wrote since each answer, with that answer.
    let (mut turns, mut said) = (Vec::new(), Vec::new());
    for message in &completion.messages {
        match message.role.as_str() {
            "user" => said.push(message.text()?),
            "assistant" if !said.is_empty() => {
                turns.push((std::mem::take(&mut said).join("\n"), message.text()?))
            }
            _ => {}
        }
    }
    if said.is_empty() {
        return Err(Refusal::invalid(
            "`messages` must end with a message of the role `user`",
        ));
    }
    let (mut new, mut context) = (
        NewRun {
            input: said.join("\n"),
            ..NewRun::default()
        },
        Map::new(),
    );
    for (key, value) in completion.metadata.into_iter().flatten() {
        // OpenAI's metadata is all strings.
        let parsed = || {
            value
                .as_str()
                .and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or(value.clone())
        };
        let wrong = |_| Refusal::invalid(format!("`metadata.{key}` has the wrong type"));
        match key.as_str() {
            "conversation" => {
                new.conversation = serde_json::from_value(value.clone()).map_err(wrong)?
            }
            "untrusted" => new.untrusted = serde_json::from_value(parsed()).map_err(wrong)?,
            "context" => {
                context.extend(serde_json::from_value::<Map<_, _>>(parsed()).map_err(wrong)?)
            }
            _ => drop(context.insert(key.clone(), value.clone())),
        }
    }
    // A conversation has its history in the journal, with the evidence for it.
    turns.retain(|_| new.conversation.is_none());
    let request = NewRun {
        context: Some(context),
        ..new
    }
    .request(caller, headers)?;
    Ok(turns
        .into_iter()
        .fold(request, |request, (message, answer)| {
            request.earlier(message, answer)
        }))
}

fn usage(outcome: &Outcome) -> Value {
    let usage = outcome.usage;
    json!({"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens, "total_tokens": usage.tokens()})
}

/// The run's outcome, once it has an answer. OpenAI's clients send a request again after most errors, which would
/// start a second run.
pub(super) async fn answered(run: &RunHandle, caller: &Caller) -> Result<Outcome> {
    let outcome = run
        .outcome()
        .await
        .ok()
        .filter(|outcome| outcome.answer.is_some());
    let interrupted = || {
        Refusal::new(
            axum::http::StatusCode::SERVICE_UNAVAILABLE,
            format!(
                "{} was interrupted and will go on; do not send it again",
                run.id()
            ),
        )
    };
    outcome
        .map(|outcome| shown(caller, outcome))
        .ok_or_else(interrupted)
}

async fn complete(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    Body(completion): Body<Completion>,
) -> Result<Response> {
    let streams = completion.stream == Some(true);
    let with_usage = completion
        .stream_options
        .as_ref()
        .is_some_and(|options| options.get("include_usage") == Some(&Value::Bool(true)));
    let run = server
        .runtime()
        .submit(request(completion, &caller, &headers)?)
        .await?;
    let (id, created) = (
        run.id().to_owned(),
        SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs(),
    );
    let envelope = move |object: &str, choices: Value| json!({"id": id, "object": object, "created": created, "model": MODEL, "choices": choices});
    if !streams {
        let whole = answered(&run, &caller).await.map(|outcome| {
            let message = json!({"role": "assistant", "content": outcome.answer});
            let mut body = envelope(
                "chat.completion",
                json!([{"index": 0, "message": message, "finish_reason": "stop"}]),
            );
            (body["usage"], body["reach"]) = (usage(&outcome), json!(outcome));
            Json(body)
        });
        return Ok(([("x-should-retry", "false")], whole).into_response());
    }
    let chunk = move |delta: Value, finish: Value| {
        envelope(
            "chat.completion.chunk",
            json!([{"index": 0, "delta": delta, "finish_reason": finish}]),
        )
    };
    let first = chunk(json!({"role": "assistant", "content": ""}), Value::Null).to_string();
    // An answer is checked before anyone is given it, so it comes in one piece.
    let rest = futures::stream::once(async move {
        let chunks = match answered(&run, &caller).await {
            Ok(outcome) => {
                let (mut last, mut counted) = (
                    chunk(json!({}), "stop".into()),
                    chunk(Value::Null, Value::Null),
                );
                (last["reach"], counted["choices"], counted["usage"]) =
                    (json!(outcome), json!([]), usage(&outcome));
                [chunk(json!({"content": outcome.answer}), Value::Null), last]
                    .into_iter()
                    .chain(with_usage.then_some(counted))
                    .collect()
            }
            Err(refusal) => vec![json!(refusal.body())],
        };
        futures::stream::iter(
            chunks
                .into_iter()
                .map(|chunk| chunk.to_string())
                .chain(["[DONE]".into()]),
        )
    });
    let events = futures::stream::iter([first])
        .chain(rest.flatten())
        .map(|data| Ok::<_, std::convert::Infallible>(Event::default().data(data)));
    Ok(Sse::new(events)
        .keep_alive(KeepAlive::default())
        .into_response())
}
