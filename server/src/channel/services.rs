//! Gives each channel's webhooks, upkeep and trial to the adapter of its kind.

use agent_reach::channel::{Channel, Failure, Kind, Settings};
use agent_reach::{Probe, Runtime, Topology};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures::future::join_all;

use super::chatwoot::{self, Chatwoot};
use super::lookup::{find, no_such_channel};
use super::telegram::{self, Telegram};
use super::web;
use super::wecom::{self, Wecom};
use crate::error::Result;
use crate::extract::{Path, Query};
use crate::state::AppState;

/// Every route under `/channels`.
pub(crate) fn router(state: &AppState) -> Router<AppState> {
    web::router(state).route("/channels/{name}", post(webhook).get(verify))
}

async fn webhook(
    State(state): State<AppState>,
    Path(name): Path<String>,
    Query(signed): Query<wecom::Signed>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response> {
    let channel = find(&state, &name)?;
    match channel.settings().kind {
        Kind::Chatwoot => chatwoot::webhook(&channel, &headers, &body).await?,
        Kind::Telegram => return telegram::webhook(&channel, &headers, &body).await,
        Kind::Wecom => wecom::callback(&channel, &signed, &body).await?,
        _ => return Err(no_such_channel()),
    }
    Ok(StatusCode::OK.into_response())
}

/// WeCom alone tries an address before it uses it.
async fn verify(
    State(state): State<AppState>,
    Path(name): Path<String>,
    Query(signed): Query<wecom::Signed>,
) -> Result<String> {
    let channel = find(&state, &name)?;
    if channel.settings().kind != Kind::Wecom {
        return Err(no_such_channel());
    }
    wecom::verify(channel.settings(), &signed)
}

/// Connects each channel to its service. It never returns.
pub(crate) async fn connect_all(runtime: &Runtime) {
    let mut connections = Vec::new();
    for (name, _) in runtime.topology().channels() {
        connections.extend(runtime.channel(name).map(connect));
    }
    join_all(connections).await;
    std::future::pending().await
}

async fn connect(channel: Channel) {
    let settings = channel.settings();
    match settings.kind {
        Kind::Chatwoot => channel.connect(&Chatwoot::new(settings)).await,
        Kind::Telegram => {
            let telegram = Telegram::new(settings);
            tokio::join!(channel.connect(&telegram), telegram.listen(&channel));
        }
        Kind::Wecom => {
            let wecom = Wecom::new(settings);
            tokio::join!(channel.connect(&wecom), wecom::listen(&wecom, &channel));
        }
        _ => {}
    }
}

/// Tries each channel's credentials on its service. Nothing is sent to a customer, or changed.
///
/// ```
/// use reach_server::probe_channels;
///
/// # agent_reach::example::run("", async |runtime| {
/// // A web channel has no service to ask.
/// assert!(probe_channels(runtime.topology()).await.iter().all(|probe| probe.ok));
/// # Ok(()) });
/// ```
pub async fn probe_channels(topology: &Topology) -> Vec<Probe> {
    let mut probes = Vec::new();
    for (name, settings) in topology.channels() {
        let result = probe(settings).await.map_err(|failure| failure.to_string());
        probes.push(topology.probe_of(format!("channels.{name}"), result));
    }
    probes
}

async fn probe(settings: &Settings) -> std::result::Result<String, Failure> {
    match settings.kind {
        Kind::Chatwoot => Chatwoot::new(settings).probe().await,
        Kind::Telegram => Telegram::new(settings).probe().await,
        Kind::Wecom => Wecom::new(settings).probe().await,
        _ => Ok("needs no service".into()),
    }
}
