//! The server itself: its health, its caller, its topology and its figures.

use std::time::SystemTime;

use agent_reach::stats::{Filter, Period, Stats};
use agent_reach::{StageInfo, WorkerInfo};
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Server;
use crate::auth::{Access, Caller};
use crate::error::{Refusal, Result};
use crate::extract::{Body, Query};
use crate::routes::Routes;

pub(super) fn add(routes: &mut Routes) {
    use Access::{AnyKey, Anyone, Operator};
    routes
        .add(
            "GET /healthz getHealth",
            Anyone,
            "Whether it takes requests. If not, this is a 503.",
            health,
        )
        .gives::<Health>(200, "It does.");
    routes
        .add(
            "POST /v1/session openSession",
            Anyone,
            "Trades the code of the console's one-time link for a key.",
            session,
        )
        .body::<Code>()
        .gives::<Session>(200, "The key.");
    routes
        .add(
            "GET /v1/me getCaller",
            AnyKey,
            "Who the key belongs to.",
            me,
        )
        .gives::<Caller>(200, "Its name and role.");
    routes
        .add(
            "GET /v1/topology getTopology",
            Operator,
            "The workers, their tools and the pipeline.",
            topology,
        )
        .gives::<Topology>(200, "The topology.");
    routes
        .add(
            "GET /v1/stats getStats",
            Operator,
            "The figures of `reach stats`.",
            stats,
        )
        .query::<Window>()
        .gives::<Stats>(200, "The figures.");
}

#[derive(Serialize, JsonSchema)]
struct Health {
    ready: bool,
}

async fn health(State(server): State<Server>) -> Result<Json<Health>> {
    let refusal = || {
        Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "it is shutting down, or has lost its store",
        )
    };
    server
        .runtime()
        .is_ready()
        .then_some(Json(Health { ready: true }))
        .ok_or_else(refusal)
}

#[derive(Deserialize, JsonSchema)]
struct Code {
    code: String,
}

#[derive(Serialize, JsonSchema)]
struct Session {
    key: String,
}

async fn session(
    State(server): State<Server>,
    Body(Code { code }): Body<Code>,
) -> Result<Json<Session>> {
    let refusal = || {
        Refusal::new(
            StatusCode::UNAUTHORIZED,
            "this link has been used; send the server SIGHUP for a new one",
        )
    };
    server
        .door
        .redeem(&code)
        .map(|key| Json(Session { key }))
        .ok_or_else(refusal)
}

async fn me(Extension(caller): Extension<Caller>) -> Json<Caller> {
    Json(caller)
}

#[derive(Serialize, JsonSchema)]
struct Topology {
    split: agent_reach::Split,
    /// The keys of `context` that its rules read.
    context: Vec<String>,
    stages: Vec<StageInfo>,
    workers: Vec<WorkerInfo>,
}

async fn topology(State(server): State<Server>) -> Json<Topology> {
    let topology = server.runtime().topology().clone();
    let context = topology.context_keys().map(Into::into).collect();
    Json(Topology {
        split: topology.split(),
        context,
        stages: topology.stages(),
        workers: topology.workers(),
    })
}

#[derive(Deserialize, JsonSchema)]
struct Window {
    #[schemars(extend("format" = "date-time"))]
    since: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    until: Option<String>,
    period: Option<Period>,
}

fn moment(text: Option<String>) -> Result<Option<SystemTime>> {
    let parsed = text.map(|text| chrono::DateTime::parse_from_rfc3339(&text).map(Into::into));
    parsed
        .transpose()
        .map_err(|_| Refusal::invalid("write a time like 2026-01-31T09:00:00Z"))
}

async fn stats(State(server): State<Server>, Query(window): Query<Window>) -> Result<Json<Stats>> {
    let mut filter = Filter::default();
    (filter.since, filter.until, filter.period) = (
        moment(window.since)?,
        moment(window.until)?,
        window.period.unwrap_or_default(),
    );
    Ok(Json(server.journal().stats(filter).await?))
}
