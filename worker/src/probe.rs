//! Tries a topology's models, MCP servers and queries for real.
//!
//! Loading a topology contacts nothing. [`probe`] finds a wrong key, address or model name before
//! a customer does.

use reach_shared::model::message::{Message, ModelRequest, ToolSpec};
use reach_shared::topology::{self, Topology};
use serde::Serialize;
use serde_json::json;

use crate::model::{Embedder, Endpoint, ModelError, OnProgress};
use crate::services::Services;
use crate::tool::{Servers, rehearse};

/// The room for a reply if the model sets no `max_tokens`. It lets a model think before it calls.
const DEFAULT_MAX_TOKENS: u32 = 2000;

/// How one model, server or database answered.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// Its table in the topology, such as `models.default`.
    pub table: String,
    /// Whether it works.
    pub ok: bool,
    /// What was found, or what is wrong and the fix.
    pub detail: String,
}

impl Probe {
    /// The detail is redacted, since a service's error may quote the key that it was sent.
    #[doc(hidden)]
    pub fn new(table: String, result: Result<String, String>, topology: &Topology) -> Self {
        let ok = result.is_ok();
        let (Ok(mut detail) | Err(mut detail)) = result;
        topology.redactor.text(&mut detail);
        Self { table, ok, detail }
    }
}

/// Asks each model for one short reply, the embedder for one vector and each server for its tools.
///
/// The models named in `missing` are skipped, because the program that supplies them is not here.
pub async fn probe(
    services: &Services,
    topology: &Topology,
    missing: &[String],
    progress: &OnProgress,
) -> Vec<Probe> {
    let mut probes = Vec::new();
    for (name, settings) in &topology.file.models {
        if missing.contains(name) {
            continue;
        }
        let result = probe_model(&services.endpoints[name], settings, progress).await;
        let result = result.map_err(|error| error.to_string());
        probes.push(Probe::new(format!("models.{name}"), result, topology));
    }
    if let Some(embedder) = &services.embedder {
        let result = probe_embedder(embedder, progress).await;
        probes.push(Probe::new("embeddings".into(), result, topology));
    }
    for name in topology.file.mcp.keys() {
        let result = probe_server(&services.servers, name, topology).await;
        probes.push(Probe::new(format!("mcp.{name}"), result, topology));
    }
    probes
}

/// Has each SQL tool's database prepare its query. Servers are contacted only if `is_live`.
pub async fn probe_queries(topology: &Topology, is_live: bool) -> Vec<Probe> {
    let mut probes = Vec::new();
    for rehearsed in rehearse(topology, is_live).await {
        let table = format!("tools.{}", rehearsed.tool);
        let result = rehearsed
            .result
            .map(|()| "its query can be prepared".into());
        probes.push(Probe::new(table, result, topology));
    }
    probes
}

/// Asks a model to call a tool, which is what a worker needs it to do.
async fn probe_model(
    endpoint: &Endpoint,
    settings: &topology::Model,
    progress: &OnProgress,
) -> Result<String, ModelError> {
    endpoint.prepare(progress).await?;
    let request = ping_request(settings);
    let answered = endpoint.complete(&|| request.clone()).await?;
    let ms = answered.duration_ms;
    if answered.reply.calls.is_empty() {
        Ok(format!(
            "answered in {ms} ms, but did not make the call that it was asked for"
        ))
    } else {
        Ok(format!("called a tool in {ms} ms"))
    }
}

fn ping_request(settings: &topology::Model) -> ModelRequest {
    let no_arguments = json!({"type": "object", "properties": {}});
    let ping = ToolSpec::new("ping", "Checks the line.", no_arguments);
    let mut request = ModelRequest::default();
    request.tools = vec![ping.into()];
    request.messages = vec![Message::User("Call the tool ping.".into())];
    request.temperature = settings.temperature;
    request.max_tokens = settings.max_tokens.map_or(DEFAULT_MAX_TOKENS, Into::into);
    request
}

async fn probe_embedder(embedder: &Embedder, progress: &OnProgress) -> Result<String, String> {
    let prepared = embedder.prepare(progress).await;
    prepared.map_err(|error| error.to_string())?;
    let embedding = embedder.try_embed("ping").await?;
    Ok(format!("{} dimensions", embedding.vector.len()))
}

/// Lists a server's tools, and checks that the topology could take them in as it does at a start.
async fn probe_server(
    servers: &Servers,
    name: &str,
    topology: &Topology,
) -> Result<String, String> {
    let listed = servers.list(name).await?;
    let names: Vec<&str> = listed.iter().map(|tool| tool.name.as_str()).collect();
    let detail = format!("offers {}", names.join(", "));
    topology.clone().add_listed(name, listed)?;
    Ok(detail)
}
