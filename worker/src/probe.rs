//! Tries a topology's models and MCP servers for real.

use reach_shared::model::message::{Message, ModelRequest, ToolSpec};
use reach_shared::topology::Topology;
use serde::Serialize;
use serde_json::json;

use crate::{OnProgress, Services};

/// How one model or server answered.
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

/// Asks each model but the `missing` for one short reply, and each server for its tools.
pub async fn probe(
    services: &Services,
    topology: &Topology,
    missing: &[String],
    progress: &OnProgress,
) -> Vec<Probe> {
    let mut found = Vec::new();
    for (name, settings) in topology
        .file
        .models
        .iter()
        .filter(|(name, _)| !missing.contains(name))
    {
        let mut request = ModelRequest::default();
        request.tools = vec![
            ToolSpec::new(
                "ping",
                "Checks the line.",
                json!({"type": "object", "properties": {}}),
            )
            .into(),
        ];
        request.messages = vec![Message::User("Call the tool ping.".into())];
        (request.temperature, request.max_tokens) = (
            settings.temperature,
            settings.max_tokens.map_or(2000, Into::into),
        );
        let asked = async {
            services.endpoints[name].prepare(progress).await?;
            services.endpoints[name].complete(&|| request.clone()).await
        };
        let said = asked.await.map(|(reply, ms)| match reply.calls.is_empty() {
            true => {
                format!("answered in {ms} ms, but did not make the call that it was asked for")
            }
            false => format!("called a tool in {ms} ms"),
        });
        found.push((
            format!("models.{name}"),
            said.map_err(|error| error.to_string()),
        ));
    }
    if let Some(embedder) = &services.embedder {
        let embedded = async {
            embedder
                .prepare(progress)
                .await
                .map_err(|error| error.to_string())?;
            Ok(format!(
                "{} dimensions",
                embedder.try_embed("ping").await?.vector.len()
            ))
        };
        found.push(("embeddings".into(), embedded.await));
    }
    for name in topology.file.mcp.keys() {
        let listed = services.servers.list(name).await.and_then(|listed| {
            let names = Vec::from_iter(listed.iter().map(|tool| tool.name.as_str())).join(", ");
            topology
                .clone()
                .add_listed(name, listed)
                .map(|()| format!("offers {names}"))
        });
        found.push((format!("mcp.{name}"), listed));
    }
    let probe = |(table, result): (String, Result<String, String>)| {
        let (ok, mut detail) = (result.is_ok(), result.unwrap_or_else(|error| error));
        topology.redactor.text(&mut detail);
        Probe { table, ok, detail }
    };
    found.into_iter().map(probe).collect()
}
