//! `/v1/runs`: starting, reading, cancelling and resuming runs.

use agent_reach::replay::Frame;
use agent_reach::{RunFilter, RunSummary, Status, Task};
use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::events;
use super::new_run::{IDEMPOTENCY_DESCRIPTION, IDEMPOTENCY_HEADER, NewRun};
use super::outcomes::{OutcomeResponse, wait_briefly};
use super::visible::{Run, find_run, list_runs, with_outcome};
use crate::auth::caller::Caller;
use crate::error::Result;
use crate::extract::{Path, Query, context_filter};
use crate::guard::Access;
use crate::multipart::WithPhotos;
use crate::paging::{Page, Paging};
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    OutcomeResponse::document(
        routes
            .post("/v1/runs", Access::AnyKey, start)
            .named("startRun", "Starts a run. As `multipart/form-data` it takes the same fields, and up to 5 `photo` parts.")
            .body::<NewRun>()
            .header(IDEMPOTENCY_HEADER, IDEMPOTENCY_DESCRIPTION),
    );
    routes
        .get("/v1/runs", Access::AnyKey, list)
        .named("listRuns", "Lists runs, newest first.")
        .query::<Paging>()
        .query::<RunQuery>()
        .gives::<Page<RunSummary>>(200, "A page.");
    routes
        .get("/v1/runs/{id}", Access::AnyKey, get)
        .named("getRun", "What a run has come to so far.")
        .gives::<Run>(200, "The run.");
    routes
        .get("/v1/runs/{id}/events", Access::AnyKey, events::follow)
        .named(
            "followRun",
            "A run's events as they happen, and then an `outcome` event with its answer.",
        )
        .header("Last-Event-ID", "The last event that was received.")
        .gives_media(200, "Server-sent events.", "text/event-stream", json!({}));
    OutcomeResponse::document(
        routes
            .post("/v1/runs/{id}/cancel", Access::AnyKey, cancel)
            .named("cancelRun", "Stops a run, and voids its drafts."),
    );
    OutcomeResponse::document(
        routes
            .post("/v1/runs/{id}/resume", Access::Operator, resume)
            .named("resumeRun", "Carries on a run whose model failed."),
    );
    routes
        .get("/v1/runs/{id}/tasks", Access::AnyKey, tasks)
        .named("listTasks", "A run's task tree.")
        .gives::<Page<Task>>(200, "All its tasks.");
    routes
        .get("/v1/runs/{id}/frames", Access::Operator, frames)
        .named("listFrames", "A run frame by frame.")
        .gives::<Page<Frame>>(200, "All its frames.");
}

async fn start(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    WithPhotos {
        body: new_run,
        photos,
        ..
    }: WithPhotos<NewRun>,
) -> Result<OutcomeResponse> {
    let waits = new_run.wait == Some(true);
    let mut request = new_run.into_request(&caller, &headers)?;
    for photo in photos {
        request = request.photo(photo);
    }
    let run = state.runtime().submit(request).await?;

    // The run is stored. An error from here on would make its caller send it again, so the worst
    // that the caller hears is that it was accepted.
    if waits && let Ok(outcome) = run.outcome().await {
        return Ok(OutcomeResponse::new(&caller, outcome));
    }
    let so_far = state.journal().outcome(run.id()).await;
    let so_far = so_far.unwrap_or_else(|_| run.accepted());
    Ok(OutcomeResponse::accepted(&caller, so_far))
}

/// Which runs to list.
#[derive(Deserialize, JsonSchema)]
struct RunQuery {
    status: Option<Status>,
    /// The `reason` of the run's outcome, such as `tool_failed`.
    reason: Option<String>,
    conversation: Option<String>,
    /// `KEY=VALUE`, such as `customer_id=c-1`.
    context: Option<String>,
    /// Words and ids that must all be in the run's request, context, conversation or id. Up to 200
    /// characters.
    search: Option<String>,
}

async fn list(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Query(paging): Query<Paging>,
    Query(query): Query<RunQuery>,
) -> Result<Json<Page<RunSummary>>> {
    let mut filter = RunFilter::default();
    filter.status = query.status;
    filter.reason = query.reason;
    filter.conversation = query.conversation;
    filter.search = query.search;
    filter.context = context_filter(query.context.as_deref())?;
    let runs = list_runs(&state, &caller, &paging, filter).await?;
    Ok(Json(paging.page(runs, |summary| summary.run.clone())))
}

async fn get(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Json<Run>> {
    let summary = find_run(&state, &caller, &id).await?;
    Ok(Json(with_outcome(&state, &caller, summary).await?))
}

async fn cancel(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<OutcomeResponse> {
    find_run(&state, &caller, &id).await?;
    wait_briefly(&state, &caller, &id, state.runtime().cancel(&id)).await
}

async fn resume(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<OutcomeResponse> {
    wait_briefly(&state, &caller, &id, state.runtime().resume(&id)).await
}

async fn tasks(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Json<Page<Task>>> {
    find_run(&state, &caller, &id).await?;
    let tasks = state.journal().tasks(&id).await?;
    Ok(Json(Page::whole(tasks)))
}

async fn frames(
    State(state): State<AppState>,
    Path(id): Path<String>,
) -> Result<Json<Page<Frame>>> {
    let frames = state.journal().replay(&id).await?;
    Ok(Json(Page::whole(frames)))
}
