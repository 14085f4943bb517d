//! Starting, reading and cancelling runs.

use std::time::Duration;

use agent_reach::replay::Frame;
use agent_reach::{Depth, Error, Outcome, Request, RunFilter, RunSummary, Status, Task};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Server;
use crate::auth::{Access, Caller};
use crate::error::{Refusal, Result};
use crate::extract::{Body, Page, Paging, Path, Query, pair};
use crate::routes::Routes;

/// How long a decision or a cancel waits for its run before it answers 202.
const PATIENCE: Duration = Duration::from_secs(10);
pub(super) const SETTLED: &str = "The run has ended or waits.";
pub(super) const UNDER_WAY: &str = "The run is queued or under way.";
pub(super) const REDELIVERY: &str = "Makes a redelivery the same run.";

pub(super) fn add(routes: &mut Routes) {
    use Access::{AnyKey, Operator};
    let start = routes
        .add("POST /v1/runs startRun", AnyKey, "Starts a run.", start)
        .body::<NewRun>();
    start
        .header("Idempotency-Key", REDELIVERY)
        .gives::<Outcome>(200, SETTLED)
        .gives::<Outcome>(202, UNDER_WAY);
    routes
        .add(
            "GET /v1/runs listRuns",
            AnyKey,
            "Lists runs, newest first.",
            list,
        )
        .query::<Paging>()
        .query::<Filter>()
        .gives::<Page<RunSummary>>(200, "A page.");
    routes
        .add(
            "GET /v1/runs/{id} getRun",
            AnyKey,
            "What a run has come to so far.",
            get,
        )
        .gives::<Run>(200, "The run.");
    routes
        .add(
            "GET /v1/runs/{id}/events followRun",
            AnyKey,
            "A run's events as they happen, and then an `outcome` event with its answer.",
            events,
        )
        .header("Last-Event-ID", "The last event that was received.")
        .gives_media(200, "Server-sent events.", "text/event-stream", json!({}));
    routes
        .add(
            "POST /v1/runs/{id}/cancel cancelRun",
            AnyKey,
            "Stops a run, and voids its drafts.",
            cancel,
        )
        .gives::<Outcome>(200, SETTLED)
        .gives::<Outcome>(202, UNDER_WAY);
    routes
        .add(
            "POST /v1/runs/{id}/resume resumeRun",
            Operator,
            "Carries on a run whose model failed.",
            resume,
        )
        .gives::<Outcome>(200, SETTLED)
        .gives::<Outcome>(202, UNDER_WAY);
    routes
        .add(
            "GET /v1/runs/{id}/tasks listTasks",
            AnyKey,
            "A run's task tree.",
            tasks,
        )
        .gives::<Page<Task>>(200, "All its tasks.");
    routes
        .add(
            "GET /v1/runs/{id}/frames listFrames",
            Operator,
            "A run frame by frame.",
            frames,
        )
        .gives::<Page<Frame>>(200, "All its frames.");
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    /// The customer's message.
    pub input: String,
    /// Facts that the caller vouches for, such as `customer_id`.
    pub context: Option<Map<String, Value>>,
    /// Makes it a turn of this conversation.
    pub conversation: Option<String>,
    /// An outsider wrote the text.
    pub untrusted: Option<bool>,
    /// Answer only once the run has ended or waits.
    pub wait: Option<bool>,
    /// For operators: go straight to this worker.
    pub worker: Option<String>,
    /// For operators.
    pub depth: Option<Depth>,
}

impl NewRun {
    pub(super) fn request(self, caller: &Caller, headers: &HeaderMap) -> Result<Request> {
        // Going past the coordinator would go past its pipeline's rules.
        if caller.only_own().is_some() && (self.worker.is_some() || self.depth.is_some()) {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "`worker` and `depth` need an operator's key",
            ));
        } else if self.conversation.as_deref() == Some("") {
            return Err(Refusal::invalid(
                "`conversation` is empty; leave it out for none",
            ));
        }
        let mut request = Request::new(self.input).client(&caller.name);
        request = self
            .context
            .into_iter()
            .flatten()
            .fold(request, |request, (key, value)| request.context(key, value));
        request = self
            .conversation
            .iter()
            .map(|id| caller.stored_conversation(id))
            .fold(request, Request::conversation);
        request = self.worker.into_iter().fold(request, Request::worker);
        request = self.depth.into_iter().fold(request, Request::depth);
        let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
        request = key
            .iter()
            .map(|key| key.as_bytes().escape_ascii().to_string())
            .fold(request, Request::idempotency_key);
        Ok(if self.untrusted == Some(true) {
            request.untrusted()
        } else {
            request
        })
    }
}

pub(super) type Answer = (StatusCode, Json<Outcome>);

pub(super) fn shown(caller: &Caller, mut outcome: Outcome) -> Outcome {
    outcome
        .pending
        .iter_mut()
        .for_each(|item| caller.shown_conversation(&mut item.conversation));
    outcome
}

fn is_under_way(outcome: &Outcome) -> bool {
    matches!(outcome.status, Status::Queued | Status::Running)
}

pub(super) fn answer(caller: &Caller, outcome: Outcome) -> Answer {
    (
        if is_under_way(&outcome) {
            StatusCode::ACCEPTED
        } else {
            StatusCode::OK
        },
        Json(shown(caller, outcome)),
    )
}

/// The outcome if it comes soon, and otherwise the run as it stands.
pub(super) async fn soon(
    server: &Server,
    caller: &Caller,
    run: &str,
    outcome: impl Future<Output = std::result::Result<Outcome, Error>>,
) -> Result<Answer> {
    Ok(match tokio::time::timeout(PATIENCE, outcome).await {
        Ok(outcome) => answer(caller, outcome?),
        Err(_) => (
            StatusCode::ACCEPTED,
            Json(shown(caller, server.journal().outcome(run).await?)),
        ),
    })
}

/// Another client's run is as unknown as one that does not exist.
pub(super) async fn own(server: &Server, caller: &Caller, run: &str) -> Result<RunSummary> {
    let mut summary = server
        .journal()
        .summary(run)
        .await
        .map(Some)
        .or_else(|error| {
            if matches!(error, Error::NotFound(_)) {
                Ok(None)
            } else {
                Err(error)
            }
        })?;
    summary
        .iter_mut()
        .for_each(|summary| caller.shown_conversation(&mut summary.conversation));
    let is_own = |summary: &RunSummary| {
        caller
            .only_own()
            .is_none_or(|name| summary.client == Some(name))
    };
    summary
        .filter(is_own)
        .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, format!("there is no run `{run}`")))
}

async fn start(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    Body(new): Body<NewRun>,
) -> Result<Answer> {
    let wait = new.wait == Some(true);
    let run = server
        .runtime()
        .submit(new.request(&caller, &headers)?)
        .await?;
    if wait {
        // The run is stored, so an error here must not make its caller send it again.
        if let Ok(outcome) = run.outcome().await {
            return Ok(answer(&caller, outcome));
        }
    }
    let outcome = server
        .journal()
        .outcome(run.id())
        .await
        .unwrap_or_else(|_| run.accepted());
    Ok((StatusCode::ACCEPTED, Json(shown(&caller, outcome))))
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    status: Option<Status>,
    conversation: Option<String>,
    /// `KEY=VALUE`, such as `customer_id=c-1`.
    context: Option<String>,
    /// A text in the run's id, request or context.
    search: Option<String>,
}

pub(super) async fn page(
    server: &Server,
    caller: &Caller,
    paging: &Paging,
    mut filter: RunFilter,
) -> Result<Vec<RunSummary>> {
    (filter.client, filter.before, filter.limit) = (
        caller.only_own(),
        paging.cursor.clone(),
        Some(paging.wanted()?),
    );
    filter.conversation = filter
        .conversation
        .map(|id| caller.stored_conversation(&id));
    let mut runs = server.journal().runs(filter).await?;
    runs.iter_mut()
        .for_each(|run| caller.shown_conversation(&mut run.conversation));
    Ok(runs)
}

async fn list(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Query(paging): Query<Paging>,
    Query(wanted): Query<Filter>,
) -> Result<Json<Page<RunSummary>>> {
    let mut filter = RunFilter::default();
    (
        filter.status,
        filter.conversation,
        filter.search,
        filter.context,
    ) = (
        wanted.status,
        wanted.conversation,
        wanted.search,
        pair(wanted.context)?,
    );
    Ok(
        paging.page(page(&server, &caller, &paging, filter).await?, |run| {
            run.run.clone()
        }),
    )
}

/// An outcome, with the request that it is of.
#[derive(Serialize, JsonSchema)]
pub(super) struct Run {
    #[serde(flatten)]
    pub outcome: Outcome,
    request: RunSummary,
}

pub(super) async fn whole(server: &Server, caller: &Caller, request: RunSummary) -> Result<Run> {
    Ok(Run {
        outcome: shown(caller, server.journal().outcome(&request.run).await?),
        request,
    })
}

async fn get(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Json<Run>> {
    whole(&server, &caller, own(&server, &caller, &id).await?)
        .await
        .map(Json)
}

/// Each reader pulls from the journal at its own pace, so a slow one costs the run nothing.
async fn events(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    own(&server, &caller, &id).await?;
    let after = headers
        .get("last-event-id")
        .map_or(Some(0), |id| id.to_str().ok()?.parse().ok());
    let after = after.ok_or_else(|| Refusal::invalid("`Last-Event-ID` is an event's number"))?;
    let journal = server.journal();
    let stream = futures::stream::unfold(Some(journal.events(&id, after)), move |events| {
        let (journal, caller, id) = (journal.clone(), caller.clone(), id.clone());
        async move {
            let mut events = events?;
            let last = loop {
                match events.next().await {
                    Ok(Some(event)) => {
                        return Some((
                            Event::default().id(event.seq.to_string()).json_data(event),
                            Some(events),
                        ));
                    }
                    Ok(None) => match journal.outcome(&id).await {
                        // It is between two owners.
                        Ok(outcome) if is_under_way(&outcome) => {
                            tokio::time::sleep(Duration::from_millis(250)).await
                        }
                        settled => break settled,
                    },
                    Err(error) => break Err(error),
                }
            };
            let last = match last {
                Ok(outcome) => Event::default()
                    .event("outcome")
                    .json_data(shown(&caller, outcome)),
                Err(error) => Event::default()
                    .event("error")
                    .json_data(Refusal::from(error).body()),
            };
            Some((last, None))
        }
    });
    Ok(Sse::new(stream).keep_alive(KeepAlive::default()))
}

async fn cancel(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Answer> {
    own(&server, &caller, &id).await?;
    soon(&server, &caller, &id, server.runtime().cancel(&id)).await
}

async fn resume(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Answer> {
    soon(&server, &caller, &id, server.runtime().resume(&id)).await
}

async fn tasks(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Json<Page<Task>>> {
    own(&server, &caller, &id).await?;
    Ok(Page::whole(server.journal().tasks(&id).await?))
}

async fn frames(State(server): State<Server>, Path(id): Path<String>) -> Result<Json<Page<Frame>>> {
    Ok(Page::whole(server.journal().replay(&id).await?))
}
