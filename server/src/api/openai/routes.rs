//! The two routes that OpenAI's clients call.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::{Extension, Json};
use serde_json::{Map, Value, json};

use super::request::Completion;
use super::response::{self, MODEL};
use crate::api::new_run::{IDEMPOTENCY_DESCRIPTION, IDEMPOTENCY_HEADER};
use crate::api::relayed::RelayedRun;
use crate::auth::caller::Caller;
use crate::error::Result;
use crate::extract::Body;
use crate::guard::Access;
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/models", Access::AnyKey, models)
        .named("listModels", "Lists the one model, as OpenAI does.")
        .gives::<Map<String, Value>>(200, "The list.");
    routes
        .post("/v1/chat/completions", Access::AnyKey, complete)
        .named(
            "createChatCompletion",
            "Runs the last message, and answers as OpenAI does.",
        )
        .body::<Completion>()
        .header(IDEMPOTENCY_HEADER, IDEMPOTENCY_DESCRIPTION)
        .gives_media(200, "", "text/event-stream", json!({}))
        .gives::<Map<String, Value>>(
            200,
            "A completion, with the run's id and status under `reach`.",
        );
}

async fn models() -> Json<Value> {
    let model = json!({"id": MODEL, "object": "model", "created": 0, "owned_by": "agent-reach"});
    Json(json!({"object": "list", "data": [model]}))
}

async fn complete(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    Body(completion): Body<Completion>,
) -> Result<Response> {
    let wants_stream = completion.wants_stream();
    let wants_usage = completion.wants_usage_in_stream();
    if let Some(answer) = completion.answer_as_chore() {
        return Ok(response::without_a_run(&answer, wants_stream));
    }
    let request = completion.into_request(&caller, &headers)?;
    let run = RelayedRun::submit(&state, request).await?;
    if wants_stream {
        Ok(response::streamed(run, wants_usage))
    } else {
        Ok(response::whole(&run).await)
    }
}
