//! The routes about the server itself: its health, its caller, its topology and its figures.

use std::time::SystemTime;

use agent_reach::stats::{Filter, Period, Stats};
use agent_reach::{Error, Split, StageInfo, WorkerInfo};
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use chrono::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::auth::caller::Caller;
use crate::error::{Refusal, Result};
use crate::extract::{Body, Query};
use crate::guard::Access;
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/healthz", Access::Anyone, health)
        .named(
            "getHealth",
            "Whether it takes requests. If not, this is a 503.",
        )
        .gives::<Health>(200, "It does.");
    routes
        .post("/v1/session", Access::Anyone, open_session)
        .named(
            "openSession",
            "Trades the code of the console's one-time link for a key.",
        )
        .body::<Code>()
        .gives::<Session>(200, "The key.");
    routes
        .get("/v1/me", Access::AnyKey, me)
        .named("getCaller", "Who the key belongs to.")
        .gives::<Caller>(200, "Its name and role.");
    routes
        .get("/v1/topology", Access::Operator, topology)
        .named("getTopology", "The workers, their tools and the pipeline.")
        .gives::<Topology>(200, "The topology.");
    routes
        .get("/v1/stats", Access::Operator, stats)
        .named("getStats", "The figures of `reach stats`.")
        .query::<StatsQuery>()
        .gives::<Stats>(200, "The figures.");
}

/// The answer of a server that takes requests.
#[derive(Serialize, JsonSchema)]
struct Health {
    ready: bool,
}

async fn health(State(state): State<AppState>) -> Result<Json<Health>> {
    let Err(error) = state.runtime().check_ready().await else {
        return Ok(Json(Health { ready: true }));
    };
    let reason = match error {
        Error::ShuttingDown => "shutting_down",
        _ => "store",
    };
    Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()).because(reason))
}

/// What follows `#code=` in the console's one-time link.
#[derive(Deserialize, JsonSchema)]
struct Code {
    code: String,
}

/// An operator's key, which lasts until the server stops.
#[derive(Serialize, JsonSchema)]
struct Session {
    key: String,
}

async fn open_session(
    State(state): State<AppState>,
    Body(Code { code }): Body<Code>,
) -> Result<Json<Session>> {
    match state.authenticator().redeem(&code) {
        Some(key) => Ok(Json(Session { key })),
        None => Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "this link has been used; send the server SIGHUP for a new one",
        )
        .because("link_used")),
    }
}

async fn me(Extension(caller): Extension<Caller>) -> Json<Caller> {
    Json(caller)
}

/// What the topology declares, without its addresses and secrets.
#[derive(Serialize, JsonSchema)]
struct Topology {
    split: Split,
    /// The keys of `context` that its rules read.
    context: Vec<String>,
    stages: Vec<StageInfo>,
    workers: Vec<WorkerInfo>,
}

async fn topology(State(state): State<AppState>) -> Json<Topology> {
    let topology = state.topology();
    Json(Topology {
        split: topology.split(),
        context: topology.context_keys().map(str::to_owned).collect(),
        stages: topology.stages(),
        workers: topology.workers(),
    })
}

/// The time that the figures cover, and the periods that it is split into.
#[derive(Deserialize, JsonSchema)]
struct StatsQuery {
    #[schemars(extend("format" = "date-time"))]
    since: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    until: Option<String>,
    period: Option<Period>,
    /// The IANA name of the zone whose hours and days count. The default is that of `[locale]`.
    timezone: Option<String>,
}

async fn stats(
    State(state): State<AppState>,
    Query(query): Query<StatsQuery>,
) -> Result<Json<Stats>> {
    let mut filter = Filter::default();
    filter.since = query.since.as_deref().map(parse_time).transpose()?;
    filter.until = query.until.as_deref().map(parse_time).transpose()?;
    filter.period = query.period.unwrap_or_default();
    filter.timezone = query.timezone;
    Ok(Json(state.journal().stats(filter).await?))
}

pub(super) fn parse_time(text: &str) -> Result<SystemTime> {
    match DateTime::parse_from_rfc3339(text) {
        Ok(time) => Ok(time.into()),
        Err(_) => Err(Refusal::invalid("write a time like 2026-01-31T09:00:00Z")),
    }
}
